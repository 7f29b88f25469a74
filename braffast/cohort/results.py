"""Predictions as CSV: on standard output, in a file that can be resumed, or by patient."""

from __future__ import annotations

import csv
import io
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from braffast.errors import BraffastError
from braffast.files import atomic_write, spreadsheet_text, writing
from braffast.progress import say

if TYPE_CHECKING:
    from braffast.cohort.scoring import Job, Scoring
    from braffast.model.model import Prediction

_COLUMNS = ["slide", "label", "score", "probability", "reason", "patches"]
_PATIENT_COLUMNS = ["patient", "label", "score", "probability", "reason", "slides"]


def csv_line(cells: Iterable[object]) -> str:
    """One row, in which text stays text for a spreadsheet."""
    line = io.StringIO()
    texts = (spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells)
    csv.writer(line).writerow(texts)
    return line.getvalue().removesuffix("\r\n") + "\n"


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


class Results:
    """A row on standard output as each slide is done."""

    def __init__(self, scoring: Scoring) -> None:
        self._scoring = scoring
        self._marks = {"synthetic_model": "yes"} if scoring.model.origin.synthetic else {}

    def to_do(self) -> list[Job]:
        say(csv_line([*_COLUMNS, *self._marks]), sys.stdout)
        return self._scoring.jobs

    def add(self, job: Job, found: Prediction) -> None:
        say(csv_line(self._cells(job, found)), sys.stdout)

    def finish(self) -> None:
        """Called once every slide has been tried."""

    def _cells(self, job: Job, found: Prediction) -> list[object]:
        values = found.label, found.score, found.probability, found.reason, found.patches
        return [job.row.name, *values, *self._marks.values()]


class ResumableResults(Results):
    """A file whose last column says what each row was made from, so that none is served stale."""

    def __init__(self, scoring: Scoring, path: Path) -> None:
        super().__init__(scoring)
        self._path, self._header = path, csv_line([*_COLUMNS, *self._marks, "key"])
        self._model_key = "m" + _digest(scoring.model_path.read_bytes())
        self._keys = {id(job): self._key(job) for job in scoring.jobs}

    def to_do(self) -> list[Job]:
        done = self._tidy()
        return [
            job for job in self._scoring.jobs if job.row.problem or self._keys[id(job)] not in done
        ]

    def add(self, job: Job, found: Prediction) -> None:
        line = _encoded(csv_line([*self._cells(job, found), self._keys[id(job)]]))
        with writing(self._path), self._path.open("ab", buffering=0) as file:
            end = file.tell()
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.truncate(end)
                raise

    def finish(self) -> None:
        self._tidy()

    def _key(self, job: Job) -> str:
        """Digests of the model, of which slide this is, and of its state and settings."""
        from braffast.cohort.fingerprint import file_state

        row = job.row
        place = [row.name, row.slide.absolute()]
        state: list[object] = [
            row.mpp,
            job.outline_classes,
            job.whole_tissue,
            job.force_mpp,
            job.map_path,
        ]
        with suppress(OSError, ValueError):  # scoring it will say what is wrong
            state += [file_state(path) for path in (row.slide, row.outline) if path]
        return "-".join(
            [self._model_key, *(_digest(_encoded(repr(part))) for part in (place, state))]
        )

    def _tidy(self) -> set[str]:
        """Drop rows that were cut short or done again, and give the keys of the rest."""
        text = _earlier(self._path, self._header)
        rows = {}
        with suppress(csv.Error):
            for cells in list(csv.reader(io.StringIO(text[: text.rfind("\n") + 1], newline="")))[
                1:
            ]:
                if len(cells) > 1 and not cells[-1].startswith(self._model_key):
                    raise BraffastError(
                        f"{self._path}: it is edited, or another model's. Name a new file."
                    )
                if len(cells) > 1:
                    rows[cells[-1].rpartition("-")[0]] = cells
        lines = io.StringIO()
        csv.writer(lines, lineterminator="\n").writerows(rows.values())
        with atomic_write(self._path) as file:
            file.write(_encoded(self._header + lines.getvalue()))
        return {cells[-1] for cells in rows.values()}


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
            _earlier(self._path, self._header)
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
        with atomic_write(self._path) as file:
            file.write(_encoded(text))


@contextmanager
def open_results(scoring: Scoring, output: str | None, by_patient: bool) -> Iterator[Results]:
    path = None if output is None else Path(output)
    if by_patient:
        results: Results = PatientResults(scoring, path)
    else:
        results = Results(scoring) if path is None else ResumableResults(scoring, path)
    yield results
    results.finish()


def _earlier(path: Path, header: str) -> str:
    """What an earlier run wrote. Any other file is left alone."""
    if not path.exists():
        return ""
    with writing(path):
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(header)) in (b"", header.encode()):
                    return header + file.read().decode(errors="replace")
    raise BraffastError(
        f"{path}: it exists, and does not hold results of this kind. Name a new file."
    )


def _digest(data: bytes) -> str:
    from hashlib import sha256

    return sha256(data).hexdigest()[:12]
