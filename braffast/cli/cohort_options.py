"""The options that every command with a table shares."""

import argparse
import sys
from dataclasses import fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from braffast.cohort.cohort import Cohort


def add_cohort_options(parser: argparse.ArgumentParser) -> None:
    """Add the COHORT argument, the options for its targets, and those of `add_table_options`."""
    parser.add_argument(
        "cohort", metavar="COHORT", help="a CSV, TSV or xlsx table of slides or patients and labels"
    )
    add_target_options(parser, "With none, --label is label.")
    add_table_options(parser, features=True)


def add_target_options(parser: argparse.ArgumentParser, default: str) -> None:
    group = parser.add_argument_group("targets", f"Each can be repeated, in any mix. {default}")
    for option, metavar, text in (
        ("--label", "COLUMN", "a column of two classes to predict"),
        (
            "--positive",
            "[COLUMN=]VALUE",
            "a value of a label's positive class; not needed for pairs like 0/1 or WT/MUT",
        ),
        (
            "--negative",
            "[COLUMN=]VALUE",
            "a value of its negative class; values on neither side count as missing",
        ),
        ("--classes", "COLUMN[=A,B,C]", "a column of several classes; with A,B,C, only those"),
        ("--number", "COLUMN", "a column of numbers"),
        ("--outcome", "TIME,EVENT[=VALUE]", "a time to an event, such as os_months,os_event"),
    ):
        group.add_argument(option, action="append", metavar=metavar, help=text)


def add_table_options(parser: argparse.ArgumentParser, *, features: bool = False) -> None:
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
    parser.set_defaults(features=None)
    if features:
        text = "use these HDF5 tile features of STAMP, CLAM or Trident in place of the slides"
        add("--features", metavar="DIR", help=text)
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
    add(
        "--pen",
        action="store_true",
        help="use what is ringed in pen on each slide, and no outlines",
    )
    add("--mpp", type=microns, help="µm per pixel, for slides that do not state it")


def microns(text: str) -> float:
    """Read a resolution typed with a decimal point or comma."""
    return float(text.replace(",", "."))


def table_options(args: argparse.Namespace) -> dict[str, Any]:
    """Give the keywords for `read_slide_table` and `read_cohort`."""
    from braffast.cohort.rows import TableOptions

    return {field.name: getattr(args, field.name) for field in fields(TableOptions)}


def target_options(args: argparse.Namespace) -> dict[str, Any]:
    """Give the keywords of `read_cohort` that name the targets."""
    from braffast.cohort.targets import TargetOptions

    return {field.name: getattr(args, field.name) for field in fields(TargetOptions)}


def cohort_from(args: argparse.Namespace, *, both_classes: bool = True) -> "Cohort":
    """Read the cohort, and tell the user which class is positive and what was skipped."""
    from braffast.cohort.read import read_cohort

    options = target_options(args) | table_options(args)
    cohort = read_cohort(args.cohort, both_classes=both_classes, **options)
    print(cohort.summary(), file=sys.stderr)
    return cohort
