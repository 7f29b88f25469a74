"""The shipped network, and the models that carry it."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import braffast as bf
from braffast.features import augment
from braffast.features.network import SHIPPED, shipped_network
from braffast.kernels import instruction_sets
from braffast.kernels.network import Network
from braffast.model import recipe
from tests.method.synthetic import mixture, overlapping_cohort


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return overlapping_cohort(tmp_path_factory.mktemp("cohort"), 12)


@pytest.fixture
def scene():
    """An image whose sides are no whole windows, and some of its patches."""
    random = np.random.default_rng(0)
    return mixture(0.5, random, cells=10), random.random((10, 10)) < 0.7


def other_network():
    """The shipped one with its results negated, as another release might ship."""
    network = shipped_network()
    scales = network.scales.copy()
    scales[-network.width :] *= -1
    return replace(network, scales=scales)


def test_a_network_solved_by_hand():
    # Every weight is 1. Grey 235 has a darkness of 10, so the first layer sums 8 × 8 × 3 × 10.
    layers = np.array([[32, 8, 8], [32, 4, 4]], np.int32)
    weights = np.ones(32 * 8 * 8 * 3 + 32 * 4 * 4 * 32, np.int8)
    biases = np.repeat([80, -40], 32).astype(np.int32)
    scales = np.repeat([1 / 128, 1 / 2], 32).astype(np.float32)
    network = Network(layers, weights, biases, scales)
    found = network.patch_values(np.full((32, 32, 3), 235, np.uint8), np.array([[0, 0]]))
    # (1920 + 80) / 128 is cut to 15, and (4 × 4 × 32 × 15 - 40) / 2 is 3820.
    assert_array_equal(found, np.full((1, 32), 3820))


def test_the_weights_are_under_a_megabyte():
    assert SHIPPED.stat().st_size < 10**6


def test_every_instruction_set_gives_the_same_bits(scene, monkeypatch):
    image, kept = scene
    best = shipped_network().patch_values(image, np.argwhere(kept))
    assert best.std(axis=0).min() > 0
    for name in instruction_sets():
        monkeypatch.setenv("BRAFFAST_SIMD", name)
        assert_array_equal(shipped_network().patch_values(image, np.argwhere(kept)), best)


def test_patches_that_are_left_out_do_not_speak(scene):
    image, kept = scene
    inked = np.where(kept.repeat(32, 0).repeat(32, 1)[..., None], image, np.uint8([10, 90, 30]))
    found = [shipped_network().patch_values(each, np.argwhere(kept)) for each in (image, inked)]
    assert_array_equal(*found)


def test_a_window_is_described_alone_and_rows_follow_the_positions(scene):
    image, kept = scene
    positions = np.random.default_rng(1).permutation(np.argwhere(kept))
    together = shipped_network().patch_values(image, positions)
    inside = (positions // 4 == (1, 2)).all(1)
    alone = shipped_network().patch_values(image[128:256, 256:], positions[inside] - (4, 8))
    assert_array_equal(together[inside], alone)


def test_what_is_under_ink_changes_no_score(cohort):
    model, image = bf.train(cohort), mixture(0.5, np.random.default_rng(0), cells=12)
    found = []
    for ink in (20, 110, 40), (15, 30, 130):
        image[160:224, 160:224] = ink
        found.append(model.predict(image, mpp=2.0))
    assert found[0].lost["ink"] > 0
    assert_array_equal(*(each.evidence.patch_causes for each in found))
    assert_array_equal(*(each.evidence.scores for each in found))


@pytest.mark.parametrize(("name", "changes_windows"), [("default", False), ("texture", True)])
def test_only_texture_describes_changed_windows(cohort, name, changes_windows, monkeypatch):
    seen = []
    monkeypatch.setitem(augment.AUGMENTATIONS, "blurred", lambda image: seen.append(1) or image)
    bf.train(cohort, name)
    assert bool(seen) == changes_windows


def test_a_model_keeps_its_weights_when_a_release_ships_others(cohort, tmp_path, monkeypatch):
    model = bf.train(cohort, store=tmp_path / "store")
    model.save(tmp_path / "old.model")
    score, entries = model.predict(cohort.slides[0], mpp=1.82).score, len(cohort)

    monkeypatch.setattr(recipe, "shipped_network", other_network)
    old = bf.load_model(tmp_path / "old.model")
    assert old.recipe.network == shipped_network() != bf.Recipe().network
    assert old.predict(cohort.slides[0], mpp=1.82).score == score
    bf.train(cohort, bf.Recipe(), store=tmp_path / "store")
    assert len(list((tmp_path / "store").glob("*.descriptors"))) == 2 * entries
    with pytest.raises(bf.BraffastError, match="another recipe"):
        old.predict_stored(bf.describe_slide(cohort.slides[0], mpp=1.82, recipe=bf.Recipe()))


def test_a_model_without_its_network_is_damaged(cohort, tmp_path):
    model = bf.train(cohort, bf.Recipe())
    object.__setattr__(model.recipe, "network", None)
    model.save(tmp_path / "bare.model")
    with pytest.raises(bf.BraffastError, match=r"damaged model \(it lacks its network"):
        bf.load_model(tmp_path / "bare.model")


@pytest.mark.parametrize(("column", "value"), [(0, 64), (1, 8), (2, 2), (2, 0), (2, -4)])
def test_layers_that_do_not_fit_are_refused(column, value):
    layers = shipped_network().layers.copy()
    layers[0, column] += value or -layers[0, column]
    with pytest.raises(ValueError, match="network's"):
        replace(shipped_network(), layers=layers)


def test_a_cluster_gets_no_copy_of_the_shipped_weights_with_each_slide(monkeypatch):
    extraction = bf.Recipe(network=replace(shipped_network())).extraction  # as from a model file
    pickled = pickle.dumps(extraction)
    assert len(pickled) < 1000 and pickle.loads(pickled) == extraction
    other = other_network()
    assert pickle.loads(pickle.dumps(other)) == other
    monkeypatch.setattr("braffast.features.network.shipped_network", lambda: other)
    with pytest.raises(bf.BraffastError, match="another release"):
        pickle.loads(pickled)


def test_other_recipes_carry_no_network():
    assert bf.load_recipe("texture").network is bf.load_recipe("paper").network is None
    assert bf.Recipe().changed(descriptor="texture").network is None
