import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial.distance import pdist

import braffast as bf
from braffast.demo.writer import write_ndpi, write_tiff
from braffast.kernels import texture
from braffast.model.codebooks.scorer import kept_windows
from braffast.slides.view import View
from tests.method.synthetic import mosaic

PAPER = bf.load_recipe("paper").changed(quality=False)
RECIPES = {"wrap": PAPER, "continuous": PAPER.changed(boundary="continuous")}
RECIPES |= {"default": "default", "texture": "texture"}
# Windows that are not the network's own, and a method that has no windows or quality control.
RECIPES |= {"wider": bf.Recipe(window=6), "coded": PAPER.changed(descriptor="network")}


def rows_of(found):
    return np.concatenate(list(found.each_features()))


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("slides"), np.random.default_rng(0)
    cells = random.integers(0, 3, (4, 14))
    cells[:, 4:10] = cells[0, :2] = -1
    image = mosaic(cells, 110, random)
    write_ndpi(folder / "s.ndpi", image, 1.82)
    write_tiff(folder / "s.svs", image.repeat(2, 0).repeat(2, 1), 0.7, aperio=True, tile=240)
    Image.fromarray(image).save(folder / "s.png")
    return folder


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize(("name", "mpp"), [("s.ndpi", None), ("s.svs", None), ("s.png", 1.82)])
def test_a_streamed_slide_equals_its_pixels_in_an_array(slides, name, mpp, recipe, monkeypatch):
    with bf.open_slide(slides / name, mpp) as slide:
        settings = bf.load_recipe(RECIPES[recipe])
        view = slide.view(settings.mpp, snap=settings.snap)
        pixels = view.read(0, 0, view.height, view.width)
    first = bf.describe_slide(slides / name, mpp=mpp, recipe=RECIPES[recipe], threads=1)
    whole = bf.describe(pixels, "continuous" if recipe == "continuous" else "wrap")
    assert 0.3 < len(first.positions) / whole[..., 0].size < 0.7
    assert_array_equal(first.descriptors[:, :96], whole[tuple(first.positions.T)])
    if settings.method == "windows":
        assert_array_equal(first.descriptors[:, 96:213], texture(pixels, first.positions))
    if network := settings.network:
        expected = network.patch_values(pixels, first.positions[first.in_focus])
        assert_array_equal(first.descriptors[first.in_focus, -network.width :], expected)

    for rows, columns, threads in [(32, 4096, 3), (96, 160, 2)]:
        shape = (rows, 4096 if name == "s.png" else columns)
        monkeypatch.setattr(View, "cheapest_block", lambda *_, shape=shape: shape)
        again = bf.describe_slide(slides / name, mpp=mpp, recipe=RECIPES[recipe], threads=threads)
        assert_array_equal(again.positions, first.positions)
        assert_array_equal(again.descriptors, first.descriptors)
        assert_array_equal(again.offsets, first.offsets)
        assert_array_equal(rows_of(again), rows_of(first))


@pytest.mark.parametrize("boundary", ["wrap", "continuous"])
def test_stains_are_zero_outside_an_outline(slides, boundary):
    path, outline = slides / "s.ndpi", shapely.Point(230, 250).buffer(150)
    found = bf.describe_slide(path, outline, recipe=RECIPES[boundary])
    with bf.open_slide(path) as slide:
        pixels = slide.read()
    y, x = np.indices(pixels.shape[:2]) + 0.5
    inside = shapely.contains_xy(outline, x, y)
    share = inside[:416, :1536].reshape(13, 32, 48, 32).mean((1, 3))
    assert_array_equal(found.positions, np.argwhere(share >= 0.5))
    assert_array_equal(found.descriptors, bf.describe(pixels, boundary, mask=inside)[share >= 0.5])


def test_boxes_are_in_full_resolution_pixels(slides):
    found = bf.describe_slide(slides / "s.svs", recipe="paper")
    row, column = found.positions[-1]
    expected = np.array([row, column, row + 1, column + 1]) * 32 * 1.82 / 0.7
    assert_allclose(found.boxes[-1], expected, atol=0.5)


def test_fifty_values_keep_the_distances_of_all_96(slides):
    found = bf.describe_slide(slides / "s.ndpi", recipe="paper")
    descriptors, features = found.descriptors[:40], rows_of(found)[:40]
    assert features.shape == (40, 50)
    assert_allclose(pdist(features), pdist(descriptors), rtol=1e-5)


@pytest.mark.parametrize("window", [3, 4, 8])
def test_a_window_holds_the_means_of_its_patches_at_two_scales(window):
    cells = np.random.default_rng(0).integers(0, 3, (11, 13))
    cells[:5, :3] = -1
    image = mosaic(cells, 32, np.random.default_rng(0))
    found = bf.describe_slide(image, mpp=2, recipe=bf.Recipe(window=window))
    kept = found.layout.kept
    half = np.rint(image.reshape(176, 2, 208, 2, 3).mean((1, 3)) + 1e-6).astype(np.uint8)
    whole_cells = np.argwhere(kept[:10, :12].reshape(5, 2, 6, 2).all((1, 3)))
    network = bf.Recipe().network.patch_values(image, found.positions)
    expected = []
    for place in np.unique(2 * whole_cells // window, axis=0):
        fine = found.positions[(found.positions // window == place).all(1)]
        coarse = whole_cells[(2 * whole_cells // window == place).all(1)]
        own = network[(found.positions // window == place).all(1)].mean(0)
        expected.append(np.r_[texture(image, fine).mean(0), texture(half, coarse).mean(0), own])
    assert not kept.all()
    assert_allclose(rows_of(found), expected, atol=1e-4)


def test_windows_can_be_regrouped_without_the_pixels():
    image = mosaic(np.random.default_rng(0).integers(0, 3, (16, 8)), 32, np.random.default_rng(0))
    small, large = (bf.describe_slide(image, mpp=2, recipe=bf.Recipe(window=w)) for w in (4, 8))
    assert_allclose(rows_of(small.regrouped(8)), rows_of(large), atol=1e-5)


def test_a_window_is_kept_from_half_full_and_the_edge_counts_as_outside():
    kept = np.ones((22, 38), bool)  # the last windows have 7 rows or 8 columns
    kept[:15, :15].flat[:112] = False
    kept[:15, 15:30].flat[:113] = False
    assert kept_windows(kept, PAPER).tolist() == [[True, False, True], [False] * 3]


def test_a_small_field_has_a_window_only_if_the_recipe_says_so():
    kept = np.ones((1, 1), bool)
    assert kept_windows(kept, PAPER.changed(small_fields=True)).tolist() == [[True]]
    assert kept_windows(kept, PAPER).tolist() == [[False]]


def test_tissue_is_found_on_a_level_that_is_too_rough_to_describe(slides):
    with bf.open_slide(slides / "s.ndpi") as slide:
        slide.levels[1].interpolated = True
        assert (slide.overview(14.56).level, slide.view(14.56).level) == (1, 0)


def test_tiles_may_be_pushed_at_unsigned_offsets():
    image = mosaic([[0, 1]], 96, np.random.default_rng(0))
    run = bf.Run([image.shape[:2]], 1.82, image, recipe="paper")
    for top in np.uint32([0, 50]):
        run.push(image[top:][:50], top, np.uint32(0))
    assert_array_equal(run.finish().descriptors, bf.describe(image).reshape(-1, 96))
