"""Show what a cohort table would use and skip, and all its problems; reads no pixels."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from braffast.cli.cohort_options import add_cohort_options, table_options

if TYPE_CHECKING:
    from braffast.cohort.survey import Survey

SKIPS_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_options(parser)
    parser.add_argument(
        "--json", action="store_true", help="print JSON, with every slide used and skipped"
    )


def run(args: argparse.Namespace) -> int:
    from braffast.cohort.findings import counted
    from braffast.cohort.rows import TableOptions
    from braffast.cohort.survey import survey_table

    options = TableOptions(**table_options(args))
    survey = survey_table(Path(args.cohort), args.label, args.positive, args.negative, options)
    if args.json:
        print(json.dumps(_as_json(survey), indent=2))
    elif lines := _as_lines(survey):
        print("\n".join(lines), flush=True)
    if problems := survey.findings.problems:
        heading = f"{args.cohort}: {counted(len(problems), 'problem')}:"
        print("\n  ".join([heading, *problems]), file=sys.stderr)
    return 1 if problems else 0


def _region(survey: "Survey") -> str:
    return "outline" if any(row.outline for row in survey.rows) else "tissue"


def _as_lines(survey: "Survey") -> list[str]:
    from braffast.cohort.findings import some

    lines = survey.summary()
    if skipped := survey.findings.skipped:
        lines.append("Left out (--json lists all):" if len(skipped) > SKIPS_SHOWN else "Left out:")
        lines += [
            f"  {some(filter(None, (skip.row, skip.name)))}: {skip.reason}"
            for skip in skipped[:SKIPS_SHOWN]
        ]
    if not survey.findings.problems:
        if survey.rows[0].patient is None:
            lines.append(
                "No patient column: train takes each slide as one patient, "
                "and evaluate needs --one-slide-per-patient."
            )
        lines += [
            f"Region: {_region(survey)}",
            "No problems found in the table. `braffast info` looks inside slides and outlines.",
        ]
    return lines


def _as_json(survey: "Survey") -> dict[str, Any]:
    findings = survey.findings
    return {
        "usable": not findings.problems,
        "label": survey.label_column,
        "positive_class": survey.positive or None,
        "negative_class": survey.negative or None,
        "positive": survey.labels.count(1),
        "negative": survey.labels.count(0),
        "patients": len({row.patient for row in survey.rows if row.patient}) or None,
        "region": _region(survey),
        "problems": findings.problems,
        "notes": findings.notes,
        "skipped": [asdict(skip) for skip in findings.skipped],
        "slides": [
            {
                "name": row.name,
                "row": row.place,
                "path": str(row.slide),
                "patient": row.patient,
                "label": label,
                "outline": row.outline and str(row.outline),
                "mpp": row.mpp,
            }
            for row, label in zip(survey.rows, survey.labels, strict=True)
        ],
    }
