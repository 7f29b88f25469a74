"""`compare` on tables as other tools write them. Expected values are those of expected.R."""

import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import braffast as bf
from braffast.cli.main import run
from braffast.report.figures import comparison_plots
from tests.report.test_stats import EVENT, FIRST, GROUP, SECOND, TIME

IDS = [f"P{index}" for index in range(27)]
SLIDES = [f"s{each}" for each in IDS]
STATUS = ["MUT" if each else "WT" for each in GROUP]
DELONG_P = 0.2363905305


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, columns, delimiter=",", encoding="utf-8", rows=slice(None)):
    with open(path, "w", newline="", encoding=encoding) as file:  # noqa: PTH123
        body = list(zip(*columns.values(), strict=True))[rows]
        csv.writer(file, delimiter=delimiter).writerows([columns, *body])
    return path


@pytest.fixture
def ours():
    return write(
        "ours.csv",
        {"patient": IDS, "slide": [f"a/s{i}.svs" for i in IDS], "truth": STATUS, "score": FIRST},
    )


def only(comparison):
    [target] = comparison.metrics["targets"]
    return target


@pytest.mark.parametrize(
    ("columns", "style"),
    [
        ({"PATIENT": IDS, "V": STATUS, "pred": STATUS, "V_WT": -SECOND, "V_MUT": SECOND}, {}),
        ({"slide_id": SLIDES, "Y": 1 - np.array(GROUP), "p_0": SECOND, "p_1": -SECOND}, {}),
        (
            {"Case ID": map(str.lower, IDS), "Wert": [f"{x}".replace(".", ",") for x in SECOND]},
            {"delimiter": ";", "encoding": "utf-8-sig"},
        ),
        (
            {"": range(54), "patient": IDS * 2, "fold": [1] * 54, "prob": [*SECOND * 2, *[0] * 27]},
            {"rows": slice(None, None, -1)},
        ),
    ],
    ids=["STAMP", "CLAM with other codes", "German spreadsheet", "pandas with two rows each"],
)
def test_other_tools_tables_give_delongs_test(ours, columns, style):
    found = only(bf.compare([ours, write("theirs.csv", columns, **style)]))
    assert (found["count"], found["results"][0]["value"]) == (27, pytest.approx(0.8021978022))
    assert found["results"][1]["value"] == pytest.approx(roc_auc_score(GROUP, SECOND))
    assert found["pairs"][0]["p"] == pytest.approx(DELONG_P)


def test_stamps_folds_are_joined_and_its_target_is_named(ours, tmp_path):
    for split in (0, 1):
        (tmp_path / f"stamp/split-{split}").mkdir(parents=True)
        columns = {"PATIENT": IDS, "BRAF": STATUS, "BRAF_MUT": SECOND, "BRAF_WT": -SECOND}
        write(f"stamp/split-{split}/patient-preds.csv", columns, rows=slice(split, None, 2))
    for options in ({}, {"label": "BRAF"}):
        found = only(bf.compare([ours, "stamp"], **options))
        assert [each["name"] for each in found["results"]] == ["ours", "stamp"]
        assert found["pairs"][0]["p"] == pytest.approx(DELONG_P)


def test_slides_are_counted_where_a_patient_has_both_labels():
    slides = {"patient": np.arange(27) // 2, "slide": SLIDES, "truth": GROUP[1:] + GROUP[:1]}
    files = [write(f"{n}.csv", {**slides, "score": s}) for n, s in enumerate((FIRST, SECOND))]
    found = only(bf.compare(files))
    assert (found["unit"], found["count"]) == ("slide", 27)
    assert found["results"][0]["value"] == pytest.approx(roc_auc_score(slides["truth"], FIRST))


def test_only_shared_patients_count_and_the_command_says_so(ours, capsys, tmp_path):
    write("<i>.csv", {"patient": IDS, "score": [*SECOND[:-1], "NA"]}, rows=slice(2, None))
    assert run(["compare", ours, "<i>.csv", "-o", "out"]) == 0
    said = capsys.readouterr().out
    assert all(words in said for words in ("25 patients", "ours: 2 patients", "no score for 1"))
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert metrics["targets"][0]["results"][0]["value"] == roc_auc_score(GROUP[2:], FIRST[2:])
    assert "<i>" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "ours, AUC 0.8" in (tmp_path / "out/figures/roc.svg").read_text(encoding="utf-8")


def test_every_kind_is_compared_against_a_table_of_truths(tmp_path):
    kinds = np.arange(27) % 3
    truth = write("truth.csv", {"patient": IDS, "t": TIME, "dead": EVENT, "type": [*"xyz"] * 9})
    for name, scores in {"a.csv": FIRST, "b.csv": SECOND}.items():
        by_class = {f"type_{c}": scores + (kinds == i) for i, c in enumerate("xyz")}
        write(name, {"patient": IDS, "risk": scores, **by_class})

    def compared(**target):
        return only(bf.compare(["a.csv", "b.csv"], truth=truth, output="out", **target))

    assert compared(outcome="t,dead")["pairs"][0]["p"] == pytest.approx(0.3213854829)
    assert compared(number="t")["results"][0]["value"] == pytest.approx(-0.08913689411)
    expected = roc_auc_score(np.eye(3)[kinds], FIRST[:, None] + np.eye(3)[kinds])
    assert compared(classes="type")["results"][0]["value"] == pytest.approx(expected)
    assert len(list(tmp_path.glob("out/figures/*"))) == 3


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"patient": IDS, "y_true": EVENT, "score": SECOND}, {}, "disagree on the true"),
        ({"patient": IDS, "a": FIRST, "b": SECOND}, {}, "--score-column"),
        ({"patient": IDS, "score": SECOND}, {"score_column": "scor"}, "no result has"),
        ({"patient": range(27), "score": SECOND}, {}, "Spell the ids alike"),
        ({"who": IDS, "score": SECOND}, {}, "--patient-column"),
        ({"patient": IDS, "score": ["high", *SECOND[1:]]}, {}, "'high' is no number"),
        ({"patient": IDS, "score": SECOND}, {"label": "KRAS"}, "No column 'KRAS'"),
        ({"patient": IDS, "score": SECOND}, {"names": ["one"]}, "2 different names"),
    ],
)
def test_what_could_mislead_is_refused(ours, columns, options, cause):
    with pytest.raises(bf.BraffastError, match=cause):
        bf.compare([ours, write("theirs.csv", columns)], **options)


def test_the_scatter_shows_every_result():
    truths = np.arange(20.0)
    scores = {f"r{n}": np.roll(truths, n)[:, None] for n in range(11)}
    cases = SimpleNamespace(
        target=SimpleNamespace(kind="number", name="age"), truths=truths, scores=scores
    )
    ((_, axes),) = comparison_plots(cases, {})
    assert [points.get_label() for points in axes.collections] == list(scores)
