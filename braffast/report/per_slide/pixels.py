"""Small pictures cut from a slide, and their files."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from braffast.model.prediction import Evidence
from braffast.regions.thumbnail import view_for
from braffast.slides.level import Pixels
from braffast.slides.slide import Slide


def strongest_windows(
    evidence: Evidence, centre: float, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the windows that pull the score most above `centre`, and of those most below."""
    pull = np.where(evidence.weights > 0, (evidence.scores - centre) * evidence.weights, 0)
    order = np.argsort(pull, kind="stable")
    above, below = order[::-1][:count], order[:count]
    return above[pull[above] > 0], below[pull[below] < 0]


def cut_windows(
    slide: Slide, boxes: Sequence[Sequence[int]] | np.ndarray, side: int
) -> list[Pixels]:
    """The pixels in each of `Evidence.boxes`, all at one scale and at most about `side` long."""
    corners = np.reshape(boxes, (-1, 2, 2))
    if not len(corners):
        return []
    height, width = (corners[:, 1] - corners[:, 0]).max(0)
    view = view_for(slide, height, width, side)
    size = np.array([view.height, view.width])
    starts = np.minimum(np.rint(corners[:, 0] / view.scale), size - 1).astype(int)
    shapes = np.clip(np.rint(corners[:, 1] / view.scale), starts + 1, size).astype(int) - starts
    # From top to bottom, since some files can only be decoded that way.
    cut = {i: view.read(*starts[i], *shapes[i]) for i in np.argsort(starts[:, 0], kind="stable")}
    return [cut[index] for index in sorted(cut)]


def jpeg_uri(picture: Pixels | Image.Image) -> str:
    """A picture as the address of an ``<img>`` in a page that needs no other file."""
    file = io.BytesIO()
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    image.save(file, "JPEG", quality=85, subsampling=0)  # full chroma keeps thin lines' colour
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
