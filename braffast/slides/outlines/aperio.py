"""Aperio ImageScope XML: layers of regions, in pixels from the slide's corner."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from braffast.errors import BraffastError
from braffast.slides.outlines.shapes import Shape, ellipse, rectangle
from braffast.slides.outlines.xml_tree import XmlTree

RECTANGLE, ELLIPSE, ARROW, RULER = "1", "2", "3", "4"


def read_aperio(tree: XmlTree) -> Iterator[Shape]:
    """Read the regions. A layer's name is their class."""
    if tree.root.find(".//Vertices/V") is not None:
        raise BraffastError("HALO's annotation format is not read. Export it as GeoJSON.")
    for index, layer in enumerate(tree.root.iterfind("Annotation")):
        label, layer_notes = layer.get("Name", "").strip(), _notes(layer)
        for region in layer.iterfind("Regions/Region"):
            kind, ring = region.get("Type"), tree.vertices(region.find("Vertices"))
            if kind in (ARROW, RULER) or len(ring) < 2:
                continue
            # Longer lists are traced already, whatever the type says.
            if kind == ELLIPSE and len(ring) <= 4:
                ring = ellipse(ring)
            elif kind == RECTANGLE and len(ring) == 2:
                ring = rectangle(ring)
            titles = (region.get("Text", "").strip(), *_notes(region), *layer_notes)
            negative = region.get("NegativeROA", "").strip().lower() in ("1", "true")
            yield Shape([ring], label, titles, index, negative)


def _notes(element: Element) -> list[str]:
    """What was typed in the first attributes; some people rename one instead of filling it in."""
    attributes = element.findall("Attributes/Attribute")[:4]
    notes = [(note.get("Value") or note.get("Name", "")).strip() for note in attributes]
    return [note for note in notes if note != "Description"]
