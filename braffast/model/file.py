"""Writing a model's nested dataclasses to a container, and reading them back checked.

Each field is stored under its path, such as ``heads.0.slope``: arrays raw, and the rest as JSON.
"""

import os
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from braffast.container import Container, FileKind
from braffast.errors import BraffastError
from braffast.files import PathLike, check_output

MODEL = FileKind("model", b"BRAFFAST-MDL", 3, 2**28, "Give a whole file made by `braffast train`.")
# Far past any fitted value, and low enough that no score overflows.
LARGEST = 1e12

Part = TypeVar("Part")


def require_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise BraffastError(
            f"A model file must be given by its path, not as {type(path).__name__}."
        )


def check_target(path: PathLike) -> None:
    """Check that a model can be saved there, and would replace nothing but a model."""
    require_path(path)
    check_output(path, MODEL.magic, "a model")


def flatten(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The path and value of every array, number and text in a part."""
    if is_dataclass(value):
        for each in fields(value):
            if each.metadata.get("stored", True):
                yield from flatten(getattr(value, each.name), f"{path}{each.name}.")
    elif isinstance(value, tuple) and value and is_dataclass(value[0]):
        for index, item in enumerate(value):
            yield from flatten(item, f"{path}{index}.")
    elif value is not None:
        yield path[:-1], value


def contents_of(file: Container) -> dict[str, Any]:
    return file.facts | file.arrays()


def unflatten(
    kind: type[Part], values: dict[str, Any], sizes: dict[str, int], path: str = ""
) -> Part:
    """Build a part from `flatten`'s values. Raises ValueError or KeyError if they do not fit."""
    hints = get_type_hints(kind)
    found: dict[str, Any] = {}
    for each in fields(kind):  # type: ignore[arg-type]
        if not each.metadata.get("stored", True):
            continue
        name, hint = path + each.name, hints[each.name]
        if isinstance(hint, UnionType):  # optional
            if not _holds(values, name):
                found[each.name] = None
                continue
            hint = get_args(hint)[0]
        if "array" in each.metadata:
            found[each.name] = _checked_array(name, values[name], each.metadata["array"], sizes)
        elif is_dataclass(hint):
            found[each.name] = unflatten(hint, values, sizes, f"{name}.")  # type: ignore[arg-type]
        elif get_origin(hint) is tuple and is_dataclass(item := get_args(hint)[0]):
            items: list[Any] = []
            while _holds(values, f"{name}.{len(items)}"):
                items.append(unflatten(item, values, sizes, f"{name}.{len(items)}."))  # type: ignore[arg-type]
            found[each.name] = tuple(items)
        else:
            found[each.name] = _checked(name, values[name], hint)
    return kind(**found)


def _holds(values: dict[str, Any], name: str) -> bool:
    return any(f"{key}.".startswith(f"{name}.") for key in values)


def _checked_array(
    name: str, value: Any, declared: tuple[str, tuple[str, ...]], sizes: dict[str, int]
) -> np.ndarray:
    dtype, dimensions = declared
    if not (
        isinstance(value, np.ndarray)
        and (value.dtype, value.ndim) == (dtype, len(dimensions))
        and value.shape == tuple(map(sizes.setdefault, dimensions, value.shape))
        and (value.dtype.kind != "f" or np.all(np.abs(value) < LARGEST))
    ):
        raise ValueError(f"{name} has the wrong type, shape or values")
    return value


def _checked(name: str, value: Any, hint: Any) -> Any:
    origin = get_origin(hint) or hint
    if origin is tuple and type(value) is list:
        return tuple(_checked(name, item, get_args(hint)[0]) for item in value)
    fits = value in get_args(hint) if origin is Literal else type(value) is origin
    if not fits or (origin is float and not abs(value) < LARGEST):
        raise ValueError(f"{name} has the wrong type, shape or values")
    return value
