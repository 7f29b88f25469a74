"""A small synthetic cohort, with two slides to a patient, and models trained on it."""

import numpy as np
import pytest

import braffast as bf
from braffast.demo.tissue import compose, textures
from braffast.demo.writer import write_tiff

# The paper's recipe, cut down to suit small slides.
SMALL_PAPER = bf.load_recipe("paper").changed(
    patch_words=8,
    window=3,
    window_words=4,
    feature_counts=(3, 6),
    costs=(0.5, 8),
    gammas=(0.25, 1),
    inner_folds=3,
)
RECIPES = {"default": bf.load_recipe("default"), "paper": SMALL_PAPER}


@pytest.fixture(scope="package")
def draw():
    """Draws squares of tissue on glass; `mucin` is that texture's share."""
    tiles = list(textures(np.random.default_rng(0)).values())

    def draw(rows, columns, mucin, seed):
        random = np.random.default_rng(seed)
        shares = [(1 - mucin) / 3] * 3 + [mucin]
        squares = random.choice(4, (rows // 32 + 1, columns // 32 + 1), p=shares)
        choice = squares.repeat(32, 0).repeat(32, 1)[:rows, :columns]
        choice[: rows // 8] = choice[:, : columns // 8] = -1
        return compose(tiles, choice, random)

    return draw


@pytest.fixture(scope="package")
def table(draw, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    lines = ["slide,patient,label"]
    for number in range(24):
        patient, label = number // 2, number // 2 % 2
        image = draw(256, 320, 0.1 + 0.5 * label, number)
        write_tiff(folder / f"s{number}.tiff", image, 1.82, downsamples=(1, 4))
        lines.append(f"s{number}.tiff,p{patient},{label}")
    (folder / "cohort.csv").write_text("\n".join(lines))
    return folder / "cohort.csv"


@pytest.fixture(scope="package")
def cohort(table):
    return bf.read_cohort(table)


@pytest.fixture(scope="package")
def models(cohort):
    return {name: bf.train(cohort, recipe, seed=3) for name, recipe in RECIPES.items()}
