"""Each patch's depth of stain and mean colour on the overview, and the colour of the glass."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from braffast.errors import BraffastError
from braffast.regions.overview import Grid, patch_samples, patch_shape

if TYPE_CHECKING:
    from braffast.slides.slide import Slide

Bytes = NDArray[np.uint8]

# A patch's code is its depth of stain: how far the darkest channel lies under white in most of
# its samples, and 0 if they have no colour.
TRACE = 1  # only a minority of the samples is stained
MAX_DEPTH = 99
FLAT = 100  # added if the samples differ by at most FLAT_RANGE
FLAT_RANGE = 3
# Tissue is at least this deep, and this much deeper than the glass.
LEAST_DEPTH = 10
ABOVE_GLASS = 8
# Glass varies by this much over a slide, through vignetting and stripes.
GLASS_SPREAD = 20
USUAL_GLASS = 243
# Chroma is the brightest channel less the darkest. Over TINT_CHROMA, glass is white-balanced.
TINT_CHROMA = 12
GLASS_CHROMA = 32
# An even pink of more chroma than this is glass only if there is darker tissue on it.
PINK_GLASS_CHROMA = 18
DARKEST_GLASS = 130
# From here up is the white that fills unscanned tiles, which says nothing of the glass.
UNSCANNED = 254
# Less than this share of the scanned patches is too little to judge the glass by.
FEW = 1 / 50
# Fluorescence is mostly darker than DARK, or bright (over GLOWING) with a second channel under
# UNLIT. A brightfield pixel is over LIGHT in one channel and over DIM in all.
DARK, GLOWING, UNLIT, LIGHT, DIM = 48, 100, 8, 150, 50
# JPEG gives a grey picture this much chroma. What is darker than SHADED is not blank glass.
NOISE_CHROMA, SHADED = 3, 200
# Statistics of a slide come from a regular sample of about this many patches.
SAMPLED_PATCHES = 8192
NEEDS_COLOUR = "Give an 8-bit colour brightfield scan of an H&E section."


class Appearance:
    """A slide's overview, reduced to four bytes a patch.

    Attributes
    ----------
    codes : uint8 array of shape (rows, columns)
    colours : uint8 array of shape (3, rows, columns)
        Mean colours, white-balanced if the glass is tinted.
    glass : float array of shape (3,)
        The colour of the glass among `colours`.
    gains : float array of shape (3,)
        What the white balance multiplied each channel by.
    """

    def __init__(self, slide: "Slide", view: Grid) -> None:
        refuse_unsuitable(slide)
        shape = patch_shape(slide, view)
        self.codes, self.colours = np.empty(shape, np.uint8), np.empty((3, *shape), np.uint8)
        self._read(patch_samples(slide, view))
        if fault := self._fault():
            raise BraffastError(
                f"{slide.name}: no stained tissue was found: {fault}. {NEEDS_COLOUR}"
            )
        self.glass, self.gains = self._glass_colour(), np.ones(3)
        if np.ptp(self.glass) > TINT_CHROMA:
            self.glass, self.gains = np.full(3, USUAL_GLASS), USUAL_GLASS / self.glass
            gains = self.gains.astype(np.float32).reshape(3, 1, 1, 1)
            self._read(
                (place, np.minimum(samples * gains + 0.5, 255).astype(np.uint8))
                for place, samples in patch_samples(slide, view)
            )

    @property
    def shows_glass(self) -> bool:
        return bool(self._glass_depths.sum() >= self.codes.size / 10)

    def stained_codes(self) -> NDArray[np.bool_]:
        """Which of the 256 codes are tissue on this slide's glass."""
        stained = self._deeper_than(self._glass_depths.sum(axis=0))
        if not self._code_counts[stained].any():
            stained = self._deeper_than(self._glass_depths[0])
        # A picture without glass that is filled with faint texture is of something, if not of
        # H&E. The model says so, with more to go on.
        stained[TRACE] = not self.shows_glass and self._code_counts[TRACE] > self.codes.size / 2
        return stained

    def _read(self, parts: Iterable[tuple[tuple[slice, slice], Bytes]]) -> None:
        self._samples = self._dark = self._light = self._coloured = self._grey = 0
        # Flat, pale patches by depth: those that can only be glass, then the pink ones.
        self._glass_depths = np.zeros((2, MAX_DEPTH + 1), np.int64)
        self._code_counts = np.zeros(256, np.int64)
        for place, samples in parts:
            self.codes[place] = self._encode(samples)
            self.colours[:, *place] = samples.sum(axis=1, dtype=np.uint16) // samples.shape[1]

    def _encode(self, samples: Bytes) -> Bytes:
        """The code of each patch, from samples as (3, samples, rows, columns). Adds to totals."""
        high, low = samples.max(axis=0), samples.min(axis=0)
        chroma, depth = high - low, 255 - low
        # A colour cast on grey grows with its depth. No stain lets green through best.
        coloured = (chroma > 4 + (depth >> 4)) & (samples[1] < high)
        flat = (samples.max(axis=1) - samples.min(axis=1)).max(axis=0) <= FLAT_RANGE

        stain = np.minimum(depth, MAX_DEPTH) * coloured
        codes = np.maximum(_lower_median(stain), (stain.max(axis=0) >= 2 * LEAST_DEPTH) & ~flat)
        codes += flat * np.uint8(FLAT)

        tint, deepest = chroma.max(axis=0), depth.max(axis=0)
        pale = flat & (tint <= GLASS_CHROMA) & (deepest <= MAX_DEPTH)
        pink = (tint > PINK_GLASS_CHROMA) & (samples[1] == low).all(axis=0)
        bins = (deepest + pink * np.uint8(MAX_DEPTH + 1))[pale]
        self._glass_depths += np.bincount(bins, minlength=self._glass_depths.size).reshape(2, -1)
        self._code_counts += np.bincount(codes.ravel(), minlength=256)
        self._samples += high.size
        # Light in one channel alone is a fluorophore's: every stain lets some of two through.
        middle = samples.sum(axis=0, dtype=np.uint8) - high - low
        self._dark += int(np.count_nonzero((high < DARK) | (middle < UNLIT) & (high > GLOWING)))
        self._light += int(np.count_nonzero((high > LIGHT) & (low > DIM)))
        self._coloured += int(np.count_nonzero(chroma > NOISE_CHROMA))
        self._grey += int(np.count_nonzero(high < SHADED))
        return codes

    def _fault(self) -> str | None:
        """Why the image cannot be a stained brightfield slide, if its pixels show that."""
        if self._dark > self._samples / 2 and self._light <= (self._samples - self._dark) / 3:
            return "it has a dark background, like a fluorescence image"
        if self._coloured <= self._samples / 10_000 and self._grey > self._samples / 1000:
            return "it is greyscale"
        return None

    def _glass_colour(self) -> NDArray[np.float64]:
        step = sampling_step(self.codes.size)
        flat = self.codes[::step, ::step] >= FLAT
        return glass_colour(self.colours[:, ::step, ::step].reshape(3, -1), flat.ravel())

    def _deeper_than(self, glass_depths: NDArray[np.int64]) -> NDArray[np.bool_]:
        least = LEAST_DEPTH
        depths = np.arange(256 - UNSCANNED, len(glass_depths))
        totals = np.cumsum(glass_depths[depths])
        if totals[-1] > FEW * (self.codes.size - glass_depths[: depths[0]].sum()):
            # The glass is what lies near the lightest quarter, less its few darkest patches.
            lightest = totals.searchsorted(totals[-1] / 4)
            near = totals[min(lightest + GLASS_SPREAD, len(totals) - 1)]
            least = min(depths[totals.searchsorted((1 - FEW) * near)] + ABOVE_GLASS, MAX_DEPTH)
        return np.arange(256) % FLAT >= least


def refuse_unsuitable(slide: "Slide") -> None:
    """Refuse a slide whose metadata shows that it is no colour brightfield scan."""
    if slide.unsuitable:
        raise BraffastError(f"{slide.name}: this is {slide.unsuitable}. {NEEDS_COLOUR}")


def sampling_step(size: int) -> int:
    """The step, down and across, that takes about SAMPLED_PATCHES of a grid."""
    return max(1, round((size / SAMPLED_PATCHES) ** 0.5))


def glass_colour(colours: Bytes, flat: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The lightest colour that is common among the flat ones of (3, n), if it can be glass."""
    high, low = colours.max(axis=0), colours.min(axis=0)
    scanned = low < UNSCANNED
    pink = (colours[1] == low) & (high - low > PINK_GLASS_CHROMA)
    candidates = np.flatnonzero(flat & scanned & ~pink & (low >= DARKEST_GLASS))
    if len(candidates) > FEW * np.count_nonzero(scanned):
        by_lightness = candidates[low[candidates].argsort(kind="stable")]
        ordered = np.sort(colours[:, by_lightness[len(candidates) // 2 :]])
        glass = ordered[:, ordered.shape[1] // 2].astype(float)
        # Nothing on a slide is lighter than its glass; tissue is lighter than a label or ink.
        # Where glass meets unscanned white, the mixture is neither flat nor darker.
        lighter = (colours > glass[:, None] + GLASS_SPREAD).any(axis=0) & scanned
        lighter &= flat | (colours < glass[:, None] - GLASS_SPREAD).any(axis=0)
        if np.count_nonzero(lighter) <= FEW * np.count_nonzero(scanned):
            return glass
    return np.full(3, float(USUAL_GLASS))


def _lower_median(values: Bytes) -> Bytes:
    """The largest value under 128 that more than half the samples reach, found bit by bit."""
    found = np.zeros(values.shape[1:], np.uint8)
    for bit in (64, 32, 16, 8, 4, 2, 1):
        reached = (values >= found + bit).view(np.uint8).sum(axis=0, dtype=np.uint8)
        found += (reached > len(values) // 2) * np.uint8(bit)
    return found
