"""Fitting the paper's method: patch codewords, each class's window codewords, and the SVM."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from braffast.errors import BraffastError
from braffast.features.collector import Described, each_rows
from braffast.kernels import assign
from braffast.kernels.threads import ordered_map, stop_if_abandoned
from braffast.model.codebooks.scorer import (
    CodebookScorer,
    code_windows,
    frequencies_at,
    kept_windows,
    require_window,
)
from braffast.model.prediction import empty_codes
from braffast.model.recipe import Recipe
from braffast.progress import tracked
from braffast.training.kmeans import fit_codebook
from braffast.training.svm import RfeSvm
from braffast.training.windows.sampling import pick_rows

# Below this many patches a slide, Python's share of the work outweighs what threads gain.
_THREADED_PATCHES = 2000
# With fewer, a class's codewords are its training windows, which no new slide resembles.
_LEAST_WINDOWS_PER_WORD = 16
# Each fit holds its own sample of windows, so further threads go to k-means instead.
_MOST_FITS_AT_ONCE = 3


class CodedSlide(NamedTuple):
    """A slide after the first level, which has seen no label."""

    patch_codes: np.ndarray
    windows: np.ndarray  # true where a window is kept


def fit_codebooks(
    slides: Sequence[Described],
    labels: np.ndarray,
    patients: np.ndarray,
    fold: np.ndarray | None,
    recipe: Recipe,
    seed: int,
    threads: int,
    progress: bool,
) -> tuple[CodebookScorer, np.ndarray]:
    """Give the scorer, and each slide's score when its `fold` is held out, or NaN."""
    patch_codebook = fit_patch_codebook(slides, recipe, seed, threads)
    coded = code_patches(slides, patch_codebook, recipe, threads)
    usable = np.array([slide.windows.any() for slide in coded])
    # The class codebooks and the feature ranking see labels, so each fold fits them anew.
    parts = [
        usable,
        *(usable & (fold != each) for each in ([] if fold is None else np.unique(fold))),
    ]
    at_once, held_out = min(threads, len(parts), _MOST_FITS_AT_ONCE), np.full(len(labels), np.nan)

    def fit_part(known: np.ndarray) -> CodebookScorer:
        ours, theirs = list(compress(coded, known)), list(compress(coded, usable & ~known))
        codebook = fit_window_codebook(ours, labels[known], recipe, seed, threads // at_once)
        vectors = frequencies_of(ours, codebook, recipe)
        classifier = RfeSvm.from_recipe(recipe, seed).fit(vectors, labels[known], patients[known])
        if theirs:
            unseen = frequencies_of(theirs, codebook, recipe)
            held_out[usable & ~known] = classifier.decision_function(unseen)
        # The sign of a univariable logistic slope is that of the difference of the class means.
        signs = np.sign(vectors[labels[known] == 1].mean(0) - vectors[labels[known] == 0].mean(0))
        signs *= np.isin(np.arange(len(signs)), classifier.selected_)
        return CodebookScorer(
            patch_codebook=patch_codebook,
            window_codebook=codebook,
            codeword_signs=signs.astype(np.int8),
            svm=classifier.svm_,
        )

    fits = tracked(ordered_map(fit_part, parts, at_once), len(parts), "Fitting", "fit", progress)
    return list(fits)[0], held_out  # noqa: RUF015 (the rest fill held_out)


def fit_patch_codebook(
    slides: Sequence[Described], recipe: Recipe, seed: int | None, threads: int
) -> np.ndarray:
    random, counts = np.random.default_rng(seed), [slide.row_count for slide in slides]
    picks = pick_rows(counts, recipe.patches_per_slide, recipe.most_patches, random)
    points = np.concatenate(
        [slide.features_at(rows) for slide, rows in zip(slides, picks, strict=True)]
    )
    return _kmeans(points, picks, recipe.patch_words, recipe, random, threads)


def code_patches(
    slides: Sequence[Described], codebook: np.ndarray, recipe: Recipe, threads: int
) -> list[CodedSlide]:
    def code(slide: Described) -> CodedSlide:
        require_window(layout := slide.layout, recipe)
        codes = empty_codes(layout.causes.shape, len(codebook))
        for positions, values, _ in each_rows(slide):
            codes[tuple(positions.T)] = assign(values, codebook, 1)
        return CodedSlide(codes, kept_windows(layout.kept, recipe))

    large = sum(slide.row_count for slide in slides) > _THREADED_PATCHES * len(slides)
    return list(ordered_map(code, slides, threads if large else 1))


def fit_window_codebook(
    coded: Sequence[CodedSlide], labels: np.ndarray, recipe: Recipe, seed: int | None, threads: int
) -> np.ndarray:
    """The codewords of the class 0, then those of the class 1."""
    random, codebooks = np.random.default_rng(seed), []
    for label in (0, 1):
        ours = [slide for slide in compress(coded, labels == label) if slide.windows.any()]
        if not ours:
            raise BraffastError(
                "Too few slides of one class have a window of usable tissue. Check that they are "
                "in focus and have the right resolution, or add slides."
            )
        counts = [int(np.count_nonzero(slide.windows)) for slide in ours]
        picks = pick_rows(counts, recipe.windows_per_slide, recipe.most_windows, random)
        points = np.empty((sum(map(len, picks)), recipe.patch_words), np.float32)
        parts = np.split(points, np.cumsum([len(rows) for rows in picks])[:-1])
        for slide, rows, part in zip(ours, picks, parts, strict=True):
            stop_if_abandoned()
            part[:] = frequencies_at(slide.patch_codes, np.flatnonzero(slide.windows)[rows], recipe)
        words = min(recipe.window_words, max(len(points) // _LEAST_WINDOWS_PER_WORD, 1))
        codebook = _kmeans(points, picks, words, recipe, random, threads)
        # The places left over hold repeats, which no window ever takes.
        codebooks.append(np.resize(codebook, (recipe.window_words, recipe.patch_words)))
    return np.concatenate(codebooks)


def frequencies_of(coded: Sequence[CodedSlide], codebook: np.ndarray, recipe: Recipe) -> np.ndarray:
    """A row for each slide: how often each window codeword occurs in it."""
    rows = ordered_map(lambda slide: code_windows(*slide, codebook, recipe)[1], coded, 1)
    return np.array(list(rows))


def _kmeans(
    points: np.ndarray,
    picks: list[np.ndarray],
    words: int,
    recipe: Recipe,
    random: np.random.Generator,
    threads: int,
) -> np.ndarray:
    sizes = np.array([len(rows) for rows in picks])
    weights = 1 / np.repeat(sizes, sizes)  # every slide counts the same
    return fit_codebook(points, weights, words, recipe.kmeans_steps, random, threads)
