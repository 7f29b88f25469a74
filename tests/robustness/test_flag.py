"""Foreign inputs lose their label, and slides like a real share of the training slides do not."""

import numpy as np
import pytest
from skimage import data

import braffast as bf
from tests.robustness.scenes import FOREIGN, blur, draw, predict, resize, train

UNSEEN = range(100, 110)


def flagged(model, images):
    return sum(not predict(model, image).label for image in images)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("DAB", "another stain"),
        ("heavy blur", "blurred"),
        ("too large", "resolution"),
        ("too small", "resolution"),
    ],
)
def test_a_foreign_slide_gets_a_reason_in_place_of_a_label(model, change, cause):
    for kind in ("glands", "solid"):
        prediction = predict(model, FOREIGN[change](draw(kind, 100)))
        assert prediction.label == ""
        assert cause in prediction.reason


@pytest.mark.parametrize("name", ["astronaut", "chelsea", "coffee", "immunohistochemistry"])
def test_other_pictures_get_no_label(model, name):
    assert predict(model, getattr(data, name)()).label == ""


def test_a_speck_of_tissue_gets_no_label(model):
    image = np.full((224, 224, 3), 244, np.uint8)
    image[:64, :64] = draw("solid", 100, 64)
    assert "too little tissue" in predict(model, image).reason


def test_blank_glass_is_refused(model):
    with pytest.raises(bf.BraffastError, match="tissue"):
        predict(model, np.full((224, 224, 3), 244, np.uint8))


@pytest.mark.parametrize("side", [128, 224, 448, 1120])
def test_size_alone_does_not_empty_a_label(model, side):
    assert predict(model, draw("glands", 100, side)).label == model.negative
    assert predict(model, draw("solid", 101, side)).label == model.positive


@pytest.mark.parametrize(
    ("common", "rare", "slides", "every"),
    [
        ("solid", "mucin", 6, 2),
        ("stroma", "mucin", 15, 5),
        ("solid", "mucin", 40, 5),
        ("solid", "pale glands", 20, 5),
        ("glands", "brownish stroma", 20, 5),
    ],
)
def test_a_minority_that_looks_different_keeps_its_label(tmp_path, common, rare, slides, every):
    labels = [seed % every == 0 for seed in range(slides)]
    images = [draw(rare if label else common, seed) for seed, label in enumerate(labels)]
    model = train(tmp_path, images, labels)
    assert flagged(model, images) == 0
    assert flagged(model, (draw(kind, seed) for kind in (common, rare) for seed in UNSEEN)) <= 1
    missed = [name for name, change in FOREIGN.items() if predict(model, change(images[1])).label]
    assert missed == []


def test_a_minority_need_not_be_a_class(tmp_path):
    images = [draw("mucin" if seed < 4 else "stroma", seed) for seed in range(20)]
    model = train(tmp_path, images, [0, 1] * 10)
    assert flagged(model, (draw("mucin", seed) for seed in UNSEEN)) == 0


def test_one_patients_blurred_slides_do_not_make_blur_ordinary(tmp_path):
    images = [
        blur(3, draw("glands", seed)) if seed < 3 else draw("glands", seed) for seed in range(20)
    ]
    model = train(tmp_path, images, [0, 1] * 10, [f"P{max(seed, 2)}" for seed in range(20)])
    assert flagged(model, (blur(3, draw("glands", seed)) for seed in UNSEEN)) == len(UNSEEN)


def test_two_odd_slides_unlike_each_other_do_not_widen_the_limits(tmp_path):
    images = [draw("glands", seed) for seed in range(18)]
    images += [FOREIGN["heavy blur"](images[0]), data.astronaut()]
    model = train(tmp_path, images, [0, 1] * 10)
    assert flagged(model, (draw("stroma", seed) for seed in UNSEEN)) == len(UNSEEN)
    assert flagged(model, (draw("glands", seed) for seed in UNSEEN)) == 0


def test_a_smaller_slide_of_the_same_tissue_keeps_its_label(tmp_path):
    images = [draw(("glands", "solid")[seed % 2], seed, 512) for seed in range(8)]
    model = train(tmp_path, images, [0, 1] * 4)
    assert flagged(model, (draw("glands", seed, 192) for seed in UNSEEN)) == 0
    assert flagged(model, (resize(1 / 4, image) for image in images)) == len(images)
