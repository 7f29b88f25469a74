"""Joining the strokes of an outline that was drawn in several goes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from braffast.regions.outlines.classes import unnumbered
from braffast.regions.outlines.polygons import meeting_boxes
from braffast.regions.outlines.shapes import MAX_COORDINATE, MAX_RINGS, Shape, check_limit

# Ends meet within ASAP's 30 px or, since a hand errs in step with the zoom that it draws at,
# within this share of the stroke's length.
REACH_PIXELS = 30
REACH_SHARE = 0.05


def join_strokes(strokes: list[Shape]) -> Iterator[Shape]:
    """Chain the open strokes of one layer whose ends meet; every other stroke stays as it is."""
    check_limit(len(strokes), MAX_RINGS, "shapes and holes")
    loose, reaches, polygons = [], [], []
    for stroke in strokes:
        line = stroke.rings[0]
        steps, gap = np.hypot(*np.diff(line, axis=0).T), np.hypot(*(line[-1] - line[0]))
        if REACH_SHARE * steps.sum() < gap and np.abs(line).max() <= MAX_COORDINATE:
            loose.append(stroke)
            reaches.append(min(max(REACH_PIXELS, REACH_SHARE * steps.sum()), gap / 2))
            # A program may leave out a polygon's last side, which is then like its others.
            polygons.append(len(line) > 2 and gap <= steps.max())
        else:
            yield stroke
    partners = _partners(loose, np.repeat(reaches, 2)) if loose else {}
    done: set[int] = set()
    # Chains are walked from a free end first; what is left are loops.
    for start in sorted(range(2 * len(loose)), key=lambda end: end in partners):
        chain, end = [], start
        while end >= 0 and end // 2 not in done:
            done.add(end // 2)
            chain.append(end)
            end = partners.get(end ^ 1, -1)
        parts = [loose[end // 2] for end in chain]
        if len(chain) < 2 or (start not in partners and any(polygons[end // 2] for end in chain)):
            yield from parts
            continue
        lines = [loose[end // 2].rings[0][:: -1 if end % 2 else 1] for end in chain]
        titles = tuple(dict.fromkeys(title for part in parts for title in part.titles))
        yield replace(parts[0], rings=[np.concatenate(lines)], titles=titles)


def _partners(strokes: list[Shape], reach: np.ndarray) -> dict[int, int]:
    """Pair ends, the nearest first. Stroke i has the ends 2i and 2i + 1."""
    ends = np.concatenate([stroke.rings[0][[0, -1]] for stroke in strokes])
    pairs = meeting_boxes(ends - reach[:, None] / 2, ends + reach[:, None] / 2)
    pairs = pairs[pairs[:, 0] // 2 != pairs[:, 1] // 2]
    distances = np.hypot(*(ends[pairs[:, 0]] - ends[pairs[:, 1]]).T)
    partners: dict[int, int] = {}
    for index in np.argsort(distances, kind="stable"):
        one, other = pairs[index].tolist()
        if one in partners or other in partners or distances[index] > reach[pairs[index]].mean():
            continue
        first, second = strokes[one // 2], strokes[other // 2]
        titles = {unnumbered(stroke.titles[0]) for stroke in (first, second)} - {""}
        if first.negative == second.negative and len(titles) < 2:
            partners[one], partners[other] = other, one
    return partners
