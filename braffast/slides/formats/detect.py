"""Choosing a reader by a file's content, not its name."""

import os
from contextlib import ExitStack, closing
from pathlib import Path

from braffast.slides.dicom.series import has_signature
from braffast.slides.file import SlideFile, UnreadableError
from braffast.slides.formats import czi, dicom, leica, mrxs, ndpi, plain, tiff, vendors, ventana
from braffast.slides.level import Pyramid
from braffast.slides.names import refusal
from braffast.slides.tiff.directory import SIGNATURES, Tag, read_directories
from braffast.slides.unfinished import unfinished


def read_pyramid(path: Path, resources: ExitStack) -> Pyramid:
    """Read a slide's metadata. Whatever must be closed afterwards joins `resources`."""
    if reason := refusal(path):
        raise UnreadableError(reason)
    if os.path.isdir(path):  # noqa: PTH112 (never raises)
        pyramid = dicom.read(path, resources)
    else:
        pyramid = _read(resources.enter_context(closing(SlideFile(path))), resources)
    for level in pyramid.levels:
        resources.callback(level.close)
    return pyramid


def _read(file: SlideFile, resources: ExitStack) -> Pyramid:
    start = file.peek(0, 132)
    if not start:
        raise UnreadableError("the file is empty. Copy it again.")
    if not any(start):
        raise unfinished()
    if has_signature(start):
        return dicom.read(file.path, resources)
    if start.startswith(SIGNATURES):
        pages = read_directories(file)
        if Tag.NDPI in pages[0]:
            return ndpi.read(pages)
        if leica.owns(pages[0]):
            return leica.read(pages)
        if ventana.owns(pages):
            return ventana.read(pages)
        pyramid = vendors.read(file.path, resources, pages) if vendors.may_own(pages[0]) else None
        return pyramid or tiff.read(pages)
    if start.startswith(czi.SIGNATURE):
        return czi.read(file)
    # An .mrxs file is itself a JPEG, but only a preview of the slide in the folder beside it.
    if file.path.suffix.lower() == ".mrxs":
        return mrxs.read(file.path, resources)
    if pyramid := plain.read(file, start) or vendors.read(file.path, resources):
        return pyramid
    if start.startswith(b"version https://git-lfs"):
        raise UnreadableError("this is a Git LFS pointer, not the slide. Run `git lfs pull`.")
    raise UnreadableError(
        "this is not a slide or an image in a known format (NDPI, SVS, TIFF, OME-TIFF, QPTIFF, "
        "MRXS, SCN, BIF, CZI, VMS, whole-slide DICOM, PNG, JPEG, WebP, BMP). Check the file, or "
        "export it as a tiled TIFF."
    )
