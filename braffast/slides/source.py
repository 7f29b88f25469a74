"""A slide's file, read by position from any thread, and how its faults are reported."""

import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from braffast.errors import BraffastError

CONVERT = "Export it again as a tiled RGB TIFF with JPEG compression."


class UnreadableError(Exception):
    """A cause and its fix, still without the slide's name."""


def damaged(cause: str) -> UnreadableError:
    return UnreadableError(f"the file is damaged ({cause}). Copy or export it again.")


def truncated() -> UnreadableError:
    return UnreadableError(
        "the file is truncated or damaged (part of it lies past its end). Copy it again in full."
    )


def unsupported(what: str) -> UnreadableError:
    return UnreadableError(f"cannot read {what}. {CONVERT}")


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turn a reader's failure into the user's error about the slide `name`."""
    try:
        yield
    except UnreadableError as error:
        raise BraffastError(f"{name}: {error}") from None
    except OSError as error:
        raise BraffastError(
            f"{name}: cannot read: {error.strerror or error}. Check the path and its permissions."
        ) from error


class SlideFile:
    """An open file. It is not memory-mapped: mapped pages count against a memory limit."""

    def __init__(self, path: Path) -> None:
        if "\0" in str(path) or not path.exists():
            raise UnreadableError("no such file. Check the path.")
        if not stat.S_ISREG(path.stat().st_mode):
            kind = "a folder" if path.is_dir() else "a pipe or device"
            raise UnreadableError(f"this is {kind}, not a slide. Give the slide's file.")
        self.path = path.absolute()
        self._file = path.open("rb", buffering=0)
        self._position_lock = threading.Lock()
        self.size = os.fstat(self._file.fileno()).st_size

    def read(self, offset: int, count: int) -> bytes:
        if offset < 0 or count < 0 or offset + count > self.size:
            raise truncated()
        try:
            if sys.platform == "win32":
                with self._position_lock:
                    self._file.seek(offset)
                    data = self._file.read(count)
            else:
                data = os.pread(self._file.fileno(), count, offset)
        except ValueError:
            raise UnreadableError("the slide is closed. Open it again.") from None
        if len(data) != count:
            raise truncated()
        return data

    def peek(self, offset: int, count: int) -> bytes:
        """Read `count` bytes, or as many as there are."""
        return self.read(offset, min(count, self.size - offset))

    def close(self) -> None:
        self._file.close()
