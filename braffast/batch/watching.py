"""Watching folders for slides, and knowing when one is wholly written."""

import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from braffast.batch.scoring import Job, Scoring, SlideChangedError
from braffast.errors import BraffastError
from braffast.progress import say
from braffast.slides.names import slide_files

# A slide that failed may have met a passing fault. The wait doubles with each try.
_FIRST_RETRY_SECONDS = 60.0
# A file that ends in this many zeros has room set aside that is still to be filled; a TIFF's last
# directory ends in fewer. Since a whole file can be padded too, it only waits longer.
_EMPTY_END_BYTES = 1024
_LONG_WAIT = 30  # settling times
# Listing a large or distant folder takes at most a tenth of the time.
_REST_FOR_LISTING, _LONGEST_USUAL_REST = 9, 1.0


@dataclass
class _Seen:
    state: tuple[str, str | None]
    since: float
    due: float
    retry: float = _FIRST_RETRY_SECONDS
    error: str = ""


class Arrivals:
    """Gives, without end, the slides that have become ready since the last look."""

    def __init__(self, scoring: Scoring, settle: float) -> None:
        self._scoring, self._settle = scoring, settle
        self._seen: dict[str, _Seen] = {}
        self._trouble = ""

    def __iter__(self) -> Iterator[list[Job]]:
        while True:
            start = time.monotonic()
            ready = self.look()
            spent = time.monotonic() - start
            if ready:
                yield ready
            else:
                time.sleep(
                    max(min(self._settle / 4, _LONGEST_USUAL_REST), _REST_FOR_LISTING * spent)
                )

    def look(self) -> list[Job]:
        start, said = time.monotonic(), self._scoring.messages
        try:
            jobs = self._scoring.find_jobs()
        except BraffastError as error:  # such as a network folder that is away
            if self._trouble != str(error):
                say(f"braffast: {error} Still watching.")
            self._trouble = str(error)
            return []
        for message in self._scoring.messages:  # such as that a new file is taken for a mask
            if message not in said:
                say(message)
        now, before, ready = time.monotonic(), self._seen, []
        self._seen, self._trouble = {}, ""
        for job in jobs:
            state, seen = (job.state, job.row.problem), before.get(job.place)
            if seen is None or seen.state != state:
                seen = _Seen(state, since=now, due=now + self._settle)
            elif seen.due <= start and self._is_whole(job, seen):
                seen.due = math.inf
                ready.append(job)
            self._seen[job.place] = seen
        return ready

    def try_again(self, job: Job, error: BraffastError) -> bool:
        """Put off a slide that failed, and say whether its error is news."""
        if isinstance(error, SlideChangedError):
            del self._seen[job.place]  # it may come back just as it was, as a network folder does
            return False
        seen = self._seen[job.place]
        news, seen.error = seen.error != str(error), str(error)
        seen.due, seen.retry = time.monotonic() + seen.retry, 2 * seen.retry
        return news

    def _is_whole(self, job: Job, seen: _Seen) -> bool:
        overdue = time.monotonic() - seen.since > _LONG_WAIT * self._settle
        with suppress(OSError, BraffastError):  # scoring it will say what is wrong
            for path in slide_files(job.row.slide):
                if _is_open_for_writing(path):
                    if overdue and not seen.error:
                        seen.error = f"{path}: still open in the program that writes it. Waiting."
                        say(seen.error)
                    return False
                if not overdue and _ends_empty(path):
                    return False
        return True


def _ends_empty(path: Path) -> bool:
    if not path.is_file() or (size := path.stat().st_size) < _EMPTY_END_BYTES:
        return False
    with path.open("rb") as file:
        file.seek(size - _EMPTY_END_BYTES)
        return not any(file.read(_EMPTY_END_BYTES))


def _is_open_for_writing(path: Path) -> bool:
    """Linux gives a file's owner a read lease only while nobody has it open for writing."""
    if sys.platform != "linux" or not path.is_file():
        return False
    import fcntl

    with path.open("rb") as file:
        try:
            # A writer that comes just now causes a signal, which by default would end us.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return True
        except OSError:  # not our file, or a file system without leases
            pass
    return False
