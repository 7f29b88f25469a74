"""Adapting a model to another lab, from a few of its labelled slides."""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from braffast import __version__, stats
from braffast.batch.copies import true_patients
from braffast.batch.options import RunOptions
from braffast.batch.running import DescribedCohort, described_cohort
from braffast.cohort.cells import normalise_id
from braffast.cohort.cohort import Cohort
from braffast.cohort.table import match_column
from braffast.errors import BraffastError
from braffast.features.collector import Described
from braffast.files import PathLike
from braffast.model.head import Head, class_leads, flags_of
from braffast.model.model import Model, load_model
from braffast.model.origin import Origin, digests
from braffast.model.prediction import Prediction
from braffast.phrases import counted
from braffast.training.calibration import patient_scores
from braffast.training.fitting import Training
from braffast.training.folds import (
    LEAST_PATIENTS,
    patient_numbers,
    require_patients,
    shortfall,
    strata_of,
    stratified_folds,
)
from braffast.training.new_cohort import matching_heads, refuse_seen
from braffast.training.train import check_arguments
from braffast.training.windows.finder import patient_mean, tumour_of
from braffast.training.windows.refit import better_finder, refit
from braffast.training.windows.tissue import widen_rule

_FOLDS = 10
# Patients of the rarer class, or with an event; twice as many for a number. With fewer, the
# intervals can hardly tell a good model from a poor one.
_ENOUGH = 8
Figure = list[float]  # a value, and the ends of its 95% interval


def adapt(
    model: Model | PathLike,
    cohort: Cohort,
    seed: int = 0,
    *,
    sensitivity: float | None = None,
    **options: Any,
) -> Model:
    """Fit a model to a new lab from about 20 of its labelled slides, and give the new model.

    The scores, probabilities and thresholds of the cohort's targets change, and so do the flag's
    limits. ``origin.adaptations[-1]`` has cross-validated figures from before and after.

    Parameters
    ----------
    model : Model or path
    cohort : Cohort
        Of patients that the model has not seen, at least three in each class.
    seed, sensitivity
        As for `train`.
    **options
        `threads`, `store` and the other options of `train` for reading slides.

    Examples
    --------
    >>> first = bf.train(bf.read_cohort("cohort.csv", where="site=A"))
    >>> second = adapt(first, bf.read_cohort("cohort.csv", where="site=B"))
    >>> second.origin.adaptations[-1]["patients"]
    12
    """
    model = model if isinstance(model, Model) else load_model(model)
    check_arguments(cohort, seed, sensitivity)
    run = RunOptions.of(options)
    _training_of(model, cohort, seed, sensitivity)  # before any slide is read
    with described_cohort(cohort, model.recipe, run, model.trained_region) as described:
        heads, training = _training_of(model, described.cohort, seed, sensitivity)
        _require_region(model, described)
        training = replace(training, slides=described.slides, tissues=described.tissues)
        threads = described.workers.threads
        before = [model.predict_stored(slide).without_windows() for slide in training.slides]
        start = model
        if rule := model.tissue:
            training = training.with_contents(rule.classifier)
            wider = widen_rule(rule, training.tissue_rule(rule.classifier))
            if rule.needs_tumour and not wider.needs_tumour:
                start = model.for_any_tissue()  # which frees its finder too
            start = replace(start, tissue=wider)
        old_finder = start.finder
        start = replace(start, finder=better_finder(start, training, threads))
        tumour = training
        if start.finder:
            found = tumour_of(training.slides, start.finder, start.tissue, threads)
            tumour = replace(training, slides=found)
        _require_tumour(tumour)
        adapted, after = (
            refit(start, heads, tumour),
            _held_out(start, heads, tumour, training.slides),
        )
    record = _record(adapted, heads, training, before, after)
    if start.finder is not old_finder:
        record["notes"].append("The tumour finder was learnt anew, since that did better here.")
    if model.tissue and adapted.tissue and adapted.tissue.why_off != model.tissue.why_off:
        record["notes"].append(f"The model now scores any tissue: {adapted.tissue.why_off}.")
    return replace(adapted, origin=_origin(model.origin, described, record))


def _training_of(
    model: Model, cohort: Cohort, seed: int, sensitivity: float | None
) -> tuple[list[int], Training]:
    """The places of the heads to adapt, and the cohort in their terms, as yet without slides."""
    refuse_seen(cohort, model)
    patients, matches = patient_numbers(true_patients(cohort)[0]), matching_heads(cohort, model)
    for index, target, truth in matches:
        head, names = model.heads[index], (target.name, model.targets[index].name)
        if not (match_column(names[0], names[1:]) or ("label" in names and len(matches) == 1)):
            raise BraffastError(
                f"The model predicts {names[1]!r}, but the cohort gives {names[0]!r}. If they are "
                "the same, rename the column."
            )
        if target.kind == "binary" and head.threshold and sensitivity is None:
            raise BraffastError(
                f"The threshold of {names[1]!r} was set for a sensitivity. Give --sensitivity, so "
                "that it is set again for this lab."
            )
        require_patients(target, truth, patients, LEAST_PATIENTS, "adapting")
    heads, truths = [index for index, *_ in matches], tuple(truth for *_, truth in matches)
    targets = tuple(model.targets[index] for index in heads)
    recipe, origin = model.recipe, model.origin
    return heads, Training((), targets, truths, patients, recipe, int(seed), sensitivity, origin)


def _require_region(model: Model, described: DescribedCohort) -> None:
    outlined = [slide.source.outlined for slide in described.slides]
    if not model.origin.outlined and any(outlined):
        raise BraffastError(
            "The model was trained on whole tissue, and must be adapted on it. Give --whole-tissue."
        )
    if model.origin.outlined and not (model.finder or all(outlined)):
        raise BraffastError(
            "The model was trained inside outlines and has no tumour finder, so it must be adapted "
            "inside outlines. Leave out --whole-tissue."
        )


def _require_tumour(training: Training) -> None:
    usable = np.array([slide.row_count > 0 for slide in training.slides])
    purpose = (
        f"adapting, since {counted(int((~usable).sum()), 'slide')} gave no usable tumour (check "
        "their focus and resolution, or outline them)"
    )
    for target, truth in zip(training.targets, training.truths, strict=True):
        require_patients(target, truth[usable], training.patients[usable], LEAST_PATIENTS, purpose)


def _held_out(
    model: Model, heads: list[int], training: Training, slides: Sequence[Described]
) -> list[Prediction]:
    """Each slide's prediction by the model as it is adapted without that patient."""
    strata, found = strata_of(training.targets, training.truths), {}
    fold = stratified_folds(strata, training.patients, _FOLDS, training.seed)
    for each in np.unique(fold):
        adapted = refit(model, heads, training.subset(fold != each))
        for row in np.flatnonzero(fold == each).tolist():
            found[row] = adapted.predict_stored(slides[row]).without_windows()
    return [found[row] for row in range(len(fold))]


def _record(
    model: Model,
    heads: list[int],
    training: Training,
    before: list[Prediction],
    after: list[Prediction],
) -> dict[str, Any]:
    patients, figures, notes, too_few = training.patients, [], [], False
    for index, truth in zip(heads, training.truths, strict=True):
        head = model.heads[index]
        target = head.target
        was, now = (
            _figures(head, [(p, *p.others)[index] for p in found], truth, patients, folded)
            for found, folded in ((before, False), (after, True))
        )
        figures += [
            {"name": f"{target.name}, {name}", "before": was[name], "after": now[name]}
            for name in was
            if name in now
        ]
        enough, scored = (
            _ENOUGH * (1 + (target.kind == "number")),
            ~np.isnan([p.score for p in after]),
        )
        if lack := shortfall(target, truth[scored], patients[scored], enough):
            too_few = True
            notes.append(f"Too few patients for a sure result: {lack[1]}. Add patients.")
        if (name := stats.MEASURES[target.kind]) in was.keys() & now.keys():
            chance = 0 if target.kind == "number" else 0.5
            if was[name][1] > max(now[name][0], chance):
                notes.append(f"{target.name}: the model did better before. Keep that one.")
            elif now[name][1] <= chance:
                notes.append(f"{target.name}: these slides do not show that it beats chance here.")
    flagged = {"name": "share of slides with no label"}
    for when, found in (("before", before), ("after", after)):
        count = sum(bool(each.reason) for each in found)
        flagged[when] = [count / len(found), *stats.proportion_interval(count, len(found))]  # type: ignore[assignment]
    if model.codebooks:
        kept = "ranks slides" if model.limits else "ranks and flags slides"
        notes.append(
            f"The recipe '{model.recipe.name}' {kept} as before; train anew to change that."
        )
    return {
        "date": datetime.date.today().isoformat(),
        "version": __version__,
        "slides": len(patients),
        "patients": len(set(patients)),
        "sensitivity": training.sensitivity and float(training.sensitivity),
        "too_few": too_few,
        "figures": [*figures, flagged],
        "notes": notes,
    }


def _figures(
    head: Head, calls: list[Prediction], truth: np.ndarray, patients: np.ndarray, folded: bool
) -> dict[str, Figure]:
    """How well a target's scores rank the patients, and how often its calls are right."""
    kind = head.target.kind
    raw, flagged = np.array([call.scores for call in calls]), flags_of(calls)
    first, scores = patient_scores(truth, patients, raw, flagged)
    values, patient, found = truth[first], patients[first], {}
    measured = {stats.MEASURES[kind]: class_leads(scores)}
    if kind == "binary":  # the AUC of a yes or no is its balanced accuracy
        margins = raw - [[call.threshold] for call in calls]
        margins = patient_scores(truth, patients, margins, flagged)[1]
        measured["balanced accuracy"] = (margins > 0) * 1.0
    for name, each in measured.items():
        with suppress(BraffastError):  # too few slides got a score
            estimate = stats.measure(kind, values, each, patient)
            found[name] = [estimate.value, *estimate.interval(folded)]
    if kind == "number" and len(first):
        said = np.array([[call.value] for call in calls])
        said = patient_scores(truth, patients, said, flagged)[1]
        error, interval = patient_mean(np.abs(said[:, 0] - values), patient, np.inf)
        found["mean error"] = [error, *interval]
    return found


def _origin(origin: Origin, described: DescribedCohort, record: dict[str, Any]) -> Origin:
    """Count the new slides and patients as training data."""
    cohort, salt = described.cohort, origin.salt
    signatures = [each for each in (origin.signatures, cohort.signatures) if each is not None]
    patients = np.union1d(origin.patients, digests(map(normalise_id, cohort.patients or ()), salt))
    # How many the private file should list, or None if some of their ids are lost.
    listed = len(patients) if origin.lists_patients and cohort.patients else None
    return replace(
        origin,
        synthetic=origin.synthetic or cohort.synthetic,
        adaptations=(*origin.adaptations, record | {"listed": listed}),
        slides=np.union1d(origin.slides, digests((s.content for s in described.slides), salt)),
        signatures=np.unique(np.vstack(signatures), axis=0) if signatures else None,
        patients=patients,
    )
