"""What a model's codewords look like and where they occur, from one pass over a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from braffast.evaluation.performance import Result
from braffast.features.collector import Described
from braffast.kernels import PATCH
from braffast.model.model import Model

EXAMPLES_PER_CODEWORD = 3
DOMINANT_SHARE = 0.5


class Square(NamedTuple):
    """A window of one slide: its top, left, bottom and right in full-resolution pixels."""

    slide: int
    box: list[int]


@dataclass(frozen=True)
class CodewordUse:
    """Each slide's use of each codeword, and the nearest windows of those that are selected."""

    patch_frequencies: NDArray[np.float64]
    frequencies: NDArray[np.float64]
    examples: dict[int, list[Square]]


def codeword_use(
    model: Model, described: Sequence[Described], patients: Sequence[str]
) -> CodewordUse:
    """Code every slide with a model of codebooks."""
    assert model.codebooks
    recipe, shape = model.recipe, (len(described), len(model.codeword_signs))
    frequencies, nearest, boxes = (
        np.zeros(shape),
        np.full(shape, np.inf),
        np.zeros((*shape, 4), int),
    )
    patch_frequencies = np.zeros((len(described), recipe.patch_words))
    for slide, stored in enumerate(described):
        windows = model.predict_stored(stored).windows
        patches = np.bincount(windows.patch_codes[windows.kept], minlength=recipe.patch_words)
        patch_frequencies[slide] = patches / max(patches.sum(), 1)
        used = windows.codes >= 0
        codes, distances = (
            windows.codes[used],
            model.codebooks.window_distances(windows, recipe)[used],
        )
        order = np.argsort(distances, kind="stable")
        present, first, counts = np.unique(codes[order], return_index=True, return_counts=True)
        frequencies[slide, present] = counts / len(codes)
        nearest[slide, present] = distances[order[first]]
        corners = np.argwhere(used)[order[first]] * windows.stride
        in_patches = np.hstack([corners, corners + windows.size])
        boxes[slide, present] = in_patches * PATCH * np.tile(windows.scale, 2)
    examples = {
        codeword: [
            Square(slide, boxes[slide, codeword].tolist())
            for slide in _nearest_of_different_patients(nearest[:, codeword], patients)
        ]
        for codeword in np.flatnonzero(model.codeword_signs).tolist()
    }
    return CodewordUse(patch_frequencies, frequencies, examples)


def codeword_summary(
    found: CodewordUse, signs: NDArray[np.int8], labels: NDArray[np.bool_], names: Sequence[str]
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
