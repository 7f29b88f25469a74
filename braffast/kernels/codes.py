"""Kernels on codes: nearest codewords, and what is summed and counted by them."""

import numpy as np
from numpy.typing import ArrayLike

from braffast.errors import BraffastError
from braffast.kernels import _core
from braffast.kernels.checks import float_array, output
from braffast.kernels.simd import plan
from braffast.kernels.threads import split_work

MOMENT_UNIT = 2**12
# The most dimensions that the kernel takes in one call.
_MOST_PROJECTED = 2048


def assign(
    vectors: ArrayLike,
    codebook: ArrayLike,
    threads: int | None = None,
    *,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Find the nearest codeword to each vector, by Euclidean distance in float32.

    Parameters
    ----------
    vectors : real array of shape (..., dimensions)
    codebook : real array of shape (words, dimensions)
    threads : int, optional
    out : C-contiguous int32 array, optional

    Returns
    -------
    int32 array of shape (...)
        Indices into `codebook`; ties go to the lowest.

    Examples
    --------
    >>> assign([[0.9], [5.0], [1.0]], [[0.0], [2.0], [7.0]])
    array([0, 2, 0], dtype=int32)
    """
    points, words = float_array(vectors, "vectors", None), float_array(codebook, "codebook")
    if not words.size or points.shape[-1] != words.shape[1]:
        raise BraffastError(
            f"vectors of shape {points.shape} do not fit a codebook of shape {words.shape}: "
            "it needs at least one codeword, as long as each vector."
        )
    codes = output(out, points.shape[:-1], np.int32, points, words)
    rows, flat, kernels = points.reshape(-1, words.shape[1]), codes.reshape(-1), plan()
    split_work(
        lambda part: kernels.assign(rows[part], words, flat[part]),
        len(rows),
        1 + 2**26 // words.size,
        threads,
    )
    return codes


def project(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`vectors @ matrix` in float32. Unlike with BLAS, no row's result depends on the others."""
    if len(matrix) > _MOST_PROJECTED:
        first, rest = map(np.ascontiguousarray, np.hsplit(vectors, [_MOST_PROJECTED]))
        return project(first, matrix[:_MOST_PROJECTED]) + project(rest, matrix[_MOST_PROJECTED:])
    projected = np.empty((len(vectors), matrix.shape[1]), np.float32)
    plan().project(vectors, matrix, projected)
    return projected


def moment_sums(vectors: np.ndarray) -> np.ndarray:
    """Each column's sum and sum of squares, in whole units of 1 / MOMENT_UNIT; clipped at ±32."""
    sums = np.zeros((2, vectors.shape[1]), np.int64)
    plan().add_moments(vectors, sums)
    return sums


def sum_by_code(
    vectors: np.ndarray, weights: np.ndarray, codes: np.ndarray, words: int
) -> np.ndarray:
    """The weighted sum of the float32 vectors that have each code, added in order in float64."""
    sums = np.zeros((words, vectors.shape[1]))
    plan().sum_by_code(vectors, weights, codes, sums)
    return sums


def window_frequencies(codes: np.ndarray, corners: np.ndarray, size: int, words: int) -> np.ndarray:
    """Code frequencies in windows at `corners` of an int16 grid, -1 where a patch is dropped."""
    frequencies = np.empty((len(corners), words), np.float32)
    _core.window_frequencies(codes, np.ascontiguousarray(corners, np.int32), size, frequencies)
    return frequencies
