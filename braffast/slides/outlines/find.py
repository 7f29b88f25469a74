"""Finding the outline file that bears a slide's name, and naming the classes wanted."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from braffast.errors import BraffastError
from braffast.files import PathLike

# Not .json: scanners and pipelines leave metadata of that name beside slides.
OUTLINE_SUFFIXES = (".geojson", ".ndpa", ".xml")


def class_names(classes: str | Iterable[str] | None) -> tuple[str, ...]:
    if classes is None:
        return ()
    several = isinstance(classes, Iterable) and not isinstance(classes, str)
    return tuple(map(str, classes)) if several else (str(classes),)


def find_outline(slide_path: PathLike, outline_dir: PathLike | None = None) -> Path | None:
    """Find the vector outline named after a slide: ``S1.geojson``, ``S1.ndpi.ndpa``, ``S1.xml``.

    Parameters
    ----------
    slide_path : path
        The slide, which is not opened.
    outline_dir : path, optional
        Where to look instead of the slide's folder.

    Returns
    -------
    Path or None
        The one match. Two matches are an error.
    """
    slide = Path(slide_path)
    folder = slide.parent if outline_dir is None else Path(outline_dir)
    if outline_dir is not None and not os.path.isdir(folder):  # noqa: PTH112 (never raises)
        raise BraffastError(f"{folder}: no such folder of outlines. Check --outline-dir.")
    stems = {slide.name, slide.stem, slide.stem.removesuffix(".ome")}
    # macOS and Windows spell accented names differently.
    stems |= {unicodedata.normalize(form, stem) for stem in stems for form in ("NFC", "NFD")}
    suffixes = [*OUTLINE_SUFFIXES, *map(str.upper, OUTLINE_SUFFIXES), ".GeoJSON"]
    matches: list[Path] = []
    for path in (folder / (stem + suffix) for stem in sorted(stems) for suffix in suffixes):
        # A file system that ignores case finds one file under several spellings.
        if os.path.isfile(path) and not any(map(path.samefile, matches)):  # noqa: PTH113
            matches.append(path)
    if len(matches) > 1:
        raise BraffastError(
            f"{slide}: more than one outline has this slide's name: "
            f"{', '.join(map(str, matches))}. "
            "Keep one, or list the right one in the table's outline column."
        )
    return matches[0] if matches else None
