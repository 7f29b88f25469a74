"""Finding the files that a table's names and patient ids mean, in time linear in their number."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from braffast.caching import cached_property
from braffast.cohort.barcodes import tcga_barcode, tcga_sample
from braffast.cohort.cells import clean, normalise_id
from braffast.errors import BraffastError
from braffast.phrases import some
from braffast.slides.names import (
    PICTURE_SUFFIXES,
    REFUSED,
    SLIDE_SUFFIXES,
    find_slides,
    is_slide_folder,
    slide_files,
)

# STAMP's and CLAM's tables may name a slide by its file of features.
_FEATURE_SUFFIX = re.compile(r"\.(h5|pt)$")
FEATURE_SUFFIXES = (".h5", ".hdf5")
_DEEPEST = 8
# Scanners' own formats hold no companion, whatever their names say.
_COMPANION_SUFFIXES = (*PICTURE_SUFFIXES, ".tif", ".tiff")
_COMPANION = re.compile(
    r"(?<![a-z])(?:(?:tissue|tumou?r)?mask|thumb(?:nail)?|macro|overview|preview|overlay"
    r"|(?:heat|block)map|segmentation|stitche(?=s))s?(?![a-z])"
    r"|(?<![a-z])(?:label|map|annotation|attention|prediction)s?$"
)
_OTHER_STAIN = re.compile(
    r"(?<![a-z\d])(?:ihc|dab|ki.?67|mib.?1|ve.?1|her.?2|pd.?l1|mlh.?1|msh.?[26]|pms.?2|cdx.?2|p53|p16"
    r"|cd\d+[a-z]?|ck\d+|pan.?ck|pas|evg|trichrome|masson|giemsa)(?![a-z\d])"
)
# The GDC and CPTAC add one to each name, and any part of it may spell CD34.
_UUID = re.compile(r"(?<![a-z\d])[\da-f]{8}(-[\da-f]+)*")
_H_AND_E = re.compile(r"(?<![a-z])h[&_+-]?es?(?![a-z])")
_NORMAL = re.compile(r"(?<![a-z])(?:normal|healthy|non.?tumou?r)(?![a-z])")


def is_slide(path: Path) -> bool:
    """Whether a file, or a folder that is one slide, is there. A cell can hold anything."""
    return os.path.isfile(path) or is_slide_folder(path)  # noqa: PTH113 (never raises)


def slide_identity(path: Path) -> str:
    """Give what is the same for every link to a slide, and for every file of a DICOM series."""
    with suppress(OSError, ValueError, BraffastError):
        return os.path.realpath(slide_files(path)[0])
    return str(path)


def is_companion(file: Path, root: Path) -> bool:
    """Whether an image found under `root` is named as a picture of a slide, such as its mask.

    Examples
    --------
    >>> from pathlib import Path
    >>> names = "S1.map.png", "S1_heatmap_2.jpg", "masks/S1.tif", "S1.tif", "S1_no_label.svs"
    >>> [is_companion(Path("scans", name), Path("scans")) for name in names]
    [True, True, True, False, False]
    """
    folder = "" if file.parent == root else file.parent.name
    return file.name.lower().endswith(_COMPANION_SUFFIXES) and any(
        _COMPANION.search(normalise_id(part)) for part in (stem(file.name), folder)
    )


def unwanted(file: Path, patient: str, root: Path) -> str | None:
    """Say why a file that starts with a patient's id is, by its name, not their H&E section."""
    rest = normalise_id(stem(file.name)).removeprefix(patient)
    parts = [
        rest,
        "" if file.parent == root else normalise_id(file.parent.name).removeprefix(patient),
    ]
    parts = [_UUID.sub("", part) for part in parts]
    if any(map(_OTHER_STAIN.search, parts)) and not any(map(_H_AND_E.search, parts)):
        return "another stain, by its name"
    return "normal tissue, by its name" if _NORMAL.search(rest) else None


def stem(name: str) -> str:
    """Take off a slide's extension and nothing else: ``12.10`` is a name."""
    if name.lower().endswith(SLIDE_SUFFIXES + FEATURE_SUFFIXES):
        return re.sub(r"(\.ome)?\.\w+$", "", name, flags=re.IGNORECASE)
    return name


def rough(name: str) -> str:
    """Give a form that ignores the zeros that a spreadsheet drops; only ever used for a hint."""
    trimmed = re.sub(r"^(\d+)\.0+$|^(\d+\.\d*[1-9])0+$", r"\1\2", normalise_id(stem(name)))
    return re.sub(r"(?<![\d.])0+(?=\d)", "", trimmed)


def listed_file(name: str, folders: Iterable[Path]) -> Path | None:
    """Find a path as typed on Windows, macOS or Linux, under the first folder that has it."""
    slashed = name.replace("\\", "/")
    spellings = dict.fromkeys([name, slashed, unicodedata.normalize("NFD", slashed)])
    if name.startswith("~/"):
        spellings[os.path.expanduser(name)] = None  # noqa: PTH111 (never raises)
    return next(filter(is_slide, (folder / s for folder in folders for s in spellings)), None)


class SlideIndex:
    """Slide files, by each name that a table may give them."""

    def __init__(self, files: list[Path]) -> None:
        self.files = files
        self._exact, self._normalised = self._by(clean), self._by(normalise_id)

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
        files = self._exact.get(name) or self._normalised.get(normalise_id(name), [])
        # A slide that was converted often lies beside its original.
        return [file for file in files if not file.name.lower().endswith(tuple(REFUSED))] or files

    def resembling(self, name: str) -> list[Path]:
        """Give the files that differ from this name only in zeros or in extension."""
        return self._rough.get(rough(name), [])


class SlideFinder:
    """Looks for slides relative to a table, and anywhere under a slide folder."""

    option = "--slide-dir"

    def __init__(self, table_dir: Path, slide_dir: Path | None) -> None:
        self.table_dir, self.slide_dir = table_dir, slide_dir
        self.archive = SlideIndex(find_slides(slide_dir, recursive=True) if slide_dir else [])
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


class FeatureFinder(SlideFinder):
    """Looks under one folder for the files of tile features that stand for slides."""

    option = "--features"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, None)
        files = [
            Path(top, name)
            for top, _, names in os.walk(folder)
            # CLAM and Trident keep the tiles' coordinates alone there.
            if top == str(folder) or Path(top).name != "patches"
            for name in names
            if name.lower().endswith(FEATURE_SUFFIXES) and not name.startswith(".")
        ]
        if not files:
            raise BraffastError(
                f"--features {folder}: no .h5 file is there. Give the folder of features from "
                "STAMP, CLAM (its h5_files) or Trident."
            )
        self.slide_dir, self.archive = folder, SlideIndex(sorted(files))

    def _search(
        self, name: str, look_up: Callable[[SlideIndex, str], list[Path]], *, as_typed: bool
    ) -> list[Path]:
        *folders, base = name.replace("\\", "/").split("/")
        files = look_up(self.archive, stem(base)) or look_up(self.archive, base)
        # STAMP keeps the slides' sub-folders, which tell namesakes apart.
        for depth, folder in enumerate(reversed(folders), 2):
            files = [file for file in files if file.parts[-depth:][0] == folder] or files
        return files


def id_key(text: str) -> str:
    """Give the form in which a table's id is matched: of a TCGA vial or aliquot, its sample."""
    return normalise_id((not tcga_barcode(text) and tcga_sample(text)) or text)


def id_prefixes(file: Path) -> list[str]:
    """Give each id that a file's name could start with, longest first: never P1 for P10."""
    name = normalise_id(stem(file.name))
    ends = [mark.start() for mark in re.finditer(r"[-_ (]|\.(?!\d)", name)]
    ends += [len(sample)] if (sample := tcga_sample(name)) else []
    return [name, *(name[:end] for end in sorted(set(ends), reverse=True))]


def ambiguous(name: str, files: list[Path]) -> str:
    """Say that a name fits several files."""
    return (
        f"{name!r} is ambiguous: it matches {some(files)}. "
        "List the slide by its path and extension, or move the others away."
    )
