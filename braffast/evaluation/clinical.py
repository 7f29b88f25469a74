"""Held-out calls against clinical columns: subgroups, survival and the molecular score.

Every result has a `note`: a sentence that says why part of it is absent, or None.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2, norm

from braffast import stats
from braffast.errors import BraffastError
from braffast.evaluation.cases import Cases, TargetCases, known
from braffast.evaluation.columns import Column, FollowUp
from braffast.evaluation.performance import (
    SIGNIFICANT,
    Result,
    confusion,
    measured,
    spearman,
    summarised,
)

# A subgroup with fewer patients in a class, or with fewer events, cannot show anything vanish.
_LEAST_TELLING_CASES = 5


@dataclass(frozen=True)
class Known:
    """The cases that have a value in a column, those values, and how many cases have none."""

    cases: Cases
    column: Column
    dropped: int

    def summary(self) -> Result:
        count, name = len(self.cases), self.column.name
        return {"column": name, "unit": self.cases.unit, "count": count, "dropped": self.dropped}


def known_values(found: TargetCases, column: Column) -> Known:
    cases, (column,) = found.with_columns([column])
    return Known(
        cases.subset(column.present), column.subset(column.present), column.values.count(None)
    )


def stratum(found: TargetCases, column: Column, seed: int) -> Result:
    """Give the measure in each of a column's subgroups and within all of them, and its tests."""
    present = known_values(found, column)
    cases, (names, level, grouping) = present.cases, present.column.levels()
    overall, levels, everyone = found.counted.estimate(), [], len(cases) + present.dropped
    for index, name in enumerate(names):
        here = cases.subset(level == index)
        result = measured(here)
        telling = (part := here.estimate()) is not None and part.cases >= _LEAST_TELLING_CASES
        gone = telling and vanished(overall, result, cases.cross_validated)
        if overall and gone:
            # Some subgroup always looks poor by luck, so its shortfall must be more than that. The
            # larger its share of the whole, the less luck can part the two.
            luck = (result["interval"][1] - result["value"]) * (1 - len(here) / everyone) ** 0.5
            gone = overall.value - result["value"] > luck
        levels.append({"level": name, **result, **confusion(here), "vanishes": gone})
    note = None
    if len(names) < 2:
        note = "There is nothing to test: " + (
            "the column has only one group." if names else "the column is empty."
        )
    elif len(set(cases.calls)) < 2:
        note = f"Every {cases.unit} here got the same call, so the calls cannot be tested."
    return {
        **present.summary(),
        "grouping": grouping,
        "levels": levels,
        "within": within(found, cases, level),
        "against_calls": _test(cases, cases.calls, level, seed),
        "against_labels": _test(cases, cases.truths, level, seed) if cases.target.classes else None,
        "note": note,
    }


def within(found: TargetCases, cases: Cases, groups: NDArray) -> Result:
    """Give the measure when only cases of the same group are compared."""
    result = summarised(cases.estimate(strata=groups), cases.cross_validated)
    return {**result, "vanishes": vanished(found.counted.estimate(), result, cases.cross_validated)}


def vanished(overall: stats.Estimate | None, part: Result, cross_validated: bool) -> bool:
    """Tell whether a clear result lost over half its lead on chance, and is no longer clear."""
    if overall is None or part["value"] is None or overall.value <= overall.chance:
        return False
    return (
        overall.p(cross_validated) <= SIGNIFICANT
        and part["value"] < (overall.value + overall.chance) / 2
        and part["interval"][0] <= overall.chance
    )


def molecular_score(found: TargetCases, column: Column) -> Result:
    """Give the rank correlation of the image's score with a continuous one."""
    present = known_values(found, column)
    result = spearman(present.cases, present.column.values)
    note = "There is nothing to correlate: too few values differ."
    return {
        **present.summary(),
        "spearman": result["value"],
        "interval": result["interval"],
        "p": result["p"],
        "note": note if result["value"] is None else None,
    }


def followed(found: TargetCases, follow_up: FollowUp) -> tuple[NDArray[np.bool_], NDArray]:
    """Give which patients have a follow-up, and their times and events."""
    values, of_slides = np.full((len(found.patients), 2), np.nan), follow_up.values[found.rows]
    values[found.slides.patient_index[known(of_slides)]] = of_slides[known(of_slides)]
    return known(values), values[known(values)]


def survival(
    found: TargetCases, follow_up: FollowUp, covariates: Sequence[Column], *, learnt: bool = False
) -> Result:
    """Compare the survival of patients by their call, alone and adjusted for `covariates`.

    If the model has `learnt` this very follow-up, the Cox models take its score, per deviation,
    and the tests allow for cross-validation.
    """
    usable, values = followed(found, follow_up)
    cases, (times, events) = found.patients.subset(usable), values.T
    calls = cases.calls == 1
    result: Result = {
        "time": follow_up.time,
        "event": follow_up.event,
        "classes": list(found.target.classes),
        "unit": "patient",
        "count": len(cases),
        "dropped": int((~usable).sum()),
        **dict.fromkeys(("log_rank", "cox", "adjusted", "note")),
    }
    for name, side in (("called_positive", calls), ("called_negative", ~calls)):
        median = stats.kaplan_meier(times[side], events[side]).median if side.any() else None
        result[name] = {
            "count": int(side.sum()),
            "events": int(events[side].sum()),
            "median": median,
        }
    if not len(cases):
        return {**result, "note": "No patient has both a time and an event status."}
    estimate = cases.estimate() if learnt else None
    inflation = estimate.inflation(cases.cross_validated) if estimate else 1
    image = cases.scores[:, 0] / (cases.scores.std() or 1) if learnt else calls
    try:
        if learnt:
            ratio = stats.cox_regression(times, events, image[:, None])[0]
            result["cox"] = _hazard_ratio(ratio, inflation)
        test = stats.log_rank(times, events, calls)
        widened = float(chi2.sf(test.statistic / inflation, 1))  # type: ignore[operator]
        result["log_rank"] = {**test._asdict(), "p": widened, "p_if_independent": test.p}
        if not learnt:
            result["cox"] = _hazard_ratio(stats.cox(times, events, calls))
    except BraffastError as error:
        result["note"] = str(error)
    if covariates:
        columns = [found.by_patient(column).subset(usable) for column in covariates]
        result["adjusted"] = _adjusted_cox(values, image, columns, inflation)
    return result


def _adjusted_cox(
    follow_up: NDArray, image: NDArray, columns: Sequence[Column], inflation: float
) -> Result | None:
    """Fit a Cox model to the patients who have every column, as R does."""
    complete = np.all([column.present for column in columns], axis=0)
    times, events = follow_up[complete].T
    if not events.any():
        return None
    terms: list[Result] = []
    table = [image[complete]]
    for column in (column.subset(complete) for column in columns):
        if column.numeric:
            terms.append({"column": column.name, "level": None, "reference": None})
            table.append(np.array(column.values))
            continue
        names, level, _ = column.levels()
        reference = int(np.bincount(level).argmax())
        for index in np.delete(np.arange(len(names)), reference):
            terms.append(
                {"column": column.name, "level": names[index], "reference": names[reference]}
            )
            table.append(level == index)
    first, *others = stats.cox_regression(times, events, np.column_stack(table))
    return {
        "unit": "patient",
        "count": len(times),
        "dropped": int((~complete).sum()),
        "events": int(events.sum()),
        "image": _hazard_ratio(first, inflation),
        "terms": [{**term, "cox": _hazard_ratio(r)} for term, r in zip(terms, others, strict=True)],
    }


def _hazard_ratio(found: stats.HazardRatio | None, inflation: float = 1) -> Result | None:
    if found is None:
        return None
    ends = found.ratio * (np.array(found.interval) / found.ratio) ** np.sqrt(inflation)
    p = 2 * norm.sf(norm.isf(found.p / 2) / np.sqrt(inflation))
    return {
        "hazard_ratio": found.ratio,
        "interval": np.nan_to_num(ends).tolist(),
        "p": float(p),
        "p_if_independent": found.p,
    }


def _test(cases: Cases, classes: NDArray, level: NDArray, seed: int) -> Result | None:
    if len(set(level)) < 2 or len(set(classes)) < 2:
        return None
    member, called = level[:, None] == np.unique(level), classes[:, None] == np.unique(classes)
    result = stats.association(member.T.astype(int) @ called, seed)._asdict()
    if cases.unit == "slide":
        result["p_by_patient"] = _p_by_patient(cases, called[:, 1:], member[:, 1:])
    return result


def _p_by_patient(cases: Cases, outcomes: NDArray, predictors: NDArray) -> float | None:
    """Test an association among slides by a score test with the variance taken over patients."""
    left, right = (each - each.mean(axis=0) for each in (outcomes, predictors))
    terms = (left[:, :, None] * right[:, None]).reshape(len(cases), -1)
    sums = np.zeros((cases.patient_index.max() + 1, terms.shape[1]))
    np.add.at(sums, cases.patient_index, terms)
    # U' (Σ uu')⁻¹ U is the sum of the fitted values when 1 is regressed on the patients' u.
    fit, _, rank, _ = np.linalg.lstsq(sums, np.ones(len(sums)), rcond=1e-9)
    return float(chi2.sf((sums @ fit).sum(), rank)) if 0 < rank < len(sums) else None
