"""A cohort's files of tile features, and our own windows written in that form."""

import io
import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from braffast import __version__
from braffast.batch.fingerprint import fingerprint
from braffast.batch.options import RunOptions
from braffast.batch.store import StoredSlide
from braffast.batch.workers import Workers
from braffast.cohort.matching import stem
from braffast.cohort.rows import SlideRow
from braffast.errors import BraffastError
from braffast.extras import require_extra
from braffast.features.collector import each_rows
from braffast.features.tile_files import MPP_AT_1X, OURS, TileFeatures, TileFile
from braffast.files import atomic_write, check_writable
from braffast.model.recipe import Recipe


def check_for_features(recipe: Recipe, options: RunOptions, *, pictures: bool = False) -> None:
    """Refuse what needs a slide's pixels."""
    given = {
        f"The recipe '{recipe.name}'": recipe.method != "windows",
        "--quick": options.quick,
        "--store": options.store is not None,
        "--maps or --pages": pictures,
    }
    for what in filter(given.get, given):
        raise BraffastError(f"{what} needs slides, and not files of tile features. Leave it out.")


def tile_files(
    paths: Sequence[Path], recipe: Recipe | None, workers: Workers
) -> list[TileFile | BraffastError]:
    """Each file or its fault. All must be of one kind: a model's `recipe`, or the commonest."""
    # A cluster's workers have other working folders.
    paths = [path.absolute() if workers.client else path for path in paths]
    found = workers.map(_opened, paths, "Checking features", "file")
    files = [each for each in found if isinstance(each, TileFile)]
    whose = "the model" if recipe else "most of the cohort"
    usual = TileFeatures(
        _commonest(files, lambda kind: kind.values) or 0,
        _commonest(files, lambda kind: kind.extractor) or "",
        _commonest(files, lambda kind: kind.microns) or 0.0,
    )
    for file in files:  # no bad slide to skip, since nothing says which kind was meant
        file.join(recipe.extraction.descriptor if recipe else usual, whose)
    return found


def _opened(path: Path, _threads: int) -> TileFile | BraffastError:
    try:
        return TileFile(path, fingerprint(path)[0])
    except BraffastError as error:
        return BraffastError(str(error))


def _commonest(files: list[TileFile], fact: Callable[[TileFeatures], object]) -> Any:
    counts = Counter(filter(None, (fact(file.stated) for file in files)))
    return max(counts, key=counts.__getitem__, default=None)


def export_paths(rows: Sequence[SlideRow], folder: Path) -> list[Path]:
    """Where each slide's file goes, named as the tools would name it. Checked before any work."""
    require_extra("train", "--export")
    check_writable(folder, folder)
    slides = [row.slide for row in rows]
    paths = [folder / f"{stem(slide.name)}.h5" for slide in slides]
    first: dict[str, int] = {}
    for index, path in enumerate(paths):
        if rows[index].problem:
            continue
        if (other := first.setdefault(path.name.casefold(), index)) != index:
            raise BraffastError(
                f"{slides[other]} and {slides[index]} would both be exported as {path.name}. "
                "Rename one, or export them to different folders."
            )
        if os.path.lexists(path) and not _is_ours(path):
            raise BraffastError(f"{path}: it exists and is not our export. Name another folder.")
    return paths


def _is_ours(path: Path) -> bool:
    import h5py

    with suppress(OSError), h5py.File(path, "r", locking=False) as file:
        return OURS in file.attrs
    return False


def export(slide: StoredSlide, path: Path, layout: str) -> None:
    """Write a slide's usable windows as STAMP would, or else as Trident and CLAM would."""
    import h5py

    if not slide.row_count:
        raise BraffastError(f"{slide.source.slide}: no window is usable, so none is exported.")
    descriptor, stamp = slide.extraction.descriptor, layout == "stamp"
    pixels = descriptor.patch_size * np.array(slide.scale[::-1])  # at full resolution, as (x, y)
    microns, name = float(pixels.mean()) * slide.scan_mpp, f"{OURS} {descriptor.name}"
    with h5py.File(contents := io.BytesIO(), "w") as file:
        shape = slide.row_count, descriptor.width
        values = file.create_dataset("feats" if stamp else "features", shape, np.float32)
        corners, start = np.empty((slide.row_count, 2)), 0
        for positions, rows, _ in each_rows(slide):
            part = slice(start, start := start + len(rows))
            values[part], corners[part] = rows, positions[:, ::-1] * pixels
        file.attrs[OURS] = __version__
        if stamp:
            file["coords"] = (corners * slide.scan_mpp).astype(np.float32)
            file.attrs.update(extractor=name, feat_type="tile", unit="um")
            # Its release 2.0 reads the first name, and later ones the second.
            file.attrs.update(tile_size=microns, tile_size_um=microns)
            file.attrs["tile_size_px"] = descriptor.patch_size
        else:
            file["coords"] = np.rint(corners).astype(np.int64)
            values.attrs.update(name=path.stem, encoder=name)
            file["coords"].attrs.update(
                name=path.stem,
                overlap=0,
                patch_size=descriptor.patch_size,
                patch_size_level0=round(pixels.mean()),
                level0_magnification=MPP_AT_1X / slide.scan_mpp,
                target_magnification=MPP_AT_1X * descriptor.patch_size / microns,
            )
    with atomic_write(path) as stream:
        stream.write(contents.getbuffer())
