"""What the whole method must achieve, on synthetic cohorts."""

from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import brier_score_loss, roc_auc_score

import braffast as bf
from braffast.evaluation import cross_validation
from braffast.training.folds import stratified_folds
from tests.method.synthetic import SMALL_PAPER, mixture, mosaic, overlapping_cohort, write_cohort

BOTH = pytest.mark.parametrize("recipe", ["default", SMALL_PAPER], ids=["default", "paper"])


@pytest.fixture(scope="module")
def arranged(tmp_path_factory):
    """Half stroma and half tumour, in blocks of 15 patches or mixed patch by patch."""
    random, labels = np.random.default_rng(0), np.arange(36) % 2

    def image(blocks):
        cells = 2 if blocks else 30
        return mosaic(random.permutation(cells**2).reshape(cells, cells) % 2, 960 // cells, random)

    return write_cohort(tmp_path_factory.mktemp("arranged"), map(image, labels), labels)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_arrangement_alone_is_learned(arranged, recipe):
    model = bf.train(arranged.subset(np.arange(20)), recipe)
    scores = [model.predict(path, mpp=1.82).score for path in arranged.slides[20:]]
    assert roc_auc_score(arranged.labels[20:], scores) >= 0.9


@pytest.fixture(scope="module")
def near_copies(tmp_path_factory):
    """Three noisy copies of each of 120 patients' slides, and a store for them."""
    random, folder = np.random.default_rng(1), tmp_path_factory.mktemp("copies")
    originals = [mixture(random.random(), random, cells=3) for _ in range(120)]
    images = (
        image ^ random.integers(0, 2, image.shape, np.uint8)
        for image in originals
        for _ in range(3)
    )
    patients = np.arange(360) // 3
    return write_cohort(folder, images, patients % 2, patients), folder / "store"


def with_random_labels(cohort, seed, **changes):
    labels = np.random.default_rng(seed).permutation(np.arange(120) % 2).repeat(3)
    arguments = {"patients": cohort.patients, "mpps": cohort.mpps} | changes
    return bf.Cohort(cohort.slides, labels, **arguments)


def mean_auc(near_copies, recipe, seeds=5, **changes):
    cohort, store = near_copies
    options = {"folds": 3, "store": store, "one_slide_per_patient": True}
    aucs = []
    for seed in range(seeds):
        shuffled = with_random_labels(cohort, seed, **changes)
        aucs.append(bf.evaluate(shuffled, recipe, seed=seed, **options).auc)
    return np.mean(aucs)


@BOTH
def test_random_labels_give_chance(near_copies, recipe):
    assert mean_auc(near_copies, recipe) == pytest.approx(0.5, abs=0.05)


@BOTH
def test_that_check_fails_if_folds_ignore_patients(near_copies, recipe, monkeypatch):
    """And if the copies were not known by their looks, which alone keeps them together."""
    monkeypatch.setattr(cross_validation, "true_patients", lambda cohort: (cohort.names, []))
    assert mean_auc(near_copies, recipe, seeds=1, patients=None) > 0.6


def test_that_check_fails_if_window_codebooks_see_every_label(near_copies):
    cohort = with_random_labels(near_copies[0], 0)
    recipe = SMALL_PAPER.changed(window_words=32, feature_counts=[])
    slides = [bf.describe_slide(path, mpp=1.82, recipe=recipe) for path in cohort.slides]
    vectors = bf.estimators.TwoLevelCodebook(recipe).fit_transform(slides, cohort.labels)
    fold, scores = stratified_folds(cohort.labels, np.array(cohort.patients), 3, 0), np.zeros(360)
    for test in (fold == each for each in range(3)):
        fitted = bf.estimators.RfeSvm.from_recipe(recipe).fit(vectors[~test], cohort.labels[~test])
        scores[test] = fitted.decision_function(vectors[test])
    assert roc_auc_score(cohort.labels, scores) > 0.6


@pytest.fixture(scope="module")
def overlapping(tmp_path_factory):
    return overlapping_cohort(tmp_path_factory.mktemp("overlapping"), 150)


@BOTH
def test_thresholds_and_probabilities_hold_on_unseen_slides(overlapping, recipe):
    found, labels = bf.evaluate(overlapping, recipe, 4, sensitivity=0.85), overlapping.labels
    calls = np.array([each.positive for each in found.predictions])
    probabilities = found.probabilities
    assert 0.7 < roc_auc_score(labels, probabilities) < 0.98
    assert calls[labels == 1].mean() == pytest.approx(0.85, abs=0.1)
    assert brier_score_loss(labels, probabilities) < labels.var()


@BOTH
def test_threads_change_no_number(overlapping, recipe):
    cohort = overlapping.subset(np.arange(36))
    one, many, other = (
        bf.evaluate(cohort, recipe, 3, seed, threads=threads)
        for seed, threads in [(4, 1), (4, 5), (5, 1)]
    )
    assert_array_equal(one.probabilities, many.probabilities)
    assert_array_equal(one.scores, many.scores)
    assert one.metrics["auc_interval"] == many.metrics["auc_interval"]
    assert not np.array_equal(one.scores, other.scores)


def test_shuffled_labels_score_worse_than_true_ones(overlapping):
    cohort = overlapping.subset(np.arange(60))
    found = bf.evaluate(cohort, folds=3, permutations=4)
    assert len(found.metrics["permutations"]["aucs"]) == 4
    assert max(found.metrics["permutations"]["aucs"]) < found.auc


def with_sites(cohort, sites, patients=None):
    return bf.Cohort(
        cohort.slides,
        cohort.labels,
        patients or cohort.patients,
        mpps=cohort.mpps,
        columns={"site": sites},
    )


def test_a_held_out_site_is_scored_by_a_model_of_the_others(overlapping):
    cohort = with_sites(overlapping.subset(np.arange(40)), ["Brno", "Bern", "bern", "Brno"] * 10)
    found = bf.evaluate(cohort, hold_out="site")
    assert list(found.folds[:4]) == ["Brno", "Bern", "Bern", "Brno"]
    model = bf.train(cohort.subset(np.array(found.folds) == "Bern"))
    assert found.scores[0] == model.predict(cohort.slides[0], mpp=1.82).score

    travelling = with_sites(cohort, cohort.column("site"), ["p", "p", *cohort.patients[2:]])
    with pytest.raises(bf.BraffastError, match="patient 'p' is in both"):
        bf.evaluate(travelling, hold_out="site")


def test_a_fixed_model_refuses_what_it_was_trained_on(overlapping, tmp_path):
    model, rest = bf.train(overlapping.subset(np.arange(20))), overlapping.subset(np.arange(20, 40))
    assert bf.evaluate(rest, model=model).scores[3] == model.predict(rest.slides[3], mpp=1.82).score

    again = copy(rest)
    again.patients = ["7", *rest.patients[1:]]
    with pytest.raises(bf.BraffastError, match=r"trained on these patients: '?7"):
        bf.evaluate(again, model=model)
    again = copy(rest)
    again.slides = [tmp_path / "renamed.png", *rest.slides[1:]]
    again.slides[0].write_bytes(overlapping.slides[0].read_bytes())
    with pytest.raises(bf.BraffastError, match="trained on these slides"):
        bf.evaluate(again, model=model)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cohort: bf.train(cohort.subset(np.arange(6))), "Too few patients"),
        (lambda cohort: bf.train(cohort.subset(cohort.labels == 1)), "one class"),
        (lambda cohort: bf.train(cohort, "paper"), "'default'"),
        (lambda cohort: bf.train(cohort, sensitivity=90), "sensitivity"),
        (lambda cohort: bf.evaluate(cohort), "--folds 5"),
        (lambda cohort: bf.evaluate(cohort, folds=1), "folds"),
        (lambda cohort: bf.evaluate("cohort.csv"), "read_cohort"),
        (lambda cohort: bf.evaluate(cohort, hold_out=["site"]), "named by text"),
        (lambda cohort: bf.evaluate(cohort, thread=1), "No option 'thread'"),
        (lambda cohort: bf.evaluate(bf.Cohort(cohort.slides, cohort.labels)), "one-slide-per"),
    ],
)
def test_cohorts_that_cannot_be_learned_are_refused(overlapping, call, message):
    with pytest.raises(bf.BraffastError, match=message):
        call(overlapping.subset(np.arange(15)))


def test_ids_that_share_a_file_are_one_patient(overlapping, tmp_path):
    cohort = overlapping.subset(np.arange(20))
    (tmp_path / "copy.png").write_bytes(cohort.slides[0].read_bytes())
    slides, labels = [*cohort.slides, tmp_path / "copy.png"], [*cohort.labels, cohort.labels[0]]
    copied = bf.Cohort(slides, labels, [*cohort.patients, "typo"], mpp=1.82)
    found = bf.evaluate(copied, folds=4)
    assert found.metrics["merged_patients"] == [["0", "typo"]]
    assert (found.metrics["patients"], found.folds[-1]) == (20, found.folds[0])
    assert bf.train(copied).heads == found.model.heads


def test_far_less_tissue_than_in_training_gets_no_label(arranged):
    model = bf.train(arranged.subset(np.arange(12)))
    with bf.open_slide(arranged.slides[-1], 1.82) as slide:
        pixels = slide.read()
    assert model.predict(pixels, mpp=1.82).label
    assert "too little" in model.predict(pixels[:160, :160], mpp=1.82).reason


def test_threads_change_no_code_on_large_slides():
    random = np.random.default_rng(0)
    images = [mixture(share, random, 46) for share in (0.3, 0.7)]
    slides = [bf.describe_slide(image, mpp=1.82, recipe=SMALL_PAPER) for image in images]
    one, many = (bf.estimators.TwoLevelCodebook(SMALL_PAPER, threads=count) for count in (1, 3))
    assert_array_equal(one.fit_transform(slides, [0, 1]), many.fit_transform(slides, [0, 1]))
