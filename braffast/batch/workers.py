"""Spreading work over local cores, or over a Dask cluster."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from braffast.extras import require_extra
from braffast.kernels.threads import ordered_map, thread_count
from braffast.progress import tracked

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    threads: int
    progress: bool = False
    client: Any = None

    def map(
        self, work: Callable[[Item, int], Result], items: Sequence[Item], text: str, unit: str
    ) -> list[Result]:
        return list(self.each(work, items, text, unit))

    def each(
        self,
        work: Callable[[Item, int], Result],
        items: Sequence[Item],
        text: str,
        unit: str,
        *,
        side_by_side: bool = True,
    ) -> Generator[Result, None, None]:
        """`work(item, threads)` for each item. Locally, one at a time unless `side_by_side`."""
        if self.client:
            from braffast.batch.cluster import on_cluster

            results = on_cluster(self.client, work, items)
        else:
            at_once = max(min(self.threads, len(items)), 1) if side_by_side else 1
            results = ordered_map(partial(_call, work, self.threads // at_once), items, at_once)
        with closing(results):
            yield from tracked(results, len(items), text, unit, self.progress)


def _call(work: Callable[[Item, int], Result], threads: int, item: Item) -> Result:
    return work(item, threads)


@contextmanager
def start_workers(threads: int | None, scheduler: str | None, progress: bool) -> Iterator[Workers]:
    count = thread_count(threads)
    if scheduler is None:
        yield Workers(count, progress)
        return
    require_extra("cluster", "--scheduler")
    from braffast.batch.cluster import connect

    with connect(scheduler) as client:
        yield Workers(count, progress, client)
