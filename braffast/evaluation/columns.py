"""The cohort's columns that an evaluation asks about, checked before any slide is read."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from braffast.cohort.cells import categories, parse_number, parse_numbers
from braffast.cohort.cohort import Cohort
from braffast.cohort.table import match_column
from braffast.cohort.targets import outcome_columns
from braffast.errors import BraffastError

SurvivalColumns = str | tuple[str, str]

# Numbers with so few different values are codes, such as a stage, and each is a group.
_MOST_NUMERIC_LEVELS = 8
# The rows that a table of subgroups can have and still be read.
_MOST_LEVELS = 12


@dataclass(frozen=True)
class Column:
    """A value for each slide or case: numbers if `numeric`, else texts. None is missing."""

    name: str
    values: list
    numeric: bool = False

    @property
    def present(self) -> NDArray[np.bool_]:
        return np.array([value is not None for value in self.values], bool)

    def subset(self, where: NDArray) -> Self:
        return replace(self, values=np.array(self.values, object)[where].tolist())

    def levels(self, most: int = _MOST_LEVELS) -> tuple[list[str], NDArray[np.intp], str | None]:
        """Give the groups' names, each value's group (-1 if none), and how values were merged."""
        counts = Counter(value for value in self.values if value is not None)
        if self.numeric and len(counts) > _MOST_NUMERIC_LEVELS:
            cut = min(float(np.median(list(counts.elements()))), sorted(counts)[-2])
            level = [-1 if value is None else int(value > cut) for value in self.values]
            return [f"≤ {cut:g}", f"> {cut:g}"], np.array(level, np.intp), "split at the median"
        kept = sorted(counts, key=float if self.numeric else str.casefold)
        if pooled := len(kept) > most:
            commonest = set(sorted(kept, key=lambda value: -counts[value])[: most - 1])
            kept = [value for value in kept if value in commonest]
        place = {value: index for index, value in enumerate(kept)} | {None: -1}
        names = [f"{value:g}" if self.numeric else value for value in kept]
        return (
            names + [f"{len(counts) - len(kept)} other values"] * pooled,
            np.array([place.get(value, len(kept)) for value in self.values], np.intp),
            "the rarest values pooled" if pooled else None,
        )


@dataclass(frozen=True)
class FollowUp:
    """The names of a time and an event column, and a row of both for each slide."""

    time: str
    event: str
    values: NDArray[np.float64]


@dataclass(frozen=True)
class ClinicalColumns:
    strata: list[Column]
    covariates: list[Column]
    site: Column | None
    score: Column | None
    survival: list[FollowUp]

    def without(self, target: str) -> "ClinicalColumns":
        """A column cannot be a covariate, a subgroup, a confounder or a check of itself."""
        return ClinicalColumns(
            strata=[column for column in self.strata if column.name != target],
            covariates=[column for column in self.covariates if column.name != target],
            site=self.site if self.site and self.site.name != target else None,
            score=self.score if self.score and self.score.name != target else None,
            survival=[each for each in self.survival if each.time != target],
        )

    def subset(self, where: NDArray) -> "ClinicalColumns":
        return ClinicalColumns(
            strata=[column.subset(where) for column in self.strata],
            covariates=[column.subset(where) for column in self.covariates],
            site=self.site and self.site.subset(where),
            score=self.score and self.score.subset(where),
            survival=[replace(each, values=each.values[where]) for each in self.survival],
        )


def clinical_columns(
    cohort: Cohort,
    *,
    strata: str | Sequence[str] = (),
    covariates: str | Sequence[str] = (),
    site_column: str | None = "site",
    score_column: str | None = None,
    survival: str | Sequence[SurvivalColumns] = (),
) -> ClinicalColumns:
    """Find and parse every column, so that a slip of the pen costs seconds and not the run."""
    if site_column == "site":  # the default, which a cohort need not have
        site_column = match_column("site", cohort.columns)
    site = score = None
    if site_column is not None:
        site = Column(site_column, categories(cohort.column(site_column)))
    if score_column is not None:
        score = Column(score_column, parse_numbers(cohort.column(score_column), score_column), True)
    return ClinicalColumns(
        strata=_columns(cohort, [*_listed(strata), *_listed(covariates)]),
        covariates=[_covariate(column) for column in _columns(cohort, _listed(covariates))],
        site=site,
        score=score,
        survival=[_follow_up(cohort, pair) for pair in _listed(survival)],
    )


def _follow_up(cohort: Cohort, pair: SurvivalColumns) -> FollowUp:
    time, event = outcome_columns(pair, "--survival").resolved(cohort.columns).columns
    return FollowUp(time, event, cohort.follow_up(pair, "--survival"))


def _listed(names: str | Iterable | None) -> list:
    listed = [names] if isinstance(names, str) else list(names or ())
    return [name for index, name in enumerate(listed) if name not in listed[:index]]


def _columns(cohort: Cohort, names: Sequence[str]) -> list[Column]:
    """Read each column once, as numbers if it holds nothing else."""
    found = {}
    for given in names:
        cells, name = cohort.column(given), str(match_column(given, cohort.columns))
        try:
            found[name] = Column(name, parse_numbers(cells, name), numeric=True)
        except BraffastError:
            found[name] = Column(name, categories(cells))
    return list(found.values())


def _covariate(column: Column) -> Column:
    """Refuse a column that would adjust for nothing, and so flatter the image."""
    distinct = set(column.values) - {None}
    if len(distinct) < 2:
        raise BraffastError(
            f"--covariate {column.name}: the column has fewer than two different values. "
            "Fill it in, or leave it out."
        )
    if not column.numeric:
        numbers = sum(parse_number(text) is not None for text in distinct)
        if numbers > _MOST_NUMERIC_LEVELS:  # ages with one ">89" must not become sixty categories
            parse_numbers([text or "" for text in column.values], column.name)
    return column
