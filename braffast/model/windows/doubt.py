"""Whether reading the rest of a slide could change what a sample of it says."""

from collections.abc import Iterator

import numpy as np

from braffast.features.collector import Layout
from braffast.model.evidence import count_causes, too_little
from braffast.model.prediction import DROPPED, Prediction, ScoredWindows
from braffast.model.windows.space import Limits
from braffast.regions.causes import OTHER_TISSUE, Cause

# A call stands this many standard errors from changing. That is more than one test would need,
# because the error is itself an estimate, and each round is another chance to stop wrongly.
_CLEAR = 3.0
# A patch of other tissue can fall between the squares, and then shows in no standard error. It
# moves the score by about this, over the number of squares.
_UNSEEN = 2.0
# The tumour finder and the tissue classes judge a sampled window without its neighbours, and so
# pick somewhat other tissue than in a full run. No standard error shows that either.
_FINDER_SHIFT = 0.1
# With the weight on fewer squares than this, their spread says too little of the error.
_LEAST_SQUARES = 16
# A number has no call, so it is read until its score is known this well.
_NUMBER_ERROR = 0.05
# If the whole slide would be flagged, all these parts of a sample escape it 1 time in 256 at most.
_PARTS = 8


def in_doubt(
    found: Prediction, scored: ScoredWindows, values: np.ndarray, layout: Layout, limits: Limits
) -> bool:
    """Whether any call, or the lack of a flag, is unsure. `values` has each scored window's."""
    return (
        bool(found.reason)
        or scored.tumour_in_doubt
        or any(_unsure_calls(found, scored, layout))
        or any(_reasons_of_parts(found, scored, values, layout, limits))
    )


def _unsure_calls(found: Prediction, scored: ScoredWindows, layout: Layout) -> Iterator[bool]:
    sample, start = layout.quick, 0
    assert sample is not None
    squares = sample.squares_of(np.argwhere(scored.windows.codes != DROPPED))
    shift = _FINDER_SHIFT if np.isin(scored.causes, OTHER_TISSUE).any() else 0.0
    for index, each in enumerate((found, *found.others)):
        weights = scored.weights[:, index] * (scored.causes == Cause.USED)
        scores = scored.scores[:, start : (start := start + each.target.outputs)].T
        by_square = np.bincount(squares, weights)
        count = by_square.sum() ** 2 / (by_square**2).sum()
        yield count < _LEAST_SQUARES
        if each.target.kind == "number":
            yield each.standard_error > _NUMBER_ERROR
            continue
        margins = scores - np.reshape(each.thresholds, (-1, 1))
        rivals = np.delete(margins, each.output, axis=0) if len(scores) > 1 else [0.0]
        for lead in (margins[each.output] - rival for rival in rivals):
            needed = _CLEAR * sample.standard_error(squares, lead, weights) + _UNSEEN / count
            yield abs(np.average(lead, weights=weights)) < needed + shift


def _reasons_of_parts(
    found: Prediction, scored: ScoredWindows, values: np.ndarray, layout: Layout, limits: Limits
) -> Iterator[str]:
    """Deal the squares into parts that each cover the region, and judge each as a slide."""
    sample, causes, side = layout.quick, found.evidence.patch_causes, scored.windows.stride
    assert sample is not None
    patches = np.argwhere(causes != Cause.OUTSIDE)
    part = sample.squares_of(patches // side) % _PARTS
    parts = np.zeros(scored.windows.codes.shape, np.int8)
    parts[tuple(patches.T // side)] = part
    of_windows = np.where(
        np.isin(scored.causes, OTHER_TISSUE), -1, parts[scored.windows.codes != DROPPED]
    )
    for index in range(_PARTS):
        used, lost = count_causes(causes[tuple(patches[part == index].T)])
        least = limits.least_patches * sample.share / _PARTS
        yield too_little(used, lost, least, 1) or limits.reason(
            values[of_windows == index].mean(0),
            len(values) / sample.share,  # as in the full run
        )
