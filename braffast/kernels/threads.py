"""Threads over the GIL-free kernels. None outlives its call, so a fork inherits no pool."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from numbers import Integral
from typing import TypeVar

from braffast.errors import BraffastError

Item = TypeVar("Item")
Result = TypeVar("Result")

# In a pool's thread: one event for each pool that it works under, set once that pool is left.
_worker = threading.local()


class _Abandoned(BaseException):
    """Unwinds a task whose result nobody waits for."""


def stop_if_abandoned() -> None:
    """Long loops call this, so that an error or Ctrl-C in the caller ends them soon."""
    if any(event.is_set() for event in getattr(_worker, "abandoned", ())):
        raise _Abandoned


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

    def task(item: Item) -> Result:
        stop_if_abandoned()
        return work(item)

    if threads <= 1:
        yield from map(task, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    abandoned = (*getattr(_worker, "abandoned", ()), threading.Event())
    pool = ThreadPoolExecutor(threads, "braffast", lambda: setattr(_worker, "abandoned", abandoned))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(task, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned[-1].set()
        pool.shutdown(cancel_futures=True)


def split_work(work: Callable[[slice], None], count: int, least: int, threads: int | None) -> None:
    """Call `work` on slices that cover `count` items; a thread is worth `least` of them."""
    parts = (
        1 if threads is None and count < 2 * least else min(thread_count(threads), count // least)
    )
    if parts > 1:
        edges = [count * part // parts for part in range(parts + 1)]
        deque(ordered_map(work, map(slice, edges, edges[1:]), parts), maxlen=0)
    elif count:
        work(slice(0, count))
