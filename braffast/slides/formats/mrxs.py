"""3DHISTECH MRXS: overlapping camera frames, in a folder beside the .mrxs file.

Each frame is cut into images. A reduced level joins and shrinks those as if none overlapped, so
its images hold pieces of many frames. OpenSlide places these at fractions of a pixel, which
blurs texture. Here they lie at the nearest whole pixel of the same places.
"""

import io
import struct
import zlib
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from braffast.slides.codecs import jpeg
from braffast.slides.codecs.pixels import to_rgb
from braffast.slides.file import (
    SlideFile,
    UnreadableError,
    damaged,
    in_file,
    unknown_variant,
    unsupported,
)
from braffast.slides.level import Level, Pixels, Pyramid
from braffast.slides.mosaic import Decoder, FrameCache, FrameMosaic, Pieces
from braffast.slides.unfinished import check_pixels, check_stream, unfinished

Integers = NDArray[np.int64]
Settings = dict[str, dict[str, str]]

INDEX_VERSION = b"01.02"
POSITION = np.dtype([("flag", "u1"), ("x", "<i4"), ("y", "<i4")])
# The layers that may list the frames' positions, and whether each is compressed.
POSITION_LAYERS = {"VIMSLIDE_POSITION_BUFFER": False, "StitchingIntensityLayer": True}
MAX_SETTINGS_BYTES, MAX_IMAGES, MAX_IMAGE_SIDE = 2**20, 2**22, 8192


def read(path: Path, resources: ExitStack) -> Pyramid:
    folder = path.with_suffix("")
    if not (folder / "Slidedat.ini").is_file():
        raise UnreadableError(
            f"an MRXS slide needs the folder {folder.name}, with Slidedat.ini and its data files, "
            "beside it. Copy the folder too."
        )
    try:
        return Mirax(folder, resources).pyramid()
    except (LookupError, ValueError, OverflowError, struct.error, zlib.error) as error:
        raise unknown_variant("MRXS", f"in Slidedat.ini or its index: {error}") from None


class Mirax:
    """A slide's folder. Pairs are (y, x), and are counted in the images of the camera's frames."""

    def __init__(self, folder: Path, resources: ExitStack) -> None:
        def opened(name: str) -> SlideFile:
            with in_file(name):
                return resources.enter_context(closing(SlideFile(folder / Path(name).name)))

        settings = _settings(opened("Slidedat.ini"))
        self._general, self._layers = general, layers = (
            settings["GENERAL"],
            settings["HIERARCHICAL"],
        )
        count, files = int(layers["HIER_0_COUNT"]), settings["DATAFILE"]
        self._sections = [settings[layers[f"HIER_0_VAL_{n}_SECTION"]] for n in range(count)]
        self._files = [opened(files[f"FILE_{n}"]) for n in range(int(files["FILE_COUNT"]))]
        self._index = opened(layers["INDEXFILE"])
        signature = INDEX_VERSION + general["SLIDE_ID"].encode()
        if self._index.peek(0, len(signature)) != signature:
            raise ValueError("the index is another slide's or another version's")
        self._levels_at, self._others_at = self._words(len(signature), 2).tolist()
        self._grid = _pair(general, "IMAGENUMBER_Y", "IMAGENUMBER_X").astype(int)
        self._divisions = int(general.get("CameraImageDivisionsPerSide", 1))
        self._size = _pair(self._sections[0], "DIGITIZER_HEIGHT", "DIGITIZER_WIDTH").astype(int)
        self._overlap = _pair(self._sections[0], "OVERLAP_Y", "OVERLAP_X")
        #: How many images a side each level has joined into one.
        self._joins = 2 ** np.cumsum([int(one["IMAGE_CONCAT_FACTOR"]) for one in self._sections])
        if not 0 < self._divisions <= self._grid.min() or self._size.min() < 1:
            raise ValueError("its images have no size")
        if self._grid.prod(dtype=float) > MAX_IMAGES or self._size.max() > MAX_IMAGE_SIDE:
            raise unsupported(
                f"an MRXS of over {MAX_IMAGES:,} images or {MAX_IMAGE_SIDE:,} px each"
            )
        if (
            not 0 < self._joins[0] <= self._joins[-1] <= MAX_IMAGES
            or (np.diff(self._joins) < 1).any()
        ):
            raise ValueError("its levels are not in order")
        if layers["HIER_0_NAME"] != "Slide zoom level":
            raise unsupported("an MRXS whose first layer is not its pyramid")
        listed = self._listed_corners()
        self._overlapping = listed is not None or bool(self._overlap.any())
        self._frames = np.indices(self._grid // self._divisions).reshape(2, -1).T
        nominal = (self._frames * (self._size * self._divisions - self._overlap)).astype(int)
        self._corners = nominal if listed is None else listed

    def pyramid(self) -> Pyramid:
        for level in range(len(self._sections)):
            self._check_whole(level)
        # Only frames that the finest level holds were scanned. The rest have no position.
        join, divisions, first = int(self._joins[0]), self._divisions, self._sections[0]
        held = np.zeros(self._grid // max(join, divisions) + 1, bool)
        held[tuple(self._places(self._images(0)).T // max(join, divisions))] = True
        scanned = held[tuple(self._frames.T * divisions // max(join, divisions))]
        scanned[1:] &= self._corners[1:].any(axis=1)
        self._frames, self._corners = self._frames[scanned], self._corners[scanned]

        seams = (self._grid - 1) // divisions
        shape = self._grid * self._size - seams * np.ceil(self._overlap).astype(int)
        cache = FrameCache()
        levels = [
            self._level(n, shape, cache) for n, one in enumerate(self._joins) if shape.min() >= one
        ]
        down, across = _pair(first, "MICROMETER_PER_PIXEL_Y", "MICROMETER_PER_PIXEL_X").tolist()
        ends = self._corners.min(axis=0), self._corners.max(axis=0) + self._size * divisions
        (top, left), (bottom, right) = (np.minimum(ends, shape) // join).tolist()
        whole = (top, left, bottom, right) == (0, 0, levels[0].height, levels[0].width)
        fluorescence = "FLUORESCENCE" in self._general.get("SLIDE_TYPE", "")
        return Pyramid(
            "MRXS",
            levels,
            (down, across) if down and across else None,
            "a fluorescence scan" if fluorescence else None,
            bounds_origin=(left, top),
            bounds=None if whole else (left, top, right - left, bottom - top),
            revised=self._overlapping,
        )

    def _level(self, level: int, shape: Integers, cache: FrameCache) -> Level:
        join, section = int(self._joins[level]), self._sections[level]
        if section["IMAGE_FORMAT"] not in ("JPEG", "PNG", "BMP24"):
            raise unsupported(f"an MRXS with {section['IMAGE_FORMAT'][:20]} images")
        if (_pair(section, "DIGITIZER_HEIGHT", "DIGITIZER_WIDTH") != self._size).any():
            raise ValueError("its levels' images differ in size")
        height, width = (shape // join).tolist()
        made = FrameMosaic((height, width), partial(self._layout, level), cache)
        made.downsample = (join / int(self._joins[0]),) * 2
        return made

    def _layout(self, level: int) -> tuple[Pieces, Decoder]:
        """A piece is what one image holds of one frame."""
        join, divisions, images = int(self._joins[level]), self._divisions, self._images(level)
        if self._overlapping:
            side = min(join, divisions)
            inside = np.indices((divisions // side,) * 2).reshape(2, -1).T * side
            places = (self._frames[:, None] * divisions + inside).reshape(-1, 2)
            corners = (self._corners[:, None] + inside * self._size).reshape(-1, 2) / join
            numbers = np.full(self._grid // join + 1, -1, np.int32)
            numbers[tuple(self._places(images).T // join)] = np.arange(len(images))
            order = np.lexsort(places.T[::-1])
            order = order[numbers[tuple(places[order].T // join)] >= 0]
            places, corners = places[order], corners[order]
            sources = numbers[tuple(places.T // join)]
        else:
            side, places, sources = join, self._places(images), np.arange(len(images))
            corners = places * self._size / join
        origins = np.floor(corners - places % join * self._size / join + 0.5)
        starts = np.maximum(np.floor(corners + 0.5), origins)
        ends = np.minimum(np.floor(corners + self._size * side / join + 0.5), origins + self._size)
        pieces = np.column_stack([sources, starts, ends, origins]).astype(np.int32)
        return pieces, partial(self._decode, images, self._sections[level]["IMAGE_FORMAT"])

    def _decode(self, images: Integers, kind: str, number: int) -> Pixels:
        _, start, size, file = images[number].tolist()
        height, width = self._size.tolist()
        data = self._files[file].read(start, min(size, 8 * height * width + 2**16))
        if kind == "JPEG":
            pixels = jpeg.TileDecoder(b"", stored_as_rgb=False).decode(data, (height, width))
        else:
            pixels = _decode_lossless(data, kind, height * width)
        if pixels.shape[:2] != (height, width):
            raise damaged("an image has the wrong size")
        return pixels

    def _check_whole(self, level: int) -> None:
        images = self._images(level)
        if not len(images) or images[:, 2].min() < 1:
            raise unfinished()
        if images.min() < 0 or images[:, 0].max() >= self._grid.prod():
            raise ValueError("an image lies outside the slide")
        for number in np.unique(images[:, 3]).tolist():
            file, held = self._files[number], images[images[:, 3] == number]
            _, start, size, _ = held[held[:, 1].argmax()].tolist()
            with in_file(file.path.name):
                file.read(start + size - 1, 1)
                if self._sections[level]["IMAGE_FORMAT"] == "BMP24":
                    check_pixels(file, int(held[:, 1].min()), start + size, 3 * int(self._size[1]))
                else:
                    check_stream(file, start, start + size)

    def _images(self, level: int) -> Integers:
        """A row for each image of a level: its number in the grid, its start, length and file."""
        (head,) = self._words(self._levels_at + 4 * level, 1).tolist()
        pages, at, seen = [], int(self._words(head, 2)[1]), set()
        while at and at not in seen:
            seen.add(at)
            count, following = self._words(at, 2).tolist()
            pages.append(self._words(at + 8, 4 * count).reshape(-1, 4))
            at = following
        return np.vstack(pages)

    def _places(self, images: Integers) -> Integers:
        return np.column_stack(np.divmod(images[:, 0], self._grid[1]))

    def _listed_corners(self) -> Integers | None:
        """Where the scanner found each frame to lie, in the camera's pixels."""
        records, before = {}, 0
        for layer in range(int(self._layers["NONHIER_COUNT"])):
            records[self._layers[f"NONHIER_{layer}_NAME"]] = before
            before += int(self._layers[f"NONHIER_{layer}_COUNT"])
        for name in filter(records.__contains__, POSITION_LAYERS):
            (head,) = self._words(self._others_at + 4 * records[name], 1).tolist()
            start, size, number = self._words(int(self._words(head, 2)[1]), 7)[4:].tolist()
            data = self._files[number].read(start, size)
            count = int((self._grid // self._divisions).prod())
            if POSITION_LAYERS[name]:
                data = zlib.decompressobj().decompress(data, count * POSITION.itemsize)
            listed = np.frombuffer(data, POSITION, count)
            return np.column_stack([listed["y"], listed["x"]]) * self._joins[0]
        return None

    def _words(self, offset: int, count: int) -> Integers:
        return np.frombuffer(self._index.read(offset, 4 * count), "<i4")


def _settings(file: SlideFile) -> Settings:
    settings: Settings = {}
    section: dict[str, str] = {}
    for line in file.peek(0, MAX_SETTINGS_BYTES).decode("utf-8-sig", "replace").splitlines():
        key, _, value = (part.strip() for part in line.partition("="))
        if "\0" in line[:-1]:
            raise unfinished()
        if key.startswith("["):
            section = settings.setdefault(key.strip("[]"), {})
        section[key] = value
    return settings


def _pair(section: dict[str, str], down: str, across: str) -> NDArray[np.float64]:
    # A scanner set to some locales writes a decimal comma.
    pair = np.array([float(section[key].replace(",", ".")) for key in (down, across)])
    if not (np.abs(pair) < 2**31).all():
        raise ValueError(f"{across} is out of range")
    return pair


def _decode_lossless(data: bytes, kind: str, most_pixels: int) -> Pixels:
    from PIL.BmpImagePlugin import BmpImageFile
    from PIL.PngImagePlugin import PngImageFile

    try:
        with (PngImageFile if kind == "PNG" else BmpImageFile)(io.BytesIO(data)) as image:
            if image.height * image.width > most_pixels:
                raise ValueError("an image has the wrong size")
            return to_rgb(np.asarray(image.convert("RGB")))
    except (OSError, SyntaxError, ValueError) as error:
        raise damaged(f"{kind} decoder: {error}") from None
