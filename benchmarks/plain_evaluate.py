"""The paper's nested cross-validation in plain scikit-learn, on descriptors in memory."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from braffast import Recipe


def _codebook(per_slide, each, words, recipe, random):
    samples = [
        rows[random.choice(len(rows), min(len(rows), each), replace=False)] for rows in per_slide
    ]
    weights = np.concatenate([np.full(len(rows), 1 / len(rows), np.float32) for rows in samples])
    words = min(words, len(weights) // 16)  # as braffast does where a class has few windows
    kmeans = KMeans(words, n_init=1, max_iter=recipe.kmeans_steps, random_state=0)
    return kmeans.fit(np.concatenate(samples), sample_weight=weights)


def _windows(grid, kmeans, recipe):
    size, words = recipe.window, recipe.patch_words
    rows, columns = grid.shape[0] // size, grid.shape[1] // size
    codes = kmeans.predict(grid.reshape(-1, 96)).reshape(rows, size, columns, size)
    places = np.arange(rows * columns).reshape(rows, 1, columns, 1) * words + codes
    counts = np.bincount(places.ravel(), minlength=rows * columns * words)
    return counts.reshape(-1, words).astype(np.float32) / size**2


def _merit(machine, vectors, labels):
    """The AUC; as in braffast, the balanced hinge loss settles ties."""
    margins = machine.decision_function(vectors)
    hinge = np.maximum(1 - margins * (2 * labels - 1), 0) / np.bincount(labels)[labels]
    return roc_auc_score(labels, margins) - 1e-7 * hinge.sum()


def _scores(windows, labels, known, recipe, random):
    """Every slide's margin, from every step that sees labels fitted on `known`."""
    codebook = np.concatenate(
        [
            _codebook(
                [windows[i] for i in known if labels[i] == label],
                recipe.windows_per_slide,
                recipe.window_words,
                recipe,
                random,
            ).cluster_centers_
            for label in (0, 1)
        ]
    )
    codes = pairwise_distances_argmin(np.concatenate(windows), codebook).reshape(len(windows), -1)
    vectors = np.array([np.bincount(row, minlength=len(codebook)) / len(row) for row in codes])
    vectors = StandardScaler().fit(vectors[known]).transform(vectors)
    ranking, left = np.arange(len(codebook)), len(codebook)
    while left > recipe.feature_counts[0]:
        linear = SVC(kernel="linear", class_weight="balanced").fit(
            vectors[known][:, ranking[:left]], labels[known]
        )
        ranking[:left] = ranking[np.argsort(-np.abs(linear.coef_[0]))]
        left -= max(left // 10, 1)
    counts = sorted({min(count, len(codebook)) for count in recipe.feature_counts})
    searches = [
        GridSearchCV(
            SVC(class_weight="balanced"),
            {"C": recipe.costs, "gamma": np.array(recipe.gammas) / count},
            scoring=_merit,
            cv=StratifiedKFold(recipe.inner_folds, shuffle=True, random_state=0),
        ).fit(vectors[known][:, ranking[:count]], labels[known])
        for count in counts
    ]
    best = max(searches, key=lambda search: search.best_score_)
    return best.decision_function(vectors[:, ranking[: best.n_features_in_]])


def _fit(grids, labels, known, recipe, random):
    patches = [grids[index].reshape(-1, 96) for index in known]
    kmeans = _codebook(patches, recipe.patches_per_slide, recipe.patch_words, recipe, random)
    windows = [_windows(grid, kmeans, recipe) for grid in grids]
    held_out = np.zeros(len(labels))
    for fit, test in StratifiedKFold(recipe.inner_folds, shuffle=True, random_state=0).split(
        known, labels[known]
    ):
        held_out[known[test]] = _scores(windows, labels, known[fit], recipe, random)[known[test]]
    scores = _scores(windows, labels, known, recipe, random)
    platt = LogisticRegression().fit(held_out[known, None], labels[known])
    return scores, platt.predict_proba(scores[:, None])[:, 1]


def cross_validate(
    grids: list[np.ndarray], labels: np.ndarray, recipe: Recipe, folds: int
) -> np.ndarray:
    """Out-of-fold scores. Like `evaluate`, it calibrates, and ends with a model of every slide."""
    random, scores = np.random.default_rng(0), np.zeros(len(labels))
    for known, test in StratifiedKFold(folds, shuffle=True, random_state=0).split(labels, labels):
        scores[test] = _fit(grids, labels, known, recipe, random)[0][test]
    _fit(grids, labels, np.arange(len(labels)), recipe, random)
    return scores
