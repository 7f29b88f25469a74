"""Measures of prediction that carry each patient's influence, for intervals and paired tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

from braffast.errors import BraffastError
from braffast.inference.arguments import (
    Z_95,
    as_follow_up,
    as_indices,
    as_numbers,
    as_ranks,
    two_sided,
)

MEASURES = {"binary": "AUC", "classes": "mean AUC", "number": "correlation", "outcome": "C-index"}
# By chance alone, an AUC with m cases in its smaller class varies at least as much as a proportion
# of 3m trials. A few cases that happen to agree must not claim more precision than that.
_MOST_TRIALS_PER_CASE = 3


class Difference(NamedTuple):
    """One estimate minus another, with its Wald interval and p-value."""

    value: float
    interval: tuple[float, float]
    p: float


@dataclass(frozen=True, eq=False)
class Estimate:
    """An AUC, a C-index or a correlation, with what its interval and its tests need.

    Give the methods `cross_validated` for pooled out-of-fold scores; see `inflation`.

    Attributes
    ----------
    value, chance
        The measure, and what unrelated scores would give: 0.5, or 0 for a correlation.
    influence
        Each patient's part in the value's error. Its squares add up to the variance.
    cases
        The patients who carry the information: the smaller class, those with an event, or all.
    """

    value: float
    chance: float
    influence: NDArray
    cases: int

    @property
    def standard_error(self) -> float:
        """DeLong's for an AUC, and the infinitesimal jackknife's for the others."""
        return float(np.linalg.norm(self.influence))

    def inflation(self, cross_validated: bool = True) -> float:
        """Give the factor on the variance: 2 at chance, falling to 1 for a perfect result.

        Under cross-validation each of two patients trains the model that scores the other. What
        they share by luck thus counts twice, while the standard error counts it once.
        """
        gain = max(self.value - self.chance, 0) / (1 - self.chance)
        return 2 - gain**2 if cross_validated else 1

    def interval(self, cross_validated: bool = False) -> tuple[float, float]:
        """Give Fisher's interval for a correlation, else Wilson's for as uncertain a proportion."""
        trials = self._trials() / self.inflation(cross_validated)
        if self.chance:
            centre = (self.value * trials + Z_95**2 / 2) / (trials + Z_95**2)
            reach = Z_95 * np.sqrt(self.value * (1 - self.value) * trials + Z_95**2 / 4)
            low, high = np.clip(
                centre + np.array([-reach, reach]) / (trials + Z_95**2), 0, 1
            ).tolist()
            return low, high
        centre = np.arctanh(np.clip(self.value, -1 + 1e-12, 1 - 1e-12))
        low, high = np.tanh(centre + np.array([-Z_95, Z_95]) / np.sqrt(trials)).tolist()
        return low, high

    def p(self, cross_validated: bool = False) -> float:
        """Test the value against chance: by t for a correlation, or else by a score test."""
        trials, inflation = self._trials(), self.inflation(cross_validated)
        if self.chance:
            return two_sided((2 * self.value - 1) * np.sqrt(trials / inflation))
        t = self.value * np.sqrt((trials + 1) / max(1 - self.value**2, 1e-24) / inflation)
        return float(2 * special.stdtr(trials + 1, -abs(t)))

    def _trials(self) -> float:
        if not self.chance:
            return self.cases - 3
        spread, variance = self.value * (1 - self.value), self.standard_error**2
        return min(spread / variance if variance else np.inf, _MOST_TRIALS_PER_CASE * self.cases)


def auc_estimate(
    labels: ArrayLike,
    scores: ArrayLike,
    patients: ArrayLike | None = None,
    *,
    strata: ArrayLike | None = None,
) -> Estimate:
    """Give the AUC with DeLong's standard error, as pROC does.

    The errors of one patient's scores are added before they are squared. With `strata`, only
    cases of the same stratum are compared.

    Examples
    --------
    >>> found = auc_estimate([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
    >>> round(found.value, 3), round(found.standard_error, 3)
    (0.889, 0.157)
    """
    positive, ranks = as_ranks(labels, scores)
    patient = as_indices(patients, len(ranks), "patient")
    value, influence = _concordant(1 - positive, positive, ranks, strata)
    alike = np.where(positive, positive.sum(), (~positive).sum())
    influence *= np.sqrt(alike / np.maximum(alike - 1, 1))
    cases = min(len(np.unique(patient[side])) for side in (positive, ~positive))
    return Estimate(value, 0.5, np.bincount(patient, influence), cases)


def mean_auc_estimate(
    classes: ArrayLike,
    scores: ArrayLike,
    patients: ArrayLike | None = None,
    *,
    strata: ArrayLike | None = None,
) -> Estimate:
    """Give the mean AUC of each class against the rest: scikit-learn's ``ovr`` macro average.

    `classes` holds column numbers of the table `scores`. A class with no case is left out.
    """
    index, table = as_numbers(classes, "classes"), as_numbers(scores, "scores", dimensions=2)
    if not np.isin(index, np.arange(table.shape[1])).all():
        raise BraffastError("`classes` must hold the numbers of the columns of `scores`, from 0.")
    each = [
        auc_estimate(index == column, table[:, column], patients, strata=strata)
        for column in np.unique(index).astype(int)
    ]
    # Each class's error is averaged with the others', but the last class follows from the rest.
    cases = (len(each) - 1) * len(each) / sum(1 / one.cases for one in each)
    value, influence = np.mean([e.value for e in each]), np.mean([e.influence for e in each], 0)
    return Estimate(float(value), 0.5, influence, round(cases))


def concordance(times: ArrayLike, events: ArrayLike, risks: ArrayLike) -> float:
    """Give Harrell's C-index: the chance that the earlier of two events had the higher risk.

    Examples
    --------
    >>> concordance(times=[1, 2, 3], events=[1, 1, 0], risks=[9, 5, 5])
    0.8333333333333334
    """
    return concordance_estimate(times, events, risks).value


def concordance_estimate(
    times: ArrayLike,
    events: ArrayLike,
    risks: ArrayLike,
    patients: ArrayLike | None = None,
    *,
    strata: ArrayLike | None = None,
) -> Estimate:
    """Give the C-index and its standard error as R's ``concordance`` does; see `auc_estimate`."""
    time, event = as_follow_up(times, events)
    patient = as_indices(patients, len(time), "patient")
    # A patient censored at the time of an event outlived it.
    order = 2 * np.unique(time, return_inverse=True)[1] + ~event
    ranks = as_indices(as_numbers(risks, "risks"), len(time), "risk")
    value, influence = _concordant(order, event, ranks, strata)
    return Estimate(value, 0.5, np.bincount(patient, influence), len(np.unique(patient[event])))


def correlation_estimate(
    values: ArrayLike,
    scores: ArrayLike,
    patients: ArrayLike | None = None,
    *,
    strata: ArrayLike | None = None,
    ranked: bool = False,
) -> Estimate:
    """Give Pearson's correlation, or Spearman's if `ranked`, as R's ``cor.test`` does.

    The interval and the p-value count `patients`, not scores. With `strata`, each stratum's own
    means are taken off first.
    """
    pair = [as_numbers(values, "values"), as_numbers(scores, "scores")]
    if len(pair[0]) != len(pair[1]):
        raise BraffastError("Give one score for each value.")
    patient = as_indices(patients, len(pair[0]), "patient")
    stratum = as_indices(
        np.zeros(len(patient)) if strata is None else strata, len(patient), "stratum"
    )
    pair = [stats.rankdata(each) if ranked else each for each in pair]
    x, y = (each - group_means(stratum, each)[stratum] for each in pair)
    cases = int(patient.max() + 1 - stratum.max())
    if cases < 4 or any(
        np.ptp(a) <= 1e-12 * np.abs(b).max() for a, b in zip((x, y), pair, strict=True)
    ):
        raise BraffastError("There is nothing to correlate: too few values differ.")
    x, y = x / np.linalg.norm(x), y / np.linalg.norm(y)
    value = float(np.clip(x @ y, -1, 1))
    return Estimate(value, 0, np.bincount(patient, x * y - value * (x**2 + y**2) / 2), cases)


def measure(
    kind: str,
    truths: ArrayLike,
    scores: ArrayLike,
    patients: ArrayLike | None = None,
    *,
    strata: ArrayLike | None = None,
) -> Estimate:
    """Give the measure that `MEASURES` names for a kind of target.

    An outcome's `truths` have two columns, time and event; several classes' `scores` have one each.
    """
    if kind == "classes":
        return mean_auc_estimate(truths, scores, patients, strata=strata)
    if kind == "outcome":
        times, events = np.transpose(truths)
        return concordance_estimate(times, events, np.ravel(scores), patients, strata=strata)
    if kind == "number":
        return correlation_estimate(truths, np.ravel(scores), patients, strata=strata)
    return auc_estimate(truths, np.ravel(scores), patients, strata=strata)


def paired_test(first: Estimate, second: Estimate, cross_validated: bool = False) -> Difference:
    """Test `first` minus `second`, on the same patients. For AUCs this is DeLong's test."""
    if first.influence.shape != second.influence.shape or first.chance != second.chance:
        raise BraffastError("A paired test needs one measure, taken twice on the same patients.")
    value = first.value - second.value
    inflation = max(each.inflation(cross_validated) for each in (first, second))
    error = float(np.linalg.norm(first.influence - second.influence) * np.sqrt(inflation))
    if error < 1e-12:  # No patient moves the difference, so only their number limits the doubt.
        error = abs(value) / np.sqrt(first.cases)
    p = two_sided(value / error) if abs(value) > 1e-12 else 1.0
    return Difference(value, (float(value - Z_95 * error), float(value + Z_95 * error)), p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for their number, as R's ``p.adjust`` does by default.

    Examples
    --------
    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    if not len(p_values):
        return []
    p = as_numbers(p_values, "p_values")
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()


def group_means(groups: NDArray, values: ArrayLike, weights: NDArray | None = None) -> NDArray:
    """Give the mean of each group's values or rows. Groups are numbered from 0, with no gap."""
    given, totals = np.asarray(values), np.bincount(groups, weights)
    columns = np.atleast_2d(given.T if weights is None else given.T * weights)
    means = np.stack([np.bincount(groups, column) / totals for column in columns], axis=1)
    return means if given.ndim > 1 else means[:, 0]


def _concordant(
    order: NDArray, event: NDArray[np.bool_], ranks: NDArray, strata: ArrayLike | None
) -> tuple[float, NDArray[np.float64]]:
    """Give the share of concordant pairs, and each case's influence on it.

    A pair is an event and any case later in `order`. It is concordant if the event ranks higher.
    """
    count = len(order)
    stratum = as_indices(np.zeros(count) if strata is None else strata, count, "stratum")
    everyone, last = np.ones(count, bool), order.max()
    later, beaten = _pairs_with_earlier(last - order, ranks, stratum, everyone)
    earlier, not_beating = _pairs_with_earlier(order, ranks, stratum, event)
    pairs, wins = event * later + earlier, event * beaten + earlier - not_beating
    if not pairs.any():
        raise BraffastError("No two cases can be compared: too few differ in class or in event.")
    value = wins.sum() / pairs.sum()
    return float(value), (wins - value * pairs) / (pairs.sum() / 2)


def _pairs_with_earlier(
    order: NDArray, ranks: NDArray, stratum: NDArray, among: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Count the earlier cases of each case's stratum, and those ranked below it (a tie is half).

    Every pair is met once, at the highest bit in which its `order` differs: n log² n steps in all.
    """
    earlier, below, span = np.zeros(len(order)), np.zeros(len(order)), ranks.max() + 1
    for bit in range(int(order.max()).bit_length()):
        block = stratum * (order.max() + 1) + (order >> bit)
        keys, second = np.sort((block * span + ranks)[among]), (order >> bit) % 2
        start = (block - 1) * span
        first, low, high, end = np.searchsorted(
            keys, [start, start + ranks, start + ranks + 1, start + span]
        )
        earlier += second * (end - first)
        below += second * ((low + high) / 2 - first)
    return earlier, below
