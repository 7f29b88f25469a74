import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import braffast as bf
from braffast.demo.writer import write_tiff
from braffast.slides.view import View
from tests.cohort.test_copies import DAB, core
from tests.command.test_targets import Page
from tests.command.tools import (
    S0,
    S1,
    S2,
    braffast,
    entries_in,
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
    assert folder.out.startswith(
        "slide,label,score,probability,reason,patches,synthetic_model,"
        "usable,target,positive_class,threshold_probability\n"
    )
    assert (folder.status, len(folder.rows)) == (0, 12)
    assert [row["score"] for row in table.rows] == [row["score"] for row in folder.rows]
    for row in files.rows:
        found = bf.load_model("default.model").predict(row["slide"])
        assert (row["label"], float(row["score"])) == (found.label, round(found.score, 4))
        assert (row["target"], row["positive_class"], row["usable"]) == ("label", "mutant", "1.0")
    for row in folder.rows:
        above = float(row["probability"]) > float(row["threshold_probability"])
        assert row["label"] == ("mutant" if above else "wild type")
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
    assert len(entries_in("store")) == 2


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


def test_by_patient_takes_the_mean_and_says_what_it_left_out():
    Path("t.csv").write_text(f"slide,patient\n{S0},=A\n{S1},=A\n{S2},B\nslides/lost.svs,B\n")
    model = bf.load_model("default.model")
    mean = round((model.predict(S0).score + model.predict(S1).score) / 2, 4)
    done = predict("t.csv", "--by-patient")
    first, second = done.rows
    assert (first["patient"], first["slides"], float(first["score"])) == ("'=A", "2", mean)
    assert first["label"] == ("mutant" if mean > 0 else "wild type")
    assert (second["label"], second["slides"]) == (model.predict(S2).label, "1")
    assert (first["left_out"], second["reason"]) == ("", "") and "lost" in done.error
    assert second["left_out"] == "slides/lost.svs: it has no score"

    predict("t.csv", "--by-patient", "-o", "p.csv")
    assert rows_in("p.csv") == done.rows
    predict("t.csv", "--by-patient", "-o", "p.csv", "--mpp", "9")
    assert rows_in("p.csv") == done.rows


def test_a_class_with_no_outline_is_not_the_whole_tissue():
    for command in (["train", "-o", "e.model"], ["check", "--slides"]):
        done = braffast(*command, "cohort.csv", "--outline-class", "Edge")
        assert done.status == 1 and "no slide has an outline" in done.err


def test_a_patient_id_takes_no_slide_of_another_stain():
    Path("found").mkdir()
    shutil.copy(S0, "found/P1_a.tiff")
    for name in ("P1_b", "P2"):
        write_tiff(f"found/{name}.tiff", core(0, DAB), mpp=0.5)
    Path("t.csv").write_text("patient\nP1\nP2\n")
    done = predict("t.csv", "--slide-dir", "found", "--by-patient")
    (row,) = done.rows
    assert (done.status, row["patient"], row["slides"]) == (0, "P1", "1")
    assert row["score"] == predict(S0).rows[0]["score"]
    assert "P1_b.tiff: not H&E" in done.err and "P2.tiff: not H&E" in done.err
    assert len(predict("t.csv", "--slide-dir", "found").rows) == 1

    Path("t.csv").write_text("patient\nP2\n")
    assert "none of the slides" in predict("t.csv", "--slide-dir", "found").error
    Path("t.csv").write_text("slide\nP1_a\nP1_b\n")
    assert len(predict("t.csv", "--slide-dir", "found").rows) == 2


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
        write_outline(slide.with_suffix(".geojson"), Tumor=(0, 0, 64, 64), Edge=(0, 0, 128, 70))
    assert braffast("train", "cohort.csv", "-o", "e.model", "--outline-class", "Edge").status == 0

    def patches(model, *options):
        return int(braffast("predict", model, S0, *options).rows[0]["patches"])

    assert patches("e.model") == 6
    assert patches("e.model", "--outline-class", "Tumor") == 4
    assert (patches("e.model", "--whole-tissue"), patches("default.model")) == (9, 16)
    Path("slides/s00.geojson").unlink()
    assert "has none" in braffast("predict", "e.model", S0).error


def test_predict_loads_no_heavy_library():
    Path("ids.csv").write_text("patient\ns01\n")
    write_outline("slides/s00.geojson", Tumor=(0, 0, 64, 64))
    done = python("""
import sys
from braffast.cli.main import main
files = ["-o", "a.csv", "--maps", "m", "--pages", "p"]
for options in (files, ["--by-patient"], ["--outline-dir", "slides"]):
    main(["predict", "default.model", "cohort.csv", *options])
main(["predict", "paper.model", "slides", "--store", "store"])
main(["predict", "default.model", "ids.csv", "--slide-dir", "slides"])
main(["info", "default.model"])
main(["describe", "slides", "--store", "store"])
print({"sklearn", "scipy", "pandas", "matplotlib", "jinja2", "dask", "tqdm"} & set(sys.modules))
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


def test_sub_folders_are_taken_on_request_and_mirrored():
    for folder, slide in (("in/a", S0), ("in/b/c", S1)):
        Path(folder).mkdir(parents=True)
        shutil.copy(slide, f"{folder}/1.tiff")
    assert "no slides" in predict("in").error
    done = predict("in", "--recursive", "--pages", "pages")
    assert [row["score"] for row in done.rows] == [row["score"] for row in predict(S0, S1).rows]
    assert {"a/1.tiff.html", "b/c/1.tiff.html"} < files_in("pages")
    assert "b/c" not in " ".join(Page("pages/b/c/1.tiff.html").texts)
    write_outline("1.geojson", Tumor=(0, 0, 64, 64))
    done = predict("in", "--recursive", "--outline-dir", ".")
    assert not done.rows and done.err.count("several folders") == 2


def test_two_runs_keep_the_files_of_two_slides_of_one_name():
    for folder, slide in (("a", S0), ("b", S1)):
        Path(folder).mkdir()
        shutil.copy(slide, f"{folder}/1.tiff")
    options = ["--maps", "out", "--pages", "out", "-o", "out.csv"]
    predict("a", *options)
    first = {path: path.read_bytes() for path in Path("out").iterdir()}
    predict("b", *options)
    assert "already holds 1" in predict("b", *options).err
    assert all(path.read_bytes() == data for path, data in first.items())
    assert (len(first), len(files_in("out"))) == (3, 6)


@pytest.mark.parametrize("model", ["default.model", "paper.model"])
def test_a_store_gives_the_same_rows_without_reading_again(model, monkeypatch):
    plain = braffast("predict", model, S0, S2)
    assert braffast("predict", model, S0, S2, "--store", "store") == plain
    monkeypatch.setattr(View, "read", None)
    assert braffast("predict", model, S0, S2, "--store", "store") == plain


def test_a_slide_that_changes_while_it_is_read_gets_no_row(monkeypatch):
    read = View.read

    def touching(*arguments):
        os.utime(S0, (0, 0))
        return read(*arguments)

    monkeypatch.setattr(View, "read", touching)
    done = predict(S0, "--maps", "maps")
    assert "changed while it was read" in done.error and not done.rows and not files_in("maps")


def test_normal_tissue_never_counts_in_a_patients_mean_unasked(work):
    Path("gdc").mkdir()
    shutil.copy(S0, tumour := "gdc/TCGA-AA-0001-01Z-00-DX1.tiff")
    shutil.copy(S1, "gdc/TCGA-AA-0001-11A-01-TS1.tiff")
    Path("ids.csv").write_text("patient\nTCGA-AA-0001\n")
    alone = braffast("predict", "default.model", tumour).rows[0]["score"]
    for inputs in (["gdc"], ["ids.csv", "--slide-dir", "gdc"]):
        command = ["predict", "default.model", *inputs, "--by-patient"]
        assert "--sample-type" in braffast(*command).error
        (row,) = braffast(*command, "--sample-type", "diagnostic").rows
        assert (row["score"], row["slides"]) == (alone, "1")
    for options in ([], ["--by-patient"]):
        none = braffast("predict", "default.model", "gdc", "--sample-type", "frozen", *options)
        assert "no slide is of that sample type" in none.error


def test_where_with_no_table_is_refused_and_not_ignored():
    found = braffast("predict", "default.model", "slides", "--where", "site=A")
    assert found.status and not found.out and "--where chooses rows of a table" in found.error
