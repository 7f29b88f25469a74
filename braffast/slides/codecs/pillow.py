"""Decoding a small PNG, WebP or BMP image whole, through Pillow."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np

from braffast.slides.codecs.pixels import to_rgb
from braffast.slides.level import Pixels
from braffast.slides.source import SlideFile, damaged, unsupported

PLUGINS = {"PNG": "Png", "WebP": "WebP", "BMP": "Bmp"}


@contextmanager
def opened(file: SlideFile, kind: str) -> Iterator[Any]:
    """Go straight to one plug-in: `Image.open` loads many, and warns about large images."""
    from PIL.Image import DecompressionBombError

    plugin = PLUGINS[kind]
    reader = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")
    try:
        with file.path.open("rb") as stream, reader(stream) as image:
            yield image
    except DecompressionBombError:
        raise unsupported(f"a {kind} image this large") from None
    except (OSError, SyntaxError, ValueError, IndexError, EOFError, struct.error) as error:
        raise damaged(str(error)) from None


def decode(file: SlideFile, kind: str) -> Pixels:
    with opened(file, kind) as image:
        image.verify()  # decoding alone passes over a PNG's checksums
    with opened(file, kind) as image:
        if image.mode == "I;16":
            return to_rgb(np.asarray(image)[..., None])
        return to_rgb(np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB")))
