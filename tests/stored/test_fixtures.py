"""Files of every format version keep opening, with the results that they gave."""

import json
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import braffast as bf
from braffast.batch.store import ENTRY
from braffast.model.file import MODEL
from tests.command.tools import FIXTURES, braffast, files_in

VERSIONS = sorted(FIXTURES.parent.glob("v*"))
SLIDES = sorted((FIXTURES / "slides").iterdir())
pytestmark = pytest.mark.parametrize("name", ["default", "paper"])
each_version = pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)


def check(folder, name, slide, found):
    label, *numbers = json.loads((folder / "expected.json").read_text())[name][slide]
    assert found.label == label
    # Instruction sets round differently.
    np.testing.assert_allclose([found.score, found.probability], numbers, atol=2e-3)


@each_version
def test_a_model_gives_its_scores_and_so_does_its_copy_in_todays_format(folder, name, tmp_path):
    bf.load_model(folder / f"{name}.model").save(tmp_path / "again")
    for path in (folder / f"{name}.model", tmp_path / "again"):
        model = bf.load_model(path)
        for slide in SLIDES:
            check(folder, name, slide.name, model.predict(slide))


@each_version
def test_a_store_is_found_again_and_gives_the_same_scores(folder, name, tmp_path):
    store = shutil.copytree(folder / "store", tmp_path / "s")
    done = braffast("predict", folder / f"{name}.model", *SLIDES[:2], "--store", store)
    assert files_in(store) == files_in(folder / "store")
    for entry in store.iterdir():
        assert entry.read_bytes() == (folder / "store" / entry.name).read_bytes()
    for slide, row in zip(SLIDES[:2], done.rows, strict=True):
        numbers = {key: float(row[key]) for key in ("score", "probability")}
        check(folder, name, slide.name, SimpleNamespace(label=row["label"], **numbers))


def test_version_2s_default_is_todays_texture(name):
    recipe = bf.load_model(FIXTURES.with_name("v2") / f"{name}.model").recipe
    assert (recipe == bf.load_recipe("texture")) == (name == "default")


def test_todays_format_has_a_fixture_that_is_written_back_unchanged(name, tmp_path):
    assert VERSIONS[-1].name == f"v{max(MODEL.version, ENTRY.version)}"
    bf.load_model(VERSIONS[-1] / f"{name}.model").save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (VERSIONS[-1] / f"{name}.model").read_bytes()


@each_version
def test_a_model_names_no_patient_or_slide(folder, name):
    data = (folder / f"{name}.model").read_bytes()
    assert not any(text in data for text in (b"synthetic-0", b"s00.tiff", b"slides/", b"fixtures"))


@each_version
def test_saving_moves_the_patients_digests_to_a_private_file(folder, name, tmp_path):
    model, path = bf.load_model(folder / f"{name}.model"), tmp_path / "shared.model"
    ids = ["synthetic-03", "somebody else"]
    model.save(path)
    assert bf.load_model(path).origin.seen(patients=ids).tolist() == [True, False]
    assert len(model.origin.patients) == len(SLIDES)
    assert not any(digest.tobytes() in path.read_bytes() for digest in model.origin.patients)
    private = tmp_path / "shared.model.private"
    assert os.name != "posix" or private.stat().st_mode & 0o077 == 0
    private.unlink()
    assert not bf.load_model(path).origin.seen(patients=ids).any()
