"""Finding the table in a file: its separator or sheet, its header row and its columns."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from braffast.cohort import grids
from braffast.cohort.cells import clean, fold, letters
from braffast.cohort.findings import some
from braffast.errors import BraffastError

HEADER_WITHIN_ROWS = 50
_HEAD_CHARACTERS = 1 << 20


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
    for key in (clean, fold, _column_key):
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
    data = grids.read_bytes(path)
    if grids.is_workbook(data):
        grid = _choose_sheet(path, grids.workbook_grids(path, data, sheet), keys, known)
    else:
        text = grids.decode(path, data)
        delimiter = max(grids.DELIMITERS, key=lambda mark: _header(_head(text, mark), known)[0])
        grid = grids.text_grid(path, text, delimiter)
    return _tabulate(path, grid, _header(grid, known)[1])


def _head(text: str, delimiter: str) -> grids.Grid:
    rows: grids.Grid = []
    with suppress(csv.Error):
        split = grids.split_text(text[:_HEAD_CHARACTERS], delimiter, strict=False)
        rows.extend(row[: grids.MAX_COLUMNS] for row in islice(split, HEADER_WITHIN_ROWS))
    return rows


def _header(grid: grids.Grid, known: set[str]) -> tuple[tuple[int, int], int]:
    """Give the merit and the index of the row that looks most like a header."""
    merits = []
    for row in grid[:HEADER_WITHIN_ROWS]:
        names = {letters(cell) for cell in row}
        # Capped, so that a header with an unnamed column does not lose to a full row of data.
        merits.append((len(names & known), min(len(names - {""}), 3)))
    best = max(merits, default=(0, 0))
    return best, merits.index(best) if merits else 0


def _choose_sheet(
    path: Path, sheets: dict[str, grids.Grid], keys: Sequence[str], known: set[str]
) -> grids.Grid:
    names = [name for name, grid in sheets.items() if any(map(any, grid))]
    for wanted in ({letters(key) for key in keys}, known - {letters(key) for key in keys}):
        names = [name for name in names if _header(sheets[name], wanted)[0][0]] or names
    if len(names) > 1:
        raise BraffastError(
            f"{path}: several sheets could be the table: {some(map(repr, names))}. "
            "Choose one with --sheet."
        )
    return sheets[names[0]] if names else []


def _tabulate(path: Path, grid: grids.Grid, top: int) -> Table:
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
