"""Linear maps that mute what differs between labs."""

import numpy as np


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """W such that W.T @ matrix @ W is the identity."""
    return np.linalg.inv(np.linalg.cholesky(matrix)).T


def nuisance_whitening(values: np.ndarray, shifts: np.ndarray, strength: float) -> np.ndarray:
    """Standardise `values`, then shrink the directions in which `shifts` move them."""
    scale = np.sqrt(values.var(0) + 1e-6)
    moves = shifts.reshape(-1, len(scale)) / scale
    return (
        inverse_root(np.eye(len(scale)) + strength * moves.T @ moves / len(moves)) / scale[:, None]
    )


def leading_components(values: np.ndarray, whitening: np.ndarray, count: int) -> np.ndarray:
    """The map onto the `count` directions in which whitened values vary most."""
    centred = values - values.mean(0)
    axes = np.linalg.eigh(whitening.T @ (centred.T @ centred) @ whitening).eigenvectors
    return whitening @ axes[:, ::-1][:, :count]
