"""Hamamatsu NDP.view annotations, in nanometres from the centre of the glass."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from braffast.errors import BraffastError
from braffast.slides.outlines.shapes import Shape, ellipse
from braffast.slides.outlines.xml_tree import SAVE_AGAIN, XmlTree, number

if TYPE_CHECKING:
    from braffast.slides.slide import Slide


def read_ndpa(tree: XmlTree, slide: "Slide | None") -> Iterator[Shape]:
    """Read closed freehand lines, rectangles and circles, and place them on `slide`."""
    if slide is None:
        raise BraffastError(
            "an NDPA file is measured from the centre of the glass, so it needs its NDPI slide "
            "to be placed. Pass slide=."
        )
    if slide.centre_offset_nm is None:
        raise BraffastError(
            f"an NDPA file is placed by its slide's offset from the centre of the glass, which "
            f"{slide.name} does not record. Use the original NDPI file."
        )
    nm_per_pixel = 1000 * np.array(slide.mpp_yx[::-1])
    if not (nm_per_pixel > 0).all():
        raise BraffastError(f"{slide.name} states no resolution. Open it with mpp= first.")
    centre = np.array([slide.width, slide.height]) / 2
    for view in tree.root.iterfind("ndpviewstate"):
        if (view.findtext("coordformat") or "nanometers").strip() != "nanometers":
            raise BraffastError(f"the NDPA's coordinates are not in nanometers. {SAVE_AGAIN}")
        title = view.findtext("title", "").strip()
        for annotation in view.iterfind("annotation"):
            kind = annotation.get("type", "").lower()
            if kind == "circle":
                x, y, radius = (number(annotation.findtext(tag)) for tag in ("x", "y", "radius"))
                ring = ellipse(np.array([(x - radius, y - radius), (x + radius, y + radius)]))
            elif kind == "freehand" and annotation.findtext("closed", "").strip() != "0":
                ring = tree.vertices(annotation.find("pointlist"))
            else:
                continue
            yield Shape([(ring - slide.centre_offset_nm) / nm_per_pixel + centre], "", (title,))
