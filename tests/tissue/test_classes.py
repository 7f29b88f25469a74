"""From probabilities to a slide's classes, on grids that are solved by hand."""

import numpy as np
import pytest
from scipy import ndimage, special

from braffast.model.neighbours import neighbourhood_sums
from braffast.model.tissue.classes import map_tissue
from braffast.model.tissue.classifier import shipped_classifier
from braffast.regions.causes import Cause
from tests.tissue.scenes import grid

# "t" is an unsure tumour, which is otherwise stroma. "a" is an adenoma: unsure mucosa.
PROBABILITIES = {
    "T": [0.99, 0, 0.01, 0, 0, 0, 0],
    "t": [0.6, 0, 0.4, 0, 0, 0, 0],
    "a": [0.4, 0.6, 0, 0, 0, 0, 0],
    "m": [0, 1, 0, 0, 0, 0, 0],
    "s": [0, 0, 1, 0, 0, 0, 0],
    "u": [0, 0, 0, 0, 0, 1, 0],
    ".": [0] * 7,
}
LETTERS = {Cause.TUMOUR: "T", Cause.MUCOSA: "m", Cause.STROMA: "s", Cause.MUCIN: "u", -1: "."}


def mapped(text, **options):
    letters = grid(text)
    probabilities = np.array([[PROBABILITIES[each] for each in row] for row in letters])
    return map_tissue(probabilities, 16 * (letters != "."), 1.0 * (letters != "."), **options)


def drawn(found):
    return " ".join("".join(LETTERS[each] for each in row) for row in found.classes.tolist())


def marked(mask):
    return " ".join("".join(".#"[each] for each in row) for row in mask.tolist())


def test_the_classifier_is_the_perceptron_that_it_stores():
    found = shipped_classifier()
    values = np.random.default_rng(0).normal(0, 0.1, (50, 362)).astype(np.float32)
    hidden = np.maximum(values.astype(float) @ found.hidden_weights + found.hidden_biases, 0)
    expected = special.softmax(hidden @ found.weights + found.biases, axis=1)
    np.testing.assert_allclose(found.probabilities(values), expected, atol=1e-3)
    assert np.array_equal(found.probabilities(values[7:8]), found.probabilities(values)[7:8])


@pytest.mark.parametrize("reach", [0, 1, 3])
def test_neighbourhood_sums_are_a_convolution(reach):
    values = np.random.default_rng(reach).integers(9, size=(5, 8))
    expected = ndimage.convolve(values, np.ones((2 * reach + 1,) * 2, int), mode="constant")
    assert np.array_equal(neighbourhood_sums(values, reach), expected)


@pytest.mark.parametrize(("text", "expected"), [("t", "T"), ("s", "s"), (".", "."), ("Tm", "Tm")])
def test_a_small_field_is_taken_as_it_looks(text, expected):
    assert drawn(mapped(text)) == expected


def test_neighbours_outvote_an_unsure_window_but_not_a_sure_one():
    assert drawn(mapped("TTTsss TTTsts TTTsss")) == "TTTsss TTTsss TTTsss"
    assert drawn(mapped("TTT TmT TTT")) == "TTT TmT TTT"


def test_scattered_or_faint_tumour_in_a_section_is_only_unsure():
    found = mapped("Tsssssssttt ssssssssttt sssTssssttt sssssssssss")
    assert not found.has_tumour and "T" not in drawn(found)
    assert found.unsure[0, 0] and found.unsure[2, 3] and found.unsure[1, 9]


def test_faint_tumour_counts_where_it_is_solid_and_not_as_a_band():
    rest = "s" * 25
    assert mapped(f"ttttttt{rest} " * 5).has_tumour
    assert not mapped(f"{'t' * 32} " * 3 + f"{'s' * 32} " * 9).has_tumour


def test_a_focus_takes_in_the_tumour_near_it_and_no_other():
    found = mapped("TTsssssssssT TTssTsssssss ssssssssssss")
    assert drawn(found) == "TTssssssssss TTssTsssssss ssssssssssss"
    assert marked(found.unsure) == "...........# ............ ............"


def test_what_might_be_tumour_is_so_only_where_it_touches_some():
    assert drawn(mapped("TTaaasaa TTaaasaa")) == "TTTTTsmm TTTTTsmm"


def test_a_sample_or_an_outline_needs_no_focus_but_a_tenth_of_tumour():
    assert mapped("T.s.s.s.s.s.s.s", lenient=True).has_tumour
    assert not mapped("T.s.s.s.s.s.s.s").has_tumour
    assert not mapped("T" + ".s" * 11, lenient=True).has_tumour


def test_the_outline_holds_joined_mucin_and_enclosed_stroma_but_no_rim():
    found = mapped("ssssssssssssu sTTssuussssss sTTssuussssss sssssssssssss")
    assert marked(found.in_tumour) == "............. .######...... .######...... ............."


def test_mucin_is_no_tumour_alone_but_counts_with_a_little():
    assert not mapped("uuuu uuuu ssss").has_tumour
    assert mapped("uuuu uTTu ssss").in_tumour.sum() == 8
    assert not mapped("uuuuuu uuTuuu ssssss").has_tumour


def test_the_share_is_of_what_a_finder_found():
    text, found = "tttsssssss tttsssssss", grid("####...... ####......") == "#"
    assert not mapped(text).has_tumour
    assert mapped(text, region=found).has_tumour
