"""Proportions, and tests of tables of counts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

from braffast.errors import BraffastError
from braffast.inference.arguments import Z_95, as_numbers

_MOST_ENUMERATED_TABLES = 2_000_000
_SIMULATED_TABLES = 100_000


class Association(NamedTuple):
    """A test's name, its χ² statistic (None for Fisher's test) and its two-sided p-value."""

    test: str
    statistic: float | None
    p: float


def proportion_interval(successes: float, trials: float) -> tuple[float, float]:
    """Give the Agresti-Coull interval of a proportion, clipped to 0 and 1.

    Examples
    --------
    >>> [round(end, 3) for end in proportion_interval(50, 59)]
    [0.733, 0.92]
    """
    if not (0 <= successes <= trials and 0 < trials < np.inf):
        raise BraffastError(
            f"{successes} of {trials} is not a proportion. "
            "Give the number of successes, then a number of trials above 0."
        )
    padded = trials + Z_95**2
    centre = (successes + Z_95**2 / 2) / padded
    reach = Z_95 * np.sqrt(centre * (1 - centre) / padded)
    return float(max(centre - reach, 0)), float(min(centre + reach, 1))


def chi_squared(table: ArrayLike) -> Association:
    """Test a table of counts as R's ``chisq.test`` does: with Yates's correction if 2 × 2."""
    counts = _counts(table)
    result = stats.chi2_contingency(counts)
    name = "χ² test with Yates's correction" if counts.shape == (2, 2) else "χ² test"
    return Association(name, float(result.statistic), float(result.pvalue))


def fisher_exact(table: ArrayLike, seed: int = 0) -> Association:
    """Test a table of counts as R's ``fisher.test`` does.

    The p-value is exact for two columns (or rows) whose margins allow up to two million tables.
    Otherwise it comes from 100,000 random tables, drawn from `seed`.
    """
    counts = _counts(table)
    if counts.shape[0] < counts.shape[1]:
        counts = counts.T
    counts = counts[np.argsort(counts.sum(axis=1), kind="stable")]
    rows, columns = counts.sum(axis=1), counts.sum(axis=0)
    choices = np.minimum(rows[:-1], columns.min()) + 1
    tables = stats.random_table(rows, columns, seed=seed)
    # The slack, which is R's, keeps tables that tie with the observed one but for rounding.
    as_unlikely = tables.logpmf(counts) + 1e-7
    if len(columns) == 2 and np.log(choices).sum() <= np.log(_MOST_ENUMERATED_TABLES):
        chances = _log_chances(rows, int(columns.min()))
        p = np.exp(chances[chances <= as_unlikely]).sum()
        return Association("Fisher's exact test", None, float(min(p, 1)))
    extreme = np.count_nonzero(tables.logpmf(tables.rvs(_SIMULATED_TABLES)) <= as_unlikely)
    return Association(
        "Fisher's test, simulated", None, float((extreme + 1) / (_SIMULATED_TABLES + 1))
    )


def association(table: ArrayLike, seed: int = 0) -> Association:
    """Give `chi_squared`, or `fisher_exact` if any expected count is under 5."""
    counts = _counts(table)
    if stats.contingency.expected_freq(counts).min() < 5:
        return fisher_exact(counts, seed)
    return chi_squared(counts)


def _counts(table: ArrayLike) -> NDArray[np.int64]:
    """Give the table without its empty rows and columns."""
    counts = as_numbers(table, "table", dimensions=2)
    if (counts < 0).any() or (counts % 1).any():
        raise BraffastError("`table` must hold counts: whole numbers from 0 up.")
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        raise BraffastError("A test needs at least two rows and two columns that are not empty.")
    return counts.astype(np.int64)


def _log_chances(rows: NDArray[np.int64], total: int) -> NDArray[np.float64]:
    """Give the log probability of every two-column table with these row sums and column sum."""

    def log_ways(size: int, taken: NDArray | int) -> NDArray[np.float64]:
        return -np.log1p(size) - special.betaln(taken + 1, size - taken + 1)

    used, ways = np.zeros(1, np.int64), np.zeros(1)
    for size in rows[:-1]:
        taken = np.arange(min(size, total) + 1)
        used = np.add.outer(used, taken).ravel()
        ways = np.add.outer(ways, log_ways(size, taken)).ravel()
    left = total - used
    fits = (left >= 0) & (left <= rows[-1])
    return ways[fits] + log_ways(rows[-1], left[fits]) - log_ways(rows.sum(), total)
