"""Held-out results for one target, by slide or by patient: the rows that every analysis counts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from braffast import stats
from braffast.caching import cached_property
from braffast.errors import BraffastError
from braffast.evaluation.columns import Column
from braffast.model.head import Head, class_leads, flags_of
from braffast.model.prediction import Call
from braffast.model.target import Target


@dataclass(frozen=True, kw_only=True)
class Cases:
    """One row per case in each array. `unit` is "slide" or "patient".

    `scores` has a column for each output (of several classes, `class_leads`) and `probabilities`
    for each class. `calls` holds the class called; for other kinds, 1 above the threshold.
    """

    target: Target
    unit: str
    cross_validated: bool
    patients: NDArray[np.str_]
    folds: NDArray[np.str_]
    truths: NDArray[np.float64]
    scores: NDArray[np.float64]
    thresholds: NDArray[np.float64]
    calls: NDArray[np.intp]
    probabilities: NDArray[np.float64]
    values: NDArray[np.float64]
    flagged: NDArray[np.bool_]
    unscored: NDArray[np.bool_]

    @classmethod
    def of_calls(cls, target: Target, calls: Sequence[Call], **facts: Any) -> Self:
        """Gather calls. One with no score gets the median of the others, and so still counts."""
        given = np.array([call.scores for call in calls], float)
        unscored = np.isnan(given).any(axis=1)
        if unscored.all():
            raise BraffastError(
                f"No slide has any usable tissue for {target.name!r}: {calls[0].reason}."
            )
        scores = median_where(unscored, given)
        thresholds = np.array([call.thresholds for call in calls])
        probabilities = np.array([call.probabilities for call in calls], float)
        probabilities[unscored] = probabilities[~unscored].mean(axis=0)
        margins = scores - thresholds
        called = margins.argmax(axis=1) if target.kind == "classes" else margins[:, 0] > 0
        return cls(
            target=target,
            scores=class_leads(scores),
            thresholds=thresholds[:, 0],
            calls=called.astype(np.intp),
            probabilities=probabilities,
            values=median_where(unscored, np.array([call.value for call in calls], float)),
            flagged=flags_of(calls),
            unscored=unscored,
            **facts,
        )

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def labels(self) -> NDArray[np.bool_]:
        """For two classes, which cases are truly positive."""
        return self.truths == 1

    @property
    def margins(self) -> NDArray[np.float64]:
        """For one output, how far each score is above its threshold."""
        return self.scores[:, 0] - self.thresholds

    @cached_property
    def patient_index(self) -> NDArray[np.intp]:
        """Each case's patient, numbered in the order of their names."""
        return np.unique(self.patients, return_inverse=True)[1]

    def subset(self, where: NDArray) -> Self:
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(
            self, **{k: v[where] for k, v in arrays.items() if isinstance(v, np.ndarray)}
        )

    def against_rest(self, index: int) -> Self:
        """Make a two-class target of one of several classes."""
        name, chance = self.target.classes[index], self.probabilities[:, index]
        return replace(
            self,
            target=Target(self.target.name, "binary", (f"not {name}", name)),
            truths=(self.truths == index).astype(float),
            scores=self.scores[:, [index]],
            thresholds=np.zeros(len(self)),
            calls=(self.calls == index).astype(np.intp),
            probabilities=np.column_stack([1 - chance, chance]),
        )

    def estimate(
        self, scores: NDArray | None = None, strata: NDArray | None = None
    ) -> stats.Estimate | None:
        """Give the target's measure of these scores or of others, if the cases allow one."""
        ranked = self.scores if scores is None else scores
        return measure_or_none(self.target, self.truths, ranked, self.patients, strata)


@dataclass(frozen=True)
class TargetCases:
    """A target's cases in both units. `rows` are the places of `slides` in the cohort."""

    slides: Cases
    patients: Cases
    rows: NDArray[np.intp]

    @classmethod
    def of_calls(
        cls,
        target: Target,
        truths: NDArray,
        calls: Sequence[Call],
        *,
        patients: NDArray[np.str_],
        folds: NDArray[np.str_],
        heads: Mapping[str, Head],
        cross_validated: bool,
    ) -> Self:
        """Keep the slides that have a truth, and call each patient by their fold's head."""
        rows, of_patient = np.flatnonzero(known(truths)), defaultdict(list)
        for row in rows.tolist():
            of_patient[patients[row]].append(calls[row])
        first = rows[np.unique(patients[rows], return_index=True)[1]]
        pooled = [heads[folds[row]].for_patient(of_patient[patients[row]]) for row in first]
        slides, people = (
            Cases.of_calls(
                target,
                found,
                unit=unit,
                cross_validated=cross_validated,
                patients=patients[chosen],
                folds=folds[chosen],
                truths=truths[chosen],
            )
            for unit, chosen, found in (
                ("slide", rows, [calls[row] for row in rows.tolist()]),
                ("patient", first, pooled),
            )
        )
        return cls(slides, people, rows)

    @property
    def target(self) -> Target:
        return self.slides.target

    @cached_property
    def counted(self) -> Cases:
        """Patients, unless one's slides differ in truth, so that only slides can be right."""
        alike = (self.patients.truths[self.slides.patient_index] == self.slides.truths).all()
        return self.patients if alike else self.slides

    def two_sided(self) -> list["TargetCases"]:
        """Give these cases, or if they are of several classes, each class against the rest."""
        if self.target.kind != "classes":
            return [self]
        return [
            TargetCases(self.slides.against_rest(i), self.patients.against_rest(i), self.rows)
            for i in range(self.target.outputs)
        ]

    def patient_values(self, column: Column) -> list[list]:
        """Give the different values, other than None, that each patient's slides have."""
        found: list[dict] = [{} for _ in range(len(self.patients))]
        for patient, row in zip(self.slides.patient_index, self.rows, strict=True):
            if column.values[row] is not None:
                found[patient][column.values[row]] = None
        return [list(values) for values in found]

    def by_patient(self, column: Column) -> Column:
        """Give each patient's first value."""
        return replace(column, values=[(v or [None])[0] for v in self.patient_values(column)])

    def with_columns(self, columns: Sequence[Column]) -> tuple[Cases, list[Column]]:
        """Give the cases and their values: slides, if a column differs within a patient."""
        differs = any(len(v) > 1 for column in columns for v in self.patient_values(column))
        if self.counted is self.patients and not differs:
            return self.patients, [self.by_patient(column) for column in columns]
        return self.slides, [column.subset(self.rows) for column in columns]


def measure_or_none(
    target: Target,
    truths: NDArray,
    scores: NDArray,
    patients: NDArray | None = None,
    strata: NDArray | None = None,
) -> stats.Estimate | None:
    try:
        return stats.measure(target.kind, truths, scores, patients, strata=strata)
    except BraffastError:
        return None


def median_where(missing: NDArray[np.bool_], values: NDArray) -> NDArray[np.float64]:
    """Give the missing rows the median of the others, which speaks for neither side."""
    filled = values.astype(float)
    filled[missing] = np.median(values[~missing], axis=0) if not missing.all() else 0
    return filled


def known(truths: NDArray) -> NDArray[np.bool_]:
    """Which rows have a true value."""
    return ~np.isnan(truths.reshape(len(truths), -1)).any(axis=1)
