"""The paper's statistics, with R's conventions. Public as ``braffast.stats``.

Intervals are two-sided and 95%. Where the data cannot give a result, a function raises a
`BraffastError` that says why; none returns NaN.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special, stats

from braffast.errors import BraffastError

__all__ = [
    "Association",
    "HazardRatio",
    "SurvivalCurve",
    "association",
    "auc",
    "auc_interval",
    "chi_squared",
    "cox",
    "fisher_exact",
    "kaplan_meier",
    "log_rank",
    "proportion_interval",
]

_Z = float(special.ndtri(0.975))
_MOST_ENUMERATED_TABLES = 2_000_000
_SIMULATED_TABLES = 100_000


class Association(NamedTuple):
    """A test's name, its χ² statistic (None for Fisher's test) and its two-sided p-value."""

    test: str
    statistic: float | None
    p: float


class HazardRatio(NamedTuple):
    """A hazard ratio with its Wald interval and p-value."""

    ratio: float
    interval: tuple[float, float]
    p: float


class SurvivalCurve(NamedTuple):
    """The share surviving just after each observed time, and the median if it is reached."""

    times: NDArray[np.float64]
    survival: NDArray[np.float64]
    median: float | None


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
    padded = trials + _Z**2
    centre = (successes + _Z**2 / 2) / padded
    reach = _Z * np.sqrt(centre * (1 - centre) / padded)
    return float(max(centre - reach, 0)), float(min(centre + reach, 1))


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """Give the chance that a positive (label 1) outscores a negative (0). A tie counts half."""
    positive, ranks = _ranked(labels, scores)
    return _weighted_auc(positive, ranks, np.ones(len(ranks)))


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
    positive, ranks = _ranked(labels, scores)
    names = np.arange(len(ranks)) if patients is None else np.asarray(patients)
    if names.shape != ranks.shape or resamples < 1:
        raise BraffastError("Give one patient for each score, and at least one resample.")
    patient = np.unique(names, return_inverse=True)[1]
    kind = (np.bincount(patient, positive) > 0) + 2 * (np.bincount(patient, ~positive) > 0)
    pools = [np.flatnonzero(kind == each) for each in np.unique(kind)]
    random = np.random.default_rng(seed)
    aucs = np.empty(resamples)
    for index in range(resamples):
        drawn = np.concatenate([random.choice(pool, len(pool)) for pool in pools])
        times_drawn = np.bincount(drawn, minlength=len(kind))
        aucs[index] = _weighted_auc(positive, ranks, times_drawn[patient])
    low, high = np.quantile(aucs, [0.025, 0.975])
    return float(low), float(high)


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


def kaplan_meier(times: ArrayLike, events: ArrayLike) -> SurvivalCurve:
    """Give the Kaplan-Meier curve. `events` is 1 for an event and 0 for a censored time."""
    curve = stats.ecdf(_censored(*_follow_up(times, events))).sf
    time, survival = curve.quantiles, curve.probabilities
    half, under_half = time[survival < 0.5 + 1e-9], time[survival < 0.5 - 1e-9]
    if not len(half):
        return SurvivalCurve(time, survival, None)
    # As in R, a curve that rests on one half has its median midway to the next drop.
    median = (half[0] + (under_half[0] if len(under_half) else half[0])) / 2
    return SurvivalCurve(time, survival, float(median))


def log_rank(times: ArrayLike, events: ArrayLike, groups: ArrayLike) -> Association:
    """Compare the survival of groups 0 and 1 as R's ``survdiff`` does."""
    time, event, group = _two_groups(times, events, groups)
    with np.errstate(divide="ignore", invalid="ignore"):
        result = stats.logrank(*(_censored(time[side], event[side]) for side in (group, ~group)))
    if not np.isfinite(result.statistic):
        raise BraffastError("The groups cannot be compared: no event tells them apart.")
    return Association("log-rank test", float(result.statistic**2), float(result.pvalue))


def cox(times: ArrayLike, events: ArrayLike, groups: ArrayLike) -> HazardRatio:
    """Give the hazard of group 1 over group 0 as R's ``coxph`` does, with Efron's ties."""
    from statsmodels.duration.hazard_regression import PHReg

    time, event, group = _two_groups(times, events, groups)
    if not all((time[side & event] <= time[~side].max()).any() for side in (group, ~group)):
        raise BraffastError(
            "There is no finite hazard ratio: one group has no event while the other is followed."
        )
    model = PHReg(time, group[:, None].astype(float), status=event, ties="efron")
    # Bracketing the root of the score cannot overshoot, as Newton's steps do on lopsided groups.
    log_ratio = optimize.brentq(lambda at: model.score(np.array([at]))[0], -25, 25, xtol=1e-12)
    error = (-model.hessian(np.array([log_ratio]))[0, 0]) ** -0.5
    ratio, low, high = np.exp(log_ratio + error * np.array([0, -_Z, _Z])).tolist()
    return HazardRatio(ratio, (low, high), float(2 * special.ndtr(-abs(log_ratio) / error)))


def _numbers(values: ArrayLike, name: str, dimensions: int = 1) -> NDArray[np.float64]:
    shape = "list" if dimensions == 1 else "table"
    problem = BraffastError(f"`{name}` must be a {shape} of numbers, with none missing.")
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise problem from error
    if numbers.ndim != dimensions or not numbers.size or not np.isfinite(numbers).all():
        raise problem
    return numbers


def _flags(values: ArrayLike, name: str, length: int) -> NDArray[np.bool_]:
    numbers = _numbers(values, name)
    if len(numbers) != length or not np.isin(numbers, (0, 1)).all():
        raise BraffastError(f"`{name}` must hold {length} values, each 0 or 1.")
    return numbers == 1


def _ranked(labels: ArrayLike, scores: ArrayLike) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    ranks = np.unique(_numbers(scores, "scores"), return_inverse=True)[1]
    positive = _flags(labels, "labels", len(ranks))
    if positive.all() or not positive.any():
        raise BraffastError("An AUC needs both classes, and these labels hold only one.")
    return positive, ranks


def _weighted_auc(positive: NDArray[np.bool_], ranks: NDArray[np.intp], weights: NDArray) -> float:
    positives = np.bincount(ranks, weights * positive)
    negatives = np.bincount(ranks, weights * ~positive)
    beaten = np.cumsum(negatives) - negatives / 2
    return float((positives * beaten).sum() / (positives.sum() * negatives.sum()))


def _counts(table: ArrayLike) -> NDArray[np.int64]:
    """Give the table without its empty rows and columns."""
    counts = _numbers(table, "table", dimensions=2)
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


def _follow_up(times: ArrayLike, events: ArrayLike) -> tuple[NDArray, NDArray[np.bool_]]:
    time = _numbers(times, "times")
    if (time < 0).any():
        raise BraffastError("`times` must not be negative.")
    return time, _flags(events, "events", len(time))


def _censored(time: NDArray, event: NDArray[np.bool_]) -> stats.CensoredData:
    return stats.CensoredData(time[event], right=time[~event])


def _two_groups(
    times: ArrayLike, events: ArrayLike, groups: ArrayLike
) -> tuple[NDArray, NDArray[np.bool_], NDArray[np.bool_]]:
    time, event = _follow_up(times, events)
    group = _flags(groups, "groups", len(time))
    if group.all() or not group.any():
        raise BraffastError("The groups cannot be compared: one of them is empty.")
    if not event.any():
        raise BraffastError("The groups cannot be compared: there are no events.")
    return time, event, group
