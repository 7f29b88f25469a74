"""Show what a cohort table would use and skip, and all its problems."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from braffast.cli.cohort_options import add_cohort_options, table_options, target_options
from braffast.cli.run_options import add_recipe_option, add_run_options, run_options_from

if TYPE_CHECKING:
    from braffast.cohort.checking import CohortCheck
    from braffast.cohort.targets import TargetValues

SKIPS_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cohort_options(parser)
    parser.add_argument(
        "--json", action="store_true", help="print JSON, with every slide used and skipped"
    )
    parser.add_argument(
        "--slides", action="store_true", help="also open each slide and outline, as train would"
    )
    add_recipe_option(parser)
    add_run_options(parser, store=False)


def run(args: argparse.Namespace) -> int:
    from braffast.cohort.checking import check_table
    from braffast.cohort.rows import TableOptions
    from braffast.cohort.targets import TargetOptions
    from braffast.phrases import counted

    options = TableOptions(**table_options(args))
    check = check_table(Path(args.cohort), TargetOptions(**target_options(args)), options)
    if args.slides and check.rows:
        from braffast.batch.options import RunOptions
        from braffast.batch.preflight import check_slides
        from braffast.model.recipe import load_recipe

        check = check_slides(check, load_recipe(args.recipe), RunOptions.of(run_options_from(args)))
    if args.json:
        print(json.dumps(_as_json(check), indent=2))
    elif lines := _as_lines(check, opened=args.slides):
        print("\n".join(lines), flush=True)
    if problems := check.findings.problems:
        heading = f"{args.cohort}: {counted(len(problems), 'problem')}:"
        print("\n  ".join([heading, *problems]), file=sys.stderr)
    return 1 if problems else 0


def _region(check: "CohortCheck") -> str:
    if check.options.pen:
        return "pen"
    return "outline" if any(row.outline for row in check.rows) else "tissue"


def _as_lines(check: "CohortCheck", *, opened: bool) -> list[str]:
    from braffast.phrases import some

    lines = check.summary()
    if skipped := check.findings.skipped:
        lines.append("Left out (--json lists all):" if len(skipped) > SKIPS_SHOWN else "Left out:")
        lines += [
            f"  {some(filter(None, (skip.row, skip.name)))}: {skip.reason}"
            for skip in skipped[:SKIPS_SHOWN]
        ]
    if not check.findings.problems:
        if check.rows[0].patient is None:
            lines.append(
                "No patient column: train takes each slide as one patient, "
                "and evaluate needs --one-slide-per-patient."
            )
        lines += [
            f"Region: {_region(check)}",
            "No problems found in the table, slides or outlines."
            if opened
            else "No problems found in the table. --slides also opens each slide and outline.",
        ]
    return lines


def _target_json(values: "TargetValues") -> dict[str, Any]:
    target = values.target
    found = {"name": target.name, "kind": target.kind, "slides": int(values.known.sum())}
    if target.classes:
        sizes = [int((values.truths == index).sum()) for index in range(len(target.classes))]
        found["classes"] = dict(zip(target.classes, sizes, strict=True))
    elif target.kind == "outcome":
        found["events"] = int((values.truths[:, 1] == 1).sum())
    return found


def _as_json(check: "CohortCheck") -> dict[str, Any]:
    findings = check.findings
    # The keys of one two-class target describe the first, and are null if it is of another kind.
    first = check.targets[0] if check.targets else None
    label = first if first and first.target.kind == "binary" else None
    counts = [
        int((label.truths == side).sum()) if label else None if first else 0 for side in (0, 1)
    ]
    return {
        "usable": not findings.problems,
        "label": first.target.name if first else check.label_column,
        "positive_class": label and label.target.classes[1],
        "negative_class": label and label.target.classes[0],
        "positive": counts[1],
        "negative": counts[0],
        "targets": [_target_json(values) for values in check.targets],
        "patients": len({row.patient for row in check.rows if row.patient}) or None,
        "region": _region(check),
        "outlined": sum(row.outline is not None for row in check.rows),
        "problems": findings.problems,
        "notes": findings.notes,
        "skipped": [asdict(skip) for skip in findings.skipped],
        "slides": [
            {
                "name": row.name,
                "row": row.place,
                "path": str(row.slide),
                "patient": row.patient,
                "label": label and label.plain(index),
                "targets": {values.target.name: values.plain(index) for values in check.targets},
                "outline": row.outline and str(row.outline),
                "mpp": row.mpp,
            }
            for index, row in enumerate(check.rows)
        ],
    }
