"""What every vector format is read into, and how large an outline may be."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from braffast.errors import BraffastError

# (n, 2): x and y in full-resolution pixels.
Ring = NDArray[np.float64]

ELLIPSE_VERTICES = 256  # the area falls short by 0.01%
# docs/outlines.md states these.
MAX_FILE_BYTES = 100_000_000
MAX_VERTICES = 1_000_000
MAX_RINGS = 50_000
MAX_CROSSINGS = 20_000
MAX_NESTING = 32
MAX_COORDINATE = 1e9
MAX_MASK_PIXELS = 50_000_000_000


@dataclass(frozen=True)
class Shape:
    """One closed shape as it was drawn."""

    rings: list[Ring]  # the outer line, then its holes
    label: str = ""  # the class
    titles: tuple[str, ...] = ()  # free text, which may or may not be meant as a class
    layer: int = 0
    negative: bool = False  # cut out of its layer
    cell: bool = False
    colour: str = ""  # "#00ff00", of a layer with no name, where it stands for the class

    @property
    def names(self) -> tuple[str, ...]:
        """Its class, or failing that its titles."""
        return (self.label,) if self.label else tuple(filter(None, self.titles))


def check_limit(count: float, limit: int, what: str) -> None:
    """Refuse an outline that has more than `limit` of `what`."""
    if count > limit:
        raise BraffastError(
            f"the outline is over the limit of {limit:,} {what}. "
            "Save only the tumour regions, without cell detections, or simplify them."
        )


def rectangle(corners: Ring) -> Ring:
    """The upright rectangle around `corners`."""
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def ellipse(corners: Ring) -> Ring:
    """The ellipse that fills the upright rectangle around `corners`."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_VERTICES, endpoint=False)
    return (low + high) / 2 + (high - low) / 2 * np.column_stack([np.cos(angles), np.sin(angles)])
