"""Public files that live beside the checkout and are not part of the project."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def real_file(relative):
    path = DATA / relative
    if not path.exists():
        pytest.skip(f"needs the public file ../shared/data/{relative}")
    return path
