"""The AUC of each method, on the same folds."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress, permutations
from pathlib import Path

import numpy as np

import braffast as bf
from benchmarks.accuracy import peers
from benchmarks.accuracy.cohorts import SEEDS, WORKING_MPP, Fields, described, fields, mosaic, read
from braffast import stats
from braffast.model.head import patient_means

# The paper's 15 x 15 window is larger than these fields.
SMALL_PAPER = bf.load_recipe("paper").changed(window=3)
LABS = ("glas", "ebhi-true")
Method = Callable[[Fields, np.ndarray, int], np.ndarray]
# Gives the methods to try on a cohort: each one's title, and the cohort as it describes it.
Methods = Callable[[str, Path], Iterator[tuple[str, Fields, Method]]]


def scores_of(model: bf.Model, slides: list) -> np.ndarray:
    """A column for each target, NaN with no usable window; then one of whether it is flagged."""
    found = (model.predict_stored(slide) for slide in slides)
    return np.array([[*(t.score for t in f.targets.values()), bool(f.reason)] for f in found])


def ours(cohort: Fields, test: np.ndarray, seed: int) -> np.ndarray:
    return scores_of(cohort.subset(~test).fit(seed), list(compress(cohort.slides, test)))


def cross_validated(
    method: Method, cohort: Fields, seed: int, tests: list[np.ndarray] | None = None
) -> np.ndarray:
    """`tests` has a mask of each fold's slides; by default patients are dealt by `seed`."""
    tests = tests or cohort.tests(seed)
    scores = np.concatenate([method(cohort, test, seed) for test in tests])
    return scores[np.argsort(np.concatenate([np.flatnonzero(test) for test in tests]))]


def estimates(cohort: Fields, scores: np.ndarray, by_patient: bool) -> Iterator[stats.Estimate]:
    """One for each target. What has no score counts as 0, which is the threshold."""
    if scores.ndim == 3:  # a peer's variants
        tried = [estimates(cohort, each, by_patient) for each in np.moveaxis(scores, 2, 0)]
        yield from (max(each, key=lambda found: found.value) for each in zip(*tried, strict=True))
        return
    scores, flags = np.hsplit(scores, [len(cohort.truths)])  # peers have no flag
    for truth, found in zip(cohort.truths, scores.T, strict=True):
        known = np.isfinite(truth)
        truth, found, patients = truth[known], found[known], cohort.patients[known]
        if by_patient:
            patients, patient = np.unique(patients, return_inverse=True)
            truth = np.bincount(patient, truth) > 0
            found = patient_means(found[:, None], flags[known].any(1), patient)[:, 0]
        yield stats.auc_estimate(truth, np.nan_to_num(found), patients)


def show(title: str, runs: list[list[stats.Estimate]], folded: bool = True) -> None:
    """Each target's AUC and interval, as means over the runs."""
    table = np.mean([[(e.value, *e.interval(folded)) for e in run] for run in runs], axis=0)
    cells = ["{:.3f} ({:.2f} to {:.2f})".format(*row) for row in table]
    mean = f"  mean {table[:, 0].mean():.3f}" * (len(table) > 1)
    print(f"  {title:22}", "  ".join(cells) + mean, flush=True)


def _default(name: str, work: Path) -> Iterator[tuple[str, Fields, Method]]:
    yield "default", fields(name, work), ours
    if name == "tcga":
        yield "default, tiles joined", _joined(fields(name, work)), ours


def _texture(name: str, work: Path) -> Iterator[tuple[str, Fields, Method]]:
    yield "texture", fields(name, work, "texture"), ours


def _paper_and_resnet(name: str, work: Path) -> Iterator[tuple[str, Fields, Method]]:
    if name != "tcga":
        yield "paper", fields(name, work, SMALL_PAPER), ours
    yield from peers.methods("ResNet-50", name, work)


def _joined(cohort: Fields) -> Fields:
    """Each patient's tiles side by side in one image."""
    first = np.isin(np.arange(len(cohort.slides)), np.unique(cohort.patients, return_index=True)[1])
    joined = cohort.subset(first)
    joined.slides = [
        described(mosaic(list(compress(cohort.images, cohort.patients == each)), 4), WORKING_MPP)
        for each in joined.patients
    ]
    return joined


def cross_validation(work: Path, methods: Methods = _default, seeds: tuple = SEEDS) -> None:
    """Cross-validate by patient, then train without what was set aside and test on that."""
    for name in ("tcga", "glas", "ebhi", "grade"):
        cohort, by_patient = fields(name, work), name == "tcga"
        print(
            f"{name}: {len(cohort.slides)} fields, {len(set(cohort.patients))} patients;", end=" "
        )
        print(", ".join(target.name for target in cohort.targets))
        for title, each, method in methods(name, work):
            runs = [cross_validated(method, each, seed) for seed in seeds]
            show(title, [list(estimates(each, scores, by_patient)) for scores in runs])
            if each.set_aside.any() and name != "grade":
                scores, aside = method(each, each.set_aside, 0), each.subset(each.set_aside)
                show("  set aside", [list(estimates(aside, scores, by_patient))], folded=False)


def other_methods(work: Path) -> None:
    """The same for `paper` and for ResNet-50, in the first seed's folds."""
    cross_validation(work, _paper_and_resnet, SEEDS[:1])


def texture(work: Path) -> None:
    """The steps auc, sites and labs for the recipe `texture`."""
    cross_validation(work, _texture)
    other_sites(work, "texture")
    other_labs(work, "texture")


def dinov2(work: Path) -> None:
    """The steps auc, sites and labs for DINOv2-small."""
    cross_validation(work, partial(peers.methods, "DINOv2-small"), SEEDS[:1])
    ((_, cohort, method),) = peers.methods("DINOv2-small", "tcga", work)
    _show_sites(cohort, method)
    for name, other in permutations(LABS):
        cohort, scores = peers.across_labs("DINOv2-small", name, other, work)
        show(f"{name} to {other}", [list(estimates(cohort, scores, False))], folded=False)
        best = max(_balanced(cohort.labels, each > 0) for each in scores[:, 0].T)
        print(f"    balanced accuracy {best:.3f}")


def other_sites(work: Path, recipe: bf.Recipe | str = "default") -> None:
    """TCGA, with each site scored by a model of all the others."""
    _show_sites(fields("tcga", work, recipe), ours)


def _show_sites(cohort: Fields, method: Method) -> None:
    table = read("tcga")
    site_of = dict(zip(table.patients, table.column("site"), strict=True))
    sites = np.array([site_of[patient] for patient in cohort.patients])
    tests = [sites == site for site in np.unique(sites)]
    scores, aside = cross_validated(method, cohort, 0, tests), cohort.set_aside
    show("each site held out", [list(estimates(cohort, scores, by_patient=True))])
    if aside.any():
        show("  set aside", [list(estimates(cohort.subset(aside), scores[aside], by_patient=True))])


def other_labs(work: Path, recipe: bf.Recipe | str = "default") -> None:
    """Train on GlaS and test on EBHI at its true scale, and back."""
    for name, other in permutations(LABS):
        model, cohort = fields(name, work, recipe).fit(), fields(other, work, recipe)
        _show_lab(f"{name} to {other}", model, cohort)
        if cohort.set_aside.any():
            _show_lab("  set aside", model, cohort.subset(cohort.set_aside))


def _show_lab(title: str, model: bf.Model, cohort: Fields) -> None:
    found = [model.predict_stored(slide) for slide in cohort.slides]
    called = np.array([each.positive for each in found])
    flagged = np.array([bool(each.reason) for each in found])
    scores = np.array([[each.score] for each in found])
    show(title, [list(estimates(cohort, scores, False))], folded=False)
    print(
        f"    balanced accuracy {_balanced(cohort.labels, called):.3f}; {flagged.mean():.1%} "
        f"flagged; {(called == cohort.labels)[~flagged].mean():.1%} of the labels given are right"
    )


def _balanced(labels: np.ndarray, called: np.ndarray) -> float:
    return float(np.mean([np.mean(called[labels == label] == label) for label in (0, 1)]))
