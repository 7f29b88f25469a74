"""Writing files so that a crash, a full disk or a spreadsheet does no harm."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from braffast.errors import BraffastError

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Report a failure to write `path` as the user's error."""
    try:
        yield
    except OSError as error:
        raise BraffastError(
            f"{path}: cannot write: {error.strerror or error}. "
            "Choose a writable place with free space."
        ) from error


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` only once it is whole and on disk."""
    target = Path(os.path.realpath(path))
    partial = target.parent / f".{target.name[:100]}.{os.urandom(4).hex()}{PARTIAL_SUFFIX}"
    try:
        with writing(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if re.match(r"[\t\r]|\s*[=+\-@]", text) else text
