from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from braffast.demo.writer import write_ndpi, write_tiff
from braffast.errors import BraffastError
from braffast.kernels import describe
from braffast.slides.codecs import jpeg, vips
from braffast.slides.slide import array_slide, open_slide
from braffast.slides.view import BAND_PIXELS
from tests.shared_data import real_file
from tests.slides.pictures import area_average, picture, whole_level

PIXELS = picture(403, 517)


@pytest.fixture(scope="module", params=["array", "a.tif", "a.ndpi", "a.png"])
def slide(request, tmp_path_factory):
    """A slide at 0.5 µm/px, with every buffer so small that a read takes many steps."""
    path = tmp_path_factory.mktemp("view") / request.param
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("braffast.slides.view.BAND_PIXELS", 5000)
        for name in ("codecs.vips.SMALL", "codecs.vips.FETCH"):
            patch.setattr(f"braffast.slides.{name}_PIXELS", 0)
        if path.suffix == ".tif":
            write_tiff(path, PIXELS, 0.5, tile=48, downsamples=(1,))
        elif path.suffix == ".ndpi":
            write_ndpi(path, PIXELS, 0.5, downsamples=(1,))
        elif path.suffix == ".png":
            Image.fromarray(PIXELS).save(path)
        with open_slide(path, 0.5) if path.suffix else array_slide(PIXELS, 0.5) as opened:
            yield opened


@pytest.mark.parametrize("at_mpp", [0.55, 1.0, 1.82, (0.5, 1.3), 15.0, 500.0])
def test_shrinking_is_an_area_average(slide, at_mpp):
    view = slide.view(at_mpp)
    expected = area_average(whole_level(slide), view.scale, (view.height, view.width))
    assert np.abs(slide.read(at_mpp) - expected).max() <= 0.51


@given(data=st.data(), at_mpp=st.sampled_from([0.5, 0.55, 1.82, 2.0, 7.3]))
def test_values_do_not_depend_on_the_rectangle(slide, data, at_mpp):
    view, whole = slide.view(at_mpp), slide.read(at_mpp)
    for _ in range(2):
        top, bottom = sorted(data.draw(st.integers(0, view.height)) for _ in "ab")
        left, right = sorted(data.draw(st.integers(0, view.width)) for _ in "ab")
        found = view.read(top, left, bottom - top, right - left)
        np.testing.assert_array_equal(found, whole[top:bottom, left:right])
        found[:] = 0  # the caller's own array


@pytest.mark.parametrize("rows", [1, 32, 50, 1000])
def test_strips_make_up_the_image(slide, rows):
    np.testing.assert_array_equal(np.vstack(list(slide.strips(rows=rows))), slide.read())


def test_reads_from_many_threads(slide):
    view = slide.view(0.7)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda top: view.read(top, 0, 24, view.width), range(0, 288, 24))
        np.testing.assert_array_equal(np.vstack(list(parts)), slide.read(0.7))


def test_a_region_is_in_full_resolution_pixels(slide):
    np.testing.assert_array_equal(slide.read(2.0, (8, 18, 40, 81)), slide.read(2.0)[2:12, 4:25])


@pytest.mark.parametrize("region", [(-1, 0, 5, 5), (0, 0, 404, 5), (0.5, 0, 5, 5), (1, 2), 7])
def test_bad_regions(region):
    with pytest.raises(BraffastError, match="top, left, rows, columns"):
        array_slide(PIXELS, 0.5).read(region=region)


@pytest.mark.parametrize("rgb", [PIXELS[..., 0], PIXELS / 255, PIXELS[:0], [[[0, 0, 0]]]])
def test_bad_arrays(rgb):
    with pytest.raises(BraffastError, match="uint8 array of shape"):
        array_slide(rgb, 0.5)


def test_any_memory_layout():
    turned = PIXELS.transpose(1, 0, 2)[::-1, :, ::-1]
    np.testing.assert_array_equal(
        array_slide(turned, 0.5).read(), array_slide(turned.copy(), 0.5).read()
    )


def test_too_large_for_one_array_and_closed(tmp_path):
    write_tiff(tmp_path / "a.tif", PIXELS[:256, :256], 1.82, shape=(50_000, 50_000))
    with open_slide(tmp_path / "a.tif") as slide, pytest.raises(BraffastError, match="too large"):
        slide.read()
    with pytest.raises(BraffastError, match="closed"):
        slide.read(region=(0, 0, 9, 9))


def count_decoded(monkeypatch):
    """The pixels that each call of libjpeg-turbo or libvips gives."""
    counts, decode, reading = [], jpeg.TileDecoder.decode, vips.Loader.reading

    def counted(pixels):
        counts.append(pixels.size // 3)
        return pixels

    @contextmanager
    def counted_reading(loader):
        def counted_read(top, left, rows, columns):  # it decodes whole rows, and skips none
            counts.append((top + rows - getattr(loader, "reached", 0)) * loader.width)
            loader.reached = top + rows
            return read(top, left, rows, columns)

        with reading(loader) as read:
            yield counted_read

    monkeypatch.setattr(jpeg.TileDecoder, "decode", lambda *given: counted(decode(*given)))
    monkeypatch.setattr(vips.Loader, "reading", counted_reading)
    return counts


@pytest.mark.parametrize("write", [write_tiff, write_ndpi])
@pytest.mark.parametrize(("at_mpp", "most"), [(0.5, 1.1), (0.91, 1.2), (1.82, 1.2), (15, 1.2)])
def test_blocks_decode_little_twice(tmp_path, monkeypatch, write, at_mpp, most):
    write(tmp_path / "a", PIXELS[:256, :512], 0.5, shape=(4096, 8192), downsamples=(1,))
    monkeypatch.setattr("braffast.slides.view.BAND_PIXELS", BAND_PIXELS)  # whatever `slide` set
    decoded = count_decoded(monkeypatch)
    with open_slide(tmp_path / "a") as slide:
        view = slide.view(at_mpp)
        rows, columns = view.block_shape
        assert rows % 32 == columns % 32 == 0
        for top in range(0, view.height, rows):
            for left in range(0, view.width, columns):
                view.read(top, left, min(rows, view.height - top), min(columns, view.width - left))
    assert 1 <= sum(decoded) / (4096 * 8192) <= most


@pytest.mark.parametrize("at_mpp", [0.5, 1.82])
def test_overlapping_sequential_reads_decode_once(tmp_path, monkeypatch, at_mpp):
    Image.fromarray(np.tile(PIXELS, (6, 4, 1))).save(tmp_path / "a.jpg")
    decoded = count_decoded(monkeypatch)
    with open_slide(tmp_path / "a.jpg", 0.5) as slide:
        view = slide.view(at_mpp)
        assert view.sequential
        assert view.block_shape[1] >= view.width
        for top in range(0, view.height, 64):
            view.read(top, 0, min(96, view.height - top), view.width)
    assert sum(decoded) == slide.height * slide.width


@pytest.mark.parametrize("mpp", [0.25, 0.455, 0.5])
def test_descriptors_do_not_depend_on_the_scans_resolution(tmp_path, mpp):
    with open_slide(real_file("slides/CMU-1-Small-Region.svs")) as source:
        tissue = source.read(source.mpp, (900, 900, 960, 480))
    factor = 1.82 / source.mpp
    expected = describe(area_average(tissue, (factor,) * 2, (263, 131)).round().astype(np.uint8))
    size = [round(side * source.mpp / mpp) for side in (480, 960)]
    scan = np.asarray(Image.fromarray(tissue).resize(size, Image.Resampling.LANCZOS))
    write_tiff(tmp_path / "a.tif", scan, mpp, downsamples=(1,), quality=90, subsampling="444")
    with open_slide(tmp_path / "a.tif") as slide:
        found = describe(slide.read())
    assert found.shape == expected.shape
    assert np.median(np.abs(found / expected - 1)) < 0.05
