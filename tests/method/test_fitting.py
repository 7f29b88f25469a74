"""Each fitted step against scikit-learn's own, or a case solved by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.calibration import _sigmoid_calibration
from sklearn.cluster import KMeans
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import braffast as bf
from braffast.model.target import Target
from braffast.training.calibration import fit_logistic, screening_threshold
from braffast.training.folds import strata_of, stratified_folds
from braffast.training.kmeans import fit_codebook, lloyd
from braffast.training.svm import RfeSvm, rank_features
from tests.method.synthetic import SMALL_PAPER, overlapping_cohort


def table(rows=60, columns=12):
    random = np.random.default_rng(0)
    labels = (np.arange(rows) % 3 == 0).astype(int)
    return scale(
        random.normal(size=(rows, columns)) + np.outer(labels, np.arange(columns) / 20)
    ), labels


@pytest.mark.parametrize("steps", [1, 3, 100])
def test_lloyd_equals_scikit_learn(steps):
    random = np.random.default_rng(0)
    points, weights = random.random((500, 7), np.float32), random.random(500)
    theirs = KMeans(9, init=points[:9], n_init=1, max_iter=steps, tol=0).fit(
        points, sample_weight=weights
    )
    assert_allclose(lloyd(points, weights, points[:9], steps), theirs.cluster_centers_, atol=1e-5)


def test_more_codewords_than_points_leaves_each_point_its_own():
    points = np.array([[0, 0], [5, 5], [5, 5]], np.float32)
    codebook = fit_codebook(points, np.ones(3), 8, 10, np.random.default_rng(0))
    assert codebook.shape == (8, 2)
    assert_array_equal(codebook[bf.assign(points, codebook)], points)


def test_ranking_equals_scikit_learn_where_a_tenth_is_one_feature():
    values, labels = table()
    theirs = RFE(SVC(kernel="linear", class_weight="balanced"), n_features_to_select=1).fit(
        values, labels
    )
    assert_array_equal(rank_features(values, labels, 1), np.argsort(theirs.ranking_))


def test_the_search_finds_the_best_inner_auc():
    values, labels = table()
    ours = RfeSvm.from_recipe("paper").set_params(feature_counts=()).fit(values, labels)
    grid = {"C": ours.costs, "gamma": np.array(ours.gammas) / values.shape[1]}
    split = PredefinedSplit(stratified_folds(labels, np.arange(len(labels)), 5, 0))
    theirs = GridSearchCV(SVC(class_weight="balanced"), grid, scoring="roc_auc", cv=split).fit(
        values, labels
    )
    chosen = theirs.cv_results_["params"].index({"C": ours.C_, "gamma": ours.gamma_})
    assert theirs.cv_results_["mean_test_score"][chosen] == pytest.approx(theirs.best_score_)
    assert np.ptp(theirs.cv_results_["mean_test_score"]) > 0.05


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return overlapping_cohort(tmp_path_factory.mktemp("cohort"), 30)


def paper_vector(path, model):
    """Steps 6 and 7 by brute force, on a slide of 2 × 2 whole windows."""
    found = bf.describe_slide(path, mpp=1.82, recipe="paper")
    codes = cdist(next(found.each_features()), model.codebooks.patch_codebook).argmin(1)
    windows = codes.reshape(2, 3, 2, 3).swapaxes(1, 2).reshape(4, 9)
    frequencies = np.array(
        [np.bincount(window, minlength=16) / 9 for window in windows], np.float32
    )
    return (
        np.bincount(cdist(frequencies, model.codebooks.window_codebook).argmin(1), minlength=32) / 4
    )


def test_a_saved_model_scores_as_scikit_learn_does(cohort, tmp_path):
    recipe = SMALL_PAPER.changed(costs=[2])
    bf.train(cohort.subset(np.arange(21)), recipe).save(tmp_path / "m")
    model = bf.load_model(tmp_path / "m")
    vectors = np.array([paper_vector(path, model) for path in cohort.slides])
    used = vectors[:, model.codebooks.svm.selected]
    used = (used - used[:21].mean(0)) / used[:21].std(0)
    theirs = SVC(C=2, gamma=model.codebooks.svm.gamma, class_weight="balanced").fit(
        used[:21], cohort.labels[:21]
    )
    scores = [model.predict(path, mpp=1.82).score for path in cohort.slides]
    assert_allclose(scores, theirs.decision_function(used), atol=1e-6)

    for word in model.codebooks.svm.selected:
        slope = (
            LogisticRegression(C=1e4, tol=1e-9).fit(vectors[:21, [word]], cohort.labels[:21]).coef_
        )
        assert model.codeword_signs[word] == np.sign(slope.round(4))
    assert not np.delete(model.codeword_signs, model.codebooks.svm.selected).any()


def test_the_sigmoid_is_platts():
    values, labels = table()
    slope, intercept = _sigmoid_calibration(values[:, -1], labels)
    found = fit_logistic(values[:, -1:], labels, 2)
    assert np.hstack(found) == pytest.approx([-slope, -intercept], abs=1e-3)
    assert np.hstack(fit_logistic(-values[:, -1:], labels, 2)) == pytest.approx([0, np.log(0.5)])


def test_the_threshold_leaves_out_the_share_asked_for():
    scores, labels = np.r_[np.arange(19.0), -5], np.r_[np.ones(19), 0]
    # 19 positives make 20 gaps; below the second lowest lie two of them.
    assert screening_threshold(scores, labels, 0.9) == pytest.approx(1)
    assert screening_threshold(scores, labels, 1) < 0


PATIENTS = st.lists(
    st.tuples(st.integers(0, 9), st.integers(0, 9)).filter(any), min_size=2, max_size=30
)


def slides_of(counts):
    labels = np.concatenate([[0] * negative + [1] * positive for negative, positive in counts])
    return labels.astype(int), np.repeat(np.arange(len(counts)), np.sum(counts, axis=1))


@given(PATIENTS, st.integers(2, 10), st.integers(0, 9))
def test_folds_keep_patients_whole_and_spread_each_class(counts, folds, seed):
    labels, patients = slides_of(counts)
    fold = stratified_folds(labels, patients, folds, seed)
    assert len(set(zip(patients, fold, strict=True))) == len(counts)
    for label in (0, 1):
        members = dict(zip(patients[labels == label], fold[labels == label], strict=True))
        assert np.ptp(np.bincount(list(members.values()), minlength=folds)) <= 1


def test_folds_spread_the_rarest_class_of_several_targets():
    random = np.random.default_rng(0)
    truths = [(random.random(200) < share).astype(float) for share in (0.5, 0.08, 0.3, 0.4)]
    targets = [Target(str(index), "binary", ("no", "yes")) for index in range(4)]
    fold = stratified_folds(strata_of(targets, truths), np.arange(200), 10, 0)
    assert np.ptp(np.bincount(fold, truths[1])) <= 1
    assert np.ptp(np.bincount(fold)) <= 1


def test_a_tenth_of_the_features_go_at_each_step():
    values, labels = table(columns=40)
    left = np.arange(40)
    for count in (36, 33, 30):
        step = RFE(
            SVC(kernel="linear", class_weight="balanced"), n_features_to_select=count, step=40
        )
        left = left[step.fit(values[:, left], labels).support_]
    assert sorted(rank_features(values, labels, 30)[:30]) == left.tolist()


@pytest.mark.parametrize(("known", "sensitivity"), [(5, 0.95), (8, 0.99), (30, 0.9)])
def test_few_positives_still_give_the_sensitivity_asked_for(known, sensitivity):
    scores = np.random.default_rng(0).normal(size=(2000, known + 1))
    found = [row[0] > screening_threshold(row[1:], np.ones(known), sensitivity) for row in scores]
    assert np.mean(found) == pytest.approx(sensitivity, abs=0.02)


def test_descriptors_of_another_recipe_are_refused(cohort):
    model = bf.train(cohort)
    for recipe in ("paper", model.recipe.changed(mpp=3.64)):
        with pytest.raises(bf.BraffastError, match="one recipe"):
            model.predict_stored(bf.describe_slide(cohort.slides[0], mpp=1.82, recipe=recipe))
