"""Running work on a Dask scheduler's workers."""

import operator
import pickle
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from distributed import Client, Future, KilledWorker

from braffast import __version__
from braffast.errors import BraffastError

CONNECT_SECONDS = 10
# Long enough for a worker to start, or to be started again.
WORKER_SECONDS = 60

# Dask is given only bytes and the standard library's functions. It would look inside tuples and
# dataclasses for tasks of its own, and the scheduler would have to import braffast.


def connect(address: str) -> Client:
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise BraffastError(
            f"{address}: no Dask scheduler answers ({error}). Start one with `dask scheduler`, "
            "and give its address as tcp://HOST:PORT."
        ) from error


class _Work:
    """Called on a worker. What all items share, such as a model, is sent there once."""

    def __init__(self, work: Callable[[Any, int], Any]) -> None:
        self._version, self._work = __version__, pickle.dumps(work)

    def __call__(self, item: bytes) -> Any:
        if self._version != __version__:
            raise BraffastError(
                f"A Dask worker has braffast {__version__}, and this is {self._version}. "
                "Install the same one on every machine."
            )
        return pickle.loads(self._work)(pickle.loads(item), 1)


def on_cluster(
    client: Client, work: Callable[[Any, int], Any], items: Sequence[Any]
) -> Generator[Any, None, None]:
    """`work(item, 1)` for each item, in order. Dask drops the tasks of futures that are let go."""
    try:
        # A task, since Dask can run it again if its worker dies; scattered data would be lost.
        shared = client.submit(pickle.loads, pickle.dumps(_Work(work)), pure=False)
        pickled = [pickle.dumps(item) for item in items]
        futures = client.map(operator.call, [shared] * len(items), pickled, pure=False)[::-1]
        while futures:
            yield _result(client, futures.pop())
    except KilledWorker as error:
        raise BraffastError(
            "One task killed several Dask workers in turn. Give them more memory."
        ) from error
    except ImportError as error:
        raise BraffastError(
            f"A Dask worker cannot load braffast ({error}). Install braffast[cluster] on each."
        ) from error
    except (CancelledError, OSError) as error:
        raise BraffastError(
            "The Dask scheduler stopped answering. Start it, and run again."
        ) from error


def _result(client: Client, future: Future) -> Any:
    worker_seen = time.monotonic()
    while True:
        with suppress(TimeoutError):
            return future.result(timeout=1)
        if future.done():  # the task's own TimeoutError, or a result just in
            return future.result()
        if client.nthreads():
            worker_seen = time.monotonic()
        elif time.monotonic() - worker_seen > WORKER_SECONDS:
            raise BraffastError(
                f"The Dask scheduler has had no worker for {WORKER_SECONDS} seconds. "
                "Start some with `dask worker ADDRESS`, and run again."
            )
