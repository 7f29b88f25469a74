"""What each patch looks like, in one byte, and what a slide without tissue looks like instead."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from braffast.errors import BraffastError

if TYPE_CHECKING:
    from braffast.slides.slide import Slide

# A patch's look. Below FLAT it is its depth of stain: how far the darkest channel lies under
# white in most of its samples, and 0 if they have no colour. TRACE is a stained minority.
TRACE = 1
MAX_DEPTH = 99
FLAT = 100  # added to the depth of a patch whose samples are all alike
RED = 200  # blood or red pen
INK = 201  # blue, green or yellow
FLAT_INK = 202
BLACK = 203

FLAT_RANGE = 3
LEAST_DEPTH = 10
GLASS_CHROMA = 32
# An even pink of more chroma than this is glass only if there is darker tissue on it.
PINK_GLASS_CHROMA = 18
GLASS_SPREAD = 20
ABOVE_GLASS = 8
NEEDS_COLOUR = "Give an 8-bit colour brightfield scan of an H&E section."


def refuse_unsuitable(slide: "Slide") -> None:
    """Refuse a slide whose metadata shows that it is no colour brightfield scan."""
    if slide.unsuitable:
        raise BraffastError(f"{slide.name}: this is {slide.unsuitable}. {NEEDS_COLOUR}")


class Survey:
    """Judges patches by their samples, and keeps the totals that describe the whole image."""

    def __init__(self) -> None:
        self._samples = self._dark = self._light = self._coloured = self._grey = 0
        # Flat, pale patches by depth: those that can only be glass, then the pink ones.
        self._glass = np.zeros((2, MAX_DEPTH + 1), np.int64)
        self._looks = np.zeros(256, np.int64)

    def add(self, samples: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The look of each patch, from its samples as (3, samples, ...)."""
        count = samples.shape[1]
        high, low = samples.max(axis=0), samples.min(axis=0)
        chroma, depth = high - low, 255 - low
        dark = (high < 35) | ((high < 64) & (chroma < 22))
        # A colour cast on grey grows with its depth. No stain lets green through best.
        coloured = (chroma > 4 + (depth >> 4)) & (samples[1] < high)
        red, ink = _pen_colours(samples, high, chroma)
        flat = (samples.max(axis=1) - samples.min(axis=1)).max(axis=0) <= FLAT_RANGE

        stain = np.minimum(depth, MAX_DEPTH) * coloured
        look = np.maximum(_reached_by_most(stain), (stain.max(axis=0) >= 2 * LEAST_DEPTH) & ~flat)
        look += flat * np.uint8(FLAT)
        look[_count(red) * 4 >= count] = RED
        inked = _count(ink) * 4 >= count
        look[inked] = INK + flat[inked]
        look[_count(dark) * 2 >= count] = BLACK

        tint, deepest = chroma.max(axis=0), depth.max(axis=0)
        pale = flat & (tint <= GLASS_CHROMA) & (deepest <= MAX_DEPTH)
        pink = (tint > PINK_GLASS_CHROMA) & (samples[1] == low).all(axis=0)
        bins = deepest + pink * np.uint8(MAX_DEPTH + 1)
        self._glass += np.bincount(bins[pale], minlength=self._glass.size).reshape(2, -1)
        self._looks += np.bincount(look.ravel(), minlength=256)
        self._samples += high.size
        # Light in one channel alone is a fluorophore's: every stain lets some of two through.
        middle = samples.sum(axis=0, dtype=np.uint8) - high - low
        self._dark += int(np.count_nonzero((high < 48) | ((middle < 8) & (high > 100))))
        self._light += int(np.count_nonzero((high > 150) & (low > 50)))
        self._coloured += int(np.count_nonzero(chroma > 3))
        self._grey += int(np.count_nonzero(high < 200))
        return look

    def stained_looks(self) -> NDArray[np.bool_]:
        """Which of the 256 looks are tissue on this slide's glass."""
        stained = self._deeper_than_glass(self._glass.sum(axis=0))
        if not self._looks[stained].any():
            stained = self._deeper_than_glass(self._glass[0])
        total = self._looks.sum()
        # A picture without glass that is filled with blue, green or faint texture is of
        # something, if not of H&E. The model says so, with more to go on.
        if self._glass.sum() < total / 10:
            stained[[INK, FLAT_INK]] = self._looks[INK] > total / 3
            stained[TRACE] = self._looks[TRACE] > total / 2
        return stained

    def count(self, looks: NDArray[np.bool_]) -> int:
        """How many of the patches so far had one of these looks."""
        return int(self._looks[looks].sum())

    def is_bright(self) -> bool:
        """Whether there is too little black for a fluorescence image."""
        return self._dark < self._samples / 10

    def fault(self) -> str | None:
        """Why the image cannot be a stained brightfield slide, if its pixels show that."""
        if self._dark > self._samples / 2 and self._light <= (self._samples - self._dark) / 3:
            return "it has a dark background, like a fluorescence image"
        if self._coloured <= self._samples / 10_000 and self._grey > self._samples / 1000:
            return "it is greyscale"
        return None

    def _deeper_than_glass(self, glass: NDArray[np.int64]) -> NDArray[np.bool_]:
        least = LEAST_DEPTH
        # Pure white is what fills unscanned tiles, and says nothing of the glass.
        depths = np.arange(2, len(glass))
        totals = np.cumsum(glass[2:])
        if totals[-1] > self._looks.sum() / 50:
            lightest = totals.searchsorted(totals[-1] / 4)
            near = totals[min(lightest + GLASS_SPREAD, len(totals) - 1)]
            least = min(depths[totals.searchsorted(0.98 * near)] + ABOVE_GLASS, MAX_DEPTH)
        looks = np.arange(256)
        return (looks < RED) & (looks % FLAT >= least)


def _pen_colours(
    samples: NDArray[np.uint8], high: NDArray[np.uint8], chroma: NDArray[np.uint8]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The samples that are strong red, and those that are blue, green or yellow.

    Haematoxylin is violet (hue 245° and over), eosin pink, DAB brown, and counterstain pale blue.
    """
    r, g, b = samples.astype(np.int16)
    top, span = high.astype(np.int16), chroma.astype(np.int16)
    vivid = (2 * span > top) & (span > 40)
    clear = (4 * span > top) & (span > 20)
    red = vivid & (r == top) & (r > 140) & (4 * (b - g) < span) & (5 * (g - b) < span)
    blue = (b == top) & (
        (vivid & (30 * (r - g) < span)) | ((3 * span > top) & (3 * (g - r) > span))
    )
    green = clear & (g == top)
    yellow = clear & (span > 40) & (r == top) & (4 * (g - b) > 3 * span)
    return red, blue | green | yellow


def _count(flags: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return flags.view(np.uint8).sum(axis=0, dtype=np.uint8)


def _reached_by_most(values: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The largest value under 128 that more than half the samples reach, found bit by bit."""
    found = np.zeros(values.shape[1:], np.uint8)
    for bit in (64, 32, 16, 8, 4, 2, 1):
        found += (_count(values >= found + bit) > len(values) // 2) * np.uint8(bit)
    return found
