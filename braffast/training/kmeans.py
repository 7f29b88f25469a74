"""Weighted k-means: scikit-learn's start, then Lloyd's steps on our kernels."""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from braffast.kernels import assign, sum_by_code
from braffast.kernels.threads import stop_if_abandoned

# k-means++ passes over its points once per codeword, so it sees this many for each, not all.
_START_POINTS_PER_WORD = 32


def fit_codebook(
    points: np.ndarray,
    weights: np.ndarray,
    words: int,
    steps: int,
    random: np.random.Generator,
    threads: int = 1,
) -> np.ndarray:
    """`words` float32 codewords. With too few distinct points, some repeat and are never used."""
    most = _START_POINTS_PER_WORD * words
    if len(points) > most:
        seen = points[random.choice(len(points), most, p=weights / weights.sum())]
        seen_weights = None
    else:
        seen, seen_weights = points, weights
    start, _ = kmeans_plusplus(
        seen.astype(np.float64),
        min(words, len(seen)),
        sample_weight=seen_weights,
        random_state=int(random.integers(2**31)),
    )
    codebook = lloyd(points, weights, start.astype(np.float32), steps, threads)
    return np.resize(codebook, (words, points.shape[1]))


def lloyd(
    points: np.ndarray, weights: np.ndarray, start: np.ndarray, steps: int, threads: int = 1
) -> np.ndarray:
    """Move the codewords until no point changes its code. One with no points stays in place."""
    codebook, words = start.copy(), len(start)
    codes = assign(points, codebook, threads)
    sums = sum_by_code(points, weights, codes, words)
    for step in range(steps):
        stop_if_abandoned()
        totals = np.bincount(codes, weights, words)
        used = totals > 0
        codebook[used] = sums[used] / totals[used, None]
        if step == steps - 1:
            break
        before, codes = codes, assign(points, codebook, threads)
        moved = np.flatnonzero(codes != before)
        if not len(moved):
            break
        movers = points[moved]
        sums += sum_by_code(movers, weights[moved], codes[moved], words)
        sums -= sum_by_code(movers, weights[moved], before[moved], words)
    return codebook
