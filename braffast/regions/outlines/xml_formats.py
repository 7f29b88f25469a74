"""The XML annotations of Aperio ImageScope, HALO, ASAP and Hamamatsu NDP.view."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

import numpy as np

from braffast.errors import BraffastError
from braffast.regions.outlines.shapes import MAX_NESTING, Shape, ellipse, rectangle
from braffast.regions.outlines.strokes import join_strokes
from braffast.regions.outlines.xml_tree import SAVE_AGAIN, XmlTree, number

if TYPE_CHECKING:
    from braffast.slides.slide import Slide

# HALO writes ImageScope's layout, with words where ImageScope has numbers.
RECTANGLE, ELLIPSE = ("1", "rectangle"), ("2", "ellipse")
NO_AREA = ("3", "4", "arrow", "ruler", "pin", "dot", "pointset", "measurement")
NO_GROUP = ("", "None")


def read_layers(tree: XmlTree) -> Iterator[Shape]:
    """Read the regions of ImageScope or HALO. A layer's name, or colour, is their class."""
    layers = [
        layer for layer in tree.root.iterfind("Annotation") if layer.find("*/Region") is not None
    ]
    for index, layer in enumerate(layers):
        label, layer_notes, strokes = layer.get("Name", "").strip(), _notes(layer), []
        if len(layers) == 1 and re.fullmatch(r"Layer \d+", label):
            label = ""  # the name that the program gave it
        colour = "" if label else _colour(layer)
        for region in layer.iterfind("Regions/Region"):
            kind, ring = region.get("Type", "").lower(), tree.vertices(region.find("Vertices"))
            if kind in NO_AREA or len(ring) < 2:
                continue
            # Longer lists are traced already, whatever the type says.
            if kind in ELLIPSE and len(ring) <= 4:
                ring = ellipse(ring)
            elif kind in RECTANGLE and len(ring) == 2:
                ring = rectangle(ring)
            titles = (region.get("Text", "").strip(), *_notes(region), *layer_notes)
            negative = region.get("NegativeROA", "").strip().lower() in ("1", "true")
            shape = Shape([ring], label, titles, layer=index, negative=negative, colour=colour)
            if kind in RECTANGLE + ELLIPSE:
                yield shape
            else:
                strokes.append(shape)
        yield from join_strokes(strokes)


def _colour(layer: Element) -> str:
    """LineColor is a Windows colour: an integer whose lowest byte is red."""
    value = layer.get("LineColor", "").strip()
    if not re.fullmatch(r"-?[0-9]{1,10}", value):
        return ""
    return "#" + (int(value) & 0xFFFFFF).to_bytes(3, "little").hex()


def _notes(element: Element) -> list[str]:
    """What was typed in the first attributes; some people rename one instead of filling it in."""
    attributes = element.findall("Attributes/Attribute")[:4]
    notes = [(note.get("Value") or note.get("Name", "")).strip() for note in attributes]
    return [note for note in notes if note != "Description"]


def read_asap(tree: XmlTree) -> Iterator[Shape]:
    """Read polygons, rectangles and splines, whose control points are joined by straight lines."""
    parents = {
        group.get("Name", "").strip(): group.get("PartOfGroup", "").strip()
        for group in tree.root.iterfind("AnnotationGroups/Group")
    }
    for annotation in tree.root.iterfind("Annotations/Annotation"):
        kind = annotation.get("Type", "").lower()
        if kind in NO_AREA:
            continue
        ring = tree.vertices(annotation.find("Coordinates"))
        if kind == "rectangle" and len(ring) == 2:
            ring = rectangle(ring)
        groups: list[str] = []
        group = annotation.get("PartOfGroup", "").strip()
        while group not in (*NO_GROUP, *groups) and len(groups) < MAX_NESTING:
            groups.insert(0, group)
            group = parents.get(group, "")
        # A group within a group is written like one of QuPath's derived classes.
        label = ": ".join(group[:200] for group in groups)
        yield Shape([ring], label, (annotation.get("Name", "").strip(),))


def read_ndpa(tree: XmlTree, slide: "Slide | None") -> Iterator[Shape]:
    """Read closed freehand lines, rectangles and circles, and place them on `slide`.

    They are in nanometres from the centre of the glass.
    """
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
