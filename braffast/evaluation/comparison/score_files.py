"""Reading what `evaluate` or another tool wrote: whose each row is, its truth and its scores."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from braffast.cohort.cells import is_missing, normalise_id, parse_number, parse_numbers, value_key
from braffast.cohort.listing import PATIENT_COLUMNS, SLIDE_COLUMNS
from braffast.cohort.rows import SlideRow
from braffast.cohort.table import Table, read_table
from braffast.cohort.targets import TargetColumns, read_target
from braffast.errors import BraffastError
from braffast.evaluation.metrics import METRICS, PREDICTIONS
from braffast.evaluation.performance import Result
from braffast.model.target import Target
from braffast.phrases import some
from braffast.slides.names import SLIDE_SUFFIXES

# Column names, best first. Y and p_1 are CLAM's, and pred is STAMP's.
_TRUTH_COLUMNS = ("truth", "y_true", "ground_truth", "true_label", "Y")
_ID_COLUMNS = (*PATIENT_COLUMNS, "sample_id", "sample", "id")
_SCORE_COLUMNS = (
    *("score", "probability", "prob", "proba", "y_score", "y_prob", "risk", "risk_score"),
    *("pred_score", "logit", "y_pred", "prediction", "pred"),
)
_CLASS_PREFIXES = ("score", "probability", "prob", "proba", "p", "y_pred", "pred")
_BOOKKEEPING = ("fold", "split", "loss", "label", "Y_hat", "threshold", "index", *_TRUTH_COLUMNS)
_STAMP_FILES = "*/patient-preds.csv"


@dataclass(frozen=True)
class ScoreFile:
    """A table of scores or truths. `metrics` are those of `evaluate`, if it wrote the table."""

    table: Table
    metrics: Result = field(default_factory=dict)
    patient_columns: Sequence[str] = ()

    @property
    def targets(self) -> list[Target]:
        listed = self.metrics.get("targets", ())
        return [Target(each["label"], each["kind"], tuple(each["classes"])) for each in listed]

    @property
    def cross_validated(self) -> bool:
        return self.metrics.get("design", "external") != "external"

    def first_of(self, names: Iterable[str]) -> str | None:
        return next(iter(self.table.filled(names)), None)

    def cells(self, column: str) -> list[str]:
        """Give a column, less the apostrophe that keeps a spreadsheet from running a cell."""
        return [re.sub(r"^'(?=\s*[=+\-@])", "", row[column]) for row in self.table.rows.values()]

    @property
    def predicted(self) -> str | None:
        """The target of the model, if `predict` wrote the table for a model of one."""
        ours = not self.metrics and len(self.table.filled(["target", "usable"])) == 2
        return self.cells("target")[0] if ours else None

    @property
    def flagged(self) -> NDArray[np.bool_]:
        """The rows that `evaluate` or `predict` called unreliable."""
        ours = "reason" in self.table.columns and (self.metrics or "patches" in self.table.columns)
        return np.array(self.cells("reason") if ours else [""] * len(self.table.rows)) != ""

    def mentions(self, target: Target) -> bool:
        """Tell whether the table names a target: as a column, or at the start of one."""
        start = f"{normalise_id(target.name)}_"
        names = [*self.table.columns, self.predicted or ""]
        return any(f"{normalise_id(name)}_".startswith(start) for name in names)

    def of_target(self, target: Target) -> "ScoreFile":
        """Keep one target's rows, if `evaluate` wrote those of several."""
        if len(self.targets) < 2:
            return self
        rows = zip(self.table.rows.items(), self.cells("target"), strict=True)
        kept = dict(row for row, name in rows if name == target.name)
        return replace(self, table=replace(self.table, rows=kept))

    def ids(self) -> tuple[list[str] | None, list[str] | None]:
        """Give each row's patient and slide, where the table has them."""
        patient = self.first_of([*self.patient_columns, *_ID_COLUMNS])
        slide = self.first_of(SLIDE_COLUMNS)
        if not patient and not slide:
            raise BraffastError(
                f"{self.table.path}: no column of patients or slides. Give --patient-column with "
                f"one of: {some(map(repr, self.table.columns), 40)}."
            )
        return (
            [*map(normalise_id, self.cells(patient))] if patient else None,
            [*map(_stem, self.cells(slide))] if slide else None,
        )

    def truth_column(self, name: str | None) -> str | None:
        """Find the true values: by a usual name, by `name`, or as STAMP's BRAF beside BRAF_MUT."""
        # In what `predict` writes, which has a `reason`, the label is the call.
        named = [name] if name and not (name == "label" and "reason" in self.table.columns) else []
        columns = self.table.columns
        stamps = (c for c in columns if any(f"{c}_{cell}" in columns for cell in self.cells(c)))
        return self.first_of([*_TRUTH_COLUMNS, *named]) or next(stamps, None)

    def own_truths(self, target: Target) -> NDArray[np.float64]:
        """Give the truths that `evaluate` wrote."""
        if target.classes:
            return np.array([target.classes.index(cell) for cell in self.cells("truth")], float)
        columns = ["truth", "event"] if target.kind == "outcome" else ["truth"]
        return self.numbers(columns).squeeze(axis=1 if len(columns) == 1 else ())

    def read_truths(self, source: TargetColumns) -> tuple[Target, NDArray[np.float64]]:
        """Read a target as a cohort's table is read."""
        rows = [SlideRow("", Path(), f"row {n}", cells=row) for n, row in self.table.rows.items()]
        try:
            values = read_target(source, rows)
        except BraffastError as error:
            raise BraffastError(f"{self.table.path}: {error}") from error
        return values.target, values.truths

    def numbers(self, columns: Sequence[str]) -> NDArray[np.float64]:
        places = [f"row {number} of {self.table.path}" for number in self.table.rows]
        return np.array([parse_numbers(self.cells(c), c, places) for c in columns], float).T

    def score_columns(
        self, target: Target, chosen: Sequence[str], codes: Mapping[int, str], truth: str | None
    ) -> list[str]:
        """Find a column of scores for each output. `codes` are this table's names of classes."""
        named = self.table.filled(chosen)
        if target.kind == "classes" and len(named) == target.outputs:
            return named
        prefixes = [*filter(None, [truth]), target.name, f"{target.name}_probability"]
        prefixes += _CLASS_PREFIXES
        by_class = [
            self.first_of(f"{p}_{c}" for c in (codes.get(index), name) if c for p in prefixes)
            for index, name in enumerate(target.classes)
        ]
        if target.kind == "classes":
            if all(by_class):
                return list(map(str, by_class))
            wanted = f"once for each of {some(target.classes)}, in that order"
        else:
            own = [f"{target.name}_{name}" for name in _SCORE_COLUMNS]
            likely = [
                *named,
                *filter(None, by_class[1:]),
                *self.table.filled([*own, *_SCORE_COLUMNS]),
            ]
            besides = {*self.table.filled([*_BOOKKEEPING, *_ID_COLUMNS, *SLIDE_COLUMNS]), truth}
            others = [c for c in self.table.columns if c not in besides and self._numeric(c)]
            found = named or [column for column in likely if column in others]
            if found or len(others) == 1:
                return (found or others)[:1]
            wanted = "with the one that is higher for positives, large values or early events"
        raise BraffastError(
            f"{self.table.path}: it is not clear which column scores {target.name!r}. Give "
            f"--score-column {wanted}. The columns are: {some(map(repr, self.table.columns), 40)}."
        )

    def _numeric(self, column: str) -> bool:
        return any(parse_number(cell) is not None for cell in self.cells(column))


def open_scores(path: Path, patient_columns: Sequence[str]) -> ScoreFile:
    """Open a table, a result of `evaluate`, or a folder of STAMP's cross-validation."""
    folder = path if path.is_dir() else path.parent
    metrics: Result = {}
    if path.is_dir() or path.name in (METRICS, PREDICTIONS, "report.html"):
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            found = json.loads((folder / METRICS).read_bytes())
            if "braffast" in found["versions"] and PREDICTIONS in found["files"]:
                metrics = found if "targets" in found else {**found, "targets": [_only(found)]}
    paths = [folder / PREDICTIONS] if metrics else [path]
    if path.is_dir() and not metrics and not (paths := sorted(path.glob(_STAMP_FILES))):
        raise BraffastError(f"{path}: no result of `evaluate` is there. Name a CSV file of scores.")
    known = [*patient_columns, *_ID_COLUMNS, *SLIDE_COLUMNS]
    first, *others = (read_table(each, known, [*_SCORE_COLUMNS, *_TRUTH_COLUMNS]) for each in paths)
    for other in others:
        if other.columns != first.columns:
            raise BraffastError(f"{other.path}: its columns are not those of {first.path}.")
        first.rows |= dict(enumerate(other.rows.values(), max(first.rows) + 1))
    return ScoreFile(replace(first, path=folder if metrics else path), metrics, patient_columns)


def class_codes(cells: Sequence[str], truths: NDArray) -> tuple[dict[int, str], list[int]]:
    """Learn what a table calls each class, and give the rows that then contradict `truths`."""
    rows = [i for i, cell in enumerate(cells) if not is_missing(cell) and not np.isnan(truths[i])]
    pairs = Counter((value_key(cells[row]), int(truths[row])) for row in rows)
    meaning: dict[str, int] = {}
    for (code, index), _ in pairs.most_common():
        meaning.setdefault(code, index)
    wrong = [row for row in rows if meaning[value_key(cells[row])] != truths[row]]
    return {index: code for code, index in reversed(meaning.items())}, wrong


def _only(metrics: Result) -> Result:
    """Give the one target of a result that lists none, as version 0.1 wrote it."""
    classes = [metrics["negative_class"], metrics["positive_class"]]
    return {"label": metrics["label"], "kind": "binary", "classes": classes}


def _stem(name: str) -> str:
    file = PureWindowsPath(name)
    return normalise_id(file.stem if file.suffix.lower() in (*SLIDE_SUFFIXES, ".h5") else file.name)
