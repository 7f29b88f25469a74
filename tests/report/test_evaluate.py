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
from scipy.ndimage import gaussian_filter
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests

from braffast import Cohort, open_slide, train
from braffast.cli.main import run
from braffast.cohort.read import read_cohort
from braffast.demo.writer import write_tiff
from braffast.errors import BraffastError
from braffast.evaluation.codewords import CodewordUse, codeword_summary
from braffast.model.recipe import load_recipe
from braffast.report import wording
from braffast.report.results import compare, evaluate
from tests.method.synthetic import SMALL_PAPER
from tests.report.cases import TARGETS

RECIPE = load_recipe("default").changed(window=2)
POSITIVE, NEGATIVE = "=<script>x</script>", "$\\frac{ 野生型"
CLINICAL = {"strata": ["<b>stage</b>", "synthetic"], "score_column": "marker"}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("Jane Doe"), np.random.default_rng(0)
    with (folder / "cohort.csv").open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        columns = "slide patient label site <b>stage</b> marker months died relapse grain synthetic"
        rows.writerow(columns.split())
        for index in range(28):
            patient = index % 24
            positive = patient % 2
            grain = np.kron(random.random((128, 128)), np.ones((1 + positive,) * 2))[:128, :128]
            pixels = (225, 150, 200) - grain[..., None] * (110, 90, 50)
            slide = folder / f"S{index}.tif"
            write_tiff(slide, pixels.astype(np.uint8), 2.0, downsamples=(1,))
            label, stage = POSITIVE if positive else NEGATIVE, ("II", "<i>III", "")[patient % 3]
            follow_up = [patient // 3 + 1, int(patient % 5 > 0), 0]
            site, grain = "AB"[patient // 12], "coarse" if positive else "ab"[patient // 2 % 2]
            others = [patient, *follow_up, grain * (patient != 1), "yes"]
            rows.writerow([slide, f"@{patient}", label, site, stage, *others])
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


def test_a_result_of_the_first_release_can_be_compared(result, saved, tmp_path):
    metrics = json.loads((saved / "metrics.json").read_text())
    first = ("label", "positive_class", "negative_class", "design", "versions", "files")
    (tmp_path / "metrics.json").write_text(json.dumps({key: metrics[key] for key in first}))
    (tmp_path / "predictions.csv").write_bytes((saved / "predictions.csv").read_bytes())
    [target] = compare([tmp_path, saved]).metrics["targets"]
    assert [each["value"] for each in target["results"]] == [result.auc] * 2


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
    assert all(b">Synthetic data</text>" in path.read_bytes() for path in plots)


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
    monkeypatch.setattr("braffast.evaluation.evaluate.held_out_predictions", pytest.fail)
    (tmp_path / ("notes.txt" if options else "predictions.csv")).write_text("mine")
    with pytest.raises(BraffastError, match=cause):
        evaluate(cohort, output=tmp_path, **options)


def test_the_command_prints_the_answer_and_draws_only_to_save(table, tmp_path):
    code = f"""
import sys
from braffast.cli.main import main
from braffast.report.results import Evaluation
save = Evaluation.save
Evaluation.save = lambda *given: print("matplotlib" in sys.modules) or save(*given)
sys.exit(main(["evaluate", *sys.argv[1:], "--positive", {POSITIVE!r}, "--folds", "3"]))
"""
    command = [sys.executable, "-Xutf8", "-c", code, table, "-o", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("False\nThe image separates")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def changed(result, **changes):
    return {**result.metrics, **changes, "targets": [{**result.metrics["targets"][0], **changes}]}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"value": 0.75, "p_adjusted": 0.01}, "separates msi = 1 from msi = 0 moderately well"),
        ({"value": 0.75, "p_adjusted": 0.06}, "No clear evidence"),
        ({"value": 0.25, "p_adjusted": 0.01}, "No clear evidence"),
        ({"permutations": {"values": [0.5] * 19, "p": 0.1}}, "No clear evidence"),
    ],
)
def test_the_verdict_claims_no_more_than_the_numbers(result, changes, words):
    assert words in wording.verdict(changed(result, label="msi", classes=["0", "1"], **changes))


def test_cautions_name_what_weakens_the_result(result):
    site = {"column": "lab", "suspect": True, "value": 0.8, "interval": [0.7, 0.9]}
    metrics = changed(result, site=site, brier=0.3, flagged_slides=2, skipped=3, synthetic=False)
    text = " ".join(wording.cautions(metrics))
    for words in ("12 patients", "--hold-out lab", "base rate", "2 slides", "3 of", "synthetic"):
        assert words in text


def test_a_result_that_vanishes_in_a_subgroup_is_named_at_the_top(result):
    [stratum, *_] = result.metrics["strata"]
    level = {**stratum["levels"][0], "level": "MSS", "value": 0.44, "vanishes": True}
    metrics = changed(result, strata=[{**stratum, "column": "MSI", "levels": [level]}])
    assert "vanishes where MSI is MSS: AUC 0.44" in wording.summary(metrics)


@pytest.fixture(scope="module")
def mixed(table):
    return read_cohort(
        table, "label", POSITIVE, classes="grain", number="marker", outcome="months,died"
    )


@pytest.mark.parametrize("design", [{"folds": 3}, {"hold_out": "site"}, {"model": None}])
def test_every_kind_of_target_goes_through_every_design(mixed, tmp_path, design):
    if "model" in design:
        at_a = np.array(mixed.column("site")) == "A"
        design, mixed = {"model": train(mixed.subset(at_a), RECIPE)}, mixed.subset(~at_a)
    clinical = {"covariates": ["<b>stage</b>", "marker"], "survival": "months,died"}
    result = evaluate(mixed, RECIPE, permutations=1, output=tmp_path, **design, **clinical)
    assert [each["kind"] for each in result.targets.values()] == [*TARGETS]
    p, adjusted = ([each[key] for each in result.targets.values()] for key in ("p", "p_adjusted"))
    assert adjusted == pytest.approx(multipletests(p, method="holm")[1])
    assert result.targets["marker"]["covariates"]["columns"] == ["<b>stage</b>"]
    assert [len(each["survival"]) for each in result.targets.values()] == [1, 3, 1, 0]
    assert all(len(each["permutations"]["values"]) == 1 for each in result.targets.values())
    text = Page(tmp_path).text
    assert not re.search(r"\b(nan|inf|None\.)\b", text)
    assert all(words in text for words in ("Adjusted p", "Does the image add", "adjusted for the"))

    again = compare([tmp_path, result], output=tmp_path / "again").metrics["targets"]
    for each, found in zip(again, result.targets.values(), strict=True):
        for one in each["results"]:
            assert one["interval"] == pytest.approx(found["interval"])
    with pytest.raises(BraffastError, match="holds a result of `evaluate`"):
        compare([tmp_path, result], output=tmp_path)


def test_what_predict_writes_is_compared_and_a_table_picks_its_own_target(mixed, tmp_path, capsys):
    at_a = np.array(mixed.column("site")) == "A"
    model, rest = train(mixed.subset(at_a), RECIPE), mixed.subset(~at_a)
    model.save(tmp_path / "model")
    run(["predict", str(tmp_path / "model"), *map(str, rest.slides)])
    (tmp_path / "predicted.csv").write_text(capsys.readouterr().out, encoding="utf-8")
    result = evaluate(rest, model=model)
    targets = compare([result, tmp_path / "predicted.csv"]).metrics["targets"]
    assert targets.pop(1)["results"][1]["columns"][0] == "grain_probability_a"
    assert [each["pairs"][0]["value"] for each in targets] == pytest.approx([0] * 3, abs=0.01)

    rows = (f"{patient},{score}" for score, patient in enumerate(rest.patients))
    (tmp_path / "one.csv").write_text("\n".join(["patient,marker_pred", *rows]))
    [target] = compare([result, tmp_path / "one.csv"]).metrics["targets"]
    assert (target["label"], target["results"][1]["value"]) == ("marker", pytest.approx(1))


def test_a_patient_who_lacks_one_label_serves_the_others(mixed):
    result = evaluate(mixed, RECIPE, 3)
    assert (result.targets["label"]["count"], result.targets["grain"]["count"]) == (24, 23)
    for fold, (scores, *_) in result.held_out.inner_scores.items():
        assert np.isnan(scores[:, 0]).tolist() == [each == fold for each in result.folds]


def test_a_model_tested_on_another_column_says_so_in_the_headline(table, cohort):
    model = train(cohort.subset(np.array(cohort.column("site")) == "A"), RECIPE)
    said = wording.summary(
        evaluate(read_cohort(table, "died", where="site=B"), model=model).metrics
    )
    assert "model of label separates died = 1" in said.splitlines()[0]
    assert "trained to predict label, and is tested here on another column, died" in said
    with pytest.raises(BraffastError, match="does not predict --number marker"):
        evaluate(read_cohort(table, number="marker", where="site=B"), model=model)


def test_skipped_and_unscored_slides_are_counted(cohort, tmp_path):
    blank, blurred = tmp_path / "blank.tif", tmp_path / "blurred.tif"
    write_tiff(blank, np.full((128, 128, 3), 255, np.uint8), 2.0, downsamples=(1,))
    with open_slide(cohort.slides[0]) as slide:
        write_tiff(blurred, gaussian_filter(slide.read(), (3, 3, 0)), 2.0, downsamples=(1,))
    more = Cohort(
        [blank, blurred, *cohort.slides],
        [0, 1, *cohort.labels],
        ["x", "y", *cohort.patients],
        columns={"arm": ["gone", "b", *["a"] * len(cohort)]},
    )
    result = evaluate(more, RECIPE, 3, skip_bad_slides=True, strata="arm", output=tmp_path / "out")
    assert np.isnan(result.scores).tolist() == [True] + [False] * len(cohort)
    assert (result.metrics["count"], result.metrics["bad_slides"]) == (25, ["blank.tif"])
    assert [level["level"] for level in result.metrics["strata"][0]["levels"]] == ["a", "b"]
    assert result.metrics["lost"]["blur"]["largest"] == 1
    text = Page(tmp_path / "out").text
    assert all(words in text for words in ("unusable: 1 slide", "median score stands in for 1"))


def test_only_the_papers_method_shows_codewords(cohort, saved, tmp_path):
    evaluate(cohort, SMALL_PAPER, 3, output=tmp_path)
    assert (tmp_path / "figures/codewords-positive.png").exists()
    assert "dominate a codeword" in Page(tmp_path).text
    assert "dominate a codeword" not in Page(saved).text


def test_a_codeword_that_lives_in_one_slide_is_named():
    frequencies = np.array([[0.9, 0.1, 0], [0.1, 0.9, 0], [0, 1, 0]])
    found = CodewordUse(np.full((3, 2), 0.5), frequencies, {})
    summary = codeword_summary(found, np.array([1, -1, 0]), np.array([1, 0, 0], bool), "abc")
    assert {each["codeword"]: each["dominated_by"] for each in summary["selected"]} == {
        0: "a",
        1: None,
    }
    assert (summary["window_level"]["dominated"], summary["patch_level"]["dominated"]) == (1, 0)
