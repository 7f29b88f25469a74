"""From scored windows to a slide's predictions: the weighted mean, what was lost, and the flag."""

from collections.abc import Iterator, Sequence

import numpy as np

from braffast.features.blocks import count_by_square
from braffast.features.collector import Layout
from braffast.kernels import PATCH
from braffast.model.head import Head
from braffast.model.prediction import DROPPED, Evidence, Prediction, ScoredWindows
from braffast.regions.causes import Cause

# With less of its tissue than this left, a slide's score is of too odd a part to trust.
LEAST_USABLE = 1 / 3
# Leaving these out loses no tissue that could have told something.
_HARMLESS = (Cause.GLASS, Cause.NOT_TUMOUR)
_LOSSES = [cause for cause in Cause if cause > Cause.USED]
_ADVICE = {
    Cause.BLUR: "it is blurred, or its resolution is wrong",
    Cause.UNFAMILIAR: "check the tissue, the stain and the resolution",
}


def predictions(
    heads: Sequence[Head],
    scored: ScoredWindows,
    layout: Layout,
    least_patches: float,
    familiar: float,
) -> Iterator[Prediction]:
    """One for each head. `familiar` is the share of a sample that passed the limits, or 1."""
    side, has_score = scored.windows.stride, scored.windows.codes != DROPPED
    window_causes = np.full(has_score.shape, Cause.OUTSIDE, np.int8)
    window_causes[has_score] = scored.causes
    patch_causes = _spread_to_patches(window_causes, side, layout.causes)
    used, patches = count_causes(patch_causes)
    _name_unscored(
        window_causes, side, patch_causes, [cause for cause in _LOSSES if patches[cause]]
    )
    total = max(used + sum(patches.values()), 1)
    lost = {cause.text: count / total for cause, count in patches.items() if count}
    reason = scored.reason or too_little(used, patches, least_patches * layout.share, familiar)

    counted = scored.causes == Cause.USED
    if not counted.any():  # a slide that is unfamiliar throughout keeps a score beside its reason
        counted = scored.causes == Cause.UNFAMILIAR
        window_causes[has_score] = np.where(counted, Cause.USED, scored.causes)
    shown = window_causes != Cause.OUTSIDE
    boxes = layout.boxes(np.argwhere(shown), side)
    causes, rows = window_causes[shown], has_score[shown]
    patch_size = PATCH * layout.scale[0], PATCH * layout.scale[1]
    described = int(np.count_nonzero(layout.tissue))
    sample, start = layout.quick, 0
    for index, head in enumerate(heads):
        weights, scores = np.zeros(len(boxes)), np.zeros((head.target.outputs, len(boxes)))
        weights[rows] = scored.weights[:, index] * counted
        scores[:, rows] = scored.scores[:, start : (start := start + head.target.outputs)].T
        means = [np.average(each, weights=weights) if weights.any() else np.nan for each in scores]
        call = head.call(means, reason)
        evidence = Evidence(boxes, scores[call.output], weights, causes, patch_causes, patch_size)
        error = 0.0
        if sample:
            squares = sample.squares_of(np.argwhere(shown))
            error = sample.standard_error(squares, evidence.scores, weights)
        yield Prediction(
            **vars(call),
            patches=described,
            usable=used / total,
            lost=lost,
            standard_error=error,
            share_read=layout.share,
            evidence=evidence,
            windows=scored.windows,
        )


def _spread_to_patches(window_causes: np.ndarray, side: int, causes: np.ndarray) -> np.ndarray:
    """Give each described patch its window's cause. Slivers that fill no window drop out."""
    rows, columns = causes.shape
    spread = window_causes.repeat(side, 1)[:, :columns].repeat(side, 0)[:rows]
    np.copyto(spread, causes, where=causes != Cause.USED)
    return spread


def _name_unscored(
    window_causes: np.ndarray, side: int, patch_causes: np.ndarray, present: list[Cause]
) -> None:
    """Give each window that has no score the commonest cause among its patches."""
    unscored, most = window_causes == Cause.OUTSIDE, np.zeros(window_causes.shape, np.uint16)
    for cause in present:
        count = count_by_square(patch_causes == cause, side)
        window_causes[unscored & (count > most)] = cause
        np.maximum(most, count, out=most)


def count_causes(causes: np.ndarray) -> tuple[int, dict[Cause, int]]:
    """How many of these patches are used, and how many each cause left out."""
    lost = {cause: int(np.count_nonzero(causes == cause)) for cause in _LOSSES}
    return int(np.count_nonzero(causes == Cause.USED)), lost


def too_little(used: int, lost: dict[Cause, int], least_patches: float, familiar: float) -> str:
    """Why too little of a slide is left for an answer, or ""."""
    harmful: dict[Cause, float] = {c: count for c, count in lost.items() if c not in _HARMLESS}
    if other := lost[Cause.NOT_TUMOUR]:
        # What the finder never saw holds tumour in the same share as what it did see.
        tumour = used + lost[Cause.UNFAMILIAR]
        for cause in harmful.keys() - {Cause.UNFAMILIAR}:
            harmful[cause] *= tumour / (tumour + other)
    tissue = used + sum(harmful.values())
    harmful[Cause.UNFAMILIAR] += used * (1 - familiar)
    if used * familiar < LEAST_USABLE * tissue:
        named = (cause for cause in harmful if round(harmful[cause] / tissue, 2))
        ranked = sorted(named, key=lambda cause: -harmful[cause])
        shares = ", ".join(f"{harmful[cause] / tissue:.0%} {cause.text}" for cause in ranked)
        advice = f"; {_ADVICE[ranked[0]]}" if ranked[0] in _ADVICE else ""
        return f"too little of the tissue is usable ({shares}){advice}"
    if used < max(least_patches, 1):
        return "too little tissue: far less than in any training slide"
    return ""
