"""Show each slide's format, levels, resolution and outline, and the level that will be read."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from braffast.errors import BraffastError
from braffast.slides.names import find_slides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slides", nargs="+", metavar="SLIDE", help="a slide, or a folder of them")
    parser.add_argument(
        "--mpp", type=float, help="µm per pixel, for slides that state no resolution"
    )
    parser.add_argument(
        "--force-mpp", action="store_true", help="use --mpp even where a slide states another"
    )


def run(args: argparse.Namespace) -> int:
    if args.force_mpp and args.mpp is None:
        raise BraffastError("--force-mpp needs --mpp, the resolution to use.")
    status = 0
    for given in args.slides:
        folder = find_slides(given) if os.path.isdir(given) else []  # noqa: PTH112
        for path in folder or [Path(given)]:
            try:
                facts = list(_facts(path, args.mpp, args.force_mpp))
            except BraffastError as error:
                print(error, file=sys.stderr)
                status = 1
            else:
                print(path, *(f"  {label:<11} {text}" for label, text in facts), sep="\n")
    return status


def _facts(path: Path, given_mpp: float | None, force: bool) -> Iterator[tuple[str, str]]:
    from braffast.slides.formats.detect import read_pyramid
    from braffast.slides.outlines.find import find_outline
    from braffast.slides.resolution import believable, mpp_text, settle_mpp
    from braffast.slides.slide import Slide
    from braffast.slides.source import naming

    with naming(str(path)), ExitStack() as resources:
        pyramid = read_pyramid(path, resources)
        known = given_mpp is not None or believable(pyramid.mpp)
        mpp = settle_mpp(pyramid.mpp, given_mpp, force) if known else None

    yield "format", pyramid.format
    if mpp:
        yield "resolution", mpp_text(mpp) + ("" if mpp == pyramid.mpp else ", from --mpp")
    else:
        ignored = f" (the file's {mpp_text(pyramid.mpp)} is not believable)" if pyramid.mpp else ""
        yield "resolution", f"unknown{ignored}; give it with --mpp"
    for index, level in enumerate(pyramid.levels):
        down, across = level.downsample
        at = f", {mpp_text((mpp[0] * down, mpp[1] * across))}" if mpp else ""
        yield f"level {index}", f"{level.width} × {level.height} px, downsample {across:.4g}{at}"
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
        view = Slide(path, "nothing", pyramid, mpp, resources).view()
    except BraffastError as error:
        yield "will read", str(error)
        return
    how = "as it is" if view.shrink == (1, 1) else f"shrunk by {max(view.shrink):.4g}"
    size = f"{view.width} × {view.height} px at {view.mpp:.4g} µm/px"
    yield "will read", f"level {view.level} {how}: {size}"
