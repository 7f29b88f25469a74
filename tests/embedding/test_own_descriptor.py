"""A descriptor that is defined outside the package gets all that braffast's own get."""

import subprocess
import sys

import numpy as np
import pytest
from skimage import color

import braffast as bf
from braffast.features.descriptor import DESCRIPTORS
from braffast.report.method_text import method_text
from examples.own_descriptor import Steps
from tests.method.synthetic import mixture, mosaic, write_cohort

MPP = 1.82


@pytest.fixture(autouse=True)
def _forget_new_descriptors():
    before = dict(DESCRIPTORS)
    yield
    DESCRIPTORS.clear()
    DESCRIPTORS.update(before)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    random, labels = np.random.default_rng(0), np.arange(16) % 2
    images = [mixture(0.1 + 0.8 * label, random, cells=9) for label in labels]
    return write_cohort(tmp_path_factory.mktemp("cohort"), images, labels)


@pytest.fixture(scope="module")
def model(cohort):
    return bf.train(cohort, bf.Recipe(descriptor="steps"))


def test_it_is_trained_saved_and_predicts(model, tmp_path):
    model.save(tmp_path / "steps.model")
    again, random = bf.load_model(tmp_path / "steps.model"), np.random.default_rng(1)
    for label in (0, 1, 0, 1):
        image = mixture(0.1 + 0.8 * label, random, cells=9)
        found = again.predict(image, mpp=MPP)
        assert (found.positive, found.reason) == (label, "")
        assert found.score == model.predict(image, mpp=MPP).score
    assert "'steps' (version 1)" in method_text(model)


def test_the_units_of_its_values_do_not_matter(model, cohort):
    class Rescaled(Steps):
        name = "rescaled"

        def patch_values(self, patches):
            return super().patch_values(patches) * [1e-7, 1e-4, 1, 1e5]

    rescaled = bf.train(cohort, bf.Recipe(descriptor="rescaled"))
    image = mixture(0.4, np.random.default_rng(1), cells=9)
    expected = model.predict(image, mpp=MPP).score
    assert rescaled.predict(image, mpp=MPP).score == pytest.approx(expected, abs=0.01)


def test_constant_values_are_refused(cohort):
    class Constant(Steps):
        name = "constant"

        def patch_values(self, patches):
            return np.tile([0, 0.1, 1, 1e5], (len(patches.within), 1))

    with pytest.raises(bf.BraffastError, match="'constant' gives every window the same values"):
        bf.train(cohort, bf.Recipe(descriptor="constant"))


def test_only_its_own_values_are_learnt_from_and_their_changes_are_measured(model, cohort):
    assert np.flatnonzero(model.space.whitening.any(axis=1)).tolist() == [234, 235, 236, 237]
    described = bf.describe_slide(cohort.slides[0], mpp=MPP, recipe=model.recipe)
    assert np.abs(described.offsets[:, -Steps.width :]).max(axis=0).min() > 0


def test_the_stain_and_resolution_flags_stay(model):
    image = mosaic(np.ones((2, 2)), 320, np.random.default_rng(2))
    assert model.predict(image, mpp=MPP).reason == ""
    assert "check its resolution" in model.predict(image, mpp=MPP / 2).reason
    stains = color.rgb2hed(image)[..., [0, 2, 1]] * [1, 0, 3]  # DAB in place of eosin
    brown = (255 * color.hed2rgb(stains)).astype(np.uint8)
    assert "colours unlike H&E" in model.predict(brown, mpp=MPP).reason


def test_a_program_that_has_not_defined_it_is_told_to(model, tmp_path):
    model.save(path := tmp_path / "steps.model")
    command = [sys.executable, "-m", "braffast", "info", path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode and "steps.model" in done.stderr and "first import" in done.stderr
    assert "damaged" not in done.stderr


def test_another_version_of_it_is_refused(model, tmp_path, monkeypatch):
    model.save(tmp_path / "steps.model")
    monkeypatch.setattr(Steps, "version", 2)
    with pytest.raises(bf.BraffastError, match="needs version 1 of the descriptor 'steps'"):
        bf.load_model(tmp_path / "steps.model")
    assert bf.Recipe(descriptor="steps").extraction.descriptor.name == "window steps 2"


def test_it_may_be_as_wide_as_a_large_networks_features(cohort):
    class Wide(Steps):
        name, width = "wide", 2048

        def patch_values(self, patches):
            return np.tile(super().patch_values(patches), 512)

    recipe = bf.Recipe(descriptor="wide", components=8)
    few = cohort.subset(np.arange(8))
    assert bf.train(few, recipe).predict(cohort.slides[9], mpp=MPP).positive


def test_wrong_declarations_are_named():
    type("Odd", (Steps,), {"name": "odd", "version": "1.1"})
    with pytest.raises(bf.BraffastError, match=r"'odd' has the version '1\.1'"):
        bf.Recipe(descriptor="odd")


@pytest.mark.parametrize("base", ["default", "paper"])
@pytest.mark.parametrize("row", [[1.0], [1.0, np.nan]])
def test_wrong_values_are_named(cohort, row, base):
    class Wrong(bf.Descriptor):
        name, width = "wrong", 2

        def patch_values(self, patches):
            return [row] * len(patches.within)

    recipe = bf.load_recipe(base).changed(descriptor="wrong")
    with pytest.raises(bf.BraffastError, match="'wrong' must give 2 finite values"):
        bf.describe_slide(cohort.slides[0], mpp=MPP, recipe=recipe)


def test_a_name_cannot_be_taken_over_and_windows_take_no_halo():
    with pytest.raises(bf.BraffastError, match="already has a descriptor named 'network'"):
        type("Mine", (Steps,), {"name": "network"})
    type("Wide", (Steps,), {"name": "wide", "halo": 32})
    with pytest.raises(bf.BraffastError, match="no halo"):
        bf.Recipe(descriptor="wide")
