"""Fuzz one outline parser by mutating synthetic files.

    python -m fuzz.outlines geojson|ndpa|aperio|asap|mask --minutes 20

A finding is any exception but BraffastError, a warning, an invalid geometry or a slow case. Its
input is kept in the folder that is printed; after a crash or a hang, that folder's `case` is it.
"""

import argparse
import faulthandler
import io
import json
import random
import re
import resource
import shutil
import struct
import sys
import tempfile
import time
import traceback
import warnings
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import tifffile

from braffast.errors import BraffastError
from braffast.regions.outlines.read import read_outline
from tests.outlines import writers as w

SLIDE = w.slide_of(
    centre_offset_nm=(4_876_667, -2_340_000), bounds_origin=(10, 20), bounds=(10, 20, 3900, 2900)
)
MEMORY_CAP = 2 << 30
SLOW_SECONDS = 10
HANG_SECONDS = 600
NAMES = ["", "", "Tumor", "Tumor", "non-tumor", "Tumor: Positive", "Stroma", "Exclusion", "癌 é"]
NUMBERS = [*map(str, (0, -0.0, 1, -1, 2, 4, 1e9, -1e9, 1e308, 1e-320)), "1e999", "NaN", "1,5"]
TOKENS = [
    *NUMBERS,
    *("null", "true", "[]", "{}", "[[]]", '""', '"Polygon"', '"MultiPolygon"', '"\\ud800"'),
    *("&amp;", "&x;", "&#0;", "<![CDATA[", "<point/>", "<Vertex/>", "<x>", "</x>", "<Vertices>"),
    *("</Coordinates>", "circle", "Rectangle", "None", "utf-16", "Infinity"),
    "9" * 5000,
    "[" * 2000,
    "<a>" * 100,
    '<!DOCTYPE a [<!ENTITY x "y">]>',
]
PIECES = [rb"-?\d+(?:\.\d+)?", rb'"[^"]*"', rb"<[^<>]*>", rb"\[[^\[\]]*\]", rb"[\w-]+"]


def random_ring(rng: random.Random) -> list[tuple[float, float]]:
    """Coarse grids make lines touch and overlap; tiny offsets make them nearly do so."""
    grid, jitter = rng.choice([1, 50, 500]), rng.choice([0, 0, 1e-12, 1e-6, 0.5])
    return [
        (rng.randrange(-500, 4000, grid) + rng.random() * jitter, rng.randrange(0, 3500, grid))
        for _ in range(rng.choice([1, 2, 3, 4, 5, 8, 20, 40]))
    ]


def vector_seed(parser: str, rng: random.Random) -> bytes:
    def some(make):
        return [make(random_ring(rng), rng.choice(NAMES)) for _ in range(rng.randint(1, 3))]

    def region(ring, name):
        return w.aperio_region(ring, rng.randrange(6), rng.random() < 0.3, name)

    if parser == "geojson":
        features = some(lambda ring, name: w.feature(ring, name, some(lambda r, _: r)[1:]))
        parts = [feature["geometry"]["coordinates"] for feature in features]
        several = {"type": "MultiPolygon", "coordinates": parts}
        nested = {"type": "GeometryCollection", "geometries": [several]}
        text = rng.choice([w.geojson(*features), json.dumps(features), json.dumps(nested)])
    elif parser == "aperio":
        text = w.aperio(*some(lambda _, name: (name, *some(region))))
    elif parser == "asap":
        kinds = ["Polygon", "Spline", "Rectangle", "Dot"]
        shapes = some(lambda ring, name: w.asap_annotation(ring, name, rng.choice(kinds)))
        text = w.asap(*shapes, parents=some(lambda _, name: (name, rng.choice(NAMES))))
    else:
        circle = w.ndpa_view("<x>4876667</x><y>-2340000</y><radius>90000</radius>", "1", "circle")
        text = w.ndpa(circle, *some(lambda ring, name: w.ndpa_freehand(ring, SLIDE, name)))
    return text.encode(rng.choice(["utf-8"] * 20 + ["utf-8-sig", "utf-16"]))


def mask_seed(rng: random.Random) -> bytes:
    values = np.random.default_rng(rng.getrandbits(32))
    shape = (6, 8, *rng.choice([(), (), (2,), (3,), (4,)]))
    pixels = values.integers(0, rng.choice([2, 2, 3, 256]), shape).astype(np.uint8)
    pixels = (pixels * np.uint8(rng.choice([1, 255]))).repeat(4, 0).repeat(4, 1)
    kind = rng.choice(["PNG", "JPEG", "TIFF"])
    if kind == "PNG" or (kind == "JPEG" and shape[2:] in ((), (3,))):
        return w.mask(pixels, kind)
    buffer = io.BytesIO()
    tifffile.imwrite(
        buffer,
        pixels.astype(rng.choice(["u1", "u1", "i1", "u2", "i4", "f4", "f8", "c8"])),
        photometric="rgb" if shape[2:] in ((3,), (4,)) else "minisblack",
        compression=rng.choice([None, "zlib"]),
        tile=rng.choice([None, (16, 16)]),
    )
    return buffer.getvalue()


def mutate(data: bytes, rng: random.Random, text: bool) -> bytes:
    start = rng.randrange(len(data) + 1)
    stop = start + rng.choice([0, 1, 1, 2, 4, 40])
    new = rng.randbytes(stop - start)
    if text and (pieces := list(re.finditer(rng.choice(PIECES), data))) and rng.random() < 0.85:
        start, stop = rng.choice(pieces).span()
        token = rng.choice(rng.choice([NUMBERS, TOKENS])).encode()
        new = rng.choice([token, token, b"", rng.choice(pieces)[0], data[start:stop] * 3])
    elif rng.random() < 0.1:
        return data[:start]
    return data[:start] + new + data[stop:]


def with_valid_png_header(data: bytes) -> bytes:
    """Mend the checksum, so that a mutated size or depth reaches the reader."""
    if data[:4] != b"\x89PNG":
        return data
    return data[:29] + struct.pack(">I", zlib.crc32(data[12:29])) + data[33:]


def outcome(path: Path, rng: random.Random) -> str:
    classes = rng.choice([None, None, None, ["Tumor"], ["1"]])
    try:
        found = read_outline(path, rng.choice([SLIDE] * 9 + [None]), classes)
    except BraffastError as error:
        assert str(error).startswith(str(path))
        return "refused"
    assert found.is_valid and found.area > 0 and found.geom_type.endswith("Polygon")
    return "read"


def main() -> int:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("parser", choices=[*w.VECTOR_FORMATS, "mask"])
    options.add_argument("--minutes", type=float, default=20)
    options.add_argument("--seed", type=int, default=0)
    args = options.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    warnings.simplefilter("error")
    rng, text = random.Random(args.seed), args.parser != "mask"
    case = Path(tempfile.mkdtemp(prefix=f"fuzz-{args.parser}-")) / "case"
    print(case.parent, flush=True)
    counts: Counter[str] = Counter()
    slowest, end = 0.0, time.monotonic() + 60 * args.minutes
    while time.monotonic() < end:
        data = vector_seed(args.parser, rng) if text else mask_seed(rng)
        for _ in range(rng.choice([0, 1, 1, 1, 2, 5])):
            data = mutate(data, rng, text)
        case.write_bytes(with_valid_png_header(data))
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        began = time.process_time()
        try:
            result = outcome(case, rng)
            slowest = max(slowest, seconds := time.process_time() - began)
            assert seconds < SLOW_SECONDS
        except Exception:
            result = "findings"
            print(shutil.copy(case, case.with_name(f"finding-{counts[result]}")), file=sys.stderr)
            traceback.print_exc()
        counts[result] += 1
    print(
        f"{args.parser}: {counts.total()} cases in {args.minutes:g} min "
        f"({time.process_time() / 60:.1f} min of CPU): {counts['read']} read, {counts['refused']} "
        f"refused, {counts['findings']} findings; slowest {slowest:.2f} s"
    )
    return int(counts["findings"] > 0)


if __name__ == "__main__":
    sys.exit(main())
