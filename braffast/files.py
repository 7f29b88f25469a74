"""Writing files so that a crash, a full disk or a spreadsheet does no harm."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from braffast.errors import BraffastError
from braffast.partials import clear_partials, partial_file, release_on_windows

PathLike = str | os.PathLike[str]
# Once is enough, and a store of 10,000 files is slow to list.
_clear_once = lru_cache(64)(clear_partials)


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
    with writing(path):
        if target.exists() and not target.is_file():
            raise OSError("it is not an ordinary file")
        target.parent.mkdir(parents=True, exist_ok=True)
        _clear_once(target.parent)
        with partial_file(target.parent) as (file, partial):
            with suppress(OSError):  # a private file stays private
                partial.chmod(target.stat().st_mode & 0o777 | 0o600)
            yield file
            file.flush()
            os.fsync(file.fileno())
            release_on_windows(file)
            partial.replace(target)


def check_output(path: PathLike, start: bytes, noun: str) -> None:
    """Check, before hours of work, that a file can go there and replaces only one of its kind."""
    target = Path(os.path.realpath(path))
    with writing(path):
        if target.is_file():
            with target.open("rb") as file:
                foreign = file.read(len(start)) not in (b"", start)
        else:
            foreign = Path(path).exists()
    if foreign:
        raise BraffastError(f"{path}: it exists and is not {noun}. Name a new file.")
    check_writable(target.parent, path)


def check_writable(folder: Path, name: PathLike) -> None:
    """Check that files can be made in `folder`, which need not exist yet."""
    with writing(name):
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        with partial_file(nearest):
            pass


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if re.match(r"[\t\r]|\s*[=+\-@]", text) else text


def csv_line(cells: Iterable[object]) -> str:
    """One row, in which text stays text for a spreadsheet."""
    line = io.StringIO()
    texts = (spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells)
    csv.writer(line).writerow(texts)
    return line.getvalue().removesuffix("\r\n") + "\n"
