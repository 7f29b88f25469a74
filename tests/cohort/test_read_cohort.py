import os

import pytest

from braffast.cohort.inputs import gather_slides
from braffast.cohort.read import read_cohort, read_slide_table
from tests.cohort.tables import files, refusal, touch, write

UUID = "8923A151-A690-40B7-9E5A-FCBEDFC2394F"
TCGA = [
    "TCGA-AA-0001-01Z-00-DX1",
    "TCGA-AA-0001-01A-01-TS1",
    "TCGA-AA-0001-11A-01-BS1",
    "TCGA-AA-0002-01Z-00-DX1",
]


def reasons(cohort):
    return {skip.name: skip.reason for skip in cohort.skipped}


def test_names_and_paths_as_people_type_them(tmp_path):
    names = [
        "a/S1.svs",
        "S2.SVS",
        "S3.ome.tiff",
        "Jose\u0301.svs",
        "b/S1.svs",
        "S6.ndpi",
        "c/S7.svs",
    ]
    touch(tmp_path / "scans", *names)
    typed = [r"scans\a\S1.svs", "s2.svs", "S3", "José", r"D:\lab\b\S1.svs", "S6.h5", "S7"]
    table = write(tmp_path, "slide,label", *(f"{name},{i % 2}" for i, name in enumerate(typed)))
    cohort = read_cohort(table, slide_dir=tmp_path / "scans")
    assert cohort.slides == [tmp_path / "scans" / name for name in names]
    assert cohort.names == typed
    assert cohort.patients is None


def test_a_path_never_takes_its_namesake_in_another_folder(tmp_path):
    table = write(touch(tmp_path, "a/S1.svs", "S2.svs"), "slide,label", "b/S1.svs,1", "S2,0")
    assert "row 2: slide 'b/S1.svs' is not found" in refusal(table, slide_dir=tmp_path)


def test_all_problems_come_at_once_with_their_rows(tmp_path):
    touch(tmp_path, "a.svs", "b.svs", "b.ndpi", "c.svs", "d.svs", "e.svs", "f.svs", "007.svs")
    rows = ["a,P1,1,", "./a.svs,P1,0,", "b,P2,0,", "gone,P3,1,", "c,,0,", "d,p1,1,", "e,P5,0,fine"]
    table = write(tmp_path, "slide,patient,label,mpp", *rows, "7,P6,0,", "f,1.23E+11,0,")
    message = refusal(table)
    for expected in (
        "8 problems",
        "row 2, row 3: duplicate slide 'a', and its labels contradict each other (1, 0)",
        "row 4: 'b' is ambiguous",
        "row 5: slide 'gone' is not found",
        "row 6: the patient is blank",
        "differ only in case: ",
        "'p1' in row 7",
        "row 8: mpp is 'fine'",
        "row 9: slide '7' is not found, but 007.svs is there",
        "row 10: a spreadsheet has rounded",
    ):
        assert expected in message


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_a_link_to_a_listed_slide_is_a_duplicate(tmp_path):
    (touch(tmp_path, "a.svs") / "b.svs").symlink_to("a.svs")
    assert "duplicate" in refusal(write(tmp_path, "slide,label", "a,1", "b,0"))


def test_skipped_rows_need_no_file(tmp_path):
    rows = ["a,x,A", "b,y,B", "c,N/A,A", "d,z,A", "e,x,C", ",x,A", "f,x,A"]
    table = write(touch(tmp_path, "a.svs", "b.svs"), "slide,label,site", *rows)
    for where in (["site=a", "Site = B"], "site!=C", {"site": ["A", "B"]}):
        cohort = read_cohort(table, "label", "x", "y", where=where, skip_missing_slides=True)
        assert files(cohort) == ["a.svs", "b.svs"]
        assert len(cohort.skipped) == 5
    assert "no value 'D'" in refusal(table, where="site=D")
    assert "COLUMN=VALUE" in refusal(table, where="site")
    message = refusal(table, "label", "x", "y", where="site!=C")
    assert message.count("is not found") == 1 and "row 8: slide 'f'" in message


def test_ids_that_look_missing_are_ids(tmp_path):
    touch(tmp_path, "NA.svs", "None.svs")
    cohort = read_cohort(write(tmp_path, "slide,patient,label", "NA,None,1", "None,NA,0"))
    assert (files(cohort), cohort.patients) == (["NA.svs", "None.svs"], ["None", "NA"])
    assert "unknown" in refusal(write(tmp_path, "slide,patient,label", "NA,?,1", "None,P,0"))


def test_one_class(tmp_path):
    table = write(touch(tmp_path, "a.svs", "b.svs"), "slide,label", "a,WT", "b,?")
    assert "only one class" in refusal(table)
    assert read_cohort(table, both_classes=False).labels.tolist() == [0]


def test_patient_ids_find_their_slides_and_no_others(tmp_path):
    slides = ["12.10.svs", "P1.svs", "P10_HE.svs", "P100.svs", "P1_2.svs", "P1_mask.png"]
    table = write(tmp_path, "Patient ID,label", "P1,1", "P10,0", "12,1", "P2,0")
    cohort = read_cohort(table, slide_dir=touch(tmp_path / "s", *slides, "masks/P1.png"))
    assert files(cohort) == ["P1.svs", "P10_HE.svs", "P1_2.svs"]
    assert (cohort.patients, cohort.labels.tolist()) == (["P1", "P10", "P1"], [1, 0, 1])
    assert set(reasons(cohort)) == {"12.10.svs", "P100.svs", "P1_mask.png", "P1.png", "12", "P2"}
    assert "--slide-dir" in refusal(table)
    assert "starts the name of a slide" in refusal(table, slide_dir=touch(tmp_path / "t", "Q.svs"))


def test_a_patient_id_takes_no_picture_and_no_other_stain(tmp_path):
    taken = ["CD8-1.svs", "P1.svs", "P1_p53_HE.tif", "P2.tif", "P2_no_label.svs"]
    taken = sorted([*taken, "P1_stitched.tif", "P1-8923a151-cd34-40b7-9e5a.svs"])
    others = ["P1_Ki67.svs", "P2_BRAF-VE1.ndpi", "P1_normal.svs", "IHC/P1.svs", "P2.kfb"]
    pictures = ["P1_heatmap.png", "P1_overlay_2.jpg", "P2.map.png", "heatmaps/P2.tif"]
    folder = touch(tmp_path / "s", *taken, *others, *pictures)
    table = write(tmp_path, "patient,label", "P1,1", "P2,0", "CD8-1,0")
    cohort = read_cohort(table, slide_dir=folder)
    assert (files(cohort), len(cohort.skipped), cohort.found_by_id) == (taken, 9, True)
    rows, _ = gather_slides([str(folder)], {}, recursive=True)
    assert {row.slide for row in rows} == {folder / name for name in taken + others}


@pytest.mark.parametrize(
    ("header", "ids"),
    [
        ("SAMPLE_ID", "TCGA-AA-000{}-01"),
        ("Tumor_Sample_Barcode", "TCGA-AA-000{}-01A-11D-A270-10"),
        ("cases.case_id,cases.submitter_id", "u{0},TCGA-AA-000{0}"),
        ("case_id,submitter_id", "u{0},TCGA-AA-000{0}"),
    ],
)
def test_ids_as_cbioportal_and_the_gdc_write_them(tmp_path, header, ids):
    touch(tmp_path, *(f"gdc/{name}.{UUID}.svs" for name in TCGA))
    table = write(tmp_path, f"{header},label", f"{ids.format(1)},1", f"{ids.format(2)},0")
    cohort = read_cohort(table, slide_dir=tmp_path / "gdc", sample_type="diagnostic")
    assert [name[:23] for name in files(cohort)] == [TCGA[0], TCGA[3]]
    assert (cohort.patients, cohort.labels.tolist()) == (["TCGA-AA-0001", "TCGA-AA-0002"], [1, 0])


def test_what_is_not_supported_is_named(tmp_path):
    touch(tmp_path, "a.kfb", "b.kfb", "b.tif")
    message = refusal(
        write(tmp_path, "slide,label", "s3://x/1.svs,1", "s3://x/2.svs,0", "a,1", "b,0")
    )
    assert "2 problems" in message and "row 2, row 3: s3:// addresses are not supported" in message
    assert "row 4: the KFBIO KFB format is not supported" in message


def test_doubtful_patient_matches_are_refused(tmp_path):
    touch(tmp_path, "A-1_HE.svs", "007.svs", "B.svs", "B.ndpi")
    table = write(tmp_path, "patient,label", "A,1", "A-1,0", "7,1", "B,0")
    message = refusal(table, slide_dir=tmp_path)
    assert "A-1_HE.svs is ambiguous: it fits patients 'A-1' (row 3), 'A' (row 2)" in message
    assert "row 4: patient '7' has no slide, but 007.svs is there" in message
    assert "row 5: 'B' is ambiguous" in message


def test_a_patient_twice_in_a_clinical_table(tmp_path):
    touch(tmp_path, "A.svs", "B.svs")
    table = write(tmp_path, "patient,label,age", "A,NA,50", "B,0,60", "A,1,51", "B,0,")
    cohort = read_cohort(table, slide_dir=tmp_path)
    assert (cohort.labels.tolist(), cohort.column("Age")) == ([1, 0], ["", "60"])
    table = write(tmp_path, "patient,label", "A,0", "B,0", "A,1")
    assert "contradicts itself: '0' in row 2, '1' in row 4" in refusal(table, slide_dir=tmp_path)


@pytest.mark.parametrize("with_slide_table", [False, True])
def test_tcga_sample_types_must_be_chosen(tmp_path, with_slide_table):
    touch(tmp_path, *(f"gdc/{i}/{name}.{UUID}.svs" for i, name in enumerate(TCGA)))
    table = write(tmp_path, "PATIENT,label", "TCGA-AA-0001,MUT", "TCGA-AA-0002,WT")
    options = {"slide_dir": tmp_path / "gdc"}
    if with_slide_table:
        rows = (f"{name},{name[:12]}" for name in [*TCGA, "TCGA-AA-0002-01Z-00-DX2"])
        options["slide_table"] = write(tmp_path, "FILENAME,PATIENT", *rows, name="slides.csv")
    message = refusal(table, **options)
    assert "primary-diagnostic (2), primary-frozen (1), normal-frozen (1)" in message
    cohort = read_cohort(table, sample_type="diagnostic", **options)
    assert [name[:23] for name in files(cohort)] == [TCGA[0], TCGA[3]]
    assert cohort.labels.tolist() == [1, 0]
    assert len(read_cohort(table, sample_type="all", **options)) == 4
    assert "no sample type 'FFP'" in refusal(table, sample_type="FFP", **options)


def test_two_tables_must_agree(tmp_path):
    touch(tmp_path, "a.svs", "b.svs", "c.svs")
    slides = write(tmp_path, "FILENAME,PATIENT,label", "a,1,", "b,2,1", "c,003,0", name="s.csv")
    message = refusal(write(tmp_path, "PATIENT,label", "1,1", "2,0", "3,0"), slide_table=slides)
    assert "row 3 with row 3 of s.csv: the two tables' labels contradict" in message
    assert "row 4 has patient '3', and row 4 of s.csv has '003'" in message


def test_slides_of_one_patient_never_pass_silently_as_two(tmp_path):
    names = ["SR1482_40X_HE_T001_01", "SR1482_40X_HE_T001_02", "SR1482_40X_HE_T002_01"]
    touch(tmp_path, *(f"{name}.czi" for name in names), "T1_A.svs", "T1_B.svs", "T2_A.svs")
    rows = (f"{name},slide_{i},{i // 2}" for i, name in enumerate(names))
    table = write(tmp_path, "case_id,slide_id,label", *rows)
    assert "Give --slide-column 'case_id'" in refusal(table)
    for patient_column in (None, "case_id"):
        cohort = read_cohort(table, slide_column="case_id", patient_column=patient_column)
        assert cohort.patients == [name[:-3] for name in names]
    cohort = read_cohort(write(tmp_path, "slide,label", "T1_A,0", "T1_B,0", "T2_A,1"))
    assert "T1_A, T1_B count as different patients" in cohort.summary()


def test_regions(tmp_path):
    touch(tmp_path, "a.svs", "a.geojson", "b.svs", "masks/b.png", "drawn/a.xml", "drawn/b.ndpa")
    table = write(tmp_path, "slide,label", "a,1", "b,0")
    assert "Outlines: 1 of 2 slides have one (not b)" in read_cohort(table).summary()
    assert read_cohort(table, pen=True).outlines == [None, None]
    assert "two regions" in refusal(table, pen=True, whole_tissue=True)
    assert "2 of 2" in refusal(table, outline_dir=tmp_path / "masks")
    assert read_cohort(table, whole_tissue=True).outlines == [None, None]
    found = read_cohort(table, outline_dir=tmp_path / "drawn").outlines
    assert found == [tmp_path / "drawn/a.xml", tmp_path / "drawn/b.ndpa"]
    table = write(tmp_path, "slide,label,outline,mpp", "a,1,,", r'b,0,masks\b.png,"1,820"')
    cohort = read_cohort(table, mpp=0.5)
    assert cohort.outlines == [tmp_path / "a.geojson", tmp_path / "masks/b.png"]
    assert cohort.mpps == [0.5, 1.82]


def test_one_outline_is_not_found_for_two_slides(tmp_path):
    touch(tmp_path, "x/a.svs", "y/a.svs", "drawn/a.xml")
    table = write(tmp_path, "slide,label", "x/a.svs,1", "y/a.svs,0")
    assert "a.xml is ambiguous" in refusal(table, outline_dir=tmp_path / "drawn")


def test_a_slide_list_keeps_what_is_not_found(tmp_path):
    rows = read_slide_table(write(touch(tmp_path, "a.svs", "a.xml"), "slide", "gone.svs", "a"))
    assert [row.slide for row in rows] == [tmp_path / "gone.svs", tmp_path / "a.svs"]
    assert "row 2: slide 'gone.svs' is not found" in rows[0].problem
    assert (rows[1].problem, rows[1].outline) == (None, tmp_path / "a.xml")
