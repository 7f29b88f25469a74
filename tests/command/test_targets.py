"""The CSV, the pages and the card, for a model with a target of every kind."""

import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

import braffast as bf
from braffast.batch.watching import Arrivals
from braffast.demo.writer import write_tiff
from braffast.files import csv_line
from tests.command.tools import FIXTURES, S0, S1, braffast, files_in, rows_in

pytestmark = pytest.mark.usefixtures("work")
# A class and a column that a page or a spreadsheet might run.
MUTANT, SIZE = "<script>x</script>", "=size"
TARGETS = {
    "label": {"label": "BRAF", "positive": MUTANT},
    "classes": {"classes": "CMS"},
    "number": {"number": SIZE},
    "outcome": {"outcome": "months,died"},
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("targets")
    lines = [csv_line(["slide", "patient", "BRAF", "CMS", SIZE, "months", "died"])]
    for n, slide in enumerate(sorted((FIXTURES / "slides").iterdir())):
        braf = ("wild type", MUTANT)[n % 2]
        lines.append(
            csv_line([slide, f"p{n}", braf, "abc"[n % 3], n % 2 * -1e-6 - n * 1e-8, 20 - n, 1])
        )
    (folder / "t.csv").write_text("".join(lines).replace("'=", "="))
    every = {key: value for options in TARGETS.values() for key, value in options.items()}
    for name, options in (TARGETS | {"all": every}).items():
        bf.train(bf.read_cohort(folder / "t.csv", **options)).save(folder / name)
    return folder


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.texts = [], [], []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)

    def after(self, text):
        return self.texts[self.texts.index(text) + 1]


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        ("label", "positive_class,threshold_probability"),
        ("classes", "probability_a,probability_b,probability_c"),
        ("number", "value"),
        ("outcome", "relative_hazard"),
    ],
)
def test_one_target_of_any_kind_has_the_usual_columns_first(models, kind, own):
    done = braffast("predict", models / kind, S0, "--pages", "pages")
    assert done.out.startswith(
        f"slide,label,score,probability,reason,patches,usable,target,{own}\n"
    )
    found, row = bf.load_model(models / kind).predict(S0), done.rows[0]
    assert row["label"] == found.label and float(row["score"]) == round(found.score, 4)
    if kind in ("number", "outcome"):
        assert row["probability"] == "" and float(row[own]) == pytest.approx(found.value, 1e-4, 0)
    assert f"{found.target.name}: {found.label}" in Page("pages/s00.tiff.html").texts


def test_several_targets_share_a_row_by_slide_and_by_patient(models):
    model = bf.load_model(models / "all")
    first, second = (model.predict(slide).targets for slide in (S0, S1))
    Path("t.csv").write_text(f"slide,patient\n{S0},A\n{S1},A\n")
    done = braffast("predict", models / "all", "t.csv", "--maps", "maps")
    (patient,) = braffast("predict", models / "all", "t.csv", "--by-patient").rows
    assert len(done.rows) == 2 and len(files_in("maps")) == 2 * (4 + 1)
    for head in model.heads:
        name = head.target.name
        column = name.replace("=", "'=")
        assert float(done.rows[1][f"{column}_score"]) == round(second[name].score, 4)
        both = head.call(np.mean([first[name].scores, second[name].scores], axis=0))
        assert float(patient[f"{column}_score"]) == round(both.score, 4)
        assert patient[f"{column}_label"] == both.label
    chances = [float(patient[f"CMS_probability_{name}"]) for name in "abc"]
    assert sum(chances) == pytest.approx(1, abs=2e-4)


def test_a_page_is_offline_and_says_what_the_row_does(models):
    name = "&lt;b&gt;.tiff"
    shutil.copy(S1, name)
    (row,) = braffast("predict", models / "all", name, "--pages", "pages").rows
    page = Page(f"pages/{name}.html")
    assert "script" not in page.tags and page.tags.count("section") == 4
    assert len(page.sources) >= 8 and all(s.startswith("data:image/jpeg") for s in page.sources)
    assert {name, f"BRAF: {MUTANT}", "For research only, not for diagnosis."} < set(page.texts)
    shown = page.after(f"Called {MUTANT} above")
    assert shown == f"{float(row['BRAF_threshold_probability']):.2f}"
    assert page.after("Score") == f"{float(row['BRAF_score']):+.2f}"
    card = braffast("info", models / "all").out.splitlines()[1:]
    assert all(re.split(r"  +", line)[2] in page.texts for line in card) and len(card) > 10


def test_a_slide_with_no_usable_window_has_no_score_and_its_page_says_why(models):
    with bf.open_slide(S0) as slide:
        blurred = Image.fromarray(slide.read()).filter(ImageFilter.GaussianBlur(5))
    write_tiff("blur.tiff", np.asarray(blurred), 1.82)
    done = braffast("predict", models / "label", "blur.tiff", "--pages", "out", "--maps", "out")
    (row,), page = done.rows, Page("out/blur.tiff.html")
    assert [row[key] for key in ("label", "score", "probability", "usable")] == ["", "", "", "0.0"]
    assert "BRAF: no call" in page.texts and any(row["reason"] in text for text in page.texts)
    assert "nan" not in " ".join(page.texts).split() and page.after("Out of focus") == "100%"


def test_the_card_counts_each_targets_patients(models):
    card = braffast("info", models / "all").out
    for fact in (
        f"BRAF: {MUTANT} (6 patients) against wild type (6 patients)",
        "CMS: a (4 patients), b (4 patients), c (4 patients)",
        "=size: a number (12 patients)",
        "months: the time to an event (12 patients, 12 events)",
        f"by braffast {bf.__version__}",
    ):
        assert fact in card
    assert card.count("95% interval") == 4


def test_the_card_of_a_version_1_model_claims_only_what_it_holds():
    card = braffast("info", "default.model").out
    assert "label: mutant against wild type" in card and "12 synthetic slides" in card
    assert card.count("not recorded") == 2
    Path("cut.model").write_bytes(Path("default.model").read_bytes()[:5])
    done = braffast("info", "cut.model", S0)
    assert done.status == 1 and "model" in done.err.partition(": ")[2] and "level 0" in done.out


def test_a_sample_adds_its_column_to_a_file_and_is_not_taken_for_the_whole(models):
    def errors(*arguments):
        done = braffast("predict", models / "label", *arguments, "-o", "out.csv")
        assert done.status == 0 and "already" not in done.err
        return [row.get("standard_error") for row in rows_in("out.csv")]

    assert errors(S0) == [None]
    assert errors(S1, "--quick") == ["", "0.0"]
    assert errors(S0, "--quick") == errors(S1) == ["0.0", "0.0"]


def test_a_watcher_says_the_call_for_each_target(models, monkeypatch):
    monkeypatch.setattr(Arrivals, "__iter__", lambda self: iter([self._scoring.find_jobs()[:1]]))
    done = braffast("predict", models / "all", "slides", "--watch", "-o", "out.csv")
    (row,) = rows_in("out.csv")
    assert f"BRAF = {row['BRAF_label']}; CMS = {row['CMS_label']}; " in done.err
