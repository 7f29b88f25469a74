"""The options that every command with a table shares."""

import argparse
import sys
from dataclasses import fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from braffast.cohort.cohort import Cohort


def add_cohort_options(parser: argparse.ArgumentParser) -> None:
    """Add the COHORT argument, the options for its labels, and those of `add_table_options`."""
    parser.add_argument(
        "cohort", metavar="COHORT", help="a CSV, TSV or xlsx table of slides or patients and labels"
    )
    add = parser.add_argument_group("labels").add_argument
    add("--label", default="label", metavar="COLUMN", help="the column to predict (default: label)")
    add(
        "--positive",
        action="append",
        metavar="VALUE",
        help="a value of the positive class; repeatable; not needed for pairs like 0/1 or WT/MUT",
    )
    add(
        "--negative",
        action="append",
        metavar="VALUE",
        help="a value of the negative class; repeatable; values on neither side are skipped",
    )
    add_table_options(parser)


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that lead from a table to slides, outlines and resolutions."""
    add = parser.add_argument_group("finding slides").add_argument
    add("--slide-column", metavar="COLUMN", help="the column of slides, if its name is unusual")
    add("--patient-column", metavar="COLUMN", help="the column of patients, if its name is unusual")
    add(
        "--where",
        action="append",
        metavar="COLUMN=VALUE",
        help="keep only these rows, or drop them with COLUMN!=VALUE; repeatable",
    )
    add("--sheet", metavar="NAME", help="the workbook's sheet, if several could be the table")
    add("--slide-table", metavar="FILE", help="a second table that lists each patient's slides")
    add("--slide-dir", metavar="DIR", help="where to find slides by name or by patient id")
    add(
        "--sample-type",
        action="append",
        metavar="TYPE",
        help="the TCGA slides to use: primary-diagnostic, primary-frozen, ... or all; repeatable",
    )
    add("--skip-missing-slides", action="store_true", help="skip listed slides that are not found")
    add = parser.add_argument_group("region and resolution").add_argument
    add("--outline-dir", metavar="DIR", help="where outlines are, if not beside the slides")
    add("--whole-tissue", action="store_true", help="use all the tissue and no outlines")
    add("--mpp", type=microns, help="µm per pixel, for slides that do not state it")


def microns(text: str) -> float:
    """Read a resolution typed with a decimal point or comma."""
    return float(text.replace(",", "."))


def table_options(args: argparse.Namespace) -> dict[str, Any]:
    """Give the keywords for `read_slide_table` and `read_cohort`."""
    from braffast.cohort.rows import TableOptions

    return {field.name: getattr(args, field.name) for field in fields(TableOptions)}


def cohort_from(args: argparse.Namespace, *, both_classes: bool = True) -> "Cohort":
    """Read the cohort, and tell the user which class is positive and what was skipped."""
    from braffast.cohort.read import read_cohort

    sides = (args.label, args.positive, args.negative)
    cohort = read_cohort(args.cohort, *sides, both_classes=both_classes, **table_options(args))
    print(cohort.summary(), file=sys.stderr)
    return cohort
