"""The slides named on a command line: files, folders and tables."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from braffast.cohort.barcodes import chosen_sample_types, sample_type
from braffast.cohort.cells import as_texts
from braffast.cohort.matching import is_companion, slide_identity
from braffast.cohort.rows import TABLE_SUFFIXES, SlideRow, TableOptions
from braffast.errors import BraffastError
from braffast.regions.outlines.find import find_outline
from braffast.slides.dicom import series as dicom
from braffast.slides.names import find_slides


def gather_slides(
    inputs: Sequence[str], options: dict[str, Any], recursive: bool = False
) -> tuple[list[SlideRow], list[str]]:
    """A row for each slide, unusable ones too, and what the user should know."""
    rows: list[SlideRow] = []
    messages: list[str] = []
    settings = TableOptions(**options)
    if settings.where and not any(given.lower().endswith(TABLE_SUFFIXES) for given in inputs):
        raise BraffastError("--where chooses rows of a table. Give the table, or leave it out.")
    series: set[str] = set()
    for given in inputs:
        if os.path.isdir(given):  # noqa: PTH112 (never raises)
            files = find_slides(given, recursive)
            paths = [path for path in files if not is_companion(path, Path(given))]
            if pictures := len(files) - len(paths):
                messages.append(f"{given}: masks, maps and thumbnails left out: {pictures}.")
            empty = SlideRow(given, Path(given), "", problem=f"{given}: no slides in this folder.")
            rows += [_row(str(path), settings) for path in paths] or [empty]
        elif given.lower().endswith(TABLE_SUFFIXES):
            from braffast.cohort.read import read_slide_table

            listed = read_slide_table(given, **options)
            rows += listed
            messages += listed.messages
        elif given.lower().endswith(dicom.SUFFIXES):
            # As in slide/*.dcm: the levels and the label are one slide.
            if (identity := slide_identity(Path(given))) not in series:
                rows.append(_row(given, settings))
            series.add(identity)
        else:
            rows.append(_row(given, settings))
    if chosen := chosen_sample_types(as_texts(settings.sample_type)):
        wanted = [row for row in rows if sample_type(row.slide.name) in (None, *chosen)]
        messages += [f"Skipped {len(rows) - len(wanted):,}: another sample type"] * (wanted != rows)
        none = f"{inputs[0]}: no slide is of that sample type. Check --sample-type."
        rows = wanted or [SlideRow(inputs[0], Path(inputs[0]), "", problem=none)]
    return rows, messages


def _row(name: str, options: TableOptions) -> SlideRow:
    row = SlideRow(name, Path(name), "", mpp=options.mpp)
    try:
        row.outline = find_outline(name, options.outline_dir) if options.uses_outlines else None
    except BraffastError as error:
        row.problem = str(error)
    return row
