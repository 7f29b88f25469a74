"""Refusing to use libvips or OpenSlide where a fork may have left their locks held."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from braffast.slides.file import UnreadableError

# The process of each call in progress. A fork copies the list, but not the threads that call.
_callers: list[int] = []


@contextmanager
def in_library() -> Iterator[None]:
    process = os.getpid()
    if any(caller != process for caller in _callers.copy()):
        raise UnreadableError(
            "this process was forked while another thread was reading a slide, so reading here "
            'could hang. Start worker processes with the "spawn" method.'
        )
    _callers.append(process)
    try:
        yield
    finally:
        _callers.remove(process)
