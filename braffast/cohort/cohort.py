"""Slides with their targets and patients, checked and ready to learn from."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from braffast.cohort.cells import as_texts, clean, value_key
from braffast.cohort.checking import GIVEN_LABELS, CohortCheck, check_options, fill_in
from braffast.cohort.matching import FEATURE_SUFFIXES, is_slide
from braffast.cohort.rows import Findings, Skipped, SlideRow, TableOptions
from braffast.cohort.table import match_column, no_such_column
from braffast.cohort.targets import (
    Columns,
    Outcomes,
    Sides,
    TargetColumns,
    TargetOptions,
    outcome_columns,
    read_target,
)
from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.model.target import Target
from braffast.phrases import counted, some
from braffast.slides.names import refusal


class Cohort:
    """Slides, and what is to be predicted of each. `read_cohort` makes one from a table.

    The rules are those of a table: a slide with no label is skipped and counted, while a file that
    is absent or given twice is an error. No slide is opened. One class alone is allowed, as in a
    test set.

    Parameters
    ----------
    slides : sequence of path
    labels : sequence, optional
        Two classes: 0 and 1, booleans, or text.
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
    label, classes, number, outcome : str or list of str, optional
        Further targets, as names of `columns`; see `read_cohort`.
    positive, negative : str, list of str or dict, optional
        The labels on each side, where they have no conventional sense. For labels that are
        numbers or booleans already, the names of the classes.
    label_column : str
        What to call `labels` in messages and reports.
    skipped : sequence of Skipped
        What was left out beforehand.
    outline_dir : path, optional
    whole_tissue, pen : bool
        Use all the tissue, or what is ringed in pen, and no outlines.

    Attributes
    ----------
    slides, patients, outlines, mpps, names, columns, whole_tissue, pen
        As above, for the slides that are used: those with a value for any target.
    targets : list of Target
    truths : list of ndarray
        For each target, each slide's value: 0 or 1, the index of its class, its number, or a row
        of time and event. NaN where it has none.
    labels, positive, negative, label_column
        Where the one target has two classes: an array of 0 and 1, and the names.
    found_by_id : bool
        Whether patient ids found the slides, so that nobody has said that each is H&E.
    skipped : list of Skipped
    notes : list of str
        What the user should know, though it is no fault.
    """

    def __init__(
        self,
        slides: Iterable[PathLike],
        labels: Iterable[Any] | None = None,
        patients: Iterable[Any] | None = None,
        *,
        outlines: Iterable[PathLike | None] | None = None,
        mpp: float | None = None,
        mpps: Iterable[float | None] | None = None,
        names: Iterable[str] | None = None,
        columns: Mapping[str, Iterable[Any]] | None = None,
        label: Columns = None,
        classes: Columns = None,
        number: Columns = None,
        outcome: Outcomes = None,
        positive: Sides = None,
        negative: Sides = None,
        label_column: str = "label",
        skipped: Iterable[Skipped] = (),
        outline_dir: PathLike | None = None,
        whole_tissue: bool = False,
        pen: bool = False,
    ) -> None:
        paths = [as_path(slide, "slides") for slide in _as_list(slides, "slides")]

        def texts(values: Iterable[Any] | None, what: str) -> list[str]:
            given = [None] * len(paths) if values is None else _as_list(values, what)
            if len(given) != len(paths):
                raise BraffastError(
                    f"Cohort: {len(paths)} slides but {len(given)} {what}. Give one for each slide."
                )
            return [_as_text(value) for value in given]

        cells = {
            str(k): texts(v, f"values of {k!r}")
            for k, v in dict({} if columns is None else columns).items()
        }
        wanted = TargetOptions(label=label, classes=classes, number=number, outcome=outcome)
        named = labels is None or any(x is not None for x in (label, classes, number, outcome))
        sources = [_among(request, cells) for request in wanted.requests()] if named else []
        only_names = False
        if labels is not None:
            labels = _as_list(labels, "labels")
            cells[GIVEN_LABELS] = [*map(clean, texts(labels, "labels"))]
            sources.insert(
                0, TargetColumns("binary", (GIVEN_LABELS,), "--label", name=label_column)
            )
            only_names = not named and _are_class_names(labels, positive, negative)
        rows, extras = [], {}
        for index, (path, name, patient, *extra) in enumerate(
            zip(
                paths,
                texts(names, "names"),
                texts(patients, "patients"),
                texts(outlines, "outlines"),
                texts(mpps, "mpps"),
                strict=True,
            )
        ):
            row = SlideRow(name or str(path), path, f"index {index}")
            row.patient = None if patients is None else clean(patient)
            row.cells = {column: values[index] for column, values in cells.items()}
            if why := refusal(path):
                row.problem = why
            elif not is_slide(path):
                row.problem = f"slide {str(path)!r} is not found. Correct its path."
            rows.append(row)
            extras[id(row)] = extra

        options = TableOptions(outline_dir=outline_dir, whole_tissue=whole_tissue, pen=pen, mpp=mpp)
        check_options(options)
        if not only_names:
            wanted = replace(wanted, positive=positive, negative=negative)
        check = CohortCheck(Findings("Cohort", skipped=list(skipped)), options)
        check.settle(
            rows,
            wanted.with_sides(sources, rows),
            lambda row: fill_in(row, extras[id(row)][0], extras[id(row)][1], Path(), options),
        )
        for values in check.targets if only_names else ():
            sides = zip((negative, positive), values.target.classes, strict=True)
            given = tuple(" or ".join(as_texts(side)) or usual for side, usual in sides)
            values.target = replace(values.target, classes=given)
        self._adopt(check)

    @classmethod
    def from_check(cls, check: CohortCheck) -> Self:
        """Make a cohort of the slides that passed a check, or raise its problems."""
        cohort = cls.__new__(cls)
        cohort._adopt(check)
        return cohort

    def _adopt(self, check: CohortCheck) -> None:
        check.findings.raise_problems()
        self.check = check
        rows = check.rows
        self.slides = [row.slide for row in rows]
        self.targets = [values.target for values in check.targets]
        self.truths = [values.truths for values in check.targets]
        known = any(row.patient for row in rows)
        self.patients = [row.patient or "" for row in rows] if known else None
        self.outlines = [row.outline for row in rows]
        self.found_by_id, self.signatures = check.found_by_id, check.signatures
        self.mpps = [row.mpp for row in rows]
        self.names = [row.name for row in rows]
        self.columns = {
            column: [row.cells[column] for row in rows]
            for column in (rows[0].cells if rows else ())
            if column != GIVEN_LABELS
        }
        self.whole_tissue, self.pen = check.options.whole_tissue, check.options.pen
        self.outline_dir = check.options.outline_dir
        self.skipped, self.notes = check.findings.skipped, check.findings.notes

    def __len__(self) -> int:
        return len(self.slides)

    def __repr__(self) -> str:
        what = f"{counted(len(self), 'slide')}, {some(target.name for target in self.targets)}"
        if [target.kind for target in self.targets] == ["binary"]:
            positives, negatives = int(self.labels.sum()), int((self.labels == 0).sum())
            what = f"{positives} positive ({self.positive}), {negatives} negative ({self.negative})"
        return f"<Cohort: {what}, {len(self.skipped)} skipped>"

    def _only_label(self) -> Target:
        if [target.kind for target in self.targets] != ["binary"]:
            raise BraffastError(
                f"{self.check.findings.source}: one target of two classes is needed here, not "
                f"{some(f'{t.name!r} ({t.kind})' for t in self.targets)}. Give one --label; in "
                "Python, use `targets` and `truths`, or `only`."
            )
        return self.targets[0]

    @property
    def labels(self) -> NDArray[np.int64]:
        """0 or 1 for each slide."""
        self._only_label()
        return self.truths[0].astype(np.int64)

    @property
    def positive(self) -> str:
        """The name of class 1."""
        return self._only_label().classes[1]

    @property
    def negative(self) -> str:
        """The name of class 0."""
        return self._only_label().classes[0]

    @property
    def label_column(self) -> str:
        """The name of the first target."""
        return self.targets[0].name

    @property
    def has_features(self) -> bool:
        """Whether `slides` are files of another tool's tile features."""
        return any(slide.suffix.lower() in FEATURE_SUFFIXES for slide in self.slides)

    @property
    def synthetic(self) -> bool:
        """Whether a column named `synthetic` says yes for every slide."""
        column = match_column("synthetic", self.columns)
        return column is not None and {cell.lower() for cell in self.columns[column]} == {"yes"}

    def column(self, name: str) -> list[str]:
        """Give a column's text for each slide; case, spaces and punctuation in `name` are free."""
        column = match_column(name, self.columns)
        source = self.check.findings.source
        if column is None:
            raise BraffastError(f"{source}: {no_such_column(name, self.columns)}")
        if (
            f"{column} (2)" in self.columns
            and self.columns[f"{column} (2)"] != self.columns[column]
        ):
            raise BraffastError(f"{source}: several columns are named {column!r}. Rename one.")
        return self.columns[column]

    def follow_up(
        self, pair: str | Sequence[str], option: str = "--outcome"
    ) -> NDArray[np.float64]:
        """Read ``"TIME,EVENT"`` as an outcome is read: a row of time and event for each slide.

        Errors name `option`, by which the user gave the columns.
        """
        source = _among(outcome_columns(pair, option), self.columns)
        return read_target(source, self.check.rows).truths.reshape(-1, 2)

    def only(self, name: str) -> Self:
        """Give the cohort of one target, and of the slides that have a value for it."""
        names = [target.name for target in self.targets]
        if (found := match_column(name, names)) is None:
            raise BraffastError(f"No target {name!r}. The targets are: {some(map(repr, names))}.")
        values = self.check.targets[names.index(found)]
        check = replace(self.check, targets=[values])
        return self.from_check(check.subset(np.flatnonzero(values.known).tolist()))

    def subset(self, indices: Any) -> Self:
        """Give the cohort of the slides at `indices`, or where a mask of booleans is true."""
        try:
            chosen = np.arange(len(self))[indices].reshape(-1)
        except (IndexError, TypeError, ValueError) as error:
            raise BraffastError(f"Cohort.subset: {error}. Give indices or a mask.") from error
        return self.from_check(self.check.subset(chosen.tolist()))

    def without(self, reasons: Mapping[int, str]) -> Self:
        """Skip and count the slides at some indices, each for its reason."""
        check = self.check.subset([index for index in range(len(self)) if index not in reasons])
        rows = self.check.rows
        skipped = [
            Skipped(rows[index].name, rows[index].place, why) for index, why in reasons.items()
        ]
        check.findings = replace(check.findings, skipped=[*self.skipped, *skipped])
        return self.from_check(check)

    def with_signatures(self, signatures: NDArray[np.uint64], notes: Sequence[str] = ()) -> Self:
        """Keep a signature of each slide's looks, in step with any subset."""
        findings = replace(self.check.findings, notes=[*self.notes, *notes])
        return self.from_check(replace(self.check, findings=findings, signatures=signatures))

    def require_both_classes(self) -> None:
        """Raise unless every target varies, as training needs."""
        faults = self.check.nothing_to_learn() if len(self) else ["no slides. Add some."]
        Findings(self.check.findings.source, faults).raise_problems()

    def summary(self) -> str:
        """Say in a few lines which class is positive, and what was used and skipped."""
        return "\n".join(self.check.summary())


def _among(request: TargetColumns, columns: Collection[str]) -> TargetColumns:
    """Find a target's columns among those given from Python."""
    source, found = request.resolved(columns), []
    for name in source.columns:
        if (column := match_column(name, columns)) is None:
            raise BraffastError(f"Cohort: {no_such_column(name, columns)}")
        found.append(column)
    return replace(source, columns=tuple(found))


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


def _are_class_names(labels: list[Any], positive: Sides, negative: Sides) -> bool:
    """With labels of 0 and 1, ``positive="mutant"`` can only be what to call class 1."""
    binary = {"0", "1", "true", "false"}
    named = [*as_texts(positive), *as_texts(negative)]
    if isinstance(positive, Mapping) or isinstance(negative, Mapping):
        return False
    return not any(value_key(name) in binary for name in named) and all(
        not isinstance(label, str) and value_key(_as_text(label)) in {*binary, ""}
        for label in labels
    )
