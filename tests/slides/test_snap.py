"""Using a scanner's own level, or its half, as it is."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from braffast.demo.writer import write_tiff
from braffast.errors import BraffastError
from braffast.slides.codecs import jpeg2000
from braffast.slides.slide import array_slide, open_slide
from tests.slides import vendor_files
from tests.slides.pictures import picture, whole_level

PIXELS = picture(392, 520)


def averaged(pixels, factor):
    rows, columns = np.array(pixels.shape[:2]) // factor
    cut = pixels[: rows * factor, : columns * factor]
    return cut.reshape(rows, factor, columns, factor, 3).mean(axis=(1, 3))


def whole(view):
    return view.read(0, 0, view.height, view.width)


@pytest.mark.parametrize(
    ("mpp", "downsamples", "level", "shrink"),
    [
        (0.499, (1, 4, 16), 1, 1),
        (0.243, (1, 2, 4, 8), 3, 1),
        (0.2525, (1, 4, 16), 1, 2),
        (0.455, (1, 4, 16), 1, 2 / 1.82),
        (0.263, (1, 4, 16), 1, 2 / 1.052),
        (0.25, (1,), 0, 8),
        (0.56, (1, 4), 0, 2 / 0.56),
        (0.125, (1,), 0, 16),
    ],
)
def test_which_level_is_read(tmp_path, mpp, downsamples, level, shrink):
    write_tiff(tmp_path / "a.tif", PIXELS[:256, :256], mpp, downsamples=downsamples)
    with open_slide(tmp_path / "a.tif") as slide:
        view = slide.view(2.0, snap=True)
        assert (view.level, view.shrink) == (level, pytest.approx((shrink, shrink)))
        assert view.mpp == pytest.approx(mpp * downsamples[level] * shrink)


def test_an_array_snaps_to_the_same_size_by_area_averaging():
    view = array_slide(PIXELS, 1.02).view(2.0, snap=True)
    assert np.abs(whole(view) - averaged(PIXELS, 2)).max() <= 0.5


@pytest.mark.parametrize("factor", [2, 4, 8])
@pytest.mark.parametrize("kind", ["tiles", "strips", "dicom"])
def test_jpeg_halved_by_its_decoder_is_an_area_average(tmp_path, kind, factor):
    path, grey = tmp_path / "a", PIXELS[..., 1:2].repeat(3, axis=2) // 2 + 64
    if kind == "tiles":
        write_tiff(path, PIXELS, 1, tile=240, subsampling="444", downsamples=(1,))
    elif kind == "strips":
        tifffile.imwrite(path, PIXELS, compression="jpeg", subsampling=(1, 1), rowsperstrip=48)
    else:  # its colour is subsampled, and is not smoothed on the way to a smaller size
        path = vendor_files.write_dicom(tmp_path, [grey])
    with open_slide(path, 2.02 / factor, force_mpp=True) as slide:
        assert slide.levels[0].reduced(factor.bit_length() - 1)
        view = slide.view(2.0, snap=True)
        found = whole(view)
        error = np.abs(found - averaged(whole_level(slide), factor))
        assert error.mean() < 0.7
        np.testing.assert_array_equal(view.read(17, 9, 30, 50), found[17:47, 9:59])


@pytest.mark.parametrize("factor", [2, 8])
def test_damage_is_still_seen_at_a_smaller_size(tmp_path, factor):
    write_tiff(tmp_path / "a.tif", PIXELS, 1, downsamples=(1,))
    with (tmp_path / "a.tif").open("r+b") as file:
        file.seek(3000)
        file.write(b"\xff\xd9")
    slide = open_slide(tmp_path / "a.tif", 2 / factor, force_mpp=True)
    with slide, pytest.raises(BraffastError, match="damaged"):
        slide.view(2.0, snap=True).read(0, 0, 1, 1)


def codestream(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG2000", no_jp2=True, **options)
    return file.getvalue()


@pytest.mark.parametrize("halvings", [1, 2])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"irreversible": True, "quality_layers": [12], "mct": 1},
        {"progression": "RLCP", "quality_layers": [40, 10]},
        {"progression": "RPCL", "precinct_size": (64, 64), "plt": True},
    ],
    ids=str,
)
def test_a_reduced_codestream_equals_openjpegs_own_reduction(options, halvings):
    stream = codestream(PIXELS[:240, :120], **options)
    with Image.open(io.BytesIO(stream)) as expected:
        expected.reduce = halvings
        expected.load()
        (found,) = jpeg2000.decode([stream], (240, 120), ycbcr=False, halvings=halvings)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "options",
    [{"quality_layers": [40, 10]}, {"progression": "CPRL"}, {"num_resolutions": 1}],
    ids=str,
)
def test_other_codestreams_are_decoded_whole_and_averaged(options):
    stream = codestream(PIXELS[:240, :120], **options)
    (found,) = jpeg2000.decode([stream], (240, 120), ycbcr=False, halvings=1)
    assert np.abs(found - averaged(np.asarray(Image.open(io.BytesIO(stream))), 2)).max() <= 0.5
