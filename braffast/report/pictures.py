"""Pixels for the report: evidence maps, the strongest windows, and examples of codewords."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from braffast.errors import BraffastError
from braffast.evaluation.codewords import Square
from braffast.evaluation.evaluate import Results
from braffast.evaluation.examples import Example
from braffast.evaluation.metrics import shown_name
from braffast.regions.thumbnail import thumbnail
from braffast.report.drawing import INK, new_figure
from braffast.report.per_slide.legend import evidence_map
from braffast.report.per_slide.painting import centre_of
from braffast.report.per_slide.pixels import cut_windows, strongest_windows
from braffast.report.wording import high_and_low
from braffast.slides.level import Pixels
from braffast.slides.slide import Slide

# In pixels.
_WINDOW_SIDE, _MAP_SIDE = 160, 860
_SHEET_COLUMNS = 8

Picture = dict[str, Any]


@dataclass
class Pictures:
    """Each target's maps and its windows by side, the codewords' windows, and slides now gone."""

    maps: list[list[Picture]] = field(default_factory=list)
    windows: list[dict[str, list[Picture]]] = field(default_factory=list)
    codewords: dict[int, list[Picture]] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)


def read_pictures(results: Results) -> Pictures:
    """Open each slide that is shown, once. One that has gone costs its pictures, not the report."""
    held_out, found = results.held_out, Pictures()
    names = [shown_name(name) for name in held_out.cohort.names]
    wanted: dict[int, list[tuple[Picture, Callable[[Slide], Any]]]] = defaultdict(list)

    def ordered(row: int, draw: Callable[[Slide], Any], **facts: str) -> Picture:
        wanted[row].append((picture := {"name": names[row], **facts}, draw))
        return picture

    note = " (synthetic data)" * results.metrics["synthetic"]
    for examples, result in zip(results.examples, results.metrics["targets"], strict=True):
        found.maps.append(
            [
                ordered(e.row, partial(_map, e, names[e.row] + note), kind=kind, truth=e.truth)
                for kind, e in examples.maps
            ]
        )
        several = result["kind"] == "classes"
        found.windows.append(
            {
                side: [
                    ordered(e.row, partial(_strongest, e, several or not place), truth=e.truth)
                    for e in each
                ]
                for place, (side, each) in enumerate(
                    zip(
                        result["classes"] if several else high_and_low(result),
                        examples.extremes,
                        strict=True,
                    )
                )
            }
        )
    if use := results.codewords:
        found.codewords = {
            codeword: [ordered(each.slide, partial(_square, each)) for each in squares]
            for codeword, squares in use.examples.items()
        }
    for row in () if held_out.cohort.has_features else sorted(wanted):
        try:
            with held_out.slides[row].open() as slide:
                for picture, draw in wanted[row]:
                    picture["pixels"] = draw(slide)
        except BraffastError:
            found.unreadable.append(names[row])
    found.maps = [_drawn(maps) for maps in found.maps]
    found.windows = [{k: _drawn(v) for k, v in each.items() if _drawn(v)} for each in found.windows]
    found.codewords = {codeword: _drawn(each) for codeword, each in found.codewords.items()}
    return found


def _drawn(pictures: Sequence[Picture]) -> list[Picture]:
    return [picture for picture in pictures if picture.get("pixels") is not None]


def _map(example: Example, caption: str, slide: Slide) -> Any:
    return evidence_map(thumbnail(slide, _MAP_SIDE), example.prediction, slide, caption)


def _strongest(example: Example, above: bool, slide: Slide) -> Pixels | None:
    evidence = example.prediction.evidence
    best = strongest_windows(evidence, centre_of(example.prediction), 1)[not above]
    return next(iter(cut_windows(slide, evidence.boxes[best], _WINDOW_SIDE)), None)


def _square(square: Square, slide: Slide) -> Pixels:
    return cut_windows(slide, [square.box], _WINDOW_SIDE)[0]


def contact_sheet(windows: dict[int, Pixels]) -> Axes:
    """Lay out one window per codeword, under its number."""
    columns = min(len(windows), _SHEET_COLUMNS)
    rows = -(-len(windows) // columns)
    across, down = 1.06, 1.24
    axes = new_figure(max(columns * 1.2, 2), rows * 1.4 + 0.3).add_subplot()
    for place, (codeword, pixels) in enumerate(windows.items()):
        left, top = place % columns * across, place // columns * down
        height, width = np.array(pixels.shape[:2]) / max(pixels.shape[:2])
        axes.imshow(pixels, extent=(left, left + width, top + height, top), origin="upper")
        axes.text(left, top - 0.04, str(codeword), color=INK, fontsize=9)
    axes.set(xlim=(0, columns * across - 0.06), ylim=(rows * down - 0.24, -0.18))
    axes.set_axis_off()
    return axes
