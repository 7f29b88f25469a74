"""A slide's maps and page as files, under names that no other slide's have."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL.PngImagePlugin import PngInfo

from braffast.batch.fingerprint import digest
from braffast.errors import BraffastError
from braffast.features.budget import return_freed_memory
from braffast.files import PathLike, atomic_write
from braffast.regions.thumbnail import thumbnail
from braffast.report.per_slide import words
from braffast.report.per_slide.legend import evidence_map
from braffast.report.per_slide.qupath import window_tiles
from braffast.report.per_slide.slide_page import slide_page
from braffast.slides.slide import Slide, open_slide

if TYPE_CHECKING:
    from braffast.batch.scoring import Job
    from braffast.model.model import Model
    from braffast.model.prediction import Prediction
    from braffast.slides.level import Pixels

MAP_SIDE = 1200
# Each of our files says within this many bytes of its start whose it is.
_MARK_BYTES = 256
_FOLDER_LETTERS = 24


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
    """Write a slide's evidence map as ``NAME.map.png``, and for QuPath as ``NAME.map.geojson``.

    A model with several targets gives a ``NAME.TARGET.map.png`` for each.

    Parameters
    ----------
    prediction, model
        What `model` said of the slide.
    slide_path, mpp, force_mpp
        The slide, as it was given to the model.
    folder
        Where the files go. Their names are never taken for a slide's outline.
    name
        By default the slide's file name, with an ending if another slide's maps have that.

    Returns
    -------
    The paths of the picture for the prediction's own target, and of the GeoJSON.

    Examples
    --------
    >>> model = bf.load_model("braf.model")
    >>> [path.name for path in write_maps(model.predict("S1.ndpi"), model, "S1.ndpi", "maps")]
    ['S1.ndpi.map.png', 'S1.ndpi.map.geojson']
    """
    with open_slide(slide_path, mpp, force_mpp=force_mpp) as slide:
        evidence, endings = prediction.evidence, _map_endings(model)
        patches = np.array([slide.height, slide.width]) / evidence.patch_size
        if (
            not evidence.patch_causes.size
            or (abs(patches - evidence.patch_causes.shape) > 1.1).any()
        ):
            raise BraffastError(
                f"{slide_path}: the prediction is of another slide, or has lost its evidence. "
                "Give what model.predict gave for this one."
            )
        if name:
            paths = [Path(folder, name + ending) for ending in endings]
        else:
            paths = _own_paths(Path(folder, Path(slide_path).name), endings, model, slide_path)
        _write_maps(paths, prediction, model, slide, thumbnail(slide, MAP_SIDE))
    return paths[model.targets.index(prediction.target)], paths[-1]


@dataclass(frozen=True)
class MapsAndPages:
    """What `predict` draws of each slide, and in which folders."""

    maps: Path | None
    pages: Path | None

    def paths(self, model: Model, slide: Path, name: str) -> list[Path]:
        wanted = (self.maps, _map_endings(model)), (self.pages, [".html"])
        found = (_own_paths(top / name, endings, model, slide) for top, endings in wanted if top)
        return [path for paths in found for path in paths]

    def write(self, found: Prediction, model: Model, job: Job) -> None:
        source = job.source
        paths = self.paths(model, Path(str(source.slide)), job.name)
        with source.open() as slide:
            pixels = thumbnail(slide, MAP_SIDE)
        # Closed by now, so that its cache of tiles is not held beside the picture.
        return_freed_memory(slide)
        if self.maps:
            _write_maps(paths[:-1] if self.pages else paths, found, model, slide, pixels)
        if self.pages:
            return_freed_memory(slide)
            with source.open() as slide:
                page = slide_page(found, model, job, slide, pixels, _mark(model, slide.name))
                with atomic_write(paths[-1]) as file:
                    file.writelines(page)


def _map_endings(model: Model) -> list[str]:
    """One for each target, then the GeoJSON's."""
    names = [re.sub(r"[^\w +-]", lambda bad: f"%{ord(bad[0]):02X}", t.name) for t in model.targets]
    return [*(f".{name}" * (len(names) > 1) + ".map.png" for name in names), ".map.geojson"]


def _write_maps(
    paths: Sequence[Path], found: Prediction, model: Model, slide: Slide, pixels: Pixels
) -> None:
    mark, notes = _mark(model, slide.name), PngInfo()
    notes.add_text("braffast", mark)
    # Not its folder, which may name a person.
    caption = f"{Path(slide.name).name}. {words.cautions(model)}"
    for each in found.targets.values():
        with atomic_write(paths[model.targets.index(each.target)]) as file:
            # The lightest compression takes half the time, for a few percent more bytes.
            evidence_map(pixels, each, slide, caption).save(
                file, "PNG", pnginfo=notes, compress_level=1
            )
    with atomic_write(paths[-1]) as file:
        file.writelines(window_tiles(list(found.targets.values()), slide, mark))


def _mark(model: Model, slide: PathLike) -> str:
    """Which slide and targets a file is about. It gives away no path."""
    return digest(os.path.abspath(slide), [target.name for target in model.targets])  # noqa: PTH100


def _own_paths(stem: Path, endings: Sequence[str], model: Model, slide: PathLike) -> list[Path]:
    """The plain names, unless files that are not this slide's have them."""
    mark, folder = _mark(model, slide), Path(os.path.abspath(slide)).parent.name  # noqa: PTH100
    plain, apart = (
        [stem.with_name(stem.name + extra + ending) for ending in endings]
        for extra in ("", f"-{folder[:_FOLDER_LETTERS]}-{mark[:6]}")
    )
    taken = any(map(os.path.exists, apart)) or not all(_is_free(path, mark) for path in plain)
    return apart if taken else plain


def _is_free(path: Path, mark: str) -> bool:
    try:
        if not path.is_file():
            return True
        with path.open("rb") as file:
            return mark.encode() in file.read(_MARK_BYTES)
    except OSError:
        return False
