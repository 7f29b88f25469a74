"""Estimate how well the slides predict each target, and write a report."""

import argparse
import sys
from pathlib import Path

from braffast.cli.cohort_options import add_cohort_options, cohort_from
from braffast.cli.run_options import (
    add_any_tissue_option,
    add_run_options,
    add_training_options,
    run_options_from,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_options(parser)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="DIR",
        help="folder for report.html, metrics.json, predictions.csv and the figures",
    )
    add_training_options(parser)
    add_any_tissue_option(parser)

    design = parser.add_argument_group("how to hold slides out")
    one_design = design.add_mutually_exclusive_group()
    one_design.add_argument(
        "--folds", type=int, default=10, metavar="N", help="cross-validation folds (default: 10)"
    )
    one_design.add_argument(
        "--hold-out", metavar="COLUMN", help="leave out one site, batch or scanner at a time"
    )
    one_design.add_argument("--model", help="test this trained model instead of training any")
    design.add_argument(
        "--permutations",
        type=int,
        default=0,
        metavar="N",
        help="repeat the estimate N times on shuffled labels, for a p-value",
    )
    design.add_argument(
        "--one-slide-per-patient",
        action="store_true",
        help="for a table with no patient column: no two slides share a patient",
    )

    clinical = parser.add_argument_group("clinical columns")
    clinical.add_argument(
        "--covariate",
        action="append",
        default=[],
        metavar="COLUMN",
        help="test what the image adds to this column, and adjust Cox models for it; repeatable",
    )
    clinical.add_argument(
        "--site-column",
        default="site",
        metavar="COLUMN",
        help="the column that names each slide's lab, or none (default: site, if there is one)",
    )
    clinical.add_argument(
        "--score-column", metavar="COLUMN", help="plot scores against this molecular score"
    )
    clinical.add_argument(
        "--strata",
        action="append",
        default=[],
        metavar="COLUMN",
        help="measure the result in this column's subgroups; repeatable",
    )
    clinical.add_argument(
        "--survival",
        action="append",
        default=[],
        metavar="TIME,EVENT",
        help="compare survival by call; EVENT=VALUE names the event; repeatable",
    )
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    from braffast.report.results import evaluate
    from braffast.report.wording import summary

    evaluation = evaluate(
        cohort_from(args),
        args.recipe,
        args.folds,
        args.seed,
        output=args.output,
        hold_out=args.hold_out,
        model=args.model,
        permutations=args.permutations,
        sensitivity=args.sensitivity,
        score_column=args.score_column,
        covariates=args.covariate,
        site_column=None if args.site_column.lower() in ("", "none") else args.site_column,
        strata=args.strata,
        survival=args.survival,
        one_slide_per_patient=args.one_slide_per_patient,
        any_tissue=args.any_tissue,
        **run_options_from(args),
    )
    print(summary(evaluation.metrics))
    print(f"Wrote {Path(args.output, 'report.html')}", file=sys.stderr)
    return 0
