"""Turning a picture that an editor saved in a wider colour space back into sRGB.

A scanner's own profile is not applied. Converters copy a slide's values with or without it, and
the same slide must read the same in every format.
"""

import io
import re

import numpy as np

from braffast.slides.file import damaged
from braffast.slides.level import Level, Pixels, Pyramid

# By the names in their profiles, which are in ASCII or UTF-16.
EDITING_SPACE = re.compile(
    rb"(?i)Adobe ?RGB|opRGB|Display P3|DCI.P3|ProPhoto|ROMM|(Rec|BT)\.? ?2020|eciRGB|Wide ?Gamut"
    rb"|Apple RGB|ColorMatch|Generic RGB"
)
# Those are a matrix and three curves. A scanner's has tables, and can take megabytes.
MAX_PROFILE_BYTES = 2**16


def convert_to_srgb(pyramid: Pyramid, profile: bytes) -> None:
    small = len(profile) <= MAX_PROFILE_BYTES
    if small and profile[16:20] == b"RGB " and EDITING_SPACE.search(profile.replace(b"\0", b"")):
        pyramid.levels = [SrgbLevel(level, profile) for level in pyramid.levels]
        pyramid.revised = True


class SrgbLevel(Level):
    def __init__(self, source: Level, profile: bytes) -> None:
        from PIL import ImageCms

        super().__init__(source.height, source.width)
        self._source, self.downsample = source, source.downsample
        self.cost_as(source)
        try:
            profiles = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            # Without its cache of one pixel, a transform is safe from many threads.
            flags = ImageCms.Flags.NOCACHE
            self._transform = ImageCms.buildTransform(*profiles, "RGB", "RGB", flags=flags)
        except ImageCms.PyCMSError as error:
            raise damaged(f"its colour profile is not valid: {error}") from None

    def fill(self, out: Pixels, top: int, left: int) -> None:
        from PIL import Image

        self._source.fill(out, top, left)
        out[:] = np.asarray(self._transform.apply(Image.fromarray(out)))

    def close(self) -> None:
        self._source.close()
