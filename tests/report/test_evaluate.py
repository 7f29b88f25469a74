"""`evaluate` from slides to files, on a small synthetic cohort."""

import csv
import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from braffast.cohort.read import read_cohort
from braffast.demo.writer import write_tiff
from braffast.errors import BraffastError
from braffast.learn.codewords import Survey, codeword_summary
from braffast.model.recipe import RECIPES
from braffast.report import wording
from braffast.report.evaluate import evaluate

RECIPE = RECIPES["default"].changed(patch_words=6, window_words=3, window=2)
POSITIVE, NEGATIVE = "=<script>x</script>", "$\\frac{ 野生型"
CLINICAL = {"strata": ["<b>stage</b>", "synthetic"], "score_column": "marker"}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("Jane Doe"), np.random.default_rng(0)
    with (folder / "cohort.csv").open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        columns = "slide patient label site <b>stage</b> marker months died relapse synthetic"
        rows.writerow(columns.split())
        for index in range(28):
            patient = index % 24
            positive = patient % 2
            grain = np.kron(random.random((128, 128)), np.ones((1 + positive,) * 2))[:128, :128]
            pixels = (225, 150, 200) - grain[..., None] * (110, 90, 50)
            slide = folder / f"S{index}.tif"
            write_tiff(slide, pixels.astype(np.uint8), 1.82, downsamples=(1,))
            label, stage = POSITIVE if positive else NEGATIVE, ("II", "<i>III", "")[patient % 3]
            follow_up = [patient // 3 + 1, int(patient % 5 > 0), 0]
            site = "AB"[patient // 12]
            rows.writerow([slide, f"@{patient}", label, site, stage, patient, *follow_up, "yes"])
    return folder / "cohort.csv"


@pytest.fixture(scope="module")
def cohort(table):
    return read_cohort(table, positive=POSITIVE)


@pytest.fixture(scope="module")
def result(cohort):
    survival = ["months,died", ("months", "relapse")]
    return evaluate(cohort, RECIPE, 3, permutations=2, survival=survival, **CLINICAL)


@pytest.fixture(scope="module")
def saved(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("out")).parent


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.source = (folder / "report.html").read_text(encoding="utf-8")
        self.feed(self.source)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data * (self.lasttag != "style")


def test_the_headline_follows_from_the_predictions_file(result, saved):
    with (saved / "predictions.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["score"]) for row in rows] == result.scores.tolist()
    assert [row["fold"] for row in rows] == result.folds
    assert (rows[1]["patient"], rows[1]["truth"]) == ("'@1", f"'{POSITIVE}")
    means = [result.scores[patient::24].mean() for patient in range(24)]
    metrics = json.loads((saved / "metrics.json").read_text(), parse_constant=pytest.fail)
    assert metrics["auc"] == result.auc == pytest.approx(roc_auc_score([0, 1] * 12, means))
    assert metrics["auc"] > 0.9
    assert (metrics["auc_unit"], metrics["patients"], metrics["synthetic"]) == ("patient", 24, True)
    written = [path.relative_to(saved).as_posix() for path in saved.rglob("*") if path.is_file()]
    assert sorted(written) == metrics["files"]


def test_the_page_stands_alone_and_users_text_stays_text(saved):
    page = Page(saved)
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert not page.tags & {"script", "i"}
    assert all(text in page.text for text in (POSITIVE, NEGATIVE, "<b>stage</b>", "<i>III"))
    assert "Jane" not in page.source + (saved / "metrics.json").read_text()


def test_what_cannot_be_computed_gets_a_sentence(saved):
    text = Page(saved).text
    assert not re.search(r"\b(nan|inf|None\.)\b", text)
    for words in ("there are no events", "only one group", "8 dropped", "Hazard ratio", "seed 0"):
        assert words in text


def test_synthetic_results_say_so_everywhere(saved):
    assert "Synthetic data." in Page(saved).text
    plots = list(saved.glob("figures/*.svg"))
    assert len(plots) == 7
    assert all(b"Synthetic data" in path.read_bytes() for path in plots)


def test_saving_again_gives_the_same_bytes_and_leaves_matplotlib_alone(result, saved, tmp_path):
    settings = dict.copy(matplotlib.rcParams)
    assert result.save(tmp_path).read_bytes() == (saved / "report.html").read_bytes()
    assert dict.copy(matplotlib.rcParams) == settings


def test_holding_out_sites_reports_each(cohort, tmp_path):
    result = evaluate(cohort, RECIPE, hold_out="site", sensitivity=0.8, output=tmp_path)
    assert [(fold["fold"], fold["count"]) for fold in result.metrics["folds"]] == [
        ("A", 12),
        ("B", 12),
    ]
    assert "to find 80% of positives" in Page(tmp_path).text


def test_a_fixed_model_is_reported_even_if_a_slide_has_gone(cohort, tmp_path):
    at_a = np.array(cohort.column("site")) == "A"
    model = evaluate(cohort.subset(at_a), RECIPE, 6).model
    result = evaluate(cohort.subset(~at_a), model=model)
    slides = cohort.subset(~at_a).slides
    try:
        for slide in slides:
            slide.rename(slide.with_suffix(".moved"))
        result.save(tmp_path)
    finally:
        for slide in slides:
            slide.with_suffix(".moved").rename(slide)
    text = Page(tmp_path).text
    assert "a fixed model" in text
    assert "could no longer be read" in text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"strata": ["grade"]}, "grade"),
        ({"survival": "months,marker"}, "marker=VALUE"),
        ({}, "way"),
    ],
)
def test_mistakes_are_found_before_any_slide_is_read(cohort, tmp_path, monkeypatch, options, cause):
    monkeypatch.setattr("braffast.report.evaluate.estimate", pytest.fail)
    (tmp_path / "predictions.csv").write_text("mine")
    with pytest.raises(BraffastError, match=cause):
        evaluate(cohort, output=tmp_path, **options)


def test_the_command_prints_the_answer_and_draws_only_to_save(table, tmp_path):
    code = f"""
import sys
from braffast.cli.main import main
from braffast.report.evaluation import Evaluation
save = Evaluation.save
Evaluation.save = lambda *given: print("matplotlib" in sys.modules) or save(*given)
sys.exit(main(["evaluate", *sys.argv[1:], "--positive", {POSITIVE!r}, "--folds", "3"]))
"""
    command = [sys.executable, "-Xutf8", "-c", code, table, "-o", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("False\nThe image separates")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"auc": 0.75, "auc_interval": [0.6, 0.9]},
            "separates msi = 1 from msi = 0 moderately well",
        ),
        ({"auc": 0.75, "auc_interval": [0.5, 0.9]}, "No clear evidence"),
        ({"permutations": {"aucs": [0.5] * 19, "p": 0.1}}, "No clear evidence"),
    ],
)
def test_the_verdict_claims_no_more_than_the_numbers(result, changes, words):
    names = {"label": "msi", "positive_class": "1", "negative_class": "0"}
    assert words in wording.verdict({**result.metrics, **names, **changes})


def test_cautions_name_what_weakens_the_result(result):
    site = {"note": None, "p": 0.01, "auc": 0.8}
    changes = {"site": site, "brier": 0.3, "flagged_slides": 2, "skipped": 3, "synthetic": False}
    text = " ".join(wording.cautions({**result.metrics, **changes}))
    for words in ("12 patients", "--hold-out site", "base rate", "2 slides", "3 of", "synthetic"):
        assert words in text


def test_a_codeword_that_lives_in_one_slide_is_named():
    frequencies = np.array([[0.9, 0.1, 0], [0.1, 0.9, 0], [0, 1, 0]])
    found = Survey(np.full((3, 2), 0.5), frequencies, {}, {})
    summary = codeword_summary(found, np.array([1, -1, 0]), np.array([1, 0, 0], bool), "abc")
    assert {each["codeword"]: each["dominated_by"] for each in summary["selected"]} == {
        0: "a",
        1: None,
    }
    assert (summary["window_level"]["dominated"], summary["patch_level"]["dominated"]) == (1, 0)
