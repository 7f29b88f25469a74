"""Small synthetic files that were built after public bug reports, and lie beside the checkout."""

import re

import numpy as np
import pytest
import tifffile

from braffast.errors import BraffastError
from braffast.slides.names import find_slides
from braffast.slides.slide import open_slide
from tests.shared_data import DATA

CASES = DATA.parent / "cases"
REFUSED = {
    "S3.kfb": "KFB format is not supported",
    "S4.isyntax": "iSyntax format is not supported",
    "S5.sdpc": "SDPC format is not supported",
    "S6.vsi": "VSI format is not supported",
    "S1.ome.zarr": "OME-Zarr format is not supported",
    "halved.tif": "contradicts its size",
}
SAME_PIXELS = [
    ("dicom-padded-levels/padded", "dicom-padded-levels/plain"),
    ("dicom-rgb-tag-ycbcr-jpeg/mistagged", "dicom-rgb-tag-ycbcr-jpeg/right"),
    ("dicom-folder/slide1/label.dcm", "dicom-folder/slide1"),
    ("leica-versa/versa.scn", "leica-versa/scn400.scn"),
    ("ventana-left/LEFT.bif", "ventana-left/RIGHT.bif"),
]


def read(name):
    with open_slide(CASES / name) as slide:
        return slide.read()


@pytest.mark.skipif(not CASES.is_dir(), reason="needs the files in ../shared/cases")
def test_every_slide_gives_its_right_result():
    refusals, slides = {}, {}
    for path in find_slides(CASES, recursive=True):
        try:
            with open_slide(path) as slides[path.name]:
                assert slides[path.name].read().std() > 0
        except BraffastError as error:
            refusals[path.name] = str(error)
    assert refusals.keys() == REFUSED.keys()
    assert all(re.search(words, refusals[name]) for name, words in REFUSED.items())
    unsuitable = {name: slide.unsuitable for name, slide in slides.items() if slide.unsuitable}
    assert unsuitable == {"short-text.ndpi": "a fluorescence scan (filter set Cy5)"}

    for name, other in SAME_PIXELS:
        np.testing.assert_array_equal(read(name), read(other))
    for name in ("ome-three-planes/channels.ome.tif", "ome-three-planes/planar-j2k.ome.tif"):
        np.testing.assert_array_equal(read(name), np.moveaxis(tifffile.imread(CASES / name), 0, 2))
    assert [path.name for path in find_slides(CASES / "dicom-folder")] == ["slide1", "slide2"]
    assert [scene.height for scene in slides["scenes.ome.tif"].scenes] == [512, 480]
    assert slides["motic.svs"].mpp == 0.455
    assert read("svs-empty-reduced-tiles/gaps.svs").min(axis=2).max() < 255
    assert {"S1.qptiff", "huron.tif", "plain.czi", "small-level.ndpi"} <= slides.keys()
