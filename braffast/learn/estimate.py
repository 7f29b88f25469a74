"""Predictions for slides that their model has not seen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any, Literal

import numpy as np

from braffast.cohort.cohort import Cohort
from braffast.cohort.copies import true_patients
from braffast.cohort.options import RunOptions
from braffast.cohort.running import described_cohort
from braffast.cohort.store import StoredSlide
from braffast.cohort.workers import Workers
from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.learn.fitting import Training, fit_model
from braffast.learn.folds import (
    patient_numbers,
    shuffled_labels,
    stratified_folds,
)
from braffast.learn.held_out import as_model_needs, assign_folds
from braffast.learn.train import require_whole, training_of
from braffast.model.descriptors import Described
from braffast.model.file import load_model
from braffast.model.model import Model, Prediction
from braffast.model.recipe import Recipe, load_recipe

Shuffled = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Estimate:
    """Each slide's held-out prediction. `described` can be read only inside `estimate`'s block."""

    design: Literal["cross-validation", "hold-out", "external"]
    recipe: Recipe
    patients: list[str]
    merged: list[tuple[str, str]]  # ids that share a file, and count as one patient
    fold: list[str]
    predictions: list[Prediction]
    features_per_fold: dict[str, int]
    shuffled: Shuffled  # the labels and scores of each permutation
    model: Model
    described: Sequence[StoredSlide] = field(repr=False)


@contextmanager
def estimate(
    cohort: Cohort,
    recipe: Recipe | PathLike = "default",
    *,
    folds: int = 10,
    seed: int = 0,
    hold_out: str | None = None,
    model: Model | PathLike | None = None,
    permutations: int = 0,
    sensitivity: float | None = None,
    one_slide_per_patient: bool = False,
    **run_options: Any,
) -> Iterator[Estimate]:
    """Cross-validate, leave out one site at a time, or test a fixed model; see `evaluate`."""
    require_whole("permutations", permutations, 0)
    if cohort.patients is None and not one_slide_per_patient:
        raise BraffastError(
            "The cohort names no patients, and a patient's slides on both sides of a fold make any "
            "model look good. Add a patient column, or give --one-slide-per-patient if that is so."
        )
    (names, merged), options = true_patients(cohort), RunOptions.of(run_options)
    patients = patient_numbers(names)
    random = np.random.default_rng(seed)

    if model is not None:
        if hold_out is not None or sensitivity is not None:
            raise BraffastError(
                "A fixed model is not fitted again, so --hold-out and --sensitivity do not apply. "
                "Give --sensitivity to `train`."
            )
        fixed = model if isinstance(model, Model) else load_model(model)
        cohort, options = as_model_needs(cohort, fixed, options)
        with described_cohort(cohort, fixed.recipe, options) as (slides, workers):
            found = workers.map(partial(_predict, fixed), slides, "Scoring", "slide")
            scores = np.array([each.score for each in found])
            shuffled = [
                (shuffled_labels(cohort.labels, patients, random), scores)
                for _ in range(permutations)
            ]
            features = {"external": len(fixed.svm.selected)}
            yield Estimate(
                "external",
                fixed.recipe,
                names,
                merged,
                ["external"] * len(cohort),
                found,
                features,
                shuffled,
                fixed,
                slides,
            )
        return

    settings = load_recipe(recipe)
    fold = assign_folds(cohort, names, folds, seed, hold_out)
    with described_cohort(cohort, settings, options) as (slides, workers):
        training = training_of(cohort, patients, slides, settings, seed, sensitivity, options)
        found, features = _cross_validate(training, fold, workers, "Folds", calibrated=True)
        shuffled = [
            _permutation(
                training,
                fold,
                hold_out is not None,
                random,
                workers,
                f"Shuffle {turn + 1} of {permutations}",
            )
            for turn in range(permutations)
        ]
        final = fit_model(training, workers.threads, progress=workers.progress)
        design: Any = "cross-validation" if hold_out is None else "hold-out"
        yield Estimate(
            design, settings, names, merged, fold.tolist(), found, features, shuffled, final, slides
        )


def _predict(model: Model, slide: Described, _threads: int = 1) -> Prediction:
    return model.predict_stored(slide).without_windows()


def _fit_fold(
    training: Training, calibrated: bool, test: np.ndarray, threads: int
) -> tuple[list[Prediction], int]:
    model = fit_model(training.subset(~test), threads, calibrated=calibrated)
    predictions = [_predict(model, slide) for slide in compress(training.slides, test)]
    return predictions, len(model.svm.selected)


def _cross_validate(
    training: Training, fold: np.ndarray, workers: Workers, text: str, *, calibrated: bool
) -> tuple[list[Prediction], dict[str, int]]:
    names = sorted(set(fold.tolist()), key=lambda name: (len(name) * name.isdigit(), name))
    tests = [fold == name for name in names]
    # One fold at a time on one machine, since each holds the patch codes of the whole cohort.
    results = list(
        workers.each(
            partial(_fit_fold, training, calibrated), tests, text, "fold", side_by_side=False
        )
    )
    in_fold_order = [prediction for predictions, _ in results for prediction in predictions]
    places = np.argsort(np.concatenate([np.flatnonzero(test) for test in tests]))
    features = {name: count for name, (_, count) in zip(names, results, strict=True)}
    return [in_fold_order[place] for place in places], features


def _permutation(
    training: Training,
    fold: np.ndarray,
    by_site: bool,
    random: np.random.Generator,
    workers: Workers,
    text: str,
) -> tuple[np.ndarray, np.ndarray]:
    """The whole estimate again. Sites keep their rates of positives; folds are dealt anew."""
    labels = training.labels.copy()
    for inside in [fold == name for name in np.unique(fold)] if by_site else [slice(None)]:
        labels[inside] = shuffled_labels(labels[inside], training.patients[inside], random)
    if not by_site:
        fold = stratified_folds(labels, training.patients, len(set(fold)), training.seed).astype(
            str
        )
    found, _ = _cross_validate(
        replace(training, labels=labels), fold, workers, text, calibrated=False
    )
    return labels, np.array([each.score for each in found])
