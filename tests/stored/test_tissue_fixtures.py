"""A stored model keeps its own tissue classifier, whichever one braffast now ships."""

import json

import pytest

import braffast as bf
from tests.command.tools import FIXTURES
from tests.tissue.scenes import MPP

FOLDERS = [path.parent for path in sorted(FIXTURES.parent.glob("v*/tissue.model"))]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_it_and_its_copy_leave_out_the_same_tissue(folder, tmp_path):
    expected = json.loads((folder / "tissue.json").read_text())
    bf.load_model(folder / "tissue.model").save(tmp_path / "again")
    for path in (folder / "tissue.model", tmp_path / "again"):
        model = bf.load_model(path)
        found = model.predict(folder / "tissue.jpg", mpp=MPP)
        assert model.tissue.needs_tumour and model.finder.judged
        assert found.label == expected["label"]
        assert found.score == pytest.approx(expected["score"], abs=2e-3)
        assert found.lost == pytest.approx(expected["lost"])
