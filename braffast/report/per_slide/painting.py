"""A prediction's evidence or an inspection's classes, painted over the slide's thumbnail."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from braffast.model.prediction import Evidence, Prediction
from braffast.model.tissue.inspection import Inspection
from braffast.regions.causes import ARTEFACTS, Cause
from braffast.slides.level import Pixels
from braffast.slides.slide import Slide

# Okabe and Ito's orange and blue, which colour-blind readers can tell apart.
POSITIVE_COLOUR = (230, 159, 0)
NEGATIVE_COLOUR = (0, 114, 178)
# They differ in lightness too, for colour-blind readers.
CLASS_COLOURS = {
    Cause.TUMOUR: (190, 20, 50),
    Cause.MUCOSA: (80, 190, 160),
    Cause.STROMA: (235, 180, 185),
    Cause.LYMPHOID: (90, 60, 170),
    Cause.FAT: (245, 225, 90),
    Cause.MUCIN: (90, 160, 245),
    Cause.DEBRIS: (130, 105, 70),
}
# Each cause has a colour, and stripes that run its own way: steps down and across.
HATCHING = {
    Cause.BLUR: ((0, 158, 115), (0, 1)),
    Cause.INK: ((20, 20, 20), (1, -1)),
    Cause.FOLD: ((200, 30, 30), (1, 0)),
    Cause.GLASS: ((170, 200, 205), (1, 0)),
    Cause.UNFAMILIAR: ((150, 135, 160), (1, 1)),
    Cause.NOT_TUMOUR: ((255, 255, 255), (1, -1)),
    **{kind: (colour, (1, -1)) for kind, colour in CLASS_COLOURS.items()},
}
# The distance from the threshold at which the colour is full. It is the same for every slide, so
# that maps can be compared.
FULL_COLOUR_SCORE = 1.5
_STEPS = 127  # of colour to either side, which fit a byte a patch
_NO_WINDOW = -128
_ROWS_AT_ONCE = 32
_STRIPE_PERIOD, _STRIPE_WIDTH = 7, 2


def centre_of(prediction: Prediction) -> float:
    """The window score that speaks for neither side."""
    return prediction.threshold if np.isfinite(prediction.threshold) else 0.0


def painted_bands(
    pixels: Pixels, prediction: Prediction, slide: Slide
) -> Iterator[tuple[int, Pixels]]:
    """Tint the scored parts of a thumbnail by their evidence, and hatch what was left out."""
    evidence = prediction.evidence
    steps = _patch_steps(evidence, centre_of(prediction))
    for band in _bands(pixels, evidence.patch_causes.shape, evidence.patch_size, slide):
        step = steps[band.patches]
        cause = evidence.patch_causes[band.patches]
        scored = (cause == Cause.USED) & (step != _NO_WINDOW)
        band.covered[scored] = tinted(band.covered[scored], step[scored] / _STEPS)
        for each in HATCHING:
            hatch(band.covered, cause == each, each, band.top)
        yield band.top, band.pixels


def tissue_bands(pixels: Pixels, seen: Inspection, slide: Slide) -> Iterator[tuple[int, Pixels]]:
    """Colour a thumbnail by tissue class, and hatch the artefacts."""
    for band in _bands(pixels, seen.patch_causes.shape, seen.patch_size, slide):
        cause = seen.patch_causes[band.patches]
        for kind, colour in CLASS_COLOURS.items():
            where = cause == kind
            # Enough of the tissue's shading is kept to tell glands and vessels by.
            shading = np.minimum(0.55 + band.covered[where].mean(axis=1, keepdims=True) / 400, 1)
            band.covered[where] = shading * colour
        for each in ARTEFACTS:
            hatch(band.covered, cause == each, each, band.top)
        yield band.top, band.pixels


class _Band(NamedTuple):
    """A copy of some rows of a thumbnail, so that no second thumbnail is held."""

    top: int
    pixels: Pixels
    covered: Pixels  # a view of those that whole patches cover
    patches: tuple[np.ndarray, ...]  # an index into a grid of patches, for each covered pixel


def _bands(
    pixels: Pixels, grid: tuple[int, ...], patch_size: tuple[float, float], slide: Slide
) -> Iterator[_Band]:
    down, across = (
        ((np.arange(count) + 0.5) * full / count / patch).astype(int)
        for count, full, patch in zip(
            pixels.shape[:2], (slide.height, slide.width), patch_size, strict=True
        )
    )
    # No whole patch covers the last rows and columns.
    down, across = down[down < grid[0]], across[across < grid[1]]
    for top in range(0, len(pixels), _ROWS_AT_ONCE):
        painted = pixels[top : top + _ROWS_AT_ONCE].copy()
        rows = down[top : top + _ROWS_AT_ONCE]
        yield _Band(top, painted, painted[: len(rows), : len(across)], np.ix_(rows, across))


def tinted(pixels: Pixels, strength: np.ndarray) -> Pixels:
    """Colour a list of pixels, from full blue at a strength of -1 to full orange at 1."""
    colour = np.where(strength[:, None] > 0, POSITIVE_COLOUR, NEGATIVE_COLOUR) / 255
    share = np.abs(strength)[:, None]
    # Pink and purple would be mistaken for the two colours, so only the tissue's shading is kept.
    shading = np.minimum(pixels.mean(axis=1, keepdims=True) + 45, 255)
    return (shading * (1 - share + share * colour)).astype(np.uint8)


def hatch(pixels: Pixels, where: np.ndarray, cause: Cause, top: int = 0) -> None:
    """Draw a cause's stripes in place, over a wash that shows specks narrower than a stripe."""
    colour, (down, across) = HATCHING[cause]
    y, x = np.nonzero(where)
    stripe = ((y + top) * down + x * across) % _STRIPE_PERIOD < _STRIPE_WIDTH
    cover = np.where(stripe, 0.85, 0.15)[:, None]
    faded = 90 + pixels[y, x] * (165 / 255)  # so that the evidence stands out
    if cause in CLASS_COLOURS:  # paler still, or a class's colour could pass for evidence
        faded = 175 + pixels[y, x].mean(axis=1, keepdims=True) * (80 / 255)
    pixels[y, x] = faded * (1 - cover) + cover * colour


def _patch_steps(evidence: Evidence, centre: float) -> np.ndarray:
    """Each patch's pull on the score: its window's, faded where that window weighs less a patch."""
    steps = np.full(evidence.patch_causes.shape, _NO_WINDOW, np.int8)
    counted = np.flatnonzero(evidence.weights > 0)
    if not len(counted):
        return steps
    top, left, bottom, right = (
        np.rint(evidence.boxes[counted, side] / evidence.patch_size[side % 2])
        .clip(0, steps.shape[side % 2])
        .astype(np.int32)
        for side in range(4)
    )
    order = np.lexsort((bottom, top))
    bands = np.split(order, 1 + np.flatnonzero(np.diff(top[order]) | np.diff(bottom[order])))
    density = evidence.weights[counted].astype(np.float32)
    for band in bands:
        used = evidence.patch_causes[top[band[0]] : bottom[band[0]]] == Cause.USED
        before = np.append(0, used.sum(0).cumsum())
        density[band] /= np.maximum(before[right[band]] - before[left[band]], 1)
    # The usual window is painted at its score, so that a few heavy ones do not fade all others.
    density /= np.average(density, weights=evidence.weights[counted])
    pull = (evidence.scores[counted] - centre) * density / FULL_COLOUR_SCORE
    values = np.rint(pull.clip(-1, 1) * _STEPS)
    for band in bands:
        widths = right[band] - left[band]
        columns = np.arange(widths.sum()) + np.repeat(right[band] - widths.cumsum(), widths)
        steps[top[band[0]] : bottom[band[0]], columns] = np.repeat(values[band], widths)
    return steps
