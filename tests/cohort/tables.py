"""Tables and empty slide files for the tests; reading a cohort opens no slide."""

import openpyxl
import pytest

from braffast.cohort.read import read_cohort
from braffast.errors import BraffastError


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def write(folder, *lines, name="cohort.csv"):
    (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder / name


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def refusal(table, *args, **options):
    with pytest.raises(BraffastError) as caught:
        read_cohort(table, *args, **options)
    return str(caught.value)


def files(cohort):
    return [slide.name for slide in cohort.slides]
