"""From described slides to a model."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from braffast.kernels.threads import ordered_map
from braffast.learn.blas import one_blas_thread
from braffast.learn.calibration import fit_sigmoid, screening_threshold
from braffast.learn.codebooks import TwoLevelCodebook
from braffast.learn.familiarity import fit_familiarity
from braffast.learn.folds import inner_folds, patient_numbers
from braffast.learn.svm import RfeSvm
from braffast.model.descriptors import Described
from braffast.model.model import Model
from braffast.model.origin import Origin
from braffast.model.recipe import Recipe
from braffast.progress import tracked

# Each fit holds its own sample of windows, so further threads go to k-means instead.
_MOST_FITS_AT_ONCE = 3


@dataclass(frozen=True)
class Training:
    """All that a model is fitted from. It is small enough to send to a cluster."""

    slides: Sequence[Described]
    labels: np.ndarray
    patients: np.ndarray
    recipe: Recipe
    seed: int
    sensitivity: float | None
    origin: Origin

    def subset(self, chosen: np.ndarray) -> Self:
        return replace(
            self,
            slides=list(compress(self.slides, chosen)),
            labels=self.labels[chosen],
            patients=patient_numbers(self.patients[chosen]),
        )


@one_blas_thread()
def fit_model(
    training: Training, threads: int, *, calibrated: bool = True, progress: bool = False
) -> Model:
    """Fit every step. Unless `calibrated`, the model's scores are all that is meaningful."""
    slides, labels, recipe = training.slides, training.labels, training.recipe
    first_level = TwoLevelCodebook(recipe, random_state=training.seed, threads=threads)
    coded = first_level.fit_patches(slides).code(slides)
    # The class codebooks and the feature ranking see labels, so calibration fits them anew.
    parts = [np.ones(len(labels), bool)]
    if calibrated:
        fold = inner_folds(labels, training.patients, recipe.inner_folds, training.seed)
        parts += [fold != each for each in np.unique(fold)]
    at_once = min(threads, len(parts), _MOST_FITS_AT_ONCE)
    held_out = np.zeros(len(labels))

    def fit_part(known: np.ndarray) -> tuple[TwoLevelCodebook, RfeSvm, np.ndarray]:
        part, codebook = (
            training.subset(known),
            copy(first_level).set_params(threads=threads // at_once),
        )
        vectors = codebook.fit_windows(part.slides, list(compress(coded, known)), part.labels)
        classifier = RfeSvm.from_recipe(recipe, training.seed).fit(
            vectors, part.labels, part.patients
        )
        if not known.all():
            unseen = codebook.vectors(list(compress(coded, ~known)))
            held_out[~known] = classifier.decision_function(unseen)
        return codebook, classifier, vectors

    fits = tracked(ordered_map(fit_part, parts, at_once), len(parts), "Fitting", "fit", progress)
    codebook, classifier, vectors = list(fits)[0]  # noqa: RUF015 (the rest fill held_out)
    slope, intercept = fit_sigmoid(held_out, labels) if calibrated else (0.0, 0.0)
    threshold, familiarity = 0.0, None
    if calibrated and training.sensitivity is not None:
        threshold = screening_threshold(held_out, labels, training.sensitivity)
    if recipe.textured:
        familiarity = fit_familiarity(
            np.array([slide.pooled for slide in slides]),
            np.array([slide.shifts for slide in slides]),
            np.array([slide.count for slide in slides]),
            training.patients,
            float(np.median([slide.scan_mpp for slide in slides])) / recipe.mpp,
        )
    return Model(
        recipe,
        codebook.patch_level_,
        codebook.window_level_,
        classifier.svm_,
        _codeword_signs(vectors, labels, classifier.selected_, recipe),
        slope,
        intercept,
        threshold,
        familiarity,
        training.origin,
    )


def _codeword_signs(
    vectors: np.ndarray, labels: np.ndarray, selected: np.ndarray, recipe: Recipe
) -> np.ndarray:
    """The sign of a univariable logistic slope is that of the difference of the class means."""
    words = 2 * recipe.window_words
    frequencies = vectors[:, :words] ** 2 if recipe.textured else vectors
    signs = np.sign(frequencies[labels == 1].mean(0) - frequencies[labels == 0].mean(0))
    return (signs * np.isin(np.arange(words), selected)).astype(np.int8)
