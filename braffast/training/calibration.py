"""From patients' out-of-fold scores to a head: its link, its threshold and its accuracy."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import optimize, special
from scipy.stats import t as student

from braffast import stats
from braffast.errors import BraffastError
from braffast.features.collector import Described
from braffast.model.evidence import count_causes, too_little
from braffast.model.head import Head, class_leads, patient_means
from braffast.model.target import Target
from braffast.model.windows.space import Limits, WindowSpace
from braffast.training.folds import cases_of
from braffast.training.windows.sampling import Windows

# Keeps the hazard ratio finite where the scores order every event rightly.
_COX_PENALTY = 1.0


def fit_head(
    target: Target,
    truth: np.ndarray,
    patients: np.ndarray,
    scores: np.ndarray,
    flagged: np.ndarray,
    sensitivity: float | None = None,
) -> Head:
    """`scores` has a row for each slide, NaN where it has none."""
    first, means = patient_scores(truth, patients, scores, flagged)
    if not len(first):
        return Head(target, 0.0, (0.0,) * target.outputs)
    values, threshold, counts, by_class = truth[first], 0.0, [len(first)], None
    if target.classes:
        labels = values.astype(int)
        counts = np.bincount(labels, minlength=len(target.classes)).tolist()
        slope, intercepts = fit_logistic(means, labels, len(target.classes))
        if target.kind == "classes" and slope:
            # Without the classes' shares, so that all weigh alike in the call, as two classes do.
            ahead = (intercepts - np.log(_softened(labels, target.outputs).sum(0))) / slope
            by_class = tuple((ahead.mean() - ahead).tolist())
        if sensitivity is not None and target.kind == "binary":
            threshold = screening_threshold(means[:, 0], labels, sensitivity)
    elif target.kind == "number":
        slope = max(np.cov(means[:, 0], values, bias=True)[0, 1] / (means.var() or 1), 0)
        intercepts = [values.mean() - slope * means.mean()]
    else:
        counts.append(int(values[:, 1].sum()))
        slope, threshold = 0.0, float(np.median(means))
        with suppress(BraffastError):  # no events
            slope = max(
                stats.cox_coefficients(values[:, 0], values[:, 1], means, _COX_PENALTY)[0][0], 0
            )
        intercepts = [-slope * threshold]
    return Head(
        target=target,
        slope=float(slope),
        intercepts=tuple(map(float, intercepts)),
        threshold=threshold,
        counts=tuple(counts),
        accuracy=_accuracy(target, values, means, patients[first]),
        class_thresholds=by_class,
    )


def patient_scores(
    truth: np.ndarray, patients: np.ndarray, scores: np.ndarray, flagged: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `cases_of` that has a score, its first slide and its `patient_means`."""
    case, first = cases_of(truth, patients, np.isfinite(scores[:, 0]))
    known = case >= 0
    return first, patient_means(scores[known], flagged[known], case[known])


def flagged_slides(
    slides: Sequence[Described],
    patients: np.ndarray,
    windows: Windows,
    space: WindowSpace,
    limits: Limits,
) -> np.ndarray:
    """Which training slides `predict` would flag, as far as their sampled `windows` show.

    A patient's only slide counts either way, and so is not judged.
    """
    flagged = np.zeros(len(slides), bool)
    starts = np.searchsorted(windows.slide, np.arange(len(slides) + 1))
    judged = (np.bincount(patients)[patients] > 1) & (np.diff(starts) > 0)
    for index in np.flatnonzero(judged).tolist():
        rows, layout = slice(*starts[index : index + 2]), slides[index].layout
        vectors, fullness = windows.vectors[rows], windows.fullness[rows]
        unfamiliar = limits.unfamiliar(vectors, space.embed(vectors, fullness))
        used, lost = count_causes(layout.causes)
        familiar = 1 - float(np.average(unfamiliar, weights=fullness))
        flagged[index] = bool(
            limits.reason(np.average(vectors, 0, fullness), fullness.sum())
            or too_little(used, lost, limits.least_patches * layout.share, familiar)
        )
    return flagged


def fit_logistic(scores: np.ndarray, labels: np.ndarray, classes: int) -> tuple[float, Any]:
    """Platt scaling, with one slope for all classes. Scores no better than chance give 0.

    Two classes have one column of scores and get one intercept.
    """
    counts = np.bincount(labels, minlength=classes)
    binary = scores.shape[1] == 1
    logits = np.hstack([np.zeros_like(scores), scores]) if binary else scores
    spread = max(float(scores.std()), 1e-12)
    wanted = _softened(labels, classes)

    def loss(at: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(at[0] * logits / spread + np.r_[0, at[1:]], axis=1)
        excess = np.exp(logs) - wanted
        return -(wanted * logs).sum(), np.r_[(excess * logits).sum() / spread, excess.sum(0)[1:]]

    fitted = optimize.minimize(loss, np.zeros(classes), jac=True, method="BFGS").x
    slope, intercepts = fitted[0] / spread, np.r_[0, fitted[1:]]
    if slope <= 0 or not np.ptp(scores):
        rates = np.log(np.maximum(counts, 0.5))
        slope, intercepts = 0.0, rates - rates[0]
    return slope, intercepts[1:] if binary else intercepts


def _softened(labels: np.ndarray, classes: int) -> np.ndarray:
    """Platt's targets, which keep a small, separable cohort from claiming certainty."""
    doubt = 1 / (np.bincount(labels)[labels, None] + 2)
    return np.where(labels[:, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1))


def screening_threshold(scores: np.ndarray, labels: np.ndarray, sensitivity: float) -> float:
    """The score above which a new positive patient falls with that probability.

    A new positive is as likely to fall in any of the n + 1 gaps between the n known ones.
    """
    positives = np.sort(scores[labels == 1])
    missed = int((1 - sensitivity) * (len(positives) + 1) + 1e-9)
    threshold = positives[max(missed - 1, 0)]
    if not missed and (count := len(positives)) > 1:
        # Too few are known to reach so far, so a normal model of their scores goes on below them.
        reach = student.ppf(min(sensitivity, 0.999), count - 1) * np.sqrt(1 + 1 / count)
        threshold = min(threshold, positives.mean() - reach * positives.std(ddof=1))
    return float(np.nextafter(threshold, -np.inf))


def _accuracy(
    target: Target, values: np.ndarray, scores: np.ndarray, patients: np.ndarray
) -> dict[str, Any]:
    try:
        found = stats.measure(target.kind, values, class_leads(scores), patients)
    except BraffastError:
        return {}
    interval = list(found.interval(cross_validated=True))
    return {"measure": stats.MEASURES[target.kind], "value": found.value, "interval": interval}
