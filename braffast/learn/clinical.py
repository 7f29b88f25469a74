"""Held-out calls against clinical columns: strata, site, survival and the molecular score.

Every result has a `note`: a sentence that says why part of it is absent, or None.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2, rankdata, spearmanr

from braffast.cohort.cells import parse_numbers
from braffast.errors import BraffastError
from braffast.learn import stats
from braffast.learn.cases import Cases, values_by_patient
from braffast.learn.clinical_columns import Column
from braffast.learn.folds import shuffled_labels
from braffast.learn.performance import Result, confusion

_MOST_NUMERIC_LEVELS = 8
_MOST_LEVELS = 12
_SITE_SHUFFLES = 999


@dataclass(frozen=True)
class Known:
    """The cases that have a value in a column, those values, and how many cases have none."""

    cases: Cases
    values: NDArray
    dropped: int

    def summary(self) -> Result:
        return {"unit": self.cases.unit, "count": len(self.cases), "dropped": self.dropped}


def known_values(slides: Cases, column: Column) -> Known:
    """Count patients if each has one label and one value, and otherwise slides."""
    cases, values = slides, column.values
    found = values_by_patient(slides.patients.tolist(), values)
    if not slides.has_mixed_patient() and all(len(each) <= 1 for each in found.values()):
        cases = slides.by_patient()
        values = _one_each(cases, found)
    present = np.array([value is not None for value in values])
    kept = np.array([value for value in values if value is not None])
    return Known(cases.subset(present), kept, int((~present).sum()))


def stratum(slides: Cases, column: Column, seed: int) -> Result:
    """Give a column's part of the cohort table, its errors, and its tests."""
    known = known_values(slides, column)
    names, level, grouping = _levels(known.values.tolist())
    cases = known.cases
    levels = []
    for index, name in enumerate(names):
        here = cases.subset(level == index)
        levels.append({"level": name, "count": len(here), "auc": here.auc(), **confusion(here)})
    note = None
    if len(names) < 2:
        note = "There is nothing to test: " + (
            "the column has only one group." if names else "the column is empty."
        )
    elif len(set(cases.calls)) < 2:
        note = f"Every {cases.unit} here got the same call, so the calls cannot be tested."
    return {
        "column": column.name,
        **known.summary(),
        "grouping": grouping,
        "levels": levels,
        "against_calls": _test(cases, cases.calls, level, seed),
        "against_labels": _test(cases, cases.labels, level, seed),
        "note": note,
    }


def site(slides: Cases, column: Column, seed: int) -> Result:
    """Say how well site alone predicts the label, and how well the model does inside sites."""
    known = known_values(slides, column)
    cases = known.cases
    names, level = np.unique(known.values, return_inverse=True)
    result = {"column": column.name, **known.summary(), "sites": len(names), "note": None}
    if len(names) < 2 or cases.auc() is None:
        return {
            **result,
            "note": "Site cannot predict the label: one site, or one class, is known.",
        }

    def site_auc(labels: NDArray) -> float:
        return stats.auc(labels, (np.bincount(level, labels) / np.bincount(level))[level])

    # Ranking sites by their own rates flatters small sites; shuffling shows by how much.
    random, labels = np.random.default_rng(seed), cases.labels.astype(int)
    by_chance = np.array(
        [
            site_auc(shuffled_labels(labels, cases.patient_index, random))
            for _ in range(_SITE_SHUFFLES)
        ]
    )
    observed = site_auc(cases.labels)
    inside = [cases.subset(level == index) for index in range(len(names))]
    pairs = [int(each.labels.sum() * (~each.labels).sum()) for each in inside]
    aucs = [each.auc() or 0 for each in inside]
    return {
        **result,
        "auc": observed,
        "auc_by_chance": float(by_chance.mean()),
        "p": float(((by_chance >= observed - 1e-12).sum() + 1) / (_SITE_SHUFFLES + 1)),
        "model_auc_within_sites": float(np.average(aucs, weights=pairs)) if any(pairs) else None,
    }


def molecular_score(slides: Cases, column: Column) -> Result:
    """Give the rank correlation of the image's score with a continuous one."""
    known = known_values(slides, column)
    cases = known.cases
    result = {"column": column.name, **known.summary(), "spearman": None, "p": None, "note": None}
    if len(cases) < 3 or np.ptp(known.values) == 0 or np.ptp(cases.scores) == 0:
        return {**result, "note": "There is nothing to correlate: too few values differ."}
    correlation, p = spearmanr(known.values, cases.scores)
    if cases.unit == "slide":
        p = _p_by_patient(cases, rankdata(cases.scores), rankdata(known.values)[:, None])
    return {**result, "spearman": float(correlation), "p": None if p is None else float(p)}


def follow_up(slides: Cases, time: Column, event: Column) -> tuple[NDArray, NDArray, NDArray]:
    """Give the times, events and calls of the patients who have a usable follow-up."""
    patients = slides.by_patient()
    times, events = (
        np.array(_one_each(patients, values_by_patient(slides.patients.tolist(), each)), float)
        for each in (time.values, event.values)
    )
    usable = (times >= 0) & np.isfinite(events)
    return times[usable], events[usable] == 1, patients.calls[usable]


def survival(slides: Cases, time: Column, event: Column) -> Result:
    """Compare the survival of patients called positive and negative."""
    times, events, calls = follow_up(slides, time, event)
    result: Result = {
        "time": time.name,
        "event": event.name,
        "unit": "patient",
        "count": len(times),
        "dropped": len(set(slides.patients)) - len(times),
        "log_rank": None,
        "cox": None,
        "note": None,
    }
    for name, side in (("called_positive", calls), ("called_negative", ~calls)):
        median = stats.kaplan_meier(times[side], events[side]).median if side.any() else None
        result[name] = {
            "count": int(side.sum()),
            "events": int(events[side].sum()),
            "median": median,
        }
    if not len(times):
        return {**result, "note": "No patient has both a time and an event status."}
    try:
        result["log_rank"] = stats.log_rank(times, events, calls)._asdict()
        ratio, interval, p = stats.cox(times, events, calls)
        result["cox"] = {"hazard_ratio": ratio, "interval": list(interval), "p": p}
    except BraffastError as error:
        result["note"] = str(error)
    return result


def _one_each(patients: Cases, found: dict[str, list]) -> list:
    return [next(iter(found[patient]), None) for patient in patients.patients.tolist()]


def _levels(texts: list[str]) -> tuple[list[str], NDArray[np.intp], str | None]:
    """Give the groups' names, each value's group, and how values were merged, if they were."""
    with suppress(BraffastError):
        numbers = np.array(parse_numbers(texts, ""), float)
        distinct, first, level = np.unique(numbers, return_index=True, return_inverse=True)
        if len(distinct) <= _MOST_NUMERIC_LEVELS:
            return [texts[index] for index in first], level, None
        cut = min(float(np.median(numbers)), distinct[-2])
        return [f"≤ {cut:g}", f"> {cut:g}"], (numbers > cut).astype(np.intp), "split at the median"
    counts = Counter(texts)
    names, grouping = sorted(counts, key=str.casefold), None
    if len(names) > _MOST_LEVELS:
        commonest = sorted(names, key=lambda name: -counts[name])[: _MOST_LEVELS - 1]
        others = len(names) - len(commonest)
        names = [*sorted(commonest, key=str.casefold), f"{others} other values"]
        grouping = "the rarest values pooled"
    place = {name: index for index, name in enumerate(names)}
    return names, np.array([place.get(text, len(names) - 1) for text in texts], np.intp), grouping


def _test(cases: Cases, outcome: NDArray[np.bool_], level: NDArray, seed: int) -> Result | None:
    if len(set(level)) < 2 or len(set(outcome)) < 2:
        return None
    member = level[:, None] == np.arange(level.max() + 1)
    table = [member[outcome].sum(axis=0), member[~outcome].sum(axis=0)]
    result = stats.association(np.transpose(table), seed)._asdict()
    if cases.unit == "slide":
        result["p_by_patient"] = _p_by_patient(cases, outcome, member[:, 1:])
    return result


def _p_by_patient(cases: Cases, outcome: NDArray, predictors: NDArray) -> float | None:
    """Test an association among slides by a score test with the variance taken over patients."""
    terms = (outcome - outcome.mean())[:, None] * (predictors - predictors.mean(axis=0))
    sums = np.zeros((cases.patient_index.max() + 1, terms.shape[1]))
    np.add.at(sums, cases.patient_index, terms)
    # U' (Σ uu')⁻¹ U is the sum of the fitted values when 1 is regressed on the patients' u.
    fit, _, rank, _ = np.linalg.lstsq(sums, np.ones(len(sums)), rcond=1e-9)
    return float(chi2.sf((sums @ fit).sum(), rank)) if 0 < rank < len(sums) else None
