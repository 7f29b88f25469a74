"""Finding the outline file that bears a slide's name, and naming the classes wanted."""

import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.slides.names import series_paths

OUTLINE_SUFFIXES = (".geojson", ".geojson.gz", ".geojson.zip", ".ndpa", ".xml", ".annotations")
# Looked for only if there is none of those. All but the first are then refused by name, so that
# a drawn outline is never passed over in silence.
LAST_RESORTS = (".json", ".qpdata", ".session.xml")
# With its keys sorted, a file states its type only after the coordinates.
_GEOJSON = re.compile(
    rb'"type"\s*:\s*"(Feature|FeatureCollection|Polygon|MultiPolygon)"|"coordinates"\s*:(\s*\[){3}'
)
# Settings that travel among the names of the classes, and so into models and the store's keys.
EXCLUDE, COORDINATES = "exclude=", "coordinates="


def class_names(classes: str | Iterable[str] | None) -> tuple[str, ...]:
    if classes is None:
        return ()
    several = isinstance(classes, Iterable) and not isinstance(classes, str)
    return tuple(map(str, classes)) if several else (str(classes),)


def split_classes(classes: Iterable[str]) -> tuple[list[str], list[str], str]:
    """Give the classes to use, those to cut out, and what the coordinates count from."""
    names = list(classes)
    excluded, stated = (
        [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
        for prefix in (EXCLUDE, COORDINATES)
    )
    wanted = [name for name in names if not name.startswith((EXCLUDE, COORDINATES))]
    return wanted, excluded, stated[-1].strip().lower() if stated else ""


def inherited(given: Iterable[str], of_model: Iterable[str]) -> tuple[str, ...]:
    """Keep each of a model's three settings unless it is given anew.

    Examples
    --------
    >>> inherited(["exclude=fold"], ["_0", "exclude=_2"])
    ('_0', 'exclude=fold')
    """

    def setting(name: str) -> str:
        return next((prefix for prefix in (EXCLUDE, COORDINATES) if name.startswith(prefix)), "")

    given = tuple(given)
    return (*(name for name in of_model if setting(name) not in map(setting, given)), *given)


def outline_stem(slide: Path) -> str:
    """A slide's name less its extension. A DICOM folder such as ``S1.2`` has none."""
    return slide.name if os.path.isdir(slide) else slide.stem.removesuffix(".ome")  # noqa: PTH112


def find_outline(slide_path: PathLike, outline_dir: PathLike | None = None) -> Path | None:
    """Find the vector outline named after a slide: ``S1.geojson``, ``S1.ndpi.ndpa``, ``S1.xml``.

    Parameters
    ----------
    slide_path : path
        The slide. A DICOM slide goes by the names of its folder and of each of its files.
    outline_dir : path, optional
        Where to look instead of the slide's folder.

    Returns
    -------
    Path or None
        The one match. Two matches are an error.
    """
    slide = Path(slide_path)
    if outline_dir is not None and not os.path.isdir(outline_dir):  # noqa: PTH112 (never raises)
        raise BraffastError(f"{outline_dir}: no such folder of outlines. Check --outline-dir.")
    files, home = series_paths(slide)
    # Other slides' folders may hold files of the same names, so these count only where they lie.
    named = [(path.parent, path) for path in (slide, *files * (outline_dir is None))]
    named += [(home.parent, home), (home, home)] if home else []
    stems = {(Path(outline_dir or folder), stem) for folder, path in named for stem in _stems(path)}
    matches: list[Path] = []
    for group in (OUTLINE_SUFFIXES, *((suffix,) for suffix in LAST_RESORTS)):
        suffixes = [*group, *map(str.upper, group), *[".GeoJSON"] * (".geojson" in group)]
        for path in (folder / (stem + end) for folder, stem in sorted(stems) for end in suffixes):
            # A file system that ignores case finds one file under several spellings.
            if _may_be_outline(path) and not any(map(path.samefile, matches)):
                matches.append(path)
        if matches:
            break
    if len(matches) > 1:
        raise BraffastError(
            f"{slide}: more than one outline has this slide's name: "
            f"{', '.join(map(str, matches))}. "
            "Keep one, or list the right one in the table's outline column."
        )
    return matches[0] if matches else None


def _stems(slide: Path) -> set[str]:
    stems = {slide.name, outline_stem(slide), *[slide.stem] * slide.stem.endswith(".ome")}
    # macOS and Windows spell accented names differently.
    return stems | {unicodedata.normalize(form, stem) for stem in stems for form in ("NFC", "NFD")}


def _may_be_outline(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return False
    if path.suffix.lower() != ".json":
        return True
    # Scanners and pipelines leave metadata of that name beside slides.
    with suppress(OSError), path.open("rb") as file:
        return _GEOJSON.search(file.read(4096).replace(b"\0", b"")) is not None  # UTF-16 too
    return False
