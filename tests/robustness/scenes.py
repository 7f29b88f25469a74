"""Synthetic slides, and changes to them that share no code with the product's own."""

import io
from functools import cache, partial

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import color

import braffast as bf
from braffast.demo.tissue import compose, textures

MPP = 2.0
_H, _E, _DAB = color.rgb_from_hed


@cache
def _tiles():
    return textures(np.random.default_rng(0))


def draw(kind, seed, side=256):
    """A field of one of the demo's textures, or of a variant named as in "pale glands"."""
    *variant, name = kind.split()
    image = compose([_tiles()[name]], np.zeros((side, side), int), np.random.default_rng(seed))
    return _VARIANTS[variant[0]](image) if variant else image


def train(folder, images, labels, patients=None):
    paths = [folder / f"{number}.bmp" for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    return bf.train(bf.Cohort(paths, labels, patients, mpps=[MPP] * len(paths)), threads=1)


def predict(model, image):
    return model.predict(image, mpp=MPP, threads=1)


def restain(first, second, image):
    rest = np.cross(_H, _E)
    amounts = -np.log((image + 1.0) / 256) @ np.linalg.inv([_H, _E, rest])
    return _bytes(256 * np.exp(-amounts @ [first, second, rest]) - 1)


def turn_hue(degrees, image):
    return _bytes(255 * color.hsv2rgb(color.rgb2hsv(image) + np.array([degrees / 360, 0, 0])))


def blur(sigma, image):
    return _bytes(ndimage.gaussian_filter(image.astype(np.float32), (sigma, sigma, 0)))


def compress(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=60)
    return np.asarray(Image.open(file))


def resize(factor, image):
    size = [round(side * factor) for side in image.shape[1::-1]]
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))


def _bytes(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


_VARIANTS = {
    "pale": partial(restain, 0.3 * _H, 0.3 * _E),
    "brownish": partial(restain, _H, (_E + _DAB) / 2),
}
MILD = {
    "paler": partial(restain, 0.7 * _H, 0.7 * _E),
    "darker": partial(restain, 1.3 * _H, 1.3 * _E),
    "more haematoxylin": partial(restain, 1.3 * _H, 0.7 * _E),
    "more eosin": partial(restain, 0.7 * _H, 1.3 * _E),
    "redder": partial(turn_hue, 15),
    "bluer": partial(turn_hue, -15),
    "blurred": partial(blur, 0.9),  # a pixel of a scan at 1.8 µm/px
    "compressed": compress,
    "smaller": partial(resize, 0.9),
    "larger": partial(resize, 1.1),
}
FOREIGN = {
    "DAB": partial(restain, _DAB, 0.4 * _H),
    "heavy blur": partial(blur, 4),
    "too large": lambda image: resize(4, image[:64, :64]),
    "too small": lambda image: np.tile(resize(1 / 4, image), (4, 4, 1)),
}
