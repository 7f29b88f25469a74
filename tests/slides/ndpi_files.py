"""NDPI files made without braffast's JPEG code, and random damage to them."""

import io

import numpy as np
from PIL import Image

from braffast.demo.writer import write_directories
from braffast.errors import BraffastError
from braffast.slides.slide import open_slide
from braffast.slides.tiff.build import shorts
from braffast.slides.tiff.directory import Tag
from tests.slides.pictures import picture


def page(pixels, magnification, interval=0, plane=0, table=True, subsampling=0, mpp=(0.5, 0.5)):
    """One page as (JPEG stream, tags), with a restart marker every `interval` MCUs."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(
        buffer, "JPEG", quality=85, subsampling=subsampling, restart_marker_blocks=interval
    )
    stream = buffer.getvalue()
    tags = {
        Tag.WIDTH: pixels.shape[1],
        Tag.HEIGHT: len(pixels),
        Tag.BITS: shorts(8, 8, 8),
        Tag.COMPRESSION: shorts(7),
        Tag.PHOTOMETRIC: shorts(6),
        Tag.MAKE: "Hamamatsu",
        Tag.SAMPLES: shorts(3),
        Tag.ROWS_PER_STRIP: len(pixels),
        Tag.Y_RESOLUTION: 1e4 / mpp[0],
        Tag.X_RESOLUTION: 1e4 / mpp[1],
        Tag.RESOLUTION_UNIT: shorts(3),
        Tag.NDPI: 1,
        Tag.NDPI_MAGNIFICATION: np.float32([magnification]),
        Tag.NDPI_X_OFFSET: np.int32([1200]),
        Tag.NDPI_Y_OFFSET: np.int32([-3400]),
        Tag.NDPI_FOCAL_PLANE: np.int32([plane]),
    }
    if interval and table:
        first = stream.index(b"\xff\xda") + 14
        pairs = range(first, len(stream) - 1)
        ends = [at + 2 for at in pairs if stream[at] == 0xFF and 0xD0 <= stream[at + 1] <= 0xD7]
        tags[Tag.NDPI_INTERVALS] = np.uint32([first, *ends])
    return stream, tags


def decoded(page):
    return np.asarray(Image.open(io.BytesIO(page[0])))


def write_pages(path, pages, start=16):
    with path.open("wb") as file:
        file.seek(start)
        placed = [
            tags | {Tag.STRIP_OFFSETS: file.tell(), Tag.STRIP_BYTES: file.write(stream)}
            for stream, tags in pages
        ]
        write_directories(file, placed, "ndpi")
    return path


def seed_files(folder):
    """The bytes of small files that between them take every path through the reader."""
    pixels = picture(64, 128)
    small = [page(pixels[::2, ::2], 10, 4), page(pixels[::4, ::4], 5), page(pixels[:9, :30], -1)]
    firsts = (
        [page(pixels, 20, 4)],
        [page(pixels, 20, 8, table=False)],
        [page(pixels, 20, 2, subsampling=2)],
        [page(pixels, 20, 16, plane=-1200), page(pixels, 20, 16)],
        [page(pixels, 20)],
    )
    return [write_pages(folder / "seed.ndpi", first + small).read_bytes() for first in firsts]


def mutated(data, rng):
    """Damage a file in a few places, mostly in its directories and JPEG headers."""
    data = bytearray(data)
    directories = int.from_bytes(data[4:8], "little")
    for _ in range(rng.choice([1, 1, 1, 2, 4, 12])):
        low, high = rng.choice([(directories, len(data))] * 3 + [(0, 660), (0, len(data))])
        at = rng.randrange(low, high)
        kind = rng.randrange(20)
        if kind < 6:
            new = bytes([rng.randrange(256)])
        elif kind < 10:
            new = bytes([rng.randrange(19)])
        elif kind < 15:
            value = rng.choice([0, 1, 8, 65_500, 65_535, 2**20, 2**31 - 1, 2**31, 2**32 - 1])
            at, new = at & ~1, value.to_bytes(4, "little")
        elif kind < 17:
            new = bytes([0xFF, rng.randrange(0xC0, 0xE0)])
        elif kind < 19:
            other = rng.randrange(low, high)
            new = data[other : other + rng.choice([2, 4, 12, 48])]
        else:
            return bytes(data[:at])
        data[at : at + len(new)] = new
    return bytes(data)


def read_or_refuse(path):
    """Read two corners of every level and a shrunken view. Only a BraffastError may stop it."""
    try:
        with open_slide(path, 0.5, force_mpp=True) as slide:
            for at_mpp in (0.5, 0.7, 1.0, 2.0):
                view = slide.view(at_mpp)
                rows, columns = min(view.height, 100), min(view.width, 200)
                for top, left in {(0, 0), (view.height - rows, view.width - columns)}:
                    assert view.read(top, left, rows, columns).shape == (rows, columns, 3)
    except BraffastError as error:
        assert path.name in str(error)
        return "refused"
    return "read"
