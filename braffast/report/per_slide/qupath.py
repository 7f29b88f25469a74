"""GeoJSON as QuPath reads it, in pixels from the corner of a slide's scanned bounds."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from braffast.model.prediction import Prediction
from braffast.regions.causes import Cause
from braffast.report.per_slide.painting import HATCHING, NEGATIVE_COLOUR, POSITIVE_COLOUR, centre_of
from braffast.slides.slide import Slide

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

_WINDOWS_AT_ONCE = 1024
_END = b"\n]}\n"
_TUMOUR_COLOUR = (200, 0, 0)  # QuPath's own


def window_tiles(predictions: Sequence[Prediction], slide: Slide, mark: str) -> Iterator[bytes]:
    """A tile for each window, piece by piece. Its class is by the first target."""
    evidence, centre = predictions[0].evidence, centre_of(predictions[0])
    classes = {cause: _class(cause.text, colour) for cause, (colour, _) in HATCHING.items()}
    sides = _class("negative", NEGATIVE_COLOUR), _class("positive", POSITIVE_COLOUR)
    prefixes = [f"{each.target.name} " * (len(predictions) > 1) for each in predictions]
    names = [(json.dumps(f"{prefix}score"), json.dumps(f"{prefix}weight")) for prefix in prefixes]
    origin = np.tile(slide.bounds_origin[::-1], 2)
    share = predictions[0].share_read
    yield _start(slide, mark, **{"share_read": round(share, 4)} if share < 1 else {})
    for start in range(0, len(evidence.boxes), _WINDOWS_AT_ONCE):
        part = slice(start, start + _WINDOWS_AT_ONCE)
        values = [
            (p.evidence.scores[part].tolist(), p.evidence.weights[part].tolist())
            for p in predictions
        ]
        features = []
        for index, (top, left, bottom, right) in enumerate(
            (evidence.boxes[part] - origin).tolist()
        ):
            cause = evidence.causes[start + index]
            kind = (
                sides[bool(values[0][0][index] > centre)] if cause == Cause.USED else classes[cause]
            )
            measurements = ",".join(
                f"{score}:{scores[index]:.5g},{weight}:{weights[index]:.5g}"
                if weights[index]
                else f"{weight}:0"
                for (score, weight), (scores, weights) in zip(names, values, strict=True)
            )
            corner = f"[{left},{top}]"
            features.append(
                '\n{"type":"Feature","geometry":{"type":"Polygon","coordinates":'
                f"[[{corner},[{right},{top}],[{right},{bottom}],[{left},{bottom}],{corner}]]}},"
                f'"properties":{{"objectType":"tile","classification":{kind},'
                f'"measurements":{{{measurements}}}}}}}'
            )
        yield ("," * bool(start) + ",".join(features)).encode()
    yield _END


def outline_annotations(outline: BaseGeometry, slide: Slide, class_name: str, mark: str) -> bytes:
    """An unlocked annotation for each part of an outline, so that each can be edited alone."""
    import shapely

    placed = shapely.transform(outline, lambda xy: np.round(xy - slide.bounds_origin, 2))
    properties = {
        "objectType": "annotation",
        "classification": {"name": class_name, "color": _TUMOUR_COLOUR},
        "metadata": {"braffast": mark},  # which QuPath keeps when it exports them again
    }
    features = [
        {"type": "Feature", "properties": properties, "geometry": part.__geo_interface__}
        for part in shapely.get_parts(placed)
    ]
    return _start(slide, mark) + ",\n".join(map(json.dumps, features)).encode() + _END


def _start(slide: Slide, mark: str, **facts: float) -> bytes:
    """QuPath's versions count from different corners, so ours is on record."""
    notes = json.dumps({"mark": mark, "origin": list(map(int, slide.bounds_origin)), **facts})
    return f'{{"type":"FeatureCollection","braffast":{notes},"features":['.encode()


def _class(name: str, colour: tuple[int, int, int]) -> str:
    return json.dumps({"name": f"braffast {name}", "color": colour}, separators=(",", ":"))
