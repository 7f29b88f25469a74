"""Another lab's copy of a slide gets the same label."""

import numpy as np
import pytest

import braffast as bf
from tests.robustness.scenes import MILD, MPP, draw, predict, train


@pytest.mark.parametrize("change", MILD)
def test_a_mild_change_keeps_the_label(model, change):
    for kind, label in (("glands", model.negative), ("solid", model.positive)):
        for seed in (100, 101):
            assert predict(model, MILD[change](draw(kind, seed))).label == label


@pytest.mark.parametrize("turn", [np.fliplr, np.flipud, np.rot90])
def test_flips_and_turns_leave_a_windows_texture(turn):
    images = [image := draw("glands", 100, 128), turn(image)]
    before, after = (bf.describe_slide(each, mpp=MPP, recipe="texture").sample for each in images)
    assert len(before) == 1
    np.testing.assert_allclose(after, before, atol=1e-3)


def test_nearly_identical_training_slides_leave_room_for_another_lab(tmp_path):
    tissue = draw("glands", 0, 640)
    images = [np.roll(tissue, 5 * step, axis=(0, 1)) for step in range(10)]
    model = train(tmp_path, images, [0, 1] * 5)
    reasons = {name: predict(model, change(tissue)).reason for name, change in MILD.items()}
    assert reasons == dict.fromkeys(MILD, "")
