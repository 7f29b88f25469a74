"""Kaplan-Meier curves, the log-rank test and Cox models."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, stats

from braffast.errors import BraffastError
from braffast.inference.arguments import Z_95, as_flags, as_follow_up, as_numbers, two_sided
from braffast.inference.tables import Association

# A Cox coefficient with a larger standard error, per deviation of its column, has run to infinity.
_LARGEST_COX_ERROR = 100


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


def kaplan_meier(times: ArrayLike, events: ArrayLike) -> SurvivalCurve:
    """Give the Kaplan-Meier curve. `events` is 1 for an event and 0 for a censored time."""
    curve = stats.ecdf(_censored(*as_follow_up(times, events))).sf
    time, survival = curve.quantiles, curve.probabilities
    half, under_half = time[survival < 0.5 + 1e-9], time[survival < 0.5 - 1e-9]
    if not len(half):
        return SurvivalCurve(time, survival, None)
    # As in R, a curve that rests on one half has its median midway to the next drop.
    median = (half[0] + (under_half[0] if len(under_half) else half[0])) / 2
    return SurvivalCurve(time, survival, float(median))


def survival_band(times: ArrayLike, events: ArrayLike) -> NDArray[np.float64]:
    """Give the low and the high end of each step of `kaplan_meier`, as R's ``survfit`` does.

    They are Greenwood's, on the log scale. Once the curve is 0, so are both.
    """
    curve, (time, event) = kaplan_meier(times, events), as_follow_up(times, events)
    step = np.searchsorted(curve.times, time)
    at_risk, ended = np.bincount(step)[::-1].cumsum()[::-1], np.bincount(step, event)
    error = np.sqrt(np.cumsum(ended / at_risk / np.maximum(at_risk - ended, 1)))
    return np.minimum(curve.survival * np.exp(np.outer([-Z_95, Z_95], error)), 1)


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
    time, event, group = _two_groups(times, events, groups)
    finite = all((time[side & event] <= time[~side].max()).any() for side in (group, ~group))
    ratio = cox_regression(time, event, group[:, None])[0] if finite else None
    if ratio is None:
        raise BraffastError(
            "There is no finite hazard ratio: one group has no event while the other is followed."
        )
    return ratio


def cox_regression(
    times: ArrayLike, events: ArrayLike, columns: ArrayLike
) -> list[HazardRatio | None]:
    """Give each column's hazard ratio, adjusted for the others, as R's ``coxph`` does.

    `columns` has a row for each patient. A column gets None if its ratio is not finite, or if the
    other columns already say all that it says.
    """
    table = as_numbers(columns, "columns", dimensions=2)
    # The faint penalty only keeps the information invertible.
    slopes, information = cox_coefficients(times, events, table, penalty=1e-10)
    spread = _spread(table)
    errors = (
        np.sqrt(np.abs(np.diag(np.linalg.inv(information / np.outer(spread, spread))))) / spread
    )
    ratios: list[HazardRatio | None] = []
    for slope, error, unit in zip(slopes, errors, spread, strict=True):
        with np.errstate(over="ignore"):
            ratio, low, high = np.exp(slope + error * np.array([0, -Z_95, Z_95])).tolist()
        finite = error * unit < _LARGEST_COX_ERROR and high < np.inf
        ratios.append(HazardRatio(ratio, (low, high), two_sided(slope / error)) if finite else None)
    return ratios


def cox_coefficients(
    times: ArrayLike, events: ArrayLike, columns: ArrayLike, penalty: float = 0
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Give a Cox model's log hazard ratios and their information matrix, with Efron's ties.

    `penalty` is the weight of a ridge on the columns scaled to a deviation of 1.
    """
    from statsmodels.duration.hazard_regression import PHReg

    time, event = as_follow_up(times, events)
    table = as_numbers(columns, "columns", dimensions=2)
    if len(table) != len(time) or not event.any():
        raise BraffastError("A Cox model needs a row of `columns` for each time, and some events.")
    spread, ridge = _spread(table), penalty * np.eye(table.shape[1])
    model = PHReg(time, (table - table.mean(axis=0)) / spread, status=event, ties="efron")

    def gradient(at: NDArray) -> NDArray:
        return ridge @ at - model.score(at)

    def information(at: NDArray) -> NDArray:
        return ridge - model.hessian(at)

    # A trust region cannot overshoot, as Newton's steps do on lopsided groups.
    slopes = optimize.minimize(
        lambda at: at @ ridge @ at / 2 - model.loglike(at),
        np.zeros(len(spread)),
        method="trust-exact",
        jac=gradient,
        hess=information,
        options={"gtol": 1e-6, "max_trust_radius": 2, "maxiter": 50},
    ).x
    # Rounding in the likelihood ends the search early, and one Newton step gives the last digits.
    slopes -= np.linalg.lstsq(information(slopes), gradient(slopes), rcond=1e-6)[0]
    return slopes / spread, information(slopes) * np.outer(spread, spread)


def _spread(table: NDArray) -> NDArray[np.float64]:
    return np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), 1)


def _censored(time: NDArray, event: NDArray[np.bool_]) -> stats.CensoredData:
    return stats.CensoredData(time[event], right=time[~event])


def _two_groups(
    times: ArrayLike, events: ArrayLike, groups: ArrayLike
) -> tuple[NDArray, NDArray[np.bool_], NDArray[np.bool_]]:
    time, event = as_follow_up(times, events)
    group = as_flags(groups, "groups", len(time))
    if group.all() or not group.any():
        raise BraffastError("The groups cannot be compared: one of them is empty.")
    if not event.any():
        raise BraffastError("The groups cannot be compared: there are no events.")
    return time, event, group
