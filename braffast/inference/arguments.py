"""Checked arrays from what callers give, and what every test and interval here shares."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from braffast.errors import BraffastError

Z_95 = float(special.ndtri(0.975))


def two_sided(z: float) -> float:
    return float(2 * special.ndtr(-abs(z)))


def as_numbers(values: ArrayLike, name: str, dimensions: int = 1) -> NDArray[np.float64]:
    shape = "list" if dimensions == 1 else "table"
    problem = BraffastError(f"`{name}` must be a {shape} of numbers, with none missing.")
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise problem from error
    if numbers.ndim != dimensions or not numbers.size or not np.isfinite(numbers).all():
        raise problem
    return numbers


def as_flags(values: ArrayLike, name: str, length: int) -> NDArray[np.bool_]:
    numbers = as_numbers(values, name)
    if len(numbers) != length or not np.isin(numbers, (0, 1)).all():
        raise BraffastError(f"`{name}` must hold {length} values, each 0 or 1.")
    return numbers == 1


def as_indices(names: ArrayLike | None, count: int, noun: str) -> NDArray[np.intp]:
    """Number the different names from 0, in order. With no names, each case is its own."""
    given = np.arange(count) if names is None else np.asarray(names)
    if given.shape != (count,):
        raise BraffastError(f"Give one {noun} for each case.")
    return np.unique(given, return_inverse=True)[1]


def as_ranks(labels: ArrayLike, scores: ArrayLike) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    ranks = np.unique(as_numbers(scores, "scores"), return_inverse=True)[1]
    positive = as_flags(labels, "labels", len(ranks))
    if positive.all() or not positive.any():
        raise BraffastError("An AUC needs both classes, and these labels hold only one.")
    return positive, ranks


def as_follow_up(times: ArrayLike, events: ArrayLike) -> tuple[NDArray, NDArray[np.bool_]]:
    time = as_numbers(times, "times")
    if (time < 0).any():
        raise BraffastError("`times` must not be negative.")
    return time, as_flags(events, "events", len(time))
