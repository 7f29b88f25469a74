"""Whole cohorts: `evaluate` beside plain scikit-learn, and how it grows."""

import shutil

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import braffast as bf
from benchmarks import plain_evaluate, tissue
from braffast.demo.writer import write_tiff
from braffast.files import csv_line

PAPER_SLIDES, PAPER_POSITIVES = 291, 59


def write_cohort(folder, count, write):
    """Mosaics whose share of malignant fields follows the label loosely."""
    random, rows = np.random.default_rng(0), [["slide", "patient", "label"]]
    for index in range(count):
        label = int(index * PAPER_POSITIVES % PAPER_SLIDES < PAPER_POSITIVES)
        write(
            folder / f"{index}.tiff",
            index,
            np.clip(random.normal(0.35 + 0.3 * label, 0.12), 0.02, 0.98),
        )
        rows.append([f"{index}.tiff", index, label])
    (folder / "cohort.csv").write_text("".join(map(csv_line, rows)))
    return folder / "cohort.csv"


def writer(shape):
    def write(path, seed, share):
        write_tiff(
            path, tissue.mosaic(shape, seed=seed, malignant_share=share), 1.82, downsamples=(1, 8)
        )

    return write


@pytest.fixture(scope="module")
def described(tmp_path_factory, quick):
    """The cohort, its store, the recipe and the folds."""
    folder, recipe = tmp_path_factory.mktemp("cohort"), bf.load_recipe("paper")
    if quick:
        recipe = recipe.changed(
            window=3, window_words=20, feature_counts=[30], costs=[1, 8], gammas=[1], inner_folds=2
        )
    table = write_cohort(
        folder, 60 if quick else PAPER_SLIDES, writer((384, 384) if quick else (1920, 2400))
    )
    cohort = bf.read_cohort(table)
    bf.train(cohort, recipe.changed(costs=[1], gammas=[1]), store=folder / "store")
    return cohort, folder / "store", recipe, 2 if quick else 10


@pytest.mark.parametrize("side", ["", "scikit-learn"])
def test_evaluate(measure, described, side, quick):
    cohort, store, recipe, folds = described
    facts = {"group": f"evaluate, paper, {len(cohort)} slides", "side": side, "rounds": 1}
    if side:
        grids = []
        for path in cohort.slides:
            with bf.open_slide(path) as slide:
                grids.append(bf.describe(slide.read()))
        scores = measure(
            work=lambda: plain_evaluate.cross_validate(grids, cohort.labels, recipe, folds),
            peer=True,
            **facts,
        )
    else:
        scores = measure(
            work=lambda: bf.evaluate(cohort, recipe, folds, store=store, threads=1).scores,
            least=4,
            **facts,
        )
    auc = roc_auc_score(cohort.labels, scores)
    print(f"AUC {auc:.3f} on mosaics with made-up labels")
    assert quick or auc > 0.7


@pytest.mark.parametrize("times", [1, 10])
def test_train_grows_with_the_slides(measure_command, tmp_path, times, quick):
    count = (15 if quick else 100) * times
    table = write_cohort(tmp_path, count, writer((256, 256) if quick else (768, 768)))
    facts = {"peer": True} if times == 1 else {"most": 10}
    measure_command(
        "train, default",
        f"{count} slides",
        "train",
        table,
        "-o",
        tmp_path / "model",
        rounds=1,
        **facts,
    )


@pytest.mark.parametrize("count", [1100, 11_000])
def test_train_memory_on_many_small_slides(measure_command, request, tmp_path, count):
    if not request.config.getoption("--full"):
        pytest.skip("needs --full")
    images, malignant = tissue.fields()

    def write(path, seed, share):
        """Quarters of four fields, so that no two slides are taken for copies."""
        random = np.random.default_rng(seed)
        chances = np.where(malignant, share, 1 - share)
        quarters = [
            np.roll(field, random.integers(128, size=2), (0, 1))[:80, :80]
            for field in images[random.choice(len(images), 4, p=chances / chances.sum())]
        ]
        image = np.vstack([np.hstack(quarters[:2]), np.hstack(quarters[2:])])
        write_tiff(path, image, 1.82, downsamples=(1,))

    arguments = "train", write_cohort(tmp_path, count, write), "-o", tmp_path / "model"
    measure_command("train, default, small", f"{count} slides", *arguments, rounds=1)


@pytest.mark.parametrize("recipe", ["paper", "default"])
def test_evaluate_memory(measure_command, request, tmp_path, recipe):
    """`evaluate` ends by training on every slide, so its peak bounds that of `train`."""
    if not request.config.getoption("--full"):
        pytest.skip("needs --full")

    def write(path, seed, share):
        # A large pattern, since one that repeats often in the thumbnail gets no signature.
        pattern = tissue.mosaic((4096, 5120), seed=seed, malignant_share=share)
        write_tiff(path, pattern, 1.82, shape=(12_500, 25_000))

    table = write_cohort(tmp_path, PAPER_SLIDES, write)
    arguments = ["evaluate", table, "-o", tmp_path / "out", "--recipe", recipe, "--folds", 2]
    try:
        group = "evaluate, 291 levels of 25,000 × 12,500 px, 2 folds"
        measure_command(group, recipe, *arguments, most_bytes=1e9, cores=2, rounds=1)
    finally:
        shutil.rmtree(tmp_path)
