"""Which slides are held out from which model, so that none is tested on a patient it has seen."""

import math
from copy import copy
from dataclasses import replace
from itertools import compress

import numpy as np

from braffast.cohort.cells import fold as folded
from braffast.cohort.cells import is_missing, value_key
from braffast.cohort.cohort import Cohort
from braffast.cohort.findings import some
from braffast.cohort.fingerprint import fingerprint
from braffast.cohort.options import RunOptions
from braffast.errors import BraffastError
from braffast.learn.folds import LEAST_PATIENTS, patient_numbers, require_patients, stratified_folds
from braffast.learn.train import require_whole
from braffast.model.model import Model
from braffast.model.origin import digests

# Scores are pooled, so a few folds may lack a class.
_FOLDS_WITH_EACH_CLASS = 0.8


def assign_folds(
    cohort: Cohort, patients: list[str], folds: int, seed: int, hold_out: str | None
) -> np.ndarray:
    """The name of each slide's fold: a number from 1, or its value in the column `hold_out`."""
    labels, classes = cohort.labels, (cohort.negative, cohort.positive)
    numbers = patient_numbers(patients)
    if hold_out is None:
        require_whole("folds", folds, 2)
        least = math.ceil(_FOLDS_WITH_EACH_CLASS * folds) if len(set(patients)) >= folds else folds
        require_patients(labels, numbers, classes, least, f"{folds} folds")
        fold = (stratified_folds(labels, numbers, folds, seed) + 1).astype(str)
    else:
        fold = _sites(cohort, patients, hold_out)
    for name in dict.fromkeys(fold.tolist()):
        rest, purpose = fold != name, f"training without {hold_out or 'fold'} {name}"
        require_patients(labels[rest], numbers[rest], classes, LEAST_PATIENTS, purpose)
    return fold


def _sites(cohort: Cohort, patients: list[str], column: str) -> np.ndarray:
    cells = cohort.column(column)
    if blank := [name for name, cell in zip(cohort.names, cells, strict=True) if is_missing(cell)]:
        raise BraffastError(f"--hold-out {column}: no value for {some(blank)}. Fill it in.")
    spellings: dict[str, str] = {}
    sites = [spellings.setdefault(value_key(cell), cell) for cell in cells]
    if len(spellings) < 2:
        raise BraffastError(
            f"--hold-out {column}: it has one value only, so nothing is left to train on."
        )
    site_of: dict[str, str] = {}
    for patient, site in zip(patients, sites, strict=True):
        if site_of.setdefault(patient, site) != site:
            raise BraffastError(
                f"--hold-out {column}: patient {patient!r} is in both {site_of[patient]!r} and "
                f"{site!r}, and would be tested after being trained on. Keep one of the two."
            )
    return np.array(sites)


def as_model_needs(cohort: Cohort, model: Model, options: RunOptions) -> tuple[Cohort, RunOptions]:
    """Refuse what the model has seen, and read the rest with the model's kind of region."""
    origin = model.origin
    for kind, names, texts, known in (
        ("patients", cohort.patients or [], map(folded, cohort.patients or []), origin.patients),
        ("slides", cohort.names, (fingerprint(slide)[0] for slide in cohort.slides), origin.slides),
    ):
        seen = list(compress(names, np.isin(digests(texts, origin.salt), known)))
        if seen:
            raise BraffastError(
                f"The model was trained on these {kind}: {some(dict.fromkeys(seen))}. "
                "Leave them out of the test"
                + (
                    "; if they are other people with the same ids, add a prefix."
                    if kind == "patients"
                    else "."
                )
            )
    if value_key(cohort.positive) == value_key(model.negative) or value_key(
        cohort.negative
    ) == value_key(model.positive):
        raise BraffastError(
            f"The model's positive class is {model.positive!r}, but the cohort's is "
            f"{cohort.positive!r}. Give --positive as it was in training."
        )
    if not cohort.whole_tissue:
        model.region_for(cohort.slides[0], cohort.outlines[0], None, whole_tissue=False)
    if not origin.outlined:
        cohort = copy(cohort)
        cohort.outlines = [None] * len(cohort)
    return cohort, replace(
        options, outline_classes=options.outline_classes or origin.outline_classes
    )
