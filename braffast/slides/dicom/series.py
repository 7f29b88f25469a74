"""Which files of a folder make up one DICOM slide: those of one series."""

import os
import re
import time
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from braffast.caching import cached_property
from braffast.slides.dicom.header import PREAMBLE_BYTES, SIGNATURE, Attribute, DicomHeader
from braffast.slides.file import UnreadableError

SUFFIXES = (".dcm", ".dicom")
# Archives also name their files by a number or a UID, with no suffix.
_BARE_NAME = re.compile(r"[^.]+|[^.].*\.\d+")
# A folder's time of change moves in steps, so a listing made within one step may miss a file.
_COARSE_STEP_NS, _FINE_STEP_NS = 2 * 10**9, 2 * 10**7
# A slide's files may be looked up again after those of many other folders.
_FOLDERS_KEPT = 64

State = tuple[int, int, int]


class Folder:
    """The DICOM files of a folder. Only those that changed since `before` are read again.

    Attributes
    ----------
    series : dict
        Each series' files, the largest level first.
    broken : list of Path
        The files that are named as DICOM but cannot be read.
    """

    def __init__(self, path: Path, before: "Folder | None") -> None:
        listed, self._state = time.time_ns(), _state(path)
        changed = self._state[1]
        self._settled = abs(listed - changed) > (
            _FINE_STEP_NS if changed % 10**9 else _COARSE_STEP_NS
        )
        self.path, self._files = path, dict[str, tuple[State, DicomHeader | None]]()
        self.series: dict[str, list[DicomHeader]] = defaultdict(list)
        self.broken: list[Path] = []
        for name in sorted(filter(may_be_dicom, os.listdir(path))):  # noqa: PTH208 (faster)
            if not (file := path / name).is_file():
                continue
            state, header = before._files.get(name, (None, None)) if before else (None, None)
            if state != (now := _state(file)):
                header = _header(file)
            self._files[name] = now, header
            if header:
                self.series[header.series or name].append(header)
            elif name.lower().endswith(SUFFIXES):
                self.broken.append(file)
        for headers in self.series.values():
            headers.sort(key=_finest_first)

    @cached_property
    def slides(self) -> list[list[DicomHeader]]:
        """The series that are slides; if there is none, the others, to be refused by name."""
        series = list(self.series.values())
        return [headers for headers in series if headers[0].is_slide] or series

    def members(self, name: str | None) -> list[DicomHeader]:
        """The series of the file `name`. Without a name, the folder's only slide."""
        if name is None:
            return slides[0] if len(slides := self.slides) == 1 else []
        _, header = self._files.get(name, (None, None))
        return self.series[header.series or name] if header else []

    def is_current(self, name: str | None) -> bool:
        """Look only at the files that bear on `name`, so that time does not grow with the rest."""
        files = [header.path for header in self.members(name)] + self.broken
        with suppress(OSError):
            return (self._settled and _state(self.path) == self._state) and all(
                _state(file) == self._files[file.name][0] for file in files
            )
        return False


def may_be_dicom(name: str) -> bool:
    named = name.lower().endswith(SUFFIXES) and not name.startswith(".")
    return named or bool(_BARE_NAME.fullmatch(name))


def has_signature(start: bytes) -> bool:
    return start.startswith(SIGNATURE, PREAMBLE_BYTES)


def read_folder(path: Path) -> Folder:
    slot = _slot(path := path.absolute())
    slot[0] = folder = Folder(path, slot[0])
    return folder


def folder_of(path: Path) -> tuple[Folder, str | None]:
    """The folder that `path` is or lies in, and in the second case the file's name."""
    parent, name = (path, None) if path.is_dir() else (path.parent, path.name)
    folder = _slot(parent.absolute())[0]
    if not (folder and folder.is_current(name)):
        folder = read_folder(parent)
    return folder, name


@lru_cache(_FOLDERS_KEPT)
def _slot(path: Path) -> list[Folder | None]:
    return [None]


def _state(path: Path) -> State:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _header(path: Path) -> DicomHeader | None:
    with suppress(UnreadableError, OSError):
        return DicomHeader(path)
    return None


def _finest_first(header: DicomHeader) -> tuple[bool, int, str]:
    return not header.is_level, -header.shape[1], header.text(Attribute.INSTANCE)
