"""Threads over the GIL-free kernels. None outlives its call, so a fork inherits no pool."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from numbers import Integral
from typing import TypeVar

from braffast.errors import BraffastError

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """`threads`, checked, or else the number of cores that this process may use."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not isinstance(threads, Integral) or threads < 1:
        raise BraffastError(f"threads must be a whole number of at least 1, not {threads!r}.")
    return int(threads)


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Like `map`, on threads, and never more than a few results ahead of the caller."""
    if threads <= 1:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads, thread_name_prefix="braffast")
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def split_work(work: Callable[[slice], None], count: int, least: int, threads: int | None) -> None:
    """Call `work` on slices that cover `count` items; fewer than `least` do not pay for a thread."""
    parts = (
        1 if threads is None and count < 2 * least else min(thread_count(threads), count // least)
    )
    if parts > 1:
        edges = [count * part // parts for part in range(parts + 1)]
        deque(ordered_map(work, map(slice, edges, edges[1:]), parts), maxlen=0)
    elif count:
        work(slice(0, count))
