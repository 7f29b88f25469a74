"""A slide at one resolution, read by rectangles."""

import math
import operator

import numpy as np

from braffast.errors import BraffastError
from braffast.kernels import PATCH, shrink_area
from braffast.kernels.threads import stop_if_abandoned
from braffast.slides.file import naming
from braffast.slides.level import Level, Pair, Pixels, Size, batches
from braffast.stopwatch import Stopwatch

# Enough that the Python around a block costs little beside its pixels.
BLOCK_PIXELS = 3 * 2**19
# The side of the default recipe's windows, which a block does not cut.
BLOCK_STEP = 4 * PATCH
# Level pixels held at a time while shrinking.
BAND_PIXELS = 2**20
# A taller block would push its edge tiles out of the level's cache before they are used again.
TALLEST_SOURCE = 3072
# Of blocks of whole tiles. Squarish ones waste least where they are trimmed to the tissue.
USUAL_WIDTH = 1024
MAX_READ_PIXELS = 2**31


class View:
    """A slide at one resolution. Get one from `Slide.view`.

    Attributes
    ----------
    height, width : int
    scale : (float, float)
        Full-resolution pixels per pixel of this view, down and across.
    mpp : float
        The resolution that results, in µm per pixel.
    level : int
        The index of the pyramid level that is decoded.
    shrink : (float, float)
        Pixels of that level per pixel of this view.
    block_shape : (int, int)
        The grid of reads that is cheapest, taken row by row. Multiples of 128.
    sequential : bool
        Whether reads are cheap only from top to bottom. Blocks are then as wide as the view,
        and a read may start up to 32 rows above the end of the one before.
    stopwatch : Stopwatch
        Counts the time spent resampling. A caller may put its own here.
    """

    def __init__(
        self,
        name: str,
        source: Level,
        level: int,
        shrink: Pair,
        base_mpp: Pair,
        reduced: Level | None = None,
    ) -> None:
        self._name, self._source = name, source
        # The level whose pixels are this view's own, if there is one.
        self._direct = source if shrink == (1, 1) else reduced
        self.level, self.shrink = level, shrink
        self.height = max(round(source.height / shrink[0]), 1)
        self.width = max(round(source.width / shrink[1]), 1)
        self.scale = (source.downsample[0] * shrink[0], source.downsample[1] * shrink[1])
        self.mpp = (base_mpp[0] * self.scale[0] + base_mpp[1] * self.scale[1]) / 2
        self.sequential = source.sequential
        self.block_shape = self.cheapest_block(BLOCK_PIXELS)
        self.stopwatch = Stopwatch()
        self._tail: tuple[int, int, Pixels] | None = None

    def read(self, top: int, left: int, rows: int, columns: int) -> Pixels:
        """Read a rectangle, given in this view's pixels. Safe from many threads.

        Returns
        -------
        uint8 array of shape (rows, columns, 3)
            A new array. A pixel's value does not depend on the rectangle that it is read in.
        """
        top, left, rows, columns = checked_rectangle(
            self._name, (top, left, rows, columns), (self.height, self.width)
        )
        stop_if_abandoned()
        out = self._allocate(rows, columns)
        if out.size:
            with naming(self._name):
                if self.sequential:
                    self._fill_in_order(out, top, left)
                else:
                    self._fill(out, top, left)
        return out

    def source_of(self, top: int, left: int, rows: int, columns: int) -> tuple[int, int, int, int]:
        """The rectangle of the level from which a rectangle of this view is made."""
        first, last = _span(top, rows, self.shrink[0], self._source.height)
        start, stop = _span(left, columns, self.shrink[1], self._source.width)
        return first, start, last - first, stop - start

    @property
    def unit(self) -> Pair:
        """The sides of the smallest rectangle that can be decoded alone, in this view's pixels."""
        return self._source.unit[0] / self.shrink[0], self._source.unit[1] / self.shrink[1]

    def _allocate(self, rows: int, columns: int) -> Pixels:
        try:
            if rows * columns > MAX_READ_PIXELS:
                raise MemoryError
            return np.empty((rows, columns, 3), np.uint8)
        except MemoryError:
            raise BraffastError(
                f"{self._name}: {columns:,} × {rows:,} px is too large for one array. "
                "Read a region, or strip by strip."
            ) from None

    def _fill_in_order(self, out: Pixels, top: int, left: int) -> None:
        """Serve the overlap with the last read from its kept rows, not by starting again."""
        known = 0
        if tail := self._tail:
            tail_top, tail_left, pixels = tail
            start = left - tail_left
            if top >= tail_top and 0 <= start <= pixels.shape[1] - out.shape[1]:
                shared = pixels[top - tail_top :, start : start + out.shape[1]][: len(out)]
                known = len(shared)
                out[:known] = shared
        if known < len(out):
            self._fill(out[known:], top + known, left)
            self._tail = (top + max(len(out) - PATCH, 0), left, out[-PATCH:].copy())

    def _fill(self, out: Pixels, top: int, left: int) -> None:
        if self._direct:
            self._direct.fill(out, top, left)
            return
        columns = range(out.shape[1])
        band_rows = self._source.unit[0] + self.shrink[0]
        widest = max(BAND_PIXELS / band_rows, 4 * self._source.unit[1]) / self.shrink[1]
        parts = 1 if self.sequential else math.ceil(len(columns) / max(widest, 1))
        for part in batches(columns, math.ceil(len(columns) / parts)):
            self._shrink_by_bands(out[:, part.start : part.stop], top, left + part.start)

    def _shrink_by_bands(self, out: Pixels, top: int, left: int) -> None:
        """Walk down the level in whole units, carrying over the rows of an unfinished pixel."""
        source, (down, across) = self._source, self.shrink
        first, last = _span(top, len(out), down, source.height)
        start, stop = _span(left, out.shape[1], across, source.width)
        unit = source.unit[0]
        step = max(BAND_PIXELS // (stop - start) // unit, 1) * unit
        band = self._allocate(min(step + math.ceil(down) + 1, last - first), stop - start)
        done, reached = 0, first
        while reached < last:
            stop_if_abandoned()
            end = min(reached // unit * unit + step, last)
            source.fill(band[reached - first : end - first], reached, start)
            reached = end
            ready = len(out) if end == last else math.floor(end / down) - top
            if end < last and (top + ready) * down > end:  # the division rounded up
                ready -= 1
            if ready > done:
                held, part = band[: end - first], out[done:ready]
                with self.stopwatch.stage("resampling"):
                    shrink_area(held, (first, start), self.shrink, part, (top + done, left))
                done, needed = ready, min(math.floor((top + ready) * down), end)
                band[: end - needed] = held[needed - first :]
                first = needed

    def cheapest_block(self, pixels: int, step: int = BLOCK_STEP) -> Size:
        """The shape of reads of about so many pixels that decodes least twice, in whole steps."""
        source = self._direct or self._source
        tall, wide = source.unit
        full_width = _round_up(self.width, step)
        row_step, column_step = math.lcm(tall, step), math.lcm(wide, step)
        if self.sequential or wide >= source.width:
            columns = full_width
            if not self._direct or row_step * columns > pixels:
                row_step = step
        elif self._direct and row_step * column_step <= pixels:
            # Blocks of whole units decode nothing twice.
            widest = min(max(USUAL_WIDTH, column_step), pixels // row_step)
            columns = min(_round_down(widest, column_step), full_width)
        elif self._direct and source.keeps_edges and row_step * 2 * step <= pixels:
            # Nor do those of whole rows of units, where the units at their sides are kept.
            columns = min(_round_down(pixels // row_step, step), full_width)
        else:
            # Units on a block's edge are decoded twice, least so if it has their proportions.
            # Where those at the sides are kept, only the top and bottom cost.
            row_step, rows = step, math.sqrt(pixels * tall / wide)
            if source.keeps_edges:
                rows = min(1.5 * rows, TALLEST_SOURCE / (1 if self._direct else self.shrink[0]))
            rows = _round_up(math.ceil(rows), step)
            columns = min(_round_down(pixels // rows, step), full_width)
        return min(_round_down(pixels // columns, row_step), _round_up(self.height, step)), columns

    def shared_bytes(self, columns: int) -> int:
        """The room for the tiles that blocks this wide cut, which are kept for the block beside."""
        source = self._direct or self._source
        cuts = not self._direct or columns % source.unit[1] > 0
        return source.edge_bytes * (source.keeps_edges and cuts)

    def scratch_bytes(self, pixels: int = BLOCK_PIXELS) -> int:
        """What a thread holds while it reads so many pixels, besides the result."""
        source = self._direct or self._source
        band = min(BAND_PIXELS, math.ceil(pixels * math.prod(self.shrink)))
        band = 3 * max(band, self.sequential * source.width * math.ceil(self.shrink[0] + 2))
        return source.scratch_bytes + (0 if self._direct else band)


def checked_rectangle(name: str, rectangle: object, shape: Size) -> tuple[int, int, int, int]:
    try:
        top, left, rows, columns = map(operator.index, rectangle)  # type: ignore[call-overload]
        if min(top, left, rows, columns, shape[0] - top - rows, shape[1] - left - columns) >= 0:
            return top, left, rows, columns
    except (TypeError, ValueError):
        pass
    raise BraffastError(
        f"{name}: a region must be four whole numbers (top, left, rows, columns) that lie inside "
        f"the image's {shape[0]} rows and {shape[1]} columns, not {rectangle!r}."
    )


def _span(start: int, length: int, factor: float, limit: int) -> tuple[int, int]:
    return math.floor(start * factor), min(math.ceil((start + length) * factor), limit)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def _round_down(value: int, step: int) -> int:
    return max(value // step, 1) * step
