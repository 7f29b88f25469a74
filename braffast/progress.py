"""Progress bars on standard error."""

import sys
from collections.abc import Iterable
from typing import TextIO, TypeVar

Item = TypeVar("Item")


def tracked(items: Iterable[Item], total: int, text: str, unit: str, show: bool) -> Iterable[Item]:
    """`items`, with a bar if `show` is set."""
    if not show or total < 2:
        return items
    from tqdm import tqdm

    return tqdm(items, text, total, leave=False, file=sys.stderr, unit=unit)


def say(text: str, file: TextIO | None = None) -> None:
    """Print a line at once, on standard error by default, without tearing a bar."""
    file, line = file or sys.stderr, text.removesuffix("\n")
    if "tqdm" in sys.modules:
        sys.modules["tqdm"].tqdm.write(line, file)
    else:
        print(line, file=file)
    file.flush()
