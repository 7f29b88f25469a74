"""Predictions as CSV: on standard output, in a file that can be resumed, or by patient."""

from __future__ import annotations

import csv
import io
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from braffast.errors import BraffastError
from braffast.files import atomic_write, check_output, spreadsheet_text
from braffast.progress import say

if TYPE_CHECKING:
    from braffast.cohort.scoring import Job, Scoring
    from braffast.model.model import Prediction

COLUMNS = ["slide", "label", "score", "probability", "reason", "patches"]
_PATIENT_COLUMNS = ["patient", "label", "score", "probability", "reason", "slides"]


def csv_line(cells: Iterable[object]) -> str:
    """One row, in which text stays text for a spreadsheet."""
    line = io.StringIO()
    texts = (spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells)
    csv.writer(line).writerow(texts)
    return line.getvalue().removesuffix("\r\n") + "\n"


def encoded(text: str) -> bytes:
    """UTF-8, with a file name's other bytes spelled out."""
    return text.encode(errors="backslashreplace")


class Results:
    """A row on standard output as each slide is done."""

    def __init__(self, scoring: Scoring) -> None:
        self._scoring = scoring
        self._marks = {"synthetic_model": "yes"} if scoring.model.origin.synthetic else {}

    def to_do(self) -> list[Job]:
        say(csv_line([*COLUMNS, *self._marks]), sys.stdout)
        return self._scoring.jobs

    def add(self, job: Job, found: Prediction) -> None:
        say(csv_line(self._cells(job, found)), sys.stdout)

    def fail(self, job: Job) -> None:
        """Called for a slide that has no score."""

    def finish(self) -> None:
        """Called once every slide has been tried."""

    def close(self) -> None:
        """Called however the run ends."""

    def _cells(self, job: Job, found: Prediction) -> list[object]:
        values = found.label, found.score, found.probability, found.reason, found.patches
        return [job.row.name, *values, *self._marks.values()]


class PatientResults(Results):
    """A row for each patient at the end. A doubt about one slide is a doubt about the patient."""

    def __init__(self, scoring: Scoring, path: Path | None) -> None:
        from braffast.cohort.barcodes import patient_in

        super().__init__(scoring)
        self._path, self._header = path, csv_line([*_PATIENT_COLUMNS, *self._marks])
        self._found: dict[int, Prediction] = {}
        self._jobs = defaultdict(list)
        for job in scoring.jobs:
            if not (patient := job.row.patient or patient_in(job.row.slide.name)):
                raise BraffastError(
                    f"{job.row.name}: --by-patient needs a table with a patient column."
                )
            self._jobs[patient].append(job)

    def to_do(self) -> list[Job]:
        if self._path:
            check_output(self._path, self._header.encode(), "a table of scores by patient")
        return self._scoring.jobs

    def add(self, job: Job, found: Prediction) -> None:
        self._found[id(job)] = found

    def finish(self) -> None:
        model, text = self._scoring.model, self._header
        for patient, jobs in self._jobs.items():
            found = [self._found.get(id(job)) for job in jobs]
            if scores := [each.score for each in found if each]:
                score = sum(scores) / len(scores)
                reason = "; ".join(
                    f"{job.row.name}: {each.reason if each else 'it has no score'}"
                    for job, each in zip(jobs, found, strict=True)
                    if not each or each.reason
                )
                label = "" if reason else model.label_of(score)
                cells = [patient, label, score, model.probability_of(score), reason, len(scores)]
                text += csv_line([*cells, *self._marks.values()])
        if self._path is None:
            say(text, sys.stdout)
            return
        if self._found:  # a run with no score leaves an earlier result alone
            with atomic_write(self._path) as file:
                file.write(encoded(text))
