"""GeoJSON, as every version of QuPath exports it."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from braffast.errors import BraffastError
from braffast.regions.outlines.shapes import (
    MAX_COORDINATE,
    MAX_NESTING,
    MAX_VERTICES,
    Ring,
    Shape,
    check_limit,
)

NO_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")
# QuPath's key, then those of other programs.
CLASS_KEYS = ("classification", "class", "class_name", "className", "label")
# Before QuPath 0.3, the kind of object was the feature's id.
OLD_KINDS = {
    "PathCellObject": "cell",
    "PathDetectionObject": "detection",
    "PathTileObject": "tile",
    "TMACoreObject": "tmaCore",
}
EXPORT_AGAIN = "Export the annotations again as GeoJSON."


def read_geojson(data: bytes) -> tuple[list[Shape], tuple[float, float] | None]:
    """Read the polygons of a feature collection, a list of features, a feature or a geometry.

    Also give the point of the slide that they count from, which only our own files state.
    """
    # Counted before parsing, since parsed JSON takes up to 30 times the file's size.
    check_limit(data.count(b"[") + data.count(b"{"), MAX_VERTICES * 3 // 2, "JSON lists")
    check_limit(data.count(b",") + data.count(b":"), MAX_VERTICES * 4, "JSON values")
    try:
        document = json.loads(data)
    except RecursionError:
        raise BraffastError(f"the JSON's nesting is too deep. {EXPORT_AGAIN}") from None
    except ValueError as error:
        raise BraffastError(f"not valid JSON ({error}). {EXPORT_AGAIN}") from error
    drawn: list[Shape] = []
    computed: list[Shape] = []
    for rings, feature in _polygons(document, {}, 0):
        properties = feature.get("properties")
        properties = properties if isinstance(properties, dict) else {}
        kind = _text(properties.get("objectType") or properties.get("object_type"))
        kind = kind or OLD_KINDS.get(_text(feature.get("id")), "")
        title = _text(properties.get("name"))
        shape = Shape(rings, _class_name(properties), (title,), cell=kind == "cell")
        (computed if kind in OLD_KINDS.values() else drawn).append(shape)
    # "Export all objects" adds the cells and tiles that were computed inside the annotations.
    shapes = drawn or computed
    match document:
        case {"braffast": {"origin": [int(x) | float(x), int(y) | float(y)]}}:
            if abs(x) <= MAX_COORDINATE and abs(y) <= MAX_COORDINATE:
                return shapes, (x, y)
    return shapes, None


def _polygons(node: Any, feature: dict, depth: int) -> Iterator[tuple[list[Ring], dict]]:
    check_limit(depth, MAX_NESTING, "levels of nesting")
    match node:
        case (
            list(members)
            | {"type": "FeatureCollection", "features": list(members)}
            | {"type": "GeometryCollection", "geometries": list(members)}
        ):
            for member in members:
                yield from _polygons(member, feature, depth + 1)
        case {"geometry": geometry}:
            if geometry is not None:
                yield from _polygons(geometry, node, depth + 1)
        case {"type": "Polygon", "coordinates": rings}:
            yield _rings(rings), feature
        case {"type": "MultiPolygon", "coordinates": list(parts)}:
            for rings in parts:
                yield _rings(rings), feature
        case {"type": kind} if kind in NO_AREA:
            pass
        case _:
            raise BraffastError(
                f"JSON, but not GeoJSON: a feature or a geometry was expected. {EXPORT_AGAIN}"
            )


def _rings(coordinates: Any) -> list[Ring]:
    try:
        rings = [np.array(ring, dtype=np.float64) for ring in coordinates]
        if all(ring.shape == (0,) or (ring.ndim == 2 and ring.shape[1] >= 2) for ring in rings):
            return [ring[:, :2] if ring.size else np.empty((0, 2)) for ring in rings]
    except (TypeError, ValueError, OverflowError):
        pass
    raise BraffastError(f"a polygon's coordinates are not rings of [x, y] numbers. {EXPORT_AGAIN}")


def _class_name(properties: dict) -> str:
    for key in CLASS_KEYS:
        match value := properties.get(key):
            case str(name):
                return name.strip()
            case {"name": str()}:
                # QuPath 0.2 and 0.3 nest a derived class's parents.
                parts: list[str] = []
                while isinstance(value, dict):
                    parts.insert(0, _text(value.get("name")))
                    value = value.get("parentClass")
                return ": ".join(parts)
            case {"names": list(names)}:
                return ": ".join(map(_text, names))
    return ""


def _text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""
