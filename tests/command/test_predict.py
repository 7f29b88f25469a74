import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import braffast as bf
from braffast.demo.writer import write_tiff
from tests.command.tools import (
    S0,
    S1,
    S2,
    braffast,
    files_in,
    linux_only,
    python,
    rows_in,
    write_outline,
)

pytestmark = pytest.mark.usefixtures("work")


def predict(*arguments):
    return braffast("predict", "default.model", *arguments)


def test_files_a_folder_and_a_table_give_what_python_gives():
    folder, table, files = predict("slides"), predict("cohort.csv"), predict(S0, S1)
    assert folder.out.startswith("slide,label,score,probability,reason,patches,synthetic_model\n")
    assert (folder.status, len(folder.rows)) == (0, 12)
    assert [row["score"] for row in table.rows] == [row["score"] for row in folder.rows]
    for row in files.rows:
        found = bf.load_model("default.model").predict(row["slide"])
        assert (row["label"], float(row["score"])) == (found.label, found.score)
    assert "label = mutant" in folder.err and "synthetic" in folder.err


def write_bad_slide(name):
    pixels = bf.open_slide(S0).read()
    if name == "cut.tiff":
        Path(name).write_bytes(Path(S0).read_bytes()[:2000])
    elif name == "cut.ndpi":
        Path(name).write_bytes(Path(S2).read_bytes()[:2000])
    elif name in ("text.svs", "nothing.svs"):
        Path(name).write_text("no image\n" * (name == "text.svs"))
    elif name == "unknown.png":
        Image.fromarray(pixels).save(name)
    elif name == "glass.tiff":
        write_tiff(name, np.full_like(pixels, 244), 1.82)
    elif name == "tiny.tiff":
        write_tiff(name, pixels[:16, :16], 1.82)
    elif name == "folder":
        Path(name).mkdir()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.svs", "no such file"),
        ("cut.tiff", "damaged|cut short|truncated"),
        ("cut.ndpi", "damaged|cut short|truncated"),
        ("text.svs", "not a|format"),
        ("nothing.svs", "empty"),
        ("unknown.png", "--mpp"),
        ("glass.tiff", "tissue"),
        ("tiny.tiff", "smaller than one patch"),
        ("folder", "no slides"),
    ],
)
def test_a_bad_slide_is_named_and_stops_no_other(name, cause):
    write_bad_slide(name)
    for done in (predict(S0, name, S1), braffast("describe", S0, name, S1, "--store", "store")):
        assert [row["slide"] for row in done.rows] == [S0, S1]
        assert done.error.startswith(name) and done.error.count("\n") == 1
        assert any(words in done.error.lower() for words in cause.split("|")), done.error
    assert len(files_in("store")) == 2


def test_a_listed_slide_that_is_missing_stops_no_other():
    Path(S1).unlink()
    done = predict("cohort.csv")
    assert len(done.rows) == 11 and "s01" in done.error


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["none.model", S0], "none.model: cannot read"),
        ([S0, "default.model"], "not a braffast model"),
        (["slides", S0], "slides: cannot read"),
        (["default.model", S0, "--threads", "0"], "at least 1"),
        (["default.model", "none.csv"], "none.csv"),
        (["default.model", S0, "--maps", "cohort.csv"], "cohort.csv: cannot write"),
        (["default.model", S0, "-o", "cohort.csv/out.csv"], "cannot write"),
        (["default.model", S0, "--by-patient"], "patient column"),
    ],
)
def test_a_bad_argument_is_refused_before_any_output(work, arguments, words):
    before = files_in(work)
    done = braffast("predict", *arguments)
    assert words in done.error and not done.out and files_in(work) == before


@pytest.mark.parametrize("by_patient", [[], ["--by-patient"]])
@pytest.mark.parametrize("target", ["cohort.csv", "default.model", S0, "slides"])
def test_output_replaces_no_other_file(work, target, by_patient):
    before = {path: path.read_bytes() for path in work.rglob("*.*")}
    assert "exists" in predict("cohort.csv", "-o", target, *by_patient).error
    assert {path: path.read_bytes() for path in work.rglob("*.*")} == before


@linux_only
def test_odd_names_survive_and_stay_text():
    shown = {
        "Gewebe ä 切片.tiff": "Gewebe ä 切片.tiff",
        'a, "b".tiff': 'a, "b".tiff',
        "two\nlines\r.tiff": "two\nlines\r.tiff",
        "=cmd().tiff": "'=cmd().tiff",
        "@x.tiff": "'@x.tiff",
        "[1]*%s{}.tiff": "[1]*%s{}.tiff",
        "切" * 75 + ".tiff": "切" * 75 + ".tiff",
        os.fsdecode(b"\xe4.tiff"): "\\udce4.tiff",
    }
    for name in shown:
        shutil.copy(S0, name)
    for _ in range(2):
        done = predict(*shown, "-o", "Ausgabe ü/" + "果" * 80 + ".csv", "--maps", "Karten ö")
        rows = rows_in("Ausgabe ü/" + "果" * 80 + ".csv")
        assert done.status == 0 and [row["slide"] for row in rows] == list(shown.values())
    assert "already holds 8" in done.err and len(files_in("Karten ö")) == 16
    assert len({row["score"] for row in rows}) == 1


def test_by_patient_takes_the_mean_and_passes_on_doubts():
    Path("t.csv").write_text(f"slide,patient\n{S0},=A\n{S1},=A\n{S2},B\nslides/lost.svs,B\n")
    model = bf.load_model("default.model")
    mean = (model.predict(S0).score + model.predict(S1).score) / 2
    done = predict("t.csv", "--by-patient")
    first, second = done.rows
    assert (first["patient"], first["slides"], float(first["score"])) == ("'=A", "2", mean)
    assert first["label"] == ("mutant" if mean > 0 else "wild type")
    assert second["label"] == "" and "lost.svs" in second["reason"] and "lost" in done.error

    predict("t.csv", "--by-patient", "-o", "p.csv")
    assert rows_in("p.csv") == done.rows
    predict("t.csv", "--by-patient", "-o", "p.csv", "--mpp", "9")
    assert rows_in("p.csv") == done.rows


def test_maps_of_slides_with_one_name_are_kept_apart_and_never_scored():
    Path("other").mkdir()
    shutil.copy(S1, "other/s00.tiff")
    assert predict(S0, "other", "--maps", "other").status == 0
    for name in ("s00.tiff", "s00.tiff-2"):
        assert Image.open(f"other/{name}.map.png").size[0] >= 128
        assert json.loads(Path(f"other/{name}.map.geojson").read_text())["features"]
    assert len(predict("other").rows) == 1


def test_profile_goes_to_standard_error():
    done = predict(S0, "--profile")
    shares = [int(line.split()[-1][:-1]) for line in done.err.splitlines() if line.endswith("%")]
    assert done.out == predict(S0).out and "decoding" in done.err
    assert len(shares) == 6 and abs(sum(shares) - 100) <= 3


def test_the_model_remembers_its_region_and_class():
    for slide in Path("slides").iterdir():
        write_outline(slide.with_suffix(".geojson"), Tumor=(0, 0, 64, 64), Edge=(0, 0, 128, 96))
    assert braffast("train", "cohort.csv", "-o", "e.model", "--outline-class", "Edge").status == 0

    def patches(model, *options):
        return int(braffast("predict", model, S0, *options).rows[0]["patches"])

    assert patches("e.model") == 12
    assert patches("e.model", "--outline-class", "Tumor") == 4
    assert patches("e.model", "--whole-tissue") == patches("default.model") == 16
    Path("slides/s00.geojson").unlink()
    assert "--whole-tissue" in braffast("predict", "e.model", S0).error


def test_predict_loads_no_heavy_library():
    write_outline("slides/s00.geojson", Tumor=(0, 0, 64, 64))
    done = python("""
import sys
from braffast.cli.main import main
for options in (["-o", "a.csv", "--maps", "m"], ["--by-patient"], ["--outline-dir", "slides"]):
    main(["predict", "default.model", "cohort.csv", *options])
main(["predict", "paper.model", "slides"])
main(["describe", "slides", "--store", "store"])
print({"sklearn", "scipy", "pandas", "matplotlib", "dask", "tqdm"} & set(sys.modules))
""")
    assert done.out.endswith("\nset()\n") and len(rows_in("a.csv")) == 12


def test_a_mask_beside_its_slide_is_not_scored():
    Path(S0).with_name(Path(S0).stem + "_mask.png").write_bytes(b"not read")
    done = predict("slides")
    assert (done.status, len(done.rows)) == (0, 12)
    assert "left out: 1" in done.err


def test_saving_a_model_replaces_no_slide():
    before = Path(S0).read_bytes()
    with pytest.raises(bf.BraffastError, match="not a model"):
        bf.load_model("default.model").save(S0)
    assert Path(S0).read_bytes() == before
