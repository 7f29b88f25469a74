"""Outline the tumour on each slide, as GeoJSON to look over and correct in QuPath.

With neither --pen nor --model, braffast's own tissue classes find the tumour, with its mucin.
They are for colorectal H&E.

DIR also gets contact-sheet.html, which shows them all. An outline that is already in DIR is
never replaced: delete it to have it drawn again. To use them, give --outline-dir DIR.

example: braffast outline slides/ -o outlines/
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from braffast.cli.cohort_options import microns
from braffast.errors import BraffastError
from braffast.progress import say

# What outlines a slide, the sheet's title, and the classes that a model will look for.
_Method = tuple[Callable[..., Any], str, list[str]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="SLIDE|FOLDER|TABLE", help="what to outline")
    add("-o", "--output", required=True, metavar="DIR", help="where the outlines go")
    kind = parser.add_mutually_exclusive_group().add_argument
    kind("--pen", action="store_true", help="follow the rings drawn in pen on the slides")
    kind("--model", metavar="MODEL", help="use the tumour finder that this model carries")
    add("--recursive", action="store_true", help="take the slides in sub-folders too")
    add("--mpp", type=microns, help="µm per pixel, for slides that do not state it")
    add("--force-mpp", action="store_true", help="use --mpp or the mpp column over a file's own")


def run(args: argparse.Namespace) -> int:
    from braffast.cohort.inputs import gather_slides
    from braffast.report.per_slide.outlines import SHEET, Outliner

    find, title, classes = _method(args)
    options = {"whole_tissue": True, "mpp": args.mpp}
    rows, messages = gather_slides(args.inputs, options, args.recursive)
    for message in messages:
        say(message)
    outliner = Outliner(Path(args.output), find, [*classes, "Tumor"][0], force_mpp=args.force_mpp)
    outliner.run(rows, title, sys.stderr.isatty())
    counts = outliner.counts
    say(
        f"Outlines written: {counts['written']}; already there and kept: {counts['kept']}; "
        f"failed: {counts['failed']}. Open {Path(args.output, SHEET)} in a browser."
    )
    return int(counts["failed"] > 0)


def _method(args: argparse.Namespace) -> _Method:
    if args.pen:
        return _pen()
    if args.model is not None:
        return _finder(args.model)
    from braffast.model.tissue.inspection import find_tumour

    return find_tumour, "Colorectal tumour, with its mucin and what they enclose", []


def _pen() -> _Method:
    from braffast.regions.pen import pen_outline

    return pen_outline, "Regions ringed in pen", []


def _finder(path: str) -> _Method:
    from braffast.model.model import load_model
    from braffast.regions.outlines.find import split_classes

    model = load_model(path)
    if model.finder is None:
        raise BraffastError(
            f"{path}: it has no tumour finder. Leave out --model for colorectal tumour, or use "
            "--pen, or a model trained on slides whose outlines leave other tissue outside."
        )
    classes = split_classes(model.origin.outline_classes)[0]
    return model.find_tumour, f"Tumour found by {Path(path).name}", classes
