"""The columns and cells of the tables that `predict` and `inspect` write."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from braffast.regions.causes import ARTEFACTS, TISSUE_CLASSES

if TYPE_CHECKING:
    from braffast.model.model import Model
    from braffast.model.prediction import Call, Prediction
    from braffast.model.tissue.inspection import Inspection

Row = dict[str, object]
_DECIMALS = 4


def inspection_columns() -> list[str]:
    areas = [f"{kind.text}_mm2" for kind in TISSUE_CLASSES]
    shares = [f"{cause.text}_share" for cause in ARTEFACTS]
    tissue = ["tissue_mm2", "tumour_share", *areas, "unsure_mm2"]
    return ["slide", *tissue, "lost_share", *shares, "reason"]


def inspection_row(name: str, seen: Inspection) -> Row:
    numbers = {
        "tissue_mm2": sum(seen.areas.values()),
        "tumour_share": seen.tumour_share,
        "unsure_mm2": seen.unsure_area,
        "lost_share": sum(seen.lost.values()),
    }
    numbers |= {f"{kind}_mm2": area for kind, area in seen.areas.items()}
    numbers |= {f"{cause}_share": share for cause, share in seen.lost.items()}
    cells = {column: _rounded(number) for column, number in numbers.items()}
    return {"slide": name, **cells, "reason": seen.reason}


def column_names(model: Model, *, by_patient: bool = False, quick: bool = False) -> list[str]:
    """Columns that came later, or that an option adds, stand after the others."""
    unit, count = ("patient", "slides") if by_patient else ("slide", "patches")
    shared = ["reason", count, *["synthetic_model"] * model.origin.synthetic, "usable"]
    own = [list(_call_cells(model, head.call([0.0] * head.target.outputs))) for head in model.heads]
    ending = ["left_out"] * by_patient
    ending += [_prefix(model, target.name) + "standard_error" for target in model.targets] * quick
    if len(own) > 1:
        return [unit, *(name for names in own for name in names), *shared, *ending]
    first = ["label", "score", "probability"]
    return [unit, *first, *shared, "target", *(n for n in own[0] if n not in first), *ending]


def slide_row(model: Model, name: str, found: Prediction) -> Row:
    each = list(found.targets.values())
    return row_of_calls(model, each, [found]) | {"slide": name, "patches": found.patches}


def row_of_calls(model: Model, calls: Sequence[Call], slides: Sequence[Prediction]) -> Row:
    row: Row = {
        "reason": "; ".join(dict.fromkeys(call.reason for call in calls if call.reason)),
        "synthetic_model": "yes",
        "usable": _rounded(fmean(slide.usable for slide in slides)),
        "target": calls[0].target.name,
    }
    for call in calls:
        name = call.target.name
        # That of a mean of independent samples.
        error = math.hypot(*(slide.targets[name].standard_error for slide in slides)) / len(slides)
        row |= _call_cells(model, call) | {_prefix(model, name) + "standard_error": _rounded(error)}
    return row


def _call_cells(model: Model, call: Call) -> Row:
    target = call.target
    cells: Row = {"label": call.label, "score": _rounded(call.score)}
    if target.classes:
        cells["probability"] = _rounded(call.probability)
    if target.kind == "binary":
        cells["positive_class"] = target.classes[1]
        cells["threshold_probability"] = _rounded(call.threshold_probability)
    elif target.kind == "classes":
        for name, probability in zip(target.classes, call.probabilities, strict=True):
            cells[f"probability_{name}"] = _rounded(probability)
    else:
        if target.kind == "number" and call.label:
            cells["label"] = float(call.label)  # as text, a minus would get an apostrophe
        name = "value" if target.kind == "number" else "relative_hazard"
        # A number's unit is the user's, so its size is unknown.
        cells[name] = "" if math.isnan(call.value) else float(f"{call.value:.{_DECIMALS + 1}g}")
    return {_prefix(model, target.name) + name: cell for name, cell in cells.items()}


def _prefix(model: Model, target: str) -> str:
    return f"{target}_" if len(model.targets) > 1 else ""


def _rounded(number: float) -> float | str:
    return "" if math.isnan(number) else round(float(number), _DECIMALS) + 0.0  # never -0.0
