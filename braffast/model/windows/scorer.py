"""The method "windows": each window gets a bounded score and a weight."""

import threading
from dataclasses import dataclass

import numpy as np

from braffast.arrays import array
from braffast.features.collector import Layout
from braffast.features.descriptor import Descriptor
from braffast.kernels import project
from braffast.model.prediction import DROPPED, ScoredWindows, WindowMap, empty_codes
from braffast.model.windows.space import Limits, WindowSpace
from braffast.regions.causes import Cause

# Training windows' scores have a deviation of 1 before this bound, so no window outvotes many.
SCORE_BOUND = 2.0
# A window that favours neither side still weighs this much, beside 1 for a usual one.
_LEAST_WEIGHT = 0.25
# Values are summed in whole steps of this, so that the order of the blocks changes no bit.
_SUM_UNIT = 2.0**-16


def decisiveness(scores: np.ndarray) -> np.ndarray:
    """Each window's weight for one target, from its scores for that target's outputs.

    Tissue that all kinds of patient have learns a score near 0, and must not dilute the rest.
    """
    return _LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * np.abs(scores).mean(axis=1)


@dataclass(frozen=True, eq=False)
class WindowScorer:
    """A linear function of `Embedded.features` for each output of each target."""

    coefficients: np.ndarray = array("f4", "features", "outputs")
    intercepts: np.ndarray = array("f4", "outputs")

    def scores(self, features: np.ndarray) -> np.ndarray:
        linear = project(features, self.coefficients) + self.intercepts
        return np.clip(linear, -SCORE_BOUND, SCORE_BOUND, out=linear)


class WindowMean:
    """The mean of a slide's rows, each weighing by its patches. Any thread may add to it."""

    def __init__(self, width: int) -> None:
        self._sums = np.zeros(width, np.int64)
        self._lock = threading.Lock()
        self.patches = 0

    def add(self, values: np.ndarray, patches: np.ndarray) -> None:
        sums = (np.rint(values / _SUM_UNIT).astype(np.int64) * patches[:, None]).sum(0)
        with self._lock:
            self._sums += sums
            self.patches += int(patches.sum())

    @property
    def value(self) -> np.ndarray:
        return self._sums * _SUM_UNIT / max(self.patches, 1)


class WindowTally:
    """Takes one slide's rows in any order, and keeps a few numbers for each window."""

    def __init__(
        self,
        scorer: WindowScorer,
        space: WindowSpace,
        limits: Limits,
        descriptor: Descriptor,
        layout: Layout,
        outputs: list[int],
    ) -> None:
        self._splits = np.cumsum(outputs)[:-1]
        self._scorer, self._space, self._limits = scorer, space, limits
        self._descriptor, self._layout = descriptor, layout
        shape = tuple(-(-size // descriptor.side) for size in layout.causes.shape)
        self._codes = empty_codes(shape, len(space.codewords))
        self._scores = np.zeros((*shape, len(scorer.intercepts)), np.float32)
        self._unfamiliar = np.zeros(shape, bool)
        self._mean = WindowMean(descriptor.width)

    def add(
        self,
        positions: np.ndarray,
        values: np.ndarray,
        patches: np.ndarray,
        in_mean: np.ndarray | bool = True,
    ) -> None:
        """`patches` counts the usable ones in each window."""
        embedded = self._space.embed(values, patches / self._descriptor.side**2)
        where = tuple(positions.T)
        self._codes[where], self._scores[where] = (
            embedded.codes,
            self._scorer.scores(embedded.features),
        )
        self._unfamiliar[where] = self._limits.unfamiliar(values, embedded)
        if self._limits.texture:  # only those limits judge the mean
            self._mean.add(values, patches * in_mean)

    def finish(self) -> ScoredWindows:
        kept, side = self._layout.kept, self._descriptor.side
        patches, scored = self._descriptor.squares(kept), self._codes != DROPPED
        scores, fullness = self._scores[scored].astype(float), patches[scored] / side**2
        weights = [fullness * decisiveness(each) for each in np.hsplit(scores, self._splits)]
        mean = self._mean
        return ScoredWindows(
            windows=WindowMap(self._codes, side, side, self._layout.scale, kept.view(np.int8) - 1),
            scores=scores,
            weights=np.transpose(weights),
            causes=(self._unfamiliar[scored] * Cause.UNFAMILIAR).astype(np.int8),
            reason=self._limits.reason(mean.value, mean.patches / side**2) if mean.patches else "",
        )
