"""From out-of-fold scores to a probability and a screening threshold."""

import numpy as np
from scipy.stats import t as student
from sklearn.linear_model import LogisticRegression


def fit_sigmoid(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Platt's slope and intercept. Scores that rank no better than chance give the base rate."""
    positives, negatives = labels.sum(), len(labels) - labels.sum()
    # Platt's softened targets keep a small, separable cohort from claiming certainty.
    targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre, spread = scores.mean(), max(scores.std(), 1e-12)
    fitted = LogisticRegression(C=1e6, solver="newton-cholesky", random_state=0).fit(
        np.tile((scores - centre) / spread, 2)[:, None],
        np.repeat([1, 0], len(scores)),
        sample_weight=np.concatenate([targets, 1 - targets]),
    )
    slope = fitted.coef_[0, 0] / spread
    if slope <= 0:
        return 0.0, float(np.log(positives / negatives))
    return float(slope), float(fitted.intercept_[0] - slope * centre)


def screening_threshold(scores: np.ndarray, labels: np.ndarray, sensitivity: float) -> float:
    """The score above which a new positive slide falls with that probability.

    A new positive is as likely to fall in any of the n + 1 gaps between the n known ones.
    """
    positives = np.sort(scores[labels == 1])
    missed = int((1 - sensitivity) * (len(positives) + 1) + 1e-9)
    threshold = positives[max(missed - 1, 0)]
    if not missed:
        # Too few are known to reach so far, so a normal model of their scores goes on below them.
        count = len(positives)
        reach = student.ppf(min(sensitivity, 0.999), count - 1) * np.sqrt(1 + 1 / count)
        threshold = min(threshold, positives.mean() - reach * positives.std(ddof=1))
    return float(np.nextafter(threshold, -np.inf))
