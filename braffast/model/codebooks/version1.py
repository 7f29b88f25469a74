"""Opening models of format version 1, and the parts of them that training no longer makes."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from braffast.arrays import array
from braffast.features.texture import SHAPE_VALUES, traits
from braffast.model.recipe import load_recipe

# Below this, a score is little more than the classifier's intercept.
_LEAST_KERNEL_VALUE = 0.01
_RENAMED = {
    "slope": "heads.0.slope",
    "threshold": "heads.0.threshold",
    "origin.label_column": "heads.0.target.name",
    "codeword_signs": "codebooks.codeword_signs",
    "patch_level.codebook": "codebooks.patch_codebook",
    "window_level.codebook": "codebooks.window_codebook",
}
_RENAMED_IF_POOLED = {
    "patch_level.projection": "codebooks.pooled.projection",
    "window_level.weight": "codebooks.pooled.weight",
    "window_level.centre": "codebooks.pooled.centre",
    "window_level.whitening": "codebooks.pooled.whitening",
    "familiarity.centre": "codebooks.pooled.shape_centre",
    "familiarity.whitening": "codebooks.pooled.shape_whitening",
}


@dataclass(frozen=True, kw_only=True, eq=False)
class PooledTexture:
    """Version 1's `default` also gave its SVM the mean and deviation of all a slide's patches."""

    projection: np.ndarray = array("f4", "descriptor values", "patch values")
    weight: float
    centre: np.ndarray = array("f8", "pooled values")
    whitening: np.ndarray = array("f8", "pooled values", "pooled values")
    # Its limits on a whole slide.
    least_patches: float
    least_contrast: float
    most_brownness: float
    most_smoothness: float
    most_distance: float
    usual_patches: float
    sampling_noise: float  # the part of most_distance² that is due to having only usual_patches
    shape_centre: np.ndarray = array("f8", "shape values")
    shape_whitening: np.ndarray = array("f8", "shape values", "shape values")

    def __post_init__(self) -> None:
        if self.sampling_noise < 0:
            raise ValueError("a variance is negative")
        if (len(self.centre), len(self.shape_centre)) != (2 * len(self.projection), SHAPE_VALUES):
            raise ValueError("its pooled values have the wrong shape")

    def vector(self, frequencies: np.ndarray, pooled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the SVM sees, and the slope of its first part along each frequency."""
        whitened, roots = (
            np.einsum("i,ij->j", pooled - self.centre, self.whitening),
            frequencies**0.5,
        )
        return np.r_[self.weight * roots, whitened], self.weight / 2 / np.where(roots, roots, 1)

    def reason(self, pooled: np.ndarray, patches: int, kernel_values: np.ndarray) -> str:
        """Why the slide is unlike the training slides, or ""."""
        found = traits(pooled)
        offset = np.einsum(
            "i,ij->j", pooled[:SHAPE_VALUES] - self.shape_centre, self.shape_whitening
        )
        # The means of a smaller slide stray further by chance alone.
        allowed = self.most_distance**2 + self.sampling_noise * max(
            self.usual_patches / patches - 1, 0
        )
        if patches < self.least_patches:
            return "too little tissue: far less than in any training slide"
        if found.contrast < self.least_contrast:
            return "almost no textured tissue: it may be glass, faded or out of focus"
        if found.brownness > self.most_brownness:
            return "colours unlike the training slides: it may be another stain or scanner"
        if found.smoothness > self.most_smoothness:
            return (
                "smoother than the training slides: it may be blurred, or have a wrong resolution"
            )
        if (offset**2).sum() > allowed:
            return "texture unlike the training slides: check the tissue and the resolution"
        if kernel_values.max() < _LEAST_KERNEL_VALUE:
            return "far from every training slide, so that the score says nothing"
        return ""


def upgrade(old: dict[str, Any]) -> dict[str, Any]:
    """Give a version 1 model's values under the names of version 2."""
    recipe = {key: value for key, value in old["recipe"].items() if key != "window_weight"}
    pooled = recipe["descriptor"] == "texture"
    recipe = asdict(load_recipe("paper")) | recipe
    recipe |= {"quality": False, "hellinger": pooled, "standardise": not pooled}
    if recipe["name"] == "default":
        recipe["name"] = "default of 0.1"
    new = {f"recipe.{key}": value for key, value in recipe.items() if value is not None}
    for name, value in old.items():
        name = (_RENAMED | (_RENAMED_IF_POOLED if pooled else {})).get(name, name)
        new[name.replace("svm.", "codebooks.svm.").replace("familiarity.", "codebooks.pooled.")] = (
            value
        )
    return new | {
        "heads.0.target.kind": "binary",
        "heads.0.target.classes": [old["origin.negative"], old["origin.positive"]],
        "heads.0.intercepts": [old["intercept"]],
        "heads.0.counts": [],
        "heads.0.accuracy": {},
        "origin.pen": False,
        "origin.date": "",
        "origin.version": "0.1.0",
        "origin.slide_count": len(old["origin.slides"]),
        "origin.adaptations": [],
    }
