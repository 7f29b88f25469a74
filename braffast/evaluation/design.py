"""Which slides are held out from which model, so that none is tested on a patient it has seen."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from braffast.cohort.cells import categories
from braffast.cohort.cohort import Cohort
from braffast.errors import BraffastError
from braffast.evaluation.cases import known
from braffast.model.target import Target
from braffast.phrases import some
from braffast.training.folds import (
    LEAST_PATIENTS,
    patient_numbers,
    require_patients,
    strata_of,
    stratified_folds,
)
from braffast.training.train import require_whole

EXTERNAL = "external"
# Scores are pooled, so a few folds may lack a class.
_FOLDS_WITH_EACH_CLASS = 0.8


def dealt_folds(
    targets: Sequence[Target], truths: Sequence[NDArray], patients: NDArray, count: int, seed: int
) -> NDArray[np.str_]:
    """Number folds from 1, each with its share of every target."""
    return (stratified_folds(strata_of(targets, truths), patients, count, seed) + 1).astype(str)


def assign_folds(
    cohort: Cohort, patients: list[str], folds: int, seed: int, hold_out: str | None
) -> NDArray[np.str_]:
    """The name of each slide's fold: a number from 1, or its value in the column `hold_out`."""
    targets, truths, numbers = cohort.targets, cohort.truths, patient_numbers(patients)
    if hold_out is None:
        require_whole("folds", folds, 2)
        least = math.ceil(_FOLDS_WITH_EACH_CLASS * folds) if len(set(patients)) >= folds else folds
        for target, truth in zip(targets, truths, strict=True):
            require_patients(target, truth, numbers, least, f"{folds} folds")
        fold = dealt_folds(targets, truths, numbers, folds, seed)
    else:
        fold = _sites(cohort, patients, hold_out)
    for name in dict.fromkeys(fold.tolist()):
        rest, purpose = fold != name, f"training without {hold_out or 'fold'} {name}"
        for target, truth in zip(targets, truths, strict=True):
            require_patients(target, truth[rest], numbers[rest], LEAST_PATIENTS, purpose)
    return fold


def _sites(cohort: Cohort, patients: list[str], column: str) -> np.ndarray:
    sites = categories(cohort.column(column))
    if blank := [name for name, site in zip(cohort.names, sites, strict=True) if site is None]:
        raise BraffastError(f"--hold-out {column}: no value for {some(blank)}. Fill it in.")
    if len(set(sites)) < 2:
        raise BraffastError(
            f"--hold-out {column}: it has one value only, so nothing is left to train on."
        )
    site_of: dict[str, str | None] = {}
    for patient, site in zip(patients, sites, strict=True):
        if site_of.setdefault(patient, site) != site:
            raise BraffastError(
                f"--hold-out {column}: patient {patient!r} is in both {site_of[patient]!r} and "
                f"{site!r}, and would be tested after being trained on. Keep one of the two."
            )
    return np.array(sites)


def shuffled(
    truths: NDArray, patients: NDArray, sites: NDArray | None, random: np.random.Generator
) -> NDArray:
    """Swap truths among a site's patients. One whose slides differ keeps them, on other slides."""
    result, sites = truths.copy(), np.zeros(len(truths)) if sites is None else sites
    for site in np.unique(sites):
        rows = np.flatnonzero((sites == site) & known(truths))
        _, first, patient = np.unique(patients[rows], return_index=True, return_inverse=True)
        differs = (truths[rows] != truths[rows[first]][patient]).any(
            axis=tuple(range(1, truths.ndim))
        )
        mixed, donors = np.bincount(patient, differs) > 0, rows[first]
        donors[~mixed] = random.permutation(donors[~mixed])
        result[rows] = truths[donors[patient]]
        for own in (rows[patient == each] for each in np.flatnonzero(mixed)):
            result[own] = truths[random.permutation(own)]
    return result
