import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from braffast.errors import BraffastError
from braffast.regions.outlines import mask as mask_module
from tests.outlines.writers import mask, slide_of


def ring_mask(zoom=1):
    """On the 4000 × 3000 slide: x 1000 to 3000, y 500 to 1500, less a hole of 500 × 500."""
    inside = np.zeros((30, 40), np.uint8)
    inside[5:15, 10:30] = 1
    inside[7:12, 15:20] = 0
    return inside.repeat(zoom, 0).repeat(zoom, 1)


def tiff(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


RING = ring_mask()
FORMS = {
    "0 and 1": mask(RING),
    "0 and 255": mask(RING * 255),
    "1 bit": mask(RING > 0),
    "16 bit": mask(RING.astype(np.uint16)),
    "red": mask(RING[..., None] * np.uint8([255, 0, 0])),
    "transparent": mask(np.dstack([np.full_like(RING, 255)] * 3 + [RING * 255])),
    "several strips": mask(ring_mask(50)),
    "uncompressed colour TIFF": tiff(ring_mask(5)[..., None] * np.uint8([255, 0, 0])),
    "boolean TIFF": tiff(RING > 0),
    "TIFF that shows 0 as white": tiff(RING * 255, photometric="miniswhite"),
    "16-bit TIFF that does": tiff(RING.astype(np.uint16), photometric="miniswhite"),
    "float TIFF": tiff(RING.astype(np.float32)),
    "tiled BigTIFF": tiff(ring_mask(30), tile=(64, 64), bigtiff=True, compression="zlib"),
    "JPEG": mask(ring_mask(10) * 255, "JPEG", quality=75),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_area(read, form):
    found = read(FORMS[form], classes=["Tumor"])
    assert found.area == pytest.approx(1_750_000)
    assert found.bounds == pytest.approx((1000, 500, 3000, 1500))


def test_a_resized_mask_is_cut_at_half(read):
    soft = Image.fromarray(ring_mask(10) * 255).resize((533, 400), Image.Resampling.LANCZOS)
    assert read(mask(soft)).area == pytest.approx(1_750_000, rel=0.01)


@pytest.mark.parametrize("traced", [200_000, 30_000])
def test_a_very_large_mask_is_sampled(read, monkeypatch, traced):
    monkeypatch.setattr(mask_module, "TRACED_PIXELS", traced)
    assert read(mask(ring_mask(25))).bounds == pytest.approx((1000, 500, 3000, 1500), abs=12)


def test_labels_must_be_chosen(read):
    labels = RING.copy()
    labels[20, 20] = 2
    with pytest.raises(BraffastError, match=r"values '0', '1', '2'.*--outline-class"):
        read(mask(labels))
    assert read(mask(labels), classes=["2"]).bounds == (2000, 2000, 2100, 2100)


def test_colour_on_white_must_be_chosen(read):
    picture = mask(255 - RING[..., None] * np.uint8([55, 255, 255]))
    with pytest.raises(BraffastError, match="#c80000"):
        read(picture)
    assert read(picture, classes="#C80000").area == 1_750_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (mask(RING * 0), "outline is empty"),
        (mask(RING.T), "proportions"),
        (mask(ring_mask(20))[:-60], "damaged"),
        (tiff(RING / np.float32(2)), "fractions"),
        (mask(np.random.default_rng(0).integers(0, 256, (30, 40), np.uint8)), "has the values"),
        (mask(np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)), "colours"),
    ],
    ids=["black", "turned", "cut short", "probabilities", "grey picture", "colour picture"],
)
def test_an_image_that_is_no_mask_is_refused(read, content, cause):
    with pytest.raises(BraffastError, match=cause):
        read(content)


def test_a_mask_needs_its_slide_and_may_be_rounded(read):
    assert read(mask(RING), slide_of(4090, 3010)).bounds[2] == pytest.approx(4090 * 0.75)
    with pytest.raises(BraffastError, match="Pass slide="):
        read(mask(RING), None)


DISC = (np.hypot(*np.ogrid[-300:300, -400:400]) < 200).astype(np.uint8)


@pytest.mark.parametrize("layout", [{}, {"tile": (128, 128)}], ids=["strips", "tiles"])
@pytest.mark.parametrize(
    "pixels", [DISC, DISC[..., None] * np.uint8([255, 0, 0])], ids=["1", "red"]
)
def test_a_half_copied_uncompressed_mask_is_refused(read, pixels, layout):
    whole = tiff(pixels, **layout)
    assert read(whole).area == pytest.approx(25 * DISC.sum())
    for share in (0.4, 0.6) if layout else (0.3, 0.5, 0.7):
        with pytest.raises(BraffastError, match="only zeros"):
            read(whole[: int(share * len(whole))].ljust(len(whole), b"\0"))


@pytest.mark.parametrize("layout", [{}, {"tile": (128, 128)}], ids=["strips", "tiles"])
def test_tumour_that_runs_off_the_bottom_is_not_taken_for_a_cut(read, layout):
    pixels = np.vstack([0 * DISC[:300], DISC[:300]])
    assert read(tiff(pixels, **layout)).area == pytest.approx(25 * pixels.sum())


def test_a_mask_of_rectangles_that_was_cut_within_a_row_is_refused(read):
    whole = tiff(ring_mask(20))
    assert read(whole).area == 1_750_000
    with pytest.raises(BraffastError, match="only zeros"):
        read(whole[: -350 * 800 - 400].ljust(len(whole), b"\0"))


@pytest.mark.parametrize("top", [0, 5])
def test_black_tumour_on_white_must_be_chosen_on_a_whole_slide(read, top):
    pixels, slide = np.full((30, 40), 255, np.uint8), slide_of(40_000, 30_000)
    pixels[top:15, 10:30] = 0
    with pytest.raises(BraffastError, match="black may be the tumour"):
        read(mask(pixels), slide)
    assert read(mask(pixels), slide, "0").bounds == (10_000, 1000 * top, 30_000, 15_000)
