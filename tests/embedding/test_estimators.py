import pickle
from dataclasses import replace

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.utils import estimator_checks

import braffast as bf
from braffast.estimators import RfeSvm, SlideClassifier, TwoLevelCodebook
from braffast.training import svm
from tests.embedding.conftest import RECIPES


@pytest.fixture(scope="module", params=RECIPES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def slides(cohort, name):
    return [bf.describe_slide(path, recipe=RECIPES[name]) for path in cohort.slides]


@pytest.fixture
def pipeline(name):
    return Pipeline(
        [
            ("codebook", TwoLevelCodebook(RECIPES[name], random_state=3)),
            ("svm", RfeSvm.from_recipe(RECIPES[name], random_state=3)),
        ]
    )


def test_the_estimators_score_as_a_trained_model_does(pipeline, slides, cohort, models, name):
    wanted = [models[name].predict(path) for path in cohort.slides]
    scores = [each.score for each in wanted]
    whole = SlideClassifier(RECIPES[name], random_state=3)
    whole.fit(slides, cohort.labels, groups=cohort.patients)
    np.testing.assert_allclose(whole.decision_function(slides), scores, rtol=1e-9)
    np.testing.assert_allclose(whole.predict_proba(slides), [each.probabilities for each in wanted])
    assert whole.predict(slides).tolist() == [each.positive for each in wanted]
    if name == "paper":
        pipeline.fit(slides, cohort.labels, svm__groups=cohort.patients)
        np.testing.assert_allclose(pipeline.decision_function(slides), scores, rtol=1e-9)


def test_of_several_classes_the_called_one_has_the_highest_decision(cohort):
    slides = [bf.describe_slide(path) for path in cohort.slides]
    fitted = SlideClassifier().fit(slides, np.arange(len(slides)) % 3)
    head = replace(fitted.model_.heads[0], class_thresholds=(9.0, -9.0, 9.0))
    fitted.model_ = replace(fitted.model_, heads=(head,))
    assert set(fitted.predict(slides)) == set(fitted.decision_function(slides).argmax(1)) == {1}


def test_the_defaults_agree():
    assert bf.Recipe() == bf.load_recipe(TwoLevelCodebook().recipe) == bf.load_recipe("default")
    assert RfeSvm().get_params() == RfeSvm.from_recipe("default").get_params()


def test_clones_and_pickles_score_alike(pipeline, slides, cohort):
    labels = np.array(["wild type", "mutant"])[cohort.labels]
    scores = pipeline.fit(slides, labels).decision_function(slides)
    copy, copied_slides = pickle.loads(pickle.dumps((pipeline, slides)))
    np.testing.assert_array_equal(copy.decision_function(copied_slides), scores)
    np.testing.assert_array_equal(
        clone(pipeline).fit(slides, labels).decision_function(slides), scores
    )
    assert pipeline.score(slides, labels) > 0.9
    with pytest.raises(NotFittedError):
        clone(pipeline)["codebook"].transform(slides)


def test_transform_repeats_fit_transform_and_names_its_columns(pipeline, slides, cohort):
    codebook = pipeline["codebook"]
    vectors = codebook.fit_transform(slides, cohort.labels)
    np.testing.assert_array_equal(codebook.transform(slides[::-1]), vectors[::-1])
    assert vectors.shape == (len(slides), len(set(codebook.get_feature_names_out())))


def test_a_grid_search_sets_both_steps(pipeline, slides, cohort):
    grid = {"codebook__window": np.array([2, 4]), "svm__costs": [np.array([2.0])]}
    search = GridSearchCV(
        pipeline, grid, scoring="roc_auc", cv=StratifiedGroupKFold(2), error_score="raise"
    )
    best = search.fit(slides, cohort.labels, groups=cohort.patients).best_estimator_
    assert best["codebook"].recipe_.window == search.best_params_["codebook__window"]
    assert best["svm"].C_ == 2
    assert search.best_score_ > 0.8


def test_routed_patients_reach_the_inner_folds(pipeline, slides, cohort, monkeypatch):
    inner_folds, slides_per_patient = svm.inner_folds, []

    def watched(labels, patients, *rest):
        slides_per_patient.append(set(np.bincount(patients)))
        return inner_folds(labels, patients, *rest)

    monkeypatch.setattr(svm, "inner_folds", watched)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline["svm"].set_params(costs=(1, 8)).set_fit_request(groups=True)
        aucs = cross_val_score(
            pipeline,
            slides,
            cohort.labels,
            scoring="roc_auc",
            cv=StratifiedGroupKFold(3),
            params={"groups": cohort.patients},
            error_score="raise",
        )
    assert slides_per_patient == [{2}] * 3
    assert aucs.mean() > 0.8


def test_the_codebook_refuses_what_it_cannot_learn_from(pipeline, slides, cohort, name):
    codebook = pipeline["codebook"]
    with pytest.raises(bf.BraffastError, match="describe_slide"):
        codebook.fit(np.zeros((24, 96)), cohort.labels)
    for labels in (None, np.zeros(24), cohort.labels[1:]):
        with pytest.raises(bf.BraffastError, match="two classes"):
            codebook.fit(slides, labels)
    with pytest.raises(bf.BraffastError, match="one recipe"):
        TwoLevelCodebook("paper" if name == "default" else "default").fit(slides, cohort.labels)


@estimator_checks.parametrize_with_checks([RfeSvm((2, 5), (1, 8), (1,), folds=2)])
def test_the_svm_passes_scikit_learns_checks(estimator, check):
    check(estimator)


# The other checks feed an estimator a matrix of numbers, and this one takes slides.
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_mixin_order,
        estimator_checks.check_valid_tag_types,
        estimator_checks.check_transformers_unfitted,
    ],
)
def test_the_codebook_passes_scikit_learns_checks(check):
    check("TwoLevelCodebook", TwoLevelCodebook())
