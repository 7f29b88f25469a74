"""Parsing annotation XML within limits, with the vertices packed into arrays as they arrive."""

import reprlib
from array import array
from collections import defaultdict
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from braffast.errors import BraffastError
from braffast.regions.outlines.shapes import MAX_NESTING, MAX_RINGS, MAX_VERTICES, Ring, check_limit

VERTEX_TAGS = ("Vertex", "V", "Coordinate", "point")
MAX_TAG_BYTES = 1_000_000
MAX_NODES = 30 * MAX_RINGS
SAVE_AGAIN = "Save the annotations again."


def number(text: str | None) -> float:
    """Read a coordinate. Programs on a European Windows write a decimal comma."""
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        raise BraffastError(
            f"a coordinate is {reprlib.repr(text or '')}, not a number. {SAVE_AGAIN}"
        ) from None


class XmlTree:
    """A document's elements, without its vertices, which would take 20 times the memory."""

    def __init__(self, data: bytes) -> None:
        self._builder = TreeBuilder()
        self._open: list[Element] = []
        self._vertices: dict[Element, array[float]] = defaultdict(lambda: array("d"))
        self.vertex_tag = ""
        self._vertex_count = self._node_count = 0
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._builder.data
        parser.StartDoctypeDeclHandler = self._doctype
        try:
            for start in range(0, len(data), MAX_TAG_BYTES):
                parser.Parse(data[start : start + MAX_TAG_BYTES], False)
                check_limit(start - parser.CurrentByteIndex, MAX_TAG_BYTES, "bytes in one XML tag")
            parser.Parse(b"", True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise BraffastError(f"not valid XML ({error}). {SAVE_AGAIN}") from error
        self.root = self._builder.close()

    def vertices(self, parent: Element | None) -> Ring:
        """The vertices that were listed in `parent`, in their stated order."""
        if parent not in self._vertices:
            return np.empty((0, 2))
        listed = np.frombuffer(self._vertices[parent]).reshape(-1, 3)
        return listed[np.argsort(listed[:, 2], kind="stable"), :2]

    def _doctype(self, _name: str, system: str | None, _public: str | None, subset: bool) -> None:
        if system or subset:
            raise BraffastError(
                "the XML has a DOCTYPE that can declare entities, which are not allowed in an "
                f"outline. {SAVE_AGAIN}"
            )

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._open.append(self._builder.start(tag, attributes))
        self._node_count += 1 + len(attributes)
        check_limit(len(self._open), MAX_NESTING, "levels of nesting")
        check_limit(self._node_count, MAX_NODES, "XML elements and attributes")

    def _end(self, tag: str) -> None:
        self._builder.end(tag)
        element = self._open.pop()
        if tag not in VERTEX_TAGS or not self._open:
            return
        if self._open[0].tag == "session":  # Sedeen's points are text; it is refused by name
            return
        self.vertex_tag = tag
        x = element.get("X") or element.findtext("x")
        y = element.get("Y") or element.findtext("y")
        parent = self._open[-1]
        self._vertices[parent].extend((number(x), number(y), number(element.get("Order") or "0")))
        del parent[-1]
        self._node_count -= 1 + min(len(element.attrib) + len(element), 6)
        self._vertex_count += 1
        check_limit(self._vertex_count, MAX_VERTICES, "vertices")
