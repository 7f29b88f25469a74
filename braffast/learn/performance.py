"""How well held-out scores match the labels. Results are plain data, ready for JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from braffast.learn import stats
from braffast.learn.cases import Cases

Result = dict[str, Any]


def performance(cases: Cases, seed: int) -> Result:
    """Give the AUC, the rates at the threshold, the tests saved and the calibration."""
    truth, calls = cases.labels, cases.calls
    everyone = np.ones(len(cases), bool)
    spared = ~calls & ~cases.flagged
    return {
        "auc": cases.auc(),
        "auc_interval": _auc_interval(cases, seed),
        "auc_unit": cases.unit,
        "confusion": confusion(cases),
        "sensitivity": _proportion(cases, calls, truth),
        "specificity": _proportion(cases, ~calls, ~truth),
        "accuracy": _proportion(cases, calls == truth, everyone),
        "ppv": _proportion(cases, truth, calls),
        "npv": _proportion(cases, ~truth, ~calls),
        "tests_saved": _proportion(cases, spared, everyone),
        "positives_missed": _proportion(cases, spared, truth),
        "average_precision": _average_precision(cases),
        "base_rate": float(truth.mean()),
        "brier": float(np.mean((cases.probabilities - truth) ** 2)),
        "brier_of_base_rate": float(truth.var()),
        "calibration": _calibration(cases),
    }


def confusion(cases: Cases) -> dict[str, int]:
    cells = np.bincount(2 * cases.labels + cases.calls, minlength=4).tolist()
    names = ("true_negative", "false_positive", "false_negative", "true_positive")
    return dict(zip(names, cells, strict=True))


def per_fold(cases: Cases, features: Mapping[str, int], seed: int) -> list[Result]:
    """Give each fold's size, AUC, errors and number of features."""
    results = []
    for fold in sorted(set(cases.folds.tolist()), key=_numbers_first):
        held_out = cases.subset(cases.folds == fold)
        results.append(
            {
                "fold": fold,
                "count": len(held_out),
                "auc": held_out.auc(),
                "auc_interval": _auc_interval(held_out, seed),
                "features": features.get(fold),
                "threshold": float(held_out.thresholds[0]),
                **confusion(held_out),
            }
        )
    return results


def permutation_test(slides: Cases, shuffled: Sequence[tuple[NDArray, NDArray]]) -> Result | None:
    """Rank the AUC among those of whole runs on shuffled labels, counted in the same unit."""
    if not shuffled:
        return None
    by_slide = slides.has_mixed_patient()

    def auc(labels: NDArray, scores: NDArray) -> float:
        run = replace(slides, labels=np.asarray(labels, bool), scores=np.asarray(scores))
        counted = run if by_slide else run.counted()
        return stats.auc(counted.labels, counted.scores)

    observed = auc(slides.labels, slides.scores)
    aucs = [auc(*run) for run in shuffled]
    as_good = sum(each >= observed - 1e-12 for each in aucs)
    return {"aucs": aucs, "as_good": as_good, "p": (as_good + 1) / (len(aucs) + 1)}


def counts_down_the_ranking(cases: Cases) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Give the true and false positives as the threshold falls past each different score."""
    ranks = np.unique(-cases.scores, return_inverse=True)[1]
    hits, false_alarms = (np.bincount(ranks, side) for side in (cases.labels, ~cases.labels))
    return hits.cumsum().astype(np.int64), false_alarms.cumsum().astype(np.int64)


def _average_precision(cases: Cases) -> float:
    hits, false_alarms = counts_down_the_ranking(cases)
    return float(np.average(hits / (hits + false_alarms), weights=np.diff(hits, prepend=0)))


def _auc_interval(cases: Cases, seed: int) -> list[float] | None:
    if cases.auc() is None:
        return None
    return list(stats.auc_interval(cases.labels, cases.scores, cases.patients, seed=seed))


def _proportion(cases: Cases, success: NDArray[np.bool_], among: NDArray[np.bool_]) -> Result:
    count, total = int((success & among).sum()), int(among.sum())
    if not total:
        return {"count": 0, "total": 0, "value": None, "interval": None}
    share = count / total
    trials = _effective_trials(success[among], cases.patients[among])
    successes = count if trials == total else share * trials
    interval = list(stats.proportion_interval(successes, trials))
    return {"count": count, "total": total, "value": share, "interval": interval}


def _effective_trials(success: NDArray[np.bool_], patients: NDArray[np.str_]) -> float:
    """Give how many independent trials these are worth, since one patient's slides are alike."""
    patient = np.unique(patients, return_inverse=True)[1]
    people, trials, share = int(patient.max()) + 1, len(success), float(success.mean())
    if people in (1, trials) or share in (0, 1):
        return people
    variance = (np.bincount(patient, success - share) ** 2).sum() / trials**2
    variance *= people / (people - 1)
    return float(trials / max(1, variance * trials / (share * (1 - share))))


def _calibration(cases: Cases) -> list[Result]:
    """Give the share of positives in groups of like probability, of about equal size."""
    groups = int(np.clip(len(cases) // 20, 3, 10))
    edges = np.quantile(cases.probabilities, np.arange(1, groups) / groups)
    group = np.searchsorted(edges, cases.probabilities)
    return [
        {
            "probability": float(cases.probabilities[group == each].mean()),
            **_proportion(cases, cases.labels, group == each),
        }
        for each in np.unique(group)
    ]


def _numbers_first(name: str) -> tuple[float, str]:
    return (int(name) if name.isdecimal() else np.inf), name
