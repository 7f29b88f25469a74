"""Argument checks, so that the compiled layer can trust what it is given."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from braffast.errors import BraffastError


def as_array(value: ArrayLike, name: str) -> np.ndarray:
    try:
        return np.asarray(value)
    except (ValueError, TypeError) as error:
        raise BraffastError(f"{name} must be an array: {error}") from None


def rgb_image(value: ArrayLike, name: str = "rgb") -> np.ndarray:
    """An image with its pixels packed in each row; other layouts are copied."""
    image = as_array(value, name)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise BraffastError(
            f"{name} must be a uint8 array of shape (rows, columns, 3), not {image.dtype} of "
            f"shape {image.shape}. Convert it to 8-bit RGB."
        )
    return image if image.strides[1:] == (3, 1) else np.ascontiguousarray(image)


def float_array(value: ArrayLike, name: str, dimensions: int | None = 2) -> np.ndarray:
    """A packed float32 array with that many dimensions, or with at least one."""
    array = as_array(value, name)
    if array.dtype.kind not in "fiu" or array.ndim != (dimensions or max(array.ndim, 1)):
        shape = f"{dimensions}-dimensional " if dimensions else ""
        raise BraffastError(
            f"{name} must be a {shape}array of real numbers, not {array.dtype} of "
            f"shape {array.shape}."
        )
    if array.dtype == np.float32 and array.flags.c_contiguous and array.flags.aligned:
        return array
    with np.errstate(over="ignore"):
        return array.astype(np.float32, order="C")


def output(
    out: np.ndarray | None, shape: tuple[int, ...], dtype: DTypeLike, *inputs: np.ndarray
) -> np.ndarray:
    """The caller's `out`, checked, or a new array."""
    if out is None:
        return np.empty(shape, dtype)
    if not (isinstance(out, np.ndarray) and out.shape == shape and out.dtype == dtype):
        raise BraffastError(f"out must be a {np.dtype(dtype)} array of shape {shape}.")
    if not out.flags.carray or any(np.may_share_memory(out, array) for array in inputs):
        raise BraffastError("out must be writable, C-contiguous and apart from the input.")
    return out
