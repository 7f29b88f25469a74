"""Public tables, against counts made with the csv module and openpyxl alone."""

import csv
from collections import Counter

import openpyxl
import pytest

from braffast.cohort.read import read_cohort
from tests.cohort.tables import touch
from tests.shared_data import real_file


def records(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize(
    ("name", "ids", "ending", "label", "positive"),
    [
        ("SR1482_train_braf.csv", "case_id", ".czi", "label", "1"),
        ("SR1482_train_msi.csv", "case_id", ".czi", "label", "1"),
        ("SR386_5y_sur_train.csv", "case_id", ".czi", "label", "1"),
        ("SR386_kras_train.csv", "case_id", ".czi", "label", "M"),
        ("traning_data_MSI.csv", "WSI_ID", ".svs", "MSI-H Prediction", "1"),
        ("CPTAC_clinical_start_INFO.tsv", "Sample ID", "-760f15d2.svs", "MSI Status", "MSI-H"),
    ],
)
def test_single_tables(tmp_path, name, ids, ending, label, positive):
    table = real_file(f"tables/{name}")
    expected = {row[ids] + ending: row[label] == positive for row in records(table)}
    column = "case_id" if ids == "case_id" else None
    cohort = read_cohort(table, label, slide_dir=touch(tmp_path, *expected), slide_column=column)
    assert dict(zip((s.name for s in cohort.slides), cohort.labels, strict=True)) == expected


def test_tcga_with_and_without_its_slide_table(tmp_path):
    table = real_file("tables/TCGA-CRC-DX_CLINI.xlsx")
    slide_table = real_file("tables/TCGA-CRC-DX_SLIDE.csv")
    names = [row["FILENAME"] for row in records(slide_table)]
    touch(tmp_path, *(f"{name}.8923A151-A690-40B7-9E5A-FCBEDFC2394F.svs" for name in names))
    book = openpyxl.load_workbook(table, read_only=True)
    header, *rows = book.active.values
    book.close()
    status = {row[0]: row[header.index("BRAF_driver")] for row in rows}
    expected = {
        name: status[name[:12]] == "DRIVER"
        for name in names
        if "-01Z-00-DX" in name and status.get(name[:12])
    }
    options = {"slide_dir": tmp_path, "sample_type": "diagnostic"}
    for second in (None, slide_table):
        cohort = read_cohort(table, "BRAF_driver", slide_table=second, **options)
        assert dict(zip((n[:23] for n in cohort.names), cohort.labels, strict=True)) == expected


def test_glas_original_equals_the_clean_table():
    clean = read_cohort(real_file("glas/cohort.csv"))
    images = real_file("glas/images")
    original = read_cohort(real_file("glas/Grade.csv"), "grade (GlaS)", slide_dir=images)
    assert (original.slides, original.patients) == (clean.slides, clean.patients)
    assert original.labels.tolist() == clean.labels.tolist()
    assert Counter(clean.labels.tolist()) == {1: 91, 0: 74}


def test_ebhi():
    cohort = read_cohort(real_file("ebhi/cohort.csv"))
    assert (len(cohort), cohort.labels.sum(), len(set(cohort.patients))) == (1382, 521, 216)
