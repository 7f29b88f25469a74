"""What every format's reader gives: a pyramid of levels that fill rectangles with RGB."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from braffast.slides.file import UnreadableError, damaged

Pixels = NDArray[np.uint8]
Pair = tuple[float, float]
Size = tuple[int, int]

BACKGROUND = 255
MAX_SIDE = 2_000_000
MAX_PIXELS = 250 * 10**9
# A piece of at most this many pixels is decoded in one go; a larger one is streamed.
SMALL_PIXELS = 4 * 2**20


class Level(ABC):
    """One resolution of a slide.

    Attributes
    ----------
    height, width : int
    downsample : (float, float)
        Full-resolution pixels per pixel of this level, down and across.
    """

    downsample: Pair = (1.0, 1.0)
    #: The smallest rectangle that can be decoded alone.
    unit: Size = (1, 1)
    #: Cheap only from top to bottom.
    sequential = False
    #: Units cut by one read are kept for the read beside it, in so much room.
    keeps_edges = False
    edge_bytes = 9 * 2**20
    #: The reader resamples this level, which blurs texture: good for overviews only.
    interpolated = False
    #: What a thread holds while it fills, besides the pixels that it was asked for.
    scratch_bytes = 2**20

    def __init__(self, height: int, width: int) -> None:
        if height < 1 or width < 1:
            raise damaged(f"it holds an image of {width} × {height} px")
        if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
            raise UnreadableError(
                f"{width:,} × {height:,} px is past the limit of {MAX_SIDE:,} px a side and "
                f"{MAX_PIXELS // 10**9} gigapixels. If the size is true, export a part of it."
            )
        self.height, self.width = height, width

    @abstractmethod
    def fill(self, out: Pixels, top: int, left: int) -> None:
        """Fill `out` with the pixels from (top, left), all of which lie inside the level."""

    def reduced(self, halvings: int) -> "Level | None":
        """This level with its sides halved 1 to 3 times, if its decoder can save time by that."""
        return None

    def cost_as(self, *sources: "Level") -> None:
        """Take on what it costs to read the levels that this one is made from."""
        self.unit, self.keeps_edges = sources[0].unit, sources[0].keeps_edges
        self.sequential = any(source.sequential for source in sources)
        self.scratch_bytes = max(source.scratch_bytes for source in sources)

    def close(self) -> None:  # noqa: B027
        """Let go of decoded pixels and library handles."""

    def __repr__(self) -> str:
        return f"Level(height={self.height}, width={self.width}, downsample={self.downsample})"


class ArrayLevel(Level):
    """Pixels that are already in memory."""

    def __init__(self, pixels: Pixels) -> None:
        super().__init__(*pixels.shape[:2])
        self._pixels = pixels

    def fill(self, out: Pixels, top: int, left: int) -> None:
        paste(out, top, left, self._pixels, 0, 0)


class Scene(NamedTuple):
    """One of a file's scanned regions, and where it lies in full-resolution pixels."""

    name: str
    left: int
    top: int
    width: int
    height: int


@dataclass
class Pyramid:
    """A slide as its file states it. `mpp` is (y, x) and has not yet been judged."""

    format: str
    levels: list[Level]
    mpp: Pair | None = None
    unsuitable: str | None = None
    centre_offset_nm: Pair | None = None
    bounds_origin: tuple[int, int] = (0, 0)
    bounds: tuple[int, int, int, int] | None = None
    scenes: tuple[Scene, ...] = ()
    #: Why the resolution that the file states was set aside.
    mpp_doubt: str | None = None
    #: Release 0.1 read other pixels from this file, so what it stored must not be used.
    revised: bool = False


def stack_levels(base: Level, smaller: list[Level]) -> list[Level]:
    """Give `base`, then those of `smaller` that show the same field, with their downsamples."""
    levels = [base]
    for level in sorted(smaller, key=lambda level: -level.width):
        downsample = true_downsample((base.height, base.width), (level.height, level.width))
        if downsample and level.width < levels[-1].width and min(downsample) > 1:
            level.downsample = downsample
            levels.append(level)
    return levels


def true_downsample(base: Size, reduced: Size) -> Pair | None:
    """Find the factor between two sizes, undoing the rounding of the smaller one.

    None means that the shapes differ, so that the smaller is some other picture.
    """
    ratio = max(base) / max(reduced)
    for factor in (2.0 ** round(math.log2(ratio)), float(round(ratio))):
        if factor >= 1 and all(abs(b / factor - r) < 1 for b, r in zip(base, reduced, strict=True)):
            return factor, factor
    if all(abs(b / ratio - r) < 2 for b, r in zip(base, reduced, strict=True)):
        return base[0] / reduced[0], base[1] / reduced[1]
    return None


def halved(shape: Size, halvings: int) -> Size:
    """Rounded up, as decoders do."""
    return -(-shape[0] >> halvings), -(-shape[1] >> halvings)


def covering(start: int, length: int, unit: int) -> range:
    """The indices of the units that an interval touches."""
    return range(start // unit, (start + length - 1) // unit + 1)


def batches(indices: range, size: int) -> Iterator[range]:
    size = max(size, 1)
    return (indices[start : start + size] for start in range(0, len(indices), size))


def paste(out: Pixels, top: int, left: int, piece: Pixels, piece_top: int, piece_left: int) -> None:
    """Copy what `piece` shares with `out`; each is given with its place in the level."""
    down, across = piece_top - top, piece_left - left
    piece = piece[max(-down, 0) :, max(-across, 0) :]
    out = out[max(down, 0) :, max(across, 0) :]
    rows, columns = min(len(out), len(piece)), min(out.shape[1], piece.shape[1])
    out[:rows, :columns] = piece[:rows, :columns]
