"""ASAP XML: annotations in groups, in pixels from the slide's corner."""

from collections.abc import Iterator

from braffast.slides.outlines.limits import MAX_NESTING
from braffast.slides.outlines.shapes import Shape, rectangle
from braffast.slides.outlines.xml_tree import XmlTree

NO_AREA = ("dot", "pointset", "measurement")
NO_GROUP = ("", "None")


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
