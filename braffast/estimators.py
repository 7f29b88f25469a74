"""The steps of training as scikit-learn estimators. Public as ``braffast.estimators``."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from braffast.errors import BraffastError
from braffast.features.collector import Described, each_rows
from braffast.files import PathLike
from braffast.kernels.threads import thread_count
from braffast.model.describe import SlideDescriptors
from braffast.model.model import require_recipe
from braffast.model.origin import Origin
from braffast.model.prediction import Call
from braffast.model.recipe import Recipe, load_recipe
from braffast.model.target import Target
from braffast.training.blas import one_blas_thread
from braffast.training.codebooks import (
    code_patches,
    fit_patch_codebook,
    fit_window_codebook,
    frequencies_of,
)
from braffast.training.fitting import Training, fit_model
from braffast.training.folds import patient_numbers
from braffast.training.svm import RfeSvm
from braffast.training.windows.sampling import augmentation_offsets, sample_windows
from braffast.training.windows.space import fit_space

__all__ = ["RfeSvm", "SlideClassifier", "TwoLevelCodebook"]

_OVERRIDES = ("patch_words", "window", "window_stride", "window_words")


class _OnSlides(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags


class SlideClassifier(ClassifierMixin, _OnSlides):
    """All of `train` as one classifier. `X` is a list of what `describe_slide` gives.

    Parameters
    ----------
    recipe : "default", "texture", "paper", a TOML file or a Recipe
    random_state : int
    threads : int, optional

    Attributes
    ----------
    classes_ : array
    model_ : Model

    Examples
    --------
    >>> cohort = bf.read_cohort("cohort.csv")
    >>> slides = [bf.describe_slide(path) for path in cohort.slides]
    >>> SlideClassifier().fit(slides, cohort.labels).predict_proba(slides[:3]).shape
    (3, 2)
    """

    def __init__(
        self,
        recipe: Recipe | PathLike = "default",
        *,
        random_state: int = 0,
        threads: int | None = None,
    ) -> None:
        self.recipe = recipe
        self.random_state = random_state
        self.threads = threads

    def fit(self, X: Sequence[Described], y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` gives each slide's patient; by default each slide is one."""
        recipe = load_recipe(self.recipe)
        slides = _checked(X, recipe)
        self.classes_, labels = _labels(y, len(slides), several=recipe.method == "windows")
        kind: Any = "binary" if len(self.classes_) == 2 else "classes"
        origin = Origin(
            outlined=False,
            outline_classes=(),
            synthetic=False,
            seed=self.random_state,
            slide_count=len(slides),
            salt="",
            slides=np.empty(0, "<u8"),
        )
        training = Training(
            slides=slides,
            targets=(Target("y", kind, tuple(map(str, self.classes_))),),
            truths=(labels.astype(float),),
            patients=patient_numbers(np.arange(len(slides)) if groups is None else groups),
            recipe=recipe,
            seed=self.random_state,
            sensitivity=None,
            origin=origin,
        )
        self.model_ = fit_model(training, thread_count(self.threads))
        return self

    def decision_function(self, X: Sequence[Described]) -> np.ndarray:
        """The slides' scores, less their classes' thresholds. No usable window scores 0."""
        margins = np.array([np.subtract(c.scores, c.thresholds) for c in self._calls(X)])
        return margins[:, 0] if len(self.classes_) == 2 else margins

    def predict_proba(self, X: Sequence[Described]) -> np.ndarray:
        return np.array([call.probabilities for call in self._calls(X)])

    def predict(self, X: Sequence[Described]) -> np.ndarray:
        margins = self.decision_function(X)
        return self.classes_[(margins > 0).astype(int) if margins.ndim == 1 else margins.argmax(1)]

    def _calls(self, X: Sequence[Described]) -> list[Call]:
        check_is_fitted(self, "model_")
        slides = _checked(X, self.model_.recipe)
        found = [self.model_.predict_stored(slide).without_windows() for slide in slides]
        # scikit-learn has no way to give no answer.
        if count := sum(each.lacks_tumour for each in found):
            message = (
                f"No tumour was found in {count} of {len(found)} slides. They get a score of 0, "
                "and their class means nothing."
            )
            warnings.warn(message, stacklevel=3)
        return [self.model_.heads[0].call(np.nan_to_num(each.scores)) for each in found]


class TwoLevelCodebook(TransformerMixin, _OnSlides):
    """Turn described slides into vectors. `X` is a list of what `describe_slide` gives.

    With `paper`, a vector holds the frequency of each class's window codewords, the negative
    class's first. With `default`, it is the mean of the windows' whitened values, and then of
    their kernel to each codeword.

    Parameters
    ----------
    recipe : "default", "texture", "paper", a TOML file or a Recipe
    patch_words, window, window_stride, window_words : int, optional
        In place of the recipe's.
    random_state : int or None
    threads : int, optional

    Attributes
    ----------
    recipe_ : Recipe

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> cohort = bf.read_cohort("cohort.csv")
    >>> slides = [bf.describe_slide(path) for path in cohort.slides]
    >>> make_pipeline(TwoLevelCodebook(), RfeSvm()).fit(slides, cohort.labels).classes_
    array([0, 1])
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

    @one_blas_thread()
    def fit(self, X: Sequence[Described], y: ArrayLike) -> Self:
        given = {key: getattr(self, key) for key in _OVERRIDES if getattr(self, key) is not None}
        self.recipe_ = recipe = load_recipe(self.recipe).changed(**given)
        slides, seed, threads = _checked(X, recipe), self.random_state, thread_count(self.threads)
        labels = _labels(y, len(slides), several=False)[1]
        if recipe.method == "windows":
            windows, offsets = sample_windows(slides, recipe, seed), augmentation_offsets(slides)
            descriptor, patients = recipe.extraction.descriptor, np.arange(len(slides))
            self.space_ = fit_space(windows, offsets, patients, descriptor, recipe, seed, threads)
        else:
            self.patch_codebook_ = fit_patch_codebook(slides, recipe, seed, threads)
            coded = code_patches(slides, self.patch_codebook_, recipe, threads)
            self.window_codebook_ = fit_window_codebook(coded, labels, recipe, seed, threads)
        return self

    def transform(self, X: Sequence[Described]) -> np.ndarray:
        check_is_fitted(self, "recipe_")
        slides, recipe = _checked(X, self.recipe_), self.recipe_
        if recipe.method == "windows":
            return np.array([self._mean_features(slide) for slide in slides])
        coded = code_patches(slides, self.patch_codebook_, recipe, thread_count(self.threads))
        return frequencies_of(coded, self.window_codebook_, recipe)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        check_is_fitted(self, "recipe_")
        words, components = 2 * self.recipe_.window_words, 0
        if self.recipe_.method == "windows":
            words, components = self.space_.codewords.shape
        names = [f"component{index}" for index in range(components)]
        return np.array(names + [f"window{word}" for word in range(words)], object)

    def _mean_features(self, slide: Described) -> np.ndarray:
        total, patches = np.zeros(sum(self.space_.codewords.shape)), 0
        for _, values, counts in each_rows(slide):
            total += np.einsum("i,ij->j", counts, self.space_.embed(values, np.ones(1)).features)
            patches += int(counts.sum())
        return total / max(patches, 1)


def _checked(X: Sequence[Described], recipe: Recipe) -> list[Described]:
    slides = list(X)
    if not slides or not all(hasattr(slide, "each_features") for slide in slides):
        raise BraffastError("X must be a list of slides as `describe_slide` gives them.")
    slides = [
        slide.regrouped(recipe.window) if isinstance(slide, SlideDescriptors) else slide
        for slide in slides
    ]
    for slide in slides:
        require_recipe(slide, recipe)
    return slides


def _labels(y: ArrayLike, count: int, *, several: bool) -> tuple[np.ndarray, np.ndarray]:
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2 or (len(classes) > 2 and not several) or labels.shape != (count,):
        raise BraffastError("y must give each slide one of two classes, and both must occur.")
    return classes, labels
