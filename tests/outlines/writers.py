"""Synthetic outline files in each vendor's format, from rings in full-resolution pixels."""

import io
import json
from types import SimpleNamespace
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from PIL import Image


def slide_of(width=4000, height=3000, **extras):
    """The facts about a slide that outlines depend on."""
    facts = {"bounds_origin": (0, 0), "centre_offset_nm": (0, 0), "mpp_yx": (0.5, 0.5)}
    facts |= {"mpp": 0.5, "bounds": None, "scenes": ()}
    return SimpleNamespace(name="S1.ndpi", path=None, width=width, height=height, **facts | extras)


def square(left, top, side):
    return [(left, top), (left + side, top), (left + side, top + side), (left, top + side)]


def feature(ring, label=None, holes=(), **properties):
    rings = [[list(point) for point in [*line, line[0]]] for line in (ring, *holes)]
    if label:
        properties["classification"] = {"name": label, "color": [200, 0, 0]}
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": rings},
        "properties": {"objectType": "annotation", **properties},
    }


def geojson(*features):
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)


def aperio_region(ring, kind=0, negative=False, text=""):
    vertices = "".join(f'<Vertex X="{x}" Y="{y}" Z="0"/>\n' for x, y in ring)
    return (
        f'<Region Type="{kind}" Text={quoteattr(text)} NegativeROA="{negative:d}">'
        f"<Attributes/><Vertices>\n{vertices}</Vertices></Region>\n"
    )


def aperio(*layers):
    """Each layer is its name, then its regions."""
    body = "".join(
        f"<Annotation Name={quoteattr(name)}><Attributes>"
        '<Attribute Name="Description" Value=""/></Attributes>\n'
        f"<Regions>{''.join(regions)}</Regions></Annotation>\n"
        for name, *regions in layers
    )
    return f'<Annotations MicronsPerPixel="0.5">\n{body}</Annotations>\n'


def asap_annotation(ring, group="None", kind="Polygon"):
    points = "".join(
        f'<Coordinate Order="{order}" X="{x}" Y="{y}" />\n' for order, (x, y) in enumerate(ring)
    )
    return (
        f'<Annotation Name="Annotation 0" Type="{kind}" PartOfGroup={quoteattr(group)}>'
        f"<Coordinates>\n{points}</Coordinates></Annotation>\n"
    )


def asap(*annotations, parents=()):
    groups = "".join(f'<Group Name="{name}" PartOfGroup="{parent}"/>' for name, parent in parents)
    return (
        f'<?xml version="1.0"?>\n<ASAP_Annotations><Annotations>\n{"".join(annotations)}'
        f"</Annotations><AnnotationGroups>{groups}</AnnotationGroups></ASAP_Annotations>\n"
    )


def ndpa_view(body, title="", kind="freehand"):
    return (
        f"<ndpviewstate><title>{escape(title)}</title><coordformat>nanometers</coordformat>"
        f'<x>7</x><y>9</y><annotation type="{kind}">{body}</annotation></ndpviewstate>\n'
    )


def ndpa_freehand(ring, slide, title="", closed=True):
    (mpp_y, mpp_x), (offset_x, offset_y) = slide.mpp_yx, slide.centre_offset_nm
    points = "".join(
        f"<point><x>{round((x - slide.width / 2) * mpp_x * 1000 + offset_x)}</x>"
        f"<y>{round((y - slide.height / 2) * mpp_y * 1000 + offset_y)}</y></point>\n"
        for x, y in ring
    )
    return ndpa_view(f"<closed>{closed:d}</closed><pointlist>\n{points}</pointlist>", title)


def ndpa(*views):
    declaration = '<?xml version="1.0" encoding="utf-8" standalone="yes"?>'
    return f"{declaration}\n<annotations>\n{''.join(views)}</annotations>\n"


def mask(pixels, kind="PNG", **options):
    buffer = io.BytesIO()
    Image.fromarray(np.asarray(pixels)).save(buffer, kind, **options)
    return buffer.getvalue()


# Each writes (ring, class) pairs for a slide.
VECTOR_FORMATS = {
    "geojson": lambda shapes, slide: geojson(*(feature(ring, name) for ring, name in shapes)),
    "aperio": lambda shapes, slide: aperio(*((name, aperio_region(r)) for r, name in shapes)),
    "asap": lambda shapes, slide: asap(*(asap_annotation(r, name or "None") for r, name in shapes)),
    "ndpa": lambda shapes, slide: ndpa(*(ndpa_freehand(r, slide, name) for r, name in shapes)),
}
