"""Descriptors on disk: a folder with one file for each slide, outline and setting."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from braffast.cohort.fingerprint import file_states, fingerprint
from braffast.errors import BraffastError
from braffast.files import PathLike, writing
from braffast.model.augment import CHANGES, Crops
from braffast.model.blocks import Patches
from braffast.model.container import Container, Kind, write_container
from braffast.model.descriptors import ROWS_AT_ONCE
from braffast.model.features import feature_count, features_of
from braffast.model.pooling import Pool
from braffast.model.recipe import Recipe
from braffast.model.scan import Layout, Scan
from braffast.model.source import SlideSource
from braffast.partials import clear_partials
from braffast.slides.slide import Slide

ENTRY = Kind(
    "store entry", b"BRAFFAST-DSC", 1, 2**36, "Delete it, and the slide is described anew."
)
_SUFFIX = ".descriptors"
# Raise this when the same slide and settings would give other values, so that none is served stale.
_METHOD = 1
_SPARE_BYTES = 2**20
_LARGEST = 1e12


class StoredSlide:
    """One slide's entry. It holds no file open, and reads rows only as they are asked for."""

    def __init__(
        self, path: Path, source: SlideSource, recipe: Recipe, *, verify: bool = True
    ) -> None:
        self.path, self.source, self.recipe = path, source, recipe
        self._file = file = Container(path, ENTRY, verify=verify)
        with file.reading():
            self.count, values = file.shape("features")
            self.content = str(file.facts["content"])
            down, across = map(float, file.facts["scale"])
            self.scale, self.scan_mpp = (down, across), float(file.facts["scan_mpp"])
            kept = file.array("kept")
            fits = (
                file.facts["key"] == path.stem
                and (values, file.dtype("features")) == (feature_count(recipe), np.float32)
                and (kept.ndim, kept.dtype) == (2, bool)
                and 0 < np.count_nonzero(kept) == self.count
                and all(0 < number < np.inf for number in (down, across, self.scan_mpp))
            )
            if recipe.textured:
                for name, shape in (("pooled", ()), ("shifts", (len(CHANGES),))):
                    array = file.array(name)
                    fits &= array.shape == (*shape, 2 * values) and array.dtype.kind == "f"
                    fits &= _plausible(array)
            if not fits or (verify and not all(map(_plausible, self.each_features()))):
                raise ValueError("its parts do not fit its name or each other")

    @property
    def layout(self) -> Layout:
        return Layout(str(self.source.slide), self._file.array("kept"), self.scale, self.scan_mpp)

    # Read on first use, so that entries are small to list and to send to a cluster.
    @cached_property
    def pooled(self) -> np.ndarray:
        return self._file.array("pooled")

    @cached_property
    def shifts(self) -> np.ndarray:
        return self._file.array("shifts")

    def features_at(self, rows: np.ndarray) -> np.ndarray:
        if self.count <= ROWS_AT_ONCE:
            return self._file.array("features")[rows]
        return self._file.rows("features", rows.tolist())

    def each_features(self) -> Iterator[np.ndarray]:
        for start in range(0, self.count, ROWS_AT_ONCE):
            yield self._file.array("features", start, start + ROWS_AT_ONCE)

    def open(self) -> Slide:
        return self.source.open()


def _plausible(values: np.ndarray) -> bool:
    return bool(-_LARGEST < float(values.min()) <= float(values.max()) < _LARGEST)


@dataclass(frozen=True)
class Entry:
    """Where a slide's descriptors are, or will be."""

    path: Path
    content: str
    source: SlideSource
    recipe: Recipe
    states: list[object]  # of the slide and outline, from before they were hashed

    def exists(self) -> bool:
        return os.path.exists(self.path)  # noqa: PTH110 (never raises)

    def read(self, *, verify: bool = True) -> StoredSlide:
        return StoredSlide(self.path, self.source, self.recipe, verify=verify)

    def write(self, opened: Scan, threads: int) -> None:
        """Describe the slide into the entry, which appears only once it is whole."""
        self._require_unchanged()
        layout, pool = opened.layout, Pool()
        crops = Crops(layout.kept) if self.recipe.textured else None

        def work(patches: Patches) -> tuple[np.ndarray, np.ndarray]:
            features = features_of(patches, self.recipe)
            if crops:
                crops.take(patches)
                pool.add(features)
            return patches.positions[:, 0], features

        with (
            write_container(self.path, ENTRY) as writer,
            opened.each_block(work, threads) as results,
        ):
            writer.facts.update(
                key=self.path.stem,
                content=self.content,
                scale=layout.scale,
                scan_mpp=layout.scan_mpp,
            )
            writer.append("kept", layout.kept)
            # In reading order, so that what is sampled does not depend on the file's tiles.
            for _, band in groupby(results, key=lambda result: result[0].band):
                rows, features = map(
                    np.concatenate, zip(*(found for _, found in band), strict=True)
                )
                writer.append("features", features[np.argsort(rows, kind="stable")])
            if crops:
                writer.append("pooled", pool.pooled())
                writer.append("shifts", crops.shifts())
            self._require_unchanged()

    def _require_unchanged(self) -> None:
        require_store(self.path.parent)
        if _states(self.source) != self.states:
            raise BraffastError(
                f"{self.source.slide}: it or its outline changed while it was read. Run again."
            )


def _states(source: SlideSource) -> list[object]:
    return file_states(str(source.slide), source.outline)


def entry_for(folder: Path, source: SlideSource, recipe: Recipe) -> Entry:
    """The entry's name is a digest of all that its values depend on."""
    states = _states(source)
    with source.open() as slide:
        assert slide.path is not None
        content, state = fingerprint(slide.path)
    outline = source.outline and [fingerprint(source.outline)[1], sorted(source.outline_classes)]
    key = json.dumps([_METHOD, state, outline, slide.mpp_yx, recipe.descriptor_settings])
    name = hashlib.sha256(key.encode()).hexdigest()[:32] + _SUFFIX
    return Entry(folder / name, content, source, recipe, states)


def prepare_store(folder: PathLike) -> Path:
    """Make the folder, and clear what killed runs left in it."""
    path = Path(folder).absolute()
    with writing(folder):
        path.mkdir(parents=True, exist_ok=True)
        clear_partials(path)
    return path


def require_store(folder: Path) -> None:
    if not os.path.isdir(folder):  # noqa: PTH112 (never raises)
        raise BraffastError(
            f"{folder}: the store is gone, or a worker cannot see it. Give a --store that every "
            "machine has at the same path."
        )


def entry_bytes(kept: np.ndarray, recipe: Recipe) -> int:
    return int(np.count_nonzero(kept)) * 4 * feature_count(recipe) + kept.size + 2**15


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed and needed + _SPARE_BYTES > free:
        raise BraffastError(
            f"{folder}: the descriptors need {needed / 1e6:,.1f} MB, but the disk has only "
            f"{free / 1e6:,.1f} MB of free space. Free some, or give --store on another disk."
        )
