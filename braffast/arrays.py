"""Declaring the arrays of a dataclass that a model file stores."""

from dataclasses import field
from typing import Any


def array(dtype: str, *dimensions: str, **options: Any) -> Any:
    """Declare a stored array. Dimensions of one name have one size throughout a model."""
    return field(metadata={"array": (dtype, dimensions)}, **options)
