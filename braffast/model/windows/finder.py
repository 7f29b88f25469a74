"""The tumour finder: each window's chance of being tumour, on a slide that has no outline."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from braffast.arrays import array
from braffast.features.collector import Described, Layout, each_rows
from braffast.features.descriptor import Descriptor
from braffast.kernels import project
from braffast.model.neighbours import neighbourhood_means
from braffast.model.prediction import DROPPED, NO_TUMOUR, Evidence, ScoredWindows, union_of_boxes
from braffast.model.tissue.classes import TissueMap, closed, tissue_of
from braffast.model.tissue.rule import CLASS_NAMES, TissueRule, are_of
from braffast.model.windows.scorer import WindowTally
from braffast.model.windows.space import WindowSpace
from braffast.regions.causes import Cause

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

# A window is judged with the squares of windows that reach this far around it: up to 1.8 mm wide.
REACHES = (0, 1, 3)
# So that one odd window cannot carry its neighbours.
_LOGIT_BOUND = 6.0
# Neighbours that are all sure move a window's log odds this far, which clears specks and pinholes.
_VOTE = 4.0
# Less of a slide's tissue than this could be the finder's errors alone.
_LEAST_SHARE = 0.01
NOTHING_FOUND = f"{NO_TUMOUR}: if there is some, outline it"
NO_FINDER = (
    "the model was trained inside outlines and has no tumour finder, so other tissue may dilute "
    "this score: outline the tumour"
)


@dataclass(frozen=True, eq=False)
class TissueSpace(WindowSpace):
    """The finder's own space, since the scorer's knows only tumour."""

    whitening: np.ndarray = array("f4", "window values", "finder components")
    codewords: np.ndarray = array("f4", "finder codewords", "finder components")


@dataclass(frozen=True, kw_only=True, eq=False)
class TumourFinder:
    """Two logistic regressions: on each window alone, then on that result in its neighbourhood.

    Attributes
    ----------
    least_peak : float
        A slide has tumour only if some window's log odds reach this, as those of outlined ones do.
    judged : tuple of str, or None for all
        The tissue classes that it may take for tumour by itself. Its outlines taught it too little
        of the others, which count only where tumour encloses them.
    dice, interval, slides
        The mean Dice on held-out outlines, its 95% interval, and the number of those outlines.
    """

    space: TissueSpace
    coefficients: np.ndarray = array("f4", "finder features")
    intercept: float
    context: tuple[float, ...]  # a slope for each of `REACHES`, then an intercept
    least_peak: float = 0.0
    judged: tuple[str, ...] | None = None
    dice: float = 0.0
    interval: tuple[float, ...] = (0.0, 1.0)
    slides: int = 0

    def __post_init__(self) -> None:
        shape = self.space.codewords.shape
        sizes = len(self.coefficients), len(self.context), len(self.interval)
        known = set(self.judged or ()) <= set(CLASS_NAMES)
        if 0 in shape or sizes != (sum(shape), len(REACHES) + 1, 2) or not known:
            raise ValueError("its tumour finder's parts do not fit each other")

    @property
    def accuracy_text(self) -> str:
        low, high = self.interval
        return (
            f"Dice {self.dice:.2f} (95% interval {low:.2f} to {high:.2f}), cross-validated on "
            f"{self.slides} outlined slides"
        )

    def logits(self, vectors: np.ndarray) -> np.ndarray:
        """The log odds of tumour for each window alone."""
        features = self.space.embed(vectors, np.ones(1)).features
        logits = project(features, self.coefficients[:, None])[:, 0] + np.float32(self.intercept)
        return logits.clip(-_LOGIT_BOUND, _LOGIT_BOUND)

    def logit_grid(self, slide: Described) -> tuple[np.ndarray, np.ndarray]:
        """Grids of a described slide's windows: their `logits`, and their usable patches."""
        patches = slide.extraction.descriptor.squares(slide.layout.kept)
        logits = np.zeros(patches.shape, np.float32)
        for positions, values, _ in each_rows(slide):
            logits[tuple(positions.T)] = self.logits(values)
        return logits, patches

    def log_odds(self, logits: np.ndarray, patches: np.ndarray) -> np.ndarray:
        """From such grids, one of the log odds of tumour, with neighbours; 0 off the tissue."""
        odds = (neighbourhoods(logits, patches) * self.context[:-1]).sum(-1) + self.context[-1]
        votes = neighbourhood_means(np.tanh(odds / 2), patches, 1)
        return (odds + _VOTE * votes) * (patches > 0)

    def found_on(self, slide: Described, rule: TissueRule | None) -> np.ndarray:
        """Return a grid of the windows of a described slide that are taken for tumour."""
        found = self.chances(*self.logit_grid(slide)) > 0
        if rule is None:
            return found
        return self.narrowed(found, tissue_of(slide, rule.classifier, found), rule)

    def narrowed(self, found: np.ndarray, tissue: TissueMap, rule: TissueRule) -> np.ndarray:
        """Return those of the `found` windows that the tissue classes let stand."""
        if rule.needs_tumour and not tissue.has_tumour:
            return np.zeros_like(found)
        if self.judged is None:
            return found
        left = found & closed(tissue.in_tumour | (found & are_of(tissue.classes, self.judged)))
        return left & (tissue.patches[left].sum() >= _LEAST_SHARE * tissue.patches.sum())

    def chances(self, logits: np.ndarray, patches: np.ndarray) -> np.ndarray:
        """From grids of logits and patches, the chance of tumour; 0 where it is a half or less."""
        odds = self.log_odds(logits, patches)
        enough = patches[odds > 0].sum() >= _LEAST_SHARE * patches.sum()
        found = (odds > 0) & enough & (odds.max() >= self.least_peak)
        return found * (1 + np.tanh(odds / 2)) / 2


def neighbourhoods(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of a grid within each of `REACHES` of each cell, along a new last axis."""
    return np.stack([neighbourhood_means(values, weights, reach) for reach in REACHES], axis=-1)


class FinderTally:
    """A `WindowTally` whose windows also weigh by their chance of tumour."""

    def __init__(
        self, tally: WindowTally, finder: TumourFinder, descriptor: Descriptor, layout: Layout
    ) -> None:
        self._tally, self._finder = tally, finder
        self._descriptor, self._layout = descriptor, layout
        self._logits = np.zeros(descriptor.squares(layout.kept).shape, np.float32)

    def add(
        self,
        positions: np.ndarray,
        values: np.ndarray,
        patches: np.ndarray,
        in_mean: np.ndarray | bool = True,
    ) -> None:
        self._logits[tuple(positions.T)] = logits = self._finder.logits(values)
        # The limits on a slide's mean come from tumour, so other tissue stays out of that mean.
        self._tally.add(positions, values, patches, in_mean=(logits > 0) & in_mean)

    def finish(self) -> ScoredWindows:
        scored, patches = self._tally.finish(), self._descriptor.squares(self._layout.kept)
        chances = self._finder.chances(self._logits, patches)[scored.windows.codes != DROPPED]
        none_found = len(chances) > 0 and not chances.any()
        return scored._replace(
            weights=scored.weights * chances[:, None],
            causes=np.where(chances > 0, scored.causes, np.int8(Cause.NOT_TUMOUR)),
            reason=NOTHING_FOUND if none_found else scored.reason,
        )


def tumour_outline(evidence: Evidence) -> BaseGeometry:
    """The windows that were taken for tumour and count towards the score, as one shape."""
    return union_of_boxes(evidence.boxes[evidence.causes == Cause.USED])
