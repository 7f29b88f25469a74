"""The method "codebooks": patch codes, window codes, and an RBF SVM on their frequencies."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from braffast.arrays import array
from braffast.errors import BraffastError
from braffast.features.collector import Layout
from braffast.features.texture import Texture
from braffast.kernels import assign, project, window_frequencies
from braffast.model.codebooks.version1 import PooledTexture
from braffast.model.file import LARGEST
from braffast.model.prediction import DROPPED, ScoredWindows, WindowMap, empty_codes
from braffast.model.recipe import Recipe

_WINDOWS_AT_ONCE = 2048


@dataclass(frozen=True, kw_only=True, eq=False)
class Svm:
    """A fitted RBF support vector machine, on some standardised features."""

    selected: np.ndarray = array("i8", "selected")
    centre: np.ndarray = array("f8", "selected")
    scale: np.ndarray = array("f8", "selected")
    support: np.ndarray = array("f8", "support", "selected")
    dual: np.ndarray = array("f8", "support")
    intercept: float
    gamma: float

    def __post_init__(self) -> None:
        if self.gamma <= 0 or self.scale.min() < LARGEST**-2 or not len(self.dual):
            raise ValueError("its classifier is not a valid one")

    def kernel_values(self, vector: np.ndarray) -> np.ndarray:
        """For each support vector: 1 at it, and near 0 far from it."""
        offsets = self._offsets(vector)
        return np.exp(-self.gamma * np.einsum("ij,ij->i", offsets, offsets))

    def margin(self, vector: np.ndarray) -> float:
        return float((self.dual * self.kernel_values(vector)).sum() + self.intercept)

    def gradient(self, vector: np.ndarray) -> np.ndarray:
        """The margin's slope along each feature."""
        pulls, slopes = self.dual * self.kernel_values(vector), np.zeros(len(vector))
        # einsum, since BLAS would start threads and reserve buffers for next to nothing.
        slopes[self.selected] = np.einsum("i,ij->j", pulls, self._offsets(vector)) / self.scale
        return 2 * self.gamma * slopes

    def _offsets(self, vector: np.ndarray) -> np.ndarray:
        return self.support - (vector[self.selected] - self.centre) / self.scale


@dataclass(frozen=True, kw_only=True, eq=False)
class CodebookScorer:
    """The window codebook holds the negative class's codewords, then the positive's."""

    patch_codebook: np.ndarray = array("f4", "patch words", "patch values")
    window_codebook: np.ndarray = array("f4", "window words", "patch words")
    codeword_signs: np.ndarray = array("i1", "window words")
    svm: Svm
    pooled: PooledTexture | None = None

    def __post_init__(self) -> None:
        features = len(self.window_codebook) + (len(self.pooled.centre) if self.pooled else 0)
        if not 0 <= self.svm.selected.min() <= self.svm.selected.max() < features:
            raise ValueError("it selects features that do not exist")

    def window_distances(self, windows: WindowMap, recipe: Recipe) -> np.ndarray:
        """Each window's distance to its codeword; infinite where it was dropped."""
        distances = np.full(windows.codes.shape, np.inf, np.float32)
        kept = windows.codes != DROPPED
        for places, points in each_frequencies(windows.patch_codes, kept, recipe):
            nearest = self.window_codebook[windows.codes.reshape(-1)[places]]
            distances.reshape(-1)[places] = np.linalg.norm(points - nearest, axis=1)
        return distances


class CodebookTally:
    """Takes one slide's rows in any order, and keeps a code for each patch."""

    def __init__(self, scorer: CodebookScorer, recipe: Recipe, layout: Layout) -> None:
        require_window(layout, recipe)
        self._scorer, self._recipe, self._layout = scorer, recipe, layout
        self._codes = empty_codes(layout.causes.shape, recipe.patch_words)
        self._sums, self._lock = np.zeros((), np.int64), threading.Lock()

    def add(self, positions: np.ndarray, values: np.ndarray, patches: np.ndarray) -> None:
        if pooled := self._scorer.pooled:
            sums, values = Texture.sums(values), project(values, pooled.projection)
            with self._lock:
                self._sums = self._sums + sums
        self._codes[tuple(positions.T)] = assign(values, self._scorer.patch_codebook, 1)

    def finish(self) -> ScoredWindows:
        """The SVM sees only whole slides, so a window's score is its codeword's first-order share.

        That is the margin, plus how far more of that codeword would move it. These shifts have a
        mean of 0 over the slide.
        """
        scorer, recipe, kept = self._scorer, self._recipe, self._codes != DROPPED
        windows = kept_windows(kept, recipe)
        codes, frequencies = code_windows(self._codes, windows, scorer.window_codebook, recipe)
        vector, stretch, reason = frequencies, np.ones(len(frequencies)), ""
        if scorer.pooled:
            pooled = Texture.mean_and_deviation(self._sums, patches := int(kept.sum()))
            vector, stretch = scorer.pooled.vector(frequencies, pooled)
            reason = scorer.pooled.reason(pooled, patches, scorer.svm.kernel_values(vector))
        slopes = scorer.svm.gradient(vector)[: len(stretch)] * stretch
        scores = (scorer.svm.margin(vector) + slopes - (slopes * frequencies).sum())[codes[windows]]
        size, stride = recipe.window, recipe.window_stride
        return ScoredWindows(
            windows=WindowMap(codes, size, stride, self._layout.scale, self._codes),
            scores=scores[:, None],
            weights=np.ones((len(scores), 1)),
            causes=np.zeros(len(scores), np.int8),
            reason=reason,
        )


def kept_windows(kept_patches: np.ndarray, recipe: Recipe) -> np.ndarray:
    """The grid of windows, true where at least half of a window is in the region."""
    size, stride = recipe.window, recipe.window_stride
    rows, columns = kept_patches.shape
    lefts = np.arange(0, columns, stride)
    rights = np.minimum(lefts + size, columns)
    counts = np.empty((-(-rows // stride), len(lefts)), np.min_scalar_type(size * size))
    running = np.zeros(columns + 1, np.int64)
    for row, top in enumerate(range(0, rows, stride)):
        np.cumsum(kept_patches[top : top + size].sum(0), out=running[1:])
        counts[row] = running[rights] - running[lefts]
    enough = (size * size + 1) // 2
    return counts >= (np.clip(counts.max(initial=0), 1, enough) if recipe.small_fields else enough)


def require_window(layout: Layout, recipe: Recipe) -> None:
    """Refuse a region that is too small for the recipe's windows, even with its artefacts."""
    if recipe.method == "codebooks" and not kept_windows(layout.causes >= 0, recipe).any():
        raise BraffastError(
            f"{layout.name}: its region fills no window of {recipe.window} × {recipe.window} "
            f"patches by half, which the recipe '{recipe.name}' needs; windows lie on a grid from "
            "the slide's corner. For small regions, train with the recipe 'default'."
        )


def frequencies_at(patch_codes: np.ndarray, places: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Patch-code frequencies of the windows at `places`, rising flat indices into their grid."""
    across = -(-patch_codes.shape[1] // recipe.window_stride)
    corners = np.stack(np.divmod(places, across), axis=1) * recipe.window_stride
    top, last = corners[0, 0], corners[-1, 0]
    band = patch_codes[top : last + recipe.window].astype(np.int16)
    frequencies = window_frequencies(band, corners - [top, 0], recipe.window, recipe.patch_words)
    # Roots make the distance Hellinger's, under which rare codes count too.
    return np.sqrt(frequencies, out=frequencies) if recipe.hellinger else frequencies


def each_frequencies(
    patch_codes: np.ndarray, kept: np.ndarray, recipe: Recipe
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The places and frequencies of all kept windows, a bounded number at a time."""
    flat = kept.reshape(-1)
    for start in range(0, flat.size, _WINDOWS_AT_ONCE):
        places = start + np.flatnonzero(flat[start : start + _WINDOWS_AT_ONCE])
        if len(places):
            yield places, frequencies_at(patch_codes, places, recipe)


def code_windows(
    patch_codes: np.ndarray, kept: np.ndarray, codebook: np.ndarray, recipe: Recipe
) -> tuple[np.ndarray, np.ndarray]:
    """The grid of window codes, and the frequency of each codeword."""
    codes, counts = np.full(kept.shape, DROPPED, np.int16), np.zeros(len(codebook))
    for places, frequencies in each_frequencies(patch_codes, kept, recipe):
        codes.reshape(-1)[places] = nearest = assign(frequencies, codebook, 1)
        counts += np.bincount(nearest, minlength=len(codebook))
    return codes, counts / max(counts.sum(), 1)
