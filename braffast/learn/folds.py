"""Folds that keep a patient's slides together, and shuffles that do too."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from braffast.errors import BraffastError

# Calibration holds one out, and the search inside it holds out another.
LEAST_PATIENTS = 3


def patient_numbers(patients: ArrayLike) -> np.ndarray:
    """A number from 0 for each slide's patient."""
    return np.unique(np.asarray(patients), return_inverse=True)[1]


def patients_per_class(labels: np.ndarray, patients: np.ndarray) -> list[int]:
    return [len(np.unique(patients[labels == label])) for label in (0, 1)]


def require_patients(
    labels: np.ndarray, patients: np.ndarray, names: Sequence[str], least: int, purpose: str
) -> None:
    """Refuse a cohort in which a class has fewer than `least` patients."""
    counts = patients_per_class(labels, patients)
    if min(counts) < least:
        fewer = f", or use --folds {min(counts)}" if min(counts) > LEAST_PATIENTS else ""
        raise BraffastError(
            f"Too few patients for {purpose}: each class needs at least {least}, but "
            f"'{names[0]}' has {counts[0]} and '{names[1]}' has {counts[1]}. Add patients{fewer}."
        )


def stratified_folds(
    labels: np.ndarray, patients: np.ndarray, folds: int, seed: int | None
) -> np.ndarray:
    """Each slide's fold, with the slides of each class spread as evenly as patients allow.

    Unlike StratifiedGroupKFold, it deals the patients of each kind (negative, positive, both)
    round by round, so that no fold takes most of a small class and leaves training without it.
    """
    patients = patient_numbers(patients)
    slides = np.stack([np.bincount(patients, labels == label) for label in (0, 1)], axis=1)
    shares = slides / np.maximum(slides.sum(0), 1)
    order = np.random.default_rng(seed).permutation(len(slides))
    # Large patients are hard to balance, so they go first; near-equal sizes stay in random order.
    order = order[np.argsort(-np.log2(slides.sum(1)).astype(int)[order], kind="stable")]
    order = order[np.argsort(slides.min(1)[order] == 0, kind="stable")]
    members, filled = np.zeros((folds, 2)), np.zeros((folds, 2))
    fold_of = np.empty(len(slides), int)
    for patient in order:
        classes = slides[patient] > 0
        fold = np.lexsort((filled.sum(1), filled @ shares[patient], members @ classes))[0]
        fold_of[patient] = fold
        members[fold] += classes
        filled[fold] += shares[patient]
    return fold_of[patients]


def inner_folds(
    labels: np.ndarray, patients: np.ndarray, folds: int, seed: int | None
) -> np.ndarray:
    """Folds within a training set: fewer, if a class has fewer patients."""
    return stratified_folds(
        labels, patients, min(folds, *patients_per_class(labels, patients)), seed
    )


def shuffled_labels(
    labels: np.ndarray, patients: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Patients with one label swap it; one with both keeps them, on other slides."""
    patients = patient_numbers(patients)
    share = np.bincount(patients, labels) / np.bincount(patients)
    single = np.isin(share, (0, 1))
    share[single] = random.permutation(share[single])
    shuffled = share.astype(int)[patients]
    for patient in np.flatnonzero(~single):
        shuffled[patients == patient] = random.permutation(labels[patients == patient])
    return shuffled
