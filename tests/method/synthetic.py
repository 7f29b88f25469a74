"""Small synthetic slides and cohorts."""

from functools import cache

import numpy as np
from PIL import Image

import braffast as bf
from braffast.demo.tissue import compose, textures

# The paper's recipe, scaled to slides of a few hundred patches.
SMALL_PAPER = bf.load_recipe("paper").changed(
    patch_words=16,
    window=3,
    window_words=16,
    feature_counts=[8, 16],
    costs=[0.5, 8],
    gammas=[0.25, 1],
    inner_folds=3,
)


@cache
def tiles():
    found = textures(np.random.default_rng(0))
    return [found[name] for name in ("stroma", "solid", "glands")]


def mosaic(cells, side, random):
    """An image whose square cells of `side` pixels have these textures; -1 is glass.

    All are stained alike, since the paper's raw descriptors follow the stain's strength.
    """
    choice = np.asarray(cells, np.int8).repeat(side, 0).repeat(side, 1)
    return compose(tiles()[: choice.max() + 1], choice, random, stain_spread=0)


def mixture(share, random, cells=6):
    """Stroma and solid tumour, patch by patch."""
    return mosaic(random.random((cells, cells)) < share, 32, random)


def write_cohort(folder, images, labels, patients=None, **options):
    folder.mkdir(exist_ok=True)
    paths = [folder / f"s{index}.png" for index in range(len(labels))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path, compress_level=0)
    patients = range(len(paths)) if patients is None else patients
    return bf.Cohort(paths, labels, list(patients), mpps=[1.82] * len(paths), **options)


def overlapping_cohort(folder, count, seed=0):
    random = np.random.default_rng(seed)
    labels = (np.arange(count) % 3 == 0).astype(int)
    shares = 0.33 + 0.34 * labels + random.normal(0, 0.1, count)
    return write_cohort(folder, (mixture(share, random) for share in shares), labels)
