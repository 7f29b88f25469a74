import os
import shutil
from pathlib import Path

import pytest

from braffast.model.model import Model
from braffast.partials import claim
from tests.command.tools import S0, S1, S2, braffast, linux_only, rows_in, write_outline

OUT = Path("out.csv")


@pytest.fixture
def scored(work, monkeypatch):
    """Run `predict` into one file, and give the slides that it read."""
    read, predict = [], Model.predict_source

    def noting(model, source, *arguments, **options):
        read.append(source.slide.as_posix())
        return predict(model, source, *arguments, **options)

    def scored(*arguments, status=0):
        read.clear()
        assert braffast("predict", "default.model", *arguments, "-o", OUT).status == status
        return read

    monkeypatch.setattr(Model, "predict_source", noting)
    return scored


def test_only_new_slides_are_read(scored):
    assert scored(S0) == [S0]
    assert scored(S0, S1) == [S1]
    assert scored(S2, Path(S0).absolute()) == [S2]
    plain = braffast("predict", "default.model", S0, S1, S2).rows
    assert [{key: row[key] for key in plain[0]} for row in rows_in(OUT)] == plain


def test_rows_are_on_disk_as_each_is_done(scored, monkeypatch):
    seen, predict = [], Model.predict_source

    def looking(*arguments, **options):
        seen.append(len(rows_in(OUT)))
        return predict(*arguments, **options)

    monkeypatch.setattr(Model, "predict_source", looking)
    scored(S0, S1, S2)
    assert seen == [0, 1, 2]


def test_a_row_cut_anywhere_is_done_again(scored):
    scored(S0, S1)
    whole = OUT.read_bytes()
    for size in range(whole.rindex(b"\n", 0, -1) + 1, len(whole), 9):
        OUT.write_bytes(whole[:size])
        assert scored(S0, S1) == [S1] and OUT.read_bytes() == whole


def test_a_changed_slide_or_setting_replaces_its_row(scored):
    scored(S0, S1)
    shutil.copy(S1, S0)
    assert scored(S0, S1) == [S0]
    first, second = rows_in(OUT)
    assert first["score"] == second["score"]
    assert scored(S0, "--mpp", "1.5", "--force-mpp") == [S0]
    for right, patches in ((64, "4"), (96, "6")):
        write_outline("slides/s00.geojson", Tumor=(0, 0, right, 64))
        os.utime("slides/s00.geojson", (0, 0))
        assert scored(S0, "--outline-dir", "slides") == [S0]
        assert [row["patches"] for row in rows_in(OUT)] == [patches, "16"]


def test_a_slide_that_now_fails_loses_its_row_unless_it_is_only_away(scored):
    scored(S0, S1, S2)
    Path(S0).write_text("damaged")
    Path(S1).unlink()
    scored(S0, S1, S2, status=1)
    assert [row["slide"] for row in rows_in(OUT)] == [S1, S2]


def test_one_slide_with_two_outlines_keeps_both_rows(scored):
    write_outline("a.geojson", Tumor=(0, 0, 64, 64))
    write_outline("b.geojson", Tumor=(0, 0, 96, 64))
    for name in "ab":
        Path(f"{name}.csv").write_text(f"slide,outline\n{S0},{name}.geojson\n")
    for expected in ([S0, S0], []):
        assert scored("a.csv", "b.csv", "--outline-class", "Tumor") == expected
        assert [row["patches"] for row in rows_in(OUT)] == ["4", "6"]


def test_maps_that_are_missing_or_replaced_are_drawn(scored):
    scored(S0, S1)
    assert scored(S0, S1, "--maps", "maps") == [S0, S1]
    assert scored(S0, S1, "--maps", "maps") == scored(S0, S1) == []
    braffast("predict", "paper.model", S1, "--maps", "maps")
    assert scored(S0, S1, "--maps", "maps") == [S1]
    Path("maps/s00.tiff.map.png").unlink()
    assert scored(S0, S1, "--maps", "maps") == [S0] and len(rows_in(OUT)) == 2


def test_another_models_file_and_an_edited_one_are_left_alone(scored):
    scored(S0)
    before = OUT.read_bytes()
    assert "another model" in braffast("predict", "paper.model", S1, "-o", OUT).error
    assert OUT.read_bytes() == before
    OUT.write_bytes(before + b"my note\n")
    assert "edited" in braffast("predict", "default.model", S1, "-o", OUT).error
    assert OUT.read_bytes() == before + b"my note\n"


@linux_only
def test_two_runs_do_not_share_a_file(scored):
    scored(S0)
    with OUT.open("ab") as file:
        assert claim(file, OUT)
        assert "another run" in braffast("predict", "default.model", S1, "-o", OUT).error
    assert len(rows_in(OUT)) == 1


def test_a_file_of_the_last_release_keeps_its_rows(scored):
    """Its rows were made elsewhere, so they are not those of these slides."""
    old = Path(__file__).with_name("scores-0.1.csv")
    shutil.copy(old, OUT)
    assert "another model" in braffast("predict", "paper.model", S2, "-o", OUT).error
    assert OUT.read_bytes() == old.read_bytes()
    assert scored(S2) == [S2] and scored(S2) == []
    *kept, new = rows_in(OUT)
    added = dict.fromkeys(["usable", "target", "positive_class", "threshold_probability"], "")
    assert kept == [row | added for row in rows_in(old)] and len(kept) == 2
    assert (new["slide"], new["target"]) == (S2, "label")


def test_failures_are_listed_beside_the_results_until_they_are_mended(scored):
    failed = Path("out.failed.csv")
    Path(S0).rename("away")
    Path(S1).write_text("no slide")
    for _ in range(2):
        scored(S0, S1, S2, status=1)
        assert [row["slide"] for row in rows_in(failed)] == [S0, S1]
    assert "no such file" in rows_in(failed)[0]["error"]
    Path("away").rename(S0)
    scored(S0)
    assert [row["slide"] for row in rows_in(failed)] == [S1]
    shutil.copy(S0, S1)
    scored(S1)
    assert not failed.exists()
    failed.write_text("my own notes")
    assert "not a list of failures" in braffast("predict", "default.model", S0, "-o", OUT).error


def test_a_page_goes_with_the_row_that_no_longer_holds(scored):
    scored(S0, S1, "--pages", "pages")
    Path(S0).write_text("damaged")
    scored(S0, S1, "--pages", "pages", status=1)
    assert [path.name for path in Path("pages").iterdir()] == ["s01.tiff.html"]
