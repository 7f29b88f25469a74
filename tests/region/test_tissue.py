from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage

from braffast.demo.writer import write_ndpi, write_tiff
from braffast.errors import BraffastError
from braffast.regions.components import Components
from braffast.regions.region import tissue_region
from braffast.slides.slide import array_slide, open_slide
from tests.region.scenes import MPP, PINK, glass, place, section, texture, tissue_of
from tests.shared_data import real_file

STAINS = {
    "pink": PINK,
    "pale": (236, 212, 228),
    "purple": (140, 80, 170),
    "lymphoid": (55, 25, 95),
    "haematoxylin": (125, 120, 195),
    "DAB": (150, 100, 60),
}
GLASSES = {
    "white": (255, 255, 255),
    "grey": (205, 205, 208),
    "yellowish": (240, 235, 215),
    "bluish": (215, 225, 238),
    "greenish": (205, 225, 200),
    "pinkish": (242, 228, 238),
}
PENS = {
    "blue": (30, 60, 170),
    "pure blue": (0, 0, 255),
    "light blue": (110, 170, 230),
    "green": (30, 140, 70),
    "black": (30, 28, 34),
    "red": (210, 30, 40),
}


def each(colours):
    return pytest.mark.parametrize("colour", colours.values(), ids=colours)


@each(STAINS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (20, 20)])
@pytest.mark.parametrize("cell", [1, 8])
def test_an_image_that_is_all_tissue_stays_so(colour, shape, cell):
    assert_array_equal(tissue_of(texture(*shape, colour, cell=cell)), np.ones(shape, bool))


@pytest.mark.parametrize("mean", [(127, 127, 127), (70, 140, 80), (50, 80, 190)])
def test_a_picture_of_something_else_is_left_for_the_model_to_flag(mean):
    noise = np.random.default_rng(0).normal(mean, 60, (512, 512, 3))
    assert tissue_of(noise.clip(0, 255).astype(np.uint8)).mean() > 0.9


@each(STAINS)
def test_any_stain_is_told_from_glass(colour):
    image, mask = section(colour=colour)
    assert_array_equal(tissue_of(image), mask)


@each(GLASSES)
def test_any_glass_is_background_even_beside_unscanned_white(colour):
    image, mask = section(colour)
    image[:, 36 * 32 :] = 255
    assert_array_equal(tissue_of(image), mask)


@each(GLASSES)
@pytest.mark.parametrize("dust", [False, True])
def test_blank_glass_has_no_tissue(colour, dust):
    image = glass(20, 20, colour)
    if dust:
        place(image, 5, 5, texture(1, 1, (120, 90, 100)))
    with pytest.raises(BraffastError, match=r"no tissue was found.*blank glass"):
        tissue_of(image)


@each(PENS)
def test_pen_marks_on_glass_stay_out(colour):
    image, mask = section()
    image[70:165, 40:1400] = image[100:1200, 32 * 32 : 1100] = colour
    assert_array_equal(tissue_of(ndimage.uniform_filter(image, (5, 5, 1))), mask)


@each({name: colour for name, colour in PENS.items() if name != "red"})
def test_pen_marks_on_tissue_are_not_filled_as_holes(colour):
    image, mask = section()
    place(image, 12, 14, texture(2, 12, colour, grain=3))
    mask[12:14, 14:26] = False
    assert_array_equal(tissue_of(image), mask)


def test_the_pale_fringe_of_a_pen_mark_stays_out():
    image, mask = section()
    place(image, 2, 4, texture(2, 30, PENS["blue"]))
    place(image, 4, 4, texture(1, 30, (180, 190, 235)))
    assert_array_equal(tissue_of(image), mask)


def test_blood_in_tissue_stays_in():
    image, mask = section()
    place(image, 12, 10, texture(12, 12, (190, 40, 60)))
    assert_array_equal(tissue_of(image), mask)


@pytest.mark.parametrize("paper", [(250, 250, 250), (240, 225, 90), (90, 150, 220)])
def test_a_label_and_dark_borders_stay_out(paper):
    image, mask = section()
    image[200:900, 1150:1500] = paper
    image[300:800, 1200:1450][texture(16, 8, (128,) * 3)[:500, :250, 0] < 125] = 20
    image[:110] = image[:, :75] = (18, 15, 24)
    assert_array_equal(tissue_of(image), mask)


def test_small_holes_are_filled_and_large_ones_are_not():
    image, mask = section()
    place(image, 10, 12, glass(6, 6))
    place(image, 19, 18, glass(10, 10))
    mask[19:29, 18:28] = False
    assert_array_equal(tissue_of(image), mask)


@pytest.mark.parametrize("quality", [True, False])
def test_version_1_keeps_folds_and_leaves_clefts(quality):
    image, mask = section()
    cleft = np.s_[8 * 32 : 20 * 32, 14 * 32 : 16 * 32]
    septa = np.arange(12 * 32)[:, None, None] % 32 < 8
    image[cleft] = np.where(septa, image[cleft], glass(12, 2))
    place(image, 8, 20, glass(12, 2))  # a bare crack
    place(image, 24, 14, texture(3, 14, (105, 35, 105)))  # a fold
    mask[8:20, 14:16], mask[8:20, 20:22], mask[24:27, 14:28] = quality, False, not quality
    slide = array_slide(image, MPP)
    assert_array_equal(tissue_region(slide, slide.view(MPP), quality=quality).kept, mask)


def test_the_rim_of_a_section_is_no_cleft_where_the_image_ends():
    image, mask = section()
    image[256:1024, 1024:1032] = texture(24, 1)[:, :8]
    assert_array_equal(tissue_of(image[:, : 33 * 32]), mask[:, :33])


@pytest.mark.parametrize(("covered", "kept"), [(8, False), (24, True)])
def test_a_patch_is_kept_if_it_is_mostly_tissue(covered, kept):
    image, mask = section()
    image[256:1024, 1024 : 1024 + covered] = texture(24, 1)[:, :covered]
    mask[8:32, 32] = kept
    assert_array_equal(tissue_of(image), mask)


def test_glass_at_the_edge_of_a_small_field_stays_out():
    image = texture(6, 6)
    place(image, 0, 4, glass(6, 2))
    assert_array_equal(tissue_of(image), np.tile(np.arange(6) < 4, (6, 1)))


@pytest.mark.parametrize("turn", [np.fliplr, np.flipud, np.rot90])
def test_a_turned_image_gives_the_turned_mask(turn):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(160, 192)), 5)
    field = field.repeat(6, 0).repeat(6, 1)[..., None]
    image = np.where(field > 0, texture(30, 36), glass(30, 36))
    image[field[..., 0] > 0.1] = (200, 40, 60)
    mask = tissue_of(image)
    assert 0.3 < mask.mean() < 0.9
    assert_array_equal(tissue_of(turn(image)), turn(mask))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda image: image[..., [1, 1, 1]], "greyscale"),
        (lambda image: (255 - image) * np.uint8([0, 1, 0]), "fluorescence"),
        (lambda image: 255 - image, "fluorescence"),
        (lambda image: image[:31], "smaller than one patch"),
    ],
)
def test_other_kinds_of_image_are_refused_by_name(change, cause):
    with pytest.raises(BraffastError, match=cause):
        tissue_of(change(section()[0]))


def test_the_real_fluorescence_slide_is_refused_by_metadata_and_by_pixels():
    with open_slide(real_file("slides/test3-DAPI-2-(387).ndpi")) as slide:
        with pytest.raises(BraffastError, match=r"DAPI.*fluorescence"):
            tissue_region(slide, slide.view(MPP))
        with pytest.raises(BraffastError, match="fluorescence"):
            tissue_of(slide.read(MPP))


@pytest.mark.parametrize("write", [write_tiff, write_ndpi])
def test_a_large_pyramid_is_streamed_onto_the_patch_grid(tmp_path, write):
    image, mask = section()
    path = tmp_path / ("S1.ndpi" if write is write_ndpi else "S1.tiff")
    write(path, image, MPP, shape=(120 * 32 + 13, 144 * 32 + 29))
    with open_slide(path) as slide:
        assert_array_equal(tissue_region(slide, slide.view(MPP)).kept, np.tile(mask, (3, 3)))


@pytest.mark.parametrize("factor", [4, 16, 32])
def test_a_hosts_own_overview_can_stand_for_the_slide(factor):
    image, mask = section()
    view = SimpleNamespace(height=40 * 32, width=48 * 32, scale=(4, 4), mpp=MPP)
    overview = array_slide(np.asarray(Image.fromarray(image).reduce(factor)), MPP * factor)
    assert_array_equal(tissue_region(overview, view).kept, mask)


@pytest.mark.parametrize("density", [0.5, 1, 1.5])
@pytest.mark.parametrize(("cohort", "mpp", "step"), [("glas", 0.62, 4), ("ebhi", MPP, 30)])
def test_real_fields_stay_tissue_however_strongly_stained(cohort, mpp, step, density):
    restain = (256 * (np.arange(1, 257) / 256) ** density - 1).clip(0).astype(np.uint8)
    paths = sorted(real_file(f"{cohort}/images").iterdir())[::step]
    whole = [tissue_of(restain[np.asarray(Image.open(path))], mpp).all() for path in paths]
    # A few fields do show the edge of the section.
    assert np.mean(whole) >= 0.9


def test_a_real_section_matches_a_threshold_at_full_detail():
    with open_slide(real_file("slides/CMU-1-Small-Region.svs")) as slide:
        kept = tissue_region(slide, slide.view(MPP)).kept
        green = slide.read(MPP)[: len(kept) * 32, : kept.shape[1] * 32, 1]
    share = (green < 220).reshape(len(kept), 32, -1, 32).mean(axis=(1, 3))
    assert kept[share > 0.7].all()
    assert kept[share < 0.02].mean() < 0.02


@given(st.integers(0, 2**32 - 1), st.integers(1, 40), st.integers(1, 40), st.floats(0, 1))
def test_components_equal_scipys(seed, rows, columns, share):
    grid = (np.random.default_rng(seed).random((rows, columns)) < share).astype(np.uint8)
    components = Components(grid == 1)
    labels = np.zeros(grid.size, int)
    for cells, group in components.cells(components.sizes > 0):
        labels[cells] = group + 1
    assert_array_equal(labels.reshape(grid.shape), ndimage.label(grid)[0])
    assert_array_equal(components.sizes, np.bincount(labels)[1:])
