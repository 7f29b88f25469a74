"""The ROC curve and its area, with intervals from resampled patients."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from braffast.errors import BraffastError
from braffast.inference.arguments import as_indices, as_numbers, as_ranks


def counts_down_the_ranking(
    positive: NDArray[np.bool_], scores: NDArray, weights: NDArray | int = 1
) -> tuple[NDArray, NDArray]:
    """Give the true and false positives, from 0, as the threshold falls past each score."""
    ranks = np.unique(-scores, return_inverse=True)[1] + 1
    hits, false_alarms = (np.bincount(ranks, weights * side) for side in (positive, ~positive))
    return hits.cumsum(), false_alarms.cumsum()


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """Give the chance that a positive (label 1) outscores a negative (0). A tie counts half."""
    return _weighted_auc(*as_ranks(labels, scores))


def auc_interval(
    labels: ArrayLike,
    scores: ArrayLike,
    patients: ArrayLike | None = None,
    *,
    resamples: int = 2000,
    seed: int = 0,
) -> tuple[float, float]:
    """Give the percentile bootstrap interval of the AUC.

    Parameters
    ----------
    labels, scores
        As for `auc`.
    patients
        Whose each score is. A patient is drawn with all their scores. Positive patients,
        negative ones and those with both labels are drawn apart, so no resample lacks a class.
    resamples, seed
        The number of resamples, and the seed that draws them.
    """
    positive, ranks = as_ranks(labels, scores)
    draws = _resamples(positive, patients, resamples, seed)
    low, high = np.quantile([_weighted_auc(positive, ranks, w) for w in draws], [0.025, 0.975])
    return float(low), float(high)


def roc_band(
    labels: ArrayLike,
    scores: ArrayLike,
    false_positive_rates: ArrayLike,
    patients: ArrayLike | None = None,
    *,
    resamples: int = 500,
    seed: int = 0,
) -> NDArray[np.float64]:
    """Give the low and the high end of the sensitivity at each rate, as pROC's ``ci.se`` does.

    The resamples are those of `auc_interval`.
    """
    positive, ranks = as_ranks(labels, scores)
    rates, curves = as_numbers(false_positive_rates, "false_positive_rates"), []
    for weights in _resamples(positive, patients, resamples, seed):
        hits, false_alarms = counts_down_the_ranking(positive, ranks, weights)
        curves.append(np.interp(rates, false_alarms / false_alarms[-1], hits / hits[-1]))
    return np.quantile(curves, [0.025, 0.975], axis=0)


def _resamples(
    positive: NDArray[np.bool_], patients: ArrayLike | None, resamples: int, seed: int
) -> Iterator[NDArray[np.intp]]:
    """Give how often each case is drawn, resample by resample."""
    if resamples < 1:
        raise BraffastError("Give at least one resample.")
    patient = as_indices(patients, len(positive), "patient")
    kind = (np.bincount(patient, positive) > 0) + 2 * (np.bincount(patient, ~positive) > 0)
    pools = [np.flatnonzero(kind == each) for each in np.unique(kind)]
    random = np.random.default_rng(seed)
    for _ in range(resamples):
        drawn = np.concatenate([random.choice(pool, len(pool)) for pool in pools])
        yield np.bincount(drawn, minlength=len(kind))[patient]


def _weighted_auc(positive: NDArray[np.bool_], ranks: NDArray, weights: NDArray | int = 1) -> float:
    hits, false_alarms = counts_down_the_ranking(positive, ranks, weights)
    return float(np.trapezoid(hits, false_alarms) / (hits[-1] * false_alarms[-1]))
