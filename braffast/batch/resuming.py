"""Files of results and of failures, which a later run adds to."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from braffast.batch.fingerprint import digest, file_states
from braffast.batch.results import ResultRows, columns_held, encoded
from braffast.batch.scoring import Job, Scoring
from braffast.errors import BraffastError
from braffast.files import atomic_write, csv_line, writing
from braffast.partials import claim, clear_partials, release_on_windows

# The letter keeps a spreadsheet from taking a key for a number.
_ROW_END = re.compile(rb"(,m(?:-[0-9a-f]{12}){4}\n)")


class _Key(NamedTuple):
    """Digests of what a row was made from."""

    model: str
    place: str  # which slide it is
    state: str  # of its files and settings
    pictures: str

    @property
    def text(self) -> str:
        return "-".join(["m", *self])


class _KeyedTable:
    """A locked CSV whose rows end in a key. Rows are appended, and a slide's last one holds."""

    def __init__(self, path: Path, columns: list[str], noun: str, model: str | None) -> None:
        self.path, self._columns, self._noun, self._model = path, columns, noun, model
        self._header = encoded(csv_line([*columns, "key"]))
        self.rows: dict[str, tuple[_Key, bytes]] = {}
        self._file: BinaryIO | None = None
        self._stale, self._size = False, 0

    def open(self) -> BinaryIO:
        """The file that is at the path now: a long run's may have been moved or edited."""
        file = self._file
        unedited = file and not file.closed and file.seek(0, os.SEEK_END) == self._size
        if file and unedited and claim(file, self.path):
            return file
        self.close()
        held = columns_held(self.path, self._columns, self._noun, ["key"])
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            clear_partials(self.path.parent)
            self._file = file = self.path.open("a+b", buffering=0)
            if not claim(file, self.path):
                raise BraffastError(f"{self.path}: another run is writing it. Name a new file.")
            self._read(file, held)
        if 0 < held < len(self._columns):
            self._stale = True
            self.tidy()
        return self._file

    def put(self, key: _Key, line: str) -> None:
        self._append(self.open(), encoded(line))
        self._stale |= key.place in self.rows
        self.rows[key.place] = key, encoded(line)

    def drop(self, place: str) -> bool:
        dropped = self.rows.pop(place, None) is not None
        self._stale |= dropped
        return dropped

    def tidy(self) -> bool:
        """Remove the rows that no longer hold, and say whether there were any."""
        if not self._stale:
            return False
        release_on_windows(self.open())
        with atomic_write(self.path) as file:
            file.writelines([self._header, *(line for _, line in self.rows.values())])
        self.open()
        return True

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _read(self, file: BinaryIO, held: int) -> None:
        """Rows from before some columns were added get empty cells there."""
        file.seek(len(encoded(csv_line([*self._columns[:held], "key"]))))
        *parts, unfinished = _ROW_END.split(file.read())
        self.rows, empty = {}, b"," * (len(self._columns) - held)
        for cells, end in zip(parts[::2], parts[1::2], strict=True):
            key = _Key(*end.decode().strip().split("-")[1:])
            self.rows[key.place] = key, cells + empty + end
        self._stale = 2 * len(self.rows) < len(parts)
        if b"\n" in unfinished.lstrip():
            raise BraffastError(f"{self.path}: its last rows were edited. Name a new file.")
        if self._model and any(key.model != self._model for key, _ in self.rows.values()):
            raise BraffastError(f"{self.path}: it holds another model's scores. Name a new file.")
        if not (size := file.seek(0, os.SEEK_END)):
            self._append(file, self._header)
        elif unfinished:
            file.truncate(size - len(unfinished))
        self._size = file.seek(0, os.SEEK_END)

    def _append(self, file: BinaryIO, line: bytes) -> None:
        """All of the line or, on a full disk, none of it."""
        with writing(self.path):
            end = file.seek(0, os.SEEK_END)
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.truncate(end)
                raise
            self._size = file.tell()


class ResumableResults(ResultRows):
    """Rows are appended as they are done. The last column keeps any from being served stale."""

    def __init__(self, scoring: Scoring, path: Path) -> None:
        task = scoring.task
        super().__init__(task, quick=scoring.quick)
        self._scoring = scoring
        fullest = task.columns(quick=True)
        if columns_held(path, fullest, task.table, ["key"]) == len(fullest):
            self._columns = fullest
        self._table = _KeyedTable(path, self._columns, task.table, task.key)

    def begin(self) -> None:
        self._table.open()

    def holds(self, job: Job) -> bool:
        if job.row.problem or job.place not in self._table.rows:
            return False
        held = self._table.rows[job.place][0]
        return held == self._key(job) if self._scoring.pictures else held.state == job.state

    def add(self, job: Job, found: Any) -> None:
        key = self._key(job)
        self._table.put(key, self._line(self._task.row(job.row.name, found), key.text))

    def fail(self, job: Job) -> None:
        # A slide that is only away, as on a disk that is not mounted, keeps its row.
        if os.path.exists(job.row.slide) and self._table.drop(job.place):  # noqa: PTH110
            for path in self._scoring.picture_files(job):
                with suppress(OSError):
                    path.unlink()

    def finish(self) -> None:
        self._table.tidy()

    def close(self) -> None:
        self._table.close()

    def _key(self, job: Job) -> _Key:
        pictures = digest(file_states(*self._scoring.picture_files(job)))
        return _Key(self._task.key, job.place, job.state, pictures)


class Failures:
    """The slides that have no row, in a file beside the results that is there only if need be."""

    def __init__(self, results: str | None) -> None:
        self._kept = results is not None  # or else standard error is the record
        path = Path(f"{os.path.splitext(results or '')[0]}.failed.csv")  # noqa: PTH122
        self._table = _KeyedTable(path, ["slide", "error", "time"], "a list of failures", None)

    def begin(self) -> None:
        if self._kept and os.path.exists(self._table.path):  # noqa: PTH110 (never raises)
            self._table.open()

    def add(self, job: Job, error: BraffastError) -> None:
        key = _Key(digest(), job.place, job.state, digest())
        cells = job.row.name, str(error), time.strftime("%Y-%m-%d %H:%M:%S"), key.text
        if self._kept:
            self._table.put(key, csv_line(cells))

    def clear(self, job: Job) -> None:
        self._table.drop(job.place)

    def finish(self) -> None:
        if self._table.tidy() and not self._table.rows:
            self._table.close()
            with writing(self._table.path):
                self._table.path.unlink()

    def close(self) -> None:
        self._table.close()
