"""Many looks of each labelled field, and the window values that braffast gives them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from braffast.kernels import PATCH
from braffast.model.recipe import load_recipe
from distillation.changes import WINDOW, changed, clean
from distillation.fields import SIDE
from distillation.tissue.fields import Field

# How many changed views a field gets. The atlas has ample benign tissue.
_VIEWS = 3
_MORE_VIEWS = {"tumour": 10, "mucin": 16, "debris": 16, "lymphoid": 6}
_ATLAS_TUMOUR_VIEWS = 60
# The least and greatest magnification of each source. Nearly all tumour is from small fields whose
# structures look larger than the atlas's, and the classifier would learn that in place of tumour.
_MAGNIFICATIONS = {
    "tcga": (0.45, 1.1),
    "ebhi": (0.45, 1.1),
    "kather": (0.5, 1.2),
    "atlas": (0.65, 1.4),
}
# This share of the views has only a part of a window, as at the edge of a section.
_PARTIAL = 0.25
# Real windows are seldom pure. So synthetic ones have one class, with strands of another through
# it: the first class, the second, and how many windows.
_BLENDS = (
    ("mucin", "stroma", 1500),
    ("mucin", "tumour", 1000),
    ("tumour", "stroma", 4000),
    ("tumour", "mucin", 700),
    ("tumour", "debris", 500),
    ("tumour", "lymphoid", 1000),
    ("mucosa", "stroma", 1500),
    ("mucosa", "lymphoid", 700),
    ("stroma", "debris", 500),
    ("fat", "stroma", 500),
)
# The share of a window that the strands may cover. Invasive tumour can be mostly stroma.
_MOST_STRANDS = 0.4
_MOST_IN_TUMOUR = 0.6
_AT_ONCE = 64


class Views(NamedTuple):
    values: np.ndarray  # a row of `WindowValues` for each view
    field: np.ndarray  # whose classes it has
    second: np.ndarray  # the field that was blended in, or else the same one
    is_clean: np.ndarray


def views_of(fields: Sequence[Field], random: np.random.Generator) -> Views:
    descriptor = load_recipe("default").extraction.descriptor
    values, facts, waiting = [], [], []
    for pixels, *fact in _each_view(fields, random):
        facts.append(fact)
        waiting.append((pixels, None))
        if len(waiting) == _AT_ONCE:
            values.append(descriptor.of_images(waiting))
            waiting = []
    values.append(descriptor.of_images(waiting))
    field, second, is_clean = np.transpose(facts)
    return Views(np.vstack(values), field, second, is_clean.astype(bool))


def _each_view(
    fields: Sequence[Field], random: np.random.Generator
) -> Iterator[tuple[np.ndarray, int, int, bool]]:
    for index, field in enumerate(fields):
        yield clean(field.pixels), index, index, True
        for _ in range(_view_count(field)):
            yield _view(_thinned(field, random), field.source, random), index, index, False
    for main, other, count in _BLENDS:
        pairs = [random.choice(_only(fields, kind), count) for kind in (main, other)]
        for first, second in zip(*pairs, strict=True):
            share = random.uniform(0.1, _MOST_IN_TUMOUR if main == "tumour" else _MOST_STRANDS)
            blend = _blended(_thinned(fields[first], random), fields[second].pixels, share, random)
            yield _view(blend, fields[first].source, random), first, second, False


def _view_count(field: Field) -> int:
    if field.source == "atlas" and field.classes == ("tumour",):
        return _ATLAS_TUMOUR_VIEWS
    if field.source == "ebhi":
        return _MORE_VIEWS["tumour"]  # its mucosa is the nearest thing to its tumour
    return _MORE_VIEWS.get(field.classes[0], _VIEWS) if len(field.classes) == 1 else _VIEWS


def _only(fields: Sequence[Field], kind: str) -> list[int]:
    return [index for index, field in enumerate(fields) if field.classes == (kind,)]


def _view(pixels: np.ndarray, source: str, random: np.random.Generator) -> np.ndarray:
    magnification = np.exp(random.uniform(*np.log(_MAGNIFICATIONS[source])))
    margin = round(SIDE / 2 * (1 - 1 / magnification))
    if margin > 0:
        pixels = pixels[margin:-margin, margin:-margin]
    else:
        pixels = cv2.copyMakeBorder(pixels, *[-margin] * 4, cv2.BORDER_REFLECT)
    shape = (WINDOW, WINDOW)
    if random.random() < _PARTIAL:
        shape = tuple((PATCH * random.integers(2, 5, 2)).tolist())
    return changed(pixels, shape, random)


def _thinned(field: Field, random: np.random.Generator) -> np.ndarray:
    """Mucin takes up very different amounts of stain, and all of ours is from one lab."""
    if field.classes != ("mucin",):
        return field.pixels
    light = (field.pixels / 255) ** random.uniform(0.35, 1.1)
    smoothed = cv2.GaussianBlur(light, (0, 0), random.uniform(0.1, 1.5))
    return (smoothed * 255).astype(np.uint8)


def _blended(
    main: np.ndarray, other: np.ndarray, share: float, random: np.random.Generator
) -> np.ndarray:
    """Cover a share of a field with winding strands of another."""
    knots = random.integers(2, 5)
    heights = random.normal(size=(knots, knots))
    waves = cv2.resize(heights, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    distance = np.abs(waves - np.quantile(waves, random.uniform(0.1, 0.9)))
    strands = distance < np.quantile(distance, share)
    cover = cv2.GaussianBlur(strands.astype(np.float32), (0, 0), 1.5)[..., None]
    return (main * (1 - cover) + other * cover).astype(np.uint8)
