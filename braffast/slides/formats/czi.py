"""Zeiss CZI: overlapping camera frames, and reduced tiles, each with its place on the glass.

imagecodecs decodes them. OpenSlide has no JPEG XR, which most of these files use, and both it
and libCZI resample the reduced levels.
"""

import math
import mmap
import struct
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from braffast.slides.codecs import jpeg
from braffast.slides.codecs.pixels import not_brightfield, to_rgb
from braffast.slides.file import (
    SlideFile,
    UnreadableError,
    damaged,
    parse_xml,
    unknown_variant,
    unsupported,
)
from braffast.slides.level import Level, Pair, Pixels, Pyramid
from braffast.slides.mosaic import (
    Decoder,
    FrameCache,
    FrameMosaic,
    Pieces,
    ScenePyramid,
    join_scenes,
)
from braffast.slides.unfinished import PAGE, check_pixels, check_stream, unfinished

SIGNATURE = b"ZISRAWFILE"
SEGMENT = struct.Struct("<16s8xq")  # its kind, and the bytes that it uses
ENTRY = struct.Struct("<2siqii6xi")
DIMENSION = struct.Struct("<4sii4xi")
DIRECTORY_HEADER_BYTES, SUBBLOCK_HEADER_BYTES, METADATA_HEADER_BYTES = 128, 256, 256
RAW, JPEG, JPEG_XR, ZSTANDARD, ZSTANDARD_WITH_HEADER = 0, 1, 4, 5, 6
# Each type's samples and their size. Colours are stored blue first.
PIXEL_TYPES = {0: (1, "u1"), 1: (1, "<u2"), 3: (3, "u1"), 4: (3, "<u2"), 9: (4, "u1")}
MAX_DIRECTORY_BYTES, MAX_SUBBLOCK_PIXELS = 2**27, 2**28


class Subblock(NamedTuple):
    """A subblock, as the directory lists it."""

    position: int
    pixel_type: int
    compression: int
    box: tuple[int, int, int, int]  # top, left, bottom and right at full resolution
    shape: tuple[int, int]  # as it is stored
    scene: int
    order: int
    plane: tuple[tuple[bytes, int], ...]  # its index in each other dimension

    @property
    def ratio(self) -> float:
        top, left, bottom, right = self.box
        return max(bottom - top, right - left) / max(self.shape)


def read(file: SlideFile) -> Pyramid:
    part, directory, metadata = struct.unpack("<iqq", file.read(SEGMENT.size + 48, 20))
    entries = _entries(file, directory) if not part else []
    channels = len({dict(entry.plane).get(b"C") for entry in entries})
    entries = _one_plane(entries)
    samples, sample_type = PIXEL_TYPES[entries[0].pixel_type]
    cache = FrameCache()
    _check_finished(file, entries)
    mpp, by_scene = _mpp(file, metadata), defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (entry.scene, entry.order)):
        by_scene[entry.scene].append(entry)
    top, left = np.min([entry.box[:2] for entry in entries if entry.ratio < 1.5], axis=0).tolist()
    scans = []
    for scene, members in by_scene.items():
        levels, (y, x) = _levels(file, members, cache)
        scans.append(ScenePyramid(f"Scene #{scene + 1}", levels, mpp, (y - top, x - left)))
    pyramid = join_scenes("Zeiss CZI", str(file.path), scans)
    pyramid.unsuitable = not_brightfield(samples == 1, 8 * np.dtype(sample_type).itemsize)
    if channels > 1 and samples == 1:
        pyramid.unsuitable = f"a fluorescence or multi-channel image ({channels} channels)"
    return pyramid


def _extent(file: SlideFile, entry: Subblock) -> range:
    """Where a subblock's pixels lie in the file."""
    start = _segment(file, entry.position, b"ZISRAWSUBBLOCK").start
    metadata, size, dimensions = struct.unpack("<i4xq28xi", file.read(start, 48))
    start += max(48 + dimensions * DIMENSION.size, SUBBLOCK_HEADER_BYTES) + metadata
    return range(start, start + size)


def _decode(file: SlideFile, entries: list[Subblock], index: int) -> Pixels:
    _, pixel_type, compression, _, shape, *_ = entries[index]
    extent, (bands, sample_type) = _extent(file, entries[index]), PIXEL_TYPES[pixel_type]
    size = math.prod(shape) * bands * np.dtype(sample_type).itemsize
    data: Any = file.read(extent.start, min(len(extent), 2 * size + 2**16))
    if compression == JPEG:
        return jpeg.TileDecoder(b"", stored_as_rgb=False).decode(data, shape)
    if compression != RAW and bytes(PAGE) in data:  # the decoder would make a picture of them
        raise unfinished()
    try:
        if compression == JPEG_XR:
            # Mapped memory goes back to the system, where each thread's heap would keep a frame.
            room = mmap.mmap(-1, (shape[0] + 1) * (shape[1] + 1) * size // math.prod(shape))
            samples = np.atleast_3d(_imagecodecs().jpegxr_decode(data, out=room))
            # Zeiss's software can store a reduced tile a pixel off its listed size.
            if np.abs(np.subtract(samples.shape[:2], shape)).max() > 1:
                raise ValueError("a tile has the wrong size")
            return to_rgb(samples[..., :3])
        if compression != RAW:
            header = data[: data[0]] if compression == ZSTANDARD_WITH_HEADER else b""
            data = _imagecodecs().zstd_decode(data[len(header) :], out=size)
            if header == b"\3\1\1" and sample_type != "u1":  # all the low bytes come first
                data = np.frombuffer(data, np.uint8).reshape(2, -1).T.tobytes()
        samples = np.frombuffer(data, sample_type, math.prod(shape) * bands)
    except (RuntimeError, ValueError, IndexError) as error:
        raise damaged(f"CZI decoder: {error}") from None
    return to_rgb(samples.reshape(*shape, bands)[..., :3][..., ::-1])


def _imagecodecs() -> Any:
    try:
        import imagecodecs
    except ImportError:
        raise UnreadableError(
            "a CZI with JPEG XR or Zstandard compression needs a decoder that is not installed. "
            "Run: pip install 'braffast[czi]'"
        ) from None
    return imagecodecs


def _segment(file: SlideFile, position: int, kind: bytes) -> range:
    found, size = SEGMENT.unpack(file.read(position, SEGMENT.size))
    if found.rstrip(b"\0") != kind:
        raise damaged("a CZI segment is missing, as in an unfinished copy")
    return range(position + SEGMENT.size, position + SEGMENT.size + size)


def _entries(file: SlideFile, position: int) -> list[Subblock]:
    extent = _segment(file, position, b"ZISRAWDIRECTORY")
    data = file.read(extent.start, min(len(extent), MAX_DIRECTORY_BYTES))
    entries, planes, at = [], dict[Any, Any](), DIRECTORY_HEADER_BYTES
    try:
        for _ in range(struct.unpack_from("<i", data)[0]):
            kind, pixel_type, start, part, compression, count = ENTRY.unpack_from(data, at)
            if kind != b"DV" or count < 2:
                raise KeyError
            if part:
                return []
            first, at = at + ENTRY.size, at + ENTRY.size + count * DIMENSION.size
            axes = {name[:1]: values for name, *values in DIMENSION.iter_unpack(data[first:at])}
            (top, height, rows), (left, width, columns) = axes.pop(b"Y"), axes.pop(b"X")
            scene, order = (axes.pop(name, [0])[0] for name in (b"S", b"M"))
            plane = tuple(sorted((name, values[0]) for name, values in axes.items()))
            box, shape = (top, left, top + height, left + width), (rows or height, columns or width)
            if min(*shape, height, width) < 1:
                raise KeyError
            plane = planes.setdefault(plane, plane)  # shared, to save memory
            entries.append(
                Subblock(start, pixel_type, compression, box, shape, scene, order, plane)
            )
    except (struct.error, KeyError):
        raise unknown_variant("CZI", "its directory is not of the usual kind") from None
    return entries


def _one_plane(entries: list[Subblock]) -> list[Subblock]:
    """Keep the middle focal plane, and the first channel, time point and so on."""
    full = [entry for entry in entries if entry.ratio < 1.5]
    if not full:
        raise UnreadableError(
            "a CZI that is split over several files, or holds no image, is not supported. "
            "Save it as one file."
        )
    planes = defaultdict(set)
    for entry in full:
        planes[entry.scene].add(entry.plane)
    chosen = {}
    for scene, found in planes.items():
        rest = [pair for pair in min(found) if pair[0] != b"Z"]
        stack = sorted(plane for plane in found if set(rest) <= set(plane))
        chosen[scene] = stack[len(stack) // 2]
    entries = [entry for entry in entries if entry.plane == chosen.get(entry.scene)]
    for entry in entries:
        if entry.compression not in (RAW, JPEG, JPEG_XR, ZSTANDARD, ZSTANDARD_WITH_HEADER):
            raise unsupported(f"CZI compression {entry.compression}")
        if entry.pixel_type not in PIXEL_TYPES or math.prod(entry.shape) > MAX_SUBBLOCK_PIXELS:
            size = f"{entry.shape[1]:,} × {entry.shape[0]:,} px"
            raise unsupported(f"CZI subblocks of {size} and pixel type {entry.pixel_type}")
    if any(entry.compression not in (RAW, JPEG) for entry in entries):
        _imagecodecs()
    return entries


def _check_finished(file: SlideFile, entries: list[Subblock]) -> None:
    last = max(entries, key=lambda entry: entry.position)
    extent = _extent(file, last)
    file.read(extent.stop - 1, 1)
    if last.compression != RAW:
        check_stream(file, extent.start, extent.stop)
    elif PIXEL_TYPES[last.pixel_type][0] > 1:
        start = min(entry.position for entry in entries) if len(entries) > 1 else extent.start
        check_pixels(file, start, extent.stop, max(len(extent) // last.shape[0], 1))


def _mpp(file: SlideFile, position: int) -> Pair | None:
    if not position:
        return None
    start = _segment(file, position, b"ZISRAWMETADATA").start
    (size,) = struct.unpack("<i", file.read(start, 4))
    text = file.read(start + METADATA_HEADER_BYTES, size).decode(errors="replace").rstrip("\0")
    # The whole can take megabytes, and holds other scalings, of the instrument's settings.
    items = [part.partition("</Scaling>")[0] for part in text.split("<Scaling>")[1:]]
    for scaling in reversed([item for item in items if "<Distance" in item]):
        root = parse_xml(f"<Scaling>{scaling}</Scaling>", "CZI metadata")
        with suppress(ValueError):
            down, across = (
                root.findtext(f"Items/Distance[@Id='{axis}']/Value", "") for axis in "YX"
            )
            return 1e6 * float(down), 1e6 * float(across)
    return None


def _levels(
    file: SlideFile, entries: list[Subblock], cache: FrameCache
) -> tuple[list[Level], tuple[int, int]]:
    """A scene's pyramid, and its corner."""
    # Levels go in steps of 2 or 3. A sliver at the edge is too small to show which.
    steps = [round(one.ratio) for one in entries if one.ratio >= 1.5 and max(one.shape) >= 16]
    step, by_factor = min(steps, default=2), defaultdict(list)
    for entry in entries:
        power = max(round(math.log(entry.ratio, step)), 1) if entry.ratio >= 1.5 else 0
        by_factor[step**power].append(entry)
    frames = np.array([entry.box for entry in by_factor[1]])
    corner = frames[:, :2].min(axis=0)
    frames -= np.tile(corner, 2)
    levels: list[Level] = []
    for factor, members in sorted(by_factor.items()):
        places = (np.array([entry.box[:2] for entry in members]) - corner + factor // 2) // factor
        boxes = np.hstack([places, places + np.array([entry.shape for entry in members])])
        pieces = np.column_stack([np.arange(len(members)), boxes, places])
        seen = np.hstack([frames[:, :2] // factor, -(-frames[:, 2:] // factor)])
        if len(pieces := _within(pieces, seen) if factor > 1 else pieces):
            height, width = seen[:, 2:].max(axis=0).tolist()
            plan = partial(_plan, file, members, pieces.astype(np.int32))
            levels.append(FrameMosaic((height, width), plan, cache))
            levels[-1].downsample = (float(factor), float(factor))
    return levels, (int(corner[0]), int(corner[1]))


def _plan(file: SlideFile, entries: list[Subblock], pieces: Pieces) -> tuple[Pieces, Decoder]:
    return pieces, partial(_decode, file, entries)


def _within(pieces: Pieces, frames: Pieces) -> Pieces:
    """Cut reduced tiles to what the camera saw: the rest is padding, often black.

    Gives none if a frame is not covered, so that a pyramid left unfinished is not used.
    """
    frames = frames[np.argsort(frames[:, 0])]
    tallest, covered, parts = (frames[:, 2] - frames[:, 0]).max(), np.zeros(len(frames), bool), []
    for piece in pieces:
        near = slice(*np.searchsorted(frames[:, 0], (piece[1] - tallest, piece[3])))
        cut = frames[near].clip(np.tile(piece[1:3], 2), np.tile(piece[3:5], 2))
        covered[near] |= (inside := (cut[:, :2] < cut[:, 2:]).all(axis=1))
        parts.append(np.tile(piece, (inside.sum(), 1)))
        parts[-1][:, 1:5] = cut[inside]
    return np.vstack(parts) if covered.all() else pieces[:0]
