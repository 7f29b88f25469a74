"""Unfinished files, and clearing those that a killed run left.

A writer locks its file, and the system frees the lock however the writer ends.
"""

import os
import platform
import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

PARTIAL_SUFFIX = ".partial"
_PREFIX = ".braffast-"
_OUR_PREFIX = f"{_PREFIX}{zlib.crc32(os.fsencode(platform.node())):08x}-"
# Some network file systems keep locks within a machine, so other machines' files get this long.
_ELSEWHERE_SECONDS = 7 * 24 * 3600


def claim(file: IO[bytes], path: Path) -> bool:
    """Lock an open file. False if another has the lock, or has since taken `path` away."""
    try:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except (BlockingIOError, FileNotFoundError):
        return False
    except OSError:
        return True  # a file system without locks, where `clear_partials` removes nothing


def release_on_windows(file: IO[bytes]) -> None:
    """There an open file cannot be renamed or replaced, which stands in for the lock."""
    if sys.platform == "win32":
        file.close()


@contextmanager
def partial_file(folder: Path) -> Iterator[tuple[BinaryIO, Path]]:
    """A new hidden file. Unless it is renamed, it is removed at the end."""
    while True:
        path = folder / f"{_OUR_PREFIX}{os.urandom(8).hex()}{PARTIAL_SUFFIX}"
        try:
            with path.open("xb") as file:
                if claim(file, path):
                    yield file, path
                    return
        finally:
            with suppress(OSError):
                path.unlink()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A private folder that lasts as long as the partial file beside it."""
    clear_partials(parent)
    with partial_file(parent) as (_, path):
        folder = path.with_suffix("")
        try:
            folder.mkdir(0o700)
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def clear_partials(folder: Path) -> None:
    for path in folder.glob(f"{_PREFIX}{'?' * 8}-{'?' * 16}{PARTIAL_SUFFIX}"):
        with suppress(OSError), _unused(path):
            age = time.time() - path.stat().st_mtime
            if path.name.startswith(_OUR_PREFIX) or age > _ELSEWHERE_SECONDS:
                shutil.rmtree(path.with_suffix(""), ignore_errors=True)
                path.unlink()


@contextmanager
def _unused(path: Path) -> Iterator[None]:
    """Raises OSError unless the file's writer is known to be gone."""
    if sys.platform == "win32":
        path.rename(path)
        yield
    else:
        import fcntl

        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
