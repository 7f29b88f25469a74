"""The patient, outline and resolution of each slide that is used, and the rules they must keep."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from numbers import Real
from pathlib import Path

from braffast.cohort.barcodes import patient_in
from braffast.cohort.cells import fold, is_missing, parse_number
from braffast.cohort.findings import Findings, counted, some
from braffast.cohort.matching import listed_file, rough, stem
from braffast.cohort.rows import SlideRow, TableOptions
from braffast.cohort.table import Table
from braffast.errors import BraffastError
from braffast.slides.outlines.find import find_outline


def check_options(options: TableOptions) -> None:
    """Refuse an option that would otherwise be a fault in every row."""
    mpp = options.mpp
    if mpp is not None and not (isinstance(mpp, Real) and 0 < float(mpp) < math.inf):
        raise BraffastError(f"--mpp is {mpp!r}. Give µm per pixel above 0, such as 0.25.")
    folder = options.outline_dir
    if folder is not None and not options.whole_tissue and not os.path.isdir(folder):  # noqa: PTH112
        raise BraffastError(f"{folder}: no such folder of outlines. Check --outline-dir.")


def filler(table: Table, options: TableOptions) -> Callable[[SlideRow], None]:
    """Give `fill_in` for the rows of `table`."""
    outline = table.find("outline") or ""
    mpp = table.find("mpp") or ""
    folder = table.path.parent
    return lambda row: fill_in(
        row, row.cells.get(outline, ""), row.cells.get(mpp, ""), folder, options
    )


def fill_in(row: SlideRow, outline: str, mpp: str, folder: Path, options: TableOptions) -> None:
    """Set a row's outline and resolution from its cells; listed paths start at `folder`."""
    faults = [row.problem] if row.problem else []
    row.mpp = options.mpp
    if not is_missing(mpp):
        # No slide has a thousand µm per pixel, so the mark in 1,820 is a decimal one.
        number = re.sub(r" ?([μu]m(/px|/pixel)?|mpp)$", "", fold(mpp))
        row.mpp = parse_number(number, "," if "," in number else ".")
        if row.mpp is None or row.mpp <= 0:
            faults.append(f"mpp is {mpp[:60]!r}. Give µm per pixel above 0, or leave it empty.")
    if not options.whole_tissue and not is_missing(outline):
        folders = [folder] if options.outline_dir is None else [Path(options.outline_dir), folder]
        row.outline = listed_file(outline, folders)
        row.own_outline = row.origin is None
        if row.outline is None:
            faults.append(f"outline {outline!r} is not found. Correct it, or give --outline-dir.")
    elif not options.whole_tissue and not row.problem:
        try:
            row.outline = find_outline(row.slide, options.outline_dir)
        except BraffastError as error:
            faults.append(str(error))
    row.problem = " Also, ".join(faults) or None


def name_patients(rows: list[SlideRow], findings: Findings) -> None:
    """Where an archive's names say who the patient is, one patient never becomes two."""
    known = [patient_in(row.slide.name) for row in rows]
    if rows and rows[0].patient is None:
        if all(known):
            findings.notes.append(f"Patients are read from the slides' names, such as {known[0]}.")
            for row, patient in zip(rows, known, strict=True):
                row.patient = patient
        return
    for row, of_slide in zip(rows, known, strict=True):
        listed = patient_in(row.patient or "")
        if listed and of_slide and listed != of_slide and listed.startswith("TCGA"):
            row.problem = f"slide {row.name!r} is not of patient {row.patient!r}. Correct one."
        row.patient = listed or row.patient


def _groups(rows: Iterable[SlideRow], key: Callable[[SlideRow], str]) -> list[list[SlideRow]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


def check_duplicates(rows: list[SlideRow], labels: list[str], findings: Findings) -> None:
    """Name each file that is listed twice, under whatever spelling or link."""
    label_of = {id(row): label for row, label in zip(rows, labels, strict=True)}
    found = (row for row in rows if os.path.exists(row.slide) and row.slide.name)  # noqa: PTH110
    for group in _groups(found, lambda row: os.path.realpath(row.slide)):
        if len(group) > 1:
            given = dict.fromkeys(label_of[id(row)] for row in group)
            clash = f", and its labels contradict each other ({some(given)})" * (len(given) > 1)
            findings.problems.append(
                f"{some(row.place for row in group)}: duplicate slide {group[0].name!r}{clash}. "
                "Keep one row."
            )


def _is_no_id(patient: str) -> bool:
    """NA and None could be someone's initials or code; a dash or "unknown" could not."""
    return is_missing(patient) and not (patient.isalpha() and len(patient) <= len("None"))


def check_patients(rows: list[SlideRow], findings: Findings) -> None:
    """Folds keep a patient together only if each slide's patient is known and spelled one way."""
    if blank := [row for row in rows if row.patient is not None and _is_no_id(row.patient)]:
        findings.problems.append(
            f"{some(row.place for row in blank)}: the patient is blank or unknown. "
            "Fill it in, so that a patient's slides stay in one fold."
        )
    for group in _groups((row for row in rows if row.patient), lambda row: fold(row.patient or "")):
        spellings = {row.patient or "": row.place for row in reversed(group)}
        patient = group[0].patient or ""
        if len(spellings) > 1:
            places = some(f"{name!r} in {place}" for name, place in reversed(spellings.items()))
            findings.problems.append(
                f"patient ids differ only in case: {places}. "
                "Spell one patient one way, and give two patients clearly different ids."
            )
        elif re.fullmatch(r"\d([.,]\d+)?[eE]\+\d\d", patient):
            findings.problems.append(
                f"{group[0].place}: a spreadsheet has rounded the patient's id to {patient}. "
                "Format the column as text and enter the ids again."
            )
        elif is_missing(patient):
            findings.notes.append(
                f"{patient!r} is taken as one patient's id, with {counted(len(group), 'slide')}."
            )
    for group in _groups(
        (row for row in rows if row.patient), lambda row: rough(row.patient or "")
    ):
        if len(ids := {fold(row.patient or ""): row.patient for row in group}) > 1:
            findings.notes.append(f"Ids are text: {some(ids.values())} are different patients.")
            break
    _note_siblings(rows, findings)


def _note_siblings(rows: list[SlideRow], findings: Findings) -> None:
    """Say so if names like T7_01 and T7_02 are about to count as different patients."""
    if len({row.patient or id(row) for row in rows}) < len(rows):
        return

    def case(row: SlideRow) -> str:
        return re.sub(r"(?<=\d)[-_ ](\d\d?|[A-Za-z]\d?)$", "", row.patient or stem(row.slide.name))

    groups = _groups(rows, case)
    siblings = next((group for group in groups if len(group) > 1), None)
    if siblings and len(groups) > 1:
        findings.notes.append(
            f"{some((row.name for row in siblings), 3)} count as different patients. "
            "If they are one, say so in a patient column, or the results will look too good."
        )


def check_regions(rows: list[SlideRow], options: TableOptions, findings: Findings) -> None:
    """A cohort uses outlines throughout or not at all."""
    usable = [row for row in rows if not row.problem]
    for group in _groups((row for row in usable if row.outline), lambda row: str(row.outline)):
        if len({row.slide for row in group}) > 1 and not all(row.own_outline for row in group):
            findings.problems.append(
                f"{some(row.place for row in group)}: outline {group[0].outline} is ambiguous: it "
                f"fits {some(row.slide for row in group)}. List each slide with its own outline."
            )
    bare = [row for row in usable if row.outline is None]
    outlined = [row for row in usable if row.outline]
    expected = outlined or options.outline_dir is not None
    if bare and expected and not options.whole_tissue:
        findings.problems.append(
            f"no outline is found for {len(bare)} of {counted(len(usable), 'slide')}: "
            f"{some((f'{row.name} ({row.place})' for row in bare), 20)}. "
            + "".join(f"Another has {row.outline}. " for row in outlined[:1])
            + "Add the outlines, or give --whole-tissue to use none."
        )
