"""How many slides are run."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.kernels.threads import thread_count
from braffast.model.source import class_names


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """`train` describes each field."""

    threads: int | None = None
    store: PathLike | None = None
    scheduler: str | None = None
    outline_classes: str | Iterable[str] | None = None
    force_mpp: bool = False
    scratch: PathLike | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        thread_count(self.threads)
        for name in ("store", "scratch"):
            value = getattr(self, name)
            if value == "" or not isinstance(value, str | os.PathLike | None):
                raise BraffastError(f"{name} must be a path, not {value!r}.")
        # An iterator would be spent before the model could note its classes.
        object.__setattr__(self, "outline_classes", class_names(self.outline_classes))
