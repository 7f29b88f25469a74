"""Slides with their labels and patients, checked and ready to learn from."""

import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from braffast.cohort import details
from braffast.cohort.cells import clean, value_key
from braffast.cohort.findings import Findings, Skipped
from braffast.cohort.labels import Values, as_texts
from braffast.cohort.matching import is_file
from braffast.cohort.rows import SlideRow, TableOptions
from braffast.cohort.survey import Survey
from braffast.cohort.table import match_column, no_such_column
from braffast.errors import BraffastError
from braffast.files import PathLike


class Cohort:
    """Slides, each with a label of 0 or 1. `read_cohort` makes one from a table.

    The rules are those of a table: a slide with no label is skipped and counted, while a file that
    is absent or given twice is an error. No slide is opened. One class alone is allowed, as in a
    test set.

    Parameters
    ----------
    slides : sequence of path
    labels : sequence
        0 and 1, booleans, or text.
    patients : sequence, optional
        Each slide's patient. Folds keep a patient's slides together.
    outlines : sequence of path or None, optional
        Where there is none, one is looked for beside the slide, or in `outline_dir`.
    mpp : float, optional
        µm per pixel, for files that do not state it.
    mpps : sequence of float or None, optional
        The same, slide by slide.
    names : sequence of str, optional
        What to call the slides in results; their paths by default.
    columns : mapping of str to sequence, optional
        Clinical columns, with a value for each slide.
    positive, negative : str or list of str, optional
        The labels on each side, where they have no conventional sense. For labels that are
        numbers or booleans already, the names of the classes.
    label_column : str
        What is predicted, for messages and reports.
    skipped : sequence of Skipped
        What was left out beforehand.
    outline_dir : path, optional
    whole_tissue : bool
        Use no outlines.

    Attributes
    ----------
    slides, labels, patients, outlines, mpps, names, columns
        As above, for the slides that are used. `labels` is an array of 0 and 1.
    positive, negative : str
        The names of the classes.
    skipped : list of Skipped
    notes : list of str
        What the user should know, though it is no fault.
    """

    def __init__(
        self,
        slides: Iterable[PathLike],
        labels: Iterable[Any],
        patients: Iterable[Any] | None = None,
        *,
        outlines: Iterable[PathLike | None] | None = None,
        mpp: float | None = None,
        mpps: Iterable[float | None] | None = None,
        names: Iterable[str] | None = None,
        columns: Mapping[str, Iterable[Any]] | None = None,
        positive: Values = None,
        negative: Values = None,
        label_column: str = "label",
        skipped: Iterable[Skipped] = (),
        outline_dir: PathLike | None = None,
        whole_tissue: bool = False,
    ) -> None:
        paths = [as_path(slide, "slides") for slide in _as_list(slides, "slides")]

        def texts(values: Iterable[Any] | None, what: str) -> list[str]:
            given = [None] * len(paths) if values is None else _as_list(values, what)
            if len(given) != len(paths):
                raise BraffastError(
                    f"Cohort: {len(paths)} slides but {len(given)} {what}. Give one for each slide."
                )
            return [_as_text(value) for value in given]

        given_labels = _as_list(labels, "labels")
        cells = {
            str(k): texts(v, f"values of {k!r}")
            for k, v in dict({} if columns is None else columns).items()
        }
        rows, extras = [], {}
        for index, (path, name, patient, *extra) in enumerate(
            zip(
                paths,
                texts(names, "names"),
                texts(patients, "patients"),
                map(clean, texts(given_labels, "labels")),
                texts(outlines, "outlines"),
                texts(mpps, "mpps"),
                strict=True,
            )
        ):
            row = SlideRow(name or str(path), path, f"index {index}")
            row.patient = None if patients is None else clean(patient)
            row.cells = {column: values[index] for column, values in cells.items()}
            if not is_file(path):
                row.problem = f"slide {str(path)!r} is not found. Correct its path."
            rows.append(row)
            extras[id(row)] = extra

        options = TableOptions(outline_dir=outline_dir, whole_tissue=whole_tissue, mpp=mpp)
        details.check_options(options)
        only_names = _are_class_names(given_labels, positive, negative)
        survey = Survey(Findings("Cohort", skipped=list(skipped)), label_column)
        survey.settle(
            rows,
            lambda row: extras[id(row)][0],
            (None, None) if only_names else (positive, negative),
            lambda row: details.fill_in(
                row, extras[id(row)][1], extras[id(row)][2], Path(), options
            ),
            options,
        )
        if only_names:
            survey.positive = " or ".join(as_texts(positive)) or survey.positive
            survey.negative = " or ".join(as_texts(negative)) or survey.negative
        self._adopt(survey)

    @classmethod
    def from_survey(cls, survey: Survey) -> Self:
        """Make a cohort of what a survey found, or raise its problems."""
        cohort = cls.__new__(cls)
        cohort._adopt(survey)
        return cohort

    def _adopt(self, survey: Survey) -> None:
        survey.findings.raise_problems()
        self._survey = survey
        rows = survey.rows
        self.slides = [row.slide for row in rows]
        self.labels = np.array(survey.labels, dtype=np.int64)
        known = any(row.patient for row in rows)
        self.patients = [row.patient or "" for row in rows] if known else None
        self.outlines = [row.outline for row in rows]
        self.mpps = [row.mpp for row in rows]
        self.names = [row.name for row in rows]
        self.columns = {
            column: [row.cells[column] for row in rows]
            for column in (rows[0].cells if rows else ())
        }
        self.positive, self.negative = survey.positive, survey.negative
        self.label_column, self.whole_tissue = survey.label_column, survey.whole_tissue
        self.skipped, self.notes = survey.findings.skipped, survey.findings.notes

    def __len__(self) -> int:
        return len(self.slides)

    def __repr__(self) -> str:
        positives = int(self.labels.sum())
        return (
            f"<Cohort: {positives} positive ({self.positive}), {len(self) - positives} negative "
            f"({self.negative}), {len(self.skipped)} skipped>"
        )

    @property
    def synthetic(self) -> bool:
        """Whether a column named `synthetic` says yes for every slide."""
        column = match_column("synthetic", self.columns)
        return column is not None and {cell.lower() for cell in self.columns[column]} == {"yes"}

    def column(self, name: str) -> list[str]:
        """Give a column's text for each slide; case, spaces and punctuation in `name` are free."""
        column = match_column(name, self.columns)
        source = self._survey.findings.source
        if column is None:
            raise BraffastError(f"{source}: {no_such_column(name, self.columns)}")
        if (
            f"{column} (2)" in self.columns
            and self.columns[f"{column} (2)"] != self.columns[column]
        ):
            raise BraffastError(f"{source}: several columns are named {column!r}. Rename one.")
        return self.columns[column]

    def subset(self, indices: Any) -> Self:
        """Give the cohort of the slides at `indices`, or where a mask of booleans is true."""
        try:
            chosen = np.arange(len(self))[indices].reshape(-1)
        except (IndexError, TypeError, ValueError) as error:
            raise BraffastError(f"Cohort.subset: {error}. Give indices or a mask.") from error
        rows = [self._survey.rows[index] for index in chosen]
        return self.from_survey(
            replace(self._survey, rows=rows, labels=self.labels[chosen].tolist())
        )

    def require_both_classes(self) -> None:
        """Raise unless there are positive and negative slides, as training needs."""
        fault = self._survey.one_class_fault() if len(self) else "no slides. Add some."
        if fault:
            raise BraffastError(f"{self._survey.findings.source}: {fault}")

    def summary(self) -> str:
        """Say in a few lines which class is positive, and what was used and skipped."""
        return "\n".join(self._survey.summary())


def as_path(value: Any, what: str) -> Path:
    """Take a path from Python code, which may hand over anything."""
    if not isinstance(value, str | os.PathLike):
        raise BraffastError(f"{what}: expected a file's path, not {type(value).__name__}.")
    return Path(value)


def _as_list(values: Any, what: str) -> list[Any]:
    unordered = isinstance(values, str | bytes | Set | Mapping)
    if unordered or not isinstance(values, Iterable) or getattr(values, "ndim", 1) != 1:
        raise BraffastError(
            f"Cohort: {what} must be a flat list with one item for each slide, "
            f"not this {type(values).__name__}. To read a table, use read_cohort."
        )
    return list(values)


def _as_text(value: Any) -> str:
    """Text stays as it is; None, NaN and pandas' NA are an empty cell."""
    text = os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value)
    return "" if not isinstance(value, str) and text in ("None", "nan", "<NA>", "NaT") else text


def _are_class_names(labels: list[Any], positive: Values, negative: Values) -> bool:
    """With labels of 0 and 1, ``positive="mutant"`` can only be what to call class 1."""
    binary = {"0", "1", "true", "false"}
    named = [*as_texts(positive), *as_texts(negative)]
    return not any(value_key(name) in binary for name in named) and all(
        not isinstance(label, str) and value_key(_as_text(label)) in {*binary, ""}
        for label in labels
    )
