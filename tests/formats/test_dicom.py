import io
import shutil

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from braffast.batch.fingerprint import file_states, fingerprint
from braffast.errors import BraffastError
from braffast.slides.dicom import series
from braffast.slides.names import find_slides, is_slide_folder
from braffast.slides.slide import open_slide
from tests.slides.pictures import assert_equals_openslide, picture, whole_level
from tests.slides.vendor_files import SEQUENCE_END, jpeg_tiles, padded, write_dicom, write_instance

LEVELS = [picture(259, 403), picture(64, 100, seed=1)]
PIXELS = picture(100, 150)
RGB = (0x00280004, "CS", "RGB")
RESAMPLED = (0x00080008, "CS", "DERIVED\\PRIMARY\\VOLUME\\RESAMPLED")
LABEL = (0x00080008, "CS", "ORIGINAL\\PRIMARY\\LABEL\\NONE")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.dcm"


def tiles(pixels):
    whole = padded(pixels)
    return [whole[y * 64 :, x * 64 :][:64, :64].copy() for y, x, _ in jpeg_tiles(pixels)]


def as_decoded(pixels):
    whole = padded(pixels)
    for row, column, tile in jpeg_tiles(pixels):
        whole[row * 64 :, column * 64 :][:64, :64] = Image.open(io.BytesIO(tile))
    return whole[: len(pixels), : pixels.shape[1]]


def read(path):
    with open_slide(path) as slide:
        return whole_level(slide)


@pytest.mark.parametrize("table", [False, True])
@pytest.mark.parametrize("fragments", [False, True])
def test_levels_of_rounded_size_are_read_without_blur(tmp_path, table, fragments):
    with open_slide(write_dicom(tmp_path, LEVELS, table=table, fragments=fragments)) as slide:
        assert (slide.format, slide.mpp, slide.levels[1].downsample) == ("DICOM", 0.5, (4, 4))
        for index, pixels in enumerate(LEVELS):
            np.testing.assert_array_equal(whole_level(slide, index), as_decoded(pixels))
        if not fragments:
            assert_equals_openslide(slide)


def test_an_icons_frames_are_stepped_over(path):
    undefined = b"\xff" * 4
    frame = b"\xfe\xff\x00\xe0\x08\0\0\0" + bytes(8)
    icon = b"\x88\0\0\x02SQ\0\0" + undefined + b"\xfe\xff\x00\xe0" + undefined
    icon += b"\xe0\x7f\x10\0OB\0\0" + undefined + frame + SEQUENCE_END
    icon += b"\xfe\xff\x0d\xe0" + bytes(4) + SEQUENCE_END
    data, shared_groups = write_instance(path, PIXELS, 0.5).read_bytes(), b"\0\x52\x29\x92SQ"
    path.write_bytes(data.replace(shared_groups, icon + shared_groups, 1))
    assert path.stat().st_size > len(data)
    np.testing.assert_array_equal(read(path), as_decoded(PIXELS))


def test_padded_levels_are_scaled_by_their_spacing_and_cropped(tmp_path):
    levels = [picture(320, 576), picture(80, 144, 1), picture(20, 36, 2)]
    with open_slide(write_dicom(tmp_path, [padded(pixels) for pixels in levels])) as slide:
        assert [level.downsample for level in slide.levels] == [(1, 1), (4, 4), (16, 16)]
        for index, pixels in enumerate(levels):
            np.testing.assert_array_equal(whole_level(slide, index), as_decoded(pixels))


def test_levels_that_all_state_the_first_ones_spacing(tmp_path):
    for number, pixels in enumerate(LEVELS):
        write_instance(tmp_path / f"{number}.dcm", pixels, 0.5)
    with open_slide(tmp_path) as slide:
        assert slide.levels[1].downsample == (4, 4)


@pytest.mark.parametrize(
    "coding", [{"subsampling": "420"}, {"subsampling": "444"}, {"outcolorspace": "rgb"}], ids=str
)
def test_a_jpeg_frames_own_colour_space_overrules_the_rgb_tag(path, coding):
    frames = [bytes(imagecodecs.jpeg8_encode(tile, 95, **coding)) for tile in tiles(PIXELS)]
    write_instance(path, PIXELS, 0.5, frames=frames, changes=[RGB])
    assert np.abs(read(path) - PIXELS.astype(int)).mean() < 8


@pytest.mark.parametrize(
    ("colours", "transform", "stored_as"),
    [("RGB", False, "RGB"), ("YBR_RCT", True, "RGB"), ("YBR_ICT", False, "YCbCr")],
)
def test_jpeg_2000_frames(path, colours, transform, stored_as):
    samples = [np.asarray(Image.fromarray(tile).convert(stored_as)) for tile in tiles(PIXELS)]
    frames = [imagecodecs.jpeg2k_encode(one, codecformat="j2k", mct=transform) for one in samples]
    options = {"changes": [(0x00280004, "CS", colours)], "syntax": "1.2.840.10008.1.2.4.90"}
    write_instance(path, PIXELS, 0.5, frames=frames, **options)
    assert np.abs(read(path) - PIXELS.astype(int)).max() <= 3 * (stored_as == "YCbCr")


@pytest.mark.parametrize("syntax", ["1.2.840.10008.1.2", "1.2.840.10008.1.2.1"])
@pytest.mark.parametrize("planar", [0, 1])
def test_uncompressed_frames(path, syntax, planar):
    frames = [np.moveaxis(tile, 2, 0 if planar else 2).tobytes() for tile in tiles(PIXELS)]
    changes = [RGB, (0x00280006, "US", planar)]
    write_instance(path, PIXELS, 0.5, frames=frames, changes=changes, syntax=syntax)
    np.testing.assert_array_equal(read(path), PIXELS)


def test_sparse_frames_lie_where_they_say(path):
    stored = list(jpeg_tiles(PIXELS))[:0:-1]
    places = [
        [(0x0048021E, "SL", 64 * x + 1), (0x0048021F, "SL", 64 * y + 1)] for y, x, _ in stored
    ]
    groups = (0x52009230, "SQ", [[(0x0048021A, "SQ", [place])] for place in places])
    changes = [(0x00209311, "CS", "TILED_SPARSE"), groups]
    write_instance(path, PIXELS, 0.5, frames=[tile for *_, tile in stored], changes=changes)
    expected = as_decoded(PIXELS)
    expected[:64, :64] = 255
    np.testing.assert_array_equal(read(path), expected)


def test_the_middle_focal_plane_is_read(tmp_path, path):
    planes = [picture(100, 150, seed) for seed in range(3)]
    frames = [tile for plane in planes for *_, tile in jpeg_tiles(plane)]
    write_instance(path, PIXELS, 0.5, frames=frames, changes=[(0x00480303, "UL", 3)])
    np.testing.assert_array_equal(read(path), as_decoded(planes[1]))
    for z, plane in zip((-1, 1, 0), planes, strict=True):
        origin = (0x00480008, "SQ", [[(0x0040074A, "DS", str(z))]])
        write_instance(tmp_path / f"{z}.dcm", plane, 0.5, "2.25.5", changes=[origin])
    np.testing.assert_array_equal(read(tmp_path / "1.dcm"), as_decoded(planes[2]))


def test_a_level_split_over_files_needs_them_all(tmp_path):
    frames = [tile for *_, tile in jpeg_tiles(PIXELS)]
    for start in (0, 4):
        changes = [(0x00209161, "UI", "2.25.9"), (0x00209228, "UL", start)]
        write_instance(
            tmp_path / f"{start}.dcm", PIXELS, 0.5, "2.25.5", frames[start:][:4], changes
        )
    np.testing.assert_array_equal(read(tmp_path), as_decoded(PIXELS))
    (tmp_path / "4.dcm").unlink()
    with pytest.raises(BraffastError, match=r"part of the level in 0\.dcm is missing"):
        open_slide(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"syntax": "1.2.840.10008.1.2.4.80"}, "cannot read DICOM frames in JPEG-LS"),
        ({"syntax": "1.2.840.10008.1.2.5"}, "cannot read DICOM frames in RLE"),
        ({"syntax": "1.2.840.10008.1.2.2"}, "cannot read big-endian DICOM"),
        ({"changes": [(0x00020002, "UI", "1.2.840.10008.5.1.4.1.1.2")]}, "not a whole-slide"),
        ({"changes": [LABEL]}, "only a label or an overview"),
    ],
)
def test_other_kinds_are_refused_by_name(path, options, message):
    with pytest.raises(BraffastError, match=message):
        open_slide(write_instance(path, PIXELS, 0.5, **options))


def test_two_scans_in_one_series_are_refused(tmp_path):
    write_instance(tmp_path / "a.dcm", PIXELS, 0.5)
    write_instance(tmp_path / "b.dcm", PIXELS[:90, :70], 0.5)
    with pytest.raises(BraffastError, match="several scans"):
        open_slide(tmp_path)


def test_a_series_is_one_slide_by_any_of_its_names(tmp_path):
    (folder := tmp_path / "S1").mkdir()
    write_dicom(folder, LEVELS)
    write_instance(folder / "1.2.840.7", PIXELS, 20, changes=[LABEL])
    assert find_slides(tmp_path) == find_slides(folder) == find_slides(tmp_path, True) == [folder]
    assert is_slide_folder(folder) and not is_slide_folder(tmp_path)
    names = [folder, *folder.iterdir()]
    assert len({fingerprint(name) for name in names}) == 1
    for name in names:
        np.testing.assert_array_equal(read(name), as_decoded(LEVELS[0]))


def test_a_fingerprint_covers_its_own_series_only(tmp_path):
    first = write_dicom(tmp_path, LEVELS)
    before = fingerprint(first), file_states(first)
    second = write_instance(tmp_path / "other.dcm", PIXELS, 0.5, "2.25.5")
    assert find_slides(tmp_path) == [first, second]
    assert (fingerprint(first), file_states(first)) == before
    with pytest.raises(BraffastError, match="holds 2 DICOM series"):
        open_slide(tmp_path)
    write_instance(tmp_path / "level1.dcm", picture(64, 100, 2), 2.0)
    assert fingerprint(first) != before[0]


def test_work_on_one_slide_does_not_grow_with_its_folder(tmp_path, monkeypatch):
    paths = [
        write_instance(tmp_path / f"{n}.dcm", PIXELS[:8, :8], 0.5, f"2.25.{n}") for n in range(40)
    ]
    monkeypatch.setattr(series, "_FINE_STEP_NS", 0)
    monkeypatch.setattr(series, "_COARSE_STEP_NS", 0)
    assert len(find_slides(tmp_path)) == 40
    looked_at, state = set(), series._state
    monkeypatch.setattr(series, "_state", lambda path: looked_at.add(path) or state(path))
    fingerprint(paths[7])
    read(paths[7])
    assert looked_at == {tmp_path, paths[7]}


def test_a_level_that_is_still_being_copied_is_noticed_and_then_used(tmp_path):
    write_dicom(tmp_path, LEVELS)
    whole = shutil.move(tmp_path / "level0.dcm", tmp_path / ".whole")
    (tmp_path / "level0.dcm").write_bytes(bytes(whole.stat().st_size))
    write_instance(tmp_path / "level1.dcm", LEVELS[1], 2.0, changes=[RESAMPLED])
    for name in (tmp_path, tmp_path / "level1.dcm"):
        with pytest.raises(BraffastError, match=r"in level0\.dcm: "):
            open_slide(name)
    (tmp_path / "level0.dcm").write_bytes(whole.read_bytes())
    assert read(tmp_path / "level1.dcm").shape == LEVELS[0].shape
