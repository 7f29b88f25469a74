"""`inspect` and `outline`, on synthetic sections whose classes are known."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image
from scipy.ndimage import gaussian_filter

import braffast as bf
from braffast.demo.writer import write_tiff
from braffast.report.per_slide.painting import CLASS_COLOURS
from tests.command.tools import FIXTURES, braffast, files_in, rows_in, write_outline
from tests.robustness.scenes import FOREIGN
from tests.tissue.scenes import CLASSES, MPP, WINDOW, grid, section

pytestmark = pytest.mark.usefixtures("synthetic_classes")
CARCINOMA = "mmmmmm TTTuus TTTuus ssssss"
BENIGN = "mmmm ssss ssss"
WINDOW_MM2 = 0.256**2


@pytest.fixture
def slides(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiff("in/a.tif", section(CARCINOMA), MPP)
    write_tiff("in/b&.tif", section(BENIGN), MPP)


@pytest.mark.parametrize("scale", [1, 2])
def test_classes_areas_and_tumour_are_those_drawn(scale):
    image = section(CARCINOMA).repeat(scale, 0).repeat(scale, 1)
    seen, side = bf.inspect_slide(image, mpp=MPP / scale), WINDOW * scale
    assert seen.classes.tolist() == [CLASSES[each] for each in grid(CARCINOMA).ravel()]
    assert seen.boxes[7].tolist() == [side, side, 2 * side, 2 * side]
    windows = {"tumour": 6, "mucosa": 6, "stroma": 8, "mucin": 4}
    for name, area in seen.areas.items():
        assert area == pytest.approx(windows.get(name, 0) * WINDOW_MM2, rel=0.02)
    assert seen.tumour_share == pytest.approx(0.25, abs=0.01)
    assert seen.tumour.equals(shapely.box(0, side, 5 * side, 3 * side))
    assert seen.reason == ""


def test_a_section_with_no_tumour_has_an_empty_shape():
    seen = bf.inspect_slide(section(BENIGN), MPP)
    assert seen.tumour.is_empty and seen.tumour_share == 0


def test_blur_is_named_and_counted_apart():
    image = section(CARCINOMA)
    image[-WINDOW:] = gaussian_filter(image[-WINDOW:], (5, 5, 0))
    seen = bf.inspect_slide(image, MPP)
    assert seen.classes[-6:].tolist() == ["blur"] * 6
    assert np.isnan(seen.tumour_probabilities[-6:]).all()
    assert seen.lost == pytest.approx({"blur": 0.25, "ink": 0, "fold": 0}, abs=0.01)
    assert seen.tumour_share == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.parametrize("change", ["DAB", "heavy blur"])
def test_another_stain_or_a_blurred_scan_has_a_reason(change):
    assert bf.inspect_slide(FOREIGN[change](section("TTT TTT")), MPP).reason


def test_the_rows_maps_and_page_agree(slides):
    done = braffast("inspect", "in", "--maps", "out", "--pages", "out")
    assert done.status == 0 and "colorectal" in done.err
    assert [float(row["tumour_share"]) for row in done.rows] == pytest.approx([0.25, 0], abs=0.01)
    assert float(done.rows[0]["mucin_mm2"]) == pytest.approx(4 * WINDOW_MM2, rel=0.02)
    endings = "tissue.map.png", "tissue.map.geojson", "tissue.html"
    assert files_in("out") == {f"{name}.tif.{end}" for name in ("a", "b&") for end in endings}

    features = json.loads(Path("out/a.tif.tissue.map.geojson").read_text())["features"]
    named = [each["properties"]["classification"]["name"] for each in features]
    assert named == [f"braffast {CLASSES[each]}" for each in grid(CARCINOMA).ravel()]
    assert shapely.geometry.shape(features[7]["geometry"]).equals(shapely.box(128, 128, 256, 256))
    assert features[7]["properties"]["measurements"]["tumour probability"] > 0.9

    # Shading changes a colour's lightness alone.
    pixels = np.asarray(Image.open("out/a.tif.tissue.map.png")).reshape(-1, 3) + 0.01
    hues = pixels / pixels.sum(axis=1, keepdims=True)
    for kind, colour in CLASS_COLOURS.items():
        count = (np.abs(hues - np.divide(colour, sum(colour))).max(axis=1) < 0.006).sum()
        assert count / WINDOW**2 == pytest.approx(named.count(f"braffast {kind.text}"), abs=0.3)

    page = Path("out/b&.tif.tissue.html").read_text("utf-8")
    assert "b&amp;.tif" in page and "No tumour was found" in page and "colorectal" in page


def test_it_resumes_and_goes_on_past_a_bad_slide(slides):
    Path("in/c.tif").write_bytes(b"not a slide")
    assert braffast("inspect", "in", "-o", "t.csv").status == 1
    assert [row["slide"] for row in rows_in("t.failed.csv")] == [str(Path("in/c.tif"))]
    before = Path("t.csv").read_bytes()
    write_tiff("in/c.tif", section("TT"), MPP)
    assert "already holds 2" in braffast("inspect", "in", "-o", "t.csv").err
    assert Path("t.csv").read_bytes().startswith(before) and len(rows_in("t.csv")) == 3


def test_it_and_predict_replace_none_of_each_others_files(slides):
    predict = "predict", FIXTURES / "default.model", "in", "--whole-tissue"
    braffast("inspect", "in", "-o", "t.csv", "--maps", "out", "--pages", "out")
    braffast(*predict, "-o", "p.csv", "--maps", "out", "--pages", "out")
    assert len(files_in("out")) == 12
    assert "t.csv" in braffast(*predict, "-o", "t.csv").error
    assert "p.csv" in braffast("inspect", "in", "-o", "p.csv").error
    assert len(rows_in("t.csv")) == len(rows_in("p.csv")) == 2


def test_a_store_and_threads_change_nothing(slides):
    plain = braffast("inspect", "in", "--threads", 1).rows
    assert [braffast("inspect", "in", "--store", "s").rows for _ in range(2)] == [plain] * 2


def test_an_outline_is_used_only_if_it_is_asked_for(slides):
    write_outline("in/a.geojson", Tumor=(0, 128, 384, 384))
    assert float(braffast("inspect", "in/a.tif").rows[0]["tumour_share"]) < 0.3
    (row,) = braffast("inspect", "in/a.tif", "--outline-dir", "in").rows
    assert float(row["tumour_share"]) == 1


def test_outline_draws_the_tumour_with_its_mucin(slides):
    done = braffast("outline", "in", "-o", "out")
    assert "b&.tif: no tumour was found" in done.error
    assert files_in("out") == {"a.geojson", "contact-sheet.html"}
    assert bf.read_outline("out/a.geojson").equals(shapely.box(0, 128, 640, 384))
