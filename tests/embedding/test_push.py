from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import braffast as bf
from braffast.demo.writer import write_tiff
from tests.embedding.conftest import RECIPES

CONTINUOUS = RECIPES["paper"].changed(boundary="continuous")
OUTLINE = shapely.Polygon([(200, 150), (1200, 190), (900, 600), (260, 540)]).difference(
    shapely.Point(600, 350).buffer(60)
)
# The resolution, the downsamples, and the level to push.
PYRAMIDS = {
    "as it is": (1.82, (1, 4), 0),
    "a lower level": (0.91, (1, 2, 8), 1),
    "shrunk": (0.7, (1, 4), 0),
    "oblong pixels, one level": ((0.8, 1.1), (1,), 0),
}


class Host:
    """Another program, with tifffile as its reader."""

    def __init__(self, path, mpp):
        self.path, self.mpp = path, mpp
        with tifffile.TiffFile(path) as file:
            self.levels = [page.asarray() for page in file.pages]
        self.shapes = [level.shape[:2] for level in self.levels]

    def start(self, outline=None, **options):
        return bf.Run(self.shapes, self.mpp, self.levels.__getitem__, outline, **options)

    def tiles(self, run, rows, columns, overlap=0):
        level = self.levels[run.level]
        return [
            (level[top : top + rows + overlap, left : left + columns + overlap], top, left)
            for top in range(0, level.shape[0], rows)
            for left in range(0, level.shape[1], columns)
        ]

    def finish(self, run, rows=256, columns=256):
        for tile in self.tiles(run, rows, columns):
            run.push(*tile)
        return run.finish()


@pytest.fixture(scope="module")
def hosts(draw, tmp_path_factory):
    folder, image, hosts = tmp_path_factory.mktemp("hosts"), draw(643, 1301, 0.3, 0), {}
    for number, (name, (mpp, downsamples, _)) in enumerate(PYRAMIDS.items()):
        path = folder / f"{number}.tiff"
        write_tiff(path, image, mpp, downsamples=downsamples, subsampling="444")
        with bf.open_slide(path) as slide:
            hosts[name] = Host(path, slide.mpp_yx)
    return hosts


def assert_same(found, wanted):
    for field in ("positions", "boxes", "descriptors"):
        np.testing.assert_array_equal(getattr(found, field), getattr(wanted, field))


@pytest.mark.parametrize("outline", [None, OUTLINE], ids=["tissue", "outline"])
@pytest.mark.parametrize("recipe", ["default", "paper", CONTINUOUS])
@pytest.mark.parametrize("pyramid", PYRAMIDS)
def test_descriptors_equal_those_from_the_file(hosts, pyramid, recipe, outline):
    host = hosts[pyramid]
    run = host.start(outline, recipe=recipe)
    assert run.level == PYRAMIDS[pyramid][2]
    assert_same(host.finish(run), bf.describe_slide(host.path, outline, recipe=recipe))


@pytest.mark.parametrize("outline", [None, OUTLINE], ids=["tissue", "outline"])
@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("pyramid", PYRAMIDS)
def test_predictions_equal_those_from_the_file(hosts, models, pyramid, name, outline):
    host, model = hosts[pyramid], models[name]
    found = host.finish(host.start(outline, model=model), rows=50, columns=5000)
    wanted = model.predict(host.path, outline)
    assert found == wanted
    np.testing.assert_array_equal(found.windows.codes, wanted.windows.codes)


@settings(max_examples=20)
@given(
    pyramid=st.sampled_from(["as it is", "shrunk"]),
    rows=st.integers(20, 700),
    columns=st.integers(40, 1400),
    overlap=st.integers(0, 70),
    threads=st.sampled_from([1, 4]),
    seed=st.integers(0, 100),
)
def test_the_cut_order_overlap_and_threads_do_not_matter(
    hosts, models, pyramid, rows, columns, overlap, threads, seed
):
    host, model = hosts[pyramid], models["default"]
    run = host.start(model=model)
    tiles = host.tiles(run, rows, columns, overlap)
    order = np.random.default_rng(seed).permutation(len(tiles) + 3) % len(tiles)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda index: run.push(*tiles[index]), order))
    assert run.finish() == model.predict(host.path)


def test_the_wanted_parts_suffice_and_the_hosts_buffer_stays_its_own(hosts):
    host = hosts["as it is"]
    run, level = host.start(OUTLINE), host.levels[0]
    assert sum(box.rows * box.columns for box in run.wanted) < 0.65 * level[..., 0].size
    for top, left, rows, columns in run.wanted:
        for first, stop in ((top, top + 1), (top + 1, top + rows)):
            part = level[first:stop, left : left + columns]
            buffer = part.copy()
            run.push(buffer, first, left)
            np.testing.assert_array_equal(buffer, part)
            buffer[:] = 0
    assert_same(run.finish(), bf.describe_slide(host.path, OUTLINE))


def test_a_tile_may_pass_every_edge_in_any_layout(hosts):
    host = hosts["shrunk"]
    run = host.start()
    padded = np.pad(host.levels[0], [(7, 90), (11, 90), (0, 0)])
    run.push(np.asfortranarray(padded), np.int64(-7), -11)
    assert_same(run.finish(), bf.describe_slide(host.path))


@pytest.mark.parametrize("pyramid", ["as it is", "a lower level"])
def test_an_array_may_be_the_overview(hosts, pyramid):
    host = hosts[pyramid]
    run = bf.Run(host.shapes, host.mpp, host.levels[-1])
    assert_same(host.finish(run), bf.describe_slide(host.path))


def test_a_missing_pixel_is_an_error_until_it_comes(hosts):
    host = hosts["as it is"]
    run, level = host.start(), host.levels[0]
    run.push(level[:300], 0, 0)
    run.push(level[301:], 301, 0)
    run.push(level[300:301, :500], 300, 0)
    run.push(level[300:301, 501:], 300, 501)
    with pytest.raises(bf.BraffastError, match=r"1 of \d+ parts of level 0 lack pixels"):
        run.finish()
    run.push(level[300:301, 500:501], 300, 500)
    assert_same(run.finish(), bf.describe_slide(host.path))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"levels": []}, "levels must list"),
        ({"levels": (643, 1301)}, "levels must list"),
        ({"levels": [(0, 0)]}, "levels must list"),
        ({"levels": [(-643, 1301)]}, "levels must list"),
        ({"levels": [(1301, 643)]}, "height, width"),
        ({"mpp": None}, "mpp"),
        ({"mpp": 8.0}, "coarse"),
        ({"overview": None}, "overview"),
        ({"overview": np.zeros((160, 325, 3))}, "uint8"),
        ({"overview": lambda level: np.zeros((5, 5, 3), np.uint8)}, "overview has shape"),
        ({"model": "braf.model"}, "load_model"),
    ],
)
def test_a_wrong_start_is_named(hosts, change, cause):
    host = hosts["as it is"]
    arguments = {"levels": host.shapes, "mpp": host.mpp, "overview": host.levels[-1]}
    with pytest.raises(bf.BraffastError, match=cause):
        bf.Run(**arguments | change)


def test_a_wrong_tile_is_named(hosts):
    run = hosts["as it is"].start()
    with pytest.raises(bf.BraffastError, match="tile"):
        run.push(np.zeros((8, 8, 4), np.uint8), 0, 0)
    with pytest.raises(bf.BraffastError, match="whole numbers"):
        run.push(np.zeros((8, 8, 3), np.uint8), 0.5, 0)
