"""From scores to a call, for each kind of target, and from slides to their patient."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from braffast.model.prediction import Call
from braffast.model.target import Target

NO_SCORE = "it has no score"
# In the logarithm. It only keeps a damaged model's hazard finite.
_LARGEST_HAZARD = 50
# Where the flag took most of a patient's slides, the rest may only have slipped past it.
_LEAST_RELIABLE = 1 / 3


@dataclass(frozen=True)
class Head:
    """One target of a model. Its link takes ``slope * score + intercept``.

    Attributes
    ----------
    target : Target
    slope : float
        0 where held-out patients were ranked no better than by chance.
    intercepts : tuple of float
        One for each of `target.outputs`.
    threshold : float
        The score at which the call changes.
    counts : tuple of int
        The training patients: in each class, or in all, and for an outcome then its events.
    accuracy : dict
        `measure`, `value` and `interval`, over the training patients in the inner folds.
    class_thresholds : tuple of float or None
        Of several classes, the one whose score is furthest above its own is called. A class that
        lies between two others seldom has the highest score. None means 0 for each.
    """

    target: Target
    slope: float
    intercepts: tuple[float, ...]
    threshold: float = 0.0
    counts: tuple[int, ...] = ()
    accuracy: dict[str, Any] = field(default_factory=dict)
    class_thresholds: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        kind, classes = self.target.kind, len(self.target.classes)
        sizes = {len(self.intercepts), len(self.class_thresholds or self.intercepts)}
        if sizes != {self.target.outputs} or not {
            "binary": classes == 2,
            "classes": classes >= 2,
        }.get(kind, True):
            raise ValueError("a target's parts do not fit each other")

    @property
    def threshold_probability(self) -> float:
        """For two classes, the probability at which the call changes. It need not be 0.5."""
        linked = self.slope * self.threshold + self.intercepts[0]
        return _logistic(linked) if self.target.kind == "binary" else math.nan

    def call(self, scores: Sequence[float] | np.ndarray, reason: str = "") -> Call:
        """What a slide's or a patient's scores mean."""
        target, raw = self.target, np.asarray(scores, float)
        thresholds = self.class_thresholds or (self.threshold,) * target.outputs
        best = int((raw - thresholds).argmax())
        score, linked = float(raw[best]), self.slope * raw + self.intercepts
        probabilities, value, threshold = np.empty(0), math.nan, thresholds[best]
        above = score > threshold
        if target.kind == "binary":
            positive, label, best = _logistic(linked[0]), target.classes[above], 1
            probabilities = np.array([1 - positive, positive])
        elif target.kind == "classes":
            odds = np.exp(linked - linked.max())
            probabilities, label = odds / odds.sum(), target.classes[best]
        elif target.kind == "number":
            value = float(linked[0])
            label = f"{value:.4g}"
        else:
            value = float(np.exp(np.minimum(linked[0], _LARGEST_HAZARD)))
            label = "high risk" if above else "low risk"
        if math.isnan(score):
            reason = reason or NO_SCORE
        return Call(
            target=target,
            label="" if reason else label,
            score=score,
            probability=float(probabilities[best]) if len(probabilities) else math.nan,
            reason=reason,
            threshold=threshold,
            threshold_probability=self.threshold_probability,
            value=value,
            scores=tuple(raw.tolist()),
            thresholds=thresholds,
            probabilities=tuple(probabilities.tolist()),
        )

    def for_patient(self, calls: Sequence[Call], names: Sequence[str] = ()) -> Call:
        """A patient's call, from the mean score of their reliable slides; see `slides_that_count`.

        It has no label if under a third of the slides are reliable, those with no tumour apart.
        Its reason then gives the slides' own, after their `names`.
        """
        scores, flagged = np.array([call.scores for call in calls]), flags_of(calls)
        reliable, reason = int((~flagged).sum()), ""
        telling = sum(not call.lacks_tumour for call in calls)
        if reliable < max(_LEAST_RELIABLE * telling, 1):
            starts = [f"{name}: " for name in names] or [""] * len(calls)
            doubts = [a + call.reason for a, call in zip(starts, calls, strict=True) if call.reason]
            few = [f"only {reliable} of {telling} slides can be relied on"] * bool(reliable)
            reason = "; ".join(dict.fromkeys([*few, *doubts]))
        return self.call(patient_means(scores, flagged, np.zeros(len(calls), int))[0], reason)


def _logistic(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def flags_of(calls: Sequence[Call]) -> np.ndarray:
    return np.array([bool(call.reason) for call in calls], bool)


def slides_that_count(scores: np.ndarray, flagged: np.ndarray, patient: np.ndarray) -> np.ndarray:
    """Which rows of scores make up their patient's: the reliable ones, or with none, all there are.

    Patients are numbered from 0.
    """
    scored = ~np.isnan(scores).any(axis=1)
    reliable = scored & ~flagged
    return np.where(np.bincount(patient, reliable)[patient] > 0, reliable, scored)


def patient_means(scores: np.ndarray, flagged: np.ndarray, patient: np.ndarray) -> np.ndarray:
    """Each patient's mean of `slides_that_count`; NaN if none has a score.

    Examples
    --------
    >>> scores, flagged = np.array([[1.0], [3.0], [9.0], [7.0]]), np.array([0, 0, 1, 1], bool)
    >>> patient_means(scores, flagged, np.array([0, 0, 0, 1])).tolist()
    [[2.0], [7.0]]
    """
    used = slides_that_count(scores, flagged, patient)
    counts = np.bincount(patient, used)
    sums = np.zeros((len(counts), scores.shape[1]))
    np.add.at(sums, patient[used], scores[used])
    return sums / np.where(counts > 0, counts, np.nan)[:, None]


def class_leads(scores: np.ndarray) -> np.ndarray:
    """What ranks cases for each of several classes: its score less the best of the others'.

    A middle class's own score hardly varies, but it leads where neither neighbour does. A single
    column stays as it is.

    Examples
    --------
    >>> class_leads(np.array([[-3, 0, 3], [0, 0, 0]])).tolist()
    [[-6, -3, 3], [0, 0, 0]]
    """
    if scores.shape[1] == 1:
        return scores
    second, best = np.hsplit(np.sort(scores, axis=1)[:, -2:], 2)
    return scores - np.where(scores == best, second, best)
