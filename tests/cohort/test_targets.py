import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from braffast.cohort.cohort import Cohort
from braffast.cohort.read import read_cohort
from braffast.errors import BraffastError
from braffast.model.target import Target
from tests.cohort.tables import files, refusal, touch, write
from tests.cohort.test_check import run

NAN = np.nan
ROWS = [
    "slide;patient;BRAF;MSI;grade;score;months;status (1=dead)",
    "a;P1;MUT;high;G10;1,5;12;1",
    "b;P2;WT;low;G2;NA;30,5;0",
    "c;P3;;stable;g2;-2;7;",
    "d;P4;N/A;;?;;;1",
    "e;P5;WT;stable;GX;1.234,5;0;0",
]
MIX = {
    "label": ["braf", "MSI"],
    "positive": {"MSI": "high"},
    "negative": "msi=stable",
    "classes": "grade",
    "number": "score",
    "outcome": "months,status (1=dead)",
}


@pytest.fixture
def table(tmp_path):
    return write(touch(tmp_path, *(f"{name}.svs" for name in "abcde")), *ROWS)


def test_any_mix_of_targets(table):
    cohort = read_cohort(table, **MIX)
    assert cohort.targets == [
        Target("BRAF", "binary", ("WT", "MUT")),
        Target("MSI", "binary", ("stable", "high")),
        Target("grade", "classes", ("G2", "G10", "GX")),
        Target("score", "number"),
        Target("months", "outcome"),
    ]
    assert files(cohort) == ["a.svs", "b.svs", "c.svs", "e.svs"]
    assert [(skip.name, skip.reason) for skip in cohort.skipped] == [
        ("d", "no value for any target")
    ]
    expected = [
        [1, 0, NAN, 0],
        [1, NAN, 0, 0],
        [1, 0, 0, 2],
        [1.5, NAN, -2, 1234.5],
        [[12, 1], [30.5, 0], [NAN, NAN], [0, 0]],
    ]
    for truths, part, values in zip(
        cohort.truths, cohort.subset([3, 1]).truths, expected, strict=True
    ):
        assert_array_equal(truths, values)
        assert_array_equal(part, [values[3], values[1]])
    assert_array_equal(cohort.follow_up(("months", "status (1=dead)=0"))[:, 1], [0, 1, NAN, 1])
    for line in (
        "Class: grade = G2 (2 slides of 2 patients)",
        "Number: score, -2 to 1234.5 (3 slides of 3 patients)",
        "Event: status (1=dead) = 1 (1 slide of 1 patient)",
        "without MSI: 1 slide of 1 patient: label 'low' is on neither side",
    ):
        assert line in cohort.summary()


def test_labels_are_those_of_one_two_class_target(table):
    cohort = read_cohort(table, **MIX)
    with pytest.raises(BraffastError, match="one target of two classes"):
        _ = cohort.labels
    msi = cohort.only("msi")
    assert (msi.names, msi.labels.tolist(), msi.positive) == (["a", "c", "e"], [1, 0, 0], "high")
    assert read_cohort(table, ["BRAF", "braf"]).labels.tolist() == [1, 0, 0]


def test_a_bare_side_goes_to_the_labels_that_hold_it(table):
    cohort = read_cohort(table, ["BRAF", "MSI"], "high", ["low", "stable"])
    assert [target.classes for target in cohort.targets] == [
        ("WT", "MUT"),
        ("low or stable", "high"),
    ]


def test_named_classes_keep_their_order_and_drop_the_rest(table):
    cohort = read_cohort(table, classes="grade=G10, g2")
    assert (cohort.targets[0].classes, cohort.truths[0].tolist()) == (("G10", "g2"), [0, 1, 1])
    assert cohort.skipped[-1].reason == "'GX' is none of the classes"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"label": ["BRAF", "MSI"], "positive": "top"}, "--positive 'top' fits no label"),
        ({"number": "score", "positive": "1"}, "fits no label"),
        ({"label": "BRAF", "classes": "BRAF"}, "given as two targets"),
        ({"classes": "grade=G2,G3"}, "no value 'G3'"),
        ({"number": "grade"}, "(row 2, row 3, row 4, row 6): 'G10' is no number"),
        ({"number": ["age", "size"]}, "no column 'size'. Give --number"),
        ({"outcome": "months"}, "takes two columns"),
        ({"outcome": "months,MSI"}, "--outcome months,MSI=VALUE"),
        ({"outcome": ("months", "status 1 dead"), "where": "BRAF=WT"}, "has no event"),
        ({"number": "score", "where": "BRAF=MUT"}, "is 1.5 for every slide"),
        ({"classes": "grade", "where": "grade=G2"}, "only one class"),
    ],
)
def test_refusals(table, options, cause):
    assert cause in refusal(table, **options)


def test_a_patient_has_one_value_in_a_clinical_table_and_one_follow_up(tmp_path):
    touch(tmp_path, "A.svs", "B.svs", "C.svs")
    table = write(tmp_path, "patient,label,age", "A,1,50", "A,1,60", "B,0,70")
    assert "'age' of patient 'A' contradicts" in refusal(
        table, "label", number="age", slide_dir=tmp_path
    )
    table = write(tmp_path, "slide,patient,t,e", "A,1,5,1", "B,1,6,1", "C,2,7,0")
    assert "row 3: the slides of patient 1 disagree" in refusal(table, outcome="t,e")


def test_an_event_column_that_may_be_the_other_way_round(tmp_path):
    touch(tmp_path, "a.svs", "b.svs")
    table = write(tmp_path, "slide,t,alive,dead or alive", "a,5,yes,alive", "b,6,no,dead")
    assert "--outcome t,alive=VALUE" in refusal(table, outcome="t,alive")
    for outcome in ("t,alive=no", "t,dead or alive"):
        assert read_cohort(table, outcome=outcome).truths[0].tolist() == [[5, 0], [6, 1]]


def test_a_time_below_zero_is_missing(table):
    cohort = read_cohort(table, outcome="score,MSI=stable")
    assert (cohort.names, cohort.truths[0].tolist()) == (["a", "e"], [[1.5, 0], [1234.5, 1]])
    assert "Skipped 1: a time below 0" in cohort.summary()


def test_targets_from_lists(table):
    slides = [table.with_name(f"{name}.svs") for name in "abc"]
    columns = {"age": [50, None, 61.5], "t": [1, 2, 3], "e": [True, False, True]}
    cohort = Cohort(
        slides, ["x", "y", None], columns=columns, positive={"label": "x"}, number="Age"
    )
    assert_array_equal(cohort.truths, [[1, 0, NAN], [50, NAN, 61.5]])
    assert list(cohort.columns) == list(columns)
    cohort = Cohort(slides, columns=columns, outcome=("t", "e"))
    assert cohort.truths[0].tolist() == [[1, 1], [2, 0], [3, 1]]


def test_repeated_options_all_count(table, capsys):
    options = ["--label", "BRAF", "--label", "MSI", "--positive", "MSI=high", "--negative", "low"]
    assert run(table, *options, "--outcome", MIX["outcome"], "--classes", "grade", "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert found["targets"] == [
        {"name": "BRAF", "kind": "binary", "slides": 3, "classes": {"WT": 2, "MUT": 1}},
        {"name": "MSI", "kind": "binary", "slides": 2, "classes": {"low": 1, "high": 1}},
        {"name": "grade", "kind": "classes", "slides": 4, "classes": {"G2": 2, "G10": 1, "GX": 1}},
        {"name": "months", "kind": "outcome", "slides": 3, "events": 1},
    ]
    values = {"BRAF": 0, "MSI": None, "grade": "GX", "months": {"time": 0, "event": 0}}
    assert found["slides"][3]["targets"] == values
