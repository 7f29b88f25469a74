"""The cohort's columns that an evaluation asks about, checked before any slide is read."""

from collections.abc import Sequence
from dataclasses import dataclass

from braffast.cohort.cells import clean, is_missing, parse_event, parse_numbers, value_key
from braffast.cohort.cohort import Cohort
from braffast.cohort.findings import some
from braffast.cohort.table import match_column
from braffast.errors import BraffastError
from braffast.learn.cases import values_by_patient

SurvivalColumns = str | tuple[str, str]


@dataclass(frozen=True)
class Column:
    """A value for each slide; None where it is missing."""

    name: str
    values: list


@dataclass(frozen=True)
class ClinicalColumns:
    strata: list[Column]
    site: Column | None
    score: Column | None
    survival: list[tuple[Column, Column]]


def clinical_columns(
    cohort: Cohort,
    strata: str | Sequence[str],
    score_column: str | None,
    survival: str | Sequence[SurvivalColumns],
) -> ClinicalColumns:
    """Find and parse every column, so that a slip of the pen costs seconds and not the run."""
    return ClinicalColumns(
        strata=[_texts(cohort, name) for name in _distinct(strata)],
        site=_optional(cohort, "site"),
        score=None if score_column is None else _numbers(cohort, score_column),
        survival=[_follow_up(cohort, pair) for pair in _distinct(survival)],
    )


def _distinct(names: str | Sequence) -> list:
    listed = [names] if isinstance(names, str) else list(names or ())
    return [name for index, name in enumerate(listed) if name not in listed[:index]]


def _optional(cohort: Cohort, name: str) -> Column | None:
    found = match_column(name, cohort.columns)
    return None if found is None else _texts(cohort, found)


def _texts(cohort: Cohort, name: str) -> Column:
    """Give the cells, each value in the first of its spellings."""
    spellings: dict[str, str] = {}
    values = [
        None if is_missing(cell) else spellings.setdefault(value_key(cell), clean(cell))
        for cell in cohort.column(name)
    ]
    return Column(name, values)


def _numbers(cohort: Cohort, name: str) -> Column:
    return Column(name, parse_numbers(cohort.column(name), name))


def _follow_up(cohort: Cohort, pair: SurvivalColumns) -> tuple[Column, Column]:
    names = [name.strip() for name in (pair.split(",") if isinstance(pair, str) else pair)]
    if len(names) != 2 or not all(names):
        raise BraffastError(
            f"--survival takes two columns, TIME,EVENT, and got {pair!r}. "
            'Write it like os_months,os_event; in Python, survival=[("os_months", "os_event")].'
        )
    columns = _numbers(cohort, names[0]), _events(cohort, *names)
    for column in columns:
        by_patient = values_by_patient(cohort.patients, column.values) if cohort.patients else {}
        for patient, values in by_patient.items():
            if len(values) > 1:
                raise BraffastError(
                    f"The slides of patient {patient} disagree in the column {column.name!r}. "
                    "A patient has one follow-up: make their rows agree."
                )
    return columns


def _events(cohort: Cohort, time: str, event: str) -> Column:
    name, named, value = (event, "", "") if event in cohort.columns else event.partition("=")
    name = name.strip()
    texts = _texts(cohort, name).values
    found = sorted(set(texts) - {None})
    holds = f"The column {name!r} holds {some(map(repr, found)) or 'no values'}"
    advice = f"Name the value that marks an event: --survival {time},{name}=VALUE."
    meaning = {text: parse_event(text) for text in found}
    if named:
        meaning = {text: value_key(text) == value_key(value) for text in found}
        if not any(meaning.values()):
            raise BraffastError(f"{holds}, and never {value!r}. {advice}")
    elif "cens" in name.lower():
        raise BraffastError(f"{holds}, and its name suggests that 1 may mean censored. {advice}")
    elif None in meaning.values():
        raise BraffastError(f"{holds}, not just 1 for an event and 0 for none. {advice}")
    return Column(name, [meaning.get(text) for text in texts])
