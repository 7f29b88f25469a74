"""From a table to a row per slide: by a slide column, a slide table, or patient ids alone."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from braffast.cohort import matching
from braffast.cohort.barcodes import tcga_sample
from braffast.cohort.cells import is_missing, letters, value_key
from braffast.cohort.matching import FEATURE_SUFFIXES, FeatureFinder, SlideFinder
from braffast.cohort.rows import Findings, Skipped, SlideRow, TableOptions
from braffast.cohort.table import Table, check_size, read_table
from braffast.errors import BraffastError
from braffast.phrases import some
from braffast.slides.names import SLIDE_SUFFIXES, is_slide_folder, refusal

# Column names, best first; case, spaces and punctuation do not count.
SLIDE_COLUMNS = (
    *("slide", "slide_id", "filename", "slide_name", "slide_path", "slide_file", "slides"),
    *("wsi", "wsi_id", "wsi_path"),
)
PATIENT_COLUMNS = (
    *("patient", "patient_id", "patients", "patient_no", "patient_number", "pat_id", "subject"),
    *("subject_id", "participant", "participant_id", "bcr_patient_barcode", "case_submitter_id"),
    *("cases.submitter_id", "case_id", "submitter_id", "case"),
)
# These count only if they name files.
_MAYBE_SLIDE = (
    "file",
    "path",
    "file_path",
    "image",
    "image_id",
    "image_name",
    "image_path",
    "name",
)
# These count only if nothing else identifies a row.
_MAYBE_PATIENT = ("sample_id", "tumor_sample_barcode", "sample", "id")


@dataclass
class Listing:
    """Every row with its file, before any is filtered out."""

    rows: list[SlideRow]
    # Holds the columns of both tables; its folder is where listed paths start.
    table: Table
    # Patient ids chose the slides, so the user has not said which kinds they want.
    by_patient: bool
    # No table names their files either.
    by_id: bool = False


def list_slides(
    path: Path, targets: list[str], options: TableOptions, findings: Findings
) -> Listing:
    """Read the table or tables, and look for each slide's file."""
    slides = [options.slide_column] if options.slide_column else [*SLIDE_COLUMNS, *_MAYBE_SLIDE]
    patients = [*filter(None, [options.patient_column]), *PATIENT_COLUMNS, *_MAYBE_PATIENT]
    table = read_table(path, targets or slides, slides + patients, options.sheet)
    if why := options.slide_dir and refusal(options.slide_dir):
        raise BraffastError(f"--slide-dir {options.slide_dir}: {why}")
    slide_dir = None if options.slide_dir is None else Path(options.slide_dir)
    features = None if options.features is None else FeatureFinder(Path(options.features))
    if options.slide_table is not None:
        inventory = read_table(Path(options.slide_table), slides, patients)
        finder = features or SlideFinder(inventory.path.parent, slide_dir)
        rows = _join(table, inventory, targets, finder, options, findings)
        columns = list(dict.fromkeys(table.columns + inventory.columns))
        table = Table(path, columns, {}, table.repeated | inventory.repeated)
        return Listing(rows, table, by_patient=True)

    finder = features or SlideFinder(path.parent, slide_dir)
    if slide_column := _slide_column(table, finder, options):
        patient_column = _patient_column(table, options, besides=slide_column)
        rows = _listed_rows(table, slide_column, patient_column, finder)
        return Listing(rows, table, by_patient=False)
    patient_column = _matching_patient_column(table, finder, options) or _stand_in_patient(
        table, findings
    )
    if patient_column is None:
        raise BraffastError(
            f"{path}: no column of slides or patients. Give --slide-column or --patient-column "
            f"with one of: {some(map(repr, table.columns), 40)}."
        )
    if finder.slide_dir is None:
        raise BraffastError(
            f"{path}: no column names a slide file in the table's folder. Give --slide-dir with "
            "the slides' folder, or give --slide-column or --slide-table."
        )
    rows = _rows_by_patient(table, patient_column, finder, findings)
    return Listing(rows, table, by_patient=True, by_id=True)


def _names_files(table: Table, column: str, finder: SlideFinder, rows: int | None = None) -> bool:
    cells = (row[column] for row in islice(table.rows.values(), rows))
    files = (file for cell in cells if cell for file in finder.find(cell))
    suffixes = SLIDE_SUFFIXES + FEATURE_SUFFIXES * isinstance(finder, FeatureFinder)
    return any(file.suffix.lower() in suffixes or is_slide_folder(file) for file in files)


def _slide_column(table: Table, finder: SlideFinder, options: TableOptions) -> str | None:
    if options.slide_column:
        return table.require(options.slide_column, "--slide-column")
    likely, possible = table.filled(SLIDE_COLUMNS), table.filled(_MAYBE_SLIDE)
    for column in likely + possible:
        if _names_files(table, column, finder):
            return column
    if not likely:
        # Without patient ids there is no other way to find slides, so say what was looked for.
        return possible[0] if possible and not _patient_column(table, options) else None
    for column in table.columns[:50]:
        if _names_files(table, column, finder, rows=200):
            raise BraffastError(
                f"{table.path}: column {likely[0]!r} names no slide file, but {column!r} does. "
                f"Give --slide-column {column!r}."
            )
    return likely[0]


def _patient_column(table: Table, options: TableOptions, besides: str = "") -> str | None:
    if options.patient_column:
        return table.require(options.patient_column, "--patient-column")
    return next((column for column in table.filled(PATIENT_COLUMNS) if column != besides), None)


def _matching_patient_column(
    table: Table, finder: SlideFinder, options: TableOptions
) -> str | None:
    """Of several columns of patients, such as the GDC's UUID and barcode, one may start names."""
    prefixes = {prefix for file in finder.archive.files for prefix in matching.id_prefixes(file)}
    for column in () if options.patient_column else table.filled(PATIENT_COLUMNS):
        if any(matching.id_key(row[column]) in prefixes for row in table.rows.values()):
            return column
    return _patient_column(table, options)


def _stand_in_patient(table: Table, findings: Findings) -> str | None:
    for column in table.filled(_MAYBE_PATIENT):
        findings.notes.append(
            f"Each id in {column!r} is taken as one patient; --patient-column chooses another."
        )
        return column
    return None


def _listed_rows(
    table: Table, slide_column: str, patient_column: str | None, finder: SlideFinder, of: str = ""
) -> list[SlideRow]:
    rows = []
    folder = finder.slide_dir or finder.table_dir
    for number, cells in table.rows.items():
        name = cells[slide_column]
        files = finder.find(name) if name else []
        row = SlideRow(
            name,
            files[0] if files else folder / name,
            f"row {number}{of}",
            cells[patient_column] if patient_column else None,
            cells=cells,
        )
        if len(files) > 1:
            row.problem = matching.ambiguous(name, files)
        elif why := refusal(files[0] if files else name):
            row.problem = why
        elif not files and is_missing(name):
            row.skip = "no slide is listed"
        elif not files and letters(name) in ("total", "totals", "sum", "grandtotal"):
            row.skip = "a row of totals"
        elif not files and (similar := finder.resembling(name)):
            row.problem = _near_miss(f"slide {name!r} is not found", similar)
        elif not files:
            row.lost = True
            row.problem = (
                f"slide {name!r} is not found in {folder.absolute()}. "
                f"Correct it, or give {finder.option} or --skip-missing-slides."
            )
        rows.append(row)
    # Where the near miss is another row's slide, this one is simply absent.
    taken = {row.slide for row in rows if not row.problem}
    for row in rows:
        if row.problem and not finder.find(row.name) and not refusal(row.name):
            row.lost = taken.issuperset(finder.resembling(row.name))
    return rows


def _near_miss(what: str, similar: list[Path]) -> str:
    return (
        f"{what}, but {some(file.name for file in similar)} is there. Spell the id as the file "
        "does; a spreadsheet drops zeros unless the column is formatted as text."
    )


def _patient_rows(table: Table, column: str) -> dict[str, list[SlideRow]]:
    """Group a clinical table's rows by patient; they have no slide yet."""
    patients = defaultdict(list)
    for number, cells in table.rows.items():
        patient = cells[column]
        row = SlideRow(patient, Path(), f"row {number}", patient, cells=cells)
        row.skip = "the patient has no slide" if patient else "no patient id"
        patients[matching.id_key(patient)].append(row)
    return patients


def _join(
    table: Table,
    inventory: Table,
    targets: list[str],
    finder: SlideFinder,
    options: TableOptions,
    findings: Findings,
) -> list[SlideRow]:
    slide_column = _slide_column(inventory, finder, options)
    slide_column = slide_column or inventory.require("slide", "--slide-column")
    keys = []
    for side in (table, inventory):
        # --patient-column may be needed for only one of the two.
        named = options.patient_column and side.find(options.patient_column)
        usual = side.filled(PATIENT_COLUMNS)
        wanted = named or (usual[0] if usual else options.patient_column or "patient")
        keys.append(side.require(wanted, "--patient-column"))
    patients = _patient_rows(table, keys[0])
    pairs = ((table.find(name), inventory.find(name)) for name in targets)
    in_both = [(ours, theirs) for ours, theirs in pairs if ours and theirs]
    outline = inventory.find("outline")
    blank = dict.fromkeys(table.columns + inventory.columns, "")

    rows: list[SlideRow] = []
    slides = _listed_rows(inventory, slide_column, keys[1], finder, f" of {inventory.path.name}")

    def key_of(slide: SlideRow) -> str:
        sample = matching.id_key(tcga_sample(Path(slide.name).name) or "")
        return sample if sample and sample in patients else matching.id_key(slide.patient or "")

    listed = set(map(key_of, slides))
    unmatched = {matching.rough(key): key for key in patients if key and key not in listed}
    for slide in slides:
        key = key_of(slide)
        if slide.lost and not {"/", "\\"} & set(slide.name):
            # A slide table lists a whole archive, of which the user may hold a part.
            slide.problem, slide.skip = None, "in the slide table, but not in the folder"
        if outline and (file := matching.listed_file(slide.cells[outline], [finder.table_dir])):
            slide.cells[outline] = str(file.absolute())
        if not key or key not in patients:
            if other := unmatched.get(matching.rough(key)):
                findings.problems.append(
                    f"{patients[other][0].place} has patient {patients[other][0].name!r}, and "
                    f"{slide.place} has {slide.patient!r}. Spell the id the same way in both."
                )
            reason = f"its patient is not in {table.path.name}"
            findings.skipped.append(Skipped(slide.name, slide.place, reason))
            continue
        for patient in patients[key]:
            cells = blank | patient.cells | {k: v for k, v in slide.cells.items() if v}
            place = f"{patient.place} with {slide.place}"
            row = replace(
                slide, place=place, patient=patient.patient, cells=cells, origin=slide.place
            )
            for ours, theirs in in_both:
                _agree(row, ours, patient.cells[ours], slide.cells[theirs])
            rows.append(row)
        check_size(table.path, len(rows), len(blank))
    if not rows:
        raise BraffastError(
            f"{table.path}: no id in {keys[0]!r} ({some(patients, 3)}) is in {keys[1]!r} of "
            f"{inventory.path} ({some(sorted(listed), 3)}). Check --patient-column."
        )
    alone = (
        row for key, group in patients.items() if not key or key not in listed for row in group
    )
    return rows + [replace(row, cells=blank | row.cells) for row in alone]


def _agree(row: SlideRow, column: str, of_patient: str, of_slide: str) -> None:
    """Where both tables have the label, either may leave it out, but they may not differ."""
    given = [cell for cell in (of_patient, of_slide) if not is_missing(cell)]
    row.cells[column] = given[0] if given else of_patient
    if len({value_key(cell) for cell in given}) > 1:
        row.problem = f"the two tables' labels contradict each other: {some(given)}. Correct one."


def _rows_by_patient(
    table: Table, column: str, finder: SlideFinder, findings: Findings
) -> list[SlideRow]:
    patients = _patient_rows(table, column)
    rows: list[SlideRow] = []
    matched: set[str] = set()
    strays = defaultdict(list)
    root = finder.slide_dir or Path()
    for file in finder.archive.files:
        prefixes = matching.id_prefixes(file)
        owners = [prefix for prefix in prefixes if prefix and prefix in patients]
        namesakes = finder.archive.named(matching.stem(file.name))
        if matching.is_companion(file, root):
            skip: str | None = "a mask, map, thumbnail or label, by its name"
        elif not owners:
            skip = "the file's patient is not in the table"
            for prefix in prefixes:
                strays[matching.rough(prefix)].append(file)
        elif refusal(file) and file not in namesakes:
            skip = "an original whose converted copy is there"
        else:
            skip = matching.unwanted(file, owners[0], root)
        if skip:
            findings.skipped.append(Skipped(file.name, "", skip))
            continue
        problem = refusal(file)
        twins = [
            twin
            for twin in namesakes
            if not (matching.is_companion(twin, root) or matching.unwanted(twin, owners[0], root))
        ]
        if len(owners) > 1 and owners[0] != prefixes[0]:
            claims = some(f"{patients[o][0].name!r} ({patients[o][0].place})" for o in owners)
            problem = f"{file.name} is ambiguous: it fits patients {claims}. Add a slide column."
        elif len(twins) > 1:
            problem = matching.ambiguous(matching.stem(file.name), twins)
        matched.add(owners[0])
        rows += [
            replace(row, name=file.name, slide=file, skip=None, problem=problem, origin=file)
            for row in patients[owners[0]]
        ]
        check_size(table.path, len(rows), 1)
    alone = [row for key, group in patients.items() if key not in matched for row in group]
    for row in alone:
        if row.name and (similar := strays.get(matching.rough(row.name))):
            row.skip, row.problem = None, _near_miss(f"patient {row.name!r} has no slide", similar)
    if not rows and not any(row.problem for row in alone):
        files = some((file.name for file in finder.archive.files), 3) or "no slides"
        raise BraffastError(
            f"{table.path}: no id in {column!r} ({some((row.name for row in alone), 3)}) starts "
            f"the name of a slide in {finder.slide_dir} ({files}). "
            f"Check {finder.option}, or give --patient-column, --slide-column or --slide-table."
        )
    return rows + alone
