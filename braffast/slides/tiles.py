"""A level made of tiles that decode independently."""

from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from itertools import islice, product

from braffast.kernels import PATCH
from braffast.slides.level import Level, Pixels, Size, covering, halved, paste

Place = tuple[int, int]  # a tile's row and column

MOST_EDGE_TILES = 4096  # tiny tiles cost more as Python objects than as pixels
# Tiles go to a decoder in batches, which share the cost of calling it.
BATCH_PIXELS = 2**18
# Reads side by side that are not on the tile grid may share this many columns.
OVERLAP = 64


class TiledLevel(Level):
    """Tiles that a read uses only in part are kept a while, as the next read needs the rest."""

    keeps_edges = True
    #: Whether `decode` heeds `halvings`, which is how often this level's sides were halved.
    reducible, halvings = False, 0

    def __init__(self, height: int, width: int, unit: Size) -> None:
        super().__init__(height, width)
        self.unit = unit
        # No lock, so that a fork can never inherit a held one: each use is one atomic call.
        self._edges: OrderedDict[tuple[int, int, int], Pixels] = OrderedDict()

    @abstractmethod
    def decode(self, places: list[Place]) -> Iterable[Pixels]:
        """Give these tiles, which come in reading order, each in memory of its own."""

    def reduced(self, halvings: int) -> Level | None:
        if not self.reducible or any(side % 2**halvings for side in self.unit):
            return None
        level = copy(self)
        level.height, level.width = halved((self.height, self.width), halvings)
        level.unit, level.halvings = halved(self.unit, halvings), halvings
        level.edge_bytes, level.scratch_bytes = self.edge_bytes // 2, self.scratch_bytes // 2
        return level

    def fill(self, out: Pixels, top: int, left: int) -> None:
        rows, columns = out.shape[:2]
        tall, wide = self.unit
        right = left + columns
        # Less than a patch is left at the far edges, and nobody comes back for that.
        more_right, more_below = right + PATCH <= self.width, top + rows + PATCH <= self.height
        shared_from = (
            right - OVERLAP * (not self.halvings) if right % wide and more_right else self.width
        )
        places = product(covering(top, rows, tall), covering(left, columns, wide))
        at_once = max(BATCH_PIXELS // (tall * wide), 1)
        while batch := list(islice(places, at_once)):
            found = {place: self._edges.get((*place, self.halvings)) for place in batch}
            wanted = [place for place, tile in found.items() if tile is None]
            decoded = iter(self.decode(wanted) if wanted else ())
            for (row, column), kept in found.items():
                tile, y, x = next(decoded) if kept is None else kept, row * tall, column * wide
                paste(out, top, left, tile, y, x)
                cut_below = more_below and y + tall > top + rows
                more_needed = cut_below or min(x + wide, self.width) > shared_from
                # On another thread, the read above or to the left may be yet to come.
                if more_needed or (kept is None and (y < top or x < left)):
                    self._keep(row, column, tile)
                elif kept is not None and (y >= top or x >= left):
                    self._edges.pop((row, column, self.halvings), None)

    def _keep(self, row: int, column: int, tile: Pixels) -> None:
        self._edges[row, column, self.halvings] = tile
        room = self.edge_bytes // (3 * self.unit[0] * self.unit[1])
        capacity = min(max(room, 1), MOST_EDGE_TILES)
        with suppress(KeyError):  # another thread emptied it first
            while len(self._edges) > capacity:
                self._edges.popitem(last=False)

    def close(self) -> None:
        self._edges.clear()
