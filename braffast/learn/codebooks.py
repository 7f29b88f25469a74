"""The two levels of codebooks, as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.kernels import TEXTURE_VALUES, project
from braffast.kernels.threads import ordered_map, stop_if_abandoned, thread_count
from braffast.learn.blas import one_blas_thread
from braffast.learn.kmeans import fit_codebook
from braffast.learn.whitening import leading_components, nuisance_whitening
from braffast.model.descriptors import Described
from braffast.model.encoder import CodedSlide, PatchLevel, WindowLevel, require_recipe
from braffast.model.recipe import Recipe, load_recipe
from braffast.model.windows import frequencies_at

# On fields of this many patches, windows count for half of what they do on whole slides.
_HALF_WEIGHT_PATCHES = 400
# Below this many patches a slide, Python's share of the work outweighs what threads gain.
_THREADED_PATCHES = 2000
# With fewer, a class's codewords are its training windows, which no new slide resembles.
_LEAST_WINDOWS_PER_WORD = 16
_OVERRIDES = ("patch_words", "window", "window_stride", "window_words")


class TwoLevelCodebook(TransformerMixin, BaseEstimator):
    """Turn described slides into vectors, by patch codewords and each class's window codewords.

    `X` is a list of what `describe_slide` gives, with the same recipe.

    Parameters
    ----------
    recipe : "default", "paper", a TOML file or a Recipe
    patch_words, window, window_stride, window_words : int, optional
        In place of the recipe's.
    random_state : int or None
    threads : int, optional

    Attributes
    ----------
    recipe_ : Recipe
    patch_level_, window_level_
        Each has its `codebook`. The first ``2 * window_words`` columns of the output belong to
        the window codewords, those of the negative class first.

    Examples
    --------
    >>> slides = [describe_slide(path, recipe="paper") for path in paths]  # doctest: +SKIP
    >>> make_pipeline(TwoLevelCodebook("paper"), RfeSvm()).fit(slides, labels)  # doctest: +SKIP
    """

    def __init__(
        self,
        recipe: Recipe | PathLike = "default",
        *,
        patch_words: int | None = None,
        window: int | None = None,
        window_stride: int | None = None,
        window_words: int | None = None,
        random_state: int | None = 0,
        threads: int | None = None,
    ) -> None:
        self.recipe = recipe
        self.patch_words = patch_words
        self.window = window
        self.window_stride = window_stride
        self.window_words = window_words
        self.random_state = random_state
        self.threads = threads

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags

    def fit(self, X: Sequence[Described], y: ArrayLike) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Sequence[Described], y: ArrayLike = (), **_: Any) -> np.ndarray:
        slides = list(X)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) != 2 or labels.shape != (len(slides),):
            raise BraffastError("y must give each slide one of two classes, and both must occur.")
        return self.fit_patches(slides).fit_windows(slides, self.code(slides), labels)

    def transform(self, X: Sequence[Described]) -> np.ndarray:
        check_is_fitted(self, "window_level_")
        return self.vectors(self.code(list(X)))

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        check_is_fitted(self, "window_level_")
        names = [f"window{word}" for word in range(2 * self.recipe_.window_words)]
        names += [f"pooled{value}" for value in range(2 * TEXTURE_VALUES * self.recipe_.textured)]
        return np.array(names, object)

    @one_blas_thread()
    def fit_patches(self, slides: Sequence[Described]) -> Self:
        """Fit the first level, which sees no label."""
        given = {key: getattr(self, key) for key in _OVERRIDES if getattr(self, key) is not None}
        self.recipe_ = recipe = load_recipe(self.recipe).changed(**given)
        self._check(slides)
        random = np.random.default_rng(self.random_state)
        picks = _pick(
            [slide.count for slide in slides], recipe.patches_per_slide, recipe.most_patches, random
        )
        points = np.concatenate(
            [slide.features_at(rows) for slide, rows in zip(slides, picks, strict=True)]
        )
        projection = None
        if recipe.textured:
            values = points.astype(np.float64)
            shifts = np.array([slide.shifts[:, :TEXTURE_VALUES] for slide in slides])
            whitening = nuisance_whitening(values, shifts, recipe.nuisance)
            projection = leading_components(values, whitening, recipe.components).astype(
                np.float32, order="C"
            )
            points = project(points, projection)
        codebook = self._kmeans(points, picks, recipe.patch_words, random)
        self.patch_level_ = PatchLevel(recipe, codebook, projection)
        return self

    def code(self, slides: Sequence[Described]) -> list[CodedSlide]:
        """Apply the first level."""
        self._check(slides)
        large = sum(slide.count for slide in slides) > _THREADED_PATCHES * len(slides)
        return list(
            ordered_map(self.patch_level_.code, slides, thread_count(self.threads) if large else 1)
        )

    @one_blas_thread()
    def fit_windows(
        self, slides: Sequence[Described], coded: Sequence[CodedSlide], labels: np.ndarray
    ) -> np.ndarray:
        """Fit the second level on labels of 0 and 1, and give the slides' vectors."""
        recipe, random = self.recipe_, np.random.default_rng(self.random_state)
        codebooks = [
            self._class_codebook(list(compress(coded, labels == label)), random) for label in (0, 1)
        ]
        self.window_level_ = WindowLevel(recipe, np.concatenate(codebooks))
        frequencies = self._frequencies(coded)
        if recipe.textured:
            pooled = np.array([slide.pooled for slide in slides])
            whitening = nuisance_whitening(
                pooled, np.array([slide.shifts for slide in slides]), recipe.nuisance
            )
            whitening /= np.sqrt((pooled @ whitening).var(0).sum() + 1e-12)
            # A field with a window or two says nothing of arrangement; it would only add noise.
            size = np.median([slide.count for slide in slides]) ** 2
            variance = recipe.window_weight * size / (size + _HALF_WEIGHT_PATCHES**2)
            weight = float(np.sqrt(variance / (np.sqrt(frequencies).var(0).sum() + 1e-3)))
            self.window_level_ = replace(
                self.window_level_,
                weight=weight,
                centre=pooled.mean(0),
                whitening=np.ascontiguousarray(whitening),
            )
        return self.vectors(coded, frequencies)

    def vectors(
        self, coded: Sequence[CodedSlide], frequencies: np.ndarray | None = None
    ) -> np.ndarray:
        """Apply the second level."""
        rows = zip(
            self._frequencies(coded) if frequencies is None else frequencies, coded, strict=True
        )
        return np.array([self.window_level_.vector(row, slide.pooled) for row, slide in rows])

    def _frequencies(self, coded: Sequence[CodedSlide]) -> np.ndarray:
        return np.array(
            list(ordered_map(lambda slide: self.window_level_.code(slide)[1], coded, 1))
        )

    def _class_codebook(
        self, coded: Sequence[CodedSlide], random: np.random.Generator
    ) -> np.ndarray:
        recipe = self.recipe_
        counts = [int(np.count_nonzero(slide.windows)) for slide in coded]
        picks = _pick(counts, recipe.windows_per_slide, recipe.most_windows, random)
        points = np.empty((sum(map(len, picks)), recipe.patch_words), np.float32)
        parts = np.split(points, np.cumsum([len(rows) for rows in picks])[:-1])
        for slide, rows, part in zip(coded, picks, parts, strict=True):
            stop_if_abandoned()
            part[:] = frequencies_at(slide.patch_codes, np.flatnonzero(slide.windows)[rows], recipe)
        words = min(recipe.window_words, max(len(points) // _LEAST_WINDOWS_PER_WORD, 1))
        # The places left over hold repeats, which no window ever takes.
        return np.resize(
            self._kmeans(points, picks, words, random), (recipe.window_words, recipe.patch_words)
        )

    def _kmeans(
        self, points: np.ndarray, picks: list[np.ndarray], words: int, random: np.random.Generator
    ) -> np.ndarray:
        sizes = np.array([len(rows) for rows in picks])
        weights = np.repeat(1 / sizes, sizes)  # every slide counts the same
        return fit_codebook(
            points, weights, words, self.recipe_.kmeans_steps, random, thread_count(self.threads)
        )

    def _check(self, slides: Sequence[Described]) -> None:
        if not slides or not all(hasattr(slide, "each_features") for slide in slides):
            raise BraffastError("X must be a list of slides as `describe_slide` gives them.")
        for slide in slides:
            require_recipe(slide, self.recipe_)


def _pick(
    counts: Sequence[int], each: int, most: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Up to `each` random rows of every slide, and not many more than `most` in all."""
    share = min(each, -(-most // len(counts)))
    return [
        np.sort(random.choice(count, share, replace=False)) if count > share else np.arange(count)
        for count in counts
    ]
