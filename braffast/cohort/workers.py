"""Spreading work over local cores, or over a Dask cluster."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from braffast.errors import BraffastError
from braffast.extras import require_extra
from braffast.kernels.threads import ordered_map, thread_count
from braffast.progress import tracked

Item = TypeVar("Item")
Result = TypeVar("Result")
_CONNECT_SECONDS = 10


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
            results = self._on_cluster(work, items)
        else:
            at_once = max(min(self.threads, len(items)), 1) if side_by_side else 1
            results = ordered_map(partial(_call, work, self.threads // at_once), items, at_once)
        with closing(results):
            yield from tracked(results, len(items), text, unit, self.progress)

    def _on_cluster(
        self, work: Callable[[Item, int], Result], items: Sequence[Item]
    ) -> Generator[Result, None, None]:
        from distributed import KilledWorker

        # Sent as it is: Dask would look inside tuples and dataclasses for tasks of its own.
        futures = [self.client.submit(partial(_call, work, 1, item), pure=False) for item in items]
        try:
            for future in futures:
                yield future.result()
        except KilledWorker as error:
            raise BraffastError(
                "One task killed several Dask workers in turn. Give them more memory."
            ) from error
        finally:
            self.client.cancel(futures)


def _call(work: Callable[[Item, int], Result], threads: int, item: Item) -> Result:
    return work(item, threads)


@contextmanager
def start_workers(threads: int | None, scheduler: str | None, progress: bool) -> Iterator[Workers]:
    count = thread_count(threads)
    if scheduler is None:
        yield Workers(count, progress)
        return
    require_extra("cluster", "--scheduler")
    from distributed import Client

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BraffastError(
            f"{scheduler}: no Dask scheduler answers ({error}). Start one with `dask scheduler`, "
            "and give its address as tcp://HOST:PORT."
        ) from error
    with client:
        yield Workers(count, progress, client)
