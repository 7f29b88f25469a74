"""A folder that keeps slow steps between runs. Empty it when the product changes."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from braffast.files import atomic_write

Result = TypeVar("Result")


def kept(work: Path, name: str, compute: Callable[[], Result]) -> Result:
    path = work / f"{name}.pickle"
    if not path.exists():
        result = compute()
        with atomic_write(path) as file:
            pickle.dump(result, file)
    return pickle.loads(path.read_bytes())
