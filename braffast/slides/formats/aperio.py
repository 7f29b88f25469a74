"""Aperio SVS: a tiled TIFF that gives its resolution in its description, as other makers' do."""

import re

from braffast.slides.level import Pyramid
from braffast.slides.resolution import SAME_WITHIN, believable

# A scanner set to some locales writes a decimal comma.
MPP = re.compile(r"(?:^|[|\n]) *MPP *= *([0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]+)?)")
# Such as "46920x33014 [0,100 46000x32914] (256x256) -> 11500x8228", less the size of a tile.
SIZE = re.compile(r"(?<![\d(\[])(\d{1,9})x(\d{1,9})")


def annotate(pyramid: Pyramid, description: str) -> None:
    """`pyramid.mpp` holds what the resolution tags state."""
    if re.search(r"\| *Dye *=", description):
        pyramid.unsuitable = "a fluorescence scan"
    if not (found := MPP.findall(description)):
        return
    mpp, tags = float(found[-1].replace(",", ".")), believable(pyramid.mpp)
    sizes = [(int(w), int(h)) for w, h in SIZE.findall(description.partition("|")[0])]
    base = pyramid.levels[0]
    # Programs copy the description to an image that they have cropped or resized.
    if not sizes and tags and abs(mpp / tags[1] - 1) > SAME_WITHIN:
        pyramid.mpp = None
        pyramid.mpp_doubt = f"its description states {mpp:g} µm/px, and its tags {tags[1]:.4g}"
        return
    errors = [max(abs(w / base.width - 1), abs(h / base.height - 1)) for w, h in sizes]
    if min(errors, default=0) > SAME_WITHIN:
        resized = [(w, h) for w, h in sizes if abs(base.width * h - base.height * w) <= max(w, h)]
        if resized or not tags or abs(mpp / tags[1] - 1) > SAME_WITHIN:
            pyramid.mpp, (width, height) = None, (resized or sizes)[-1]
            pyramid.mpp_doubt = (
                f"its description, with {mpp:g} µm/px for {width} × {height} px, "
                f"contradicts its size of {base.width} × {base.height} px"
                + (f", and its tags state {tags[1]:.4g} µm/px" if tags else "")
            )
            return
    pyramid.mpp = (mpp, mpp)
