"""How many slides are run."""

from collections.abc import Iterable
from dataclasses import dataclass

from braffast.files import PathLike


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
