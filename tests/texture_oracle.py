"""The texture descriptor of one patch in float64, from its definition in docs/method.md."""

import numpy as np
from scipy import ndimage

from tests import oracle

QUIET = 1e-4
RING = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]


def block_sums(plane, side):
    count = len(plane) // side
    return plane.reshape(count, side, count, side).sum((1, 3))


def filtered(plane, down, across):
    return ndimage.correlate(plane, np.outer(down, across))[1:-1, 1:-1]


def gradients(plane, smoothing):
    slope = np.array([-0.5, 0, 0.5])
    smoothing = np.array(smoothing) / sum(smoothing)
    return filtered(plane, smoothing, slope), filtered(plane, slope, smoothing)


def patterns(plane, threshold):
    above = np.array([np.roll(plane, (-y, -x), (0, 1)) > plane + threshold for y, x in RING])
    changes = (above != np.roll(above, 1, 0)).sum(0)
    bins = np.where(changes <= 2, above.sum(0), 9)[1:-1, 1:-1]
    return np.sqrt(np.bincount(bins.ravel(), minlength=10) / bins.size)


def tensor(plane, blocks):
    """Energy, and direction as a complex number at twice the angle, in blocks × blocks."""
    gx, gy = gradients(plane, [3, 10, 3])
    slope = np.pad(gx + 1j * gy, 1)
    return (block_sums(part, len(plane) // blocks) for part in (np.abs(slope) ** 2, slope**2))


def orientation(scales):
    values = []
    for plane in scales:
        for blocks in [count for count in (16, 8, 4, 2, 1) if count < len(plane)]:
            energy, direction = tensor(plane, blocks)
            energy = energy + QUIET
            values.append((np.abs(direction) / energy).mean())
            values += [np.sqrt(energy).mean() ** 2 / energy.mean()] * (blocks > 1)
    for fine, coarse, blocks in [(0, 1, 8), (0, 2, 4), (1, 2, 4), (0, 2, 2)]:
        (e, u), (f, v) = tensor(scales[fine], blocks), tensor(scales[coarse], blocks)
        weight = np.sqrt(e * f) + QUIET
        values.append(((u * v.conj()).real / weight).sum() / weight.sum())
    return values


def shapes(full, half):
    gx, gy = gradients(half, [1, 2, 1])
    xx, yy = filtered(half, [0, 1, 0], [1, -2, 1]), filtered(half, [1, -2, 1], [0, 1, 0])
    slope, bend = gx + 1j * gy, xx - yy + 0.5j * filtered(half, [-1, 0, 1], [-1, 0, 1])
    along = (bend * slope.conj() ** 2).real / (np.abs(slope) ** 2 + QUIET)
    detail = block_sums(np.abs(full - np.kron(half, np.ones((2, 2)))), 2)[1:-1, 1:-1]
    maps = [half[1:-1, 1:-1], np.abs(slope), xx + yy, np.abs(bend), np.abs(xx + yy), along, detail]
    maps = np.reshape(maps, (7, -1))
    deviations = np.sqrt(maps.var(1) + QUIET)
    correlations = np.cov(maps, bias=True) / np.outer(deviations, deviations)
    return [
        *(maps.mean(1) / deviations)[1:],
        *np.log(deviations),
        *correlations[np.tril_indices(7, -1)],
    ]


def texture(patch):
    full = -np.log((patch + 1.0) / 256) @ [0.299, 0.587, 0.114]
    half, quarter = block_sums(full, 2) / 4, block_sums(full, 4) / 16
    colours = np.array([*(block_sums(stain, 2) / 4 for stain in oracle.deconvolve(patch)), half])
    colours = colours.reshape(3, -1)
    step = 0.3 * np.sqrt(half.var() + QUIET)
    return np.r_[
        patterns(full, -step),
        patterns(half, -step),
        patterns(half, step),
        patterns(quarter, -step),
        patterns(quarter, step),
        orientation([full, half, quarter]),
        shapes(full, half),
        colours.mean(1),
        np.cov(colours, bias=True)[2] / (half.var() + 1e-3),
        np.log(colours[:2].var(1) + QUIET) / 2,
    ]
