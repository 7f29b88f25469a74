import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import braffast as bf
from braffast.demo.writer import write_tiff
from tests.command.tools import FIXTURES, braffast, files_in, write_outline
from tests.method import test_finder
from tests.region.test_pen import MPP, arc, overview

SHEET = Path("out/contact-sheet.html")


@pytest.fixture(autouse=True)
def slides(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiff("a/two.tif", overview(arc(4.5, 7, 2.5), arc(11.5, 7, 2.5)), MPP)
    write_tiff("a/one.tif", overview(arc(8, 7, 4)), MPP)


def outline(*inputs):
    return braffast("outline", *inputs, "-o", "out", "--pen", "--mpp", MPP)


def test_what_is_written_is_found_and_read_back():
    write_tiff("a/none&.tif", overview(), MPP)
    done = outline("a")
    assert "none&.tif" in done.error and "written: 2" in done.err
    assert files_in("out") == {"one.geojson", "two.geojson", SHEET.name}
    for name, parts in (("one", 1), ("two", 2)):
        drawn, read = bf.pen_outline(f"a/{name}.tif", MPP), bf.read_outline(f"out/{name}.geojson")
        assert (drawn ^ read).area < 1e-3 * drawn.area
        assert len(json.loads(Path(f"out/{name}.geojson").read_text())["features"]) == parts
    sheet = SHEET.read_text("utf-8")
    assert sheet.count("<img") == 3 and "none&amp;.tif" in sheet and "ring" in sheet


@pytest.mark.parametrize("name", ["one.geojson", "one.tif.geojson"])
def test_a_corrected_outline_is_kept_and_shown(name):
    outline("a")
    Path("out/one.geojson").unlink()
    write_outline(f"out/{name}", Tumor=(0, 0, 80, 40))
    before = {path: path.read_bytes() for path in Path("out").glob("*.geojson")}
    assert "kept: 2" in outline("a").err
    assert {path: path.read_bytes() for path in Path("out").glob("*.geojson")} == before
    assert f"{name}, 2 mm², kept" in SHEET.read_text("utf-8")


def test_slides_of_one_name_never_share_an_outline():
    Path("b").mkdir()
    shutil.copy("a/two.tif", "b/one.tif")
    assert "another slide" in outline("a", "b").error
    assert "another slide" in outline("b").error
    assert outline("a").status == 0
    shutil.copy("a/two.tif", "a/one.svs")
    shutil.rmtree("out")
    assert outline("a").status == 0 and {"one.svs.geojson", "one.tif.geojson"} < files_in("out")


def test_the_sheet_replaces_no_other_page():
    SHEET.parent.mkdir()
    SHEET.write_text("<!doctype html> mine")
    assert "not a contact sheet" in outline("a").error and files_in("out") == {SHEET.name}


def test_a_model_outlines_the_tumour_and_reads_its_outline_back():
    bf.train(test_finder.write(Path(), 12, outlined=8)).save("m.model")
    image, tumour = test_finder.section(1, np.random.default_rng(9))
    write_tiff("c/s.tif", image, test_finder.MPP)
    assert braffast("outline", "c", "-o", "out", "--model", "m.model").status == 0
    found = bf.read_outline("out/s.geojson")
    assert 2 * (found & tumour).area / (found.area + tumour.area) > 0.75
    done = braffast("predict", "m.model", "c", "--outline-dir", "out", "--pages", "pages")
    assert done.rows[0]["label"] == "1" and b"s.geojson" in Path("pages/s.tif.html").read_bytes()


def test_a_model_with_no_finder_is_refused_at_once():
    done = braffast("outline", "a", "-o", "out", "--model", FIXTURES / "default.model")
    assert "no tumour finder" in done.error and not Path("out").exists()
