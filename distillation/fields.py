"""The fields that the network learns from. No label is read."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.accuracy import cohorts
from distillation.atlas import SECTIONS, section_fields
from distillation.repositories import Repository

# A field is one window, held finer than the network sees it so that it can be shrunk in many ways.
MICRONS = 256
SIDE = 224
_PER_SECTION = 560
# The colorectal sets are small, so each of their images also gives closer, turned views.
_VIEWS = 3
_KATHER = ("chuchun9/ECE1512_2022W_ProjectRepo_ChunTungChu", "f2c4a48")
_KATHER_NAME = re.compile(r"_CRC-Prim-HE-(\d+)(.*)_Row_(\d+)_Col_(\d+)")
_KATHER_TILE = 150
_KATHER_MPP = 0.495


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
    resized = [image.resize((SIDE, SIDE), Image.Resampling.LANCZOS) for image in images]
    return Source(name, np.stack(resized))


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
    """Join Kather's small tiles: each beside its true neighbours, or else others of its region."""
    regions = defaultdict(dict)
    files = Repository(clones, *_KATHER).folder("Project_A_Supp/hmt_dataset")
    for name, file in sorted(files.items()):
        match = _KATHER_NAME.search(name)
        if match:
            slide, region, top, left = match.groups()
            place = int(top) // _KATHER_TILE, int(left) // _KATHER_TILE
            regions[slide, region][place] = Image.open(io.BytesIO(file)).convert("RGB")
    side = round(MICRONS / _KATHER_MPP)
    across = -(-side // _KATHER_TILE)
    mosaics = []
    for tiles in regions.values():
        places = list(tiles)
        if len(places) < across:
            continue
        for top, left in random.permutation(places)[: len(places) // 3].tolist():
            mosaic = Image.new("RGB", (side, side))
            for row, column in np.ndindex(across, across):
                tile = tiles.get((top + row - 1, left + column - 1))
                if tile is None:
                    tile = tiles[places[random.integers(len(places))]]
                    tile = tile.transpose(Image.Transpose(random.integers(7)))
                mosaic.paste(tile, (column * _KATHER_TILE, row * _KATHER_TILE))
            mosaics.append(mosaic)
    return mosaics
