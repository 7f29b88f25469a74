import datetime
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from braffast.cohort import table as limits
from braffast.cohort.read import read_cohort
from braffast.errors import BraffastError
from tests.cohort.tables import files, refusal, touch, workbook, write

SLIDES = ["001.svs", "12.10.svs", "Müller  2.ndpi"]
TEXT = "slide,patient,label,mpp\n001,007,1,0.25\n12.10,12.10,0,0.5\nMüller  2,Zoë,0,\n"
SAVED = {
    "plain": TEXT.encode(),
    "utf-8 with a mark": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows-1252": TEXT.encode("cp1252"),
    "unicode text": TEXT.replace(",", "\t").encode("utf-16"),
    "old mac lines": TEXT.replace("\n", "\r").encode(),
    "decomposed accents": TEXT.replace("ü", "u\u0308").replace("ë", "e\u0308").encode(),
    "decimal commas": TEXT.replace(",", ";").replace(";0.", ";0,").encode(),
    "separator line": ("sep=;\n" + TEXT.replace(",", ";")).encode(),
    "title": ("Patient list, 2024; v2\n\n" + TEXT).encode(),
    "padding": TEXT.replace(",", " ,\xa0").encode(),
    "empty rows and column": (TEXT.replace("\n", ",\n") + ",,,,\n\n").encode(),
    "other names": TEXT.replace("slide,patient,label", "Slide ID,case_id,LABEL").encode(),
    "guarded ids": TEXT.replace("007", '="007"').encode(),
    "totals": (TEXT + "Total,,1,\n").encode(),
    "header twice": (TEXT + TEXT.partition("\n")[0]).encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_cohort(tmp_path, way):
    table = touch(tmp_path, *SLIDES) / "cohort.csv"
    table.write_bytes(SAVED[way])
    cohort = read_cohort(table)
    assert files(cohort) == SLIDES
    assert cohort.patients == ["007", "12.10", "Zoë"]
    assert cohort.labels.tolist() == [1, 0, 0]
    assert cohort.mpps == [0.25, 0.5, None]


@given(st.text(st.characters(categories=["L"]), min_size=1, max_size=6))
def test_utf8_is_never_taken_for_another_encoding(text):
    assert limits.decode("t.csv", f"a,{text}".encode()) == f"a,{text}"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"slide,label\n", "empty"),
        (b"slide,label,mpp\na,1,0,25\nb,0,1\n", "row 2: more cells than the 3 column names"),
        (b'slide,label\n"a,1\nb,0\n', "row 2 cannot be split"),
        (b'slide,label,note\na,1,"\nb,0,"\n', "row 2 cannot be split"),
        (b"slide,label,label\na,1,0\nb,0,1\n", "several columns are named 'label'"),
        (b"slide,BRAF\na,1\nb,0\n", "no column 'label'. Give --label with one of: 'slide', 'BRAF'"),
        (b"II*\0\x08\0\0\0", "not a table"),
        (b"<html><table>", "not a table"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old xls workbook"),
        (b"PK\x03\x04 cut short", "cannot read the workbook"),
    ],
)
def test_broken_tables_name_the_file_and_cause(tmp_path, data, cause):
    table = touch(tmp_path, "a.svs", "b.svs") / "cohort.csv"
    table.write_bytes(data)
    assert cause in refusal(table)
    assert refusal(table).startswith(str(table))


def test_absent_table_and_folder(tmp_path):
    assert "No such file" in refusal(tmp_path / "none.csv")
    assert "cannot read the table" in refusal(tmp_path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return touch(tmp_path_factory.mktemp("slides"), *SLIDES)


@given(st.lists(st.tuples(st.integers(0, len(TEXT)), st.text(',;"\n\t/\\.\0~é0', max_size=3))))
def test_edited_tables_give_a_sound_cohort_or_our_error(folder, edits):
    text = TEXT
    for place, insert in edits:
        text = text[:place] + insert + text[place + 1 :]
    with suppress(BraffastError):
        cohort = read_cohort(write(folder, text), slide_dir=folder)
        assert len(set(files(cohort)) & set(SLIDES)) == len(cohort)


def test_excel_numbers_dates_and_merged_cells(tmp_path):
    table = touch(tmp_path, "7.svs", "001.svs", "2024-03-01.svs") / "cohort.xlsx"
    rows = [["slide", "patient", "label", "mpp"], [7, 123456789012, True, 0.1 + 0.2]]
    rows += [["001", None, False], [datetime.datetime(2024, 3, 1), "12.10", False]]
    book = workbook(table, Cases=[["Our study"], [], *rows], Notes=[["written by", "the lab"]])
    book["Cases"].merge_cells("B4:B5")
    book.save(table)
    cohort = read_cohort(table)
    assert files(cohort) == ["7.svs", "001.svs", "2024-03-01.svs"]
    assert cohort.patients == ["123456789012", "123456789012", "12.10"]
    assert (cohort.labels.tolist(), cohort.mpps[0]) == ([1, 0, 0], 0.3)


def test_two_likely_sheets_need_a_choice(tmp_path):
    table = touch(tmp_path, "a.svs", "b.svs") / "cohort.xlsx"
    head = ["slide", "label"]
    workbook(table, Old=[head, ["a", 0], ["b", 1]], New=[head, ["a", 1], ["b", 0]])
    assert "'Old', 'New'. Choose one with --sheet" in refusal(table)
    assert "no sheet 'Next'" in refusal(table, sheet="Next")
    assert read_cohort(table, sheet="new").labels.tolist() == [1, 0]


def test_a_far_cell_is_refused_only_if_it_has_a_value(tmp_path):
    table = touch(tmp_path, "a.svs", "b.svs") / "cohort.xlsx"
    book = workbook(table, Cases=[["slide", "label"], ["a", 0], ["b", 1]])
    book["Cases"]["XFD1048576"].number_format = "0.0"
    book.save(table)
    assert len(read_cohort(table)) == 2
    book["Cases"]["XFD1048576"] = 1
    book.save(table)
    assert "reaches row 1,048,576 and column 16,384" in refusal(table)


def test_limits(tmp_path, monkeypatch):
    assert "past the limit" in refusal(write(tmp_path, "slide,label" + ",x" * limits.MAX_COLUMNS))
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    assert "past the limit" in refusal(write(tmp_path, "slide,label", *["a,1"] * 10))
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    assert "64 MB" in refusal(tmp_path / "big.csv")
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * (2 << 20))
    assert "1 MB unpacked" in refusal(tmp_path / "big.xlsx")


def test_a_long_string_used_in_many_cells_counts_each_time(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1 << 20)
    rows = '<row><c t="s"><v>0</v></c></row>' * 40
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
        archive.writestr("xl/worksheets/sheet1.xml", f"<sheetData>{rows}</sheetData>")
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'a' * 30_000}</t></si></sst>")
    assert "1 MB unpacked" in refusal(tmp_path / "big.xlsx")
