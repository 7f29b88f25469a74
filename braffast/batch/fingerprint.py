"""Knowing a file again without reading gigabytes."""

import hashlib
import os
from pathlib import Path

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.regions.choice import SlideSource
from braffast.slides.names import slide_files

# A smaller file is hashed whole; a larger one by samples, with its time of change for the rest.
_WHOLE_BYTES = 2**25
_SAMPLES, _SAMPLE_BYTES = 64, 2**14


def fingerprint(path: PathLike) -> tuple[str, str]:
    """Digests of a slide or outline: one that copies share, and one that any change alters."""
    content, times = hashlib.sha256(), []
    try:
        for part in slide_files(path):
            with part.open("rb") as file:
                status = os.fstat(file.fileno())
                content.update(b"%d:" % status.st_size)
                if status.st_size <= _WHOLE_BYTES:
                    content.update(hashlib.file_digest(file, "sha256").digest())
                    continue
                times.append(status.st_mtime_ns)
                for sample in range(_SAMPLES):
                    file.seek((status.st_size - _SAMPLE_BYTES) * sample // (_SAMPLES - 1))
                    content.update(file.read(_SAMPLE_BYTES))
    except OSError as error:
        raise BraffastError(f"{path}: cannot be read: {error.strerror}. Check the path.") from error
    return content.hexdigest(), f"{content.hexdigest()}{times}"


def source_states(source: SlideSource) -> list[object]:
    """The `file_states` of a slide and its outline."""
    return file_states(str(source.slide), source.outline)


def file_states(*paths: PathLike | None) -> list[object]:
    """Sizes and times of change: cheaper than fingerprints, but copies have others."""
    states: list[object] = []
    for path in filter(None, paths):
        try:
            found = map(Path.stat, slide_files(path))
            states.append([(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found])
        except (OSError, ValueError):  # reading it will say what is wrong
            states.append(None)
    return states


def digest(*parts: object) -> str:
    """Twelve hex digits for some plain values. Results files hold them, so they must not change."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
