import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from braffast.evaluation.columns import Column
from braffast.evaluation.covariates import added_value, confounder
from tests.report.cases import TARGETS, as_scores, held_out, random_truths

FOLDS = np.arange(200) % 4


def added(kind, truths, image, columns, inner=None):
    scores = as_scores(kind, image)
    inner = {str(fold): scores if inner is None else inner for fold in range(4)}
    return added_value(held_out(truths, scores, kind=kind, folds=FOLDS), columns, inner, 0)


@pytest.mark.parametrize("kind", TARGETS)
def test_the_image_adds_only_what_the_columns_lack(kind):
    random = np.random.default_rng(0)
    age, unseen, noise = random.normal(size=(3, 200))
    truths = random_truths(kind, age + 1.5 * unseen, random)
    columns = [Column("age", [None, *age[1:]], numeric=True), Column("sex", [*"fm"] * 100)]
    new, echo = (added(kind, truths, image, columns) for image in (unseen, age + noise / 2))
    assert new["gain"]["value"] > 0.1
    assert new["gain"]["p"] < 0.01
    assert echo["image"]["p"] < 0.05
    assert echo["gain"]["interval"][0] < 0
    assert (echo["count"], echo["incomplete"]) == (200, 1)


def test_the_columns_alone_equal_scikit_learn_in_the_same_folds():
    random = np.random.default_rng(0)
    table = random.normal(size=(200, 2))
    labels, expected = random_truths("binary", table.sum(axis=1), random), np.zeros(200)
    for test in (fold == FOLDS for fold in range(4)):
        scaled = (table - table[~test].mean(0)) / table[~test].std(0)
        expected[test] = (
            scaled[test] @ LogisticRegression().fit(scaled[~test], labels[~test]).coef_[0]
        )
    columns = [Column(name, each.tolist(), True) for name, each in zip("ab", table.T, strict=True)]
    found = added("binary", labels, np.zeros(200), columns)
    assert found["clinical"]["value"] == pytest.approx(roc_auc_score(labels, expected), abs=1e-3)


def test_the_images_weight_is_learnt_from_inner_scores_and_not_from_other_folds():
    random = np.random.default_rng(0)
    signal = random.normal(size=200)
    labels, columns = random_truths("binary", 2 * signal, random), [Column("sex", [*"fm"] * 100)]
    turned = added("binary", labels, signal, columns, inner=-signal[:, None])
    assert turned["image"]["value"] > 0.8 > 0.2 > turned["combined"]["value"]


def test_beating_columns_that_rank_below_chance_is_no_gain():
    """The column points one way in half the folds, and the other way in the rest."""
    random = np.random.default_rng(0)
    signal, noise = random.normal(size=(2, 200))
    labels = random_truths("binary", signal, random)
    columns = [Column("age", np.where(FOLDS % 2, signal, -signal).tolist(), numeric=True)]
    useless, useful = (added("binary", labels, image, columns) for image in (noise, signal))
    assert useless["clinical"]["value"] < 0.4
    assert useless["gain"]["p"] > 0.5
    assert useful["gain"]["value"] == pytest.approx(useful["combined"]["value"] - 0.5)


def test_a_model_that_only_knows_the_site_is_shown_up():
    labels = np.repeat([1, 0, 1, 0], [80, 20, 20, 80])
    found = held_out(labels, [1] * 100 + [-1] * 100, folds=FOLDS)
    result = confounder(found, Column("site", ["A"] * 100 + ["B"] * 100), 0, same_folds=True)
    assert (result["value"], result["within"]["value"]) == (pytest.approx(0.8), 0.5)
    assert (result["suspect"], result["within"]["vanishes"]) == (True, True)


def test_many_small_sites_are_no_evidence():
    """Ranked by their own rates, as an in-sample check would, they give an AUC over 0.8."""
    random = np.random.default_rng(0)
    found, sites = held_out(random.random(200) < 0.3, np.zeros(200)), np.arange(200) // 3
    result = confounder(found, Column("site", sites.astype(str).tolist()), 0, same_folds=False)
    assert result["interval"][0] < 0.5 < result["interval"][1]
    assert not result["suspect"]
