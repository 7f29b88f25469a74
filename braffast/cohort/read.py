"""Reading a cohort, or just a list of slides, from a table."""

from dataclasses import fields
from typing import Any

from braffast.cohort import checking
from braffast.cohort.checking import check_table
from braffast.cohort.cohort import Cohort, as_path
from braffast.cohort.listing import list_slides
from braffast.cohort.rows import Findings, SlideRow, TableOptions, skip_summary
from braffast.cohort.selection import select
from braffast.cohort.targets import Columns, Outcomes, Sides, TargetOptions
from braffast.errors import BraffastError
from braffast.files import PathLike


class SlideList(list[SlideRow]):
    """The slides of a table. `messages` says what was skipped, and what else is worth knowing."""

    messages: list[str]


def read_cohort(
    table: PathLike,
    label: Columns = None,
    positive: Sides = None,
    negative: Sides = None,
    *,
    classes: Columns = None,
    number: Columns = None,
    outcome: Outcomes = None,
    both_classes: bool = True,
    **options: Any,
) -> Cohort:
    """Read a cohort from a CSV, TSV or Excel table. No slide is opened.

    Parameters
    ----------
    table : path
        A row per slide; or a row per patient, with `slide_dir` or `slide_table`.
    label : str or list of str, optional
        Columns of two classes to predict; ``"label"`` if no target of any kind is named. A row
        with no value for any target is skipped and counted.
    positive, negative : str, list of str or dict, optional
        The values on each side. Not needed for pairs such as 0/1 or wild type/mutant. With
        several labels, ``{"MSI": "MSI-H"}`` or ``"MSI=MSI-H"`` says which is meant.
    classes : str or list of str, optional
        Columns of several classes. ``"CMS=CMS1,CMS2,CMS3"`` keeps only those, in that order.
    number : str or list of str, optional
        Columns of numbers.
    outcome : str or list of str, optional
        Times to an event, each as ``"TIME,EVENT"`` or ``"TIME,EVENT=VALUE"``.
    both_classes : bool
        False allows a target that does not vary, as in a test set of one class.

    Other Parameters
    ----------------
    slide_column, patient_column : str
        For columns that lack a usual name.
    where : str, list of str or dict
        Keep some rows: ``"site=A"``, ``"site!=A"`` or ``{"site": ["A", "B"]}``.
    sheet : str
        The workbook's sheet, if several could be the table.
    slide_table : path
        A second table that lists each patient's slides.
    slide_dir : path
        The folder, with its sub-folders, in which to find slides by name or by patient id.
    features : path
        A folder of tile features from STAMP, CLAM or Trident, to use in place of the slides.
    sample_type : str or list of str
        The TCGA slides to use, such as ``"primary-diagnostic"``.
    skip_missing_slides : bool
        Skip and count listed slides that are not found.
    outline_dir : path
        Where outlines are, if not beside the slides.
    whole_tissue : bool
        Use no outlines.
    pen : bool
        Use what is ringed in pen on each slide, and no outlines.
    mpp : float
        µm per pixel, for rows that give none.

    Returns
    -------
    Cohort

    Raises
    ------
    BraffastError
        With the table's problems and their rows.
    """
    path = as_path(table, "table")
    targets = TargetOptions(
        label=label,
        positive=positive,
        negative=negative,
        classes=classes,
        number=number,
        outcome=outcome,
    )
    return Cohort.from_check(
        check_table(path, targets, _options(options), both_classes=both_classes)
    )


def read_slide_table(table: PathLike, **options: Any) -> SlideList:
    """List a table's slides, with no need of labels.

    Parameters
    ----------
    table : path
    **options
        The other parameters of `read_cohort`.

    Returns
    -------
    list of SlideRow
        Each has `slide`, `name`, `patient`, `outline` and `mpp`. A slide that cannot be used stays
        in the list with its `problem`, so that the others can go on; it must not be scored.
    """
    path, settings = as_path(table, "table"), _options(options)
    findings = Findings(str(path))
    checking.check_options(settings)
    listing = list_slides(path, [], settings, findings)
    rows = SlideList(select(listing, [], settings, findings))
    skips = skip_summary(findings.skipped)
    if not rows:
        findings.problems.append(" ".join(["no slide is left to use.", *(f"{s}." for s in skips)]))
    findings.raise_problems()
    fill_in = checking.filler(listing.table, settings)
    for row in rows:
        fill_in(row)
    checking.name_patients(rows, findings)
    for row in rows:
        row.patient, row.found_by_id = row.patient or None, listing.by_id
        row.problem = row.problem and f"{path}: {row.place}: {row.problem}"
    rows.messages = skips + findings.notes
    return rows


def _options(given: dict[str, Any]) -> TableOptions:
    known = [field.name for field in fields(TableOptions)]
    for name, value in given.items():
        if name not in known:
            raise BraffastError(f"No option {name!r}. The options are: {', '.join(known)}.")
        if name.endswith(("_dir", "_table", "features")) and value is not None:
            as_path(value, name)
    return TableOptions(**given)
