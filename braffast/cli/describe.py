"""Describe slides into a store that `train` and `evaluate` reuse.

Slides that the store holds are not read again, so a stopped run resumes.

example: braffast describe cohort.csv --store descriptors
"""

import argparse
import sys

from braffast.cli.cohort_options import add_table_options, table_options
from braffast.cli.run_options import add_recipe_option, add_run_options, run_options_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="COHORT|SLIDE", help="tables, slides or folders"
    )
    parser.add_argument("--store", required=True, metavar="DIR", help="the folder of descriptors")
    # So that one set of options serves this command and `train`.
    for ignored in ("--label", "--positive", "--negative"):
        parser.add_argument(ignored, help=argparse.SUPPRESS)
    add_recipe_option(parser)
    add_table_options(parser)
    add_run_options(parser, store=False)


def run(args: argparse.Namespace) -> int:
    from braffast.cohort.inputs import gather_slides
    from braffast.cohort.options import RunOptions
    from braffast.cohort.results import csv_line
    from braffast.cohort.running import describe_rows
    from braffast.errors import BraffastError
    from braffast.model.recipe import load_recipe

    rows, messages = gather_slides(args.inputs, table_options(args))
    for message in messages:
        print(message, file=sys.stderr)
    found = describe_rows(rows, load_recipe(args.recipe), RunOptions(**run_options_from(args)))
    sys.stdout.write(csv_line(["slide", "patches", "entry"]))
    for row, entry in zip(rows, found, strict=True):
        if isinstance(entry, BraffastError):
            print(f"braffast: {entry}", file=sys.stderr)
        else:
            sys.stdout.write(csv_line([row.name, entry.count, entry.path.name]))
    return int(any(isinstance(entry, BraffastError) for entry in found))
