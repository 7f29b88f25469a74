"""Choosing a reader by a file's content, not its name."""

from contextlib import ExitStack
from pathlib import Path

from braffast.slides.formats import ndpi, plain, tiff, vendors
from braffast.slides.level import Pyramid
from braffast.slides.source import SlideFile, UnreadableError
from braffast.slides.tiff.directory import SIGNATURES, Tag, read_directories


def read_pyramid(path: Path, resources: ExitStack) -> Pyramid:
    """Read a slide's metadata. Whatever must be closed afterwards joins `resources`."""
    file = SlideFile(path)
    resources.callback(file.close)
    pyramid = _read(file, resources)
    for level in pyramid.levels:
        resources.callback(level.close)
    return pyramid


def _read(file: SlideFile, resources: ExitStack) -> Pyramid:
    start = file.peek(0, 132)
    if not start:
        raise UnreadableError("the file is empty. Copy it again.")
    if start.startswith(SIGNATURES) and start[128:] != b"DICM":
        directories = read_directories(file)
        if Tag.NDPI in directories[0]:
            return ndpi.read(directories)
        if vendors.may_own(directories[0]) and vendors.recognises(file.path):
            return vendors.read(file.path, resources, directories)
        return tiff.read(directories)
    # An .mrxs file is itself a JPEG, but only a preview of the slide in the folder beside it.
    is_mirax = file.path.suffix.lower() == ".mrxs"
    if not is_mirax and (pyramid := plain.read(file, start)):
        return pyramid
    if vendors.recognises(file.path):
        return vendors.read(file.path, resources)
    if is_mirax:
        raise UnreadableError(
            f"an MRXS slide needs the folder {file.path.stem}, with Slidedat.ini and its data "
            "files, beside it, and its suffix in lower case. Copy the folder too."
        )
    if start.startswith(b"version https://git-lfs"):
        raise UnreadableError("this is a Git LFS pointer, not the slide. Run `git lfs pull`.")
    raise UnreadableError(
        "this is not a slide or an image in a known format (NDPI, SVS, TIFF, OME-TIFF, MRXS, "
        "SCN, BIF, CZI, VMS, whole-slide DICOM, PNG, JPEG, WebP, BMP). Check the file, or "
        "export it as a tiled TIFF."
    )
