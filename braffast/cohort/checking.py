"""Applying every rule to a cohort, without stopping at the first that is broken."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from braffast.cohort.barcodes import patient_in
from braffast.cohort.cells import categories, is_missing, normalise_id, parse_number
from braffast.cohort.listing import list_slides
from braffast.cohort.matching import listed_file, rough, slide_identity, stem
from braffast.cohort.rows import Findings, Skipped, SlideRow, TableOptions, skip_summary
from braffast.cohort.selection import check_sample_types, select
from braffast.cohort.table import Table
from braffast.cohort.targets import (
    OPTIONS,
    TargetColumns,
    TargetOptions,
    TargetValues,
    read_target,
)
from braffast.errors import BraffastError
from braffast.phrases import counted, some
from braffast.regions.outlines.find import find_outline

# The cell that holds a label given as a list; no table's column has an empty name.
GIVEN_LABELS = ""


@dataclass
class CohortCheck:
    """The slides that would be used, their targets, and all that was found on the way."""

    findings: Findings
    options: TableOptions
    # The first label's column, or the first target's; known even if it cannot be read.
    label_column: str = "label"
    rows: list[SlideRow] = field(default_factory=list)
    targets: list[TargetValues] = field(default_factory=list)
    found_by_id: bool = False
    # A row for each slide, once they have been looked at.
    signatures: NDArray[np.uint64] | None = None

    def subset(self, indices: Sequence[int]) -> "CohortCheck":
        """Keep the slides at `indices`."""
        targets = [values.subset(indices) for values in self.targets]
        rows = [self.rows[index] for index in indices]
        signatures = None if self.signatures is None else self.signatures[list(indices)]
        return replace(self, rows=rows, targets=targets, signatures=signatures)

    def summary(self) -> list[str]:
        """Say what each target holds, and what was left out."""
        patients = [row.patient for row in self.rows]
        lines = [line for values in self.targets for line in values.summary(patients)]
        outlined = sum(row.outline is not None for row in self.rows)
        if 0 < outlined < len(self.rows):
            bare = some((row.name for row in self.rows if row.outline is None), 3)
            lines.append(
                f"Outlines: {outlined:,} of {len(self.rows):,} slides have one (not {bare})"
            )
        return [*lines, *skip_summary(self.findings.skipped), *self.findings.notes]

    def nothing_to_learn(self) -> list[str]:
        """Name each target whose values do not vary."""
        faults = []
        for values in self.targets:
            if fault := values.nothing_to_learn():
                fix = f"Add slides that differ, or check {OPTIONS[values.target.kind]} and --where."
                if values.target.kind == "binary":
                    fix = (
                        "Both classes are needed: add slides of the other, "
                        "or check --label, --positive, --negative and --where."
                    )
                faults.append(f"{fault}{self._skips()} {fix}")
        return faults

    def _skips(self) -> str:
        return "".join(f" {line}." for line in skip_summary(self.findings.skipped))

    def settle(
        self,
        rows: list[SlideRow],
        sources: list[TargetColumns],
        complete: Callable[[SlideRow], None],
        unused: Sequence[SlideRow] = (),
    ) -> list[SlideRow]:
        """Read the targets of `rows` and check them; give those not skipped, sound or not."""
        findings = self.findings
        # Why each row has no value, for each target.
        reasons = []
        for source in sources if rows else ():
            column = source.columns[0]
            reasons.append(["no label" * is_missing(row.cells[column]) for row in rows])
            with findings.collecting():
                others = {row.cells[column] for row in unused}
                self.targets.append(read_target(source, rows, others))
                reasons[-1] = self.targets[-1].reasons
        wanted = []
        for index, (row, *why) in enumerate(zip(rows, *reasons, strict=True)):
            # A value merged from several rows is not to be trusted while they have a problem.
            merged = row.origin and row.problem
            doubtful = merged and not all(is_missing(row.cells[s.columns[0]]) for s in sources)
            if all(why) and not doubtful:
                reason = why[0] if len(why) == 1 else "no value for any target"
                findings.skipped.append(Skipped(row.name, row.place, reason))
            else:
                complete(row)
                wanted.append(index)

        kept = [rows[index] for index in wanted]
        name_patients(kept, findings)
        self.report_rows(kept)
        check_duplicates(kept, [source.columns[0] for source in sources], findings)
        check_patients(kept, findings)
        check_regions(kept, self.options, findings)
        sound = [i for i in wanted if not rows[i].problem] if self.targets else []
        self.rows = [rows[index] for index in sound]
        self.targets = [values.subset(sound) for values in self.targets]
        for values in self.targets:
            self._note_mixed_patients(values)
        if not self.rows and not findings.problems:
            findings.problems.append(
                f"no slide is left to use.{self._skips()} Check the slides and options."
            )
        return kept

    def report_rows(self, rows: list[SlideRow]) -> None:
        """Add each row's problem, or one for all if no file at all is found."""
        if len(rows) > 1 and all(row.lost for row in rows):
            self.findings.problems.append(
                f"none of the {len(rows)} slides is found ({some((row.name for row in rows), 3)}; "
                f"{rows[0].place} was looked for as {rows[0].slide}). "
                f"Give {'--features' if self.options.features else '--slide-dir'} with their "
                "folder, or --slide-column with their column."
            )
        else:
            for group in _groups(
                (row for row in rows if row.problem), lambda row: str(row.problem)
            ):
                places = some(row.place for row in group)
                self.findings.problems.append(f"{places}: {group[0].problem}")

    def _note_mixed_patients(self, values: TargetValues) -> None:
        seen = defaultdict(set)
        for row, truth, reason in zip(self.rows, values.truths, values.reasons, strict=True):
            if row.patient and not reason:
                seen[row.patient].add(truth.tobytes())
        if mixed := [patient for patient, truths in seen.items() if len(truths) > 1]:
            what = f"that differ in {values.target.name!r}"
            if len(self.targets) == 1 and values.target.kind == "binary":
                what = "of both classes"
            self.findings.notes.append(
                f"Slides {what} come from {counted(len(mixed), 'patient')} "
                f"({some(mixed, 5)}), so the label is taken as each slide's own."
            )


def check_table(
    path: Path, targets: TargetOptions, options: TableOptions, *, both_classes: bool = True
) -> CohortCheck:
    """Go through a cohort table. Every fault ends up in the findings; none is raised."""
    findings = Findings(str(path))
    check = CohortCheck(findings, options)
    with findings.collecting():
        requests = targets.requests()
        check.label_column = requests[0].columns[0]
        check_options(options)
        # Only the header can tell whether a '=' is part of a column's name.
        names = [name for r in requests for name in (*r.columns, *r.resolved(()).columns)]
        listing = list_slides(path, list(dict.fromkeys(names)), options, findings)
        table, sources, check.found_by_id = listing.table, [], listing.by_id
        for request in requests:
            with findings.collecting():
                source = request.resolved(table.columns)
                columns = tuple(table.require(name, source.option) for name in source.columns)
                sources.append(replace(source, columns=columns))
        rows = select(listing, {name for s in sources for name in s.columns}, options, findings)
        if len(sources) < len(requests):
            check.report_rows(rows)
            return check
        check.label_column = sources[0].columns[0]
        sources = targets.with_sides(sources, listing.rows)
        kept = check.settle(rows, sources, filler(table, options), listing.rows)
        must_choose = listing.by_patient and not options.sample_type
        check_sample_types(kept, findings, must_choose=must_choose)
        if both_classes and kept and len(kept) == len(check.rows):
            findings.problems += check.nothing_to_learn()
    return check


def check_options(options: TableOptions) -> None:
    """Refuse an option that would otherwise be a fault in every row."""
    mpp = options.mpp
    if mpp is not None and not (isinstance(mpp, Real) and 0 < float(mpp) < math.inf):
        raise BraffastError(f"--mpp is {mpp!r}. Give µm per pixel above 0, such as 0.25.")
    options.region_rule()  # refuses two regions at once
    if options.features and (options.pen or options.outline_dir or options.slide_dir):
        raise BraffastError(
            "--features uses every tile of each file, and no slide. Leave out --slide-dir, "
            "--outline-dir and --pen."
        )
    folder = options.outline_dir
    if folder is not None and options.uses_outlines and not os.path.isdir(folder):  # noqa: PTH112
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
        number = re.sub(r" ?([μu]m(/px|/pixel)?|mpp)$", "", normalise_id(mpp))
        row.mpp = parse_number(number, "," if "," in number else ".")
        if row.mpp is None or row.mpp <= 0:
            faults.append(f"mpp is {mpp[:60]!r}. Give µm per pixel above 0, or leave it empty.")
    if options.uses_outlines and not is_missing(outline):
        folders = [folder] if options.outline_dir is None else [Path(options.outline_dir), folder]
        row.outline = listed_file(outline, folders)
        row.own_outline = row.origin is None
        if row.outline is None:
            faults.append(f"outline {outline!r} is not found. Correct it, or give --outline-dir.")
    elif options.uses_outlines and not row.problem:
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


def check_duplicates(rows: list[SlideRow], targets: list[str], findings: Findings) -> None:
    """Name each file that is listed twice, under whatever spelling or link."""
    found = (row for row in rows if os.path.exists(row.slide) and row.slide.name)  # noqa: PTH110
    for group in _groups(found, lambda row: slide_identity(row.slide)):
        if len(group) > 1:
            values = (categories([row.cells[column] for row in group]) for column in targets)
            given = max((dict.fromkeys(filter(None, cells)) for cells in values), key=len)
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
    for group in _groups(
        (row for row in rows if row.patient), lambda row: normalise_id(row.patient or "")
    ):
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
        if len(ids := {normalise_id(row.patient or ""): row.patient for row in group}) > 1:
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
    """An outline is one slide's, and a folder of outlines is some slide's."""
    usable = [row for row in rows if not row.problem]
    for group in _groups((row for row in usable if row.outline), lambda row: str(row.outline)):
        if len({row.slide for row in group}) > 1 and not all(row.own_outline for row in group):
            findings.problems.append(
                f"{some(row.place for row in group)}: outline {group[0].outline} is ambiguous: it "
                f"fits {some(row.slide for row in group)}. List each slide with its own outline."
            )
    folder = options.outline_dir if options.uses_outlines else None
    if usable and folder is not None and not any(row.outline for row in usable):
        findings.problems.append(
            f"no outline is found for {len(usable)} of {counted(len(usable), 'slide')} "
            f"in {folder}: {some((f'{row.name} ({row.place})' for row in usable), 3)}. "
            "Name each outline as its slide, or give --whole-tissue to use none."
        )
