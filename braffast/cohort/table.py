"""Reading a CSV, TSV or Excel file as text under named columns."""

import csv
import datetime
import io
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

from braffast.cohort.cells import clean, letters, normalise_id
from braffast.errors import BraffastError
from braffast.phrases import some

HEADER_WITHIN_ROWS = 50
_HEAD_CHARACTERS = 1 << 20
MAX_BYTES = 64 << 20
MAX_UNPACKED_BYTES = 256 << 20
MAX_ROWS = 200_000
MAX_COLUMNS = 16_384
MAX_CELLS = 5_000_000
DELIMITERS = ",;\t|"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

TextRows = list[list[str]]


@dataclass
class Table:
    """Text cells under named columns. `rows` is keyed by the number that a spreadsheet shows."""

    path: Path
    columns: list[str]
    rows: dict[int, dict[str, str]]
    # Names that head several columns with different contents.
    repeated: frozenset[str] = frozenset()

    def find(self, name: str) -> str | None:
        """Give the column that `name` means, if there is one."""
        column = match_column(name, self.columns)
        if column in self.repeated:
            raise BraffastError(
                f"{self.path}: several columns are named {column!r}, and they differ. Rename one."
            )
        return column

    def require(self, name: str, option: str) -> str:
        """Give the column that `name` means, or say which `option` chooses another."""
        column = self.find(name)
        if column is None:
            raise BraffastError(f"{self.path}: {no_such_column(name, self.columns, option)}")
        return column

    def filled(self, names: Iterable[str]) -> list[str]:
        """Give those of `names` that are columns with something in them."""
        columns = filter(None, map(self.find, names))
        return [column for column in columns if any(row[column] for row in self.rows.values())]


def match_column(name: str, columns: Collection[str]) -> str | None:
    """Match a name exactly, or else but for case, or else but for spaces and punctuation."""
    if not isinstance(name, str):
        raise BraffastError(f"A column is named by text, not by {name!r}.")
    for key in (clean, normalise_id, _column_key):
        wanted = key(name)
        matches = [column for column in columns if key(column) == wanted]
        if len(matches) > 1:
            raise BraffastError(
                f"{name!r} could be any of the columns {some(map(repr, matches))}. Rename one."
            )
        if matches:
            return matches[0]
    return None


def _column_key(name: str) -> str:
    # CD8+ and CD8- are different columns.
    return letters(name) + (name[-1] if name.endswith(("+", "-")) else "")


def no_such_column(name: str, columns: Collection[str], option: str = "") -> str:
    """Say that a column is absent, with the likeliest ones first."""
    ranked = sorted(columns, key=lambda column: letters(name) not in letters(column))
    fix = f"Give {option} with one of" if option else "The columns are"
    return f"no column {name!r}. {fix}: {some(map(repr, ranked), 40) or 'none'}."


def read_table(
    path: Path, keys: Sequence[str], others: Sequence[str] = (), sheet: str | None = None
) -> Table:
    """Read a CSV, TSV or Excel table, every cell as text.

    The header is the row with the most of the names in `keys` and `others`. Of several sheets, the
    one with one of `keys` is taken.
    """
    known = {letters(name) for name in (*keys, *others)} - {""}
    data = read_bytes(path)
    if is_workbook(data):
        grid = _choose_sheet(path, workbook_grids(path, data, sheet), keys, known)
    else:
        text = decode(path, data)
        delimiter = max(DELIMITERS, key=lambda mark: _header(_head(text, mark), known)[0])
        grid = text_grid(path, text, delimiter)
    return _tabulate(path, grid, _header(grid, known)[1])


def _head(text: str, delimiter: str) -> TextRows:
    rows: TextRows = []
    with suppress(csv.Error):
        split = split_text(text[:_HEAD_CHARACTERS], delimiter, strict=False)
        rows.extend(row[:MAX_COLUMNS] for row in islice(split, HEADER_WITHIN_ROWS))
    return rows


def _header(grid: TextRows, known: set[str]) -> tuple[tuple[int, int], int]:
    """Give the merit and the index of the row that looks most like a header."""
    merits = []
    for row in grid[:HEADER_WITHIN_ROWS]:
        names = {letters(cell) for cell in row}
        # Capped, so that a header with an unnamed column does not lose to a full row of data.
        merits.append((len(names & known), min(len(names - {""}), 3)))
    best = max(merits, default=(0, 0))
    return best, merits.index(best) if merits else 0


def _choose_sheet(
    path: Path, sheets: dict[str, TextRows], keys: Sequence[str], known: set[str]
) -> TextRows:
    names = [name for name, grid in sheets.items() if any(map(any, grid))]
    for wanted in ({letters(key) for key in keys}, known - {letters(key) for key in keys}):
        names = [name for name in names if _header(sheets[name], wanted)[0][0]] or names
    if len(names) > 1:
        raise BraffastError(
            f"{path}: several sheets could be the table: {some(map(repr, names))}. "
            "Choose one with --sheet."
        )
    return sheets[names[0]] if names else []


def _tabulate(path: Path, grid: TextRows, top: int) -> Table:
    header = grid[top] if grid else []
    body = {
        number: cells
        for number, cells in enumerate(grid[top + 1 :], top + 2)
        if any(cells) and cells != header
    }
    if not body:
        raise BraffastError(
            f"{path}: the table is empty. It needs a row of column names, then a row per slide."
        )
    if long := [number for number, cells in body.items() if any(cells[len(header) :])]:
        raise BraffastError(
            f"{path}: row {some(long)}: more cells than the {len(header)} column names in row "
            f"{top + 1}. Put quotes around cells that hold the separator, or name every column."
        )

    def contents(index: int) -> list[str]:
        return ["".join(cells[index : index + 1]) for cells in body.values()]

    first: dict[str, int] = {}
    names, repeated, seen = [], set(), Counter[str]()
    for index, name in enumerate(header):
        seen[name] += 1
        if name and contents(first.setdefault(name, index)) != contents(index):
            repeated.add(name)
        names.append(f"{name} ({seen[name]})" if name and seen[name] > 1 else name)
    rows = {
        number: {name: cell for name, cell in zip_longest(names, cells, fillvalue="") if name}
        for number, cells in body.items()
    }
    return Table(path, list(dict.fromkeys(filter(None, names))), rows, frozenset(repeated))


def read_bytes(path: Path) -> bytes:
    """Read a table's file whole, within the limit."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise BraffastError(
            f"{path}: cannot read the table: {getattr(error, 'strerror', error)}. "
            "Give the path of a CSV, TSV or xlsx file."
        ) from error
    if len(data) > MAX_BYTES:
        raise _too_large(path, f"{MAX_BYTES >> 20} MB")
    return data


def is_workbook(data: bytes) -> bool:
    """Go by the content, since exports named ``.xls`` are often text."""
    return data.startswith((_ZIP, _OLD_EXCEL))


def check_size(path: Path, rows: int, columns: int) -> None:
    """Refuse a table past the limits."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise _too_large(
            path,
            f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells "
            f"(it reaches row {rows:,} and column {columns:,})",
        )


def _too_large(path: Path, limit: str) -> BraffastError:
    return BraffastError(
        f"{path}: the table is past the limit of {limit}. "
        "Copy the rows and columns that you need into a new file."
    )


def decode(path: Path, data: bytes) -> str:
    """Decode what Excel writes: UTF-8, UTF-16 with its mark, or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    # Tried in this order, with no guessing; statistical detectors misread short UTF-8 tables.
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if re.search(r"[\x01-\x08]|\0.\0|^\s*<[!?a-zA-Z]", text[:4096] if data else ""):
        raise BraffastError(f"{path}: this is not a table. Save it as CSV (UTF-8) or xlsx.")
    return text if data else ""


def split_text(text: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    """Split text into rows of cells, as they are written."""
    lines = (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def text_grid(path: Path, text: str, delimiter: str) -> TextRows:
    """Split text into rows of clean cells."""
    if text.count(delimiter) > MAX_CELLS:
        raise _too_large(path, f"{MAX_CELLS:,} cells")
    grid: TextRows = []
    width = 0
    shared: dict[str, str] = {}
    try:
        for cells in split_text(text, delimiter, strict=True):
            width = max(width, len(cells))
            check_size(path, len(grid) + 1, width)
            if any(_holds_a_row(cell, delimiter, width) for cell in cells):
                raise csv.Error("a quoted cell takes in the next row")
            grid.append([shared.setdefault(cell, _unguard(clean(cell))) for cell in cells])
    except csv.Error as error:
        raise BraffastError(
            f"{path}: row {len(grid) + 1} cannot be split into cells ({error}). "
            'Look there for a stray or unclosed quote (").'
        ) from error
    return grid


def _holds_a_row(cell: str, delimiter: str, width: int) -> bool:
    """Two stray quotes, such as ditto marks, are valid CSV that hides the rows between them."""
    return "\n" in cell and cell.partition("\n")[2].count(delimiter) >= max(width - 1, 2)


def _unguard(cell: str) -> str:
    """Exports write ``="001"`` to stop Excel from making an id a number."""
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def workbook_grids(path: Path, data: bytes, sheet: str | None) -> dict[str, TextRows]:
    """Read the sheet named, or else every visible one."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if data.startswith(_OLD_EXCEL):
        raise BraffastError(
            f"{path}: this is an old xls workbook, or one with a password. "
            "Save it as xlsx with no password, or as CSV."
        )
    try:
        _check_archive(path, data)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            sheets = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            if sheet is None:
                names = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]
            else:
                names = [s.name for s in sheets if clean(s.name).lower() == clean(sheet).lower()]
            if not names:
                raise BraffastError(
                    f"{path}: no sheet {sheet or 'is visible'!r}. Give --sheet with one of: "
                    f"{', '.join(s.name for s in sheets)}."
                )
            return {
                name: _sheet_grid(path, workbook.get_sheet_by_name(name, load_merged_cells=True))
                for name in names
            }
    except (BraffastError, KeyboardInterrupt, SystemExit):
        raise
    # A panic in the Rust reader arrives as a BaseException that cannot be imported.
    except BaseException as error:
        raise BraffastError(
            f"{path}: cannot read the workbook ({error}). It may be damaged. "
            "Save it again as xlsx or CSV."
        ) from error


def _sheet_grid(path: Path, sheet: Any) -> TextRows:
    if sheet.end is None:
        return []
    check_size(path, sheet.end[0] + 1, sheet.end[1] + 1)
    grid = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A patient's id or label is often merged down the rows of their slides.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in grid[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = grid[top][left]
    return grid


def _cell_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that Excel keeps; 7.0 is shown as 7.
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return clean(str(value))


def _check_archive(path: Path, data: bytes) -> None:
    """Size a workbook up first: the reader allocates the whole rectangle that its cells span."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        if "xl/workbook.xml" not in (p.filename.lower().replace("\\", "/") for p in parts):
            raise BraffastError(f"{path}: this is not an xlsx workbook. Save it as xlsx or CSV.")
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise _too_large(path, f"{MAX_UNPACKED_BYTES >> 20} MB unpacked")
        size = _WorkbookSize(path)
        for part in sorted(parts, key=lambda part: "sharedstrings" not in part.filename.lower()):
            if part.filename.lower().endswith(".xml"):
                with archive.open(part) as xml:
                    size.add(xml)


class _WorkbookSize:
    """Adds up what the reader would allocate; cells that are only styled cost nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cells = self.characters = 0
        # Each use of a shared string is a copy of it.
        self.string_lengths: list[int] = []

    def add(self, xml: IO[bytes]) -> None:
        self.row = self.column = self.rows = self.columns = 0
        self.tag = self.cell_type = ""
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.CharacterDataHandler = self._element, self._text
        parser.ParseFile(xml)
        self.cells += self.rows * self.columns
        if self.cells > MAX_CELLS:
            raise _too_large(self.path, f"{MAX_CELLS:,} cells in all its sheets")

    def _element(self, tag: str, attributes: dict[str, str]) -> None:
        self.tag = tag = tag.rpartition(":")[2]
        if tag == "si":
            self.string_lengths.append(0)
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "c":
            self.column += 1
            self.cell_type = attributes.get("t", "")
            if place := re.fullmatch(r"([A-Z]+)(\d+)", attributes.get("r", "").upper()):
                self.row, self.column = int(place[2]), 0
                for letter in place[1][:8]:
                    self.column = self.column * 26 + ord(letter) - ord("A") + 1
        elif tag in ("v", "is") and (self.row > self.rows or self.column > self.columns):
            self.rows, self.columns = max(self.rows, self.row), max(self.columns, self.column)
            check_size(self.path, self.rows, self.columns)

    def _text(self, text: str) -> None:
        if self.tag == "t" and not self.row and self.string_lengths:
            self.string_lengths[-1] += len(text)
        elif self.tag == "v" and self.cell_type == "s" and text.strip():
            self.characters += self.string_lengths[int(text)]
            if self.characters > MAX_UNPACKED_BYTES:
                raise _too_large(self.path, f"{MAX_UNPACKED_BYTES >> 20} MB unpacked")
