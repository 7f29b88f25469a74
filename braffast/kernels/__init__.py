"""The vectorised kernels, with their arguments checked."""

from braffast.kernels.codes import assign, sum_by_code, window_frequencies
from braffast.kernels.images import (
    BOUNDARIES,
    FILTERS,
    GABOR_VALUES,
    PATCH,
    deconvolve,
    describe,
    describe_patches,
    gabor_responses,
    shrink_area,
)
from braffast.kernels.simd import instruction_set, instruction_sets

__all__ = [
    "BOUNDARIES",
    "FILTERS",
    "GABOR_VALUES",
    "PATCH",
    "assign",
    "deconvolve",
    "describe",
    "describe_patches",
    "gabor_responses",
    "instruction_set",
    "instruction_sets",
    "shrink_area",
    "sum_by_code",
    "window_frequencies",
]
