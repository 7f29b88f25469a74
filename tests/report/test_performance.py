import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, brier_score_loss

from braffast.learn import stats
from braffast.learn.performance import per_fold, performance, permutation_test
from tests.report.cases import slide_cases


def test_the_papers_confusion_matrix_gives_its_rates():
    labels = [1] * 59 + [0] * 232
    scores = [1] * 50 + [-1] * 9 + [1] * 11 + [-1] * 221
    result = performance(slide_cases(labels, scores).counted(), 0)
    for rate, interval in {
        "sensitivity": [0.733, 0.920],
        "specificity": [0.917, 0.974],
        "accuracy": [0.896, 0.956],
    }.items():
        assert result[rate]["interval"] == pytest.approx(interval, abs=1e-3)
    assert (result["ppv"]["value"], result["npv"]["value"]) == (50 / 61, 221 / 230)
    assert (result["tests_saved"]["count"], result["positives_missed"]["count"]) == (230, 9)


def test_a_patient_is_called_by_their_mean_score_against_the_threshold():
    cases = slide_cases([1, 1, 1, 0, 0], [4, 0, 0, 0.5, 1], "aaabb", threshold=1).counted()
    assert (cases.unit, cases.calls.tolist()) == ("patient", [True, False])


def test_one_patient_with_both_labels_makes_the_whole_cohort_count_slides():
    result = performance(slide_cases([1, 0, 1, 1, 0], [1, -1, 2, -2, 0], "aabbc").counted(), 0)
    assert (result["auc_unit"], result["auc"]) == ("slide", pytest.approx(4 / 6))


def test_alike_slides_of_one_patient_do_not_narrow_a_rates_interval():
    found = np.repeat([1, 1, 1, -1] * 5, 10)
    patients = [*np.repeat(np.arange(20), 10).astype(str), "0"]
    result = performance(slide_cases([1] * 200 + [0], [*found, -1], patients).counted(), 0)
    assert result["sensitivity"]["total"] == 200
    assert result["sensitivity"]["interval"] == pytest.approx(
        stats.proportion_interval(15, 20), abs=0.01
    )


def test_a_flagged_slide_is_scored_but_saves_no_test():
    result = performance(slide_cases([1, 1, 0, 0], [1, -1, -1, -2], flagged=[0, 1, 0, 0]), 0)
    assert result["sensitivity"]["value"] == 0.5
    assert (result["tests_saved"]["count"], result["positives_missed"]["count"]) == (2, 0)


def test_precision_and_brier_equal_scikit_learn():
    random = np.random.default_rng(0)
    labels = random.random(90) < 0.3
    cases = slide_cases(labels, np.round(labels + random.normal(size=90), 1))
    result = performance(cases, 0)
    assert result["average_precision"] == pytest.approx(
        average_precision_score(labels, cases.scores)
    )
    assert result["brier"] == pytest.approx(brier_score_loss(labels, cases.probabilities))
    assert result["brier_of_base_rate"] == pytest.approx(
        brier_score_loss(labels, np.full(90, labels.mean()))
    )
    assert sum(group["total"] for group in result["calibration"]) == 90


def test_equal_scores_and_no_positive_call_give_no_nan():
    cases = slide_cases([1, 0, 0], [-1, -1, -1])
    result = json.loads(json.dumps(performance(cases, 0), allow_nan=False))
    assert (result["auc"], result["ppv"]["value"]) == (0.5, None)
    assert per_fold(cases.subset(~cases.labels), {"1": 30}, 0)[0]["auc"] is None


def test_the_permutation_p_value_counts_ties_and_the_true_run():
    slides = slide_cases([1, 1, 0, 0], [2, 1, -1, -2])
    scores = np.array([2, 1, -1, -2])
    runs = [(np.array(labels), scores) for labels in ([1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 1, 1])]
    assert permutation_test(slides, runs) == {"aucs": [1, 0.75, 0], "as_good": 1, "p": 0.5}
