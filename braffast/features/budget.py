"""The size of a pass's blocks and the number of its threads, from a budget of memory."""

import ctypes
import math
import mmap
import sys
from numbers import Real
from pathlib import Path
from typing import NamedTuple

from braffast.errors import BraffastError
from braffast.kernels import PATCH
from braffast.kernels.threads import thread_count
from braffast.slides.level import Size
from braffast.slides.slide import Slide
from braffast.slides.view import BLOCK_PIXELS, BLOCK_STEP, View

DEFAULT_MB = 100
# Python, NumPy, a model and one slide's libraries; and the same with every library loaded.
USUAL_HELD_BYTES, MOST_HELD_BYTES = 62 * 10**6, 80 * 10**6
# For code that is paged in as it first runs, and for the allocator's waste.
MARGIN_BYTES = 10 * 10**6
# A block's pixels, their half-size copy, and what the allocator wastes.
BYTES_PER_PIXEL = 5
# Each of a patch's values is a float32, and is held twice while descriptors' values are joined.
BYTES_PER_VALUE = 8
# A stack, and the kernels' workspace.
THREAD_BYTES = 2**19
# The largest that fits is used: each block has a fixed cost, during which it holds the GIL.
BLOCK_SIZES = (BLOCK_PIXELS, 2**20, 2**19)
# A thread takes this many blocks in a row if they share tiles. Otherwise two would decode each.
SHARING_RUN = 3


class PassPlan(NamedTuple):
    shape: Size
    threads: int
    run: int  # how many blocks a thread takes at once


def checked_memory(memory: object) -> float:
    """The budget in MB."""
    if memory is None:
        return DEFAULT_MB
    if not isinstance(memory, Real) or not DEFAULT_MB <= float(memory) < math.inf:
        raise BraffastError(
            f"memory must be a number of MB, at least the default of {DEFAULT_MB}, not {memory!r}."
        )
    return float(memory)


def plan_pass(
    view: View,
    threads: int | None,
    memory: float | None,
    step: int = BLOCK_STEP,
    patch_values: int = 0,
) -> PassPlan:
    """As many of `threads` as fit in `memory` MB, and at least one. Sides are whole `step`s.

    `patch_values` is the number of values that each patch gets.
    """
    return_freed_memory(view)
    wanted = 1 if view.sequential else thread_count(threads)
    budget = checked_memory(memory) * 10**6
    free = budget - _held_bytes(budget) - MARGIN_BYTES
    pixel_bytes = BYTES_PER_PIXEL + BYTES_PER_VALUE * patch_values / PATCH**2
    plans = []
    for pixels in BLOCK_SIZES:
        shape = view.cheapest_block(pixels, step)
        shared = view.shared_bytes(shape[1])
        area = math.prod(shape)
        each = pixel_bytes * area + view.scratch_bytes(area) + THREAD_BYTES
        fitting = min(int((free - shared) / each), wanted)
        plans.append(PassPlan(shape, fitting, SHARING_RUN if shared else 1))
    best = max(plans, key=lambda plan: plan.threads)
    return best if best.threads > 0 else plans[-1]._replace(threads=1)


def _held_bytes(budget: float) -> int:
    """What the process holds before the pass. A host application's own memory does not count."""
    try:
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    except OSError:
        return MOST_HELD_BYTES
    return min(resident, MOST_HELD_BYTES) if resident < budget else USUAL_HELD_BYTES


def return_freed_memory(image: View | Slide) -> None:
    """glibc keeps what each thread has freed for that thread, where no later stage can use it."""
    large = image.height * image.width > BLOCK_SIZES[0]
    if (
        large
        and sys.platform == "linux"
        and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None))
    ):
        trim(0)
