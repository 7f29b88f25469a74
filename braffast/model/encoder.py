"""The two codebooks: from a slide's patches to its vector."""

from dataclasses import dataclass

import numpy as np

from braffast.errors import BraffastError
from braffast.kernels import assign, project
from braffast.model.descriptors import Described
from braffast.model.recipe import Recipe
from braffast.model.windows import code_windows, empty_codes, kept_windows


def require_recipe(slide: Described, recipe: Recipe) -> None:
    if slide.recipe.descriptor_settings != recipe.descriptor_settings:
        raise BraffastError(
            f"{slide.layout.name} was described by '{slide.recipe.name}', whose descriptors are "
            f"not those of '{recipe.name}'. Use one recipe for both."
        )


@dataclass(frozen=True)
class CodedSlide:
    """A slide after the first level, which has seen no label."""

    patch_codes: np.ndarray
    windows: np.ndarray  # true where a window is kept
    patches: int
    pooled: np.ndarray | None


@dataclass(frozen=True)
class PatchLevel:
    recipe: Recipe
    codebook: np.ndarray
    projection: np.ndarray | None = None

    def codes(self, features: np.ndarray) -> np.ndarray:
        points = features if self.projection is None else project(features, self.projection)
        return assign(points, self.codebook, 1)

    def code(self, slide: Described) -> CodedSlide:
        require_recipe(slide, self.recipe)
        layout = slide.layout
        windows = kept_windows(layout.kept, self.recipe, layout.name)
        grid = empty_codes(layout.kept.shape, self.recipe.patch_words)
        grid[layout.kept] = np.concatenate([self.codes(each) for each in slide.each_features()])
        return CodedSlide(
            grid, windows, slide.count, slide.pooled if self.recipe.textured else None
        )


@dataclass(frozen=True)
class WindowLevel:
    """The negative class's codewords, then the positive's; and how pooled values join them."""

    recipe: Recipe
    codebook: np.ndarray
    weight: float = 1.0
    centre: np.ndarray | None = None
    whitening: np.ndarray | None = None

    def code(self, slide: CodedSlide) -> tuple[np.ndarray, np.ndarray]:
        """The grid of window codes, and each codeword's frequency."""
        return code_windows(slide.patch_codes, slide.windows, self.codebook, self.recipe)

    def vector(self, frequencies: np.ndarray, pooled: np.ndarray | None) -> np.ndarray:
        if pooled is None or self.centre is None or self.whitening is None:
            return frequencies
        # einsum, since BLAS would start threads and reserve buffers for next to nothing.
        whitened = np.einsum("i,ij->j", pooled - self.centre, self.whitening)
        return np.concatenate([self.weight * np.sqrt(frequencies), whitened])
