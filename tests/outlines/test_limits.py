"""Files past a limit are refused by a process whose memory and CPU time are capped."""

import subprocess
import sys

import numpy as np
import pytest

from tests.outlines import writers as w

resource = pytest.importorskip("resource")

CAPPED = """
import resource, sys
from braffast.errors import BraffastError
from braffast.regions.outlines.read import read_outline
from tests.outlines.writers import slide_of
slide = slide_of(4000, 4000)
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in sys.argv[1:]:
    try:
        print("read", read_outline(path, slide).area)
    except BraffastError as error:
        print(error)
"""


def polygon(ring):
    return w.geojson(w.feature(np.asarray(ring).tolist()))


def oversized_files():
    rng = np.random.default_rng(0)
    laughs = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))
    triangle = '{"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [0, 1]]]}'
    yield "entities", f'<!DOCTYPE a [<!ENTITY e0 "ha">{laughs}]><Annotations>&e10;</Annotations>'
    yield "entities", '<!DOCTYPE a SYSTEM "absent.dtd"><Annotations/>'
    yield "nesting", "[" * 100_000
    yield "nesting", "[" * 40 + "]" * 40
    yield "nesting", "<a>" * 100_000
    yield "JSON lists", "[" + "[]," * 2_000_000
    yield "JSON values", "[" + "0," * 5_000_000
    yield "1,000,000 vertices", f'{{"type":"Polygon","coordinates":[[{"[0,0]," * 10**6}[1,1]]]}}'
    yield "shapes and holes", f"[{','.join([triangle] * 50_001)}]"
    yield "one XML tag", f'<Annotations a="{"x" * 3_000_000}"/>'
    yield "lines cross", polygon(rng.integers(0, 4000, (2000, 2)))
    yield "run over one another", polygon(rng.integers(0, 4000, (50_000, 2)))
    yield "retrace", polygon(w.square(0, 0, 100) * 600)
    yield "mask edge pixels", w.mask(rng.random((2400, 2400)) < 0.5)


def test_each_limit_gives_a_refusal_under_the_caps(tmp_path):
    causes = ["100,000,000 bytes"]
    with (tmp_path / "0").open("wb") as sparse:
        sparse.truncate(100_000_001)
    for cause, content in oversized_files():
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / str(len(causes))).write_bytes(data)
        causes.append(cause)
    paths = [tmp_path / str(index) for index in range(len(causes))]
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, check=True
    )
    for cause, line in zip(causes, result.stdout.splitlines(), strict=True):
        assert cause in line


def test_a_long_shaky_freehand_line_is_within_the_limits(read):
    angles = np.linspace(0, 2 * np.pi, 20_000)
    ring = 1500 + 1400 * np.column_stack([np.cos(angles), np.sin(angles)])
    ring += np.random.default_rng(0).normal(0, 0.3, ring.shape)
    assert read(polygon(np.rint(ring))).area == pytest.approx(np.pi * 1400**2, rel=1e-3)
