"""Show a model's card, or a slide's format, resolution and outline.

For a model: its targets, classes, region, recipe, cross-validated accuracy, date and adaptations.
For a slide, also its levels, and the one that the default recipe will read.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from braffast.cli.cohort_options import microns
from braffast.errors import BraffastError
from braffast.slides.names import find_slides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="MODEL|SLIDE|FOLDER", help="what to show")
    add("--mpp", type=microns, help="µm per pixel, for slides that state no resolution")
    add("--force-mpp", action="store_true", help="use --mpp even where a slide states another")


def run(args: argparse.Namespace) -> int:
    if args.force_mpp and args.mpp is None:
        raise BraffastError("--force-mpp needs --mpp, the resolution to use.")
    status = 0
    for given in args.inputs:
        folder = find_slides(given) if os.path.isdir(given) else []  # noqa: PTH112
        for path in folder or [Path(given)]:
            try:
                facts = list(_card(path) or _slide_facts(path, args.mpp, args.force_mpp))
            except BraffastError as error:
                print(error, file=sys.stderr)
                status = 1
            else:
                print(path, *(f"  {label:<11} {text}" for label, text in facts), sep="\n")
    return status


def _card(path: Path) -> Iterator[tuple[str, str]] | None:
    """None if the file is not meant as a model."""
    from braffast.model.file import MODEL
    from braffast.model.model import load_model
    from braffast.report.per_slide.card import model_card

    start = b""
    with suppress(OSError, ValueError):  # opening it as a slide will say what is wrong
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(len(MODEL.magic))
    if start != MODEL.magic and path.suffix != ".model":
        return None
    return ((name.lower(), text) for name, text in model_card(load_model(path)))


def _slide_facts(path: Path, given_mpp: float | None, force: bool) -> Iterator[tuple[str, str]]:
    from braffast.model.recipe import Recipe
    from braffast.regions.outlines.find import find_outline
    from braffast.slides.file import naming
    from braffast.slides.formats.detect import read_pyramid
    from braffast.slides.resolution import believable, mpp_text, settle_mpp
    from braffast.slides.slide import Slide

    with naming(str(path)), ExitStack() as resources:
        pyramid = read_pyramid(path, resources)
        known = given_mpp is not None or believable(pyramid.mpp)
        mpp = settle_mpp(pyramid.mpp, given_mpp, force) if known else None

    yield "format", pyramid.format
    if mpp:
        yield "resolution", mpp_text(mpp) + ("" if mpp == pyramid.mpp else ", from --mpp")
    else:
        doubt = pyramid.mpp_doubt or (
            pyramid.mpp and f"the file's {mpp_text(pyramid.mpp)} is not believable"
        )
        yield "resolution", f"unknown{f' ({doubt})' if doubt else ''}; give it with --mpp"
    for index, level in enumerate(pyramid.levels):
        down, across = level.downsample
        at = f", {mpp_text((mpp[0] * down, mpp[1] * across))}" if mpp else ""
        yield f"level {index}", f"{level.width} × {level.height} px, downsample {across:.4g}{at}"
    for number, scene in enumerate(pyramid.scenes, 1):
        place = f"{scene.width} × {scene.height} px at x {scene.left}, y {scene.top}"
        yield "scene", f"{scene.name or number}: {place}"
    try:
        yield "outline", str(find_outline(path) or "none beside the slide")
    except BraffastError as error:
        yield "outline", str(error)
    if pyramid.unsuitable:
        yield "unsuitable", f"{pyramid.unsuitable}, not 8-bit brightfield colour"
    if not mpp:
        yield "will read", "nothing, until the resolution is given"
        return
    try:
        slide, recipe = Slide(path, "nothing", pyramid, mpp, resources), Recipe()
        view = slide.view(recipe.mpp, snap=recipe.snap)
    except BraffastError as error:
        yield "will read", str(error)
        return
    how = "as it is" if view.shrink == (1, 1) else f"shrunk by {max(view.shrink):.4g}"
    size = f"{view.width} × {view.height} px at {view.mpp:.4g} µm/px"
    yield "will read", f"level {view.level} {how}: {size}"
