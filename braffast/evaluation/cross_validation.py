"""Predictions for slides that their model has not seen."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from braffast.batch.copies import true_patients
from braffast.batch.options import RunOptions
from braffast.batch.running import described_cohort
from braffast.batch.store import StoredSlide
from braffast.batch.workers import Workers
from braffast.caching import cached_property
from braffast.cohort.cohort import Cohort
from braffast.errors import BraffastError
from braffast.evaluation.cases import TargetCases
from braffast.evaluation.design import (
    EXTERNAL,
    assign_folds,
    dealt_folds,
    shuffled,
)
from braffast.features.collector import Described
from braffast.features.tile_files import TileFile
from braffast.files import PathLike
from braffast.model.head import Head
from braffast.model.model import Model, load_model
from braffast.model.prediction import Prediction
from braffast.model.recipe import Recipe, load_recipe
from braffast.model.target import Target
from braffast.training.fitting import Training, fit, fit_model
from braffast.training.folds import patient_numbers
from braffast.training.new_cohort import matching_heads, refuse_seen
from braffast.training.train import check_arguments, require_whole, training_of
from braffast.training.windows.finder import OutlinedTissue


@dataclass(frozen=True, kw_only=True)
class FoldResults:
    """One pass over the folds: each slide's prediction by the model of its fold.

    `heads` gives each target's place among a model's heads. `inner_scores` has, by fold and target,
    the training slides' scores from the folds inside that fold.
    """

    targets: list[Target]
    truths: list[NDArray]
    heads: list[int]
    patients: list[str]
    folds: NDArray[np.str_]
    models: Mapping[str, Model]
    predictions: list[Prediction]
    inner_scores: Mapping[str, list[NDArray]] = field(default_factory=dict)

    def calls(self, target: int) -> list[Prediction]:
        return [(each, *each.others)[self.heads[target]] for each in self.predictions]

    def heads_of(self, target: int) -> dict[str, Head]:
        return {fold: model.heads[self.heads[target]] for fold, model in self.models.items()}

    @cached_property
    def cases(self) -> list[TargetCases]:
        return [
            TargetCases.of_calls(
                target,
                self.truths[index],
                self.calls(index),
                patients=np.array(self.patients),
                folds=self.folds,
                heads=self.heads_of(index),
                cross_validated=len(self.models) > 1,
            )
            for index, target in enumerate(self.targets)
        ]

    def measures(self) -> list[float | None]:
        estimates = (each.counted.estimate() for each in self.cases)
        return [each.value if each else None for each in estimates]


@dataclass(frozen=True, kw_only=True)
class HeldOut(FoldResults):
    """The run on the true values, with what it was made from and the measures of shuffled runs.

    `cohort` lacks the `bad_slides`, and `kept` gives its slides' places in the one that was given.
    """

    design: str
    cohort: Cohort
    kept: NDArray[np.intp]
    bad_slides: list[str]
    skipped_rows: int
    merged: list[tuple[str, str]]  # ids that share a slide, and count as one patient
    slides: Sequence[StoredSlide | TileFile]
    dice: dict[int, float]  # by row, of the tumour finder that was fitted without that outline
    model: Model
    shuffled: list[list[float | None]]

    def with_evidence(self, row: int) -> Prediction:
        """Score a slide again. The descriptors last only as long as `held_out_predictions`."""
        return self.models[self.folds[row]].predict_stored(self.slides[row])


@contextmanager
def held_out_predictions(
    given: Cohort,
    recipe: Recipe | PathLike = "default",
    *,
    folds: int = 10,
    seed: int = 0,
    hold_out: str | None = None,
    model: Model | PathLike | None = None,
    permutations: int = 0,
    sensitivity: float | None = None,
    one_slide_per_patient: bool = False,
    any_tissue: bool = False,
    **run_options: Any,
) -> Iterator[HeldOut]:
    """Cross-validate, leave out one site at a time, or test a fixed model; see `evaluate`."""
    require_whole("permutations", permutations, 0)
    if given.patients is None and not one_slide_per_patient:
        raise BraffastError(
            "The cohort names no patients, and a patient's slides on both sides of a fold make any "
            "model look good. Add a patient column, or give --one-slide-per-patient if that is so."
        )
    options, random = RunOptions.of(run_options), np.random.default_rng(seed)
    fixed = model if model is None or isinstance(model, Model) else load_model(model)
    if fixed and any_tissue:
        fixed = fixed.for_any_tissue()
    settings = fixed.recipe if fixed else load_recipe(recipe)
    if not fixed:  # Too few patients must show before the slides are read.
        check_arguments(given, seed, sensitivity, settings)
        assign_folds(given, given.patients or given.names, folds, seed, hold_out)
    elif hold_out is not None or sensitivity is not None:
        raise BraffastError(
            "A fixed model is not fitted again, so --hold-out and --sensitivity do not apply. "
            "Give --sensitivity to `train`."
        )
    else:
        matching_heads(given, fixed)
        refuse_seen(given, fixed)

    with described_cohort(
        given, settings, options, fixed.trained_region if fixed else None, testing=fixed is not None
    ) as described:
        cohort, slides, workers = described.cohort, described.slides, described.workers
        patients, merged = true_patients(cohort)
        if fixed:
            cohort.require_both_classes()
            refuse_seen(cohort, fixed)
            run, final = _test(fixed, cohort, patients, slides, workers), fixed
            runs = (replace(run, truths=_shuffled(run, None, random)) for _ in range(permutations))
        else:
            numbers = patient_numbers(patients)
            training = training_of(described, numbers, settings, seed, sensitivity)
            training = replace(training, any_tissue=any_tissue)
            fold = assign_folds(cohort, patients, folds, seed, hold_out)
            run = _cross_validate(training, patients, fold, workers, "Folds", calibrated=True)
            final = fit_model(training, workers.threads, progress=workers.progress)
            titles = [f"Shuffle {turn + 1} of {permutations}" for turn in range(permutations)]
            runs = (_permutation(training, run, hold_out, random, workers, each) for each in titles)
        left = set(cohort.slides)
        yield HeldOut(
            **vars(run),
            design=EXTERNAL if fixed else "cross-validation" if hold_out is None else "hold-out",
            cohort=cohort,
            kept=np.flatnonzero([slide in left for slide in given.slides]),
            bad_slides=[n for n, s in zip(given.names, given.slides, strict=True) if s not in left],
            skipped_rows=len(given.skipped),
            merged=merged,
            slides=slides,
            dice=_held_out_dice(run, slides, described.tissues),
            model=final,
            shuffled=[each.measures() for each in runs],
        )


def _held_out_dice(
    run: FoldResults, slides: Sequence[Described], tissues: Sequence[Described | None]
) -> dict[int, float]:
    dice = {}
    for row, tissue in enumerate(tissues):
        model = run.models[run.folds[row]]
        if tissue and model.finder:
            dice[row] = OutlinedTissue(slides[row], tissue).dice(model.finder, model.tissue)
    return dice


def _predict(model: Model, slide: Described, _threads: int = 1) -> Prediction:
    return model.predict_stored(slide).without_windows()


def _test(
    model: Model,
    cohort: Cohort,
    patients: list[str],
    slides: Sequence[Described],
    workers: Workers,
) -> FoldResults:
    heads, targets, truths = map(list, zip(*matching_heads(cohort, model), strict=True))
    return FoldResults(
        targets=targets,
        truths=truths,
        heads=heads,
        patients=patients,
        folds=np.full(len(cohort), EXTERNAL),
        models={EXTERNAL: model},
        predictions=workers.map(partial(_predict, model), slides, "Scoring", "slide"),
    )


def _fit_fold(
    training: Training, calibrated: bool, test: NDArray[np.bool_], threads: int
) -> tuple[Model, list[NDArray], list[Prediction]]:
    model, inner = fit(training.subset(~test), threads, calibrated=calibrated)
    spread = [np.full((len(test), target.outputs), np.nan) for target in training.targets]
    for every_slide, scores in zip(spread, inner, strict=True):
        every_slide[~test] = scores
    return model, spread, [_predict(model, slide) for slide in compress(training.slides, test)]


def _cross_validate(
    training: Training,
    patients: list[str],
    fold: NDArray[np.str_],
    workers: Workers,
    title: str,
    *,
    calibrated: bool,
) -> FoldResults:
    names = sorted(set(fold.tolist()), key=lambda name: (len(name) * name.isdigit(), name))
    tests, job = [fold == name for name in names], partial(_fit_fold, training, calibrated)
    # One fold at a time on one machine, since each holds a sample of the whole cohort.
    results = workers.each(job, tests, title, "fold", side_by_side=False)
    models, inner, predictions = zip(*results, strict=True)
    in_fold_order = [prediction for each in predictions for prediction in each]
    places = np.argsort(np.concatenate([np.flatnonzero(test) for test in tests]))
    return FoldResults(
        targets=list(training.targets),
        truths=list(training.truths),
        heads=list(range(len(training.targets))),
        patients=patients,
        folds=fold,
        models=dict(zip(names, models, strict=True)),
        predictions=[in_fold_order[place] for place in places],
        inner_scores=dict(zip(names, inner, strict=True)),
    )


def _shuffled(
    run: FoldResults, sites: NDArray | None, random: np.random.Generator
) -> list[NDArray]:
    patients = patient_numbers(run.patients)
    return [shuffled(truths, patients, sites, random) for truths in run.truths]


def _permutation(
    training: Training,
    run: FoldResults,
    hold_out: str | None,
    random: np.random.Generator,
    workers: Workers,
    title: str,
) -> FoldResults:
    """The whole estimate again. Sites keep their own truths; other folds are dealt anew."""
    truths, fold = _shuffled(run, None if hold_out is None else run.folds, random), run.folds
    if hold_out is None:
        fold = dealt_folds(run.targets, truths, training.patients, len(run.models), training.seed)
    again = replace(training, truths=tuple(truths))
    return _cross_validate(again, run.patients, fold, workers, title, calibrated=False)
