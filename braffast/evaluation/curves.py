"""The points of the report's curves, with their 95% bands."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from braffast import stats
from braffast.inference.roc import counts_down_the_ranking

_BAND_POINTS = 101


class Curve(NamedTuple):
    """A line, and the low and high ends of its band at `band_x`."""

    x: NDArray
    y: NDArray
    band_x: NDArray
    band: NDArray


class RiskGroup(NamedTuple):
    """A Kaplan-Meier curve, the points where patients were censored, and the numbers at risk."""

    curve: Curve
    censored: NDArray[np.bool_]
    at_risk: list[int]


def roc_curve(labels: NDArray[np.bool_], scores: NDArray, patients: NDArray, seed: int) -> Curve:
    hits, false_alarms = counts_down_the_ranking(labels, scores)
    rates = np.linspace(0, 1, _BAND_POINTS)
    band = stats.roc_band(labels, scores, rates, patients, seed=seed)
    return Curve(false_alarms / false_alarms[-1], hits / hits[-1], rates, band)


def precision_recall(labels: NDArray[np.bool_], scores: NDArray) -> tuple[NDArray, NDArray]:
    """Give the recalls, from 0, and the precision on the way to each."""
    hits, false_alarms = counts_down_the_ranking(labels, scores)
    precision = hits[1:] / (hits + false_alarms)[1:]
    return hits / max(hits[-1], 1), np.append(precision[0], precision)


def risk_group(follow_up: NDArray, counted_at: NDArray) -> RiskGroup:
    times, events = follow_up.T
    found = stats.kaplan_meier(times, events)
    steps = np.append(0, found.times)
    band = np.column_stack([[1, 1], stats.survival_band(times, events)])
    return RiskGroup(
        Curve(steps, np.append(1, found.survival), steps, band),
        np.append(False, np.isin(found.times, times[events == 0])),
        [int((times >= time).sum()) for time in counted_at],
    )
