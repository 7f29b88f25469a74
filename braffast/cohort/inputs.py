"""The slides named on a command line: files, folders and tables."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from braffast.cohort.rows import TABLE_SUFFIXES, SlideRow, TableOptions
from braffast.errors import BraffastError
from braffast.slides.names import find_slides
from braffast.slides.outlines.find import find_outline


def gather_slides(
    inputs: Sequence[str], options: dict[str, Any]
) -> tuple[list[SlideRow], list[str]]:
    """A row for each slide, unusable ones too, and what the user should know."""
    rows: list[SlideRow] = []
    messages: list[str] = []
    settings = TableOptions(**options)
    for given in inputs:
        if os.path.isdir(given):  # noqa: PTH112 (never raises)
            files = find_slides(given)
            names = {name for path in files for name in (path.name, path.stem)}
            paths = [path for path in files if not _is_picture_of(path, names)]
            if pictures := len(files) - len(paths):
                messages.append(f"{given}: masks, maps and thumbnails left out: {pictures}.")
            empty = SlideRow(given, Path(given), "", problem=f"{given}: no slides in this folder.")
            rows += [_row(str(path), settings) for path in paths] or [empty]
        elif given.lower().endswith(TABLE_SUFFIXES):
            from braffast.cohort.read import read_slide_table

            listed = read_slide_table(given, **options)
            rows += listed
            messages += listed.messages
        else:
            rows.append(_row(given, settings))
    return rows, messages


def _is_picture_of(path: Path, names: set[str]) -> bool:
    """Whether a file is a map of ours, or is named like S1_mask.png beside a slide S1."""
    found = re.fullmatch(r"(.+)[ ._-](mask|thumb|thumbnail|macro|label)", path.stem, re.IGNORECASE)
    return path.name.endswith(".map.png") or bool(found and found[1] in names)


def _row(name: str, options: TableOptions) -> SlideRow:
    row = SlideRow(name, Path(name), "", mpp=options.mpp)
    try:
        row.outline = None if options.whole_tissue else find_outline(name, options.outline_dir)
    except BraffastError as error:
        row.problem = str(error)
    return row
