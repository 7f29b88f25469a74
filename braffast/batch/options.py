"""How many slides are run."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self

from braffast.errors import BraffastError
from braffast.features.budget import checked_memory
from braffast.files import PathLike
from braffast.kernels.threads import thread_count
from braffast.regions.outlines.find import class_names


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """`train` describes each field."""

    threads: int | None = None
    memory: float | None = None  # MB, for `predict`
    store: PathLike | None = None
    scheduler: str | None = None
    outline_classes: str | Iterable[str] | None = None
    force_mpp: bool = False
    quick: bool = False
    skip_bad_slides: bool = False
    scratch: PathLike | None = None
    progress: bool = False

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in given if name not in known]:
            raise BraffastError(f"No option {unknown[0]!r}. The others are: {', '.join(known)}.")
        return cls(**given)

    def __post_init__(self) -> None:
        thread_count(self.threads)
        checked_memory(self.memory)
        for name in ("store", "scratch"):
            value = getattr(self, name)
            if value == "" or not isinstance(value, str | os.PathLike | None):
                raise BraffastError(f"{name} must be a path, not {value!r}.")
        # An iterator would be spent before the model could note its classes.
        object.__setattr__(self, "outline_classes", class_names(self.outline_classes))
