"""Refusing scribbles, on which polygon algebra takes time and memory without bound."""

import numpy as np
import shapely
from numpy.typing import NDArray

from braffast.slides.outlines.limits import MAX_CROSSINGS, check_limit
from braffast.slides.outlines.shapes import Ring

# Lines are compared in stretches of this many segments, which keeps the index small.
STRETCH = 8
SPARE_OVERLAPS = 50_000
OVERLAPS_PER_STRETCH = 8
PAIRS_AT_ONCE = 1024


def check_tangles(rings: list[Ring]) -> None:
    """Refuse lines that cross, or run over one another, far more often than drawn ones do."""
    stretches = np.concatenate([_stretches(ring) for ring in rings])
    pairs = _overlapping(stretches)
    crossings = 0.0
    for start in range(0, len(pairs), PAIRS_AT_ONCE):
        first, second = pairs[start : start + PAIRS_AT_ONCE].T
        a, b = stretches[first], stretches[second]
        crossed = _straddles(a, b) & _straddles(b, a).transpose(0, 2, 1)
        crossings += crossed.sum() - crossed[first == second].sum() / 2
        check_limit(crossings, MAX_CROSSINGS, "places where its lines cross")


def _stretches(ring: Ring) -> NDArray[np.float64]:
    """Shape (n, STRETCH + 1, 2); the last stretch is padded with the closing vertex."""
    index = np.arange(0, len(ring), STRETCH)[:, None] + np.arange(STRETCH + 1)
    return ring[np.where(index < len(ring), index, 0)]


def _overlapping(stretches: NDArray[np.float64]) -> NDArray[np.intp]:
    """The pairs of stretches whose bounding boxes meet."""
    boxes = shapely.linestrings(np.stack([stretches.min(axis=1), stretches.max(axis=1)], axis=1))
    tree = shapely.STRtree(boxes)
    limit = SPARE_OVERLAPS + OVERLAPS_PER_STRETCH * len(boxes)
    step = max(1, 2_000_000 // len(boxes))  # bounds one query's answer
    pairs, count = [], 0
    for start in range(0, len(boxes), step):
        found = tree.query(boxes[start : start + step]).T + np.array([start, 0])
        pairs.append(found[found[:, 0] <= found[:, 1]])
        count += len(pairs[-1])
        check_limit(count, limit, "places where its lines cross or run over one another")
    return np.concatenate(pairs)


def _straddles(a: NDArray[np.float64], b: NDArray[np.float64]) -> NDArray[np.bool_]:
    """[pair, i, j]: whether segment j of b has its ends on both sides of segment i of a."""
    x, y = a[:, :, None, 0], a[:, :, None, 1]
    side = np.diff(x, axis=1) * (b[:, None, :, 1] - y[:, :-1])
    side -= np.diff(y, axis=1) * (b[:, None, :, 0] - x[:, :-1])
    return side[:, :, :-1] * side[:, :, 1:] < 0
