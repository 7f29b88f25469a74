"""Artefacts of a known place, painted on synthetic and on real tissue."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from numpy.testing import assert_array_equal
from PIL import Image

from braffast.demo.tissue import compose, textures
from braffast.regions.causes import Cause
from braffast.regions.quality import judge_patches
from braffast.regions.region import outline_region, tissue_region
from braffast.slides.slide import array_slide, open_slide
from tests.artefacts import INKS, cover, paint
from tests.region.scenes import MPP, glass, place, section, texture, tissue_of
from tests.shared_data import real_file


@cache
def synthetic(kind="solid", side=640):
    random = np.random.default_rng(0)
    return compose([textures(random)[kind]], np.zeros((side, side), int), random)


@cache
def real():
    with open_slide(real_file("whole/hamartomatous-polyp.tif")) as slide:
        return slide.read(2.0, (1400, 1300, 640, 640))


def region_of(image, outline=None):
    slide = array_slide(image, MPP)
    if outline is None:
        return tissue_region(slide, slide.view(MPP))
    return outline_region(outline, slide, slide.view(MPP), quality=True)


def causes_of(image, outlined=True):
    region = region_of(image, shapely.box(0, 0, *image.shape[1::-1]) if outlined else None)
    assert_array_equal(region.kept, region.causes == Cause.USED)
    causes = region.causes.copy()
    causes[region.kept] = judge_patches(image, np.argwhere(region.kept), region)
    return causes


ARTEFACTS = [
    ("blur", 2, {Cause.BLUR}),
    ("blur", 8, {Cause.BLUR}),
    ("fold", 3, {Cause.FOLD}),
    ("glass", None, {Cause.GLASS, Cause.OUTSIDE}),
    # Violet and pink are the stains' own hues, so they may be named as a fold.
    *((f"{ink} ink", 1, {Cause.INK, Cause.FOLD}) for ink in ("violet", "pink")),
    *((f"{ink} ink", 1, {Cause.INK}) for ink in ("black", "blue", "green", "red")),
]


@pytest.mark.parametrize(("kind", "strength", "names"), ARTEFACTS)
@pytest.mark.parametrize("outlined", [False, True])
@pytest.mark.parametrize("tissue", [synthetic, real])
def test_an_artefact_is_left_out_and_the_rest_is_not(tissue, outlined, kind, strength, names):
    image, mask = paint(tissue(), kind, 0.2, np.random.default_rng(1), strength)
    causes, share = causes_of(image, outlined), mask.reshape(20, 32, 20, 32).mean(axis=(1, 3))
    assert share[causes == Cause.USED].sum() < 0.1 * share.sum()
    assert np.isin(causes[share == 1], list(names)).mean() > 0.85
    assert (causes[share == 0] == Cause.USED).mean() > 0.96


@pytest.mark.parametrize("kind", ["stroma", "glands", "solid", "mucin"])
@pytest.mark.parametrize("density", [0.4, 1, 2])
def test_pale_and_dark_tissue_is_no_artefact(kind, density):
    image = (244 * (synthetic(kind) / 244) ** density).clip(0, 255).astype(np.uint8)
    assert (causes_of(image) == Cause.USED).mean() > 0.95


@pytest.mark.parametrize("name", ["mucinous-carcinoma", "crohn-biopsy"])
def test_real_sections_keep_their_tissue(name):
    with open_slide(real_file(f"whole/{name}.tif")) as slide:
        causes = causes_of(slide.read(2.0)[:4096], outlined=False)
    assert (causes[causes != Cause.OUTSIDE] == Cause.USED).mean() > 0.99


@pytest.mark.parametrize("kind", ["blur", "violet ink", "red ink"])
def test_a_patch_with_one_quadrant_covered_is_caught(kind):
    mask = np.zeros((640, 640), bool)
    mask[:114, :114] = True
    causes = causes_of(cover(synthetic(), mask, kind, np.random.default_rng(0), 2))
    assert (causes[:4, :4] != Cause.USED).all()


def test_a_verdict_depends_on_no_other_patch():
    image, _ = paint(synthetic(), "blur", 0.3, np.random.default_rng(0))
    region, everywhere = region_of(image), np.argwhere(np.ones((20, 20)))
    alone = [
        judge_patches(image[y : y + 32, x : x + 32], np.zeros((1, 2), int), region)[0]
        for y, x in 32 * everywhere
    ]
    assert_array_equal(judge_patches(image, everywhere, region), alone)
    assert judge_patches(image, everywhere[:0], region).shape == (0,)


@pytest.mark.parametrize("ink", INKS)
def test_a_dot_on_the_glass_is_outside_and_no_lost_tissue(ink):
    image, mask = section()
    dot = np.hypot(*np.ogrid[-640:640, -1300:236]) < 150
    image = cover(image, dot, f"{ink} ink", np.random.default_rng(0), 1)
    assert_array_equal(region_of(image).causes, np.where(mask, Cause.USED, Cause.OUTSIDE))


@pytest.mark.parametrize("colour", [(220, 140, 190), (190, 110, 200), (236, 212, 228)])
@pytest.mark.parametrize("passed", [0.1, 0.3, 0.45])
def test_black_marker_counts_as_lost_only_over_tissue(colour, passed):
    image, mask = section(colour=colour)
    image[:, 18 * 32 : 24 * 32] = image[:, 18 * 32 : 24 * 32] * passed
    expected = np.where(mask, Cause.USED, Cause.OUTSIDE)
    expected[8:32, 18:24] = Cause.INK
    assert_array_equal(region_of(image).causes, expected)


@pytest.mark.parametrize("tint", [(228, 218, 196), (235, 210, 150), (190, 205, 240), (170,) * 3])
@pytest.mark.parametrize("colour", [(220, 140, 190), (236, 212, 228)])
@pytest.mark.parametrize("fill", [0, 1616])
def test_tinted_glass_is_glass_even_amid_unscanned_white(tint, colour, fill):
    image, mask = section(colour=colour)
    image = (image * np.divide(tint, 243)).clip(0, 255).astype(np.uint8)
    image = np.pad(image, ((0, fill), (0, fill), (0, 0)), constant_values=255)
    assert_array_equal(tissue_of(image), np.pad(mask, (0, fill // 32)))


def test_an_outline_loses_its_glass_but_not_its_lumens_or_mucin():
    image = glass(50, 70)
    place(image, 4, 4, texture(42, 62))
    place(image, 6, 6, glass(12, 12))  # a lumen of 0.5 mm²
    place(image, 24, 6, glass(20, 20))  # a hole of 1.4 mm²
    place(image, 10, 30, texture(30, 30, (236, 236, 238), grain=4))  # colourless mucin, 3 mm²
    expected = np.full((50, 70), Cause.OUTSIDE)
    expected[1:49, 1:69] = Cause.GLASS
    expected[4:46, 4:66] = Cause.USED
    expected[24:44, 6:26] = Cause.GLASS
    assert_array_equal(region_of(image, shapely.box(32, 32, 69 * 32, 49 * 32)).causes, expected)


def test_a_dense_node_in_a_pale_section_is_no_fold_but_a_band_as_dark_is():
    image, dense = texture(70, 70, (232, 190, 215)), (105, 55, 135)
    place(image, 5, 5, texture(24, 24, dense))
    place(image, 45, 10, texture(4, 50, dense))
    expected = np.ones((70, 70), bool)
    expected[45:49, 10:60] = False
    assert_array_equal(tissue_of(image), expected)


def test_smooth_pale_mucin_is_not_blur():
    image = synthetic().copy()
    place(image, 4, 4, glass(10, 10, (212, 212, 228)))
    assert (causes_of(image) == Cause.USED).all()


def test_real_black_pen_stays_out():
    overview = Image.open(real_file("pen/images/00093.jpg")).crop((0, 0, 640, 640))
    view = SimpleNamespace(height=8000, width=8000, mpp=2)
    kept = tissue_region(array_slide(np.asarray(overview), 25), view).kept
    red = np.asarray(overview.resize((250, 250), Image.Resampling.BOX))[..., 0]
    assert (red < 100).sum() > 1000
    assert kept[red < 100].mean() < 0.02
    assert kept[(red > 180) & (red < 205)].mean() > 0.95
