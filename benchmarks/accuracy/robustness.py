"""What changed copies cost, and how often the unreliable flag is raised."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import braffast as bf
from benchmarks.accuracy import changes
from benchmarks.accuracy.cohorts import WORKING_MPP, Fields, fields
from braffast import stats

_SMALL_COHORT = 20
_MOST_FIELDS = 170


def answer(model: bf.Model, image: np.ndarray, mpp: float = WORKING_MPP, **options):
    """None if the image is refused."""
    try:
        return model.predict(image, mpp=mpp, threads=1, **options)
    except bf.BraffastError:
        return None


def fold_models(cohort: Fields, few: bool = False) -> Iterator[tuple[np.ndarray, bf.Model]]:
    """For each fold: its slides, and a model that was trained without their patients."""
    random = np.random.default_rng(0)
    for test in cohort.tests(0):
        known = ~test
        if few:
            halves = [np.flatnonzero(known & (cohort.labels == label)) for label in (0, 1)]
            chosen = [random.choice(half, _SMALL_COHORT // 2, replace=False) for half in halves]
            known = np.isin(np.arange(len(test)), chosen)
        yield np.flatnonzero(test), cohort.subset(known).fit()


def _scans(cohort: Fields, indices: np.ndarray) -> Iterator[tuple[int, np.ndarray, float]]:
    """Some of these fields as they were scanned, with their resolution."""
    cv2.setNumThreads(1)
    for index in indices[:: -(-len(cohort.slides) // _MOST_FIELDS)]:
        path, mpp = cohort.files[index]
        yield index, cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), mpp


def perturbations(work: Path) -> None:
    """Train on clean fields, and test on copies as another lab might have made them."""
    for name in ("glas", "ebhi"):
        cohort, found, labels = fields(name, work), defaultdict(list), []
        for test, model in fold_models(cohort):
            for index, image, mpp in _scans(cohort, test):
                labels.append(cohort.labels[index])
                for change, apply in ({"none": np.asarray} | changes.MILD).items():
                    each = answer(model, apply(image), mpp)
                    found[change].append(
                        (np.nan_to_num(each.score), not each.label) if each else (0, 1)
                    )
        clean, empty = np.transpose(found.pop("none"))
        print(f"{name}, {len(labels)} fields: AUC lost, flipped with a label, labels emptied")
        for change, rows in found.items():
            scores, emptied = np.transpose(rows)
            lost = stats.auc(labels, clean) - stats.auc(labels, scores)
            flipped = ((scores > 0) != (clean > 0)) & (emptied == 0)
            print(f"  {lost:6.3f} {flipped.mean():6.1%} {np.mean(emptied > empty):6.1%}  {change}")


def flag(work: Path) -> None:
    """Count the empty labels of unseen patients' fields and of foreign inputs."""
    for name in ("glas", "ebhi"):
        cohort, shares = fields(name, work), defaultdict(list)
        for few in (False, True):
            empty = defaultdict(list)
            for test, model in fold_models(cohort, few):
                for _, image, mpp in _scans(cohort, test):
                    kinds = {"ordinary": np.asarray} | changes.foreign(WORKING_MPP / mpp)
                    for kind, apply in kinds.items():
                        each = answer(model, apply(image), mpp)
                        empty[kind].append(not (each and each.label))
                for kind, images in changes.outside_pictures().items():
                    answers = [answer(model, image) for image in images]
                    empty[kind] += [not (each and each.label) for each in answers]
            for kind, found in empty.items():
                shares[kind].append(np.mean(found))
        print(f"{name}: no label, with all training fields and with {_SMALL_COHORT}")
        for kind, (full, few) in shares.items():
            print(f"  {full:6.1%} {few:6.1%}  {kind}")
