import json

import numpy as np
import pytest
from sklearn import metrics

from braffast import stats
from braffast.evaluation.design import shuffled
from braffast.evaluation.performance import per_fold, performance, permutation_test
from tests.report.cases import held_out


def test_the_papers_confusion_matrix_gives_its_rates():
    labels = [1] * 59 + [0] * 232
    scores = [1] * 50 + [-1] * 9 + [1] * 11 + [-1] * 221
    result = performance(held_out(labels, scores).counted)
    for rate, interval in {
        "sensitivity": [0.733, 0.920],
        "specificity": [0.917, 0.974],
        "accuracy": [0.896, 0.956],
    }.items():
        assert result[rate]["interval"] == pytest.approx(interval, abs=1e-3)
    assert (result["ppv"]["value"], result["npv"]["value"]) == (50 / 61, 221 / 230)
    assert (result["tests_saved"]["count"], result["positives_missed"]["count"]) == (230, 9)


def test_a_patient_is_called_by_their_mean_score_against_the_threshold():
    cases = held_out([1, 1, 1, 0, 0], [4, 0, 0, 0.5, 1], "aaabb", threshold=1).counted
    assert (cases.unit, cases.calls.tolist()) == ("patient", [True, False])


def test_one_patient_with_both_labels_makes_the_whole_cohort_count_slides():
    result = performance(held_out([1, 0, 1, 1, 0], [1, -1, 2, -2, 0], "aabbc").counted)
    assert (result["auc_unit"], result["auc"]) == ("slide", pytest.approx(4 / 6))


def test_alike_slides_of_one_patient_do_not_narrow_a_rates_interval():
    found = np.repeat([1, 1, 1, -1] * 5, 10)
    patients = [*np.repeat(np.arange(20), 10).astype(str), "0"]
    result = performance(held_out([1] * 200 + [0], [*found, -1], patients).counted)
    assert result["sensitivity"]["total"] == 200
    assert result["sensitivity"]["interval"] == pytest.approx(
        stats.proportion_interval(15, 20), abs=0.01
    )


def test_a_flagged_slide_is_scored_but_saves_no_test():
    result = performance(held_out([1, 1, 0, 0], [1, -1, -1, -2], flagged=[0, 1, 0, 0]).counted)
    assert result["sensitivity"]["value"] == 0.5
    assert (result["tests_saved"]["count"], result["positives_missed"]["count"]) == (2, 0)


def test_precision_and_brier_equal_scikit_learn():
    random = np.random.default_rng(0)
    labels = random.random(90) < 0.3
    cases = held_out(labels, np.round(labels + random.normal(size=90), 1)).counted
    result = performance(cases)
    assert result["average_precision"] == pytest.approx(
        metrics.average_precision_score(labels, cases.scores[:, 0])
    )
    assert result["brier"] == pytest.approx(
        metrics.brier_score_loss(labels, cases.probabilities[:, 1])
    )
    assert result["brier_of_base_rate"] == pytest.approx(
        metrics.brier_score_loss(labels, np.full(90, labels.mean()))
    )
    assert sum(group["total"] for group in result["calibration"]) == 90


def test_equal_scores_and_no_positive_call_give_no_nan():
    cases = held_out([1, 0, 0], [-1, -1, -1]).counted
    result = json.loads(json.dumps(performance(cases), allow_nan=False))
    assert (result["auc"], result["ppv"]["value"]) == (0.5, None)
    assert per_fold(cases.subset(~cases.labels), {"1": {}})[0]["auc"] is None


def test_the_permutation_p_value_counts_ties_and_the_true_run():
    slides = held_out([1, 1, 0, 0], [2, 1, -1, -2])
    found = permutation_test(slides, [1, 0.75, 0])
    assert (found["aucs"], found["as_good"], found["p"]) == ([1, 0.75, 0], 1, 0.5)


def test_a_shuffle_moves_whole_patients_within_their_site_and_leaves_gaps_alone():
    patients, sites = np.arange(40) // 2, np.arange(40) // 20
    truths = np.column_stack([patients, patients % 2]).astype(float)
    truths[1], truths[2] = np.nan, (99, 1)
    found = shuffled(truths, patients, sites, np.random.default_rng(0))
    assert np.isnan(found[:, 0]).tolist() == [False, True] + [False] * 38
    assert sorted(found[2:4, 0]) == [1, 99]
    assert (found[4::2] == found[5::2]).all()
    assert (found[4:, 0] % 2 == found[4:, 1]).all()
    assert sorted(found[20:, 0]) == truths[20:, 0].tolist() != found[20:, 0].tolist()


def test_a_patient_with_no_score_counts_in_the_middle():
    found = held_out([0, 0, 0, 1, 1, 1, 1], [1, 2, np.nan, 3, 4, np.nan, np.nan], "abfcdee")
    assert found.counted.scores[:, 0].tolist() == [1, 2, 3, 4, 2.5, 2.5]
    result = performance(found.counted)
    assert (result["count"], result["auc"]) == (6, pytest.approx(8.5 / 9))
    json.dumps(result, allow_nan=False)


def test_several_classes_equal_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=70)
    scores = random.normal(size=(70, 3)) + np.eye(3)[truth]
    result, called = performance(held_out(truth, scores, kind="classes").counted), scores.argmax(1)
    leads = scores - np.maximum(np.roll(scores, 1, axis=1), np.roll(scores, 2, axis=1))
    aucs = metrics.roc_auc_score(np.eye(3)[truth], leads, average=None)
    assert [each["value"] for each in result["by_class"]] == pytest.approx(aucs)
    assert result["value"] == pytest.approx(aucs.mean())
    assert result["confusion_matrix"] == metrics.confusion_matrix(truth, called).tolist()
    assert result["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(truth, called)
    )


def test_a_number_equals_scikit_learn():
    truth, noise = np.random.default_rng(0).normal(size=(2, 40))
    result = performance(held_out(truth, truth + noise, kind="number").counted)
    assert result["value"] == pytest.approx(np.corrcoef(truth, truth + noise)[0, 1])
    assert result["r_squared"] == pytest.approx(metrics.r2_score(truth, truth + noise))
    assert result["mean_absolute_error"] == pytest.approx(np.abs(noise).mean())


def test_cross_validation_widens_an_interval_at_chance_by_the_root_of_two():
    labels, scores = np.arange(400) % 2, np.arange(400) // 2
    fixed, pooled = (performance(held_out(labels, scores, folds=f).counted) for f in (None, labels))
    assert np.ptp(pooled["interval"]) / np.ptp(fixed["interval"]) == pytest.approx(2**0.5, rel=0.01)
