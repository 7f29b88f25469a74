"""Folds that keep a patient's slides together, and shuffles that do too."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from braffast.errors import BraffastError
from braffast.model.target import Target

# Calibration holds one out, and the search inside it holds out another.
LEAST_PATIENTS = 3


def patient_numbers(patients: ArrayLike) -> np.ndarray:
    """A number from 0 for each slide's patient."""
    return np.unique(np.asarray(patients), return_inverse=True)[1]


def cases_of(
    truth: np.ndarray, patients: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Group the usable slides that have a value into cases: a patient's slides of one value.

    Gives each slide's case, or -1, and each case's first slide.
    """
    keys = np.column_stack([patients, truth])
    known = np.flatnonzero(usable & np.isfinite(keys).all(1))
    _, first, case = np.unique(keys[known], axis=0, return_index=True, return_inverse=True)
    cases = np.full(len(patients), -1)
    cases[known] = case.ravel()
    return cases, known[first]


def strata_of(targets: Sequence[Target], truths: Sequence[np.ndarray]) -> np.ndarray:
    """A number for each slide's mix of classes, events and halves of a number, for folds to spread.

    For one target of classes it is the class.
    """
    columns = []
    for target, truth in zip(targets, truths, strict=True):
        values = truth[:, 1] if target.kind == "outcome" else truth
        if target.kind == "number":
            values = np.where(np.isnan(truth), np.nan, truth > np.nanmedian(truth))
        columns.append(np.nan_to_num(values, nan=-1).astype(int))
    # The target with the rarest class comes first, and so is spread most evenly.
    columns.sort(
        key=lambda each: np.unique(each[each >= 0], return_counts=True)[1].min(initial=len(each))
    )
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()


def patients_per_class(labels: np.ndarray, patients: np.ndarray, classes: int = 2) -> list[int]:
    return [len(np.unique(patients[labels == label])) for label in range(classes)]


def require_patients(
    target: Target, truth: np.ndarray, patients: np.ndarray, least: int, purpose: str
) -> None:
    """Refuse a target with fewer than `least` patients in a class, with an event, or in all."""
    if lack := shortfall(target, truth, patients, least):
        fewer = f", or use --folds {lack[0]}" if lack[0] > LEAST_PATIENTS else ""
        raise BraffastError(f"Too few patients for {purpose}: {lack[1]}. Add patients{fewer}.")


def shortfall(
    target: Target, truth: np.ndarray, patients: np.ndarray, least: int
) -> tuple[int, str] | None:
    """If `require_patients` would refuse, the smallest count, and what is lacking in words."""
    if target.classes:
        counts, each = patients_per_class(truth, patients, len(target.classes)), "each class"
        found = [
            f"{name!r} has {count}" for name, count in zip(target.classes, counts, strict=True)
        ]
        has = f"{', '.join(found[:-1])} and {found[-1]}"
    else:
        counted = truth[:, 1] == 1 if target.kind == "outcome" else np.isfinite(truth)
        counts, each = [len(np.unique(patients[counted]))], "it"
        has = f"{counts[0]} have {'an event' if target.kind == 'outcome' else 'a value'}"
    text = f"in {target.name!r}, {each} needs at least {least}, but {has}"
    return (min(counts), text) if min(counts) < least else None


def stratified_folds(
    strata: np.ndarray, patients: np.ndarray, folds: int, seed: int | None
) -> np.ndarray:
    """Each slide's fold, with the slides of each stratum spread as evenly as patients allow.

    Unlike StratifiedGroupKFold, it deals the patients of each stratum round by round, so that no
    fold takes most of a small class and leaves training without it.
    """
    patients, kinds = patient_numbers(patients), max(int(strata.max()) + 1, 2)
    slides = np.zeros((patients.max() + 1, kinds))
    np.add.at(slides, (patients, strata), 1)
    shares = slides / np.maximum(slides.sum(0), 1)
    order = np.random.default_rng(seed).permutation(len(slides))
    # Large patients are hard to balance, so they go first; near-equal sizes stay in random order.
    order = order[np.argsort(-np.log2(slides.sum(1)).astype(int)[order], kind="stable")]
    if kinds > 2:  # neighbouring strata share classes, and small ones must not pile up
        order = order[np.argsort(slides.argmax(1)[order], kind="stable")]
    order = order[np.argsort(np.count_nonzero(slides, axis=1)[order] == 1, kind="stable")]
    members, filled = np.zeros((2, folds, kinds))
    fold_of = np.empty(len(slides), int)
    for patient in order:
        own = slides[patient] > 0
        turn = members.sum(1) * (kinds > 2)
        fold = np.lexsort((filled.sum(1), filled @ shares[patient], members @ own, turn))[0]
        fold_of[patient] = fold
        members[fold] += own
        filled[fold] += shares[patient]
    return fold_of[patients]


def inner_folds(
    strata: np.ndarray, patients: np.ndarray, folds: int, seed: int | None
) -> np.ndarray:
    """Folds within a training set: fewer, if one of two classes has fewer patients."""
    if strata.max() == 1:
        folds = max(min(folds, *patients_per_class(strata, patients)), 2)
    return stratified_folds(strata, patients, folds, seed)
