"""The AUC of each method, on the same folds."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import braffast as bf
from benchmarks.accuracy import methods
from benchmarks.accuracy.cohorts import DEVELOPMENT, FOLDS, SEEDS, ebhi, ebhi_grade
from benchmarks.accuracy.work import kept

_RESAMPLES = 2000


def evaluated(name: str, cohort: bf.Cohort, seed: int, work: Path) -> tuple[np.ndarray, list]:
    """The default's held-out scores, and a mask of each fold's slides."""

    def evaluate() -> tuple[np.ndarray, list]:
        result = bf.evaluate(cohort, folds=FOLDS, seed=seed, threads=1, store=work / "store")
        return result.scores, [np.array(result.folds) == fold for fold in sorted(set(result.folds))]

    return kept(work, f"default-{name}-{seed}", evaluate)


def deep_features(name: str, cohort: bf.Cohort, work: Path) -> np.ndarray:
    return kept(
        work, f"features-{name}", partial(methods.resnet_features, cohort.slides, cohort.mpps[0])
    )


def cross_validate(name: str, cohort: bf.Cohort, features: np.ndarray, work: Path) -> None:
    aucs: dict[str, list[float]] = {}
    for seed in SEEDS:
        default, tests = evaluated(name, cohort, seed, work)
        paper = partial(methods.paper_scores, cohort, tests, seed, work / "store")
        deep = partial(methods.resnet_scores, features, cohort.labels, tests)
        scores = {"default": default, "paper": kept(work, f"paper-{name}-{seed}", paper)}
        for method, found in (scores | kept(work, f"resnet-{name}-{seed}", deep)).items():
            aucs.setdefault(method, []).append(roc_auc_score(cohort.labels, found))
    best = max(aucs.keys() - {"default", "paper"}, key=lambda method: np.mean(aucs[method]))
    print(f"{name}: {_size(cohort)}")
    for method in ("default", "paper", best):
        seeds = ", ".join(f"{auc:.3f}" for auc in aucs[method])
        title = f"ResNet-50 ({method})" if method == best else method
        print(f"  {np.mean(aucs[method]):.3f} ({seeds})  {title}")


def development(work: Path) -> None:
    """Cross-validate the three methods on the slides that the default was tuned on."""
    for name, read in DEVELOPMENT.items():
        cohort = read()
        cross_validate(name, cohort, deep_features(name, cohort, work), work)


def final(work: Path) -> None:
    """Score the patients that were set aside, and the task that nothing was tuned on."""
    known, unseen = ebhi(), ebhi(set_aside=True)
    both = bf.Cohort(
        known.slides + unseen.slides,
        np.r_[known.labels, unseen.labels],
        known.patients + unseen.patients,
        mpps=known.mpps + unseen.mpps,
    )
    test = np.arange(len(both)) >= len(known)
    features = np.vstack([deep_features("ebhi", known, work), deep_features("aside", unseen, work)])
    model = bf.train(known, threads=1, store=work / "store")
    predictions = [model.predict(slide, mpp=unseen.mpps[0], threads=1) for slide in unseen.slides]
    default = np.array([each.score for each in predictions])
    deep = methods.resnet_scores(features, both.labels, [test])
    best = max(deep, key=lambda method: roc_auc_score(unseen.labels, deep[method][test]))
    scores = {
        "default": default,
        "paper": methods.paper_scores(both, [test], 0, work / "store")[test],
        f"ResNet-50 ({best})": deep[best][test],
    }
    print(f"set aside: {_size(unseen)}; {sum(not each.label for each in predictions)} flagged")
    baseline = _resampled_aucs(unseen, default)
    for method, found in scores.items():
        resampled = _resampled_aucs(unseen, found)
        print(f"  {roc_auc_score(unseen.labels, found):.3f} ({_interval(resampled)})  {method}")
        if method != "default":
            print(f"    the default's lead: {_interval(baseline - resampled)}")
    grade = ebhi_grade()
    cross_validate("grade", grade, features[list(map(both.slides.index, grade.slides))], work)


def _resampled_aucs(cohort: bf.Cohort, scores: np.ndarray) -> np.ndarray:
    """A bootstrap over patients, with the same draws for every method."""
    names, patients = np.unique(cohort.patients, return_inverse=True)
    chances = np.full(len(names), 1 / len(names))
    weights = np.random.default_rng(0).multinomial(len(names), chances, _RESAMPLES)[:, patients]
    positive = cohort.labels == 1
    wins = (np.sign(scores[positive, None] - scores[~positive]) + 1) / 2
    ones, zeros = weights[:, positive], weights[:, ~positive]
    return (ones @ wins * zeros).sum(1) / ones.sum(1) / zeros.sum(1)


def _interval(values: np.ndarray) -> str:
    return "{:.3f} to {:.3f}".format(*np.quantile(values, [0.025, 0.975]))


def _size(cohort: bf.Cohort) -> str:
    patients = len(set(cohort.patients))
    return f"{len(cohort)} fields, {cohort.labels.sum()} positive, {patients} patients"
