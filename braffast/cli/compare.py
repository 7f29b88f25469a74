"""Compare results of evaluate, or any tool's scores, on the patients that they share."""

import argparse
import sys
from pathlib import Path

from braffast.cli.cohort_options import add_target_options, target_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "results",
        nargs="+",
        metavar="RESULT",
        help="a folder that evaluate wrote, or a CSV, TSV or xlsx table of scores by patient",
    )
    add("-o", "--output", required=True, metavar="DIR", help="folder for report.html and the rest")
    add("--truth", metavar="TABLE", help="the patients' true values, if no result holds them")
    for option, metavar, text in (
        ("--name", "TEXT", "what to call each result, in order"),
        ("--score-column", "COLUMN", "a table's column of scores, if its name is unusual"),
        ("--patient-column", "COLUMN", "a table's column of patients, if its name is unusual"),
    ):
        add(option, action="append", default=[], metavar=metavar, help=f"{text}; repeatable")
    add_target_options(parser, "With none, the targets are those that the results share.")


def run(args: argparse.Namespace) -> int:
    from braffast.report.results import compare
    from braffast.report.wording import comparison_summary

    comparison = compare(
        args.results,
        output=args.output,
        names=args.name,
        truth=args.truth,
        score_column=args.score_column,
        patient_column=args.patient_column,
        **target_options(args),
    )
    print(comparison_summary(comparison.metrics))
    print(f"Wrote {Path(args.output, 'report.html')}", file=sys.stderr)
    return 0
