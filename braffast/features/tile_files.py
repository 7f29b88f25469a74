"""Other tools' tile features: the HDF5 files of STAMP, CLAM and Trident. Each tile is a window."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from braffast.errors import BraffastError
from braffast.extras import require_extra
from braffast.features.blocks import Patches
from braffast.features.collector import Extraction, Layout
from braffast.features.descriptor import LEAST_VARIANCE, Descriptor, shared_variance
from braffast.regions.choice import SlideSource

# Training holds a sample of 30,000 tiles, and several square matrices of this side.
MOST_VALUES, MOST_TILES = 4096, 2_000_000
_LARGEST = 1e9
_VALUES_AT_ONCE = 2**20
# STAMP's name, then CLAM's and Trident's.
_DATASETS = ("feats", "features")
# Deflate, shuffle, Fletcher-32, SZIP, N-bit, scale-offset and LZF. Any other loads a plug-in.
_BUILT_IN_FILTERS = {1, 2, 3, 4, 5, 6, 32000}
# STAMP's releases add their version or a hash of their code to one extractor's name.
_RELEASE = re.compile(r"^stamp-extract-[^_]*_|-[0-9a-f]{8}$")
# Sizes that differ by less are one magnification, on other scanners.
_SAME_SIZE = 1.3
# By convention, µm per pixel times the objective's power.
MPP_AT_1X = 10.0
# What marks the files that we export.
OURS = "braffast"


@dataclass(frozen=True)
class TileFeatures(Descriptor, in_recipes=False):
    """Values that another tool computed. `extractor` and `microns` are "" and 0 if not stated."""

    name = "tile features"
    values: int = 0
    extractor: str = ""
    microns: float = 0.0

    @property
    def width(self) -> int:
        return self.values

    def variances(self, measured: np.ndarray, means: np.ndarray) -> np.ndarray:
        if self.extractor.startswith(OURS):
            return measured + LEAST_VARIANCE
        return shared_variance(measured)

    def patch_values(self, patches: Patches) -> NoReturn:
        raise BraffastError("Another tool's features cannot be computed here. Give --features.")

    def agrees(self, other: "TileFeatures") -> bool:
        """Whether nothing that both state tells them apart."""
        small, large = sorted((self.microns, other.microns))
        return (
            self.values == other.values
            and len({self.extractor, other.extractor} - {""}) < 2
            and not 0 < _SAME_SIZE * small < large
        )

    def __str__(self) -> str:
        source = f" from {self.extractor!r}" * bool(self.extractor)
        size = f"{self.microns:.0f} µm " * bool(self.microns)
        return f"{self.values:,} values{source} for each {size}tile"

    @property
    def extraction(self) -> Extraction:
        return Extraction(0.0, self, quality=False, snap=False)


class TileFile:
    """One slide's file, as a described slide. It holds nothing open, and no value.

    Opening it reads every value once, to check it. The tiles lie in one row, in the file's order.

    Attributes
    ----------
    stated : TileFeatures
        What the file says of itself.
    digest : bytes
        Of the values alone, so that a copy under another name is known.
    """

    sample = offsets = np.empty((0, 0), np.float32)

    def __init__(self, path: Path, content: str = "") -> None:
        require_extra("train", "--features")
        self.source, self._path, self.content = SlideSource(path), path, content
        self._state: tuple[int, int] | None = None
        with self._dataset() as data:
            self.stated, self.row_count = _stated(data), _original_tiles(data)
        self.count, self.extraction = self.row_count, self.stated.extraction
        digest = hashlib.sha512()
        for values in self.each_features():
            if not -_LARGEST < values.min() <= values.max() < _LARGEST:
                raise BraffastError(
                    f"{path}: some features are NaN, infinite or past ±{_LARGEST:g}. Extract them "
                    "again, in single precision if they overflowed."
                )
            digest.update(values.data)
        self.digest = digest.digest()

    def join(self, wanted: Descriptor, whose: str) -> "TileFile":
        """Take the file as one of `wanted`'s kind, which is that of `whose`, or refuse it."""
        if not (isinstance(wanted, TileFeatures) and wanted.agrees(self.stated)):
            kind = wanted if isinstance(wanted, TileFeatures) else "braffast's own descriptors"
            raise BraffastError(
                f"{self._path}: it has {self.stated}, but {whose} has {kind}. Use features of one "
                "extractor and tile size throughout; for braffast's exports, one --recipe."
            )
        self.extraction = wanted.extraction
        return self

    @property
    def layout(self) -> Layout:
        return Layout(str(self._path), np.zeros((1, self.row_count), np.int8), (1.0, 1.0), 1.0)

    def features_at(self, rows: np.ndarray) -> np.ndarray:
        with self._dataset() as data:
            return _rows(data, rows)

    def each_features(self) -> Iterator[np.ndarray]:
        step = _VALUES_AT_ONCE // self.stated.width
        with self._dataset() as data:
            for start in range(0, self.row_count, step):
                yield _rows(data, slice(start, min(start + step, self.row_count)))

    def open(self) -> NoReturn:
        raise BraffastError(f"{self._path}: it holds features, and no pixels.")

    @contextmanager
    def _dataset(self) -> Iterator[Any]:
        import h5py

        try:
            status = self._path.stat()
            self._state = self._state or (status.st_size, status.st_mtime_ns)
            if self._state != (status.st_size, status.st_mtime_ns):
                raise _Unusable("it changed while it was in use. Run again.")
            if not self._path.is_file():  # opening a pipe could wait for ever
                raise _Unusable("it is not a file. Check the path.")
            # Network and read-only file systems often refuse locks.
            with h5py.File(self._path, "r", locking=False) as file:
                yield _features_in(file)
        except _Unusable as error:
            raise BraffastError(f"{self._path}: {error}") from None
        except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
            raise BraffastError(
                f"{self._path}: cannot be read as HDF5 features: {error}. Give the .h5 file of "
                "STAMP, CLAM or Trident, or extract or copy it again."
            ) from error


class _Unusable(Exception):
    """What is wrong with a file, without its name."""


def _own_dataset(file: Any, name: str) -> Any:
    """The dataset, if its values are in this very file and need no outside code; None if absent."""
    import h5py

    if (link := file.get(name, getlink=True)) is None:
        return None
    data = file[name] if isinstance(link, h5py.HardLink) else None
    if not isinstance(data, h5py.Dataset) or data.external or data.is_virtual:
        raise _Unusable(
            f"its {name!r} is a link or a group, or is kept in another file, and is not followed. "
            "Save the values in the file itself."
        )
    settings = data.id.get_create_plist()
    if {settings.get_filter(i)[0] for i in range(settings.get_nfilters())} - _BUILT_IN_FILTERS:
        raise _Unusable("its compression needs a plug-in. Save it with gzip, LZF or none.")
    return data


def _features_in(file: Any) -> Any:
    found = (data for name in _DATASETS if (data := _own_dataset(file, name)) is not None)
    if (data := next(found, None)) is None:
        raise _Unusable(
            "it has no dataset 'feats' or 'features'. Give --features the folder of extracted "
            "features, not that of tile coordinates."
        )
    # A whole slide's one vector is one tile, and some files keep a batch's axis.
    shape = data.shape or ()
    if data.dtype.kind != "f" or not shape or shape[:-2] not in ((), (1,)):
        raise _Unusable(
            f"its features are {data.dtype} of shape {shape}. Save them as floating-point "
            "numbers, with a row for each tile."
        )
    if shape[-1] > MOST_VALUES or data.size > MOST_TILES * shape[-1]:
        raise _Unusable(
            f"its features, of shape {shape}, are past the limit of {MOST_TILES:,} tiles and "
            f"{MOST_VALUES:,} values. Give fewer, with a row for each tile."
        )
    if not data.size or not data.id.get_storage_size():
        raise _Unusable("it holds no tile. Extract its features again, or leave the slide out.")
    return data


def _rows(data: Any, rows: slice | np.ndarray) -> np.ndarray:
    values = data[()][None][rows] if data.ndim == 1 else data[(0,) * (data.ndim - 2) + (rows,)]
    with np.errstate(over="ignore"):  # what overflows is refused by name
        return np.ascontiguousarray(values, np.float32)


def _original_tiles(data: Any) -> int:
    """STAMP 1 may add altered copies of the tiles after them."""
    tiles, copies = data.size // data.shape[-1], _own_dataset(data.file, "augmented")
    if copies is None or copies.shape != (tiles,) or copies.dtype != bool:
        return tiles
    return int(copies[()].argmax()) or tiles


def _stated(data: Any) -> TileFeatures:
    facts, coords = data.file.attrs, _own_dataset(data.file, "coords")
    name = facts.get("extractor", data.attrs.get("encoder", ""))
    name = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
    microns = 0.0
    with suppress(KeyError, ValueError, TypeError, ZeroDivisionError):
        if "tile_size_um" in facts or facts.get("unit") == "um":
            microns = float(facts["tile_size_um" if "tile_size_um" in facts else "tile_size"])
        elif coords is not None:
            power = float(coords.attrs["target_magnification"])
            microns = float(coords.attrs["patch_size"]) * MPP_AT_1X / power
    extractor = _RELEASE.sub("", "".join(filter(str.isprintable, name[:80].lower())))
    return TileFeatures(data.shape[-1], extractor, microns if 0 < microns < _LARGEST else 0.0)
