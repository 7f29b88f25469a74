"""Ink and folds on an overview, by optical density against the slide's own tissue.

Ink and further layers of tissue both multiply the light, so they add to the density. Both stains
absorb green most: a density with too much red or blue for its green is ink. Violet, pink and red
ink share the stains' hues, and stand out only by being more vivid or darker than the tissue.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from braffast.regions.components import Components, bands, dilate

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

# Natural-log densities past the tissue's own at which a colour is surely a mark. Real tissue
# seldom passes them.
GREY_EXCESS = 0.38
RED_EXCESS = 0.35
BLUE_EXCESS = 0.4
VIVID_EXCESS = 0.5
DARK_EXCESS = 0.55
# Dense tumour and lymphoid tissue reach these, however pale the rest of the slide is.
LEAST_VIVID = 0.7
LEAST_DARK = 1.3
# Thin ink has the colour of dense tissue. Next to sure ink, it is what absorbs this much more red
# than nine tenths of the tissue do.
THIN_EXCESS = 0.3
# The density that stain explains, for each unit of green: in the lesser of red and blue, in red,
# and in blue. Haematoxylin alone absorbs 0.9 as much red as green, and DAB 1.6 as much blue. The
# slide's own hue sets the first two, within these ranges; nuclei are bluer than its median.
GREY_SLOPES, RED_SLOPES, BLUE_SLOPE, NUCLEAR_EXCESS = (0.3, 0.48), (0.7, 0.95), 2, 0.1

# Scores are bytes, with SURE at the limits above. A mark spreads from its sure places through
# all that is LIKELY, and from there a little way into what is POSSIBLE.
SURE, LIKELY, POSSIBLE = 100, 60, 25
# The same for darkness, which tissue comes much closer to.
LIKELY_DARK, POSSIBLE_DARK = 75, 40


class Stain(NamedTuple):
    """The median density of a slide's tissue, and the 90th percentile of its red."""

    red: float = 0.25
    green: float = 0.45
    blue: float = 0.22
    dense_red: float = 0.5

    @property
    def vividness(self) -> float:
        return self.green - min(self.red, self.blue)


def densities(colours: Bytes, glass: NDArray[np.float64]) -> Floats:
    """Optical densities of colours given as (3, ...)."""
    white = np.log(glass + 1).astype(np.float32).reshape(3, *[1] * (colours.ndim - 1))
    return white - np.log(colours + np.float32(1))


def median_stain(density: Floats) -> Stain:
    """The stain of those densities, given as (3, n), that no slide would take for ink."""
    tissue = density[:, _ink_score(density, Stain()) < 1]
    if not tissue.size:
        return Stain()
    ordered, count = np.sort(tissue).clip(0.01), tissue.shape[1]
    red, green, blue = ordered[:, count // 2].tolist()
    return Stain(red, green, blue, dense_red=float(ordered[0, count * 9 // 10]))


def score_colours(colours: Bytes, glass: NDArray[np.float64], stain: Stain) -> None:
    """Replace planes of red, green and blue by scores for ink, vividness and darkness."""
    vivid_excess = max(LEAST_VIVID - stain.vividness, VIVID_EXCESS)
    dark_excess = max(LEAST_DARK - stain.green, DARK_EXCESS)
    for band in bands(colours.shape[1:]):
        red, green, blue = density = densities(colours[:, band], glass)
        vividness = green - np.minimum(red, blue)
        thin = ((red - stain.dense_red) / THIN_EXCESS).clip(0, 1) * (LIKELY + 1) / SURE
        ink = np.maximum(_ink_score(density, stain), thin)
        vivid = (vividness - stain.vividness) / vivid_excess
        dark = (green - stain.green) / dark_excess
        # Blood is dark in green too, but lets red through.
        dark *= (green - red < 2 * (green - blue)) | (red > green / 3)
        for plane, score in zip(colours, (ink, vivid, dark), strict=True):
            plane[band] = (score * SURE).clip(0, 255)


def find_ink(scores: Bytes, seeds: int, reach: int, strictness: float = 1) -> Mask:
    """The marks with `seeds` sure cells, and up to `reach` cells of their soft edge."""
    sure, likely = round(SURE * strictness), round(LIKELY * strictness)
    return _hysteresis(scores, scores >= sure, seeds, (likely, POSSIBLE), reach)


def find_vivid(scores: Bytes, seeds: int, reach: int) -> Mask:
    """The same for violet, pink and red, and with them blood."""
    return _hysteresis(scores, scores >= SURE, seeds, (LIKELY_DARK, POSSIBLE), reach)


def find_dark(scores: Bytes, seeds: int, reach: int) -> Mask:
    """The same for darkness. A seed is 2 × 2 cells, since dense glands have pale gaps."""
    solid = scores >= SURE
    solid[1:] &= solid[:-1]
    solid[:, 1:] &= solid[:, :-1]
    solid[0] = solid[:, 0] = False
    return _hysteresis(scores, solid, seeds, (LIKELY_DARK, POSSIBLE_DARK), reach)


def _hysteresis(scores: Bytes, sure: Mask, seeds: int, limits: tuple[int, int], reach: int) -> Mask:
    found = np.zeros(scores.shape, bool)
    if np.count_nonzero(sure) < seeds:
        return found
    groups = Components(scores >= limits[0])
    groups.paint(found, groups.count(sure) >= seeds, True)
    del groups, sure
    for _ in range(reach):
        found = dilate(found)
        found &= scores >= limits[1]
    return found


def _ink_score(density: Floats, stain: Stain) -> Floats:
    """Black, blue, green and yellow, by what the tissue's own hue does not explain."""
    red, green, blue = density
    grey_slope = float(np.clip(min(stain.red, stain.blue) / stain.green, *GREY_SLOPES))
    red_slope = float(np.clip(stain.red / stain.green + NUCLEAR_EXCESS, *RED_SLOPES))
    grey = (np.minimum(red, blue) - grey_slope * green) / GREY_EXCESS
    cool = (red - red_slope * green) / RED_EXCESS
    return np.maximum(np.maximum(grey, cool), (blue - BLUE_SLOPE * green) / BLUE_EXCESS)
