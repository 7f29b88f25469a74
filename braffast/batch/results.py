"""Results as CSV: rows on standard output, or by patient."""

from __future__ import annotations

import math
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from braffast.batch.rows import Row, column_names, row_of_calls
from braffast.errors import BraffastError
from braffast.files import atomic_write, check_output, csv_line, writing
from braffast.model.head import flags_of, slides_that_count
from braffast.progress import say

if TYPE_CHECKING:
    from braffast.batch.scoring import Job
    from braffast.batch.tasks import Predicting, Task
    from braffast.model.prediction import Prediction

# Every table of one target has begun with this many columns.
_FIRST_COLUMNS = 6


def encoded(text: str) -> bytes:
    """UTF-8, with a file name's other bytes spelled out."""
    return text.encode(errors="backslashreplace")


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


class ResultRows:
    """A row on standard output as each slide is done."""

    def __init__(self, task: Task, *, quick: bool) -> None:
        self._task = task
        self._columns = task.columns(quick=quick)

    def begin(self) -> None:
        say(csv_line(self._columns), sys.stdout)

    def holds(self, job: Job) -> bool:
        """Whether an earlier run's result for this slide still stands."""
        return False

    def add(self, job: Job, found: Any) -> None:
        """Take the task's result for one slide."""
        say(self._line(self._task.row(job.row.name, found)), sys.stdout)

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
        self, task: Predicting, jobs: Sequence[Job], path: Path | None, *, quick: bool
    ) -> None:
        from braffast.cohort.barcodes import patient_in

        self._model = task.model
        self._columns = column_names(task.model, by_patient=True, quick=quick)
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
        row = row_of_calls(self._model, pooled, counted)
        return row | {"slides": used.sum(), "left_out": left_out}
