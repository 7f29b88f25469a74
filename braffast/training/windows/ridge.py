"""Fitting window scores by ridge regression, so that their mean predicts a patient's target."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from braffast.inference.estimates import group_means
from braffast.kernels.threads import stop_if_abandoned
from braffast.model.target import Target
from braffast.model.windows.scorer import SCORE_BOUND, WindowScorer, decisiveness
from braffast.model.windows.space import WindowSpace
from braffast.training.folds import cases_of
from braffast.training.windows.sampling import Windows

# A patient's mean must fit the target; each of their windows need only do so this much.
_WINDOW_LOSS = 0.5
# Codewords that nearly coincide would otherwise need huge coefficients.
_LEAST_EIGENVALUE = 1e-3


class Features(NamedTuple):
    """Sampled windows in a basis where the ridge is the norm of the fitted function."""

    values: np.ndarray
    basis: np.ndarray  # from `Embedded.features`


def features_of(space: WindowSpace, windows: Windows) -> Features:
    embedded, linear = space.embed(windows.vectors, windows.fullness), space.whitening.shape[1]
    kernel = space.features_of_codewords()[:, linear:].astype(float)
    strengths, axes = np.linalg.eigh(kernel)
    nystroem = axes / np.sqrt(np.maximum(strengths, _LEAST_EIGENVALUE))
    values = embedded.features
    values[:, linear:] = values[:, linear:] @ nystroem.astype(np.float32)
    return Features(values, linalg.block_diag(np.eye(linear), nystroem))


def fit_scorer(
    space: WindowSpace,
    windows: Windows,
    targets: tuple[Target, ...],
    truths: tuple[np.ndarray, ...],
    patients: np.ndarray,
    fold: np.ndarray | None,
    penalty: float,
) -> tuple[WindowScorer, list[np.ndarray]]:
    """Give the scorer, and for each target the slides' scores when their `fold` is held out."""
    features = features_of(space, windows)
    fits = [
        fit_target(features, windows, target, truth, patients, fold, penalty)
        for target, truth in zip(targets, truths, strict=True)
    ]
    coefficients, intercepts, held_out = zip(*fits, strict=True)
    scorer = WindowScorer(
        (features.basis @ np.hstack(coefficients)).astype(np.float32, order="C"),
        np.concatenate(intercepts).astype(np.float32),
    )
    return scorer, list(held_out)


def fit_target(
    features: Features,
    windows: Windows,
    target: Target,
    truth: np.ndarray,
    patients: np.ndarray,
    fold: np.ndarray | None,
    penalty: float,
    prior: np.ndarray | float = 0.0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The coefficients, intercepts and held-out scores of one target.

    The penalty pulls the coefficients to `prior`, which is for responses with a deviation of 1.
    """
    has_windows = np.bincount(windows.slide, minlength=len(patients)) > 0
    case, first = cases_of(truth, patients, has_windows)
    weights = windows.weights(case + 1) * (case[windows.slide] >= 0)
    owner = np.maximum(case[windows.slide], 0)
    pooling = sparse.csr_array(
        (weights.astype(np.float32), (owner, np.arange(len(owner)))), (len(first), len(owner))
    )
    means, values = pooling @ features.values, truth[first]
    case_fold = np.zeros(len(first), int) if fold is None else fold[first]
    weights *= _balance(target, values)[owner]
    # The spread of windows around their patient's mean, by fold, so that it is summed only once.
    scatter, mass = {}, {}
    for each in np.unique(case_fold):
        rows = np.flatnonzero((case_fold[owner] == each) & (weights > 0))
        offsets = features.values[rows] - means[owner[rows]]
        offsets *= np.sqrt(weights[rows], dtype=np.float32)[:, None]
        scatter[each], mass[each] = (offsets.T @ offsets).astype(float), weights[rows].sum()

    def fit(without: int | None) -> tuple[np.ndarray, np.ndarray]:
        stop_if_abandoned()
        known, folds = case_fold != without, [each for each in scatter if each != without]
        within = sum(scatter[each] for each in folds) / sum(mass[each] for each in folds)
        shares, wanted = _balance(target, values[known]), responses(target, values[known])
        centre = shares @ means[known]
        centred = means[known] - centre
        between = (centred.T * shares) @ centred
        normal = between + _WINDOW_LOSS * within
        ridge = penalty / len(set(patients[first][known]))
        normal[np.diag_indices_from(normal)] += ridge
        pull = ridge * prior * np.sqrt(np.mean(shares @ (wanted - shares @ wanted) ** 2))
        slopes = linalg.cho_solve(linalg.cho_factor(normal), (centred.T * shares) @ wanted + pull)
        slopes /= np.sqrt(np.mean(((between + within) @ slopes * slopes).sum(0)) + 1e-12)
        return slopes, -centre @ slopes

    held_out = np.full((len(patients), target.outputs), np.nan)
    for each in scatter if fold is not None and len(scatter) > 1 else ():
        slopes, intercepts = fit(each)
        rows = np.flatnonzero(fold[windows.slide] == each)  # type: ignore[index]
        scores = np.clip(features.values[rows] @ slopes + intercepts, -SCORE_BOUND, SCORE_BOUND)
        slides, slide = np.unique(windows.slide[rows], return_inverse=True)
        votes = windows.fullness[rows] * decisiveness(scores)
        held_out[slides] = group_means(slide, scores, votes)
    return *fit(None), held_out


def _balance(target: Target, values: np.ndarray) -> np.ndarray:
    """Weights that add up to 1, and are equal for each class where there are classes."""
    if not target.classes:
        return np.full(len(values), 1 / len(values))
    weights = 1 / np.bincount(values.astype(int))[values.astype(int)]
    return weights / weights.sum()


def responses(target: Target, values: np.ndarray) -> np.ndarray:
    """What each output is regressed on: the loss is all that differs between kinds of target."""
    if target.kind == "classes":
        return (values[:, None] == np.arange(target.outputs)).astype(float)
    if target.kind == "outcome":
        # Martingale residuals: the gradient of Cox's likelihood where all risks are equal.
        times, events = values.T
        moments, moment, counts = np.unique(times, return_inverse=True, return_counts=True)
        at_risk = np.cumsum(counts[::-1])[::-1]
        hazard = np.cumsum(np.bincount(moment, events, len(moments)) / at_risk)
        return (events - hazard[moment])[:, None]
    return ((values - values.mean()) / (values.std() or 1))[:, None]
