"""Blur, and ink in the stains' own colours: what only the working pixels show."""

import math

import numpy as np
from numpy.typing import NDArray

from braffast.kernels.images import quality_measures
from braffast.regions.causes import Cause
from braffast.regions.region import Region

# Contrast at a step of 1 px over that at 3 px. Sharp tissue has 0.33 to 0.7, however pale; a
# Gaussian blur of σ = 1.2 px, which a model is made to bear, leaves about 0.2. One quadrant settles
# it, or else two.
SURELY_BLURRED, LEAST_SHARPNESS = 0.165, 0.195
# Under this coarse contrast, in grey levels, noise and JPEG decide that ratio.
LEAST_CONTRAST = 12
# From this much on, they no longer can, and the ratio alone decides.
AMPLE_CONTRAST = 18
# Stained tissue has a fine contrast of at least this much for each grey level that it lies under
# the glass, up to DEEP_STAIN. What is paler than PALE_STAIN may be mucin, which is smooth.
CONTRAST_PER_DEPTH = 0.06
PALE_STAIN, DEEP_STAIN = 45, 100
# Somewhere between its nuclei, tissue has a lower density of green than this, or in a dark slide
# than its median and this excess. Ink of any colour darkens the gaps too.
DARKEST_GAP, GAP_EXCESS = 0.85, 0.25


def judge_patches(pixels: np.ndarray, within: np.ndarray, region: Region) -> NDArray[np.int8]:
    """The `Cause` of each patch at `within`, (row, column) on the grid of `pixels`.

    Each quadrant is judged, so that a patch that is partly covered is caught too. A verdict
    depends on no other patch.
    """
    fine, coarse, mean, brightest = quality_measures(pixels, within)  # contrasts are squared
    depth = region.glass - mean
    sharpness = np.where(coarse > LEAST_CONTRAST**2, np.sqrt(fine / np.maximum(coarse, 1)), 1)
    smooth = (depth > PALE_STAIN) & (fine < (CONTRAST_PER_DEPTH * depth.clip(0, DEEP_STAIN)) ** 2)
    smooth &= coarse < AMPLE_CONTRAST**2
    blurred = (smooth | (sharpness < SURELY_BLURRED)).any(axis=0)
    blurred |= (sharpness < LEAST_SHARPNESS).sum(axis=0) >= 2
    least_light = region.glass * math.exp(-max(DARKEST_GAP, region.stain.green + GAP_EXCESS))
    causes = blurred * np.int8(Cause.BLUR)
    causes[brightest.min(axis=0) < least_light] = Cause.INK
    return causes
