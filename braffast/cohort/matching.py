"""Finding the files that a table's names and patient ids mean, in time linear in their number."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from braffast.cohort.barcodes import tcga_barcode
from braffast.cohort.cells import clean, fold
from braffast.cohort.findings import some
from braffast.errors import BraffastError
from braffast.slides.names import SLIDE_SUFFIXES, find_slides

# STAMP's and CLAM's tables may name a slide by its file of features.
_FEATURE_SUFFIX = re.compile(r"\.(h5|pt)$")
_DEEPEST = 8
_COMPANION = re.compile(r"(?<![a-z])(mask|thumb|thumbnail|macro|label|overview|preview)s?$")


def is_file(path: Path) -> bool:
    """Unlike `Path.is_file`, never raise: a cell can hold anything."""
    return os.path.isfile(path)  # noqa: PTH113


def stem(name: str) -> str:
    """Take off a slide's extension and nothing else: ``12.10`` is a name."""
    if name.lower().endswith(SLIDE_SUFFIXES):
        return re.sub(r"(\.ome)?\.\w+$", "", name, flags=re.IGNORECASE)
    return name


def rough(name: str) -> str:
    """Give a form that ignores the zeros that a spreadsheet drops; only ever used for a hint."""
    trimmed = re.sub(r"^(\d+)\.0+$|^(\d+\.\d*[1-9])0+$", r"\1\2", fold(stem(name)))
    return re.sub(r"(?<![\d.])0+(?=\d)", "", trimmed)


def listed_file(name: str, folders: Iterable[Path]) -> Path | None:
    """Find a path as typed on Windows, macOS or Linux, under the first folder that has it."""
    slashed = name.replace("\\", "/")
    spellings = dict.fromkeys([name, slashed, unicodedata.normalize("NFD", slashed)])
    if name.startswith("~/"):
        spellings[os.path.expanduser(name)] = None  # noqa: PTH111 (never raises)
    return next(filter(is_file, (folder / s for folder in folders for s in spellings)), None)


class SlideIndex:
    """Slide files, by each name that a table may give them."""

    def __init__(self, files: list[Path]) -> None:
        self.files = files
        self._exact, self._folded = self._by(clean), self._by(fold)

    def _by(self, key: Callable[[str], str]) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for file in self.files:
            names = {file.name, stem(file.name)}
            if barcode := tcga_barcode(file.name):
                names |= {barcode, barcode + file.suffix}
            for name in {key(name) for name in names}:
                index[name].append(file)
        return index

    @cached_property
    def _rough(self) -> dict[str, list[Path]]:
        return self._by(rough)

    def named(self, name: str) -> list[Path]:
        """Give the files with this name; case counts only where it tells files apart."""
        name = _FEATURE_SUFFIX.sub("", name)
        return self._exact.get(name) or self._folded.get(fold(name), [])

    def resembling(self, name: str) -> list[Path]:
        """Give the files that differ from this name only in zeros or in extension."""
        return self._rough.get(rough(name), [])


class SlideFinder:
    """Looks for slides relative to a table, and anywhere under a slide folder."""

    def __init__(self, table_dir: Path, slide_dir: Path | None) -> None:
        self.table_dir, self.slide_dir = table_dir, slide_dir
        self.archive = SlideIndex(list(_walk(slide_dir)) if slide_dir else [])
        self._folders: dict[Path, SlideIndex] = {}

    def _folder(self, folder: Path) -> SlideIndex:
        if folder not in self._folders:
            files: list[Path] = []
            with suppress(BraffastError, ValueError):
                files = find_slides(folder)
            self._folders[folder] = SlideIndex(files)
        return self._folders[folder]

    def find(self, name: str) -> list[Path]:
        """Give every file that `name` may mean."""
        return self._search(name, SlideIndex.named, as_typed=True)

    def resembling(self, name: str) -> list[Path]:
        """Give the files that `name` just misses."""
        return self._search(name, SlideIndex.resembling, as_typed=False)

    def is_companion(self, file: Path) -> bool:
        """Tell a mask, thumbnail or label photo, which a patient's id would otherwise match."""
        folder = "" if file.parent == self.slide_dir else file.parent.name
        return any(_COMPANION.search(fold(part)) for part in (stem(file.name), folder))

    def _search(
        self, name: str, look_up: Callable[[SlideIndex, str], list[Path]], *, as_typed: bool
    ) -> list[Path]:
        parent, slash, base = name.replace("\\", "/").rpartition("/")
        if not slash and (files := look_up(self.archive, base)):
            return files
        roots = [root for root in (self.slide_dir, self.table_dir) if root]
        if as_typed and (file := listed_file(name, roots)):
            return [file]
        for root in roots:
            if files := look_up(self._folder(root / (parent + slash)), base):
                return files
        # A path from another computer: some end of it must lie under --slide-dir.
        parts = parent.split("/")
        for start in range(max(1, len(parts) - _DEEPEST), len(parts) + 1) if self.slide_dir else ():
            if files := look_up(self._folder(roots[0].joinpath(*parts[start:])), base):
                return files
        return []


def _walk(root: Path) -> Iterator[Path]:
    """List sub-folders too, since the GDC gives every slide its own."""
    yield from find_slides(root)
    seen = {os.path.realpath(root)}
    for parent, folders, _ in os.walk(root, followlinks=True):
        kept = []
        for name in sorted(folders):
            folder = Path(parent, name)
            real = os.path.realpath(folder)
            if not name.startswith(".") and real not in seen and os.access(folder, os.R_OK):
                seen.add(real)
                kept.append(name)
                yield from find_slides(folder)
        folders[:] = kept


def id_prefixes(file: Path) -> list[str]:
    """Give each id that a file's name could start with, longest first: never P1 for P10."""
    name = fold(stem(file.name))
    ends = [mark.start() for mark in re.finditer(r"[-_ (]|\.(?!\d)", name)]
    return [name, *(name[:end] for end in reversed(ends))]


def ambiguous(name: str, files: list[Path]) -> str:
    """Say that a name fits several files."""
    return (
        f"{name!r} is ambiguous: it matches {some(files)}. "
        "List the slide by its path and extension, or move the others away."
    )
