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

    def margin(self, vector: np.ndarray) -> float:
        offsets = self.support - (vector[self.selected] - self.centre) / self.scale
        distances = np.einsum("ij,ij->i", offsets, offsets)
        return float((self.dual * np.exp(-self.gamma * distances)).sum() + self.intercept)
