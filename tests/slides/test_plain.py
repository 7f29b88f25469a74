import os

import numpy as np
import pytest
from PIL import Image

from braffast.errors import BraffastError
from braffast.slides.names import find_slides
from braffast.slides.slide import open_slide
from tests.slides.pictures import picture

PIXELS = picture(150, 200)
IMAGE = Image.fromarray(PIXELS)


@pytest.fixture(params=["whole", "streamed"])
def route(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr("braffast.slides.codecs.vips.SMALL_PIXELS", 0)
        monkeypatch.setattr("braffast.slides.codecs.vips.FETCH_PIXELS", 0)


def read(path, region=None):
    with open_slide(path, 1.82) as slide:
        return slide.read(region=region)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "RGB", {}),
        ("a.png", "P", {}),
        ("a.png", "L", {}),
        ("a.png", "RGB", {"icc_profile": b"not a profile"}),
        ("a.jpg", "RGB", {}),
        ("a.jpg", "RGB", {"progressive": True, "subsampling": 0}),
        ("a.jpg", "L", {}),
        ("a.jpg", "CMYK", {}),
        ("a.webp", "RGB", {}),
        ("a.bmp", "RGB", {}),
        ("naïve [1] 100%.PNG", "RGB", {}),
    ],
)
def test_pixels_equal_pillows(tmp_path, route, name, mode, options):
    IMAGE.convert(mode).save(tmp_path / name, **options)
    with Image.open(tmp_path / name) as expected:
        rounding = int(mode == "CMYK")
        np.testing.assert_allclose(read(tmp_path / name), expected.convert("RGB"), atol=rounding)
    with open_slide(tmp_path / name, 1.82) as slide:
        assert slide.unsuitable == ("a greyscale image" if mode == "L" else None)


def test_transparency_is_laid_over_white(tmp_path, route):
    rgba = np.uint8([[[0, 0, 0, 0], [55, 155, 255, 51], [1, 2, 3, 255]]])
    Image.fromarray(rgba).save(tmp_path / "a.png")
    assert read(tmp_path / "a.png").tolist() == [[[255, 255, 255], [215, 235, 255], [1, 2, 3]]]


def test_16_bit_png(tmp_path, route):
    Image.fromarray(PIXELS[..., 0] * np.uint16(257)).save(tmp_path / "a.png")
    with open_slide(tmp_path / "a.png", 1.82) as slide:
        assert slide.unsuitable == "a 16-bit greyscale image"
        np.testing.assert_array_equal(slide.read()[..., 1], PIXELS[..., 0])


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.bmp"])
@pytest.mark.parametrize("kept", [0.002, 0.6, 0.99])
def test_truncation_is_an_error_even_below_the_rows_read(tmp_path, route, name, kept, capfd):
    IMAGE.save(tmp_path / name)
    os.truncate(tmp_path / name, max(int((tmp_path / name).stat().st_size * kept), 14))
    with pytest.raises(BraffastError, match=f"{name}.*damaged"):
        read(tmp_path / name, region=(0, 0, 8, 8))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_damage_inside_is_an_error(tmp_path, route, name):
    IMAGE.save(tmp_path / name)
    with (tmp_path / name).open("r+b") as file:
        file.seek(2000)
        file.write(bytes(300))
    with pytest.raises(BraffastError, match="damaged"):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_changed_file_is_never_served_stale(tmp_path, route, name):
    for shade in (10, 200):
        Image.new("RGB", (40, 40), (shade,) * 3).save(tmp_path / name)
        assert (read(tmp_path / name) == shade).all()


def test_a_file_name_that_is_not_utf8(tmp_path, route):
    path = tmp_path / os.fsdecode(b"caf\xe9.jpg")
    try:
        IMAGE.save(path)
    except OSError:
        pytest.skip("this file system allows only UTF-8 names")
    assert read(path).shape == PIXELS.shape


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"slide,label\n" * 20, "not a slide or an image"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"II*\0" + bytes(100), "holds no image"),
        (bytes(128) + b"DICM" + bytes(100), "unfinished copy"),
    ],
)
def test_files_that_are_not_images(tmp_path, content, message, capfd):
    if content is not None:
        (tmp_path / "a.svs").write_bytes(content)
    with pytest.raises(BraffastError, match=rf"a\.svs: .*{message}"):
        open_slide(tmp_path / "a.svs", 0.5)
    assert capfd.readouterr() == ("", "")


def test_a_webp_that_claims_a_huge_canvas(tmp_path):
    IMAGE.save(tmp_path / "a.webp", icc_profile=b"forces the extended header")
    with (tmp_path / "a.webp").open("r+b") as file:
        file.seek(24)
        file.write(b"\xff\xff\x01" * 2)
    with pytest.raises(BraffastError, match=r"a\.webp"):
        open_slide(tmp_path / "a.webp", 0.5)


def test_things_that_are_not_files(tmp_path):
    for path, message in [(tmp_path, "a folder"), (None, "by its path"), ("a" * 5000, "too long")]:
        with pytest.raises(BraffastError, match=message):
            open_slide(path)


def test_find_slides(tmp_path):
    for name in ("b.SVS", "a.ndpi", "a.ndpi.ndpa", "._a.ndpi", "cohort.csv"):
        (tmp_path / name).touch()
    (tmp_path / "folder.tif").mkdir()
    assert [path.name for path in find_slides(tmp_path)] == ["a.ndpi", "b.SVS"]
    with pytest.raises(BraffastError, match="cannot list"):
        find_slides(tmp_path / "absent")
