"""A slide's maps and page as files, under names that no other slide's have."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from braffast.batch.fingerprint import digest
from braffast.errors import BraffastError
from braffast.features.budget import return_freed_memory
from braffast.files import PathLike, atomic_write
from braffast.model.tissue.inspection import CAUTION, Inspection
from braffast.regions.thumbnail import thumbnail
from braffast.report.per_slide import words
from braffast.report.per_slide.legend import evidence_map
from braffast.report.per_slide.qupath import tissue_tiles, window_tiles
from braffast.report.per_slide.slide_page import slide_page
from braffast.report.per_slide.tissue import tissue_map, tissue_page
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
    drawings = EvidenceDrawings(model)
    with open_slide(slide_path, mpp, force_mpp=force_mpp) as slide:
        evidence = prediction.evidence
        patches = np.array([slide.height, slide.width]) / evidence.patch_size
        if (
            not evidence.patch_causes.size
            or (abs(patches - evidence.patch_causes.shape) > 1.1).any()
        ):
            raise BraffastError(
                f"{slide_path}: the prediction is of another slide, or has lost its evidence. "
                "Give what model.predict gave for this one."
            )
        endings, mark = drawings.map_endings, _mark(drawings, slide_path)
        if name:
            paths = [Path(folder, name + ending) for ending in endings]
        else:
            paths = _own_paths(Path(folder, Path(slide_path).name), endings, mark, slide_path)
        drawings.write_maps(paths, prediction, slide, thumbnail(slide, MAP_SIDE), mark)
    return paths[model.targets.index(prediction.target)], paths[-1]


class Drawings(Protocol):
    """How one kind of result is drawn.

    Attributes
    ----------
    subject
        What its files are about, so that they replace no others of the same slide.
    map_endings, page_ending
        Of the files' names. The last map is the GeoJSON.
    """

    subject: object
    map_endings: list[str]
    page_ending: str

    def write_maps(
        self, paths: Sequence[Path], found: Any, slide: Slide, pixels: Pixels, mark: str
    ) -> None: ...

    def page(
        self, found: Any, job: Job, slide: Slide, pixels: Pixels, mark: str
    ) -> Iterator[bytes]: ...


class EvidenceDrawings(Drawings):
    """A model's predictions: a picture for each target, and one GeoJSON."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.subject = names = [target.name for target in model.targets]
        escaped = [re.sub(r"[^\w +-]", lambda bad: f"%{ord(bad[0]):02X}", name) for name in names]
        pictures = [f".{name}.map.png" for name in escaped] if len(names) > 1 else [".map.png"]
        self.map_endings = [*pictures, ".map.geojson"]
        self.page_ending = ".html"

    def write_maps(
        self, paths: Sequence[Path], found: Prediction, slide: Slide, pixels: Pixels, mark: str
    ) -> None:
        caption = _caption(slide, words.cautions(self._model))
        for each in found.targets.values():
            path = paths[self._model.targets.index(each.target)]
            _write_picture(path, evidence_map(pixels, each, slide, caption), mark)
        with atomic_write(paths[-1]) as file:
            file.writelines(window_tiles(list(found.targets.values()), slide, mark))

    def page(
        self, found: Prediction, job: Job, slide: Slide, pixels: Pixels, mark: str
    ) -> Iterator[bytes]:
        return slide_page(found, self._model, job, slide, pixels, mark)


class TissueDrawings(Drawings):
    """Inspections."""

    def __init__(self) -> None:
        self.subject = "tissue"
        self.map_endings = [".tissue.map.png", ".tissue.map.geojson"]
        self.page_ending = ".tissue.html"

    def write_maps(
        self, paths: Sequence[Path], found: Inspection, slide: Slide, pixels: Pixels, mark: str
    ) -> None:
        _write_picture(paths[0], tissue_map(pixels, found, slide, _caption(slide, CAUTION)), mark)
        with atomic_write(paths[1]) as file:
            file.writelines(tissue_tiles(found, slide, mark))

    def page(
        self, found: Inspection, job: Job, slide: Slide, pixels: Pixels, mark: str
    ) -> Iterator[bytes]:
        return tissue_page(found, job, slide, pixels, mark)


@dataclass(frozen=True)
class MapsAndPages:
    """What a batch draws of each slide, and in which folders."""

    drawings: Drawings
    maps: Path | None
    pages: Path | None

    def paths(self, slide: Path, name: str) -> list[Path]:
        paths, mark = [], _mark(self.drawings, slide)
        if self.maps:
            paths += _own_paths(self.maps / name, self.drawings.map_endings, mark, slide)
        if self.pages:
            paths += _own_paths(self.pages / name, [self.drawings.page_ending], mark, slide)
        return paths

    def write(self, found: Prediction | Inspection, job: Job) -> None:
        source = job.source
        paths = self.paths(Path(str(source.slide)), job.name)
        with source.open() as slide:
            pixels = thumbnail(slide, MAP_SIDE)
        mark = _mark(self.drawings, slide.name)
        # Closed by now, so that its cache of tiles is not held beside the picture.
        return_freed_memory(slide)
        if self.maps:
            maps = paths[:-1] if self.pages else paths
            self.drawings.write_maps(maps, found, slide, pixels, mark)
        if self.pages:
            return_freed_memory(slide)
            with source.open() as slide:
                page = self.drawings.page(found, job, slide, pixels, mark)
                with atomic_write(paths[-1]) as file:
                    file.writelines(page)


def _caption(slide: Slide, cautions: str) -> str:
    return f"{Path(slide.name).name}. {cautions}"  # not its folder, which may name a person


def _write_picture(path: Path, picture: Image.Image, mark: str) -> None:
    notes = PngInfo()
    notes.add_text("braffast", mark)
    with atomic_write(path) as file:
        # The lightest compression takes half the time, for a few percent more bytes.
        picture.save(file, "PNG", pnginfo=notes, compress_level=1)


def _mark(drawings: Drawings, slide: PathLike) -> str:
    """Which slide and subject a file is about. It gives away no path."""
    return digest(os.path.abspath(slide), drawings.subject)  # noqa: PTH100


def _own_paths(stem: Path, endings: Sequence[str], mark: str, slide: PathLike) -> list[Path]:
    """The plain names, unless files that are not this slide's have them."""
    folder = Path(os.path.abspath(slide)).parent.name  # noqa: PTH100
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
