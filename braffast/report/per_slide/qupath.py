"""GeoJSON as QuPath reads it, in pixels from the corner of a slide's scanned bounds."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from braffast.model.prediction import Prediction
from braffast.model.tissue.inspection import Inspection
from braffast.regions.causes import Cause
from braffast.report.per_slide.painting import HATCHING, NEGATIVE_COLOUR, POSITIVE_COLOUR, centre_of
from braffast.slides.slide import Slide

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

_WINDOWS_AT_ONCE = 1024
_END = b"\n]}\n"
_TUMOUR_COLOUR = (200, 0, 0)  # QuPath's own


def window_tiles(predictions: Sequence[Prediction], slide: Slide, mark: str) -> Iterator[bytes]:
    """Give a tile for each window, piece by piece. Its class is by the first target."""
    first = predictions[0]
    facts = {"share_read": round(first.share_read, 4)} if first.share_read < 1 else {}
    yield _start(slide, mark, **facts)
    yield from _tiles(first.evidence.boxes, _evidence_properties(predictions), slide)
    yield _END


def tissue_tiles(seen: Inspection, slide: Slide, mark: str) -> Iterator[bytes]:
    """Give a tile for each window, with its tissue class, piece by piece."""
    properties = (
        (_CLASSES[cause], "" if math.isnan(chance) else f'"tumour probability":{chance:.3f}')
        for cause, chance in zip(seen.causes, seen.tumour_probabilities, strict=True)
    )
    yield _start(slide, mark)
    yield from _tiles(seen.boxes, properties, slide)
    yield _END


def _evidence_properties(predictions: Sequence[Prediction]) -> Iterator[tuple[str, str]]:
    """Give each window's class and measurements, as JSON."""
    evidence, centre = predictions[0].evidence, centre_of(predictions[0])
    sides = _class("negative", NEGATIVE_COLOUR), _class("positive", POSITIVE_COLOUR)
    prefixes = [f"{each.target.name} " * (len(predictions) > 1) for each in predictions]
    names = [(json.dumps(f"{prefix}score"), json.dumps(f"{prefix}weight")) for prefix in prefixes]
    for index, cause in enumerate(evidence.causes.tolist()):
        measurements = []
        for (score_name, weight_name), each in zip(names, predictions, strict=True):
            weight = each.evidence.weights.item(index)
            if weight:
                measurements.append(f"{score_name}:{each.evidence.scores.item(index):.5g}")
            measurements.append(f"{weight_name}:{weight:.5g}")
        above = evidence.scores.item(index) > centre
        yield sides[above] if cause == Cause.USED else _CLASSES[cause], ",".join(measurements)


def _tiles(
    boxes: np.ndarray, properties: Iterable[tuple[str, str]], slide: Slide
) -> Iterator[bytes]:
    origin = np.tile(slide.bounds_origin[::-1], 2)
    remaining = iter(properties)
    for start in range(0, len(boxes), _WINDOWS_AT_ONCE):
        placed = (boxes[start : start + _WINDOWS_AT_ONCE] - origin).tolist()
        features = []
        for box, (kind, measurements) in zip(placed, islice(remaining, len(placed)), strict=True):
            top, left, bottom, right = box
            corner = f"[{left},{top}]"
            features.append(
                '\n{"type":"Feature","geometry":{"type":"Polygon","coordinates":'
                f"[[{corner},[{right},{top}],[{right},{bottom}],[{left},{bottom}],{corner}]]}},"
                f'"properties":{{"objectType":"tile","classification":{kind},'
                f'"measurements":{{{measurements}}}}}}}'
            )
        separator = "," if start else ""
        yield (separator + ",".join(features)).encode()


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


_CLASSES = {cause: _class(cause.text, colour) for cause, (colour, _) in HATCHING.items()}
