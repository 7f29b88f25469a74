"""What every vector format is read into."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# (n, 2): x and y in full-resolution pixels.
Ring = NDArray[np.float64]

ELLIPSE_VERTICES = 256  # the area falls short by 0.01%


@dataclass(frozen=True)
class Shape:
    """One closed shape as it was drawn."""

    rings: list[Ring]  # the outer line, then its holes
    label: str = ""  # the class
    titles: tuple[str, ...] = ()  # free text, which may or may not be meant as a class
    layer: int = 0
    negative: bool = False  # cut out of its layer
    cell: bool = False


def rectangle(corners: Ring) -> Ring:
    """The upright rectangle around `corners`."""
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def ellipse(corners: Ring) -> Ring:
    """The ellipse that fills the upright rectangle around `corners`."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_VERTICES, endpoint=False)
    return (low + high) / 2 + (high - low) / 2 * np.column_stack([np.cos(angles), np.sin(angles)])
