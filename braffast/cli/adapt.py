"""Fit a model to another lab, from about 20 of its labelled slides.

example: braffast adapt braf.model ours.csv --label BRAF --slide-dir slides -o ours.model
"""

import argparse

from braffast.cli.cohort_options import add_cohort_options, cohort_from
from braffast.cli.run_options import add_run_options, add_training_options, run_options_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the model to start from")
    add_cohort_options(parser)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    add_training_options(parser, recipe=False)
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    from pathlib import Path

    from braffast.errors import BraffastError
    from braffast.model.file import check_target
    from braffast.model.model import load_model
    from braffast.model.origin import check_private
    from braffast.progress import say
    from braffast.report.per_slide.card import adaptation_lines
    from braffast.training.adapt import adapt

    model, output = load_model(args.model), Path(args.output)
    check_target(output)
    check_private(output)
    if output.exists() and output.samefile(args.model):
        raise BraffastError(f"{output}: adapting cannot be undone. Give -o another file.")
    options = run_options_from(args) | {"sensitivity": args.sensitivity, "scratch": args.output}
    adapted = adapt(model, cohort_from(args), args.seed, **options)
    adapted.save(output)
    print("Adapted", "\n  ".join(adaptation_lines(adapted.origin.adaptations[-1])))
    say(f"Wrote {output}.")
    return 0
