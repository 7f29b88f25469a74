"""From scored windows to a slide's predictions: the weighted mean, what was lost, and the flag."""

from collections.abc import Iterator, Sequence

import numpy as np

from braffast.features.blocks import count_by_square
from braffast.features.collector import Layout
from braffast.model.head import Head
from braffast.model.prediction import DROPPED, ClassScores, Evidence, Prediction, ScoredWindows
from braffast.regions.causes import ARTEFACTS, OTHER_TISSUE, TISSUE_CLASSES, Cause

# With less of its tissue than this left, a slide's score is of too odd a part to trust.
LEAST_USABLE = 1 / 3
# Leaving these out loses no tissue that could have told something.
_HARMLESS = (Cause.GLASS, *OTHER_TISSUE)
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
    window_causes, patch_causes = place_causes(window_causes, side, layout.causes)
    used, patches = count_causes(patch_causes)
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
    patch_size = layout.patch_size
    described = int(np.count_nonzero(layout.tissue))
    sample, start = layout.quick, 0
    for index, head in enumerate(heads):
        weights, scores = np.zeros(len(boxes)), np.zeros((head.target.outputs, len(boxes)))
        weights[rows] = scored.weights[:, index] * counted
        own_scores = scored.scores[:, start : start + head.target.outputs]
        start += head.target.outputs
        scores[:, rows] = own_scores.T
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
            tissue=_class_scores(scored, own_scores),
            evidence=evidence,
            windows=scored.windows,
        )


def _class_scores(scored: ScoredWindows, scores: np.ndarray) -> dict[str, ClassScores]:
    if scored.classes is None or scored.patches is None:
        return {}
    found = {}
    for kind in TISSUE_CLASSES:
        patches = scored.patches * (scored.classes == kind)
        if total := int(patches.sum()):
            means = (scores * patches[:, None]).sum(axis=0) / total
            found[kind.text] = ClassScores(total / int(scored.patches.sum()), tuple(means.tolist()))
    return found


def place_causes(
    window_causes: np.ndarray, side: int, patch_causes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Join the causes of the windows that have values, and those of the patches left out before.

    Both are grids, and `window_causes` is OUTSIDE where a window has no values. Returns new ones.
    """
    patch_causes = _spread_to_patches(window_causes, side, patch_causes)
    return _with_unscored(window_causes, side, patch_causes), patch_causes


def _spread_to_patches(window_causes: np.ndarray, side: int, causes: np.ndarray) -> np.ndarray:
    """Give each described patch its window's cause. Slivers that fill no window drop out."""
    rows, columns = causes.shape
    spread = window_causes.repeat(side, 1)[:, :columns].repeat(side, 0)[:rows]
    np.copyto(spread, causes, where=causes != Cause.USED)
    return spread


def _with_unscored(window_causes: np.ndarray, side: int, patch_causes: np.ndarray) -> np.ndarray:
    """Give each window that has no values the commonest cause among its patches."""
    named, unscored = window_causes.copy(), window_causes == Cause.OUTSIDE
    most = np.zeros(window_causes.shape, np.uint16)
    for cause in (*ARTEFACTS, Cause.GLASS):
        patches = patch_causes == cause
        if patches.any():
            count = count_by_square(patches, side)
            named[unscored & (count > most)] = cause
            np.maximum(most, count, out=most)
    return named


def count_causes(causes: np.ndarray) -> tuple[int, dict[Cause, int]]:
    """How many of these patches are used, and how many each cause left out."""
    lost = {cause: int(np.count_nonzero(causes == cause)) for cause in _LOSSES}
    return int(np.count_nonzero(causes == Cause.USED)), lost


def too_little(used: int, lost: dict[Cause, int], least_patches: float, familiar: float) -> str:
    """Why too little of a slide is left for an answer, or ""."""
    harmful: dict[Cause, float] = {c: count for c, count in lost.items() if c not in _HARMLESS}
    if other := sum(lost[cause] for cause in OTHER_TISSUE):
        # What artefacts hide holds tumour in the same share as what could be seen.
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
