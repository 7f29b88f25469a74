"""What other columns predict without the image, cross-validated, and what the image adds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, Ridge

from braffast import stats
from braffast.evaluation.cases import Cases, TargetCases
from braffast.evaluation.clinical import known_values, within
from braffast.evaluation.columns import Column
from braffast.evaluation.design import dealt_folds
from braffast.evaluation.performance import SIGNIFICANT, Result, difference, summarised
from braffast.model.head import class_leads, patient_means
from braffast.model.target import Kind
from braffast.training.blas import one_blas_thread

# Where the evaluation's own folds cannot serve.
_FOLDS = 10
# Enough for any list of labs or stages; a column of ids must not fill the memory.
_MOST_CATEGORIES = 100
# An amount is cut at its quartiles, to compare only cases that are alike in it.
_QUARTILES = (0.25, 0.5, 0.75)


def added_value(
    found: TargetCases, columns: Sequence[Column], inner: Mapping[str, NDArray], seed: int
) -> Result:
    """Fit the columns alone and with the image's score, in the same folds, and test the gain.

    `inner` has, for each fold, scores of its training slides from the folds inside it. The other
    folds' held-out scores would not do: their models have seen this fold's truths. It is empty for
    a fixed model, whose scores have seen no truth here.
    """
    cases, columns = found.with_columns(columns)
    folds = cases.folds if inner else _new_folds(cases, seed)

    def image_for(fold: str) -> NDArray:
        if not inner:
            return cases.scores
        scores = inner[fold][found.rows]
        if cases.unit == "patient":
            scores = patient_means(scores, found.slides.flagged, found.slides.patient_index)
        return np.where((folds == fold)[:, None], cases.scores, class_leads(scores))

    images = {fold: image_for(fold) for fold in np.unique(folds).tolist()}
    alone, both = (cases.estimate(_out_of_fold(cases, columns, folds, i)) for i in ({}, images))
    # Useless columns often rank below chance out of fold, where ignoring them would do better.
    floored = [each and replace(each, value=max(each.value, each.chance)) for each in (both, alone)]
    return {
        "columns": [column.name for column in columns],
        "unit": cases.unit,
        "count": len(cases),
        "incomplete": int(np.any([~column.present for column in columns], axis=0).sum()),
        "clinical": summarised(alone, cross_validated=True),
        "image": summarised(cases.estimate(), cases.cross_validated),
        "combined": summarised(both, cross_validated=True),
        "gain": difference(floored[0], floored[1], cross_validated=True),
    }


def confounder(found: TargetCases, column: Column, seed: int, *, same_folds: bool) -> Result:
    """Say how well a column alone predicts the truth, and how the model does where it is equal."""
    present = known_values(found, column)
    cases, column = present.cases, present.column
    result = {**present.summary(), "groups": len(set(column.values)), "suspect": False}
    if result["groups"] < 2 or cases.estimate() is None:
        return {**result, "note": "It does not vary, or the truth does not where it is known."}
    folds = cases.folds if same_folds else _new_folds(cases, seed)
    estimate = cases.estimate(_out_of_fold(cases, [column], folds, {}))
    groups = np.array(column.values)
    if column.numeric:
        groups = np.searchsorted(np.quantile(groups, _QUARTILES), groups)
    # One-sided, since only a column that does predict can explain the result.
    suspect = estimate and estimate.value > estimate.chance and estimate.p(True) / 2 <= SIGNIFICANT
    return {
        **result,
        **summarised(estimate, cross_validated=True),
        "suspect": bool(suspect),
        "within": within(found, cases, groups),
        "note": None,
    }


def _new_folds(cases: Cases, seed: int) -> NDArray[np.str_]:
    folds = min(_FOLDS, int(cases.patient_index.max()) + 1)
    return dealt_folds([cases.target], [cases.truths], cases.patient_index, folds, seed)


@one_blas_thread()
def _out_of_fold(
    cases: Cases, columns: Sequence[Column], folds: NDArray, images: Mapping[str, NDArray]
) -> NDArray[np.float64]:
    """Score each fold with a ridge-penalised model of the others: logistic, linear or Cox."""
    numbers = np.array([c.values for c in columns if c.numeric], float).reshape(-1, len(cases)).T
    indicators = [~column.present[:, None] for column in columns]
    for column in (column for column in columns if not column.numeric):
        names, level, _ = column.levels(_MOST_CATEGORIES)
        indicators.append(level[:, None] == np.arange(len(names)))
    scores = np.zeros(cases.scores.shape)
    for fold, output in product(np.unique(folds).tolist(), range(cases.target.outputs)):
        if (train := folds != fold).any():
            measured = np.column_stack([numbers, images[fold][:, output]]) if images else numbers
            table = np.column_stack([_standardised(measured, train), *indicators])
            slopes = _slopes(cases.target.kind, table[train], cases.truths[train], output)
            # A fold's intercept moves against its own truths, which would rank below chance.
            scores[~train, output] = (table[~train] - table[train].mean(axis=0)) @ slopes
    return scores


def _standardised(numbers: NDArray, train: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Scale columns by their training rows. A missing value becomes the mean."""
    masked = np.ma.masked_invalid(numbers)
    return np.ma.filled((masked - masked[train].mean(axis=0)) / masked[train].std(axis=0), 0)


def _slopes(kind: Kind, table: NDArray, truths: NDArray, output: int) -> NDArray[np.float64]:
    """Fit one output. Of several classes, that is one class against the rest."""
    if kind == "number":
        return Ridge().fit(table, truths).coef_
    if kind == "outcome":
        times, events = truths.T
        if events.any():
            return stats.cox_coefficients(times, events, table, penalty=1)[0]
    elif np.ptp(labels := (truths == (output if kind == "classes" else 1)).astype(int)):
        return LogisticRegression(max_iter=1000).fit(table, labels).coef_[0]
    return np.zeros(table.shape[1])
