"""A painted thumbnail under its call, and over its legend and scale bar."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from braffast.model.prediction import Prediction
from braffast.phrases import percent
from braffast.report.per_slide import words
from braffast.report.per_slide.painting import (
    FULL_COLOUR_SCORE,
    HATCHING,
    centre_of,
    hatch,
    painted_bands,
    tinted,
)
from braffast.slides.level import Pixels
from braffast.slides.slide import Slide

# All in pixels. A small field is enlarged, so that it is not lost beside its legend.
_LEAST_SIDE, _LEAST_WIDTH = 480, 860
_MARGIN, _LINE, _TEXT, _TITLE = 16, 24, 16, 24
_BAR_WIDTH, _SWATCH, _CAUSE_WIDTH, _CAUSES_A_LINE = 440, 18, 205, 4
_INK, _MUTED, _TISSUE = "#1f2933", "#5a6673", (225, 190, 215)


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
    if (factor := _LEAST_SIDE / max(pixels.shape[:2])) > 1:
        shape = round(pixels.shape[1] * factor), round(pixels.shape[0] * factor)
        pixels = np.asarray(Image.fromarray(pixels).resize(shape))
    rows, columns = pixels.shape[:2]
    width = max(columns, _LEAST_WIDTH)
    lines = [] if caption is None else _heading(prediction, caption, width - 2 * _MARGIN)
    top = sum(size + 8 for _, size in lines) + 2 * _MARGIN * bool(lines)
    causes = [cause for cause in HATCHING if prediction.lost.get(cause.text)]
    cause_lines = math.ceil(len(causes) / _CAUSES_A_LINE)
    height = top + rows + 2 * _MARGIN + _LINE * (3 + cause_lines + bool(causes)) + 8 * bool(causes)
    image = Image.new("RGB", (width, height), "white")
    corner = (width - columns) // 2, top
    for row, band in painted_bands(pixels, prediction, slide):
        image.paste(Image.fromarray(band), (corner[0], top + row))
    for number, window in enumerate(numbered, 1):
        box = prediction.evidence.boxes[window].reshape(2, 2)[:, ::-1]
        _frame(image, box * (columns / slide.width, rows / slide.height) + corner, number)

    y = _MARGIN
    for text, size in lines:
        _write(image, _MARGIN, y, text, size=size, colour=_INK if size == _TITLE else _MUTED)
        y += size + 8
    y = top + rows + _MARGIN
    _colour_bar(image, y, prediction)
    _scale_bar(image, y + _LINE, slide.width * slide.mpp_yx[1] / columns)
    y += 3 * _LINE + 8
    if causes:
        _write(image, _MARGIN, y, "Left out, as a share of the region:", colour=_MUTED)
    for place, cause in enumerate(causes):
        line, column = divmod(place, _CAUSES_A_LINE)
        left, down = _MARGIN + column * _CAUSE_WIDTH, y + (1 + line) * _LINE
        swatch = np.full((_SWATCH, _SWATCH, 3), _TISSUE, np.uint8)
        hatch(swatch, np.ones(swatch.shape[:2], bool), cause)
        image.paste(Image.fromarray(swatch), (left, down))
        share = percent(prediction.lost[cause.text])
        _write(image, left + _SWATCH + 6, down, f"{cause.text} {share}")
    return image


def _heading(prediction: Prediction, caption: str, width: int) -> list[tuple[str, int]]:
    facts = [f"{name}: {value}." for name, value in words.figures(prediction)]
    facts.append(f"Usable: {percent(prediction.usable)} of the region.")
    why = f"No call: {prediction.reason}." if prediction.reason else ""
    lines = [(_shortened(words.headline(prediction), width, _TITLE), _TITLE)]
    for paragraph in filter(None, (" ".join(facts), why, caption)):
        line = ""
        for word in paragraph.split():
            if line and _font(_TEXT).getlength(f"{line} {word}") > width:
                lines.append((line, _TEXT))
                line = ""
            line = _shortened(f"{line} {word}".strip(), width)
        lines.append((line, _TEXT))
    return lines


def _frame(image: Image.Image, box: np.ndarray, number: int) -> None:
    (left, top), (right, bottom) = box.tolist()
    draw = ImageDraw.Draw(image)
    draw.rectangle((left - 1, top - 1, right, bottom), outline=_INK, width=2)
    inside = right - left > 2 * _TEXT
    place = (left + 4, top + 2) if inside else (min(right + 3, image.width - _TEXT), top - 3)
    draw.text(place, str(number), _INK, _font(_TEXT), stroke_width=2, stroke_fill="white")


def _colour_bar(image: Image.Image, top: int, prediction: Prediction) -> None:
    """The scale of window scores, with a mark at their mean."""
    left, right, centre = _MARGIN, _MARGIN + _BAR_WIDTH, centre_of(prediction)
    ramp = tinted(np.full((_BAR_WIDTH, 3), 220, np.uint8), np.linspace(-1, 1, _BAR_WIDTH))
    image.paste(Image.fromarray(np.tile(ramp, (_SWATCH, 1, 1))), (left, top + _LINE))
    for x, side, anchor in zip((left, right), words.sides(prediction), ("la", "ra"), strict=True):
        _write(image, x, top, _shortened(side, _BAR_WIDTH // 2 - _MARGIN), anchor)
    for step, anchor in ((-1, "la"), (0, "ma"), (1, "ra")):
        x, score = (left + right + step * _BAR_WIDTH) // 2, centre + step * FULL_COLOUR_SCORE
        _write(image, x, top + 2 * _LINE, f"{score:.1f}", anchor, colour=_MUTED)
    _write(image, right + 10, top + _LINE, "window score", colour=_MUTED)
    if not math.isnan(prediction.score):
        offset = min(max((prediction.score - centre) / FULL_COLOUR_SCORE, -1), 1)
        x, y = round((left + right + offset * _BAR_WIDTH) / 2), top + _LINE
        ImageDraw.Draw(image).rectangle((x - 1, y - 3, x + 1, y + _SWATCH + 2), _INK)
        _write(image, right + 10, top + 2 * _LINE - 4, "| is their mean", colour=_MUTED)


def _scale_bar(image: Image.Image, top: int, mpp: float) -> None:
    """The longest round length that fits a fifth of the narrowest map."""
    longest = _LEAST_WIDTH / 5 * mpp
    power = 10 ** math.floor(math.log10(longest))
    length = max(step * power for step in (1, 2, 5) if step * power <= longest)
    right = image.width - _MARGIN
    ImageDraw.Draw(image).rectangle((right - round(length / mpp), top, right - 1, top + 4), _INK)
    _write(image, right, top + 10, f"{length / 1000:g} mm", "ra")


def _shortened(text: str, width: int, size: int = _TEXT) -> str:
    """One line that fits. Its end is kept, which for a path is the file's name."""
    text = " ".join(text.encode(errors="replace").decode().split())[-width:]
    while (length := _font(size).getlength(text)) > width:
        text = "..." + text[max(4, int(len(text) * (1 - width / length))) :]
    return text


def _write(
    image: Image.Image,
    x: float,
    y: float,
    text: str,
    anchor: str = "la",
    *,
    size: int = _TEXT,
    colour: str = _INK,
) -> None:
    ImageDraw.Draw(image).text((x, y), text, colour, _font(size), anchor)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """The system's, since Pillow's own has no accented letters."""
    for name in ("DejaVuSans.ttf", "arial.ttf", "Arial.ttf"):
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)
