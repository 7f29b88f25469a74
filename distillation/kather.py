"""Kather's small colorectal tiles, joined into fields as large as a window."""

import io
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from distillation.repositories import Repository

_REPOSITORY = ("chuchun9/ECE1512_2022W_ProjectRepo_ChunTungChu", "f2c4a48")
_FOLDER = "Project_A_Supp/hmt_dataset"
_NAME = re.compile(r"_CRC-Prim-HE-(\d+)(.*)_Row_(\d+)_Col_(\d+)")
_TILE = 150
_SIDE = round(256 / 0.495)  # a window, in the tiles' pixels
ACROSS = -(-_SIDE // _TILE)

Tiles = dict[tuple[int, int], Image.Image]  # by row and column


def regions(clones: Path, kind: str | None = None) -> dict[tuple[str, str], Tiles]:
    """Return the tiles of each slide and region: all, or those of one class such as "01_TUMOR"."""
    repository = Repository(clones, *_REPOSITORY)
    folders = [f"{_FOLDER}/HMT_{part}/{kind}" for part in ("train", "test")] if kind else [_FOLDER]
    files = {name: file for folder in folders for name, file in repository.folder(folder).items()}
    found = defaultdict(dict)
    for name, file in sorted(files.items()):
        match = _NAME.search(name)
        if match:
            slide, region, top, left = match.groups()
            place = int(top) // _TILE, int(left) // _TILE
            found[slide, region][place] = Image.open(io.BytesIO(file)).convert("RGB")
    return found


def mosaic(tiles: Tiles, place: tuple[int, int], random: np.random.Generator) -> Image.Image:
    """Put a tile beside its true neighbours, or else beside others of its region."""
    top, left = place
    places = list(tiles)
    joined = Image.new("RGB", (_SIDE, _SIDE))
    for row, column in np.ndindex(ACROSS, ACROSS):
        tile = tiles.get((top + row - 1, left + column - 1))
        if tile is None:
            tile = tiles[places[random.integers(len(places))]]
            tile = tile.transpose(Image.Transpose(random.integers(7)))
        joined.paste(tile, (column * _TILE, row * _TILE))
    return joined
