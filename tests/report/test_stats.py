"""Expected values are the paper's, or R's (4.2.2, survival 3.5.3, pROC 1.18) from expected.R."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import fisher_exact, norm
from sklearn.metrics import roc_auc_score

from braffast import stats
from braffast.errors import BraffastError
from tests.report.cases import random_truths

TIME = [2, 3, 3, 3, 5, 5, 6, 8, 8, 8, 9, 12, 12, 15, 0, 1, 1, 2, 2, 3, 3, 5, 5, 5, 8, 9, 12]
EVENT = [0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 0, 1, 1, 1, 1, 0, 1, 1, 1, 1, 0, 1, 1, 0]
GROUP = [0] * 14 + [1] * 13
ROW = np.arange(1, 28)
FIRST, SECOND = ROW * 7 % 5 + 2 * np.array(GROUP), ROW * 11 % 7 - np.array(TIME) / 3


def close(expected):
    return pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("successes", "trials", "interval"),
    [(50, 59, [0.733, 0.920]), (54, 59, [0.812, 0.967]), (271, 291, [0.896, 0.956])],
)
def test_the_papers_intervals_follow_from_its_counts(successes, trials, interval):
    assert [round(end, 3) for end in stats.proportion_interval(successes, trials)] == interval


def test_intervals_stay_within_0_and_1():
    assert stats.proportion_interval(0, 5)[0] == 0
    assert stats.proportion_interval(5, 5)[1] == 1


@pytest.mark.parametrize(
    ("table", "statistic", "chi_p", "fisher_p"),
    [
        ([[50, 9], [11, 221]], 176.9233104, 2.276239081e-40, 5.86973972e-36),
        ([[10, 11], [12, 12]], 0, 1, 1),
        ([[20, 14], [9, 31], [17, 17]], 11.03055028, 0.004024819788, 0.003234405368),
        ([[1, 7], [6, 2]], 4.063492063, 0.0438197928, 0.04055944056),
        ([[3, 1], [0, 6], [4, 4], [1, 9]], 10.115, 0.01761346678, 0.01440781441),
        ([[4, 4], [4, 4]], 0, 1, 1),
    ],
)
def test_tables_equal_r(table, statistic, chi_p, fisher_p):
    assert stats.chi_squared(table)[1:] == close((statistic, chi_p))
    assert stats.fisher_exact(table).p == close(fisher_p)
    assert stats.fisher_exact(np.transpose(table)).p == close(fisher_p)


def test_a_simulated_fisher_test_is_near_r_and_repeats():
    table = [[3, 2, 1], [1, 4, 2], [0, 1, 5]]
    assert stats.fisher_exact(table).p == pytest.approx(0.118982153, abs=0.004)
    assert stats.fisher_exact(table) == stats.fisher_exact(table)


@given(st.lists(st.integers(1, 400), min_size=4, max_size=4))
def test_fisher_equals_scipy_on_two_by_two(counts):
    table = np.reshape(counts, (2, 2))
    assert stats.fisher_exact(table).p == pytest.approx(fisher_exact(table).pvalue, rel=1e-6)


def test_small_expected_counts_go_to_fisher_and_empty_rows_are_ignored():
    assert stats.association([[1, 7], [6, 2]]).test == "Fisher's exact test"
    assert "Yates" in stats.association([[5, 5], [0, 0], [5, 5]]).test


def test_survival_equals_r_with_tied_times():
    assert stats.log_rank(TIME, EVENT, GROUP)[1:] == close((4.991255992, 0.02547571106))
    ratio, interval, p = stats.cox(TIME, EVENT, GROUP)
    assert (ratio, *interval, p) == close((2.970656851, 1.070488349, 8.243716186, 0.03654927479))
    curve = stats.kaplan_meier(TIME[14:], EVENT[14:])
    assert curve.survival[[0, 3, 4, 7]] == close(
        [0.9230769231, 0.5192307692, 0.3461538462, 0.1153846154]
    )
    assert curve.median == 5


@pytest.mark.parametrize(
    ("events", "median"), [([1, 1, 1, 1], 3), ([1, 1, 0, 0], 2), ([1, 0, 0, 0], None)]
)
def test_medians_equal_r(events, median):
    assert stats.kaplan_meier([1, 2, 4, 7], events).median == median


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.booleans()), min_size=1, max_size=8))
def test_tiny_survival_tables_give_a_number_or_a_sentence(rows):
    for test in (stats.log_rank, stats.cox):
        try:
            assert 0 <= test(*zip(*rows, strict=True)).p <= 1
        except BraffastError as error:
            assert "event" in str(error) or "empty" in str(error)


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3)), min_size=2, max_size=30))
def test_auc_equals_scikit_learn_with_ties(rows):
    labels, scores = zip(*rows, strict=True)
    assume(len(set(labels)) == 2)
    assert stats.auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))


def test_copies_of_a_patients_slide_do_not_narrow_the_interval():
    labels = np.arange(40) % 2
    scores = labels + np.random.default_rng(0).normal(size=40)
    copies = [np.repeat(each, 9) for each in (labels, scores, np.arange(40))]
    low, high = stats.auc_interval(labels, scores)
    assert stats.auc_interval(*copies) == pytest.approx((low, high))
    assert np.ptp(stats.auc_interval(*copies[:2])) < (high - low) / 2


def test_the_interval_covers_the_true_auc():
    random, labels = np.random.default_rng(1), np.arange(80) % 2
    true_auc = 0.76025  # Φ(1 / √2), for unit normals one apart
    intervals = [
        stats.auc_interval(labels, labels + random.normal(size=80), resamples=200)
        for _ in range(100)
    ]
    assert 87 <= sum(low < true_auc < high for low, high in intervals) <= 99


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (0.5429184549, 0.08387255049)),
        ({"strata": ROW % 3}, (0.5133333333, 0.1156043658)),
        ({"patients": (ROW - 1) // 2}, (0.5429184549, 0.07443541854)),
    ],
)
def test_the_c_index_equals_r(options, expected):
    found = stats.concordance_estimate(TIME, EVENT, FIRST, **options)
    assert (found.value, found.standard_error) == close(expected)


def test_paired_tests_equal_r():
    risks = (stats.concordance_estimate(TIME, EVENT, each) for each in (FIRST, SECOND))
    value, _, p = stats.paired_test(*risks)
    assert (value, p) == close((-0.1180257511, 0.3213854829))
    first, second = (stats.auc_estimate(GROUP, each) for each in (FIRST, SECOND))
    assert (first.value, first.standard_error) == close((0.8021978022, 0.08182372694))
    _, interval, p = stats.paired_test(first, second)
    assert (*interval, p) == close((-0.1134165124, 0.4595703586, 0.2363905305))
    assert stats.paired_test(first, first) == (0, (0, 0), 1)


def test_an_adjusted_cox_model_equals_r():
    found = stats.cox_regression(TIME, EVENT, np.transpose([FIRST, SECOND, GROUP]))
    assert [(ratio, *interval, p) for ratio, interval, p in found] == [
        close((0.8021016525, 0.5559764906, 1.157183931, 0.2382932282)),
        close((1.26361962, 0.9814594795, 1.626898081, 0.06955322135)),
        close((4.472082015, 1.092808296, 18.30103013, 0.0372138553)),
    ]


@pytest.mark.parametrize("useless", [np.ones(27), 1 - np.array(EVENT)])
def test_a_column_with_no_finite_ratio_leaves_the_others_theirs(useless):
    group, other = stats.cox_regression(TIME, EVENT, np.transpose([GROUP, useless]))
    rest = slice(None) if useless.all() else useless == 0
    alone = stats.cox(*(np.array(each)[rest] for each in (TIME, EVENT, GROUP)))
    assert (group.ratio, other) == (pytest.approx(alone.ratio, rel=1e-4), None)


def test_correlations_equal_r():
    found = stats.correlation_estimate(FIRST, TIME)
    assert (found.value, *found.interval(), found.p()) == close(
        (-0.08913689411, -0.4537798549, 0.3010754812, 0.6583920422)
    )
    found = stats.correlation_estimate(FIRST, TIME, ranked=True)
    assert (found.value, found.p()) == close((-0.1240637559, 0.5375385856))
    assert stats.correlation_estimate(FIRST, TIME, strata=ROW % 3).value == close(-0.07945192758)


def test_a_correlations_standard_error_is_the_jackknifes():
    x, noise = np.random.default_rng(0).exponential(size=(2, 400))
    without = [np.corrcoef(np.delete([x, x + noise], row, 1))[0, 1] for row in range(400)]
    found = stats.correlation_estimate(x, x + noise)
    assert found.standard_error == pytest.approx(np.std(without) * 399**0.5, rel=0.05)


def test_adjusted_p_values_and_bands_equal_r():
    assert stats.holm([0.04, 0.001, 0.6, 0.03, 0.03, 0.7]) == close([0.15, 0.006, 1, 0.15, 0.15, 1])
    assert stats.survival_band(TIME[14:], EVENT[14:])[:, [0, 3, 6]].ravel() == close(
        [0.7890185759, 0.3026389152, 0.01943593, 1, 0.8908325339, 0.6849998671]
    )
    row = np.arange(1, 201)
    scores = row % 2 + norm.ppf((row * 37 % 101 + 1) / 102)
    band = stats.roc_band(row % 2, scores, [0.1, 0.3, 0.6], resamples=4000)
    assert band.ravel() == pytest.approx([0.26, 0.56, 0.81, 0.56, 0.8, 0.96], abs=0.015)


def test_the_mean_auc_of_classes_equals_scikit_learn():
    random = np.random.default_rng(0)
    classes, scores = random.integers(4, size=60), random.dirichlet([1] * 4, 60)
    expected = roc_auc_score(classes, scores, multi_class="ovr")
    assert stats.mean_auc_estimate(classes, scores).value == close(expected)


@pytest.mark.parametrize(("positives", "shift"), [(40, 0), (40, 1), (4, 0), (4, 1.5), (15, 3)])
def test_an_estimates_interval_covers_the_true_auc_even_with_few_cases(positives, shift):
    random, labels = np.random.default_rng(1), np.arange(80) < positives
    found = [
        stats.auc_estimate(labels, shift * labels + random.normal(size=80)) for _ in range(400)
    ]
    (low, high), true_auc = (
        np.transpose([each.interval() for each in found]),
        norm.cdf(shift / 2**0.5),
    )
    assert np.mean((low < true_auc) & (true_auc < high)) > 0.92
    assert [each.p() < 0.05 for each in found] == ((low > 0.5) | (high < 0.5)).tolist()


@pytest.mark.parametrize("kind", stats.MEASURES)
def test_only_widened_intervals_cover_chance_under_cross_validation(kind):
    random, covered = np.random.default_rng(0), []
    other_fold = np.arange(90)[:, None] % 10 != np.arange(90) % 10
    for features in random.normal(size=(400, 90, 40)):
        truths = random_truths(kind, np.zeros(90), random)
        wanted = -np.log(truths[:, :1] + 0.01) if kind == "outcome" else truths[:, None]
        wanted = wanted == np.arange(3) if kind == "classes" else wanted
        scores = (features @ features.T * other_fold) @ (wanted - wanted.mean(axis=0))
        found = stats.measure(kind, truths, scores)
        covered.append([low < found.chance < high for low, high in map(found.interval, (0, 1))])
    plain, widened = np.mean(covered, axis=0)
    assert plain < 0.91 < widened < 0.98


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (stats.proportion_interval, (3, 2), "not a proportion"),
        (stats.proportion_interval, (0, 0), "not a proportion"),
        (stats.auc, ([1, 1], [0, 1]), "both classes"),
        (stats.auc, ([0, 1], [0, np.nan]), "none missing"),
        (stats.auc, ([1, 2], [0, 1]), "each 0 or 1"),
        (stats.auc_interval, ([0, 1], [0, 1], ["a"]), "one patient for each"),
        (stats.concordance, ([1, 2], [0, 1], [0, 1]), "No two cases"),
        (stats.correlation_estimate, ([1, 2, 3, 4], [0.1] * 4), "nothing to correlate"),
        (stats.association, ([[3, 0], [4, 0]],), "two columns"),
        (stats.association, ([[0.5, 1], [1, 1]],), "whole numbers"),
        (stats.kaplan_meier, ([-1, 2], [1, 1]), "negative"),
        (stats.log_rank, ([1, 2], [0, 0], [0, 1]), "no events"),
        (stats.cox, ([1, 2, 3, 4], [1, 0, 1, 0], [0, 1, 0, 1]), "no finite hazard ratio"),
    ],
)
def test_what_has_no_answer_is_refused_in_words(function, arguments, cause):
    with pytest.raises(BraffastError, match=cause):
        function(*arguments)
