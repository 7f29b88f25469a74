"""A level made of tiles that decode independently."""

from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress

from braffast.kernels import PATCH
from braffast.slides.level import Level, Pixels, Shape, batches, covering, paste
from braffast.slides.source import damaged

EDGE_CACHE_PIXELS = 4 * 2**20
BATCH_PIXELS = 2**19
# Reads side by side that are not on the tile grid may share this many columns.
OVERLAP = 64


class TiledLevel(Level):
    """Tiles that a read uses only in part are kept a while, as the next read needs the rest."""

    keeps_edges = True

    def __init__(self, height: int, width: int, unit: Shape) -> None:
        super().__init__(height, width)
        self.unit = unit
        # No lock, so that a fork can never inherit a held one: each use is one atomic call.
        self._edges: OrderedDict[tuple[int, int], Pixels] = OrderedDict()

    @abstractmethod
    def decode(self, row: int, columns: list[int]) -> Iterable[Pixels]:
        """Give these tiles of one row of tiles, each in memory of its own."""

    def fill(self, out: Pixels, top: int, left: int) -> None:
        rows, columns = out.shape[:2]
        tall, wide = self.unit
        right = left + columns
        # Less than a patch is left at the far edges, and nobody comes back for that.
        more_right, more_below = right + PATCH <= self.width, top + rows + PATCH <= self.height
        shared_from = right - OVERLAP if right % wide and more_right else self.width
        for row in covering(top, rows, tall):
            row_is_cut = row * tall < top or (more_below and (row + 1) * tall > top + rows)
            for batch in batches(covering(left, columns, wide), BATCH_PIXELS // (tall * wide)):
                wanted = []
                for column in batch:
                    if (tile := self._edges.get((row, column))) is None:
                        wanted.append(column)
                    else:
                        paste(out, top, left, tile, row * tall, column * wide)
                if not wanted:
                    continue
                for column, tile in zip(wanted, self.decode(row, wanted), strict=True):
                    start = column * wide
                    paste(out, top, left, tile, row * tall, start)
                    if row_is_cut or start < left or min(start + wide, self.width) > shared_from:
                        self._keep(row, column, tile)

    def _keep(self, row: int, column: int, tile: Pixels) -> None:
        self._edges[row, column] = tile
        capacity = min(max(EDGE_CACHE_PIXELS // (self.unit[0] * self.unit[1]), 1), 4096)
        with suppress(KeyError):  # another thread emptied it first
            while len(self._edges) > capacity:
                self._edges.popitem(last=False)

    def close(self) -> None:
        self._edges.clear()


class WholeLevel(Level):
    """An image that is decoded in one go, on first use."""

    def __init__(self, shape: Shape, decode: Callable[[], Pixels]) -> None:
        super().__init__(*shape)
        self._decode = decode
        self._pixels: Pixels | None = None

    def fill(self, out: Pixels, top: int, left: int) -> None:
        pixels = self._pixels
        if pixels is None:
            pixels = self._decode()
            if pixels.shape[:2] != (self.height, self.width):
                raise damaged("its size is not the one that it states")
            self._pixels = pixels
        paste(out, top, left, pixels, 0, 0)

    def close(self) -> None:
        self._pixels = None
