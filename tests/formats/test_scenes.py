"""Which of a TIFF's images are scans, levels, colours, focal planes or photos."""

import numpy as np
import pytest
import tifffile

from braffast.errors import BraffastError
from braffast.slides.slide import open_slide
from tests.slides.pictures import whole_level


def texture(rows, columns, seed=0):
    """Unlike `picture`, it has nothing in common with that of another seed."""
    coarse = np.random.default_rng(seed).integers(90, 220, (rows // 4, columns // 4, 3), np.uint8)
    return coarse.repeat(4, axis=0).repeat(4, axis=1)


SCAN = texture(256, 384)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "slide.tif"


def write(path, ome, *images):
    """Each image is its pixels, its resolution, and perhaps its name."""
    with tifffile.TiffWriter(path, ome=ome) as file:
        for pixels, mpp, *name in images:
            options = {"metadata": None, "description": "".join(name)}
            if ome:
                sizes = {"PhysicalSizeX": mpp, "PhysicalSizeY": mpp} if mpp else {}
                options = {"metadata": sizes | {"Name": "".join(name) or "image"}}
            elif mpp:
                options |= {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "CENTIMETER"}
            file.write(pixels, tile=(64, 64), compression="zlib", **options)
    return path


def scenes_of(slide):
    whole = whole_level(slide)
    return [whole[top:, left:][:rows, :columns] for _, left, top, columns, rows in slide.scenes]


@pytest.mark.parametrize("ome", [True, False])
@pytest.mark.parametrize("mpp", [0.5, None])
@pytest.mark.parametrize("shape", [(200, 300), (128, 192), (256, 384), (300, 500)], ids=str)
def test_every_scene_is_read(path, ome, mpp, shape):
    other = texture(*shape, seed=1)
    with open_slide(write(path, ome, (SCAN, mpp), (other, mpp)), 0.5) as slide:
        assert len(slide.levels) == 1
        for found, expected in zip(scenes_of(slide), (SCAN, other), strict=True):
            np.testing.assert_array_equal(found, expected)
        assert (whole_level(slide) != 255).sum() == SCAN.size + other.size


@pytest.mark.parametrize("ome", [True, False])
@pytest.mark.parametrize("mpp", [0.5, 1.0, None])
def test_a_reduced_copy_is_a_level_whatever_resolution_it_states(path, ome, mpp):
    with open_slide(write(path, ome, (SCAN, 0.5), (SCAN[::2, ::2], mpp))) as slide:
        assert ([level.width for level in slide.levels], slide.scenes) == ([384, 192], ())


@pytest.mark.parametrize("ome", [True, False])
def test_each_scene_keeps_its_own_levels(path, ome):
    other = texture(256, 384, 1)
    write(path, ome, (SCAN, 0.5), (SCAN[::4, ::4], 2), (other, 0.5), (other[::4, ::4], 2))
    with open_slide(path) as slide:
        assert len(slide.scenes) == 2
        np.testing.assert_array_equal(whole_level(slide, 1), whole_level(slide)[::4, ::4])


@pytest.mark.parametrize("ome", [True, False])
@pytest.mark.parametrize(
    "photo",
    [
        (texture(512, 768, 1), 8.0),
        (texture(512, 600, 1), 2.0),
        (texture(300, 400, 1), 0.5, "macro image"),
        (texture(100, 100, 1), 0.5, "label"),
        (texture(100, 100, 1), None),
    ],
    ids=["overview", "10x", "macro", "label", "unnamed"],
)
def test_a_photo_is_no_scene_however_large(path, ome, photo):
    with open_slide(write(path, ome, photo, (SCAN, 0.5))) as slide:
        assert slide.mpp == 0.5
        np.testing.assert_array_equal(whole_level(slide), SCAN)


def test_a_thumbnail_that_copies_the_resolution_is_no_scene(path):
    with open_slide(write(path, False, (SCAN, 0.5), (texture(64, 64, 1), 0.5))) as slide:
        assert slide.scenes == ()


def test_a_scene_that_states_no_resolution_is_not_dropped(path):
    write(path, True, (texture(64, 4400), 0.5), (texture(32, 4200, 1), None))
    with pytest.raises(BraffastError, match="only some of its scenes state one"):
        open_slide(path)
    with open_slide(path, 0.5) as slide:
        assert len(slide.scenes) == 2


@pytest.mark.parametrize("kind", [{"ome": True}, {"imagej": True}], ids=str)
def test_the_middle_focal_plane_is_read(path, kind):
    stack = np.stack([SCAN // 2 + np.roll(SCAN, 1, axis) // 2 for axis in (0, 1, 1)])
    stack[1] = SCAN
    tifffile.imwrite(path, stack, photometric="rgb", metadata={"axes": "ZYXS"}, **kind)
    with open_slide(path, 0.5) as slide:
        np.testing.assert_array_equal(whole_level(slide), SCAN)


def write_channels(path, order, **channel):
    metadata = {"axes": "CYX", "PhysicalSizeX": 0.5, "Channel": channel}
    planes, options = np.moveaxis(SCAN, 2, 0)[order], {"tile": (64, 64), "compression": "lzw"}
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(planes, photometric="minisblack", subifds=1, metadata=metadata, **options)
        file.write(planes[:, ::4, ::4], photometric="minisblack", subfiletype=1, **options)
    return path


@pytest.mark.parametrize(
    ("order", "channel"),
    [
        ([0, 1, 2], {}),
        ([0, 1, 2], {"Name": ["TL Brightfield"] * 3}),
        ([2, 1, 0], {"Name": ["Blue", "Green", "Red"]}),
        ([1, 2, 0], {"Color": [16711935, 65535, -16776961]}),
    ],
)
def test_three_channels_are_red_green_and_blue(path, order, channel):
    with open_slide(write_channels(path, order, **channel)) as slide:
        assert slide.unsuitable is None
        np.testing.assert_array_equal(whole_level(slide), SCAN)
        np.testing.assert_array_equal(whole_level(slide, 1), SCAN[::4, ::4])


@pytest.mark.parametrize(
    "channel", [{"Name": ["DAPI", "CD3", "CD8"]}, {"EmissionWavelength": [460, 520, 670]}], ids=str
)
def test_three_dyes_are_not(path, channel):
    with open_slide(write_channels(path, [0, 1, 2], **channel)) as slide:
        assert "fluorescence" in slide.unsuitable


def test_a_resized_copy_of_an_ome_tiff_has_no_resolution(path):
    description = tifffile.tiffcomment(write(path, True, (SCAN, 0.5)))
    tifffile.imwrite(path, SCAN[::2, ::2], description=description, metadata=None)
    with pytest.raises(BraffastError, match="for 384 × 256 px, contradicts its size of 192 × 128"):
        open_slide(path)
