"""Which rows are wanted: filters, sample types, and patients that a clinical table repeats."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from braffast.cohort.barcodes import chosen_sample_types, patient_in, sample_type
from braffast.cohort.cells import as_texts, is_missing, value_key
from braffast.cohort.listing import Listing
from braffast.cohort.rows import Findings, Skipped, SlideRow, TableOptions, Where
from braffast.errors import BraffastError
from braffast.phrases import some


def select(
    listing: Listing, targets: Collection[str], options: TableOptions, findings: Findings
) -> list[SlideRow]:
    """Give one row for each slide that is wanted, and count the others as skipped."""
    for (column, equal), values in _conditions(listing, options.where).items():
        _filter(listing.rows, column, equal, values, findings)
    chosen = chosen_sample_types(as_texts(options.sample_type))
    rows = []
    for row in listing.rows:
        kind = sample_type(row.slide.name)
        if chosen and kind and kind not in chosen:
            row.skip = f"sample type {kind}"
        if row.lost and options.skip_missing_slides:
            row.skip = row.skip or "the slide's file is not found"
        if row.skip:
            findings.skipped.append(Skipped(row.name, row.place, row.skip))
        else:
            rows.append(row)
    return _merge_repeats(rows, targets, findings)


def _conditions(listing: Listing, where: Where) -> dict[tuple[str, bool], list[str]]:
    """Gather the values by column, and by whether it must equal one of them or none."""
    if isinstance(where, Mapping):
        parts = [(name, True, v) for name, values in where.items() for v in as_texts(values)]
    else:
        parts = []
        for condition in as_texts(where):
            name, sign, value = condition.partition("=")
            if not sign:
                raise BraffastError(
                    f"--where {condition!r} has no '='. Write COLUMN=VALUE or COLUMN!=VALUE."
                )
            parts.append((name.removesuffix("!"), not name.endswith("!"), value))
    conditions = defaultdict(list)
    for name, equal, value in parts:
        conditions[listing.table.require(name, "--where"), equal].append(value)
    return conditions


def _filter(
    rows: list[SlideRow], column: str, equal: bool, values: list[str], findings: Findings
) -> None:
    spellings = dict.fromkeys(row.cells[column] for row in rows)
    keys = {cell: value_key(cell) for cell in spellings}
    wanted = {value_key(value): value for value in values}
    present = {*keys.values(), ""}
    if absent := [value for key, value in wanted.items() if key not in present]:
        findings.problems.append(
            f"--where: column {column!r} has no value {some(map(repr, absent))}. "
            f"Choose among {some(map(repr, spellings), 20)}."
        )
    for row in rows:
        cell = row.cells[column]
        matches = keys[cell] in wanted or ("" in wanted and is_missing(cell))
        if matches != equal:
            row.skip = f"filtered out by --where on {column!r}"


def _merge_repeats(
    rows: list[SlideRow], targets: Collection[str], findings: Findings
) -> list[SlideRow]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.origin or id(row)].append(row)
    differing: dict[str, None] = {}
    for first, *others in groups.values():
        for column in first.cells if others else ():
            cells = [row.cells[column] for row in (first, *others)]
            given = [cell for cell in cells if not is_missing(cell)]
            # Opposite a plus, a dash is a value.
            given += ["-"] if "+" in cells and "-" in cells else []
            if len({value_key(cell) for cell in given}) <= 1:
                first.cells = first.cells | {column: (given or cells)[0]}
            elif column in targets:
                first.cells = first.cells | {column: given[0]}
                places = some(f"{row.cells[column]!r} in {row.place}" for row in (first, *others))
                first.problem = (
                    f"{column!r} of patient {first.patient!r} contradicts itself: {places}. "
                    "Correct it, or choose rows with --where."
                )
            else:
                first.cells = first.cells | {column: ""}
                differing[column] = None
        spellings = {patient_in(row.patient or "") or row.patient: row for row in (first, *others)}
        if len(spellings) > 1:
            twin = [*spellings.values()][-1]
            first.problem = (
                f"patient {first.patient!r} is {twin.patient!r} in {twin.place}. Spell it one way."
            )
    if differing:
        findings.notes.append(
            f"Some patients have several rows. Where those differ ({some(map(repr, differing))}) "
            "the value counts as missing."
        )
    return [group[0] for group in groups.values()]


def check_sample_types(rows: list[SlideRow], findings: Findings, *, must_choose: bool) -> None:
    """A model trained on mixed TCGA samples learns the preparation, or labels normal tissue."""
    kinds = Counter(filter(None, (sample_type(row.slide.name) for row in rows)))
    if len(kinds) > 1:
        found = some(f"{kind} ({count})" for kind, count in kinds.most_common())
        mixed = f"slides mix TCGA sample types: {found}."
        if must_choose:
            findings.problems.append(
                f"the {mixed} Choose with --sample-type, such as --sample-type primary-diagnostic "
                "(the DX slides of the tumour); repeat it for several, or give all."
            )
        else:
            findings.notes.append(f"The {mixed}")
