import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from braffast.cohort.cohort import Cohort
from braffast.errors import BraffastError
from braffast.evaluation import clinical
from braffast.evaluation.columns import Column, FollowUp, clinical_columns
from tests.report.cases import held_out
from tests.report.test_stats import EVENT, FIRST, GROUP, SECOND, TIME


@pytest.fixture
def parse(tmp_path):
    def parsed(columns, patients="abc", **options):
        slides = [tmp_path / f"{index}.tif" for index in range(3)]
        for slide in slides:
            slide.write_text(slide.name)
        cohort = Cohort(slides, [1, 1, 0], list(patients), columns=columns)
        return clinical_columns(cohort, **options)

    return parsed


@pytest.mark.parametrize(
    ("cells", "event"),
    [
        (["1.0", "0", "NA"], "event"),
        (["Dead", "alive ", ""], "event"),
        (["1:DECEASED", "0:LIVING", "[Not Available]"], "event"),
        (["2", "1", ""], "event=2"),
    ],
)
def test_events_are_read_as_people_write_them(parse, cells, event):
    found = parse({"time": ["1,5", "2", "n/a"], "event": cells}, survival=f"time, {event}")
    np.testing.assert_array_equal(found.survival[0].values, [[1.5, 1], [2, 0], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"strata": ["stag"]}, "stag"),
        ({"score_column": "stage"}, "'II' is no number"),
        ({"covariates": "stage"}, "fewer than two different"),
        ({"site_column": "lab"}, "no column 'lab'"),
        ({"survival": ["time"]}, "TIME,EVENT"),
        ({"survival": ["time,status"]}, "status=VALUE"),
        ({"survival": ["time,status=3"]}, "never '3'"),
        ({"survival": ["time,censored"]}, "may mean censored"),
        ({"survival": ["time,status=2"], "patients": "aab"}, "patient a disagree"),
    ],
)
def test_a_column_that_could_mislead_is_refused(parse, options, cause):
    columns = {"stage": ["II"] * 3, "time": [1, 2, 3], "status": [1, 2, 2], "censored": [0, 1, 1]}
    with pytest.raises(BraffastError, match=cause):
        parse(columns, **options)


def test_spellings_of_a_value_are_one_and_site_is_found_unasked(parse):
    found = parse({"Site": ["Brno", " brno", "?"]})
    assert found.site.values == ["Brno", "Brno", None]
    assert parse({"Site": ["left", "right", "left"]}, site_column=None).site is None


def test_a_stratum_counts_patients_and_equals_r():
    calls = np.repeat([1, -1, 1, -1, 1], [50, 9, 11, 221, 4])
    values = ["MSI"] * 59 + ["MSS"] * 232 + [None] * 4
    patients = [f"P{index}" for index in range(len(calls))]
    slides = held_out([*(calls > 0)] * 2, [*calls] * 2, patients * 2)
    result = clinical.stratum(slides, Column("msi", values + [None] * len(values)), 0)
    assert (result["unit"], result["count"], result["dropped"]) == ("patient", 291, 4)
    assert result["against_calls"]["statistic"] == pytest.approx(176.9233104)


def test_a_column_that_differs_within_patients_counts_slides_and_allows_for_them():
    calls = np.repeat([1, 1, 1, -1, 1, -1, -1, -1], 20)
    values = ["new"] + ["old"] * 79 + ["new"] * 80
    slides = held_out(calls > 0, calls, [*np.repeat(list("abcdefgh"), 20)])
    result = clinical.stratum(slides, Column("scanner", values), 0)
    assert result["unit"] == "slide"
    assert result["against_calls"]["p"] < 1e-8
    # Six patients agree and two do not: χ² is about (6 - 2)² / 8.
    assert result["against_calls"]["p_by_patient"] == pytest.approx(0.157, abs=0.01)


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([*range(50, 80)], ["≤ 64.5", "> 64.5"]),
        ([*range(1, 9), *[100] * 22], ["≤ 8", "> 8"]),
        ([10, 2, 1] * 10, ["1", "2", "10"]),
        ([*"abcdefghijklmno"] + ["o"] * 15, [*"abcdefghij", "o", "4 other values"]),
    ],
)
def test_numbers_and_many_values_are_grouped(values, levels):
    column = Column("x", values, numeric=isinstance(values[0], int))
    result = clinical.stratum(held_out([0, 1] * 15, [-1, 1] * 15), column, 0)
    assert [level["level"] for level in result["levels"]] == levels
    assert sum(level["count"] for level in result["levels"]) == 30


def test_a_result_that_rests_on_another_marker_vanishes_within_it():
    random, msi = np.random.default_rng(0), np.arange(300) < 80
    braf, noise = random.random(300) < np.where(msi, 0.6, 0.06), random.normal(size=300)
    column = Column("MSI", np.where(msi, "MSI", "MSS").tolist())
    found = clinical.stratum(held_out(braf, 2 * msi + noise), column, 0)
    assert (found["levels"][1]["vanishes"], found["within"]["vanishes"]) == (True, True)
    assert found["levels"][1]["auc"] == pytest.approx(roc_auc_score(braf[~msi], noise[~msi]))
    found = clinical.stratum(held_out(braf, 2 * braf + noise), column, 0)
    assert not any(each["vanishes"] for each in (*found["levels"], found["within"]))


def test_one_missed_positive_is_no_vanished_result():
    labels, scores = np.arange(200) < 50, np.append(-999, -np.arange(199))
    column = Column("x", ["b", *["a"] * 149, *["b"] * 50])
    level = clinical.stratum(held_out(labels, scores), column, 0)["levels"][1]
    assert (level["auc"], level["vanishes"]) == (0, False)


def test_a_subgroup_that_is_poor_by_luck_seldom_raises_the_alarm():
    random, column, alarms = np.random.default_rng(0), Column("x", [*"aabbcc"] * 40), 0
    for noise in random.normal(size=(60, 240)):
        labels = np.arange(240) % 2
        found = clinical.stratum(held_out(labels, labels / 2 + noise, folds=labels), column, 0)
        alarms += any(level["vanishes"] for level in found["levels"])
    assert alarms <= 3


def test_an_outcomes_cox_model_is_adjusted_as_in_r():
    follow_up = np.column_stack([TIME, EVENT])
    columns = [Column("second", SECOND.tolist(), True), Column("arm", ["ab"[g] for g in GROUP])]
    found = held_out(follow_up, FIRST, kind="outcome", threshold=3)
    result = clinical.survival(found, FollowUp("t", "e", follow_up), columns, learnt=True)
    image, (second, arm) = result["adjusted"]["image"], result["adjusted"]["terms"]
    assert (image["hazard_ratio"], image["p"]) == pytest.approx(
        (0.8021016525 ** FIRST.std(), 0.2382932282)
    )
    assert second["cox"]["hazard_ratio"] == pytest.approx(1.26361962)
    assert (arm["level"], arm["cox"]["hazard_ratio"]) == ("b", pytest.approx(4.472082015))


def test_survival_counts_each_patient_once_and_equals_r():
    patients = [f"P{index}" for index in range(29)] * 2
    scores = [group - 0.5 for group in [*GROUP, 0, 1]] * 2
    slides = held_out([0] * 29 + [1] * 29, scores, patients)
    values = np.array([[*TIME, None, None] * 2, [*EVENT, None, None] * 2], float).T
    result = clinical.survival(slides, FollowUp("t", "e", values), [])
    assert (result["count"], result["dropped"]) == (27, 2)
    assert result["cox"]["hazard_ratio"] == pytest.approx(2.970656851)
    assert result["log_rank"]["p"] == pytest.approx(0.02547571106)


def test_the_molecular_score_is_correlated_by_rank():
    result = clinical.molecular_score(
        held_out([0, 0, 1, 1, 1], [1, 2, 3, 4, 5]), Column("x", [0.1, 5, 1, 90, None])
    )
    assert (result["spearman"], result["dropped"]) == (pytest.approx(0.8), 1)


def test_the_molecular_scores_p_allows_for_cross_validation():
    """The label is often that very score, cut in two."""
    scores, noise = np.random.default_rng(0).normal(size=(2, 60))
    marker = scores + noise
    fixed, pooled = (
        clinical.molecular_score(held_out(marker > 0, scores, folds=folds), Column("x", [*marker]))
        for folds in (None, np.arange(60) % 3)
    )
    assert fixed["p"] == pytest.approx(spearmanr(scores, marker).pvalue)
    assert pooled["p"] > 2 * fixed["p"]


@pytest.mark.filterwarnings("error")
@given(
    st.lists(
        st.tuples(
            st.booleans(),
            st.integers(-1, 1),
            st.sampled_from("abcd"),
            st.none() | st.integers(0, 2),
        ),
        min_size=1,
        max_size=7,
    )
)
def test_thin_data_gives_a_result_or_a_sentence_and_never_nan(rows):
    labels, scores, patients, values = zip(*rows, strict=True)
    slides, numbers = held_out(labels, scores, patients), Column("x", list(values))
    texts = Column("x", [None if value is None else str(value) for value in values])
    follow_up = FollowUp("t", "e", np.array([values, labels], float).T)
    for result, key in (
        (clinical.stratum(slides, texts, 0), "against_calls"),
        (clinical.molecular_score(slides, numbers), "spearman"),
        (clinical.survival(slides, follow_up, [texts]), "cox"),
    ):
        result = json.loads(json.dumps(result, allow_nan=False))
        assert (result[key] is None) == bool(result["note"])
