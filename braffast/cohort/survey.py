"""Applying every rule to a cohort, without stopping at the first that is broken."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from braffast.cohort import details
from braffast.cohort.cells import is_missing
from braffast.cohort.findings import Findings, Skipped, counted, skip_summary, some
from braffast.cohort.labels import Values, settle_classes
from braffast.cohort.listing import list_slides
from braffast.cohort.rows import SlideRow, TableOptions
from braffast.cohort.selection import check_sample_types, select


@dataclass
class Survey:
    """The slides that would be used, with their labels, and all that was found on the way."""

    findings: Findings
    label_column: str
    rows: list[SlideRow] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    # The names of the classes; empty if they could not be settled.
    positive: str = ""
    negative: str = ""
    whole_tissue: bool = False

    def summary(self) -> list[str]:
        """Say which class is positive, how large the classes are, and what was left out."""
        lines = []
        sides = (("Positive", self.positive, 1), ("Negative", self.negative, 0))
        for title, name, side in sides if self.positive else ():
            rows = [row for row, label in zip(self.rows, self.labels, strict=True) if label == side]
            patients = {row.patient for row in rows} - {None}
            size = counted(len(rows), "slide")
            size += f" of {counted(len(patients), 'patient')}" if patients else ""
            lines.append(f"{title} class: {self.label_column} = {name} ({size})")
        return [*lines, *skip_summary(self.findings.skipped), *self.findings.notes]

    def one_class_fault(self) -> str | None:
        """Say why there is nothing to learn, if a class has no slide."""
        if len(set(self.labels)) != 1:
            return None
        name = self.positive if self.labels[0] else self.negative
        skips = "".join(f" {line}." for line in skip_summary(self.findings.skipped))
        return (
            f"only one class: {self.label_column!r} is {name!r} for every slide "
            f"({len(self.labels)}).{skips} Both classes are needed: add slides of the other, "
            "or check --label, --positive, --negative and --where."
        )

    def settle(
        self,
        rows: list[SlideRow],
        label_of: Callable[[SlideRow], str],
        sides: tuple[Values, Values],
        fill_in: Callable[[SlideRow], None],
        options: TableOptions,
        unused: Iterable[str] = (),
    ) -> list[SlideRow]:
        """Label and check `rows`; give those that are not skipped, whether sound or not."""
        findings, self.whole_tissue = self.findings, options.whole_tissue
        classes = None
        with findings.collecting():
            if rows:
                classes = settle_classes([*map(label_of, rows)], self.label_column, *sides, unused)
                self.positive, self.negative = classes.positive, classes.negative
        kept, labels = [], []
        for row in rows:
            cell = label_of(row)
            side = classes.side(cell) if classes else None
            if side is None and is_missing(cell):
                reason = f"no label ({cell!r})" if cell else "no label"
                findings.skipped.append(Skipped(row.name, row.place, reason))
            # A label merged from several rows is not to be trusted while they have a problem.
            elif side is None and classes and not (row.origin and row.problem):
                reason = f"label {cell!r} is on neither side"
                findings.skipped.append(Skipped(row.name, row.place, reason))
            else:
                fill_in(row)
                kept.append(row)
                labels.append(side)

        details.name_patients(kept, findings)
        self.report_rows(kept)
        names = {1: self.positive, 0: self.negative}
        given = [label_of(r) if s is None else names[s] for r, s in zip(kept, labels, strict=True)]
        details.check_duplicates(kept, given, findings)
        details.check_patients(kept, findings)
        details.check_regions(kept, options, findings)
        for row, side in zip(kept, labels, strict=True):
            if side is not None and not row.problem:
                self.rows.append(row)
                self.labels.append(side)
        self._note_mixed_patients()
        if not self.rows and not findings.problems:
            skips = "".join(f" {line}." for line in skip_summary(findings.skipped))
            findings.problems.append(
                f"no slide is left to use.{skips} Check the slides and options."
            )
        return kept

    def report_rows(self, rows: list[SlideRow]) -> None:
        """Add each row's problem, or one for all if no file at all is found."""
        if len(rows) > 1 and all(row.lost for row in rows):
            self.findings.problems.append(
                f"none of the {len(rows)} slides is found ({some((row.name for row in rows), 3)}; "
                f"{rows[0].place} was looked for as {rows[0].slide}). "
                "Give --slide-dir with their folder, or --slide-column with their column."
            )
        else:
            self.findings.problems += [f"{row.place}: {row.problem}" for row in rows if row.problem]

    def _note_mixed_patients(self) -> None:
        sides = defaultdict(set)
        for row, label in zip(self.rows, self.labels, strict=True):
            sides[row.patient].add(label)
        if mixed := [patient for patient, seen in sides.items() if patient and len(seen) > 1]:
            self.findings.notes.append(
                f"Slides of both classes come from {counted(len(mixed), 'patient')} "
                f"({some(mixed, 5)}), so the label is taken as each slide's own."
            )


def survey_table(
    path: Path,
    label: str,
    positive: Values,
    negative: Values,
    options: TableOptions,
    *,
    both_classes: bool = True,
) -> Survey:
    """Go through a cohort table. Every fault ends up in the findings; none is raised."""
    findings = Findings(str(path))
    survey = Survey(findings, label)
    with findings.collecting():
        details.check_options(options)
        listing = list_slides(path, label, options, findings)
        column = None
        with findings.collecting():
            survey.label_column = column = listing.table.require(label, "--label")
        rows = select(listing, column, options, findings)
        fill_in = details.filler(listing.table, options)
        if column is None:
            survey.report_rows(rows)
            return survey
        kept = survey.settle(
            rows,
            lambda row: row.cells[column],
            (positive, negative),
            fill_in,
            options,
            unused={row.cells[column] for row in listing.rows},
        )
        must_choose = listing.by_patient and not options.sample_type
        check_sample_types(kept, findings, must_choose=must_choose)
        if both_classes and len(kept) == len(survey.rows) and (fault := survey.one_class_fault()):
            findings.problems.append(fault)
    return survey
