"""Predictions as CSV: the columns, and rows on standard output or by patient."""

from __future__ import annotations

import math
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from braffast.errors import BraffastError
from braffast.files import atomic_write, check_output, csv_line, writing
from braffast.model.head import flags_of, slides_that_count
from braffast.progress import say

if TYPE_CHECKING:
    from braffast.batch.scoring import Job
    from braffast.model.model import Model
    from braffast.model.prediction import Call, Prediction

Row = dict[str, object]
# Every table of one target has begun with this many columns.
_FIRST_COLUMNS = 6
_DECIMALS = 4


def encoded(text: str) -> bytes:
    """UTF-8, with a file name's other bytes spelled out."""
    return text.encode(errors="backslashreplace")


def column_names(model: Model, *, by_patient: bool = False, quick: bool = False) -> list[str]:
    """Columns that came later, or that an option adds, stand after the others."""
    unit, count = ("patient", "slides") if by_patient else ("slide", "patches")
    shared = ["reason", count, *["synthetic_model"] * model.origin.synthetic, "usable"]
    own = [list(_call_cells(model, head.call([0.0] * head.target.outputs))) for head in model.heads]
    ending = ["left_out"] * by_patient
    ending += [_prefix(model, target.name) + "standard_error" for target in model.targets] * quick
    if len(own) > 1:
        return [unit, *(name for names in own for name in names), *shared, *ending]
    first = ["label", "score", "probability"]
    return [unit, *first, *shared, "target", *(n for n in own[0] if n not in first), *ending]


def columns_held(path: Path, columns: Sequence[str], noun: str, ending: Sequence[str] = ()) -> int:
    """How many of `columns` the table at `path` has, or 0 if there is none. Refuses other files."""
    headers = [encoded(csv_line([*columns[:n], *ending])) for n in range(len(columns) + 1)]
    start = b""
    if os.path.isfile(path):  # noqa: PTH113 (never raises)
        with writing(path), path.open("rb") as file:
            start = file.read(len(headers[-1]))
    least = min(_FIRST_COLUMNS, len(columns))
    count = next((n for n in range(least, len(headers)) if start.startswith(headers[n])), 0)
    check_output(path, headers[count or -1], noun)
    return count


def slide_row(model: Model, name: str, found: Prediction) -> Row:
    each = list(found.targets.values())
    return _row(model, each, [found]) | {"slide": name, "patches": found.patches}


def _row(model: Model, calls: Sequence[Call], slides: Sequence[Prediction]) -> Row:
    row: Row = {
        "reason": "; ".join(dict.fromkeys(call.reason for call in calls if call.reason)),
        "synthetic_model": "yes",
        "usable": _rounded(fmean(slide.usable for slide in slides)),
        "target": calls[0].target.name,
    }
    for call in calls:
        name = call.target.name
        # That of a mean of independent samples.
        error = math.hypot(*(slide.targets[name].standard_error for slide in slides)) / len(slides)
        row |= _call_cells(model, call) | {_prefix(model, name) + "standard_error": _rounded(error)}
    return row


def _call_cells(model: Model, call: Call) -> Row:
    target = call.target
    cells: Row = {"label": call.label, "score": _rounded(call.score)}
    if target.classes:
        cells["probability"] = _rounded(call.probability)
    if target.kind == "binary":
        cells["positive_class"] = target.classes[1]
        cells["threshold_probability"] = _rounded(call.threshold_probability)
    elif target.kind == "classes":
        for name, probability in zip(target.classes, call.probabilities, strict=True):
            cells[f"probability_{name}"] = _rounded(probability)
    else:
        if target.kind == "number" and call.label:
            cells["label"] = float(call.label)  # as text, a minus would get an apostrophe
        name = "value" if target.kind == "number" else "relative_hazard"
        # A number's unit is the user's, so its size is unknown.
        cells[name] = "" if math.isnan(call.value) else float(f"{call.value:.{_DECIMALS + 1}g}")
    return {_prefix(model, target.name) + name: cell for name, cell in cells.items()}


def _prefix(model: Model, target: str) -> str:
    return f"{target}_" if len(model.targets) > 1 else ""


def _rounded(number: float) -> float | str:
    return "" if math.isnan(number) else round(float(number), _DECIMALS) + 0.0  # never -0.0


class ResultRows:
    """A row on standard output as each slide is done."""

    def __init__(self, model: Model, *, quick: bool) -> None:
        self._model, self._columns = model, column_names(model, quick=quick)

    def begin(self) -> None:
        say(csv_line(self._columns), sys.stdout)

    def holds(self, job: Job) -> bool:
        """Whether an earlier run's result for this slide still stands."""
        return False

    def add(self, job: Job, found: Prediction) -> None:
        say(self._line(slide_row(self._model, job.row.name, found)), sys.stdout)

    def fail(self, job: Job) -> None:
        """Called for a slide that has no score."""

    def in_doubt(self) -> list[Job]:
        """The slides to read again in full, since their samples do not settle a row."""
        return []

    def finish(self) -> None:
        """Called once every slide so far has been tried."""

    def close(self) -> None:
        """Called however the run ends."""

    def _line(self, row: Row, *ending: str) -> str:
        return csv_line([*(row.get(name, "") for name in self._columns), *ending])


class PatientResults(ResultRows):
    """A row for each patient at the end. It says which slides its score leaves out, and why."""

    def __init__(
        self, model: Model, jobs: Sequence[Job], path: Path | None, *, quick: bool
    ) -> None:
        from braffast.cohort.barcodes import patient_in

        self._model, self._columns = model, column_names(model, by_patient=True, quick=quick)
        self._path = path
        self._found: dict[str, Prediction] = {}
        self._jobs = defaultdict(list)
        for job in jobs:
            if not (patient := job.row.patient or patient_in(job.row.slide.name)):
                raise BraffastError(
                    job.row.problem
                    or f"{job.row.name}: --by-patient needs a table with a patient column."
                )
            self._jobs[patient].append(job)

    def begin(self) -> None:
        if self._path:
            fullest = column_names(self._model, by_patient=True, quick=True)
            columns_held(self._path, fullest, "a table of scores by patient")

    def add(self, job: Job, found: Prediction) -> None:
        self._found[job.place] = found

    def in_doubt(self) -> list[Job]:
        """Slides that are each sure have a sure mean only if they agree."""
        again = []
        for jobs in self._jobs.values():
            found = [(job, self._found[job.place]) for job in jobs if job.place in self._found]
            called = [target.name for target in self._model.targets if target.kind != "number"]
            if any(
                len({each.targets[name].label for _, each in found} - {""}) > 1 for name in called
            ):
                again += [job for job, each in found if each.share_read < 1]
        return [replace(job, source=replace(job.source, quick=False)) for job in again]

    def finish(self) -> None:
        lines = [csv_line(self._columns)]
        for patient, jobs in self._jobs.items():
            if any(job.place in self._found for job in jobs):
                lines.append(self._line(self._patient_row(jobs) | {"patient": patient}))
        if self._path is None:
            say("".join(lines), sys.stdout)
        elif self._found:  # a run with no score leaves an earlier result alone
            with atomic_write(self._path) as file:
                file.write(encoded("".join(lines)))

    def _patient_row(self, jobs: Sequence[Job]) -> Row:
        slides, names = [self._found.get(job.place) for job in jobs], [job.row.name for job in jobs]
        pooled = []
        for head in self._model.heads:
            failed = head.call([math.nan] * head.target.outputs)
            calls = [slide.targets[head.target.name] if slide else failed for slide in slides]
            pooled.append(head.for_patient(calls, names))
        # A slide has one flag for all targets.
        scores = np.array([call.scores for call in calls])
        used = slides_that_count(scores, flags_of(calls), np.zeros(len(calls), int))
        left_out = "; ".join(f"{names[i]}: {calls[i].reason}" for i in np.flatnonzero(~used))
        counted = [*filter(None, compress(slides, used))] or [*filter(None, slides)]
        return _row(self._model, pooled, counted) | {"slides": used.sum(), "left_out": left_out}
