"""Seeded properties of every parser, against oracles that use no polygon library."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from braffast.errors import BraffastError
from tests.outlines.oracles import shoelace, winding
from tests.outlines.writers import VECTOR_FORMATS, mask, slide_of

SEEDS = st.integers(0, 2**32 - 1)
SLIDE = slide_of(centre_offset_nm=(4_876_667, -2_340_000), mpp_yx=(0.4, 0.5))
every_format = pytest.mark.parametrize("write", VECTOR_FORMATS.values(), ids=VECTOR_FORMATS)


def star(rng):
    count = rng.integers(4, 60)
    angles = (np.arange(count) + rng.uniform(0, 0.9, count)) * 2 * np.pi / count
    arms = rng.uniform(100, 900, (count, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.rint(arms + rng.uniform(1000, 2000, 2))[:: rng.choice([1, -1])]


@every_format
@given(SEEDS)
def test_area_and_place_survive_writing_and_reading(read, write, seed):
    ring = star(np.random.default_rng(seed))
    found = read(write([(ring.tolist(), "")], SLIDE), SLIDE)
    area, centroid = shoelace(ring)
    assert found.area == pytest.approx(area)
    assert found.centroid.coords[0] == pytest.approx(centroid)


@every_format
@settings(max_examples=100)
@given(SEEDS, st.sampled_from([1, 300]))
def test_self_crossing_lines_enclose_what_they_wind_around(read, write, seed, grid):
    rng = np.random.default_rng(seed)
    # On the coarse grid, lines also touch and retrace one another.
    rings = [rng.integers(0, 3000 // grid, (rng.integers(5, 25), 2)) * grid for _ in range(2)]
    found = read(write([(ring.tolist(), "") for ring in rings], SLIDE), SLIDE)
    points = rng.uniform(0, 3000, (1000, 2))
    expected = (winding(rings[0], points) != 0) | (winding(rings[1], points) != 0)
    assert found.is_valid
    np.testing.assert_array_equal(shapely.contains_xy(found, *points.T), expected)


@every_format
@given(SEEDS, st.binary(max_size=4), st.integers(0, 30))
def test_a_damaged_file_gives_a_valid_area_or_our_error(read, write, seed, inserted, removed):
    rng = np.random.default_rng(seed)
    data = write([(star(rng).tolist(), "Tumor")], SLIDE).encode()
    at = rng.integers(len(data))
    try:
        found = read(data[:at] + inserted + data[at + removed :], SLIDE)
    except BraffastError as error:
        assert "S1.outline: " in str(error)
    else:
        assert found.is_valid and found.area > 0


@given(SEEDS, st.integers(1, 40), st.integers(1, 40), st.floats(0.05, 0.95))
def test_a_mask_is_traced_exactly(read, seed, rows, columns, share):
    pixels = np.random.default_rng(seed).random((rows, columns)) < share
    pixels[0, 0] = True
    found = read(mask(pixels), slide_of(columns * 8, rows * 8))
    y, x = np.mgrid[:rows, :columns] * 8 + 4
    assert found.is_valid
    assert found.area == pixels.sum() * 64
    np.testing.assert_array_equal(shapely.contains_xy(found, x, y), pixels)
