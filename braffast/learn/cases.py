"""Held-out results by slide or by patient: the rows that every analysis counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from braffast.learn import stats


@dataclass(frozen=True)
class Cases:
    """One value per case in each array. `unit` is "slide" or "patient"."""

    unit: str
    patients: NDArray[np.str_]
    folds: NDArray[np.str_]
    labels: NDArray[np.bool_]
    scores: NDArray[np.float64]
    thresholds: NDArray[np.float64]
    probabilities: NDArray[np.float64]
    flagged: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def calls(self) -> NDArray[np.bool_]:
        """Whether each case was called positive."""
        return self.scores > self.thresholds

    @cached_property
    def patient_index(self) -> NDArray[np.intp]:
        """Each case's patient, as their row in `by_patient`."""
        return np.unique(self.patients, return_inverse=True)[1]

    def patient_means(self, values: ArrayLike) -> NDArray[np.float64]:
        return np.bincount(self.patient_index, np.asarray(values)) / np.bincount(self.patient_index)

    def has_mixed_patient(self) -> bool:
        return bool((self.patient_means(self.labels) % 1).any())

    def by_patient(self) -> "Cases":
        """Give each patient their slides' mean score and probability, and any slide's flag."""
        patients, first = np.unique(self.patients, return_index=True)
        return Cases(
            "patient",
            patients,
            self.folds[first],
            self.patient_means(self.labels) > 0,
            self.patient_means(self.scores),
            self.thresholds[first],
            self.patient_means(self.probabilities),
            self.patient_means(self.flagged) > 0,
        )

    def counted(self) -> "Cases":
        """Give patients, unless one has both labels and so only slides can be right or wrong."""
        return self if self.has_mixed_patient() else self.by_patient()

    def subset(self, where: NDArray[np.bool_]) -> "Cases":
        return Cases(
            self.unit,
            self.patients[where],
            self.folds[where],
            self.labels[where],
            self.scores[where],
            self.thresholds[where],
            self.probabilities[where],
            self.flagged[where],
        )

    def auc(self) -> float | None:
        """Give the AUC, or None if only one class is here."""
        return stats.auc(self.labels, self.scores) if 0 < self.labels.sum() < len(self) else None


def values_by_patient(patients: Sequence[str], values: Sequence) -> dict[str, list]:
    """Give the different values, other than None, that each patient's slides have."""
    found: dict[str, list] = {patient: [] for patient in patients}
    for patient, value in zip(patients, values, strict=True):
        if value is not None and value not in found[patient]:
            found[patient].append(value)
    return found
