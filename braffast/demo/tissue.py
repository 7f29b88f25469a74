"""Synthetic pictures of H&E tissue, at the working resolution."""

import numpy as np
from scipy import ndimage

from braffast.kernels import STAINS

TILE = 768


def smooth_noise(
    random: np.random.Generator, shape: tuple[int, int], sigma: float | tuple[float, float]
) -> np.ndarray:
    """Noise of unit deviation that wraps around."""
    noise = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), sigma, mode="wrap")
    return noise / noise.std()


def textures(random: np.random.Generator) -> dict[str, np.ndarray]:
    """Tiles that repeat without a seam, as (rows, columns, 2) amounts of each stain."""

    def noise(sigma: float | tuple[float, float]) -> np.ndarray:
        return smooth_noise(random, (TILE, TILE), sigma)

    def nuclei(sigma: float | tuple[float, float], rarity: float) -> np.ndarray:
        return np.clip(2.5 * (noise(sigma) - rarity), 0, 1)

    def step(values: np.ndarray) -> np.ndarray:
        return np.clip(values + 0.5, 0, 1)

    fibres = step(0.4 * noise((0.8, 5)) + 0.3 * noise(2))
    stroma = np.stack([0.1 + 0.7 * nuclei((0.9, 2.2), 1.7), 0.2 + 0.4 * fibres], -1)
    solid = np.stack([0.4 + 0.65 * nuclei(1.5, 0.2), 0.35 + 0.07 * noise(2)], -1)

    field = noise(13)[..., None]
    lining = np.stack(
        [0.35 + 0.7 * nuclei(1.1, 0) * step(6 * (0.25 - field[..., 0])), 0.4 + 0.06 * noise(1)], -1
    )
    wall, lumen = step(10 * (field + 0.35)), step(10 * (field - 0.75))
    glands = (stroma * (1 - wall) + lining * wall) * (1 - 0.95 * lumen)

    islands = step(5 * (noise(7) - 0.9))[..., None]
    strands = step(1.5 - 7 * np.abs(noise(6)))
    pool = np.stack([0.13 + 0.03 * noise(2), 0.08 + 0.25 * strands], -1)
    return {
        "stroma": stroma,
        "glands": glands,
        "solid": solid,
        "mucin": pool * (1 - islands) + solid * islands,
    }


def compose(
    tiles: list[np.ndarray],
    choice: np.ndarray,
    random: np.random.Generator,
    stain_spread: float = 0.2,
) -> np.ndarray:
    """An RGB image with tile `choice[y, x]` at each pixel, or glass where that is -1."""
    strength = random.uniform(1 - stain_spread, 1 + stain_spread, (2, 1)).astype(np.float32)
    image = np.full((*choice.shape, 3), 244, np.float32)
    for index, tile in enumerate(tiles):
        colours = 244 * np.exp(
            -np.rot90(tile, int(random.integers(4))) @ (STAINS * strength).astype("f4")
        )
        rows, columns = ((np.arange(size) + random.integers(TILE)) % TILE for size in choice.shape)
        np.copyto(image, colours[rows][:, columns], where=(choice == index)[..., None])
    image += 2 * random.standard_normal((*choice.shape, 1), np.float32)
    return image.clip(0, 255).astype(np.uint8)
