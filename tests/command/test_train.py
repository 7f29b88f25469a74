import shutil
from pathlib import Path

import pytest

import braffast as bf
from braffast import extras
from braffast.slides.slide import Slide
from tests.command.tools import S0, S1, braffast, entries_in, files_in, write_outline

pytestmark = pytest.mark.usefixtures("work")


def train(*options):
    return braffast("train", "cohort.csv", "-o", "new.model", *options)


def test_the_command_and_python_write_the_same_model_and_nothing_else(work):
    before = files_in(work)
    done = train("--seed", "3", "--sensitivity", "0.9", "--threads", "2")
    assert (done.status, done.out) == (0, "") and files_in(work) == before | {
        "new.model",
        "new.model.private",
    }
    bf.train(bf.read_cohort("cohort.csv"), seed=3, sensitivity=0.9, threads=1).save("same.model")
    assert Path("new.model").read_bytes() == Path("same.model").read_bytes()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--where", "label=mutant"], "class"),
        (["--where", "patient=synthetic-00", "--where", "patient=synthetic-01"], "patients"),
        (["--label", "BRAF"], "BRAF"),
        (["--recipe", "best"], "no such recipe"),
        (["--recipe", "paper"], "'default'"),
        (["--sensitivity", "90"], "0.9"),
        (["--seed", "-1"], "seed"),
        (["--threads", "0"], "threads"),
        (["--mpp", "0.25"], "--force-mpp"),
        (["--store", "cohort.csv"], "cannot write"),
        (["--store", ""], "store must be a path"),
        (["-o", "cohort.csv"], "is not a model"),
        (["-o", S0], "is not a model"),
        (["-o", "slides"], "is not a model"),
        (["-o", "cohort.csv/new.model"], "cannot write"),
    ],
)
def test_bad_input_gets_one_error_and_leaves_no_file(work, options, words):
    before = files_in(work)
    assert words in train(*options).error
    assert files_in(work) == before


def test_all_bad_slides_are_named_at_once_and_the_earlier_model_stays():
    shutil.copy("paper.model", "new.model")
    for slide in (S0, S1):
        Path(slide).write_bytes(Path(slide).read_bytes()[:999])
    error = train("--store", "store").error
    assert "2 of 12" in error and "s00" in error and "s01" in error and not entries_in("store")
    assert Path("new.model").read_bytes() == Path("paper.model").read_bytes()


def test_free_space_is_checked_before_the_store_is_filled(monkeypatch):
    usage = shutil.disk_usage(".")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=100_000))
        assert "free space" in train("--store", "store").error and not entries_in("store")
    assert braffast("describe", "cohort.csv", "--store", "store").status == 0
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    assert train("--store", "store").status == 0


def test_lack_of_space_is_no_bad_slide_where_slides_have_no_pyramid(monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(Slide, "lacks_overview", lambda *_: True)
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: usage._replace(free=10**9 * (len(entries_in("store")) < 10))
    )
    assert "free space" in train("--store", "store", "--skip-bad-slides", "--threads", "1").error


def test_classes_given_as_an_iterator_are_remembered():
    for slide in Path("slides").iterdir():
        write_outline(slide.with_suffix(".geojson"), Edge=(0, 0, 128, 96))
    model = bf.train(bf.read_cohort("cohort.csv"), outline_classes=iter(["Edge"]))
    assert model.origin.outline_classes == ("Edge",)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    assert "braffast[train]" in train().error
    done = braffast("predict", "default.model", S0, "--scheduler", "tcp://127.0.0.1:1")
    assert "braffast[cluster]" in done.error
