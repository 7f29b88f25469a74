"""Why a part of a slide's region does not count towards its score."""

from enum import IntEnum


class Cause(IntEnum):
    """A patch's state, as held in int8 grids. Store entries hold these numbers."""

    OUTSIDE = -1  # not in the region at all
    USED = 0
    BLUR = 1
    INK = 2
    FOLD = 3
    GLASS = 4
    UNFAMILIAR = 5  # unlike all training tissue
    NOT_TUMOUR = 6

    @property
    def text(self) -> str:
        """As in `Evidence.left_out`: "blur", "not tumour", or "" for a patch that is used."""
        return "" if self is Cause.USED else self.name.lower().replace("_", " ")
