"""Synthetic slides at the working resolution, laid out in whole patches."""

import numpy as np

from braffast.regions.region import tissue_region
from braffast.slides.slide import array_slide

MPP = 1.82
PINK, GLASS = (220, 140, 190), (243, 243, 243)


def texture(rows, columns, colour=PINK, grain=12, cell=8):
    """`rows` × `columns` patches of one colour, lighter and darker in cells."""
    noise = np.random.default_rng(0).normal(0, grain, (rows * 32 // cell, columns * 32 // cell, 1))
    return np.clip(noise + colour, 0, 255).astype(np.uint8).repeat(cell, 0).repeat(cell, 1)


def glass(rows, columns, colour=GLASS):
    return texture(rows, columns, colour, grain=1.5, cell=1)


def place(image, top, left, piece):
    image[top * 32 : top * 32 + len(piece), left * 32 : left * 32 + piece.shape[1]] = piece


def section(background=GLASS, colour=PINK):
    """A 40 × 48 patch slide with one block of tissue, and its mask."""
    image, mask = glass(40, 48, background), np.zeros((40, 48), bool)
    place(image, 8, 10, texture(24, 22, colour))
    mask[8:32, 10:32] = True
    return image, mask


def tissue_of(image, mpp=MPP):
    slide = array_slide(image, mpp)
    return tissue_region(slide, slide.view(MPP)).kept
