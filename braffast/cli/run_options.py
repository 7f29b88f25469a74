"""The options that say how slides are read and models fitted."""

import argparse
import sys
from typing import Any

from braffast.regions.outlines.find import COORDINATES, EXCLUDE


def add_recipe_option(parser: argparse.ArgumentParser | argparse._ArgumentGroup) -> None:
    parser.add_argument(
        "--recipe",
        default="default",
        metavar="default|texture|paper|FILE.toml",
        help="the method: ours, ours without its network, that of Popovici et al. 2017, or a file "
        "of settings",
    )


def add_training_options(parser: argparse.ArgumentParser, *, recipe: bool = True) -> None:
    group = parser.add_argument_group("training")
    if recipe:
        add_recipe_option(group)
    group.add_argument(
        "--sensitivity",
        type=float,
        metavar="SHARE",
        help="set the threshold to find this share of positives, such as 0.9",
    )
    add_skip_option(group)
    group.add_argument("--seed", type=int, default=0, help="of every random step (default: 0)")


def add_run_options(
    parser: argparse.ArgumentParser, *, store: bool = True, quick: bool = True
) -> None:
    add = parser.add_argument_group("reading slides").add_argument
    add(
        "--outline-class",
        action="append",
        metavar="NAME",
        help="the outlines' class to use, if not those that name tumour; repeatable",
    )
    add(
        "--outline-exclude",
        action="append",
        dest="outline_class",
        type=EXCLUDE.__add__,
        metavar="NAME",
        help="a class to cut out of the outlines, such as CAMELYON's _2; repeatable",
    )
    add(
        "--outline-coordinates",
        action="append",
        dest="outline_class",
        type=COORDINATES.__add__,
        metavar="FROM",
        help="where an error asks: slide, bounds, stated or a scene's number",
    )
    add("--force-mpp", action="store_true", help="use --mpp or the mpp column over a file's own")
    parser.set_defaults(quick=False)
    if quick:
        add("--quick", action="store_true", help="read a regular sample of each large slide")
    add("--threads", type=int, metavar="N", help="threads to use (default: every core)")
    add("--scheduler", metavar="ADDRESS", help="spread the work over this Dask scheduler's workers")
    if store:
        add("--store", metavar="DIR", help="keep descriptors here, and reuse those it holds")


def add_any_tissue_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--any-tissue",
        action="store_true",
        help="score every tissue class, even on a slide where braffast sees no tumour",
    )


def add_skip_option(parser: argparse.ArgumentParser | argparse._ArgumentGroup) -> None:
    parser.add_argument(
        "--skip-bad-slides",
        action="store_true",
        help="leave out slides that cannot be used, such as blank ones, in place of stopping",
    )


def run_options_from(args: argparse.Namespace) -> dict[str, Any]:
    return {
        "threads": args.threads,
        "store": getattr(args, "store", None),
        "scheduler": args.scheduler,
        "outline_classes": args.outline_class,
        "force_mpp": args.force_mpp,
        "quick": args.quick,
        "skip_bad_slides": getattr(args, "skip_bad_slides", False),
        "progress": sys.stderr.isatty(),
    }
