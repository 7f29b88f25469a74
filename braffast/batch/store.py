"""Descriptors on disk: a folder with one file for each slide, outline and setting."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from braffast.batch.fingerprint import file_states, fingerprint, source_states
from braffast.container import Container, FileKind, write_container
from braffast.errors import BraffastError
from braffast.features.collector import ROWS_AT_ONCE, Extraction, Layout, Rows
from braffast.features.quick import STORED_SQUARES, QuickSample
from braffast.features.scan import Scan
from braffast.files import PathLike, writing
from braffast.partials import clear_partials
from braffast.regions.causes import Cause
from braffast.regions.choice import SlideSource
from braffast.regions.thumbnail import SIGNATURE_WORDS, Look
from braffast.slides.slide import Slide

ENTRY = FileKind(
    "store entry", b"BRAFFAST-DSC", 2, 2**36, "Delete it, and the slide is described anew."
)
_SUFFIX = ".descriptors"
_LOOK = FileKind("slide's look", b"BRAFFAST-LOK", 1, 2**12, "Delete it.")
# Raise this when quality control would judge the same pixels otherwise, so that none is stale.
_QUALITY_VERSION = 1
# The same for `look_at`.
_LOOK_VERSION = 1
_SPARE_BYTES = 2**20
# An entry's sample, its offsets and its JSON take less room than this many rows.
_SAMPLE_ROWS = 140
_LARGEST = 1e12
_COARSEST = 1e6  # far past any slide's scale or µm/px


class StoredSlide:
    """One slide's entry. It holds no file open, and reads rows only as they are asked for.

    Attributes
    ----------
    count, row_count : int
        Its patches of tissue, and its rows of values. From a sample, `count` is an estimate.
    """

    def __init__(
        self, path: Path, source: SlideSource, extraction: Extraction, *, verify: bool = True
    ) -> None:
        self.path, self.source, self.extraction = path, source, extraction
        self._file = file = Container(path, ENTRY, verify=verify)
        self.version, descriptor = file.version, extraction.descriptor
        with file.reading():
            self.row_count, width = file.shape("features")
            self.content = str(file.facts["content"])
            down, across = map(float, file.facts["scale"])
            self.scale, self.scan_mpp = (down, across), float(file.facts["scan_mpp"])
            self._quick = None
            if "quick" in file.facts:
                share, tall, wide = map(float, file.facts["quick"])
                if not (1 / _LARGEST < share <= 1 <= min(tall, wide) <= tall + wide < _LARGEST):
                    raise ValueError("its sample is not a possible one")
                self._quick = QuickSample(share, (tall, wide))
            causes = (layout := self.layout).causes
            if not (
                file.facts["key"] == path.stem
                and (width, file.dtype("features")) == (descriptor.width, np.float32)
                and (causes.ndim, causes.dtype) == (2, np.int8)
                and Cause.OUTSIDE <= causes.min() <= causes.max() <= max(Cause)
                and np.count_nonzero(descriptor.squares(causes == 0)) == self.row_count
                and all(0 < number < _COARSEST for number in (down, across, self.scan_mpp))
                and (not verify or self._values_are_plausible())
            ):
                raise ValueError("its parts do not fit its name or each other")
            self.count = round(np.count_nonzero(layout.tissue) / layout.share)

    @property
    def layout(self) -> Layout:
        if self.version == 1:
            causes = self._file.array("kept").astype(bool, casting="no").astype(np.int8) - 1
        else:
            causes = self._file.array("causes")
        source = self.source
        return Layout(
            str(source.slide), causes, self.scale, self.scan_mpp, source.outlined, self._quick
        )

    @property
    def sample(self) -> np.ndarray:
        return self._sampled("sample")

    @property
    def offsets(self) -> np.ndarray:
        return self._sampled("offsets")

    def features_at(self, rows: np.ndarray) -> np.ndarray:
        if self.row_count <= ROWS_AT_ONCE:
            return self._file.array("features")[rows]
        return self._file.rows("features", rows.tolist())

    def each_features(self) -> Iterator[np.ndarray]:
        for start in range(0, self.row_count, ROWS_AT_ONCE):
            yield self._file.array("features", start, start + ROWS_AT_ONCE)

    def open(self) -> Slide:
        return self.source.open()

    def _sampled(self, name: str) -> np.ndarray:
        if self.extraction.needs_sample:
            return self._file.array(name)
        return np.empty((0, self.extraction.flagged_by.width), np.float32)

    def _values_are_plausible(self) -> bool:
        sampled = [self.sample, self.offsets]
        width = self.extraction.flagged_by.width
        return all(
            (each.shape[1:], each.dtype) == ((width,), np.float32) for each in sampled
        ) and all(map(_plausible, chain(sampled, self.each_features())))


def _plausible(values: np.ndarray) -> bool:
    return -_LARGEST < float(values.min(initial=0)) <= float(values.max(initial=0)) < _LARGEST


@dataclass(frozen=True)
class StoreEntry:
    """Where a slide's descriptors are, or will be."""

    path: Path
    content: str
    source: SlideSource
    extraction: Extraction
    states: list[object]  # of the slide and outline, from before they were hashed
    lacks_overview: bool  # so that finding its region decodes all of it

    def exists(self) -> bool:
        return os.path.exists(self.path)  # noqa: PTH110 (never raises)

    def read(self, *, verify: bool = True) -> StoredSlide:
        return StoredSlide(self.path, self.source, self.extraction, verify=verify)

    def write(self, opened: Scan, threads: int) -> None:
        """Describe the slide into the entry, which appears only once it is whole."""
        self._require_unchanged()
        collector, layout = opened.collector, opened.collector.layout

        def work(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
            return rows.positions[:, 0], rows.values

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
            if layout.quick:
                writer.facts["quick"] = [layout.quick.share, *layout.quick.square]
            writer.append("features", np.empty((0, self.extraction.descriptor.width), np.float32))
            # In reading order, so that what is sampled does not depend on the file's tiles.
            for _, band in groupby(results, key=lambda result: result[0].band):
                rows, features = map(
                    np.concatenate, zip(*(found for _, found in band), strict=True)
                )
                writer.append("features", features[np.argsort(rows, kind="stable")])
            writer.append("causes", layout.causes)
            if self.extraction.needs_sample:
                writer.append("sample", collector.sampled())
                writer.append("offsets", collector.sampled(offsets=True))
            self._require_unchanged()

    def _require_unchanged(self) -> None:
        require_store(self.path.parent)
        if source_states(self.source) != self.states:
            raise BraffastError(
                f"{self.source.slide}: it or its outline changed while it was read. Run again."
            )


def entry_for(folder: Path, source: SlideSource, extraction: Extraction) -> StoreEntry:
    """The entry's name is a digest of all that its values depend on."""
    states = source_states(source)
    with source.open() as slide:
        assert slide.path is not None
        content, state = fingerprint(slide.path)
        lacks_overview = slide.lacks_overview(slide.view(extraction.mpp, snap=extraction.snap))
    outline = source.outline and [fingerprint(source.outline)[1], sorted(source.outline_classes)]
    descriptor = extraction.descriptor
    settings = extraction.mpp, descriptor.name, descriptor.variant
    parts = [descriptor.version, state, outline, slide.mpp_yx, settings]
    # What came after format version 1 is added only where it applies, so that older keys hold.
    parts += ["revised"] * slide.revised + ["pen"] * source.pen + ["snap"] * extraction.snap
    parts += [["quick", STORED_SQUARES]] * source.quick
    key = json.dumps(parts + [["quality", _QUALITY_VERSION]] * extraction.quality)
    path = folder / (_name(key) + _SUFFIX)
    return StoreEntry(path, content, source, extraction, states, lacks_overview)


def _name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def stored_look(folder: Path, slide: Path, look_at: Callable[[Path], Look]) -> Look:
    """The slide's look from the store. One that is absent or damaged is taken, and kept."""
    require_store(folder)
    states = file_states(slide)
    path = folder / f"{_name(json.dumps([_LOOK_VERSION, fingerprint(slide)[1]]))}.look"
    with suppress(BraffastError), (file := Container(path, _LOOK)).reading():
        signature = file.array("signature").astype("<u8", casting="no").reshape(SIGNATURE_WORDS)
        return Look(tuple(signature.tolist()), bool(file.facts["other_stain"]))
    look = look_at(slide)
    if file_states(slide) == states:
        # A full store may be read-only.
        with suppress(BraffastError), write_container(path, _LOOK) as writer:
            writer.facts["other_stain"] = look.other_stain
            writer.append("signature", np.array(look.signature, "<u8"))
    return look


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


def entry_bytes(kept: np.ndarray, extraction: Extraction) -> int:
    rows = int(np.count_nonzero(extraction.descriptor.squares(kept)))
    values = rows * extraction.descriptor.width + _SAMPLE_ROWS * extraction.flagged_by.width
    return 4 * values + kept.size


class NoSpaceError(BraffastError):
    """No slide's fault, so it stops even a run that skips bad slides."""


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed and needed + _SPARE_BYTES > free:
        raise NoSpaceError(
            f"{folder}: the descriptors need {needed / 1e6:,.1f} MB, but the disk has only "
            f"{free / 1e6:,.1f} MB of free space. Free some, or give --store on another disk."
        )
