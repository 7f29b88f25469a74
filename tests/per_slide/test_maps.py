import json
import shutil
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from PIL import Image

import braffast as bf
from braffast.demo.writer import write_tiff
from braffast.model.target import Target
from braffast.regions.causes import Cause
from braffast.regions.outlines.find import find_outline
from braffast.report.per_slide import maps
from tests.per_slide.made_up import MSI, PINK, predicted

NONE = np.nan


def model_of(*targets):
    return SimpleNamespace(targets=targets, origin=SimpleNamespace(synthetic=True), tissue=None)


MODEL = model_of(MSI)
PREDICTION = predicted([[1.5, -0.25, NONE], [NONE, NONE, 0.5]])


@pytest.fixture
def slide(tmp_path):
    """4 × 6 patches of 100 px, and a margin."""
    write_tiff(tmp_path / "a/S1.tif", np.full((450, 650, 3), PINK, np.uint8), 0.64)
    return tmp_path / "a/S1.tif"


def tiles(path):
    """Each one's bounds, class and measurements."""
    features = json.loads(path.read_bytes())["features"]
    assert {each["properties"]["objectType"] for each in features} <= {"tile"}
    return [
        (
            shapely.geometry.shape(each["geometry"]).bounds,
            each["properties"]["classification"]["name"],
            each["properties"]["measurements"],
        )
        for each in features
    ]


def test_each_window_is_a_tile_with_its_score(slide, tmp_path):
    causes = np.full((4, 6), Cause.OUTSIDE)
    causes[:2, :4], causes[0, 2:4], causes[2:, 4:] = Cause.USED, Cause.INK, Cause.BLUR
    prediction = predicted([[1.5, -0.25, NONE], [NONE, NONE, 9]], causes)
    _, path = bf.write_maps(prediction, MODEL, slide, tmp_path)
    assert tiles(path) == [
        ((0, 0, 200, 200), "braffast positive", {"score": 1.5, "weight": 1}),
        ((200, 0, 400, 200), "braffast negative", {"score": -0.25, "weight": 0.5}),
        ((400, 200, 600, 400), "braffast blur", {"weight": 0}),
    ]
    assert bf.read_outline(path, slide, "braffast negative").equals(shapely.box(200, 0, 400, 200))


def test_coordinates_count_from_the_scanned_bounds(slide, monkeypatch):
    opened = bf.open_slide(slide)
    opened.bounds_origin = (100, 10)
    monkeypatch.setattr(maps, "open_slide", lambda *_, **__: opened)
    prediction = predicted([[NONE] * 3, [NONE, 1, NONE]], patch=(110.0, 100.0))
    assert tiles(bf.write_maps(prediction, MODEL, slide, slide.parent)[1])[0][0] == (
        100,
        210,
        300,
        430,
    )


def test_a_map_beside_its_slide_is_not_taken_for_its_outline(slide):
    bf.write_maps(PREDICTION, MODEL, slide, slide.parent)
    assert find_outline(slide) is None


def test_another_slides_prediction_is_refused(slide, tmp_path):
    with pytest.raises(bf.BraffastError, match="another slide"):
        bf.write_maps(predicted([[1]]), MODEL, slide, tmp_path)


def test_each_target_gets_a_picture_and_its_measurements(slide, tmp_path):
    age = Target('age/"years"', "number")
    other = predicted([[-1, 2, NONE], [NONE, NONE, 3]], target=age, label="61", value=61.0)
    _, path = bf.write_maps(
        replace(PREDICTION, others=(other,)), model_of(MSI, age), slide, tmp_path
    )
    pictures = sorted(each.name for each in tmp_path.glob("*.png"))
    assert pictures == ["S1.tif.MSI.map.png", "S1.tif.age%2F%22years%22.map.png"]
    assert [each[2]['age/"years" score'] for each in tiles(path)] == [-1, 2, 3]
    assert [each[2]["MSI score"] for each in tiles(path)] == [1.5, -0.25, 0.5]


def test_no_map_replaces_a_file_that_is_not_its_own(slide, tmp_path):
    def write(slide, model=MODEL):
        prediction = replace(PREDICTION, target=model.targets[0])
        return bf.write_maps(prediction, model, slide, tmp_path / "maps")

    twin = shutil.copytree(slide.parent, tmp_path / "b") / slide.name
    first, second, third = write(slide), write(twin), write(slide, model_of(replace(MSI, name="x")))
    assert first[0].name == "S1.tif.map.png" and second[0].name.startswith("S1.tif-b-")
    assert len({*first, *second, *third}) == 6
    assert (write(twin), write(slide)) == (second, first)
    first[1].write_text("edited in QuPath")
    assert write(slide) != first and first[1].read_text() == "edited in QuPath"


def test_a_huge_slide_is_drawn_in_little_memory(tmp_path):
    path, tile = tmp_path / "huge.tif", np.full((256, 256, 3), 200, np.uint8)
    write_tiff(path, tile, 2.0, shape=(15_360, 30_720), downsamples=(1, 32))
    scores = np.random.default_rng(0).normal(0.1, 1, (120, 240))
    prediction = predicted(scores, side=4, patch=(32.0, 32.0))
    tracemalloc.start()
    picture, shapes = bf.write_maps(prediction, MODEL, path, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with Image.open(picture) as image:
        assert image.width == 30_720 // 32 and peak < 12e6
    found = [
        each["properties"]["measurements"] for each in json.loads(shapes.read_text())["features"]
    ]
    mean = np.average([each["score"] for each in found], weights=[each["weight"] for each in found])
    assert len(found) == scores.size and mean == pytest.approx(prediction.score, abs=1e-5)
