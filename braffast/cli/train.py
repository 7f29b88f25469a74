"""Train a model on a cohort of labelled slides.

example: braffast train cohort.csv --label BRAF --slide-dir slides -o braf.model
"""

import argparse
import sys

from braffast.cli.cohort_options import add_cohort_options, cohort_from
from braffast.cli.run_options import add_run_options, add_training_options, run_options_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_options(parser)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    add_training_options(parser)
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    from braffast.learn.train import train
    from braffast.model.file import check_target

    cohort = cohort_from(args)
    check_target(args.output)
    options = run_options_from(args) | {"sensitivity": args.sensitivity, "scratch": args.output}
    model = train(cohort, args.recipe, args.seed, **options)
    model.save(args.output)
    if not model.slope:
        print("Its scores rank held-out slides no better than chance.", file=sys.stderr)
    print(
        f"Wrote {args.output}. `braffast evaluate` says how good such a model is.", file=sys.stderr
    )
    return 0
