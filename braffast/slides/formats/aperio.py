"""Aperio SVS: a tiled TIFF that gives its resolution in its description."""

import re

from braffast.slides.level import Pyramid


def annotate(pyramid: Pyramid, description: str) -> None:
    pyramid.format = "Aperio SVS"
    # A scanner set to some locales writes a decimal comma.
    if found := re.findall(r"\| *MPP *= *([0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]+)?)", description):
        mpp = float(found[-1].replace(",", "."))
        pyramid.mpp = (mpp, mpp)
    if re.search(r"\| *Dye *=", description):
        pyramid.unsuitable = "a fluorescence scan"
