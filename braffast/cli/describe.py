"""Describe slides into a store that `train` and `evaluate` reuse.

Slides that the store holds are not read again, so a stopped run resumes.

examples: braffast describe cohort.csv --store descriptors
          braffast describe cohort.csv --export features
"""

import argparse
import sys
from pathlib import Path

from braffast.cli.cohort_options import add_table_options, table_options
from braffast.cli.run_options import add_recipe_option, add_run_options, run_options_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="COHORT|SLIDE", help="tables, slides or folders"
    )
    parser.add_argument("--store", metavar="DIR", help="the folder of descriptors")
    parser.add_argument("--export", metavar="DIR", help="write each slide's windows here, as HDF5")
    parser.add_argument(
        "--export-as",
        choices=("stamp", "trident"),
        default="stamp",
        help="whose layout to export in; CLAM reads Trident's (default: stamp)",
    )
    # So that one set of options serves this command and `train`.
    for ignored in ("--label", "--classes", "--number", "--outcome", "--positive", "--negative"):
        parser.add_argument(ignored, help=argparse.SUPPRESS)
    add_recipe_option(parser)
    add_table_options(parser)
    add_run_options(parser, store=False)


def run(args: argparse.Namespace) -> int:
    from braffast.batch.copies import without_other_stains
    from braffast.batch.hdf5 import export, export_paths
    from braffast.batch.options import RunOptions
    from braffast.batch.running import described_rows
    from braffast.cohort.inputs import gather_slides
    from braffast.cohort.rows import TableOptions
    from braffast.errors import BraffastError
    from braffast.files import csv_line
    from braffast.model.recipe import load_recipe

    if args.store is None and args.export is None:
        raise BraffastError("Say where the descriptors go: give --store DIR, --export DIR or both.")
    options, failed = RunOptions(**run_options_from(args), scratch=args.export), False
    recipe = load_recipe(args.recipe)
    rule = TableOptions(**table_options(args)).region_rule(
        outline_classes=args.outline_class, force_mpp=args.force_mpp, quick=args.quick
    )
    rows, messages = gather_slides(args.inputs, table_options(args))
    rows, skipped = without_other_stains(rows, options, for_training=True)
    for message in messages + skipped:
        print(message, file=sys.stderr)
    exports = args.export is not None and export_paths(rows, Path(args.export))
    with described_rows(rows, recipe, rule, options) as found:
        sys.stdout.write(csv_line(["slide", "patches", "entry"]))
        for index, (row, entry) in enumerate(zip(rows, found, strict=True)):
            try:
                if isinstance(entry, BraffastError):
                    raise entry
                if exports:
                    export(entry, exports[index], args.export_as)
                path = exports[index] if exports and args.store is None else entry.path
                sys.stdout.write(csv_line([row.name, entry.count, path.name]))
            except BraffastError as error:
                print(f"braffast: {error}", file=sys.stderr)
                failed = True
    return int(failed)
