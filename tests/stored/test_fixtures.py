"""Files of every format version keep opening, with the results that they gave."""

import json
import shutil

import numpy as np
import pytest

import braffast as bf
from braffast.cohort.store import ENTRY, StoredSlide
from braffast.model.file import MODEL
from braffast.model.source import SlideSource
from tests.command.tools import FIXTURES, braffast, files_in

VERSIONS = sorted(FIXTURES.parent.glob("v*"))
pytestmark = pytest.mark.parametrize("name", ["default", "paper"])
each_version = pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)


def check(folder, name, slide, found):
    label, *numbers = json.loads((folder / "expected.json").read_text())[name][slide]
    assert found.label == label
    # Instruction sets round differently.
    np.testing.assert_allclose([found.score, found.probability], numbers, atol=2e-3)


@each_version
def test_a_model_gives_its_scores(folder, name):
    model = bf.load_model(folder / f"{name}.model")
    for slide in (folder / "slides").iterdir():
        check(folder, name, slide.name, model.predict(slide))


@each_version
def test_a_store_is_found_again_and_gives_the_same_scores(folder, name, tmp_path):
    store, model = shutil.copytree(folder / "store", tmp_path / "s"), folder / f"{name}.model"
    recipe = "default" if name == "default" else folder / "small-paper.toml"
    slides = sorted((folder / "slides").iterdir())[:2]
    done = braffast("describe", *slides, "--store", store, "--recipe", recipe)
    assert files_in(store) == files_in(folder / "store")
    for slide, row in zip(slides, done.rows, strict=True):
        stored = StoredSlide(store / row["entry"], SlideSource(slide), bf.load_recipe(recipe))
        check(folder, name, slide.name, bf.load_model(model).predict_stored(stored))


def test_todays_format_has_a_fixture_that_is_written_back_unchanged(name, tmp_path):
    assert VERSIONS[-1].name == f"v{max(MODEL.version, ENTRY.version)}"
    bf.load_model(VERSIONS[-1] / f"{name}.model").save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (VERSIONS[-1] / f"{name}.model").read_bytes()


def test_a_model_names_no_patient_or_slide(name):
    data = (FIXTURES / f"{name}.model").read_bytes()
    assert not any(text in data for text in (b"synthetic-0", b"s00.tiff", b"slides/", b"fixtures"))
