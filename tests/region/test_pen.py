"""Rings drawn on a synthetic overview, in mm, against the shapes that they were drawn around."""

import numpy as np
import pytest
import shapely
from PIL import Image
from scipy import ndimage
from shapely import LineString, Point, box

import braffast as bf
from braffast.demo.writer import write_tiff
from braffast.regions.choice import RegionRule
from braffast.slides.host import HostSlide
from tests.artefacts import INKS, cover
from tests.shared_data import real_file

MPP, PIXELS_PER_MM = 25, 40
SECTION = box(1, 1, 15, 13)
_Y, _X = (np.mgrid[:560, :800] + 0.5) / PIXELS_PER_MM


def inside(shape):
    return shapely.contains_xy(shape, _X, _Y)


def overview(*lines, ink="black", section=SECTION, width=0.6):
    random = np.random.default_rng(0)
    amount = 1 + ndimage.gaussian_filter(random.normal(0, 1.2, _X.shape), 1)
    density = (amount * inside(section))[..., None] * [0.25, 0.5, 0.22]
    image = (243 * np.exp(-density)).clip(0, 255).astype(np.uint8)
    drawn = inside(shapely.union_all(lines).buffer(width / 2))
    return cover(image, drawn, f"{ink} ink", random, strength=1)


def arc(x, y, radius, first=0, last=360, points=60):
    angles = np.radians(np.linspace(first, last, points))
    return LineString(np.c_[x + radius * np.cos(angles), y + radius * np.sin(angles)])


def dice(image, expected):
    """Against `expected`, less the half of the stroke and the margin that lie inside it."""
    found = shapely.transform(bf.pen_outline(image, MPP), lambda xy: xy / PIXELS_PER_MM)
    expected = expected.buffer(-0.5) & SECTION
    assert found.is_valid
    return 2 * (found & expected).area / (found.area + expected.area)


DISC = Point(8, 7).buffer(4)


@pytest.mark.parametrize("ink", INKS)
@pytest.mark.parametrize("x", [8, 13])
def test_a_ring_of_any_ink_gives_the_tissue_inside(ink, x):
    assert dice(overview(arc(x, 7, 4), ink=ink), Point(x, 7).buffer(4)) > 0.97


@pytest.mark.parametrize(
    "lines",
    [
        [arc(8, 7, 4, 0, 345)],
        [arc(8, 7, 4, 0, 290)],
        [arc(8, 7, 4, start, start + 70) for start in range(0, 360, 90)],
        [shapely.MultiPoint(arc(8, 7, 4, points=18).coords)],
        [arc(8, 7, 4), arc(8, 7, 5)],
    ],
    ids=["gap", "wide gap", "dashes", "dots", "twice"],
)
def test_a_ring_may_have_gaps(lines):
    assert dice(overview(*lines), DISC) > 0.94


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (arc(15, 7, 4, 80, 280), Point(15, 7).buffer(4)),
        (LineString([(9, 0.5), (9, 7), (15.5, 7)]), box(9, 0, 16, 7)),
        (LineString([(9, 1.6), (9, 7), (14.4, 7)]), box(9, 0, 16, 7)),
        (LineString([(5, 15), (5, 6), (12, 6), (12, 15)]), box(5, 6, 12, 15)),
    ],
    ids=["arc", "corner", "short of the edge", "off the image"],
)
def test_the_edge_of_the_tissue_closes_a_ring(line, expected):
    assert dice(overview(line), expected) > 0.95


def test_several_rings_count_and_the_space_between_them_and_handwriting_do_not():
    rings = [arc(4.2, 4.2, 2.5), arc(10.5, 4.2, 2.5), arc(7.3, 10, 2.5, 0, 330)]
    writing = [arc(17.5, 3, 1.3), arc(17.5, 7, 1.3, 40, 320), arc(13, 11, 0.7)]
    expected = shapely.union_all([ring.convex_hull for ring in rings])
    assert dice(overview(*rings, *writing, ink="blue"), expected) > 0.95


@pytest.mark.parametrize(
    ("lines", "width", "cause"),
    [
        ([], 0.6, "no ink"),
        ([arc(17.5, 7, 1.5)], 0.6, "encloses"),
        ([LineString([(8, 0.5), (8.4, 7), (8, 13.2)])], 0.6, "encloses"),
        ([Point(5, 5), Point(9, 5), Point(7, 9)], 1, "encloses"),
        ([box(0, 0, 20, 14).boundary], 1, ""),
    ],
    ids=["unmarked", "on glass", "a line", "three dots", "dark border"],
)
def test_a_slide_with_no_ring_says_so(lines, width, cause):
    with pytest.raises(bf.BraffastError, match=f"the image: no pen ring.*{cause}"):
        bf.pen_outline(overview(*lines, width=width), MPP)


def test_the_dye_on_a_surgical_margin_is_no_ring():
    image = overview()
    image[inside(SECTION.boundary.buffer(0.05))] = (30, 70, 50)
    with pytest.raises(bf.BraffastError, match="no pen ring"):
        bf.pen_outline(image, MPP)


def test_yellowed_glass_is_not_tissue():
    image = overview(arc(13, 7, 4)) * np.array([0.94, 0.88, 0.72])
    assert dice(image.astype(np.uint8), Point(13, 7).buffer(4)) > 0.97


def test_a_file_gives_full_resolution_pixels(tmp_path):
    image = overview(arc(8, 7, 4))
    write_tiff(tmp_path / "S1.tiff", image.repeat(2, 0).repeat(4, 1), (MPP / 2, MPP / 4))
    expected = np.multiply(bf.pen_outline(image, MPP).bounds, [4, 2, 4, 2])
    assert bf.pen_outline(tmp_path / "S1.tiff").bounds == pytest.approx(expected, abs=8)


def test_the_region_rule_finds_the_ring_on_a_hosts_overview():
    with HostSlide([(28_000, 40_000)], 0.5, overview(arc(8, 7, 4))) as slide:
        view, _ = slide.working_view(2, snap=False)
        kept = RegionRule(pen=True).source(None).region(slide, view, quality=True).kept
    assert kept.sum() * 0.064**2 == pytest.approx(np.pi * 3.5**2, rel=0.04)
    assert (np.argwhere(kept).mean(axis=0) + 0.5) * 0.064 == pytest.approx([7, 8], abs=0.05)


def test_an_array_needs_its_resolution():
    with pytest.raises(bf.BraffastError, match="mpp"):
        bf.pen_outline(overview())


@pytest.mark.parametrize("name", ["00041", "00073", "00085", "00157", "00181", "00249"])
def test_real_rings_match_their_authors_masks(name):
    drawn = Image.open(next(real_file("pen/masks").glob(f"{name}*"))).convert("RGB")
    truth = np.asarray(drawn)[::4, ::4, 1] < 128
    y, x = np.indices(truth.shape) * 4 + 0.5
    found = shapely.contains_xy(bf.pen_outline(real_file(f"pen/images/{name}.jpg"), MPP), x, y)
    assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) > 0.94


def test_real_unmarked_slides_have_no_ring():
    for path in [*real_file("whole").glob("*.tif"), real_file("slides/CMU-1-Small-Region.svs")]:
        with pytest.raises(bf.BraffastError, match="no pen ring"):
            bf.pen_outline(path)
