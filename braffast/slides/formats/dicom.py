"""Whole-slide DICOM: a series of files, of which each holds a level or a part of one."""

import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from braffast.caching import cached_property
from braffast.slides.codecs import jpeg, jpeg2000
from braffast.slides.codecs.pixels import not_brightfield, to_rgb
from braffast.slides.dicom.header import (
    EXPLICIT,
    IMPLICIT,
    SEQUENCE_END,
    Attribute,
    DicomHeader,
    frame_offsets,
    read_frame,
)
from braffast.slides.dicom.series import folder_of
from braffast.slides.file import (
    SlideFile,
    UnreadableError,
    damaged,
    in_file,
    truncated,
    unsupported,
)
from braffast.slides.level import BACKGROUND, Level, Pair, Pixels, Pyramid, true_downsample
from braffast.slides.resolution import SAME_WITHIN
from braffast.slides.tiles import TiledLevel
from braffast.slides.unfinished import check_pixels

COMPRESSED = "1.2.840.10008.1.2.4."
JPEG = {COMPRESSED + code for code in ("50", "51")}
JPEG_2000 = {COMPRESSED + code for code in ("90", "91", "201", "202", "203")}
OTHER_CODECS = {"1.2.840.10008.1.2.5": "RLE"} | {
    COMPRESSED + code: name
    for name, codes in {
        "lossless JPEG": "57 70",
        "JPEG-LS": "80 81",
        "JPEG XL": "110 111 112",
    }.items()
    for code in codes.split()
}
CODING_STYLE = jpeg2000.COD.to_bytes(2)
MAX_TILE_PIXELS, MAX_TILES = 8192**2, 2**24
# Spacings are written with few digits, so their ratio can miss a whole number by this much.
SPACING_ROUNDING = 0.005


def read(path: Path, resources: ExitStack) -> Pyramid:
    """Read the slide that a folder holds, or that a file belongs to."""
    headers = _members(path)
    if not headers[0].is_slide:
        raise UnreadableError("this DICOM object is not a whole-slide image. Give the slide's.")
    groups = defaultdict[tuple[int, Pair, int], dict[object, DicomHeader]](dict)
    for header in (header for header in headers if header.is_level):
        # The widest comes first. Padding can make two levels equally wide; then the finer.
        key = -header.shape[1], _mpp(header) or (0, 0), header.shape[0]
        # Of two copies of a file, one is enough.
        groups[key].setdefault(header.text(Attribute.INSTANCE) or header.path, header)
    if not groups:
        raise UnreadableError(
            "this DICOM series holds only a label or an overview. Copy its levels beside it."
        )
    planes = (_one_plane(list(groups[key].values())) for key in sorted(groups))
    base, *smaller = (FrameLevel(plane, resources) for plane in planes)
    levels: list[Level] = [base]
    for level in smaller:
        if _scale(level, base) and level.downsample[1] > levels[-1].downsample[1]:
            levels.append(level)
    header = base.header
    grey, bits = header.integer(Attribute.SAMPLES) == 1, header.integer(Attribute.BITS)
    return Pyramid("DICOM", levels, _mpp(header), not_brightfield(grey, bits), revised=True)


def _members(path: Path) -> list[DicomHeader]:
    folder, name = folder_of(path)
    headers = folder.members(name) or ([DicomHeader(path)] if name else [])
    # A file that cannot be read yet may be this slide's finest level.
    if name is None or "RESAMPLED" in headers[0].text(Attribute.IMAGE_TYPE):
        for file in folder.broken:
            with in_file(file.name):
                DicomHeader(file)
    if not headers and folder.slides:
        raise UnreadableError(
            f"this folder holds {len(folder.slides):,} DICOM series. Give a file of one of them."
        )
    if not headers:
        raise UnreadableError("this is a folder, not a slide. Give the slide's file.")
    return headers


def _mpp(header: DicomHeader) -> Pair | None:
    spacing = header.numbers(Attribute.PIXEL_SPACING)
    return (
        (1000 * spacing[0], 1000 * spacing[1]) if len(spacing) == 2 and min(spacing) > 0 else None
    )


def _several_scans() -> UnreadableError:
    return UnreadableError(
        "this DICOM series holds several scans. Put the files of each in a folder of its own."
    )


def _one_plane(headers: list[DicomHeader]) -> list[DicomHeader]:
    """Of a level's files, those that make up its middle focal plane."""
    if len({(h.numbers(Attribute.X_OFFSET), h.numbers(Attribute.Y_OFFSET)) for h in headers}) > 1:
        raise _several_scans()
    planes = defaultdict(list)
    for header in headers:
        planes[header.numbers(Attribute.Z_OFFSET), header.text(Attribute.CONCATENATION)].append(
            header
        )
    return planes[sorted(planes)[len(planes) // 2]]


def _scale(level: "FrameLevel", base: "FrameLevel") -> bool:
    """Set a level's downsample and crop its padding. False if it shows another field."""
    by_size = true_downsample((base.height, base.width), (level.height, level.width))
    mpp, base_mpp = _mpp(level.header), _mpp(base.header)
    by_spacing = (mpp[0] / base_mpp[0], mpp[1] / base_mpp[1]) if mpp and base_mpp else None
    if by_spacing and max(by_spacing) < 1 + SAME_WITHIN:
        # Some converters give every level the first one's spacing.
        if not by_size or max(by_size) < 2:
            raise _several_scans()
        by_spacing = None
    # Sizes are the more exact, unless padding has changed them.
    whole = by_size and by_size[1].is_integer()
    if by_size and (
        not by_spacing or (whole and abs(by_size[1] / by_spacing[1] - 1) < SAME_WITHIN)
    ):
        level.downsample = by_size
        return True
    if not by_spacing:
        return False
    down, across = level.downsample = _snapped(by_spacing[0]), _snapped(by_spacing[1])
    height, width = base.height / down, base.width / across
    # The base may be padded too, by less than a tile.
    fits = all(
        -base.unit[axis] / level.downsample[axis] - 1 < excess <= level.unit[axis]
        for axis, excess in enumerate((level.height - height, level.width - width))
    )
    level.height = min(level.height, math.ceil(height - 1e-6))
    level.width = min(level.width, math.ceil(width - 1e-6))
    return fits


def _snapped(ratio: float) -> float:
    return float(round(ratio)) if abs(round(ratio) / ratio - 1) < SPACING_ROUNDING else ratio


class Frames:
    """The frames of one file."""

    def __init__(self, header: DicomHeader, file: SlideFile) -> None:
        self.header, self._file = header, file
        self.count = int((header.numbers(Attribute.FRAMES) or (1,))[0])
        self.unit = header.integer(Attribute.TILE_HEIGHT), header.integer(Attribute.TILE_WIDTH)
        self._samples, bits = header.integer(Attribute.SAMPLES), header.integer(Attribute.BITS)
        self._colours = header.text(Attribute.PHOTOMETRIC)
        self._raw = header.syntax in (EXPLICIT, IMPLICIT)
        if not (self._raw or header.syntax in JPEG | JPEG_2000):
            codec = OTHER_CODECS.get(header.syntax, f"the transfer syntax {header.syntax!r}")
            raise unsupported(f"DICOM frames in {codec}")
        if min(self.unit) < 1 or not 0 < self.count <= file.size // 8:
            raise damaged("its frames have no size or number")
        if (
            math.prod(self.unit) > MAX_TILE_PIXELS
            or self._samples not in (1, 3)
            or bits not in ((8, 16) if self._raw else (8,))
            or not self._colours.startswith(("RGB", "MONOCHROME", *["YBR"] * (not self._raw)))
        ):
            size = f"{self.unit[1]:,} × {self.unit[0]:,} px"
            raise unsupported(f"DICOM frames of {size} in {bits}-bit {self._colours!r}")
        self._dtype = np.dtype(f"<u{bits // 8}")
        self._row_bytes = self.unit[1] * self._samples * self._dtype.itemsize
        self._jpeg = jpeg.TileDecoder(b"", stored_as_rgb=self._colours == "RGB")
        # Finding the frames can take a second, so a file that ends as it should is left for now.
        if self._raw or file.peek(file.size - 8, 4) != SEQUENCE_END:
            _ = self._offsets

    @cached_property
    def _offsets(self) -> NDArray[np.int64]:
        if not self._raw:
            return frame_offsets(self._file, self.header, self.count)
        start, length, _ = self.header.pixel_data()
        step = self.unit[0] * self._row_bytes
        if self.count * step > min(length, self._file.size - start):
            raise truncated()
        if self._samples == 3:
            below, beside = (
                -side % tile for side, tile in zip(self.header.shape, self.unit, strict=True)
            )
            padding = (below + bool(beside)) * self._row_bytes
            check_pixels(
                self._file, start, start + self.count * step, self._row_bytes, padding, step
            )
        return start + step * np.arange(self.count + 1)

    def decode(self, frame: int, halvings: int) -> Pixels | None:
        start, stop = self._offsets[frame : frame + 2].tolist()
        if stop - start > 4 * self.unit[0] * self._row_bytes + 2**20:
            raise damaged("a frame is larger than its pixels could need")
        if self._raw:
            samples = np.frombuffer(self._file.read(start, stop - start), self._dtype)
            if self.header.integer(Attribute.PLANAR):
                return to_rgb(samples.reshape(-1, *self.unit).transpose(1, 2, 0))
            return to_rgb(samples.reshape(*self.unit, -1))
        if not (data := read_frame(self._file, start, stop)):
            return None
        if self.header.syntax in JPEG:
            return self._jpeg.decode(data, self.unit, halvings)
        # A stream that states a colour transform of its own comes out as RGB, whatever the tag.
        transformed = any(data.partition(CODING_STYLE)[2][6:7])
        ycbcr = self._colours.startswith("YBR") and not transformed
        return jpeg2000.decode([data], self.unit, ycbcr, self._samples, halvings)[0]


class FrameLevel(TiledLevel):
    """A level whose tiles are the frames of one or more files. Missing ones are background."""

    def __init__(self, headers: list[DicomHeader], resources: ExitStack) -> None:
        self.header, self._parts = headers[0], list[Frames]()
        for header in headers:
            with in_file(header.path.name):
                file = resources.enter_context(closing(SlideFile(header.path)))
                self._parts.append(Frames(header, file))
        super().__init__(*self.header.shape, self._parts[0].unit)
        self.reducible = all(header.syntax in JPEG | JPEG_2000 for header in headers)
        self._grid = -(-self.height // self.unit[0]), -(-self.width // self.unit[1])
        if math.prod(self._grid) > MAX_TILES:
            raise unsupported(f"a DICOM level of over {MAX_TILES:,} frames")
        self._in_order = self.header.text(Attribute.ORGANISATION) == "TILED_FULL"
        if self._in_order:
            _ = self._frames

    @cached_property
    def _frames(self) -> NDArray[np.int32]:
        """For each tile, which file and which frame of it; -1 where there is none."""
        tiles = math.prod(self._grid)
        found = np.full((tiles, 2), -1, np.int32)
        for index, part in enumerate(self._parts):
            places = np.arange(part.count) + part.header.integer(Attribute.FRAME_OFFSET)
            places -= part.header.integer(Attribute.FOCAL_PLANES, 1) // 2 * tiles
            if not self._in_order and len(positions := part.header.frame_positions()):
                places = self._places(positions)
            frames = np.flatnonzero((places[: part.count] >= 0) & (places[: part.count] < tiles))
            found[places[frames], 0], found[places[frames], 1] = index, frames
        if self._in_order and found.min() < 0:
            raise UnreadableError(
                f"a file with part of the level in {self.header.path.name} is missing. "
                "Copy all the files of the series."
            )
        return found.reshape(*self._grid, 2)

    def _places(self, positions: NDArray[np.float64]) -> NDArray[np.int64]:
        cells, rest = np.divmod(positions[:, :2].astype(np.int64), self._parts[0].unit)
        if rest.any():
            raise unsupported("DICOM frames that do not lie on a grid")
        wanted = ((cells >= 0) & (cells < self._grid)).all(axis=1)
        if self.header.integer(Attribute.FOCAL_PLANES, 1) > 1:
            depths = np.unique(positions[:, 2])
            wanted &= positions[:, 2] == depths[len(depths) // 2]
        return np.where(wanted, cells[:, 0] * self._grid[1] + cells[:, 1], -1)

    def decode(self, places: list[tuple[int, int]]) -> Iterable[Pixels]:
        for part, frame in (self._frames[place].tolist() for place in places):
            tile = self._parts[part].decode(frame, self.halvings) if part >= 0 else None
            if tile is not None and tile.shape[:2] != self.unit:
                raise damaged("a frame has the wrong size")
            yield np.broadcast_to(np.uint8(BACKGROUND), (*self.unit, 3)) if tile is None else tile
