"""The mean and deviation of a slide's patch values, from running sums."""

import threading

import numpy as np

from braffast.kernels import MOMENT_UNIT, TEXTURE_VALUES, moment_sums


class Pool:
    """The sums are whole numbers, so the order of the blocks changes no bit of the result."""

    def __init__(self) -> None:
        self._count, self._sums = 0, np.zeros((2, TEXTURE_VALUES), np.int64)
        self._lock = threading.Lock()

    def add(self, features: np.ndarray) -> "Pool":
        sums = moment_sums(features)
        with self._lock:
            self._count += len(features)
            self._sums += sums
        return self

    def pooled(self) -> np.ndarray:
        """Every mean, then every population deviation."""
        mean, square = self._sums / self._count
        return np.r_[mean, np.sqrt(np.maximum(square - mean * mean, 0))] / MOMENT_UNIT
