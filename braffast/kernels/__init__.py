"""The vectorised kernels, with their arguments checked."""

from braffast.kernels.codes import (
    MOMENT_UNIT,
    assign,
    moment_sums,
    project,
    sum_by_code,
    window_frequencies,
)
from braffast.kernels.images import (
    BOUNDARIES,
    FILTERS,
    GABOR_VALUES,
    PATCH,
    STAINS,
    TEXTURE_VALUES,
    deconvolve,
    describe,
    describe_patches,
    gabor_responses,
    shrink_area,
    texture,
)
from braffast.kernels.simd import instruction_set, instruction_sets

__all__ = [
    "BOUNDARIES",
    "FILTERS",
    "GABOR_VALUES",
    "MOMENT_UNIT",
    "PATCH",
    "STAINS",
    "TEXTURE_VALUES",
    "assign",
    "deconvolve",
    "describe",
    "describe_patches",
    "gabor_responses",
    "instruction_set",
    "instruction_sets",
    "moment_sums",
    "project",
    "shrink_area",
    "sum_by_code",
    "texture",
    "window_frequencies",
]
