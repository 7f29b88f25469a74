"""From the teachers' values to the few that the student learns."""

import numpy as np

from distillation.teachers import WIDTHS

OUTPUTS = 128
# Of DINOv2-small and of EfficientNet-B0.
_TEACHER_WEIGHTS = (1.0, 0.7)
# A source's mean is partly its lab, which is unwanted, and partly its kind of tissue.
_SOURCE_MEAN_REMOVED = 0.5
# Each component is divided by its variance to this power: 0.5 would whiten fully.
_WHITENING = 0.25


def targets_of(by_source: list[np.ndarray], shares: np.ndarray) -> np.ndarray:
    """Return a row of `OUTPUTS` for each field. `shares` says how often each one is drawn."""
    values = np.vstack(by_source).astype(float)
    mean = shares @ values
    deviations = np.sqrt(shares @ (values - mean) ** 2)
    weights = np.repeat(_TEACHER_WEIGHTS / np.sqrt(WIDTHS), WIDTHS)
    centred = [each - mean - _SOURCE_MEAN_REMOVED * (each.mean(0) - mean) for each in by_source]
    standardised = np.vstack(centred) * weights / deviations

    variances, axes = np.linalg.eigh((standardised.T * shares) @ standardised)
    largest = np.argsort(-variances)[:OUTPUTS]
    targets = standardised @ axes[:, largest] / variances[largest] ** _WHITENING
    return (targets / np.sqrt(np.mean(shares @ targets**2))).astype(np.float32)
