"""Fitting a model again on a few new slides, with what it has learnt as the starting point."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from braffast.model.head import Head, flags_of
from braffast.model.model import Model
from braffast.model.windows.finder import TumourFinder
from braffast.model.windows.scorer import WindowScorer
from braffast.training.blas import one_blas_thread
from braffast.training.calibration import fit_head, flagged_slides, patient_scores
from braffast.training.fitting import Training
from braffast.training.folds import inner_folds, strata_of
from braffast.training.windows.finder import OutlinedTissue, fit_finder
from braffast.training.windows.ridge import features_of, fit_target
from braffast.training.windows.sampling import Windows, sample_windows
from braffast.training.windows.space import widen_limits

# The share of its first lab's signal that a model is expected to keep in another.
_TRUST = 0.3
# The ridge penalty, over the ratio of signal to noise: a few slides say little of a faint target.
_PENALTY = 1.5
# The old slope of the link counts as much as this many new patients.
_OLD_SLOPE_PATIENTS = 20


@one_blas_thread()
def better_finder(model: Model, training: Training, threads: int) -> TumourFinder | None:
    """The model's finder, or one from the new outlines if that does better on them, held out."""
    slides, tissues, old = training.slides, training.tissues, model.finder
    new = old and fit_finder(
        slides, tissues, training.patients, model.tissue, model.recipe, training.seed, threads
    )
    if not (old and new):
        return old
    pairs = zip(slides, tissues, strict=True)
    outlined = [OutlinedTissue(slide, tissue) for slide, tissue in pairs if tissue]
    dice = [each.dice(old, model.tissue) for each in outlined]
    return new if new.dice > np.mean(dice) else old


@one_blas_thread()
def refit(model: Model, places: list[int], training: Training) -> Model:
    """Adapt the limits, and the heads at `places`.

    `training` has their truths, and the slides' tumour and contents.
    """
    slides, flagged = training.slides, np.zeros(len(training.slides), bool)
    if model.space and model.limits:
        windows = sample_windows(slides, model.recipe, training.seed)
        patches = np.array([slide.count for slide in slides])
        limits = widen_limits(model.limits, model.space, windows, training.patients, patches)
        flagged = flagged_slides(slides, training.patients, windows, model.space, limits)
        model = replace(model, limits=limits)
    model, scores = (
        _rescored(model, places, training, windows) if model.scorer else _recentred(model, training)
    )
    heads = list(model.heads)
    for index, truth, each in zip(places, training.truths, scores, strict=True):
        each[training.without_tumour(model.tissue)] = np.nan
        heads[index] = _relinked(heads[index], truth, training, each, flagged)
    return replace(model, heads=tuple(heads))


def _rescored(
    model: Model, places: list[int], training: Training, windows: Windows
) -> tuple[Model, Sequence[np.ndarray]]:
    """Ridge regression that shrinks towards the old coefficients. Also gives held-out scores."""
    assert model.space and model.scorer
    features, patients = features_of(model.space, windows), training.patients
    strata = strata_of(training.targets, training.truths)
    fold = inner_folds(strata, patients, model.recipe.inner_folds, training.seed)
    coefficients, intercepts = model.scorer.coefficients.copy(), model.scorer.intercepts.copy()
    starts, scores = np.cumsum([0, *(target.outputs for target in model.targets)]), []
    for index, truth in zip(places, training.truths, strict=True):
        head, columns = model.heads[index], slice(*starts[index : index + 2])
        signal = _explained(head)
        prior = np.linalg.solve(features.basis, coefficients[:, columns]) * _TRUST * signal**0.5
        penalty = _PENALTY * (1 - signal) / signal
        slopes, intercepts[columns], held_out = fit_target(
            features, windows, head.target, truth, patients, fold, penalty, prior
        )
        coefficients[:, columns] = features.basis @ slopes
        scores.append(held_out)
    return replace(model, scorer=WindowScorer(coefficients, intercepts)), scores


def _explained(head: Head) -> float:
    """About what share of its target's variance a head explained in the first lab."""
    value = head.accuracy.get("value", 0.5)
    if head.target.kind != "number":  # an AUC of two normal classes gives their correlation
        distance = np.sqrt(2) * special.ndtri(np.clip(value, 0.5, 0.999))
        value = distance / np.hypot(distance, 2)
    return float(np.clip(value * abs(value), 0.1, 0.75))


def _recentred(model: Model, training: Training) -> tuple[Model, Sequence[np.ndarray]]:
    """An SVM cannot be refitted without its slides, but 0 can lie midway between the classes."""
    assert model.codebooks
    truth, svm = training.truths[0], model.codebooks.svm
    calls = [model.predict_stored(slide).without_windows() for slide in training.slides]
    scores = np.array([call.scores for call in calls])
    first, means = patient_scores(truth, training.patients, scores, flags_of(calls))
    middle = float(np.mean([means[truth[first] == label].mean() for label in (0, 1)]))
    codebooks = replace(model.codebooks, svm=replace(svm, intercept=svm.intercept - middle))
    return replace(model, codebooks=codebooks), [scores - middle]


def _relinked(
    old: Head, truth: np.ndarray, training: Training, scores: np.ndarray, flagged: np.ndarray
) -> Head:
    """A new link and threshold. The counts and accuracy stay those of the first training."""
    new = fit_head(old.target, truth, training.patients, scores, flagged, training.sensitivity)
    # Scores are centred on the new patients, so the intercepts hold for any slope.
    count = sum(new.counts if old.target.classes else new.counts[:1])
    slope = float(np.average([new.slope, old.slope], weights=[count, _OLD_SLOPE_PATIENTS]))
    if old.target.kind == "number":  # this lab's may be in other units
        slope = new.slope
    intercepts = (-slope * new.threshold,) if old.target.kind == "outcome" else new.intercepts
    return replace(
        old,
        slope=slope,
        intercepts=intercepts,
        threshold=new.threshold,
        class_thresholds=new.class_thresholds,
    )
