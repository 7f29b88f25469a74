"""A cached property that cannot hang a forked child."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

Value = TypeVar("Value")


class cached_property(functools.cached_property[Value]):
    """The standard one, but a forked child gets a new lock.

    In Python 3.11 all instances share a lock. If another thread holds it at the fork, nothing in
    the child would ever release it. Later versions have no lock.
    """

    def __init__(self, func: Callable[[Any], Value]) -> None:
        super().__init__(func)
        if hasattr(os, "register_at_fork"):  # Windows cannot fork
            os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self.lock = threading.RLock()
