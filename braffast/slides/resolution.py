"""Which resolution to believe, and which level to read for a given one."""

from collections.abc import Sequence

import numpy as np

from braffast.slides.file import UnreadableError
from braffast.slides.level import Level, Pair

Number = int | float | np.integer | np.floating

WORKING_MPP = 1.82
SAME_WITHIN = 0.02
COARSER_WITHIN = 0.15
# This reaches Aperio's and 3DHISTECH's levels from 2 µm/px. At 5%, over 1% of calls changed.
SNAP_WITHIN = 0.03
MOST_HALVINGS = 3
# Files round their resolution, to whole pixels per cm for one.
ROUNDING = 1e-4
# Screen and print settings (72 to 1,200 dpi) are all coarser than this range.
BELIEVABLE_MPP = (0.02, 20.0)
ACCEPTED_MPP = (0.01, 1000.0)


def believable(mpp: Pair | None) -> Pair | None:
    low, high = BELIEVABLE_MPP
    if mpp and all(low <= value <= high for value in mpp) and max(mpp) <= 4 * min(mpp):
        return mpp
    return None


def checked_mpp(mpp: object, name: str = "mpp") -> Pair:
    """Check a resolution given by the user: one number, or (y, x)."""
    pair = tuple(mpp) if isinstance(mpp, tuple | list) else (mpp, mpp)
    low, high = ACCEPTED_MPP
    numbers = [float(v) for v in pair if isinstance(v, Number) and low <= v <= high]
    if isinstance(mpp, bool) or not len(pair) == len(numbers) == 2:
        raise UnreadableError(
            f"{name} must be a resolution in µm per pixel, from {low:g} to {high:g}, not {mpp!r}. "
            "A 20× scan has about 0.5."
        )
    return numbers[0], numbers[1]


def mpp_text(mpp: Pair) -> str:
    down, across = (f"{value:.4g}" for value in mpp)
    return f"{down} µm/px" if down == across else f"{across} (x) by {down} (y) µm/px"


def settle_mpp(stated: Pair | None, given: object, force: bool) -> Pair:
    """Choose between the file's resolution and the user's, which only fills a gap."""
    believed = believable(stated)
    if given is None:
        if believed:
            return believed
        found = f"its {mpp_text(stated)} is not a microscope's" if stated else "it states none"
        raise UnreadableError(
            f"the resolution is unknown ({found}). Give it in µm per pixel with --mpp, "
            "an mpp column, or mpp= in Python; a 20× scan has about 0.5 and a 40× scan 0.25."
        )
    mpp = checked_mpp(given)
    if force or not believed:
        return mpp
    if not all(_same(ours / theirs) for ours, theirs in zip(mpp, believed, strict=True)):
        raise UnreadableError(
            f"the resolution given, {mpp_text(mpp)}, contradicts the file's {mpp_text(believed)}. "
            "Leave mpp out, or add --force-mpp (force_mpp=True) if the file is wrong."
        )
    return believed


def choose_level(
    levels: Sequence[Level], mpp: Pair, target: Pair, exact: bool, rough: bool
) -> tuple[int, Pair]:
    """Give the index of the level to read, and the factors (y, x) to shrink it by."""

    def coarseness(level: Level) -> list[float]:
        return [m * d / t for m, d, t in zip(mpp, level.downsample, target, strict=True)]

    slack = ROUNDING if exact else SAME_WITHIN + 1e-9
    index = max(
        (
            index
            for index, level in enumerate(levels)
            if max(coarseness(level)) <= 1 + slack and (rough or not level.interpolated)
        ),
        default=0,
    )
    ratios = coarseness(levels[index])
    if not exact and max(ratios) > 1 + COARSER_WITHIN + 1e-9:
        raise UnreadableError(
            f"its resolution, {mpp_text(mpp)}, is too coarse to be read at {mpp_text(target)}, "
            "and enlarging would blur the texture. Use a scan at a higher magnification."
        )
    down, across = (1.0 if r >= 1 - slack else _unrounded(1 / r) for r in ratios)
    return index, (down, across)


def snapped_level(levels: Sequence[Level], mpp: Pair, target: Pair) -> tuple[int, int] | None:
    """The coarsest level that comes within 3% of `target` when halved 0 to 3 times; how often."""
    for index, level in reversed(list(enumerate(levels))):
        ratios = [m * d / t for m, d, t in zip(mpp, level.downsample, target, strict=True)]
        if level.interpolated or max(ratios) > 1 + SNAP_WITHIN + 1e-9:
            continue
        for halvings in range(MOST_HALVINGS + 1):
            if all(abs(ratio * 2**halvings - 1) <= SNAP_WITHIN + 1e-9 for ratio in ratios):
                return index, halvings
        break
    return None


def _same(ratio: float) -> bool:
    return abs(ratio - 1) <= SAME_WITHIN + 1e-9


def _unrounded(factor: float) -> float:
    return float(round(factor)) if abs(round(factor) / factor - 1) <= ROUNDING else factor
