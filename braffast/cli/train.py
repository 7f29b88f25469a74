"""Train a model on a cohort of labelled slides.

example: braffast train cohort.csv --label BRAF --slide-dir slides -o braf.model
"""

import argparse
import sys

from braffast.cli.cohort_options import add_cohort_options, cohort_from
from braffast.cli.run_options import (
    add_any_tissue_option,
    add_run_options,
    add_training_options,
    run_options_from,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_options(parser)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    add_training_options(parser)
    add_any_tissue_option(parser)
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    from braffast.model.file import check_target
    from braffast.model.origin import check_private, private_path
    from braffast.report.per_slide.card import tissue_facts
    from braffast.training.train import train
    from braffast.training.windows.finder import finder_summary

    cohort = cohort_from(args)
    check_target(args.output)
    check_private(args.output)
    options = run_options_from(args) | {"sensitivity": args.sensitivity, "scratch": args.output}
    model = train(cohort, args.recipe, args.seed, any_tissue=args.any_tissue, **options)
    model.save(args.output)
    for head in model.heads:
        if not head.slope:
            print(
                f"{head.target.name}: held-out patients rank no better than chance.",
                file=sys.stderr,
            )
    if model.origin.outlined:
        print(finder_summary(model), file=sys.stderr)
    if model.tissue:
        for name, text in tissue_facts(model):
            print(f"{name}: {text}.", file=sys.stderr)
    print(
        f"Wrote {args.output}. `braffast evaluate` says how good such a model is.", file=sys.stderr
    )
    if len(model.origin.patients):
        private = private_path(args.output)
        print(f"{private} lists its patients: keep it, and share only the model.", file=sys.stderr)
    return 0
