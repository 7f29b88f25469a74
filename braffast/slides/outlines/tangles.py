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
SPARE_CONTACTS = 200_000
CONTACTS_PER_VERTEX = 8
PAIRS_AT_ONCE = 256


def check_tangles(rings: list[Ring]) -> None:
    """Refuse lines that cross, or run over one another, far more often than drawn ones do."""
    stretches = np.concatenate([_stretches(ring) for ring in rings])
    pairs = _overlapping(stretches)
    crossings = contacts = 0.0
    most_contacts = SPARE_CONTACTS + CONTACTS_PER_VERTEX * sum(map(len, rings))
    for start in range(0, len(pairs), PAIRS_AT_ONCE):
        first, second = pairs[start : start + PAIRS_AT_ONCE].T
        a, b = stretches[first], stretches[second]
        # Negative where two segments cross, zero where they touch or lie in one line.
        apart = np.maximum(_sides(a, b), _sides(b, a).transpose(0, 2, 1))
        weight = np.where(first == second, 0.5, 1)
        crossings += (apart < 0).sum(axis=(1, 2)) @ weight
        pair, i, j = np.nonzero(apart == 0)
        contacts += weight[pair] @ _meet(a[pair, i], a[pair, i + 1], b[pair, j], b[pair, j + 1])
        check_limit(contacts, most_contacts, "places where its lines touch or retrace one another")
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


def _meet(a0: Ring, a1: Ring, b0: Ring, b1: Ring) -> NDArray[np.bool_]:
    """Whether the bounding boxes of two segments, neither of them a point, meet."""
    low = np.maximum(np.minimum(a0, a1), np.minimum(b0, b1))
    high = np.minimum(np.maximum(a0, a1), np.maximum(b0, b1))
    return (low <= high).all(axis=1) & (a0 != a1).any(axis=1) & (b0 != b1).any(axis=1)


def _sides(a: NDArray[np.float64], b: NDArray[np.float64]) -> NDArray[np.float64]:
    """[pair, i, j]: negative if segment j of b has its ends on both sides of segment i of a."""
    x, y = a[:, :, None, 0], a[:, :, None, 1]
    side = np.diff(x, axis=1) * (b[:, None, :, 1] - y[:, :-1])
    side -= np.diff(y, axis=1) * (b[:, None, :, 0] - x[:, :-1])
    return side[:, :, :-1] * side[:, :, 1:]
