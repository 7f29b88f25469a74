"""From patches to the values that a recipe learns from."""

from functools import cache

import numpy as np

from braffast.kernels import FILTERS, GABOR_VALUES, TEXTURE_VALUES, describe_patches, texture
from braffast.kernels.simd import plan
from braffast.model.blocks import Patches
from braffast.model.recipe import Recipe


def descriptors_of(patches: Patches, recipe: Recipe) -> np.ndarray:
    """What users get: the paper's 96 values, then the recipe's own."""
    gabor = describe_patches(patches.pixels, patches.within, recipe.boundary)
    return np.hstack([gabor, features_of(patches, recipe)]) if recipe.textured else gabor


def features_of(patches: Patches, recipe: Recipe) -> np.ndarray:
    """What codebooks see, and the store holds; nothing else is computed."""
    if recipe.textured:
        return texture(patches.pixels, patches.within)
    return features_in(descriptors_of(patches, recipe), recipe)


def features_in(descriptors: np.ndarray, recipe: Recipe) -> np.ndarray:
    if recipe.textured:
        return np.ascontiguousarray(descriptors[:, GABOR_VALUES:])
    if recipe.boundary != "wrap":
        return descriptors
    columns, factors = _rank_50()
    features = descriptors.take(columns, axis=1)
    features *= factors
    return features


def feature_count(recipe: Recipe) -> int:
    if recipe.textured:
        return TEXTURE_VALUES
    return len(_rank_50()[0]) if recipe.boundary == "wrap" else GABOR_VALUES


@cache
def _rank_50() -> tuple[np.ndarray, np.ndarray]:
    """With `wrap`, a stain's 24 means are one number times the filters' gains.

    One mean, scaled to the length of all 24, therefore keeps every distance as it was.
    """
    gains = np.array(plan().gains)
    largest = int(gains.argmax())
    columns = np.r_[largest, FILTERS : 2 * FILTERS]
    factors = np.r_[np.sqrt((gains**2).sum()) / gains[largest], np.ones(FILTERS)]
    return np.r_[columns, columns + 2 * FILTERS], np.tile(factors, 2).astype(np.float32)
