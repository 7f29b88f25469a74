"""Where a slide shows a model's positive and negative codewords, as a picture and for QuPath."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from braffast.errors import BraffastError
from braffast.files import PathLike, atomic_write
from braffast.kernels import PATCH
from braffast.slides.slide import Slide, open_slide

if TYPE_CHECKING:
    from braffast.model.model import Model, Prediction, WindowMap

# Okabe and Ito's orange and blue: apart for colour-blind readers, and both apart from H&E.
POSITIVE_COLOUR = (230, 159, 0)
NEGATIVE_COLOUR = (0, 114, 178)
MAP_SIDE = 1200
_TINT = 0.62


def write_maps(
    prediction: Prediction,
    model: Model,
    slide_path: PathLike,
    folder: PathLike,
    *,
    name: str | None = None,
    mpp: float | None = None,
    force_mpp: bool = False,
) -> tuple[Path, Path]:
    """Write a slide's map as ``NAME.map.png`` and ``NAME.map.geojson``.

    Parameters
    ----------
    prediction, model
        What `model` said of the slide.
    slide_path, mpp, force_mpp
        The slide, as it was given to the model.
    folder
        Where the files go. Their names are never taken for a slide's outline.
    name
        By default the slide's file name.

    Returns
    -------
    The two paths.
    """
    windows = prediction.windows
    lean = patch_lean(windows, model.codeword_signs)
    with open_slide(slide_path, mpp, force_mpp=force_mpp) as slide:
        name = name or Path(slide_path).name
        patches = np.array([slide.height, slide.width]) / windows.scale / PATCH
        if (np.abs(patches - lean.shape) > 1.1).any():
            raise BraffastError(f"{slide_path}: the prediction is of another slide.")
        picture = encode(paint(thumbnail(slide, MAP_SIDE), lean, windows, slide), ".png")
        shapes = json.dumps(_features(lean, windows, model, slide), separators=(",", ":"))
    paths = Path(folder, f"{name}.map.png"), Path(folder, f"{name}.map.geojson")
    for path, content in zip(paths, (picture, shapes.encode()), strict=True):
        with atomic_write(path) as file:
            file.write(content)
    return paths


def patch_lean(windows: WindowMap, signs: NDArray[np.int8]) -> NDArray[np.float32]:
    """Give each kept patch the mean sign, from -1 to 1, of the windows that cover it."""
    used = windows.codes >= 0
    votes = np.where(used, signs[windows.codes], 0)
    covering = np.maximum(_sum_over_patches(used, windows), 1)
    return np.divide(_sum_over_patches(votes, windows), covering, dtype=np.float32) * windows.kept


def _sum_over_patches(values: NDArray, windows: WindowMap) -> NDArray[np.int32]:
    for patches in windows.kept.shape:
        spread = np.zeros((patches, values.shape[1]), np.int32)
        for offset in range(windows.size):
            covered = spread[offset :: windows.stride][: len(values)]
            covered += values[: len(covered)]
        values = spread.T
    return values


def thumbnail(slide: Slide, side: int) -> NDArray[np.uint8]:
    """Give the whole slide with its longer side near `side` pixels, never enlarged."""
    mpp_y, mpp_x = slide.mpp_yx
    mpp = max(slide.height * mpp_y / side, slide.width * mpp_x / side, mpp_y, mpp_x)
    view = slide.view(mpp, exact=True)
    pixels = np.empty((view.height, view.width, 3), np.uint8)
    rows, columns = view.block_shape
    for top in range(0, view.height, rows):
        for left in range(0, view.width, columns):
            block = pixels[top : top + rows, left : left + columns]
            block[:] = view.read(top, left, *block.shape[:2])
    return pixels


def paint(
    pixels: NDArray[np.uint8], lean: NDArray[np.float32], windows: WindowMap, slide: Slide
) -> NDArray[np.uint8]:
    """Give a thumbnail in grey, each patch tinted as strongly as it leans."""
    rows, columns = (
        np.minimum((np.arange(count) + 0.5) * full / count // (PATCH * scale), patches).astype(int)
        for count, full, scale, patches in zip(
            pixels.shape[:2], (slide.height, slide.width), windows.scale, lean.shape, strict=True
        )
    )
    # The added row and column stand for the margin that no whole patch covers.
    lean = np.pad(lean, (0, 1))
    colours = np.array([NEGATIVE_COLOUR, POSITIVE_COLOUR], np.float32) / 255
    painted = np.empty_like(pixels)
    for line, source, row in zip(painted, pixels, rows, strict=True):
        here = lean[row, columns]
        tint = _TINT * np.abs(here)[:, None]
        grey = 65 + source.mean(axis=1, keepdims=True) * (190 / 255)
        # Multiplying, like a stain, keeps the tissue's contrast under the colour.
        line[:] = np.rint(grey * (1 - tint + colours[(here > 0).astype(int)] * tint))
    return painted


def encode(pixels: NDArray[np.uint8], suffix: str) -> bytes:
    """Give an image as the bytes of a file. `suffix` is libvips's, such as ``.jpg[Q=80]``."""
    import pyvips

    return bytes(pyvips.Image.new_from_array(pixels, interpretation="srgb").write_to_buffer(suffix))


def _features(
    lean: NDArray[np.float32], windows: WindowMap, model: Model, slide: Slide
) -> dict[str, object]:
    """Give one QuPath annotation for each sign, its patches merged into polygons."""
    import shapely

    patch_xy = PATCH * np.array(windows.scale[::-1])
    # QuPath counts from the corner of the scanned bounds, where a format has them.
    origin = np.array(slide.bounds_origin)
    features = []
    for where, sense, class_name, colour in (
        (lean > 0, "positive", model.positive, POSITIVE_COLOUR),
        (lean < 0, "negative", model.negative, NEGATIVE_COLOUR),
    ):
        if not where.any():
            continue
        merged = shapely.simplify(shapely.union_all(shapely.box(*_rectangles(where))), 0)
        placed = shapely.transform(merged, lambda xy: np.round(xy * patch_xy - origin, 1))
        properties = {
            "objectType": "annotation",
            "name": f"Commoner in {class_name}",
            "classification": {"name": f"braffast {sense}", "color": colour},
            "isLocked": True,
        }
        features.append(
            {"type": "Feature", "geometry": placed.__geo_interface__, "properties": properties}
        )
    return {"type": "FeatureCollection", "features": features}


def _rectangles(where: NDArray[np.bool_]) -> tuple[NDArray[np.intp], ...]:
    """Cover a mask by its rows' runs, equal ones stacked: lefts, tops, rights and bottoms."""
    rows, edges = np.nonzero(np.diff(where, axis=1, prepend=False, append=False))
    runs = np.array([rows[::2], edges[::2], edges[1::2]])
    row, left, right = runs[:, np.lexsort(runs)]
    apart = (np.diff(row) != 1) | (np.diff(left) != 0) | (np.diff(right) != 0)
    first, last = np.append(True, apart), np.append(apart, True)
    return left[first], row[first], right[first], row[last] + 1
