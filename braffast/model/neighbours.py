"""Judging a window by those around it."""

import numpy as np


def neighbourhood_sums(grid: np.ndarray, reach: int) -> np.ndarray:
    """Return the sum of a grid within `reach` rows and columns of each cell.

    Examples
    --------
    >>> neighbourhood_sums(np.array([[1, 4, 7]]), 1).tolist()
    [[5, 12, 11]]
    """
    for _axis in range(2):
        padded = np.pad(grid, ((reach, reach), (0, 0)))
        shifted = (padded[top : top + len(grid)] for top in range(2 * reach + 1))
        grid = np.transpose(sum(shifted))
    return grid


def neighbourhood_means(values: np.ndarray, weights: np.ndarray, reach: int) -> np.ndarray:
    """Return the mean of a grid within `reach` of each cell. `weights` are whole numbers.

    Examples
    --------
    >>> neighbourhood_means(np.array([[1.0, 4.0, 7.0]]), np.array([[2, 1, 1]]), 1).tolist()
    [[2.0, 3.25, 5.5]]
    """
    sums = neighbourhood_sums((values * weights).astype(float), reach)
    return sums / np.maximum(neighbourhood_sums(weights.astype(float), reach), 1)
