"""Which file names are slides."""

import os
from pathlib import Path

from braffast.errors import BraffastError
from braffast.files import PathLike

SLIDE_SUFFIXES = (
    *(".ndpi", ".svs", ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".mrxs", ".scn", ".bif"),
    *(".vms", ".vmu", ".svslide", ".czi", ".dcm", ".png", ".jpg", ".jpeg", ".webp", ".bmp"),
)


def find_slides(folder: PathLike) -> list[Path]:
    """List the slides in `folder`, sorted; hidden files and sub-folders are left out."""
    try:
        with os.scandir(folder) as entries:
            return sorted(
                Path(entry.path)
                for entry in entries
                if entry.name.lower().endswith(SLIDE_SUFFIXES)
                and not entry.name.startswith(".")
                and not entry.is_dir()
            )
    except OSError as error:
        raise BraffastError(
            f"{folder}: cannot list the folder: {error.strerror}. Check its path and permissions."
        ) from error
