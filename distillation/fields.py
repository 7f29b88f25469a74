"""The fields that the network learns from. No label is read."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.accuracy import cohorts
from distillation import kather
from distillation.atlas import SECTIONS, section_fields

# A field is one window, held finer than the network sees it so that it can be shrunk in many ways.
MICRONS = 256
SIDE = 224
_PER_SECTION = 560
# The colorectal sets are small, so each of their images also gives closer, turned views.
_VIEWS = 3


class Source(NamedTuple):
    name: str
    fields: np.ndarray  # uint8, (fields, SIDE, SIDE, 3)


def sources(clones: Path, random: np.random.Generator) -> Iterator[Source]:
    yield _source("tcga", _with_closer_views(_cohort_images("tcga"), random))
    yield _source("ebhi", _with_closer_views(_cohort_images("ebhi-true"), random))
    yield _source("kather", _kather_mosaics(clones, random))
    for section in SECTIONS:
        name = f"{section.case} {Path(section.image).name}"
        yield _source(name, section_fields(clones, section, MICRONS, _PER_SECTION, random))


def _source(name: str, images: list[Image.Image]) -> Source:
    return Source(name, np.stack([as_field(image) for image in images]))


def as_field(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.LANCZOS))


def _cohort_images(name: str) -> list[Image.Image]:
    """Leave out the patients that are set aside, so that the network can be tested on them."""
    cohort = cohorts.read(name)
    pairs = zip(cohort.slides, cohorts.set_aside(name, cohort), strict=True)
    return [Image.open(path).convert("RGB") for path, aside in pairs if not aside]


def _with_closer_views(images: list[Image.Image], random: np.random.Generator) -> list[Image.Image]:
    views = list(images)
    for image in images * (_VIEWS - 1):
        side = round(image.width * random.uniform(0.72, 0.95))
        left, top = random.integers(image.width - side + 1, size=2).tolist()
        view = image.crop((left, top, left + side, top + side))
        views.append(view.transpose(Image.Transpose(random.integers(7))))
    return views


def _kather_mosaics(clones: Path, random: np.random.Generator) -> list[Image.Image]:
    mosaics = []
    for tiles in kather.regions(clones).values():
        places = list(tiles)
        if len(places) >= kather.ACROSS:
            for place in random.permutation(places)[: len(places) // 3].tolist():
                mosaics.append(kather.mosaic(tiles, place, random))
    return mosaics
