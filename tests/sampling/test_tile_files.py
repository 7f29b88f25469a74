"""--features and --export, on synthetic files in each tool's layout."""

import csv
import io
import json
import shutil

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import braffast as bf
from braffast.cli.main import main
from braffast.demo.writer import write_tiff
from braffast.features.tile_files import TileFile
from tests.method.synthetic import mosaic

VALUES = np.random.default_rng(0).normal(size=(6, 8)).astype(np.float16)


def stamp_1(file, values):
    file["feats"], file["coords"] = np.r_[values, values + 1], np.zeros((len(values), 2), int)
    file["augmented"] = np.repeat([False, True], len(values))
    file.attrs["extractor"] = "STAMP-extract-1.1.1_uni"


def stamp_2_0(file, values):
    file["feats"], file["coords"] = values, np.zeros((len(values), 2), np.float32)
    file.attrs.update(extractor="uni-02627079", unit="um", tile_size=256.0)


def stamp(file, values, extractor="uni", microns=256.0):
    file["feats"], file["coords"] = values, np.zeros((len(values), 2), np.float32)
    file.attrs.update(extractor=extractor, unit="um", tile_size_um=microns, feat_type="tile")


def clam(file, values):
    width = values.shape[1]
    file.create_dataset("features", data=values, chunks=(1, width), maxshape=(None, width))
    file["coords"] = np.zeros((len(values), 2), np.int32)


def trident(file, values):
    clam(file, values.astype(np.float32))
    file["features"].attrs["encoder"] = "uni"
    file["coords"].attrs.update(patch_size=512, patch_size_level0=1024, target_magnification=20)


def batched(file, values):
    file.create_dataset("features", data=values[None], compression="gzip")


def write(path, layout, values=VALUES, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        layout(file, values, **options)
    return path


def tiles_of(index, random):
    """Odd patients' tiles are higher in their first three values."""
    return (random.normal(size=(30, 12)) + (np.arange(12) < 3) * (index % 2)).astype(np.float16)


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(1)
    for index in range(20):
        write(tmp_path / "feats" / f"P{index}_HE.h5", stamp, tiles_of(index, random))
    rows = "".join(f"P{index},{index % 2}\n" for index in range(20))
    (tmp_path / "patients.csv").write_text(f"patient,label\n{rows}")
    return tmp_path


def run(capsys, command):
    status, printed = main(command.split()), capsys.readouterr()
    return status, list(csv.DictReader(io.StringIO(printed.out))), printed.err


@pytest.mark.parametrize(
    ("layout", "extractor", "microns"),
    [
        (stamp_1, "uni", 0),
        (stamp_2_0, "uni", 256),
        (stamp, "uni", 256),
        (clam, "", 0),
        (trident, "uni", 256),
        (batched, "", 0),
    ],
)
def test_each_layout_gives_the_same_tiles(tmp_path, layout, extractor, microns):
    file = TileFile(write(tmp_path / "a.h5", layout))
    assert_array_equal(np.concatenate(list(file.each_features())), VALUES)
    assert_array_equal(file.features_at(np.array([1, 4])), VALUES[[1, 4]])
    assert (file.stated.extractor, file.stated.microns) == (extractor, microns)


def test_a_whole_slides_vector_is_one_tile(tmp_path):
    file = TileFile(write(tmp_path / "a.h5", stamp, VALUES[0]))
    assert_array_equal(file.features_at(np.array([0])), VALUES[:1])


def virtual(file, other):
    layout = h5py.VirtualLayout(VALUES.shape, VALUES.dtype)
    layout[:] = h5py.VirtualSource(other, "feats", VALUES.shape)
    file.create_virtual_dataset("feats", layout)


def through_a_soft_link(file, other):
    file["away"], file["feats"] = h5py.ExternalLink(other, "/"), h5py.SoftLink("/away/feats")


def empty(shape, **options):
    return lambda file, _: file.create_dataset("feats", shape, "f4", **options)


def holding(values):
    return lambda file, _: file.create_dataset("feats", data=values)


BAD = {
    "external link": (lambda f, other: f.update(feats=h5py.ExternalLink(other, "feats")), "link"),
    "soft link": (through_a_soft_link, "link"),
    "virtual": (virtual, "another file"),
    "raw file": (lambda f, o: empty((2, 2), external=[(o, 0, 16)])(f, o), "another file"),
    "plug-in": (empty((2, 2), compression=32015, allow_unknown_filter=True), "plug-in"),
    "coordinates only": (lambda file, _: file.create_dataset("coords", (2, 2), "i4"), "no dataset"),
    "text": (holding([b"a", b"b"]), "floating-point"),
    "images": (holding(np.ones((2, 3, 3))), "a row for each tile"),
    "no tiles": (empty((0, 8)), "no tile"),
    "never written": (empty((5, 8)), "no tile"),
    "vast": (empty((10**9, 8), chunks=True), "limit"),
    "wide": (holding(np.ones((2, 5000))), "limit"),
    "NaN": (holding([[1, np.nan]]), "NaN"),
    "overflow": (holding([[1, 1e300]]), "infinite"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_refused_by_name(tmp_path, case):
    layout, message = BAD[case]
    path = write(tmp_path / "bad.h5", layout, str(write(tmp_path / "good.h5", stamp)))
    with pytest.raises(bf.BraffastError, match=rf"bad\.h5: .*{message}"):
        TileFile(path)


def test_a_half_copied_or_changed_file_is_refused(tmp_path):
    file = TileFile(path := write(tmp_path / "a.h5", stamp))
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(bf.BraffastError, match="changed while"):
        file.features_at(np.array([0]))
    with pytest.raises(bf.BraffastError, match="cannot be read as HDF5"):
        TileFile(path)


def test_evaluate_learns_from_features_and_counts_a_copy_as_one_patient(study, capsys):
    with h5py.File("feats/P1_HE.h5") as original:
        write(study / "feats" / "P3_HE.h5", trident, original["feats"][()])
    assert run(capsys, "evaluate patients.csv --features feats --folds 3 -o out")[0] == 0
    metrics = json.loads((study / "out" / "metrics.json").read_text())
    assert metrics["targets"][0]["value"] == 1
    assert metrics["merged_patients"] == [["P1", "P3"]]
    page = (study / "out" / "report.html").read_text()
    assert "12 values from &#39;uni&#39; for each 256 µm tile" in page
    assert "could no longer be read" not in page and "32 × 32" not in page


def test_numbers_that_cannot_be_learnt_are_refused_with_the_cause(study, capsys):
    rows = "".join(f"P{i},{i}e13,{int(i == 0)},{i // 10}\n" for i in range(20))
    (study / "numbers.csv").write_text(f"patient,huge,rare,site\n{rows}")
    for command, message in (
        ("train --number huge", "in a larger unit"),
        ("evaluate --number rare --hold-out site", "all have the same value"),
    ):
        status, _, error = run(capsys, f"{command} numbers.csv --features feats -o out")
        assert status == 1 and message in error


def test_a_model_of_features_scores_other_files_of_its_kind_only(study, capsys):
    assert run(capsys, "train patients.csv --features feats -o m")[0] == 0
    random = np.random.default_rng(2)
    for index in range(2):
        write(study / "new" / f"P{index}.h5", clam, tiles_of(index, random))
    write(study / "other.h5", stamp, tiles_of(0, random), extractor="conch")
    status, rows, _ = run(capsys, "predict m patients.csv --features new")
    assert (status, [row["label"] for row in rows]) == (0, ["0", "1"])
    found = bf.load_model("m").predict("new/P1.h5")
    assert float(rows[1]["score"]) == pytest.approx(found.score, abs=1e-4)
    assert len(found.evidence.scores) == 30
    assert "from 'conch'" in run(capsys, "predict m other.h5")[2]
    assert "needs slides" in run(capsys, "predict m new/P1.h5 --maps maps")[2]
    assert "from 'uni'" in main_output(capsys, "info", "m")


def test_a_model_of_features_is_tested_on_and_adapted_to_new_patients_only(study):
    first, second = (
        bf.read_cohort("patients.csv", features="feats").subset(slice(start, start + 10))
        for start in (0, 10)
    )
    model = bf.train(first)
    assert bf.evaluate(second, model=model).auc == 1
    assert bf.adapt(model, second).predict("feats/P1_HE.h5").label == "1"
    with pytest.raises(bf.BraffastError, match="trained on these slides"):
        renamed = bf.Cohort(first.slides, first.labels, [f"new{n}" for n in range(10)])
        bf.evaluate(renamed, model=model)


def test_a_networks_idle_values_are_not_amplified(study):
    random = np.random.default_rng(3)
    for index in range(20):
        values = np.c_[tiles_of(index, random), 0.01 * random.normal(size=30)]
        write(study / "feats" / f"P{index}_HE.h5", stamp, values)
    whitening = bf.train(bf.read_cohort("patients.csv", features="feats")).space.whitening
    assert np.linalg.norm(whitening[-1]) == pytest.approx(np.linalg.norm(whitening[0]), rel=1e-3)


def main_output(capsys, *arguments):
    assert main(list(arguments)) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": np.ones((3, 5))}, "has 5 values"),
        ({"extractor": "conch"}, "from 'conch'"),
        ({"microns": 128.0}, "each 128 µm tile"),
    ],
)
def test_a_file_of_another_kind_is_named_and_never_skipped(study, options, message):
    write(study / "feats" / "P0_HE.h5", stamp, **({"values": np.ones((3, 12))} | options))
    with pytest.raises(bf.BraffastError, match=rf"P0_HE.h5: .*{message}.*most of the cohort"):
        bf.train(bf.read_cohort("patients.csv", features="feats"), skip_bad_slides=True)


def test_bad_files_are_listed_together_or_skipped(study, capsys):
    for index in (0, 1):
        write(study / "feats" / f"P{index}_HE.h5", stamp, np.full((3, 12), np.nan))
    cohort = bf.read_cohort("patients.csv", features="feats")
    with pytest.raises(bf.BraffastError, match="2 of 20 slides cannot be used"):
        bf.train(cohort)
    assert bf.train(cohort, skip_bad_slides=True).origin.slide_count == 18
    assert "P1_HE.h5: some" in run(capsys, "check patients.csv --features feats --slides")[2]


def test_a_tables_slides_find_their_files_of_features(tmp_path):
    files = ["h5_files/a.h5", "x/1.h5", "y/1.h5", "S.12.h5", "b.ome.h5", "c.h5"]
    for name in [*files, "patches/a.h5"]:
        write(tmp_path / "feats" / name, clam)
    (tmp_path / "a.svs").touch()
    names = ["a.svs", "D:\\scans\\x\\1.ndpi", "y/1.h5", "S.12", "b.ome.tif", "c.pt"]
    rows = "".join(f"{name},{index % 2},gone.xml\n" for index, name in enumerate(names))
    (tmp_path / "table.csv").write_text(f"slide,label,outline\n{rows}")
    cohort = bf.read_cohort(tmp_path / "table.csv", features=tmp_path / "feats")
    assert cohort.slides == [tmp_path / "feats" / name for name in files]
    (tmp_path / "table.csv").write_text("slide,label\n1.svs,0\na.svs,1\n")
    with pytest.raises(bf.BraffastError, match="ambiguous"):
        bf.read_cohort(tmp_path / "table.csv", features=tmp_path / "feats")


@pytest.mark.parametrize(
    ("layout", "name", "unit"), [("stamp", "feats", 1), ("trident", "features", 0.5)]
)
def test_export_writes_each_window_at_its_x_and_y(
    tmp_path, monkeypatch, capsys, layout, name, unit
):
    monkeypatch.chdir(tmp_path)
    image = mosaic([[-1, -1, 1], [0, -1, -1]], 256, np.random.default_rng(0))
    write_tiff("S1.tiff", image.repeat(4, 0).repeat(4, 1), 0.5, downsamples=(1, 4))
    command = f"describe S1.tiff --export out --export-as {layout}"
    assert run(capsys, command)[1][0]["entry"] == "S1.h5"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["S1.h5", "S1.tiff", "out"]
    microns = [(x, y) for y in (0, 256) for x in (1024, 1280)]
    microns += [(x, y) for y in (512, 768) for x in (0, 256)]
    with h5py.File("out/S1.h5") as file:
        assert_allclose(file["coords"][()] * unit, microns, atol=0.1)
        assert_array_equal(file[name], next(bf.describe_slide("S1.tiff").each_features()))
    assert TileFile(tmp_path / "out" / "S1.h5").stated.microns == pytest.approx(256)

    assert run(capsys, command)[0] == 0
    shutil.copy("S1.tiff", "S1.tif")
    assert "would both be exported" in run(capsys, "describe S1.tiff S1.tif --export out")[2]
    write(tmp_path / "out" / "S1.h5", stamp)
    assert "not our export" in run(capsys, command)[2]
