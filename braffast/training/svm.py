"""Feature elimination and a tuned RBF SVM, as a scikit-learn classifier."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from braffast import stats
from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.kernels.threads import stop_if_abandoned
from braffast.model.codebooks.scorer import Svm
from braffast.model.recipe import Recipe, load_recipe
from braffast.training.blas import one_blas_thread
from braffast.training.folds import inner_folds, patient_numbers, patients_per_class

_DEFAULT = load_recipe("default")


class EstimatorError(BraffastError, ValueError):
    """scikit-learn's tools expect a ValueError for bad data."""


class RfeSvm(ClassifierMixin, BaseEstimator):
    """A class-balanced RBF SVM on the features that recursive elimination ranks best.

    Parameters
    ----------
    feature_counts : sequence of int
        The numbers of features to try. With none, every feature is used.
    costs : sequence of float
        The values of C to try.
    gammas : sequence of float
        The values of γ to try, before division by the number of standardised features.
    folds : int
        Inner folds, in which the settings with the best AUC are found.
    standardise : bool
        If false, features keep their scale, and γ is divided by their total variance.
    random_state : int or None

    Attributes
    ----------
    classes_ : array of shape (2,)
    selected_ : int array
        The features in use.
    C_, gamma_ : float

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 5))
    >>> RfeSvm(feature_counts=[1]).fit(X, X[:, 3] > 0).selected_
    array([3])
    """

    def __init__(
        self,
        feature_counts: Sequence[int] = _DEFAULT.feature_counts,
        costs: Sequence[float] = _DEFAULT.costs,
        gammas: Sequence[float] = _DEFAULT.gammas,
        *,
        folds: int = _DEFAULT.inner_folds,
        standardise: bool = _DEFAULT.standardise,
        random_state: int | None = 0,
    ) -> None:
        self.feature_counts = feature_counts
        self.costs = costs
        self.gammas = gammas
        self.folds = folds
        self.standardise = standardise
        self.random_state = random_state

    @classmethod
    def from_recipe(cls, recipe: Recipe | PathLike, random_state: int | None = 0) -> Self:
        """The classifier with a recipe's settings; for `paper`, the one that `train` fits."""
        settings = load_recipe(recipe)
        return cls(
            settings.feature_counts,
            settings.costs,
            settings.gammas,
            folds=settings.inner_folds,
            standardise=settings.standardise,
            random_state=random_state,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` gives each row's patient, whom the inner folds then keep together."""
        values, targets = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(targets)
        if (kind := type_of_target(targets)) != "binary":
            raise EstimatorError(f"Only binary classification is supported, and y is {kind}.")
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) < 2:
            raise EstimatorError("y has one class only; two are needed.")
        if groups is not None and np.shape(groups) != labels.shape:
            raise EstimatorError("groups must have one value for each row of X.")
        grid = _DEFAULT.changed(
            feature_counts=() if self.feature_counts is None else self.feature_counts,
            costs=self.costs,
            gammas=self.gammas,
            inner_folds=self.folds,
        )
        scaler = StandardScaler().fit(values)
        scale = scaler.scale_ if self.standardise else np.ones_like(scaler.scale_)
        values = (values - scaler.mean_) / scale
        patients = patient_numbers(np.arange(len(labels)) if groups is None else groups)

        with config_context(assume_finite=True, skip_parameter_validation=True):
            # A constant feature says nothing, and would only dilute γ.
            usable = (
                np.flatnonzero(np.ptp(values, axis=0))
                if np.ptp(values, axis=0).any()
                else np.arange(1)
            )
            counts = sorted(
                {min(count, len(usable)) for count in grid.feature_counts or [len(usable)]}
            )
            ranking = usable[rank_features(values[:, usable], labels, counts[0])]
            subsets = [np.sort(ranking[:count]) for count in counts]
            self.selected_, gamma, self.C_ = self._search(values, labels, patients, subsets, grid)
            used = values[:, self.selected_]
            self.gamma_ = gamma / self._variance(used)
            fitted = _fit_svm(used, labels, self.C_, kernel="rbf", gamma=self.gamma_)
        self.svm_ = Svm(
            selected=self.selected_.astype(np.int64),
            centre=scaler.mean_[self.selected_],
            scale=scale[self.selected_],
            support=used[fitted.support_],
            dual=fitted.dual_coef_[0].copy(),
            intercept=float(fitted.intercept_[0]),
            gamma=self.gamma_,
        )
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "svm_")
        values = validate_data(self, X, dtype=np.float64, reset=False)
        return np.array([self.svm_.margin(vector) for vector in values])

    def predict(self, X: ArrayLike) -> np.ndarray:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def _variance(self, values: np.ndarray) -> float:
        return float(values.shape[1] if self.standardise else values.var(0).sum() or 1)

    def _search(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        patients: np.ndarray,
        subsets: list[np.ndarray],
        grid: Recipe,
    ) -> tuple[np.ndarray, float, float]:
        """The subset, γ and C with the best AUC in the inner folds.

        Many tie, since the codebooks and the ranking have seen these labels. The least hinge loss
        then wins: its margins are on a scale that means the same from one training set to another.
        """
        choices = [
            (s, gamma, cost) for s in subsets for gamma in grid.gammas for cost in grid.costs
        ]
        if len(choices) == 1 or min(patients_per_class(labels, patients)) < 2:
            return subsets[-1], grid.gammas[len(grid.gammas) // 2], grid.costs[len(grid.costs) // 2]
        fold = inner_folds(labels, patients, grid.inner_folds, self.random_state)
        tests = [fold == each for each in np.unique(fold) if np.ptp(labels[fold != each])]
        margins: np.ndarray = np.zeros(
            (len(subsets), len(grid.gammas), len(grid.costs), len(labels))
        )
        for by_gamma, subset in zip(margins, subsets, strict=True):
            distances = euclidean_distances(values[:, subset], squared=True)
            distances /= self._variance(values[:, subset])
            for by_cost, gamma in zip(by_gamma, grid.gammas, strict=True):
                kernel = np.exp(-gamma * distances)
                for test in tests:
                    by_cost[:, test] = list(_held_out_margins(kernel, labels, test, grid.costs))
        margins = margins.reshape(len(choices), -1)
        hinge = (np.maximum(1 - margins * (2 * labels - 1), 0) / np.bincount(labels)[labels]).sum(1)
        aucs = sum(
            np.array([stats.auc(labels[test], each) for each in margins[:, test]])
            for test in tests
            if np.ptp(labels[test])
        )
        return choices[np.lexsort((hinge, -np.round(aucs + np.zeros(len(choices)), 9)))[0]]


def rank_features(values: np.ndarray, labels: np.ndarray, fewest: int) -> np.ndarray:
    """Features from best to worst by a linear SVM, dropping a tenth at a time to `fewest`."""
    ranking, left = np.arange(values.shape[1]), values.shape[1]
    while left > fewest:
        used = values[:, ranking[:left]]
        fitted = _fit_svm(used @ used.T, labels, 1.0)
        weights = fitted.dual_coef_[0] @ used[fitted.support_]
        ranking[:left] = ranking[:left][np.argsort(-np.abs(weights), kind="stable")]
        left -= max(left // 10, 1)
    return ranking


def _fit_svm(
    data: np.ndarray, labels: np.ndarray, cost: float, kernel: str = "precomputed", gamma: float = 1
) -> SVC:
    stop_if_abandoned()
    # A seed keeps SVC from drawing one from numpy's global state.
    machine = SVC(C=cost, kernel=kernel, gamma=gamma, random_state=0)
    return machine.fit(data, labels, sample_weight=_balance(labels))


def _balance(labels: np.ndarray) -> np.ndarray:
    return len(labels) / (2 * np.bincount(labels))[labels]


def _held_out_margins(
    kernel: np.ndarray, labels: np.ndarray, test: np.ndarray, costs: Sequence[float]
) -> Iterator[np.ndarray]:
    """For each cost, rising. Once no coefficient is at its bound, a higher cost changes nothing."""
    columns, known = kernel[:, ~test], labels[~test]
    within, across, bounded = np.ascontiguousarray(columns[~test]), columns[test], True
    for cost in costs:
        if bounded:
            fitted = _fit_svm(within, known, cost)
            dual, support = fitted.dual_coef_[0], fitted.support_
            margins = across[:, support] @ dual + fitted.intercept_[0]
            bounded = bool((np.abs(dual) >= 0.999999 * cost * _balance(known)[support]).any())
        yield margins
