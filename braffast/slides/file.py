"""A slide's file, read by position from any thread, and how its faults are reported."""

import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from braffast.caching import cached_property
from braffast.errors import BraffastError

CONVERT = "Export it again as a tiled RGB TIFF with JPEG compression."
# Zeros that reach further back are refused like these, without the time to read them.
MAX_ZEROS = 2**28
XmlElement = Any  # of xml.etree, which is loaded only when it is needed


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


def unknown_variant(kind: str, cause: object) -> UnreadableError:
    """For a format with no specification, where a sound file can be of a kind never seen."""
    return UnreadableError(
        f"this kind of {kind} is not supported, or a part of it is missing ({cause}). "
        f"Copy it again with all its files. If that fails: {CONVERT}"
    )


def parse_xml(text: str, what: str) -> XmlElement:
    """Give the root element of a slide's metadata."""
    from xml.etree import ElementTree

    if "<!ENTITY" in text:
        raise damaged(f"its {what} declares entities")
    try:
        return ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        raise damaged(f"its {what} is not valid: {error}") from None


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


@contextmanager
def in_file(name: str) -> Iterator[None]:
    """Say which of a slide's files is at fault."""
    try:
        yield
    except UnreadableError as error:
        raise UnreadableError(f"in {name}: {error}") from None


class SlideFile:
    """An open file. It is not memory-mapped: mapped pages count against a memory limit."""

    def __init__(self, path: Path) -> None:
        try:  # not Path.exists, which from Python 3.14 hides every other cause
            mode = path.stat().st_mode
        except (FileNotFoundError, NotADirectoryError, ValueError):
            raise UnreadableError("no such file. Check the path.") from None
        if not stat.S_ISREG(mode):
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

    @cached_property
    def zeros_from(self) -> int:
        """Where the zeros at the file's end begin, as far back as is worth looking."""
        end, step = self.size, 2**12
        while end > max(self.size - MAX_ZEROS, 0):
            start = max(end - step, 0)
            if kept := len(self.read(start, end - start).rstrip(b"\0")):
                return start + kept
            end, step = start, 2**20
        return end

    def close(self) -> None:
        self._file.close()
