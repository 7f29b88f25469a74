"""A fitted RBF support vector machine, applied with numpy."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Svm:
    selected: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    support: np.ndarray
    dual: np.ndarray
    intercept: float
    gamma: float

    def likeness(self, vector: np.ndarray) -> np.ndarray:
        """The kernel's value for each support vector: 1 at it, and near 0 far from it."""
        offsets = self.support - (vector[self.selected] - self.centre) / self.scale
        return np.exp(-self.gamma * np.einsum("ij,ij->i", offsets, offsets))

    def margin(self, likeness: np.ndarray) -> float:
        return float((self.dual * likeness).sum() + self.intercept)
