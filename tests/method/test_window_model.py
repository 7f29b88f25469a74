"""The window model: its fit against scikit-learn's, its evidence, and each kind of target."""

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

import braffast as bf
from braffast import stats
from braffast.model.head import Head
from braffast.model.target import Target
from braffast.training.windows import ridge
from braffast.training.windows.sampling import Windows
from tests.artefacts import cover, paint
from tests.method.synthetic import SMALL_PAPER, mixture, mosaic, write_cohort

MPP = 1.82
BINARY = Target("label", "binary", ("no", "yes"))


def test_the_fit_is_a_ridge_in_which_classes_and_patients_weigh_equally(monkeypatch):
    monkeypatch.setattr(ridge, "_WINDOW_LOSS", 1)
    random = np.random.default_rng(0)
    patients = np.array([0, 0, 0, 1, 2, 3, 3, 4, 5, 6])
    labels, slide = (
        (patients < 2).astype(float),
        np.repeat(np.arange(10), random.integers(1, 9, 10)),
    )
    values = (random.normal(size=(len(slide), 5)) + labels[slide, None]).astype(np.float32)
    fullness = random.uniform(0.25, 1, len(slide))
    windows, features = Windows(values, fullness, slide), ridge.Features(values, np.eye(5))
    slopes, intercept, _ = ridge.fit_target(features, windows, BINARY, labels, patients, None, 0.7)

    weights = (
        fullness / np.bincount(slide, fullness)[slide] / np.bincount(patients)[patients[slide]]
    )
    weights /= np.where(labels[slide], 2 * 2, 2 * 5)
    theirs = Ridge(0.7 / 7).fit(values, labels[slide], weights).predict(values) - 0.5
    theirs /= np.sqrt(np.average(theirs**2, weights=weights))
    assert_allclose(values @ slopes[:, 0] + intercept, theirs, atol=1e-4)


def test_an_outcome_is_regressed_on_its_martingale_residuals():
    follow_up = np.array([[1, 1], [2, 0], [3, 1], [3, 1], [5, 0]], float)
    # The hazard is 1/5 at time 1, and 2/3 more at time 3.
    expected = [4 / 5, -1 / 5, 2 / 15, 2 / 15, -13 / 15]
    assert_allclose(ridge.responses(Target("t", "outcome"), follow_up)[:, 0], expected)


def test_each_link_by_hand():
    binary = Head(BINARY, 2.0, (-np.log(3),))
    assert binary.threshold_probability == pytest.approx(0.25)
    assert (binary.call([0.1]).label, binary.call([-0.1]).label) == ("yes", "no")
    several = Head(Target("c", "classes", ("a", "b", "c")), np.log(2), (0.0, 0.0, 0.0)).call(
        [0, 2, 1]
    )
    assert (several.label, several.score) == ("b", 2)
    assert_allclose(several.probabilities, np.array([1, 4, 2]) / 7)
    assert Head(Target("n", "number"), 3.0, (10.0,)).call([0.5]).label == "11.5"
    risk = Head(Target("t", "outcome"), np.log(2), (0.0,)).call([2])
    assert (risk.label, risk.value) == ("high risk", pytest.approx(4))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Every kind of target follows the share of solid tumour, and some values are missing."""
    random = np.random.default_rng(0)
    shares = random.permutation(np.linspace(0.05, 0.95, 60))
    times = random.exponential(np.exp(-5 * shares))
    columns = {
        "label": np.where(np.arange(60) % 7, np.where(shares > 0.5, "yes", "no"), ""),
        "grade": np.array(["low", "middle", "high"])[(shares * 3).astype(int)],
        "percent": np.where(np.arange(60) % 5, (100 * shares).astype(str), ""),
        "time": np.minimum(times, 0.5),
        "died": (times < 0.5).astype(int),
    }
    images = [mixture(share, random, 9) for share in shares]
    paths = write_cohort(tmp_path_factory.mktemp("study"), images, np.arange(60) % 2).slides
    kinds = {"label": "label", "classes": "grade", "number": "percent", "outcome": "time,died"}
    return bf.Cohort(paths, None, range(60), columns=columns, mpp=MPP, **kinds)


@pytest.fixture(scope="module")
def model(study, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "all.model"
    bf.train(study.subset(np.arange(40))).save(path)
    return bf.load_model(path)


def test_every_kind_of_target_is_learnt_in_one_model(study, model):
    found = [model.predict(path, mpp=MPP).targets for path in study.slides[40:]]
    for target, truth, least in zip(
        study.targets, study.truths, (0.95, 0.9, 0.9, 0.7), strict=True
    ):
        known = np.isfinite(truth[40:].reshape(20, -1)).all(1)
        scores = np.array([each[target.name].scores for each in found])
        assert stats.measure(target.kind, truth[40:][known], scores[known]).value > least
    errors = np.array([each["percent"].value for each in found]) - study.truths[2][40:]
    assert np.nanmean(np.abs(errors)) < 10


def test_a_window_score_is_a_bounded_function_of_its_values(study, model):
    described = bf.describe_slide(study.slides[50], mpp=MPP)
    space, scorer = model.space, model.scorer
    points = (np.vstack(list(described.each_features())) - space.centre) @ space.whitening
    features = np.hstack([points, np.exp(-cdist(points, space.codewords, "sqeuclidean"))])
    expected = np.clip(features @ scorer.coefficients[:, 0] + scorer.intercepts[0], -2, 2)
    assert_allclose(model.predict_stored(described).evidence.scores, expected, atol=1e-3)


def test_a_model_holds_no_training_window(study, model):
    slides = [bf.describe_slide(path, mpp=MPP) for path in study.slides[:40]]
    points = model.space.whiten(np.vstack([next(each.each_features()) for each in slides]))
    assert cdist(points, model.space.codewords).min() > 0.1


@pytest.fixture(scope="module")
def section():
    return mixture(0.85, np.random.default_rng(1), 24)


@pytest.fixture(scope="module", params=["default", "paper"])
def either(request, study, model):
    return model if request.param == "default" else bf.train(study.only("label"), SMALL_PAPER)


@pytest.mark.parametrize("kind", ["blur", "black ink", "violet ink", "fold", "glass"])
def test_an_artefact_is_left_out_and_the_score_is_the_mean_of_the_rest(either, section, kind):
    outline = shapely.box(0, 0, *section.shape[:2])
    clean = either.predict(section, outline, MPP)
    painted = paint(section, kind, 0.2, np.random.default_rng(2))[0]
    found = either.predict(painted, outline, MPP)
    assert (found.label, clean.label, clean.usable) == ("yes", "yes", pytest.approx(1, abs=0.05))
    assert found.probability == pytest.approx(clean.probability, abs=0.05)
    assert 0.4 < found.usable < 0.87
    assert found.usable + sum(found.lost.values()) == pytest.approx(1)
    for each in found.targets.values():
        evidence = each.evidence
        assert each.score == np.average(evidence.scores, weights=evidence.weights)
        assert ((evidence.weights == 0) == (evidence.left_out != "")).all()
        assert evidence.boxes.shape == (len(evidence.scores), 4)


def test_a_mostly_blurred_section_gets_the_shares_that_it_lost(model, section):
    mask = np.zeros(section.shape[:2], bool)
    mask[:, 128:] = True
    found = model.predict(cover(section, mask, "blur", np.random.default_rng(0), 3), mpp=MPP)
    assert found.label == "" and np.isfinite(found.score)
    assert found.lost["blur"] == pytest.approx(5 / 6, abs=0.05)
    assert f"{found.lost['blur']:.0%} blur" in found.reason
    blurred = found.evidence.left_out == "blur"
    assert (blurred == (found.evidence.boxes[:, 1] >= 128)).all()


def test_tissue_that_all_patients_have_does_not_dilute_the_rest(tmp_path):
    random, labels = np.random.default_rng(0), np.arange(24) % 2

    def section(label, share):
        telling = random.permutation(16).reshape(4, 4) < 16 * share
        return mosaic(telling * (1 + label), 128, random)

    images = [section(label, random.uniform(0.1, 0.5)) for label in labels]
    model = bf.train(write_cohort(tmp_path, images, labels))
    for label in (0, 1):
        found = model.predict(section(label, 1 / 8), mpp=MPP)
        assert found.positive == label
        # An eighth of the tissue has at least a quarter of the say.
        assert np.sort(found.evidence.weights)[-2:].sum() > found.evidence.weights.sum() / 4


def test_probabilities_are_of_patients_however_many_slides_each_has(tmp_path):
    random = np.random.default_rng(0)
    patients = np.r_[np.repeat(np.arange(6), 6), np.arange(6, 30)]
    images = [mixture(0.5, random, 4) for _ in patients]
    head = bf.train(write_cohort(tmp_path, images, patients < 6, patients)).heads[0]
    assert head.counts == (24, 6)
    assert head.threshold_probability == pytest.approx(6 / 30, abs=0.1)


def test_blank_slides_stop_training_unless_they_are_skipped(tmp_path, capsys):
    random, labels = np.random.default_rng(0), np.arange(10) % 2
    images = [mixture(0.2 + 0.6 * label, random, 4) for label in labels]
    images[:2] = np.full((2, 128, 128, 3), 244, np.uint8)
    cohort = write_cohort(tmp_path, images, labels)
    with pytest.raises(bf.BraffastError, match="--skip-bad-slides"):
        bf.train(cohort)
    assert bf.train(cohort, skip_bad_slides=True).heads[0].counts == (4, 4)
    assert capsys.readouterr().err.count("no tissue") == 2
