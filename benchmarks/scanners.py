"""Slides of 2 cm² of tissue on 3 cm² of glass, each with its maker's levels, tiles and codec.

The tissue repeats every few millimetres, so that a slide takes seconds to write.
"""

import math
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import imagecodecs
import numpy as np

from benchmarks import tissue
from braffast.demo import writer
from braffast.slides.tiff.build import HEADER_BYTES, shorts
from braffast.slides.tiff.directory import Tag
from tests.slides import vendor_files

SCAN_MICRONS = (15_000, 20_000)
# Levels finer than this have no tile that is part glass, which keeps their distinct tiles few.
FINE_MPP = 0.6
STEPS_OF_2, STEPS_OF_4, APERIO_STEPS = (1, 2, 4, 8, 16, 32, 64, 128), (1, 4, 16, 64), (1, 4, 16, 32)


def _differenced(compress, pixels):
    return compress(imagecodecs.delta_encode(pixels, axis=1))


def _jpeg(quality, subsampling):
    tags = {Tag.YCBCR_SUBSAMPLING: shorts(*writer.SUBSAMPLING[subsampling])}
    return partial(imagecodecs.jpeg8_encode, level=quality, subsampling=subsampling), tags


def _rgb(encode, compression, predictor=1):
    tags = {Tag.COMPRESSION: shorts(compression), Tag.PHOTOMETRIC: shorts(2)}
    tags |= {Tag.YCBCR_SUBSAMPLING: shorts(1, 1)}
    return encode, tags | ({Tag.PREDICTOR: shorts(2)} if predictor == 2 else {})


# Each is an encoder and its TIFF tags.
RGB_JPEG = _rgb(partial(imagecodecs.jpeg8_encode, level=70, outcolorspace="rgb"), 7)
# 36 dB gives files of about the size of Aperio's quality 70.
JPEG_2000 = _rgb(partial(imagecodecs.jpeg2k_encode, level=36, codecformat="j2k"), 33005)
LZW = _rgb(partial(_differenced, imagecodecs.lzw_encode), 5, predictor=2)
DEFLATE = _rgb(partial(_differenced, imagecodecs.zlib_encode), 8, predictor=2)


@dataclass(frozen=True, eq=False)
class Scanner:
    container: str
    mpp: float
    factors: tuple[int, ...]
    tile: int  # for NDPI, the width of the first level's restart intervals
    codec: tuple


SCANNERS = {
    "Aperio 20x": Scanner("svs", 0.499, APERIO_STEPS, 240, RGB_JPEG),
    "Philips": Scanner("philips", 0.25, STEPS_OF_2, 512, _jpeg(80, "420")),
    "NDPI 20x": Scanner("ndpi", 0.455, STEPS_OF_4, 4096, _jpeg(80, "444")),
    "NDPI 40x": Scanner("ndpi", 0.227, STEPS_OF_2, 4096, _jpeg(80, "444")),
    "NDPI 40x in steps of 4": Scanner("ndpi", 0.227, STEPS_OF_4, 4096, _jpeg(80, "444")),
    "Aperio 40x": Scanner("svs", 0.2525, STEPS_OF_4, 240, RGB_JPEG),
    "GT450": Scanner("svs", 0.263, STEPS_OF_4, 256, _jpeg(91, "420")),
    "Aperio 40x JPEG 2000": Scanner("svs", 0.2525, STEPS_OF_4, 240, JPEG_2000),
    "MRXS": Scanner("mrxs", 0.5, STEPS_OF_2[:-1], 256, _jpeg(80, "420")),
    "DICOM": Scanner("dicom", 0.5, STEPS_OF_4, 256, _jpeg(80, "420")),
    "LZW TIFF": Scanner("tiff", 0.5, STEPS_OF_4, 256, LZW),
    "Deflate TIFF": Scanner("tiff", 0.5, STEPS_OF_4, 256, DEFLATE),
    "No pyramid": Scanner("tiff", 0.5, (1,), 256, _jpeg(80, "420")),
}


def is_tissue(y, x):
    """One lobed section over two thirds of the scan, whose sides are 1 long."""
    angle = np.arctan2(y - 0.5, x - 0.5)
    return np.hypot(y - 0.5, x - 0.5) < 0.46 + 0.035 * np.cos(6 * angle + 1)


def slide(folder: Path, name: str, zoom: float = 1.0) -> Path:
    """Write a scanner's slide, with its sides times `zoom`, unless `folder` has it already."""
    scanner, own = SCANNERS[name], folder / f"{name} {zoom:g}".replace(" ", "-")
    done = own / "written.txt"
    if not done.exists():
        own.mkdir(parents=True, exist_ok=True)
        # Scanners round the size so that every level has whole pixels, or whole intervals.
        step = 4096 if scanner.container == "ndpi" else 1024
        shape = [math.ceil(side * zoom / scanner.mpp / step - 0.5) * step for side in SCAN_MICRONS]
        levels = [_level(scanner, shape, factor) for factor in scanner.factors]
        done.write_text(_write(own, scanner, levels).name)
    return own / done.read_text()


def write_image(folder: Path, scanner: Scanner, image: np.ndarray) -> Path:
    """Write an image as the one level of a scanner's slide."""

    def encode(top, left, unit):
        return bytes(scanner.codec[0](writer.cut_repeating(image, top, left, unit)))

    return _write(folder, scanner, [(image.shape[:2], encode)])


def _write(folder, scanner, levels):
    write = {"ndpi": _ndpi, "mrxs": _mrxs, "dicom": _dicom}.get(scanner.container, _tiff)
    return write(folder, scanner, levels)


def _level(scanner, shape, factor):
    """A level's size, and its encoder."""
    size, mpp = (shape[0] // factor, shape[1] // factor), scanner.mpp * factor
    pattern = tissue.section(mpp, 8 * min(scanner.tile, 256))
    noise = np.random.default_rng(0).normal(0, 1.5 / max(mpp, 1), (*pattern.shape[:2], 1))
    glass = np.uint8(np.round(noise + np.array([243, 241, 244])))
    # The edge of the tissue is drawn on a grid of 8 px, or of tiles.
    grid = 8 if mpp > FINE_MPP else min(scanner.tile, 512)
    y, x = (np.arange(0.5, side / grid + 64) * grid / side for side in size)
    mask = is_tissue(y[:, None], x)

    @cache
    def encoded(top, left, unit, cells):
        inside = np.frombuffer(cells, bool).reshape(-(-unit[0] // grid), -1)
        inside = inside.repeat(min(grid, unit[0]), 0).repeat(grid, 1)[: unit[0], : unit[1], None]
        layers = (writer.cut_repeating(layer, top, left, unit) for layer in (pattern, glass))
        return bytes(scanner.codec[0](np.where(inside, *layers)))

    def encode(top, left, unit):
        cells = mask[top // grid :, left // grid :][: -(-unit[0] // grid), : -(-unit[1] // grid)]
        return encoded(top % len(pattern), left % len(pattern), unit, cells.tobytes())

    return size, encode


def _tiff(folder, scanner, levels):
    path = folder / ("slide.svs" if scanner.container == "svs" else "slide.tiff")
    with path.open("wb") as file:
        file.seek(HEADER_BYTES)
        pages = []
        for factor, (size, encode) in zip(scanner.factors, levels, strict=True):
            tags = writer.jpeg_tags(size, "444") | scanner.codec[1]
            tags |= writer.write_tiles(file, size, scanner.tile, encode)
            if scanner.container == "svs":
                tags[Tag.DESCRIPTION] = f"Aperio format\n{size[1]}x{size[0]}|MPP = {scanner.mpp}"
            else:
                tags |= writer.resolution_tags(scanner.mpp, factor)
                tags[Tag.SUBFILE_TYPE] = int(factor > 1)
            pages.append(tags)
        if scanner.container == "philips":
            pages[0][Tag.SOFTWARE] = "Philips DP v1.0"
            pages[0][Tag.DESCRIPTION] = vendor_files.philips_xml(scanner.mpp, scanner.factors)
        writer.write_directories(file, pages, "big")
    return path


def _ndpi(folder, scanner, levels):
    with (folder / "slide.ndpi").open("wb") as file:
        file.seek(HEADER_BYTES)
        pages = [
            writer.write_ndpi_level(file, *level, scanner.mpp, factor, scanner.tile // 8 // factor)
            for factor, level in zip(scanner.factors, levels, strict=True)
        ]
        writer.write_directories(file, pages, "ndpi")
    return folder / "slide.ndpi"


def _mrxs(folder, scanner, levels):
    """The camera's frames are 4 × 4 images each, and overlap."""
    side, encoders = scanner.tile, dict(zip(scanner.factors, levels, strict=True))

    def image_at(factor, row, column):
        return encoders[factor][1](row * side, column * side, (side, side))

    grid, halvings = np.array(levels[0][0]) // side, range(len(levels))
    return vendor_files.write_mrxs_images(
        folder, image_at, grid, side, halvings, "JPEG", overlap=18, divisions=4
    )


def _dicom(folder, scanner, levels):
    unit = scanner.tile, scanner.tile
    sides = [(0x00280010, "US", scanner.tile), (0x00280011, "US", scanner.tile)]
    for factor, (size, encode) in zip(scanner.factors, levels, strict=True):
        frames = [encode(top, left, unit) for top, left in writer.corners(size, unit)]
        path, mpp = folder / f"{factor}.dcm", scanner.mpp * factor
        blank = np.broadcast_to(np.uint8(255), (*size, 3))
        vendor_files.write_instance(path, blank, mpp, frames=frames, changes=sides)
    return folder / "1.dcm"
