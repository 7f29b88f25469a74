"""The frame that every map has: a heading, the thumbnail, a legend and a scale bar."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from braffast.phrases import percent
from braffast.regions.causes import Cause
from braffast.report.per_slide.painting import HATCHING, hatch
from braffast.slides.level import Pixels
from braffast.slides.slide import Slide

# All in pixels. A small field is enlarged, so that it is not lost beside its legend.
_LEAST_SIDE = 480
_LEAST_WIDTH = 860
MARGIN = 16
LINE = 24
TEXT = 16
SWATCH = 18
_TITLE = 24
_KEY_WIDTH = 205
_KEYS_A_LINE = 4
INK = "#1f2933"
MUTED = "#5a6673"
_TISSUE = (225, 190, 215)

Key = tuple[Pixels, str]  # a swatch, and what it means


class Canvas:
    """A white picture, with its heading written and with room for the rest.

    Parameters
    ----------
    pixels
        The slide's thumbnail.
    heading
        A title and then paragraphs, or nothing.
    legend_height
        In pixels.

    Attributes
    ----------
    pixels
        The thumbnail to paint, which is enlarged if it was small.
    corner : (x, y)
        Where it goes.
    legend_top : int
    """

    def __init__(self, pixels: Pixels, heading: Sequence[str], legend_height: int) -> None:
        self.pixels = _enlarged(pixels)
        rows, columns = self.pixels.shape[:2]
        width = max(columns, _LEAST_WIDTH)
        lines = _wrapped(heading, width - 2 * MARGIN)
        top = sum(size + 8 for _, size in lines) + 2 * MARGIN if lines else 0
        self.corner = (width - columns) // 2, top
        self.legend_top = top + rows + MARGIN
        self.image = Image.new("RGB", (width, self.legend_top + legend_height + MARGIN), "white")
        y = MARGIN
        for text, size in lines:
            self.write(MARGIN, y, text, size=size, colour=INK if size == _TITLE else MUTED)
            y += size + 8

    def paste_bands(self, bands: Iterable[tuple[int, Pixels]]) -> None:
        """Put the painted thumbnail in its place. Each band comes after its first row's number."""
        left, top = self.corner
        for row, band in bands:
            self.image.paste(Image.fromarray(band), (left, top + row))

    def place(self, box: np.ndarray, slide: Slide) -> list[float]:
        """Turn a window's box on the slide into its left, top, right and bottom here."""
        rows, columns = self.pixels.shape[:2]
        scale = columns / slide.width, rows / slide.height
        return (box.reshape(2, 2)[:, ::-1] * scale + self.corner).ravel().tolist()

    def write(
        self,
        x: float,
        y: float,
        text: str,
        anchor: str = "la",
        *,
        size: int = TEXT,
        colour: str = INK,
    ) -> None:
        ImageDraw.Draw(self.image).text((x, y), text, colour, font(size), anchor)

    def list_keys(self, top: int, title: str, keys: Sequence[Key]) -> None:
        """Write a part of the legend, which takes `keys_height`."""
        if keys:
            self.write(MARGIN, top, title, colour=MUTED)
        for place, (swatch, text) in enumerate(keys):
            line, column = divmod(place, _KEYS_A_LINE)
            x = MARGIN + column * _KEY_WIDTH
            y = top + (1 + line) * LINE
            self.image.paste(Image.fromarray(swatch), (x, y))
            self.write(x + SWATCH + 6, y, text)

    def draw_scale_bar(self, top: int, slide: Slide) -> None:
        """Draw the longest round length that fits a fifth of the narrowest map."""
        mpp = slide.width * slide.mpp_yx[1] / self.pixels.shape[1]
        longest = _LEAST_WIDTH / 5 * mpp
        power = 10 ** math.floor(math.log10(longest))
        length = max(step * power for step in (1, 2, 5) if step * power <= longest)
        right = self.image.width - MARGIN
        bar = (right - round(length / mpp), top, right - 1, top + 4)
        ImageDraw.Draw(self.image).rectangle(bar, INK)
        self.write(right, top + 10, f"{length / 1000:g} mm", "ra")


def keys_height(keys: Sequence[Key]) -> int:
    if not keys:
        return 0
    return LINE * (1 + math.ceil(len(keys) / _KEYS_A_LINE)) + 8


def plain_swatch(colour: tuple[int, int, int]) -> Pixels:
    return np.full((SWATCH, SWATCH, 3), colour, np.uint8)


def hatched_keys(lost: dict[str, float]) -> list[Key]:
    """Return a key for each cause that has a share in `lost`."""
    causes: list[Cause] = [cause for cause in HATCHING if lost.get(cause.text)]
    keys = []
    for cause in causes:
        swatch = plain_swatch(_TISSUE)
        hatch(swatch, np.ones(swatch.shape[:2], bool), cause)
        keys.append((swatch, f"{cause.text} {percent(lost[cause.text])}"))
    return keys


def shortened(text: str, width: int, size: int = TEXT) -> str:
    """Return one line that fits. Its end is kept, which for a path is the file's name."""
    text = " ".join(text.encode(errors="replace").decode().split())[-width:]
    while (length := font(size).getlength(text)) > width:
        text = "..." + text[max(4, int(len(text) * (1 - width / length))) :]
    return text


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Return the system's font, since Pillow's own has no accented letters."""
    for name in ("DejaVuSans.ttf", "arial.ttf", "Arial.ttf"):
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def _enlarged(pixels: Pixels) -> Pixels:
    factor = _LEAST_SIDE / max(pixels.shape[:2])
    if factor <= 1:
        return pixels
    size = round(pixels.shape[1] * factor), round(pixels.shape[0] * factor)
    return np.asarray(Image.fromarray(pixels).resize(size))


def _wrapped(heading: Sequence[str], width: int) -> list[tuple[str, int]]:
    """Return each line of a heading, with its size."""
    if not heading:
        return []
    title, *paragraphs = heading
    lines = [(shortened(title, width, _TITLE), _TITLE)]
    for paragraph in filter(None, paragraphs):
        line = ""
        for word in paragraph.split():
            if line and font(TEXT).getlength(f"{line} {word}") > width:
                lines.append((line, TEXT))
                line = ""
            line = shortened(f"{line} {word}".strip(), width)
        lines.append((line, TEXT))
    return lines
