"""The map of a prediction: its evidence under its call, and over its colour bar."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from braffast.model.prediction import Prediction
from braffast.phrases import percent
from braffast.report.per_slide import words
from braffast.report.per_slide.canvas import (
    INK,
    LINE,
    MARGIN,
    MUTED,
    SWATCH,
    TEXT,
    Canvas,
    font,
    hatched_keys,
    keys_height,
    shortened,
)
from braffast.report.per_slide.painting import FULL_COLOUR_SCORE, centre_of, painted_bands, tinted
from braffast.slides.level import Pixels
from braffast.slides.slide import Slide

_BAR_WIDTH = 440  # in pixels


def evidence_map(
    pixels: Pixels,
    prediction: Prediction,
    slide: Slide,
    caption: str | None = None,
    numbered: Sequence[int] = (),
) -> Image.Image:
    """Paint a slide's thumbnail, and add a legend and a scale bar.

    With a `caption`, such as the slide's name, the call and that caption stand above it. Windows
    whose indices are `numbered` are framed, and counted from 1.
    """
    heading = [] if caption is None else _heading(prediction, caption)
    keys = hatched_keys(prediction.lost)
    canvas = Canvas(pixels, heading, 3 * LINE + keys_height(keys))
    canvas.paste_bands(painted_bands(canvas.pixels, prediction, slide))
    for number, window in enumerate(numbered, 1):
        _frame(canvas.image, canvas.place(prediction.evidence.boxes[window], slide), number)

    top = canvas.legend_top
    _colour_bar(canvas, top, prediction)
    canvas.draw_scale_bar(top + LINE, slide)
    canvas.list_keys(top + 3 * LINE + 8, "Left out, as a share of the region:", keys)
    return canvas.image


def _heading(prediction: Prediction, caption: str) -> list[str]:
    facts = [f"{name}: {value}." for name, value in words.figures(prediction)]
    facts.append(f"Usable: {percent(prediction.usable)} of the region.")
    why = f"No call: {prediction.reason}." if prediction.reason else ""
    return [words.headline(prediction), " ".join(facts), why, caption]


def _frame(image: Image.Image, box: list[float], number: int) -> None:
    left, top, right, bottom = box
    draw = ImageDraw.Draw(image)
    draw.rectangle((left - 1, top - 1, right, bottom), outline=INK, width=2)
    inside = right - left > 2 * TEXT
    place = (left + 4, top + 2) if inside else (min(right + 3, image.width - TEXT), top - 3)
    draw.text(place, str(number), INK, font(TEXT), stroke_width=2, stroke_fill="white")


def _colour_bar(canvas: Canvas, top: int, prediction: Prediction) -> None:
    """Draw the scale of window scores, with a mark at their mean."""
    left, right, centre = MARGIN, MARGIN + _BAR_WIDTH, centre_of(prediction)
    ramp = tinted(np.full((_BAR_WIDTH, 3), 220, np.uint8), np.linspace(-1, 1, _BAR_WIDTH))
    canvas.image.paste(Image.fromarray(np.tile(ramp, (SWATCH, 1, 1))), (left, top + LINE))
    for x, side, anchor in zip((left, right), words.sides(prediction), ("la", "ra"), strict=True):
        canvas.write(x, top, shortened(side, _BAR_WIDTH // 2 - MARGIN), anchor)
    for step, anchor in ((-1, "la"), (0, "ma"), (1, "ra")):
        x, score = (left + right + step * _BAR_WIDTH) // 2, centre + step * FULL_COLOUR_SCORE
        canvas.write(x, top + 2 * LINE, f"{score:.1f}", anchor, colour=MUTED)
    canvas.write(right + 10, top + LINE, "window score", colour=MUTED)
    if not math.isnan(prediction.score):
        offset = min(max((prediction.score - centre) / FULL_COLOUR_SCORE, -1), 1)
        x, y = round((left + right + offset * _BAR_WIDTH) / 2), top + LINE
        ImageDraw.Draw(canvas.image).rectangle((x - 1, y - 3, x + 1, y + SWATCH + 2), INK)
        canvas.write(right + 10, top + 2 * LINE - 4, "| is their mean", colour=MUTED)
