import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from braffast.demo.writer import write_directories, write_ndpi
from braffast.errors import BraffastError
from braffast.slides.slide import open_slide
from braffast.slides.tiff.build import shorts
from braffast.slides.tiff.directory import Tag
from tests.slides.ndpi_files import decoded, mutated, page, read_or_refuse, seed_files, write_pages
from tests.slides.pictures import assert_equals_openslide, picture, whole_level

PIXELS = picture(192, 512)


@pytest.mark.parametrize(
    "coding",
    [
        {"interval": 16},
        {"interval": 64},
        {"interval": 4, "table": False},
        {"interval": 8, "subsampling": 1},
        {"interval": 0},
    ],
    ids=str,
)
def test_pixels_equal_openslides(tmp_path, coding):
    pages = [page(PIXELS, 20, **coding), page(PIXELS[::4, ::4], 5)]
    with open_slide(write_pages(tmp_path / "named.tif", pages)) as slide:
        assert (slide.format, slide.centre_offset_nm) == ("Hamamatsu NDPI", (1200, -3400))
        assert len(slide.levels) == 2
        assert_equals_openslide(slide)


@given(data=st.data())
def test_any_rectangle_equals_that_of_the_whole_jpeg(tmp_path_factory, data):
    height, width = data.draw(st.integers(1, 90)), data.draw(st.integers(1, 200))
    scan = page(PIXELS[:height, :width], 20, data.draw(st.integers(0, 5)), table=height % 2)
    top, left = data.draw(st.integers(0, height - 1)), data.draw(st.integers(0, width - 1))
    rows, columns = data.draw(st.integers(1, height - top)), data.draw(st.integers(1, width - left))
    with open_slide(write_pages(tmp_path_factory.getbasetemp() / "any.ndpi", [scan])) as slide:
        found = slide.read(0.5, (top, left, rows, columns))
    np.testing.assert_array_equal(found, decoded(scan)[top : top + rows, left : left + columns])


def test_chroma_subsampled_both_ways(tmp_path):
    scan = page(PIXELS, 20, 8, subsampling=2)
    with open_slide(write_pages(tmp_path / "420.ndpi", [scan])) as slide:
        differs = (whole_level(slide) != decoded(scan)).any(axis=2)
    # Colour is not interpolated across the edge of an interval.
    assert not differs.reshape(12, 16, 4, 128)[:, 1:-1, :, 1:-1].any()


def test_only_the_central_focal_plane_makes_levels(tmp_path):
    sharp = page(PIXELS, 20, 16)
    pages = [page(255 - PIXELS, 20, 16, plane=-1200), sharp, page(PIXELS // 2, 20, 16, plane=1200)]
    pages += [page(PIXELS[::2, ::2], 10, plane=1200), page(PIXELS[::4, ::4], 5)]
    pages += [page(PIXELS[::8, ::8], -1), page(PIXELS[::16, ::16], -2)]
    with open_slide(write_pages(tmp_path / "planes.ndpi", pages)) as slide:
        assert [level.downsample for level in slide.levels] == [(1, 1), (4, 4)]
        np.testing.assert_array_equal(whole_level(slide), decoded(sharp))


def test_x_and_y_resolutions_differ(tmp_path):
    path = write_pages(tmp_path / "xy.ndpi", [page(PIXELS, 20, 16, mpp=(0.5, 0.4))])
    with open_slide(path) as slide:
        assert slide.mpp_yx == (0.5, 0.4)
        assert (slide.view(2).scale, slide.read(2).shape) == ((4, 5), (48, 102, 3))


def test_a_sparse_file_over_4_gb(tmp_path):
    pages = [page(PIXELS, 20, 16), page(PIXELS[::2, ::2], 10, 8)]
    # The first level straddles the 4 GB line; the second and the directories lie past it.
    with open_slide(write_pages(tmp_path / "large.ndpi", pages, start=2**32 - 9000)) as slide:
        for index, scan in enumerate(pages):
            np.testing.assert_array_equal(whole_level(slide, index), decoded(scan))
        assert_equals_openslide(slide)
    (tmp_path / "large.ndpi").unlink()


def test_one_level_over_4_gb(tmp_path):
    stream, tags = scan = page(PIXELS, 20, 64)
    starts = tags[Tag.NDPI_INTERVALS].astype(np.int64)
    cut = int(starts[12])
    starts[12:] += 2**32  # a hole stands for the data of the twelfth interval
    tags = tags | {Tag.STRIP_OFFSETS: 16, Tag.STRIP_BYTES: len(stream) + 2**32}
    tags[Tag.NDPI_INTERVALS_HIGH] = np.uint32(starts >> 32)
    with (tmp_path / "large.ndpi").open("wb") as file:
        file.write(bytes(16) + stream[:cut])
        file.seek(2**32, 1)
        file.write(stream[cut:])
        write_directories(file, [tags], "ndpi")
    with open_slide(file.name) as slide:
        np.testing.assert_array_equal(slide.read(0.5, (96, 0, 96, 512)), decoded(scan)[96:])
    (tmp_path / "large.ndpi").unlink()


def test_a_level_wider_than_jpeg_allows(tmp_path):
    write_ndpi(tmp_path / "wide.ndpi", PIXELS, 0.5, shape=(32, 69_632), downsamples=(1, 4))
    with open_slide(tmp_path / "wide.ndpi") as slide:
        assert slide.width == 69_632
        assert_equals_openslide(slide)


def test_a_large_level_without_restart_markers_is_streamed(tmp_path):
    scan = page(np.tile(PIXELS, (11, 4, 1)), 20)
    with open_slide(write_pages(tmp_path / "plain.ndpi", [scan])) as slide:
        assert slide.view(0.5).sequential
        np.testing.assert_array_equal(whole_level(slide), decoded(scan))


@pytest.mark.parametrize("table", [True, False])
@pytest.mark.parametrize("fault", ["marker lost", "marker renumbered", "data zeroed"])
def test_damaged_data_is_an_error(tmp_path, table, fault):
    stream, tags = page(PIXELS, 20, 16, table=table)
    at = stream.index(b"\xff\xd3", 2000)
    start, new = {
        "marker lost": (at, b"\x12\x34"),
        "marker renumbered": (at, b"\xff\xd5"),
        "data zeroed": (at - 150, bytes(120)),
    }[fault]
    path = write_pages(
        tmp_path / "bad.ndpi", [(stream[:start] + new + stream[start + len(new) :], tags)]
    )
    with open_slide(path) as slide, pytest.raises(BraffastError, match=r"bad\.ndpi.*damaged"):
        slide.read()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({Tag.COMPRESSION: shorts(22610)}, "JPEG XR"),
        ({Tag.HEIGHT: 96}, "differ in size"),
        ({Tag.NDPI_MAGNIFICATION: np.float32([-1])}, "no scanned level"),
    ],
)
def test_wrong_tags_are_named(tmp_path, changes, message):
    stream, tags = page(PIXELS, 20, 16)
    with pytest.raises(BraffastError, match=message):
        open_slide(write_pages(tmp_path / "bad.ndpi", [(stream, tags | changes)]))


def test_a_file_cut_anywhere_is_refused_when_opened(tmp_path):
    data = seed_files(tmp_path)[0]
    for length in range(0, len(data), 97):
        (tmp_path / "cut.ndpi").write_bytes(data[:length])
        with pytest.raises(BraffastError, match=r"truncated|empty"):
            open_slide(tmp_path / "cut.ndpi")


@pytest.mark.filterwarnings("error")
def test_random_damage_is_read_or_refused(tmp_path):
    seeds, rng, outcomes = seed_files(tmp_path), random.Random(0), set()
    for _ in range(600):
        (tmp_path / "case.ndpi").write_bytes(mutated(rng.choice(seeds), rng))
        outcomes.add(read_or_refuse(tmp_path / "case.ndpi"))
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("subsampling", [0, 2])
def test_spare_bytes_in_the_last_interval_read_are_damage(tmp_path, subsampling):
    """libvips alone would stop before it reached them."""
    stream, tags = page(PIXELS, 20, 16, table=False, subsampling=subsampling)
    stream = stream.replace(b"\xff\xd0", b"\x55" * 40 + b"\xff\xd0", 1)
    path = write_pages(tmp_path / "bad.ndpi", [(stream, tags)])
    with open_slide(path) as slide, pytest.raises(BraffastError, match="damaged"):
        slide.read(0.5, (0, 0, 8, 8))


@pytest.mark.parametrize("interval", [0, 16])
def test_a_small_level_a_pixel_off_its_tags_has_its_jpegs_size(tmp_path, interval):
    stream, tags = small = page(PIXELS[::4, ::4], 5, interval)
    pages = [page(PIXELS, 20, 16), (stream, tags | {Tag.HEIGHT: 49, Tag.WIDTH: 127})]
    with open_slide(write_pages(tmp_path / "off.ndpi", pages)) as slide:
        np.testing.assert_array_equal(whole_level(slide, 1), decoded(small))
