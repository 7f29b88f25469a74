"""A file of predictions that a later run adds to."""

from __future__ import annotations

import os
import re
from collections import Counter
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from braffast import __version__
from braffast.cohort.fingerprint import file_states, fingerprint
from braffast.cohort.results import COLUMNS, Results, csv_line, encoded
from braffast.errors import BraffastError
from braffast.files import atomic_write, check_output, writing
from braffast.partials import claim, clear_partials, release_on_windows

if TYPE_CHECKING:
    from braffast.cohort.scoring import Job, Scoring
    from braffast.model.model import Prediction

# The letter keeps a spreadsheet from taking a key for a number.
_ROW_END = re.compile(rb"(,m(?:-[0-9a-f]{12}){4}\n)")


class _Key(NamedTuple):
    """Digests of what a row was made from."""

    model: str
    place: str  # which slide it is
    state: str  # of its files and settings
    maps: str


class ResumableResults(Results):
    """Rows are appended as they are done. The last column keeps any from being served stale."""

    def __init__(self, scoring: Scoring, path: Path) -> None:
        super().__init__(scoring)
        self._path, self._header = path, csv_line([*COLUMNS, *self._marks, "key"]).encode()
        check_output(path, self._header, "a table that `predict` wrote with this model")
        self._model = _digest(fingerprint(scoring.model_path)[0])
        self._rows: dict[str, tuple[_Key, bytes]] = {}
        self._keys: dict[int, _Key] = {}
        # A table may list one slide twice, with two outlines.
        listed: Counter[str] = Counter()
        for job in scoring.jobs:
            row, path_text = job.row, os.path.abspath(job.row.slide)  # noqa: PTH100 (drops "..")
            listed[path_text] += 1
            settings = row.mpp, job.outline_classes, job.whole_tissue, job.force_mpp
            self._keys[id(job)] = _Key(
                self._model,
                _digest(path_text, listed[path_text]),
                _digest(__version__, settings, file_states(row.slide, row.outline)),
                _digest(file_states(*job.map_files)),
            )
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            clear_partials(path.parent)
            self._file: BinaryIO = path.open("a+b", buffering=0)

    def to_do(self) -> list[Job]:
        if not claim(self._file, self._path):
            raise BraffastError(f"{self._path}: another run is writing it. Name a new file.")
        with writing(self._path):
            self._read_rows()
        return [job for job in self._scoring.jobs if not self._is_done(job)]

    def add(self, job: Job, found: Prediction) -> None:
        key = self._keys[id(job)]._replace(maps=_digest(file_states(*job.map_files)))
        line = encoded(csv_line([*self._cells(job, found), "-".join(["m", *key])]))
        self._append(line)
        self._rows[key.place] = key, line

    def fail(self, job: Job) -> None:
        # A slide that is only away, as on a disk that is not mounted, keeps its row.
        if os.path.exists(job.row.slide):  # noqa: PTH110 (never raises)
            self._rows.pop(self._keys[id(job)].place, None)

    def finish(self) -> None:
        """Drop the rows that no longer hold."""
        text = self._header + b"".join(line for _, line in self._rows.values())
        if len(text) != self._file.seek(0, os.SEEK_END):
            release_on_windows(self._file)
            with atomic_write(self._path) as file:
                file.write(text)

    def close(self) -> None:
        self._file.close()

    def _is_done(self, job: Job) -> bool:
        key = self._keys[id(job)]
        if job.row.problem or key.place not in self._rows:
            return False
        held = self._rows[key.place][0]
        return held == key if job.map_path else held.state == key.state

    def _read_rows(self) -> None:
        self._file.seek(len(self._header))
        *parts, unfinished = _ROW_END.split(self._file.read())
        for cells, end in zip(parts[::2], parts[1::2], strict=True):
            key = _Key(*end.decode().strip().split("-")[1:])
            self._rows[key.place] = key, cells + end
        if b"\n" in unfinished.lstrip():
            raise BraffastError(f"{self._path}: its last rows were edited. Name a new file.")
        if any(key.model != self._model for key, _ in self._rows.values()):
            raise BraffastError(f"{self._path}: it holds another model's scores. Name a new file.")
        if size := self._file.seek(0, os.SEEK_END):
            self._file.truncate(size - len(unfinished))
        else:
            self._append(self._header)

    def _append(self, line: bytes) -> None:
        """All of the line or, on a full disk, none of it."""
        with writing(self._path):
            end = self._file.seek(0, os.SEEK_END)
            try:
                while line:
                    line = line[self._file.write(line) :]
            except OSError:
                self._file.truncate(end)
                raise


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:12]
