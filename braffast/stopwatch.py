"""Where a slide's time goes."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """Seconds per stage, added over threads. A stage inside another counts for itself alone."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._lock = threading.Lock()
        self._running: dict[int, str | None] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        thread, start = threading.get_ident(), time.perf_counter()
        outer, self._running[thread] = self._running.get(thread), name
        try:
            yield
        finally:
            spent = time.perf_counter() - start
            self._running[thread] = outer
            with self._lock:
                self.seconds[name] += spent
                if outer:
                    self.seconds[outer] -= spent
