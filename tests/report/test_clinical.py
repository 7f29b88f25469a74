import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from braffast.cohort.cohort import Cohort
from braffast.errors import BraffastError
from braffast.learn import clinical
from braffast.learn.clinical_columns import Column, clinical_columns
from tests.report.cases import slide_cases
from tests.report.test_stats import EVENT, GROUP, TIME


@pytest.fixture
def parse(tmp_path):
    def parsed(columns, patients="abc", strata=(), score=None, survival=()):
        slides = [tmp_path / f"{index}.tif" for index in range(3)]
        for slide in slides:
            slide.write_text(slide.name)
        cohort = Cohort(slides, [1, 1, 0], list(patients), columns=columns)
        return clinical_columns(cohort, strata, score, survival)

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
    [(times, events)] = found.survival
    assert (times.values, events.values) == ([1.5, 2, None], [True, False, None])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"strata": ["stag"]}, "stag"),
        ({"score": "stage"}, "'II' is no number"),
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


def test_a_stratum_counts_patients_and_equals_r():
    calls = np.repeat([1, -1, 1, -1, 1], [50, 9, 11, 221, 4])
    values = ["MSI"] * 59 + ["MSS"] * 232 + [None] * 4
    patients = [f"P{index}" for index in range(len(calls))]
    slides = slide_cases([*(calls > 0)] * 2, [*calls] * 2, patients * 2)
    result = clinical.stratum(slides, Column("msi", values + [None] * len(values)), 0)
    assert (result["unit"], result["count"], result["dropped"]) == ("patient", 291, 4)
    assert result["against_calls"]["statistic"] == pytest.approx(176.9233104)


def test_a_column_that_differs_within_patients_counts_slides_and_allows_for_them():
    calls = np.repeat([1, 1, 1, -1, 1, -1, -1, -1], 20)
    values = ["new"] + ["old"] * 79 + ["new"] * 80
    slides = slide_cases(calls > 0, calls, [*np.repeat(list("abcdefgh"), 20)])
    result = clinical.stratum(slides, Column("scanner", values), 0)
    assert result["unit"] == "slide"
    assert result["against_calls"]["p"] < 1e-8
    # Six patients agree and two do not: χ² is about (6 - 2)² / 8.
    assert result["against_calls"]["p_by_patient"] == pytest.approx(0.157, abs=0.01)


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([str(age) for age in range(50, 80)], ["≤ 64.5", "> 64.5"]),
        ([*"12345678", *["100"] * 22], ["≤ 8", "> 8"]),
        (["10", "2", "1"] * 10, ["1", "2", "10"]),
        ([*"abcdefghijklmno"] + ["o"] * 15, [*"abcdefghij", "o", "4 other values"]),
    ],
)
def test_numbers_and_many_values_are_grouped(values, levels):
    result = clinical.stratum(slide_cases([0, 1] * 15, [-1, 1] * 15), Column("x", values), 0)
    assert [level["level"] for level in result["levels"]] == levels
    assert sum(level["count"] for level in result["levels"]) == 30


def test_a_model_that_only_knows_the_site_is_shown_up():
    labels = [1] * 16 + [0] * 4 + [1] * 4 + [0] * 16
    slides = slide_cases(labels, [1] * 20 + [-1] * 20)
    result = clinical.site(slides, Column("site", ["A"] * 20 + ["B"] * 20), 0)
    assert (result["auc"], result["model_auc_within_sites"]) == (0.8, 0.5)
    assert result["p"] < 0.01


def test_sites_of_one_patient_each_are_no_evidence():
    slides = slide_cases([0, 1] * 5, range(10))
    result = clinical.site(slides, Column("site", list("abcdefghij")), 0)
    assert (result["auc"], result["auc_by_chance"], result["p"]) == (1, 1, 1)


def test_survival_counts_each_patient_once_and_equals_r():
    patients = [f"P{index}" for index in range(29)] * 2
    scores = [group - 0.5 for group in [*GROUP, 0, 1]] * 2
    slides = slide_cases([0] * 29 + [1] * 29, scores, patients)
    time, event = Column("t", [*TIME, None, -2] * 2), Column("e", [*EVENT, 1, 1] * 2)
    result = clinical.survival(slides, time, event)
    assert (result["count"], result["dropped"]) == (27, 2)
    assert result["cox"]["hazard_ratio"] == pytest.approx(2.970656851)
    assert result["log_rank"]["p"] == pytest.approx(0.02547571106)


def test_the_molecular_score_is_correlated_by_rank():
    result = clinical.molecular_score(
        slide_cases([0, 0, 1, 1, 1], [1, 2, 3, 4, 5]), Column("x", [0.1, 5, 1, 90, None])
    )
    assert (result["spearman"], result["dropped"]) == (pytest.approx(0.8), 1)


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
    slides, numbers = slide_cases(labels, scores, patients), Column("x", list(values))
    texts = Column("x", [None if value is None else str(value) for value in values])
    for result, key in (
        (clinical.stratum(slides, texts, 0), "against_calls"),
        (clinical.molecular_score(slides, numbers), "spearman"),
        (clinical.survival(slides, numbers, Column("e", list(labels))), "cox"),
    ):
        result = json.loads(json.dumps(result, allow_nan=False))
        assert (result[key] is None) == bool(result["note"])
