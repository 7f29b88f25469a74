"""The choice of instruction set."""

import os
from functools import cache

from braffast.errors import BraffastError
from braffast.kernels._core import Plan

# In the order of bf_simd.
_NAMES = ("", "baseline", "avx2", "avx512", "neon")


@cache
def _plan_named(name: str) -> Plan:
    try:
        return Plan(_NAMES.index(name.strip().lower()))
    except (ValueError, BraffastError):
        raise BraffastError(
            f"BRAFFAST_SIMD={name} is not an instruction set of this machine. "
            f"Unset it, or choose from: {', '.join(instruction_sets())}."
        ) from None


def plan() -> Plan:
    """The kernels for `BRAFFAST_SIMD`, or else the best that the processor has."""
    return _plan_named(os.environ.get("BRAFFAST_SIMD", ""))


def instruction_set() -> str:
    """The name of the instruction set in use."""
    return _NAMES[plan().simd]


def instruction_sets() -> list[str]:
    """The instruction sets that this machine can run, slowest first."""
    usable = []
    for number, name in enumerate(_NAMES[1:], 1):
        try:
            Plan(number)
        except BraffastError:
            continue
        usable.append(name)
    return usable
