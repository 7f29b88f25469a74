"""Fitting all that sees no label: the whitening, the window codewords, and their limits."""

from dataclasses import replace

import numpy as np
from scipy.stats import median_abs_deviation

from braffast.errors import BraffastError
from braffast.features.descriptor import Descriptor
from braffast.features.texture import BROWNEST_HE, LEAST_EOSIN, traits
from braffast.features.windows import COARSE_SHAPES, FINE_SHAPES, WindowValues
from braffast.inference.estimates import group_means
from braffast.kernels import assign
from braffast.model.recipe import Recipe
from braffast.model.windows.space import Limits, TextureLimits, WindowSpace
from braffast.training.kmeans import fit_codebook, lloyd
from braffast.training.windows.sampling import Windows

# With fewer, codewords are copies of training windows, which a shared model must not hold.
_LEAST_WINDOWS_PER_WORD = 4
# In deviations, which about 20 slides tell only roughly: 1 new slide in 100 then lies further out.
_NEW_SLIDE_REACH = 3.0
# A codeword that is this much one patient's is dropped: it says nothing of other patients.
_ONE_PATIENTS = 0.9
_MOST_DROPPED = 0.25
_LIMIT_FOLDS, _LIMIT_WINDOWS = 3, 4000
# A window is unfamiliar past this many times the usual distance of a new patient's, or past the
# distance that this share of them keep within.
_FARTHEST, _WITHIN = 1.6, 0.95
# Muscle is sparser than nearly all of a tumour: than this share of its windows, and a margin.
_SPARSE_WITHIN, _SPARSE_MARGIN = 0.97, 0.1
# On a scale where the right resolution is 0, and one that is wrong by a factor of 2 is 1.
_WRONG_RESOLUTION = np.array([0.4, 0.55])
_RESOLUTION_DEVIATIONS = 1.0
# Beside the spread of the tissue, in finding that scale: how much other labs count, and a ridge.
_OTHER_LABS, _SHRINKAGE = 10, 0.05
# Offsets that ship with a network were measured on other tissue, and so need a larger ridge. And
# it was trained to ignore those very changes: real labs move its values this many times as far.
_SHIPPED_SHRINKAGE = 1.0
_SHIPPED_LEEWAY = 3
# A cohort of other colours sets its own limits, this far past nine in ten of its windows.
_COLOUR_MARGIN = 0.1


def fit_space(
    windows: Windows,
    offsets: np.ndarray,
    patients: np.ndarray,
    descriptor: Descriptor,
    recipe: Recipe,
    seed: int | None,
    threads: int,
) -> WindowSpace:
    """`patients` has a number for each slide. They weigh equally."""
    weights = windows.weights(patients)
    centre, covariance = moments(windows.vectors, weights)
    scale = descriptor.emphasis / np.sqrt(descriptor.variances(covariance.diagonal(), centre))
    if not scale.any():
        raise BraffastError(
            f"The descriptor {recipe.descriptor!r} gives every window the same values, so there "
            "is nothing to learn from. Mend its patch_values."
        )
    moves = offsets * scale if len(offsets) else np.zeros((1, len(scale)))
    # Shrink the directions in which another lab would move the standardised values.
    muting = _inverse_root(np.eye(len(scale)) + recipe.nuisance * moves.T @ moves / len(moves))
    whitening = scale[:, None] * muting
    variances, axes = np.linalg.eigh(whitening.T @ covariance @ whitening)
    kept = slice(-min(recipe.components, int(np.count_nonzero(scale))), None)
    whitening = whitening @ axes[:, kept] / np.sqrt(variances[kept].sum() + 1e-12)
    space = WindowSpace(centre.astype("f4"), whitening.astype("f4", order="C"), np.empty(0))
    points, random = space.whiten(windows.vectors), np.random.default_rng(seed)
    words = _shared_codewords(points, weights, patients[windows.slide], recipe, random, threads)
    return replace(space, codewords=words)


def fit_limits(
    space: WindowSpace,
    windows: Windows,
    offsets: np.ndarray,
    patients: np.ndarray,
    patches: np.ndarray,
    descriptor: Descriptor,
    recipe: Recipe,
    seed: int | None,
) -> Limits:
    """Limits that hold the bulk of the tissue and any real minority, but not a few odd slides."""
    random, weights = np.random.default_rng(seed), windows.weights(patients)
    distance = _distance_limit(space, windows, weights, patients, recipe, random)
    is_shipped = descriptor.offsets is not None
    leeway = _SHIPPED_LEEWAY if is_shipped else 1
    shrinkage = _SHIPPED_SHRINKAGE if is_shipped else _SHRINKAGE
    if len(offsets):  # another lab may move a slide further than slides differ
        moved = np.linalg.norm(offsets @ space.whitening, axis=1)
        distance = float(np.hypot(distance, leeway * np.quantile(moved, _WITHIN)))
    return Limits(
        distance=distance,
        least_patches=_least_patches(patches),
        texture=_texture_limits(windows.vectors, weights, offsets, shrinkage)
        if isinstance(descriptor, WindowValues)
        else None,
    )


def widen_limits(
    limits: Limits, space: WindowSpace, windows: Windows, patients: np.ndarray, patches: np.ndarray
) -> Limits:
    """Limits that also hold the bulk of another lab's windows and slides, which may be few."""
    weights, texture = windows.weights(patients), limits.texture
    distances = space.embed(windows.vectors, windows.fullness).distances
    if texture:
        new = _texture_limits(windows.vectors, weights, windows.vectors[:0])
        slide = np.unique(windows.slide, return_inverse=True)[1]
        means = group_means(slide, windows.vectors @ texture.resolution_axes, weights).T
        sparsest = float(_reach(traits(windows.vectors).sparseness))
        texture = replace(
            texture,
            brownness=max(texture.brownness, new.brownness),
            least_eosin=min(texture.least_eosin, new.least_eosin),
            sparseness=max(texture.sparseness, new.sparseness, sparsest),
            resolution_limits=np.maximum(texture.resolution_limits, _reach(means)),
        )
    return Limits(
        distance=max(limits.distance, _beyond(distances, weights)),
        least_patches=min(limits.least_patches, _least_patches(patches)),
        texture=texture,
    )


def _reach(values: np.ndarray) -> np.ndarray:
    """An upper limit along the last axis, from too few values for a quantile so far out."""
    deviation = median_abs_deviation(values, axis=-1, scale="normal")
    return np.median(values, axis=-1) + _NEW_SLIDE_REACH * deviation


def _least_patches(patches: np.ndarray) -> float:
    """Small fields set their own floor; of whole slides, a twentieth is still a specimen."""
    fewest = patches[patches > 0].min()
    return float(max(min(16, fewest / 4), fewest / 20))


def moments(vectors: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and covariance."""
    shares = (weights / weights.sum()).astype(vectors.dtype)
    mean = shares @ vectors
    centred = vectors - mean
    centred *= np.sqrt(shares)[:, None]
    return mean.astype(float), (centred.T @ centred).astype(float)


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """W such that W.T @ matrix @ W is the identity."""
    return np.linalg.inv(np.linalg.cholesky(matrix)).T


def _shared_codewords(
    points: np.ndarray,
    weights: np.ndarray,
    patient: np.ndarray,
    recipe: Recipe,
    random: np.random.Generator,
    threads: int,
) -> np.ndarray:
    """k-means, keeping the codewords that several patients' windows share."""
    words = min(recipe.window_words, len(points) // _LEAST_WINDOWS_PER_WORD)
    while words > 1:
        codebook = fit_codebook(points, weights, words, recipe.kmeans_steps, random, threads)
        codes = assign(points, codebook, threads)
        pairs, pair = np.unique(patient * words + codes, return_inverse=True)
        totals, largest = np.bincount(codes, weights, words), np.zeros(words)
        np.maximum.at(largest, pairs % words, np.bincount(pair, weights))
        shared = largest < _ONE_PATIENTS * totals
        if totals[~shared].sum() <= _MOST_DROPPED * totals.sum():
            ours = shared[codes]
            return lloyd(points[ours], weights[ours], codebook[shared], 1, threads)
        words //= 2
    return np.average(points, axis=0, weights=weights)[None].astype(np.float32)


def _distance_limit(
    space: WindowSpace,
    windows: Windows,
    weights: np.ndarray,
    patients: np.ndarray,
    recipe: Recipe,
    random: np.random.Generator,
) -> float:
    """From how far each patient's windows lie from the codewords of other patients."""
    rows = np.sort(random.permutation(len(weights))[:_LIMIT_WINDOWS])
    vectors, fullness, weights = windows.vectors[rows], windows.fullness[rows], weights[rows]
    patient = np.unique(patients[windows.slide[rows]], return_inverse=True)[1]
    fold = random.permutation(patient.max() + 1)[patient] % _LIMIT_FOLDS
    points, distances = space.whiten(vectors), np.zeros(len(rows))
    for held in (fold == each for each in np.unique(fold)):
        known = ~held if not held.all() else held
        words = _shared_codewords(points[known], weights[known], patient[known], recipe, random, 1)
        distances[held] = (
            replace(space, codewords=words).embed(vectors[held], fullness[held]).distances
        )
    return _beyond(distances, weights)


def _beyond(distances: np.ndarray, weights: np.ndarray) -> float:
    usual, bulk = _quantile(distances, weights, [0.5, _WITHIN])
    return float(max(_FARTHEST * usual, min(bulk, 2 * _FARTHEST * usual)))


def _texture_limits(
    vectors: np.ndarray, weights: np.ndarray, offsets: np.ndarray, shrinkage: float = _SHRINKAGE
) -> TextureLimits:
    found = traits(vectors)
    fine, coarse = FINE_SHAPES, COARSE_SHAPES
    # The coarse values are what the fine ones would be at half the size, and so tell the scale.
    (fine_mean, fine_spread), (coarse_mean, coarse_spread) = (
        moments(vectors[:, part], weights) for part in (fine, coarse)
    )
    moves = np.vstack([offsets[:, fine], offsets[:, coarse]]).astype(float)
    spread = fine_spread + coarse_spread + _OTHER_LABS * moves.T @ moves / max(len(moves), 1)
    spread += np.diag(shrinkage * spread.diagonal() + 1e-6)
    axis = np.linalg.solve(spread, coarse_mean - fine_mean)
    axis /= axis @ (coarse_mean - fine_mean) + 1e-9
    axes = np.zeros((vectors.shape[1], 2))
    axes[coarse, 0], axes[fine, 1] = -axis, axis
    along = np.einsum("ij,jk->ik", vectors, axes)
    return TextureLimits(
        brownness=float(
            max(BROWNEST_HE, _quantile(found.brownness, weights, 0.9) + _COLOUR_MARGIN)
        ),
        least_eosin=float(
            min(LEAST_EOSIN, _quantile(found.eosin, weights, 0.1) - _COLOUR_MARGIN / 5)
        ),
        sparseness=float(_quantile(found.sparseness, weights, _SPARSE_WITHIN) + _SPARSE_MARGIN),
        resolution_axes=axes,
        resolution_limits=np.array([-axis @ coarse_mean, axis @ fine_mean]) + _WRONG_RESOLUTION,
        resolution_noise=_RESOLUTION_DEVIATIONS * np.sqrt(moments(along, weights)[1].diagonal()),
    )


def _quantile(values: np.ndarray, weights: np.ndarray, share: float | list[float]) -> np.ndarray:
    return np.quantile(values, share, weights=weights, method="inverted_cdf")
