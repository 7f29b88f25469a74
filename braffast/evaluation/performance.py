"""How well held-out scores match the truth. Results are plain data, ready for JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from braffast import stats
from braffast.errors import BraffastError
from braffast.evaluation.cases import Cases, TargetCases
from braffast.evaluation.curves import precision_recall

Result = dict[str, Any]

SIGNIFICANT = 0.05
# A calibration plot has 3 to 10 groups, of at least this many cases where there are enough.
_CASES_A_GROUP = 20


def summarised(estimate: stats.Estimate | None, cross_validated: bool) -> Result:
    """Give an estimate's numbers, or None for each."""
    if estimate is None:
        return dict.fromkeys(("value", "interval", "p", "standard_error"))
    return {
        "value": estimate.value,
        "interval": list(estimate.interval(cross_validated)),
        "p": estimate.p(cross_validated),
        "standard_error": estimate.standard_error,
    }


def measured(cases: Cases) -> Result:
    """Give the number of cases and the target's measure; for two classes, also as `auc`."""
    result = {"count": len(cases), **summarised(cases.estimate(), cases.cross_validated)}
    if cases.target.kind == "binary":
        result |= {"auc": result["value"], "auc_interval": result["interval"]}
    if cases.target.kind == "outcome":
        result["events"] = int(cases.truths[:, 1].sum())
    return result


def difference(
    first: stats.Estimate | None, second: stats.Estimate | None, cross_validated: bool
) -> Result | None:
    """Test one estimate minus another, of the same cases."""
    if first is None or second is None:
        return None
    value, interval, p = stats.paired_test(first, second, cross_validated)
    independent = stats.paired_test(first, second).p
    return {"value": value, "interval": list(interval), "p": p, "p_if_independent": independent}


def adjust(results: Sequence[Result | None]) -> None:
    """Give each result that has a p-value a `p_adjusted`, for the number of them."""
    tested = [result for result in results if result and result["p"] is not None]
    for result in filter(None, results):
        result["p_adjusted"] = None
    for result, adjusted in zip(tested, stats.holm([each["p"] for each in tested]), strict=True):
        result["p_adjusted"] = adjusted


def performance(cases: Cases) -> Result:
    """Give the target's measure, and the figures that are usual for its kind."""
    kind = cases.target.kind
    further = {"binary": _two_classes, "classes": _several_classes, "number": _number}.get(kind)
    return {
        "measure": stats.MEASURES[kind],
        "chance": 0 if kind == "number" else 0.5,
        "unit": cases.unit,
        **measured(cases),
        **(further(cases) if further else {}),
    }


def _two_classes(cases: Cases) -> Result:
    truth, calls, everyone = cases.labels, cases.calls == 1, np.ones(len(cases), bool)
    spared = ~calls & ~cases.flagged
    recalls, precisions = precision_recall(truth, cases.scores[:, 0])
    return {
        "auc_unit": cases.unit,
        "confusion": confusion(cases),
        **_rates(cases),
        "accuracy": _proportion(cases, calls == truth, everyone),
        "npv": _proportion(cases, ~truth, ~calls),
        "tests_saved": _proportion(cases, spared, everyone),
        "positives_missed": _proportion(cases, spared, truth),
        "average_precision": float(precisions[1:] @ np.diff(recalls)),
        "base_rate": float(truth.mean()),
        "mean_probability": float(cases.probabilities[:, 1].mean()),
        "brier": float(np.mean((cases.probabilities[:, 1] - truth) ** 2)),
        "brier_of_base_rate": float(truth.var()),
        "calibration": _calibration(cases),
    }


def _several_classes(cases: Cases) -> Result:
    names, truth = cases.target.classes, cases.truths.astype(int)
    each = [cases.against_rest(index) for index in range(len(names))]
    by_class = [
        {"class": name, **measured(one), **_rates(one)}
        for name, one in zip(names, each, strict=True)
    ]
    found = [one["sensitivity"]["value"] for one in by_class if one["sensitivity"]["total"]]
    matrix = np.bincount(truth * len(names) + cases.calls, minlength=len(names) ** 2)
    return {
        "by_class": by_class,
        "confusion_matrix": matrix.reshape(len(names), -1).tolist(),
        "accuracy": _proportion(cases, cases.calls == truth, np.ones(len(cases), bool)),
        "balanced_accuracy": float(np.mean(found)),
    }


def _number(cases: Cases) -> Result:
    errors, deviations = cases.values - cases.truths, cases.truths - cases.truths.mean()
    return {
        "spearman": spearman(cases, cases.truths),
        "mean_absolute_error": float(np.abs(errors).mean()),
        "mean_absolute_error_of_mean": float(np.abs(deviations).mean()),
        "r_squared": float(1 - errors @ errors / (deviations @ deviations)),
    }


def spearman(cases: Cases, values: ArrayLike) -> Result:
    """Give the rank correlation of the scores with a value for each case."""
    try:
        found = stats.correlation_estimate(values, cases.scores[:, 0], cases.patients, ranked=True)
    except BraffastError:
        found = None
    return summarised(found, cases.cross_validated)


def _rates(cases: Cases) -> Result:
    truth, calls = cases.labels, cases.calls == 1
    return {
        "sensitivity": _proportion(cases, calls, truth),
        "specificity": _proportion(cases, ~calls, ~truth),
        "ppv": _proportion(cases, truth, calls),
    }


def confusion(cases: Cases) -> dict[str, int]:
    """Count right and wrong calls of two classes. Other kinds of target have no such counts."""
    if cases.target.kind != "binary":
        return {}
    cells = np.bincount(2 * cases.labels + cases.calls, minlength=4).tolist()
    names = ("true_negative", "false_positive", "false_negative", "true_positive")
    return dict(zip(names, cells, strict=True))


def per_fold(cases: Cases, facts: Mapping[str, Result]) -> list[Result]:
    """Give each fold's size, measure and errors, with the `facts` of its model."""
    # One model scored the whole fold, so its interval needs no widening.
    folds = {
        name: replace(cases.subset(cases.folds == name), cross_validated=False) for name in facts
    }
    return [
        {"fold": name, **measured(fold), **facts[name], **confusion(fold)}
        for name, fold in folds.items()
        if len(fold)
    ]


def permutation_test(cases: TargetCases, shuffled: Sequence[float | None]) -> Result | None:
    """Rank the measure among those of whole runs on shuffled truths."""
    observed, values = cases.counted.estimate(), [each for each in shuffled if each is not None]
    if observed is None or not values:
        return None
    as_good = sum(each >= observed.value - 1e-12 for each in values)
    result = {"values": values, "as_good": as_good, "p": (as_good + 1) / (len(values) + 1)}
    return result | {"aucs": values} if cases.target.kind == "binary" else result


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
    groups, said = int(np.clip(len(cases) // _CASES_A_GROUP, 3, 10)), cases.probabilities[:, 1]
    group = np.searchsorted(np.quantile(said, np.arange(1, groups) / groups), said)
    return [
        {
            "probability": float(said[group == each].mean()),
            **_proportion(cases, cases.labels, group == each),
        }
        for each in np.unique(group)
    ]
