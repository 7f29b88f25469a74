"""Outlines whose file does not settle where on the slide they belong."""

import json

import pytest
from PIL import Image

from braffast.errors import BraffastError
from braffast.slides.level import Scene
from braffast.slides.slide import open_slide
from tests.outlines import writers as w
from tests.outlines.writers import slide_of, square

BOUNDS = (1000, 500, 2000, 2000)
MRXS = slide_of(bounds_origin=BOUNDS[:2], bounds=BOUNDS)
SPARSE = slide_of(bounds=BOUNDS)
SCN = slide_of(
    bounds_origin=(100, 100),
    bounds=(100, 100, 3400, 2000),
    scenes=(Scene("a", 100, 100, 500, 500), Scene("b", 2000, 100, 1500, 2000)),
)


def drawn(left, top):
    return w.geojson(w.feature(square(left, top, 200)))


@pytest.mark.parametrize(
    ("slide", "corner", "choice", "placed"),
    [
        (MRXS, (1200, 600), None, (2200, 1100)),
        (MRXS, (1200, 600), "slide", (1200, 600)),
        (MRXS, (2500, 2200), None, (2500, 2200)),
        (SPARSE, (0, 0), None, (1000, 500)),
        (SPARSE, (2500, 2200), None, (2500, 2200)),
        (SPARSE, (1200, 600), "bounds", (2200, 1100)),
        (slide_of(bounds=(4, 0, 3000, 3000)), (1200, 600), None, (1200, 600)),
        (SCN, (1000, 1500), None, (3000, 1600)),
        (SCN, (0, 0), "2", (2000, 100)),
        (SCN, (2500, 1000), None, (2600, 1100)),
    ],
)
def test_an_outline_goes_where_alone_it_fits(read, slide, corner, choice, placed):
    classes = choice and f"coordinates={choice}"
    assert read(drawn(*corner), slide, classes).bounds[:2] == placed


@pytest.mark.parametrize(
    ("slide", "corner", "choices"),
    [(SPARSE, (1200, 600), "slide .* bounds"), (SCN, (0, 0), "1 .* 2")],
)
def test_one_that_fits_in_two_places_is_refused(read, slide, corner, choices):
    with pytest.raises(BraffastError, match=f"ambiguous.*--outline-coordinates.*{choices}"):
        read(drawn(*corner), slide)
    with pytest.raises(BraffastError, match="--outline-coordinates is 'left'"):
        read(drawn(*corner), slide, "coordinates=left")


def test_our_own_files_state_their_origin(read):
    document = json.loads(drawn(0, 0)) | {"braffast": {"origin": [100, 100]}}
    assert read(json.dumps(document), SCN).bounds[:2] == (100, 100)


def test_another_resolution_is_never_applied_as_it_is(read, tmp_path):
    text = w.aperio(("", w.aperio_region(square(100, 200, 1000))))
    coarse = slide_of(mpp=1.0)
    with pytest.raises(BraffastError, match=r"resolution of 0.5 µm/px, but S1.ndpi has 1\."):
        read(text, coarse)
    assert read(text, coarse, "coordinates=stated").bounds == (50, 100, 550, 600)
    assert read(text, coarse, "coordinates=slide").area == 1e6
    assert read(text, slide_of(mpp=0.5042)).area == 1e6
    for unstated in ("0", "", "352.78"):
        assert read(text.replace('"0.5"', f'"{unstated}"'), coarse).area == 1e6
    # A screen's 72 dpi is no resolution for the outline to contradict.
    Image.new("1", (2000, 2000)).save(tmp_path / "plain.png", dpi=(72, 72))
    with open_slide(tmp_path / "plain.png", 0.5) as plain:
        assert read(text, plain).area == 1e6


def test_a_mask_may_show_the_scanned_bounds(read):
    pixels = [[row < 50 and column < 50 for column in range(100)] for row in range(100)]
    assert read(w.mask(pixels), MRXS).bounds == (1000, 500, 2000, 1500)


def test_a_whole_slides_mask_may_be_black_on_white(read):
    pixels = [
        [not (10 <= row < 20 and 10 <= column < 30) for column in range(40)] for row in range(30)
    ]
    with pytest.raises(BraffastError, match="black may be the tumour"):
        read(w.mask(pixels), slide_of(mpp=5))
    assert read(w.mask(pixels), slide_of(mpp=5), "0").bounds == (1000, 1000, 3000, 2000)
    assert read(w.mask(pixels), slide_of(mpp=0.5)).area == 10_000_000
