from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from braffast.demo.writer import write_ndpi, write_tiff
from braffast.errors import BraffastError
from braffast.regions import spans
from braffast.regions.outlines.read import outline_for_slide, read_outline
from braffast.regions.region import outline_region
from braffast.slides.slide import array_slide, open_slide
from tests.outlines import writers as w
from tests.region.scenes import MPP, section, texture

TISSUE = array_slide(texture(7, 9), MPP)


def region_of(geometry, slide=TISSUE):
    return outline_region(outline_for_slide(geometry, slide), slide, slide.view(MPP))


@given(st.integers(0, 2**32 - 1), st.integers(1, 230), st.integers(1, 300))
def test_pixels_and_patches_equal_point_tests_however_the_view_is_cut(seed, rows, columns):
    rng = np.random.default_rng(seed)
    view = SimpleNamespace(height=230, width=300, scale=tuple(rng.uniform(3, 5, 2)), mpp=MPP)
    scribble = shapely.Polygon(rng.uniform(-100, 1500, (12, 2)))
    geometry = shapely.make_valid(scribble, method="structure") | shapely.box(0, 0, 400, 400)
    geometry -= shapely.Point(rng.uniform(400, 800, 2)).buffer(90)
    y, x = np.mgrid[:230, :300] + 0.5
    inside = shapely.contains_xy(geometry, x * view.scale[1], y * view.scale[0])

    region = outline_region(geometry, TISSUE, view)
    assert_array_equal(region.kept, inside[:224, :288].reshape(7, 32, 9, 32).mean((1, 3)) >= 0.5)
    pixels = np.zeros((230, 300, 3), np.uint8)
    for top in range(0, 230, rows + 9):
        for left in range(0, 300, columns + 9):
            region.blank(pixels[top : top + rows + 9, left : left + columns + 9], top, left)
    assert_array_equal(pixels, np.dstack([~inside * 255] * 3))


def test_exactly_half_a_patch_is_kept_and_less_is_not():
    assert region_of(shapely.box(0, 0, 48, 32)).kept.sum() == 2
    assert region_of(shapely.box(0, 0, 47, 32)).kept.sum() == 1


def test_edges_are_rasterised_the_same_in_any_batches(monkeypatch):
    disc = shapely.Point(140, 110).buffer(100).difference(shapely.box(100, 0, 120, 150))
    pixels = np.zeros((2, 224, 288, 3), np.uint8)
    region_of(disc).blank(pixels[0], 0, 0)
    monkeypatch.setattr(spans, "CROSSINGS_AT_ONCE", 7)
    region_of(disc).blank(pixels[1], 0, 0)
    assert_array_equal(pixels[0], pixels[1])
    assert (pixels[0, ..., 0] == 0).sum() == pytest.approx(disc.area, rel=0.005)


def test_too_many_row_crossings_are_refused(monkeypatch):
    monkeypatch.setattr(spans, "MAX_ROW_CROSSINGS", 100)
    with pytest.raises(BraffastError, match=r"the image: .*limit"):
        region_of(shapely.box(0, 0, 100, 100))


def test_glass_inside_an_outline_is_kept():
    slide = array_slide(section()[0], MPP)
    assert region_of(shapely.box(0, 0, 12 * 32, 10 * 32), slide).kept.sum() == 120


@pytest.mark.parametrize(
    ("geometry", "cause"),
    [
        (shapely.box(400, 400, 410, 900), "too small or thin"),
        (shapely.box(0, 0, 300, 1200), "only blank glass"),
        (shapely.box(0, 0, 1536, 1280) - shapely.box(300, 240, 1040, 1040), "only blank glass"),
        (shapely.box(2000, 0, 3000, 500), "off the slide"),
        (shapely.Polygon(), "empty"),
        (shapely.LineString([(0, 0), (500, 500)]), "empty"),
        (shapely.box(0, 0, np.inf, 500), "finite"),
        ([(0, 0), (1, 1)], "must be a path"),
    ],
)
def test_an_outline_that_gives_nothing_is_an_error(geometry, cause):
    with pytest.raises(BraffastError, match=cause):
        region_of(geometry, array_slide(section()[0], MPP))


@pytest.mark.parametrize(
    ("channels", "cause"), [((1, 1, 1), "greyscale"), ((0, 0, 1), "fluorescence")]
)
def test_other_kinds_of_image_are_refused_by_name(channels, cause):
    slide = array_slide(texture(7, 9)[..., 1:2] * np.uint8(channels), MPP)
    with pytest.raises(BraffastError, match=cause):
        region_of(shapely.box(0, 0, 200, 200), slide)


def test_a_users_invalid_geometry_is_mended_and_clipped():
    eight = shapely.Polygon([(0, 0), (200, 200), (200, 0), (0, 200)])
    both = shapely.GeometryCollection([eight, shapely.box(278, 0, 400, 10), shapely.Point(1, 1)])
    assert outline_for_slide(both, TISSUE).area == 20_100


def test_an_ndpa_lands_on_its_ndpi_given_by_path_or_with_a_forced_resolution(tmp_path):
    slide, outline = tmp_path / "S1.ndpi", tmp_path / "S1.ndpi.ndpa"
    write_ndpi(slide, texture(16, 16), (0.4, 0.5), centre_offset_nm=(3_000_000, -700_000))
    circle = "<x>3050000</x><y>-720000</y><radius>10000</radius>"
    outline.write_text(w.ndpa(w.ndpa_view(circle, kind="circle")))
    expected = pytest.approx((336, 181, 376, 231))
    assert read_outline(outline, slide).bounds == expected
    with open_slide(slide, 0.25, force_mpp=True) as forced:
        assert read_outline(outline, forced).bounds == expected


def test_an_outline_in_pixels_needs_no_resolution(tmp_path):
    write_tiff(tmp_path / "S1.tiff", texture(8, 8), None)
    (tmp_path / "S1.geojson").write_text(w.geojson(w.feature(w.square(200, 200, 100))))
    assert read_outline(tmp_path / "S1.geojson", tmp_path / "S1.tiff").area == 56 * 56


@pytest.mark.parametrize(("outline", "slide"), [("absent.xml", None), (".", None), ("a", "b.svs")])
def test_a_missing_file_is_named(tmp_path, outline, slide):
    with pytest.raises(BraffastError, match=f"{slide or outline}.*no such"):
        read_outline(tmp_path / outline, slide and tmp_path / slide)
