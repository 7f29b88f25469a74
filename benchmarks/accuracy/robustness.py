"""What changed copies cost, and how often the unreliable flag is raised."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import braffast as bf
from benchmarks.accuracy import changes, copies
from benchmarks.accuracy.auc import evaluated
from benchmarks.accuracy.cohorts import DATA, DEVELOPMENT, SEEDS, working_pixels
from benchmarks.accuracy.work import kept

_SMALL_COHORT = 20
# The last two files state no resolution; 0.5 µm/px is a guess.
_REAL_SLIDES = {
    "CMU-1-Small-Region.svs": None,
    "CropBreastSlide.tiff": 0.5,
    "tcga-cr-7395-01a-01-ts1.svs": 0.5,
}


def fold_models(
    name: str, work: Path, most_slides: int | None = None
) -> Iterator[tuple[int, np.ndarray, bf.Model]]:
    """For each seed and fold of `evaluate`: the seed, the held-out slides and a model without."""
    cohort = DEVELOPMENT[name]()
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        for test in evaluated(name, cohort, seed, work)[1]:
            known = np.flatnonzero(~test)
            if most_slides:
                known = _few_slides(cohort, known, most_slides, random)
            model = bf.train(cohort.subset(known), seed=seed, threads=1, store=work / "store")
            yield seed, np.flatnonzero(test), model


def _few_slides(
    cohort: bf.Cohort, known: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """A random draw in which each class has the three patients that training needs."""
    while True:
        chosen = random.choice(known, count, replace=False)
        pairs = {(cohort.labels[index], cohort.patients[index]) for index in chosen}
        if np.bincount([label for label, _ in pairs], minlength=2).min() >= 3:
            return chosen


def _copies(name: str, kind: str, work: Path) -> dict[str, dict[int, copies.Copy | None]]:
    describe = partial(copies.changed_copies, name, foreign=kind == "foreign")
    return kept(work, f"{kind}-{name}", describe)


def perturbations(work: Path) -> None:
    """Train on clean fields, and test on copies as another lab might have made them."""
    for name, read in DEVELOPMENT.items():
        cohort, mild = read(), _copies(name, "mild", work)
        scores = {change: np.zeros((len(SEEDS), len(cohort))) for change in mild}
        empty = {change: np.zeros((len(SEEDS), len(cohort)), bool) for change in mild}
        for seed, test, model in fold_models(name, work):
            for change, found in mild.items():
                predictions = [model.predict_stored(found[index]) for index in test]
                scores[change][seed, test] = [each.score for each in predictions]
                empty[change][seed, test] = [not each.label for each in predictions]
        aucs = {
            change: np.mean([roc_auc_score(cohort.labels, row) for row in found])
            for change, found in scores.items()
        }
        print(f"{name}: AUC {aucs['none']:.3f}. AUC lost, calls flipped, labels emptied, either")
        for change in changes.MILD:
            flipped = (scores[change] > 0) != (scores["none"] > 0)
            emptied = empty[change] & ~empty["none"]
            print(
                f"  {aucs['none'] - aucs[change]:6.3f} {flipped.mean():6.1%} {emptied.mean():6.1%}"
                f" {(flipped | emptied).mean():6.1%}  {change}"
            )


def flag(work: Path) -> None:
    """Count the empty labels of unseen patients' fields and of foreign inputs."""
    pictures = {
        kind: [copies.describe(image, copies.WORKING_MPP) for image in images]
        for kind, images in changes.outside_pictures().items()
    }
    for name in DEVELOPMENT:
        fields = {"ordinary": _copies(name, "mild", work)["none"]} | _copies(name, "foreign", work)
        for most_slides in (None, _SMALL_COHORT):
            outcomes = defaultdict(list)
            for _, test, model in fold_models(name, work, most_slides):
                unseen = {
                    kind: [found[index] for index in test if index in found]
                    for kind, found in fields.items()
                }
                for kind, inputs in (unseen | pictures).items():
                    outcomes[kind] += [_outcome(model, each) for each in inputs]
            print(f"{name}, {most_slides or 'all'} training fields: flagged, refused")
            for kind, found in outcomes.items():
                flagged, refused = np.mean(found, axis=0)
                print(f"  {flagged:6.1%} {refused:6.1%}  {kind}")


def _outcome(model: bf.Model, copy: copies.Copy | None) -> tuple[bool, bool]:
    return copy is not None and not model.predict_stored(copy).label, copy is None


def larger_images(work: Path) -> None:
    """Ask models that were trained on small fields about mosaics of unseen patients' fields."""
    for name, read in DEVELOPMENT.items():
        cohort = read()
        found = [
            (model.predict(mosaic, mpp=copies.WORKING_MPP, threads=1), label)
            for seed, test, model in fold_models(name, work)
            if seed == 0
            for label in (0, 1)
            for mosaic in _mosaics(cohort.subset(test[cohort.labels[test] == label]))
        ]
        flagged = sum(not each.label for each, _ in found)
        right = sum(each.positive == label for each, label in found)
        print(f"{name}: {len(found)} mosaics, {flagged} flagged, {right} called rightly")


def _mosaics(cohort: bf.Cohort) -> Iterator[np.ndarray]:
    """Squares of 2 x 2 and 6 x 6 fields drawn at random, cut so that seams lie between patches."""
    fields = list(map(working_pixels, cohort.slides, cohort.mpps))
    rows, columns = np.min([field.shape[:2] for field in fields], axis=0) // 32 * 32
    fields = np.array([field[:rows, :columns] for field in fields])
    random = np.random.default_rng(0)
    for side in (2, 2, 6, 6):
        yield np.vstack([np.hstack(list(random.choice(fields, side))) for _ in range(side)])


def other_labs(work: Path) -> None:
    """Ask each cohort's model about the other cohort, and about H&E slides of other tissues."""
    for name, other in permutations(DEVELOPMENT):
        model = bf.train(DEVELOPMENT[name](), threads=1, store=work / "store")
        labels = DEVELOPMENT[other]().labels
        found = list(map(model.predict_stored, _copies(other, "mild", work)["none"].values()))
        auc = roc_auc_score(labels, [each.score for each in found])
        empty = np.array([not each.label for each in found])
        right = np.array([each.positive for each in found]) == labels
        print(
            f"{name}'s model on {other}: AUC {auc:.3f}, {empty.mean():.1%} flagged, "
            f"{right[~empty].mean():.1%} of the other labels right"
        )
        for slide, mpp in _REAL_SLIDES.items():
            prediction = model.predict(DATA / "slides" / slide, mpp=mpp, threads=1)
            print(f"  {slide}: {prediction.label or prediction.reason}")
