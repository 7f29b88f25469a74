"""What a model's codewords look like and where they occur, from one pass over a cohort."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from braffast.learn.performance import Result

if TYPE_CHECKING:
    from braffast.cohort.store import StoredSlide
    from braffast.model.model import Model, WindowMap

EXAMPLES_PER_CODEWORD = 3
DOMINANT_SHARE = 0.5


class Example(NamedTuple):
    """A square of one slide, in patches."""

    slide: int
    top: int
    left: int
    size: int


@dataclass(frozen=True)
class Survey:
    """Each slide's use of each codeword, examples of those selected, and some slides' windows."""

    patch_frequencies: NDArray[np.float64]
    frequencies: NDArray[np.float64]
    examples: dict[int, list[Example]]
    maps: dict[int, WindowMap]


def survey(
    model: Model, described: Sequence[StoredSlide], patients: Sequence[str], mapped: Collection[int]
) -> Survey:
    """Code every slide, and keep the windows only of those in `mapped`."""
    shape = len(described), len(model.codeword_signs)
    frequencies, nearest = np.zeros(shape), np.full(shape, np.inf)
    squares = np.zeros((*shape, 3), int)
    patch_frequencies = np.zeros((len(described), model.recipe.patch_words))
    maps = {}
    for slide, stored in enumerate(described):
        windows = model.predict_stored(stored).windows
        if slide in mapped:
            maps[slide] = windows
        patches = np.bincount(windows.patch_codes[windows.kept], minlength=model.recipe.patch_words)
        patch_frequencies[slide] = patches / patches.sum()
        rows, columns = np.nonzero(windows.codes >= 0)
        codes = windows.codes[rows, columns]
        distances = model.window_distances(windows)[rows, columns]
        order = np.argsort(distances, kind="stable")
        present, first, counts = np.unique(codes[order], return_index=True, return_counts=True)
        best = order[first]
        frequencies[slide, present] = counts / len(codes)
        nearest[slide, present] = distances[best]
        squares[slide, present, 0] = rows[best] * windows.stride
        squares[slide, present, 1] = columns[best] * windows.stride
        squares[slide, present, 2] = windows.size
    examples = {
        codeword: [
            Example(slide, *squares[slide, codeword].tolist())
            for slide in _nearest_of_different_patients(nearest[:, codeword], patients)
        ]
        for codeword in np.flatnonzero(model.codeword_signs).tolist()
    }
    return Survey(patch_frequencies, frequencies, examples, maps)


def codeword_summary(
    found: Survey, signs: NDArray[np.int8], labels: NDArray[np.bool_], names: Sequence[str]
) -> Result:
    """Give each selected codeword's use by class, most telling first, and the dominance check."""
    frequencies = found.frequencies
    largest_share = _largest_shares(frequencies)
    in_positive, in_negative = frequencies[labels].mean(axis=0), frequencies[~labels].mean(axis=0)
    spread = frequencies.std(axis=0)
    strength = signs * (in_positive - in_negative) / np.where(spread > 0, spread, 1)
    selected = [
        {
            "codeword": codeword,
            "sign": int(signs[codeword]),
            "share_in_positive": float(in_positive[codeword]),
            "share_in_negative": float(in_negative[codeword]),
            "slides": int(np.count_nonzero(frequencies[:, codeword])),
            "largest_slide_share": float(largest_share[codeword]),
            "dominated_by": names[int(frequencies[:, codeword].argmax())]
            if largest_share[codeword] > DOMINANT_SHARE
            else None,
        }
        for codeword in np.argsort(-strength, kind="stable").tolist()
        if signs[codeword]
    ]
    return {
        "patch_level": _dominance(found.patch_frequencies),
        "window_level": _dominance(frequencies),
        "selected": selected,
    }


def _largest_shares(frequencies: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give the most that one slide adds to each codeword, slides weighing equally as in k-means."""
    totals = frequencies.sum(axis=0)
    return frequencies.max(axis=0) / np.where(totals > 0, totals, 1)


def _dominance(frequencies: NDArray[np.float64]) -> Result:
    shares = _largest_shares(frequencies)
    return {
        "total": len(shares),
        "dominated": int((shares > DOMINANT_SHARE).sum()),
        "largest_slide_share": float(shares.max()),
    }


def _nearest_of_different_patients(distances: NDArray, patients: Sequence[str]) -> list[int]:
    slides: dict[str, int] = {}
    for slide in np.argsort(distances, kind="stable").tolist():
        if len(slides) == EXAMPLES_PER_CODEWORD or np.isinf(distances[slide]):
            break
        slides.setdefault(patients[slide], slide)
    return list(slides.values())
