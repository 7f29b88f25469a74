"""The same steps with the usual libraries, in float32 and in pieces that fit the cache."""

import ctypes
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import openslide
import scipy.fft

from tests.oracle import KERNELS, MATRIX

cv2.setNumThreads(1)

_DENSITY = -np.log(np.arange(1, 257, dtype=np.float32) / 256)
_UNMIX = np.ascontiguousarray(np.linalg.inv(MATRIX).T[:2], np.float32)
_GAINS = np.array([kernel.sum() for kernel in KERNELS], np.float32)
_HALO = 9


def _power_weights() -> np.ndarray:
    weights = np.abs(scipy.fft.rfft2([np.pad(k, (0, 32 - len(k))) for k in KERNELS])) ** 2 / 32**4
    weights[..., 1:-1] *= 2
    weights[:, 0, 0] = 0
    # Once for the real part and once for the imaginary, so that squaring is all that is left.
    return np.ascontiguousarray(weights.reshape(24, -1).repeat(2, axis=1).T, np.float32)


def _passes(kernel: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The even and the odd separable part, exactly symmetric so that OpenCV folds them."""
    found = []
    for sign in (1, -1):
        part = (kernel + sign * kernel[::-1]) / 2
        if np.abs(part).max() > 1e-9:
            row, column = np.unravel_index(np.abs(part).argmax(), part.shape)
            pair = part[row], part[:, column] / part[row, column]
            across, down = (((taps + sign * taps[::-1]) / 2).astype(np.float32) for taps in pair)
            found.append((across, down))
    return found


_WEIGHTS = _power_weights()
_PASSES = [_passes(kernel) for kernel in KERNELS]


def deconvolve(rgb: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """(rows, columns, 2)."""
    out = np.empty((*rgb.shape[:2], 2), np.float32) if out is None else out
    step = max(2**15 // rgb.shape[1], 1)
    for top in range(0, len(rgb), step):
        cv2.transform(cv2.LUT(rgb[top : top + step], _DENSITY), _UNMIX, out[top : top + step])
    return out


def describe_wrap(rgb: np.ndarray) -> np.ndarray:
    rows, columns = len(rgb) // 32, rgb.shape[1] // 32
    out = np.empty((rows, columns, 2, 2, 24), np.float32)
    tall = max(64 // columns, 1)
    for top in range(0, rows, tall):
        for left in range(0, columns, 64):
            part = out[top : top + tall, left : left + 64]
            down, across = part.shape[:2]
            stains = deconvolve(rgb[top * 32 : (top + down) * 32, left * 32 : (left + across) * 32])
            spectra = scipy.fft.rfft2(
                stains.reshape(down, 32, across, 32, 2).transpose(0, 2, 4, 1, 3)
            )
            part[..., 0, :] = spectra[..., :1, 0].real * (_GAINS / 1024)
            values = np.ascontiguousarray(spectra).view(np.float32).reshape(-1, len(_WEIGHTS))
            part[..., 1, :] = (np.square(values, out=values) @ _WEIGHTS).reshape(
                down, across, 2, 24
            )
    return out.reshape(rows, columns, 96)


def gabor_responses(plane: np.ndarray, out: np.ndarray) -> np.ndarray:
    for first in range(0, 24, 4):
        for index in (first, first + 1, first + 2):
            cv2.sepFilter2D(plane, -1, *_PASSES[index][0], dst=out[index])
        # The two diagonals are the sum and the difference of the same two passes.
        odd = cv2.sepFilter2D(plane, -1, *_PASSES[first + 1][1])
        cv2.subtract(out[first + 1], odd, dst=out[first + 3])
        cv2.add(out[first + 1], odd, dst=out[first + 1])
    return out


def describe_continuous(rgb: np.ndarray, tile: int = 512) -> np.ndarray:
    rows, columns = len(rgb) // 32, rgb.shape[1] // 32
    out = np.empty((2, 2, 24, rows, columns), np.float32)
    buffer = np.empty(24 * (tile + 2 * _HALO) ** 2, np.float32)
    for top in range(0, rows * 32, tile):
        for left in range(0, columns * 32, tile):
            part = out[..., top // 32 : (top + tile) // 32, left // 32 : (left + tile) // 32]
            down, across = part.shape[-2:]
            y, x = min(top, _HALO), min(left, _HALO)
            stains = deconvolve(rgb[top - y : top + tile + _HALO, left - x : left + tile + _HALO])
            for plane, (means, variances) in zip(cv2.split(stains), part, strict=True):
                responses = gabor_responses(
                    plane, buffer[: 24 * plane.size].reshape(24, *plane.shape)
                )
                for index, response in enumerate(
                    responses[:, y : y + 32 * down, x : x + 32 * across]
                ):
                    mean, square = (
                        cv2.resize(values, (across, down), interpolation=cv2.INTER_AREA)
                        for values in (response, cv2.multiply(response, response))
                    )
                    means[index], variances[index] = mean, square - mean * mean
    return np.moveaxis(out.reshape(96, rows, columns), 0, -1)


def assign_blas(vectors: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    codes, half_norms = np.empty(len(vectors), np.intp), (codebook**2).sum(1) / 2
    transposed, buffer = (
        np.ascontiguousarray(codebook.T),
        np.empty((512, len(codebook)), np.float32),
    )
    for start in range(0, len(vectors), len(buffer)):
        part = vectors[start : start + len(buffer)]
        products = np.matmul(part, transposed, out=buffer[: len(part)])
        products -= half_norms
        products.argmax(1, out=codes[start : start + len(part)])
    return codes


def openslide_blocks(
    path: Path, mpp: float, wanted: Callable[..., np.ndarray] | None = None
) -> Iterator[np.ndarray]:
    """The level at `mpp` as BGRA blocks, read straight into arrays with no Pillow image between.

    `wanted(y, x)` says where the tissue is, in shares of the slide's sides.
    """
    with openslide.OpenSlide(path) as slide:
        factors = np.array(slide.level_downsamples)
        level = int(np.abs(factors * float(slide.properties["openslide.mpp-x"]) - mpp).argmin())
        width, height = slide.level_dimensions[level]
        # Whole tiles, so that none is decoded twice.
        tile = int(slide.properties.get(f"openslide.level[{level}].tile-width", 256))
        side = max(1024 // tile, 1) * tile
        for top, left in product(range(0, height, side), range(0, width, side)):
            y, x = np.ogrid[top : top + side : 64, left : left + side : 64]
            if wanted is None or wanted(y / height, x / width).any():
                rows, columns = min(side, height - top), min(side, width - left)
                bgra = np.empty((rows, columns, 4), np.uint8)
                buffer = bgra.ctypes.data_as(ctypes.POINTER(ctypes.c_uint32))
                corner = round(left * factors[level]), round(top * factors[level])
                openslide.lowlevel._read_region(slide._osr, buffer, *corner, level, columns, rows)
                yield bgra


def openslide_describe(
    path: Path, level_mpp: float, mpp: float, wanted: Callable[..., np.ndarray]
) -> None:
    """The paper's descriptors of the tissue. A level within 3% of `mpp` is used as it is."""
    zoom = level_mpp / mpp
    for bgra in openslide_blocks(path, level_mpp, wanted):
        if min(bgra.shape[:2]) * zoom >= 32:
            small = (
                bgra if zoom > 0.97 else cv2.resize(bgra, None, None, zoom, zoom, cv2.INTER_AREA)
            )
            describe_wrap(cv2.cvtColor(small, cv2.COLOR_BGRA2RGB))
