"""The method in float64, by direct filtering, sharing nothing with the kernels."""

import numpy as np
from scipy import ndimage
from skimage.filters import gabor_kernel

STAINS = np.array([[0.644211, 0.716556, 0.266844], [0.092789, 0.954111, 0.283111]])
MATRIX = np.vstack([STAINS, np.cross(*STAINS)])
MATRIX /= np.linalg.norm(MATRIX, axis=1, keepdims=True)


def _unit(kernel):
    return kernel / np.linalg.norm(kernel)


KERNELS = [
    _unit(gabor_kernel(frequency, theta=turn * np.pi / 4, sigma_x=sigma, sigma_y=sigma).real)
    for frequency in (3 / 4, 3 / 8, 3 / 16)
    for sigma in (1, 2 * np.sqrt(2))
    for turn in range(4)
]


def deconvolve(rgb):
    density = -np.log((rgb.astype(float) + 1) / 256)
    return np.moveaxis(density @ np.linalg.inv(MATRIX), -1, 0)[:2]


def responses(plane):
    padded = np.pad(plane.astype(float), 9, mode="reflect")
    return np.stack([ndimage.correlate(padded, kernel)[9:-9, 9:-9] for kernel in KERNELS])


def patches(planes):
    """(..., rows, columns) to (..., patch rows, patch columns, 32, 32)."""
    rows, columns = planes.shape[-2] // 32, planes.shape[-1] // 32
    whole = planes[..., : rows * 32, : columns * 32]
    return whole.reshape(*planes.shape[:-2], rows, 32, columns, 32).swapaxes(-3, -2)


def describe(rgb, boundary):
    parts = []
    for plane in deconvolve(rgb):
        if boundary == "wrap":
            filtered = np.stack(
                [ndimage.correlate(patches(plane), k[None, None], mode="wrap") for k in KERNELS]
            )
        else:
            filtered = patches(responses(plane))
        parts += [filtered.mean((-2, -1)), filtered.var((-2, -1))]
    return np.moveaxis(np.concatenate(parts), 0, -1)


def area_average(rgb, scale, shape):
    def weights(size, step, count):
        edges = np.arange(count + 1)[:, None] * step
        share = np.diff(np.clip(edges - np.arange(size), 0, 1), axis=0)
        return share / share.sum(1, keepdims=True)

    down, across = map(weights, rgb.shape, scale, shape)
    return np.einsum("yi,ijc,xj->yxc", down, rgb.astype(float), across, optimize=True)
