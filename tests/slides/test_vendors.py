import numpy as np
import openslide
import pytest
import tifffile

from braffast.errors import BraffastError
from braffast.slides.slide import open_slide
from tests.slides import vendor_files
from tests.slides.pictures import assert_equals_openslide, openslide_level, picture, whole_level

# Sizes that 4 does not divide, and a second level wider than one cell of the reader's grid.
LEVELS = [picture(259, 2403), picture(64, 600, seed=1)]


def test_philips_levels_lose_their_padding(tmp_path):
    with open_slide(vendor_files.write_philips(tmp_path, [LEVELS[0], picture(65, 601)])) as slide:
        assert (slide.format, slide.mpp) == ("Philips TIFF", 0.5)
        assert (slide.levels[1].height, slide.levels[1].downsample) == (80, (4, 4))
        assert_equals_openslide(slide)


@pytest.mark.parametrize("depths", [1, 3])
def test_argos_is_read_at_its_middle_focal_plane(tmp_path, depths):
    xml = f"<Argos.Scan.Metadata><MinZ>1</MinZ><MaxZ>{depths}</MaxZ></Argos.Scan.Metadata>"
    options = {"resolution": (2e4, 2e4), "resolutionunit": "CENTIMETER", **vendor_files.JPEG_TILES}
    with tifffile.TiffWriter(path := tmp_path / "a.avs") as file:
        for depth, step in np.ndindex(depths, 2):
            pixels = picture(128, 256, depth)[:: step + 1, :: step + 1]
            file.write(pixels, extratags=[(65000, "s", 0, xml, True)], **options)
    with open_slide(path) as slide:
        assert (slide.format, slide.mpp) == ("ARGOS AVS", 0.5)
        np.testing.assert_array_equal(whole_level(slide), tifffile.imread(path, key=depths - 1))


def test_a_variant_that_openslide_refuses_is_not_called_damaged(tmp_path):
    tags = [(65000, "s", 0, "<Argos.Scan.Metadata/>", True)]
    tifffile.imwrite(tmp_path / "a.avs", picture(64, 64), extratags=tags, **vendor_files.JPEG_TILES)
    with pytest.raises(
        BraffastError, match=r"this kind of ARGOS AVS is not supported.*focal plane"
    ):
        open_slide(tmp_path / "a.avs")


def test_leica_is_placed_on_a_white_slide(tmp_path):
    other = [picture(128, 256, 2), picture(32, 64, 3)], (600, 120), 500
    path = vendor_files.write_leica(tmp_path, [picture(256, 512), picture(64, 128)], others=[other])
    with open_slide(path) as slide:
        assert (slide.format, slide.mpp, slide.bounds_origin) == ("Leica SCN", 0.5, (40, 80))
        assert [scene[1:] for scene in slide.scenes] == [(40, 80, 512, 256), (600, 120, 256, 128)]
        assert slide.bounds == bounds_by_openslide(path)
        assert_equals_openslide(slide)


def test_leica_levels_of_rounded_size_are_read_without_blur(tmp_path):
    with open_slide(vendor_files.write_leica(tmp_path, LEVELS)) as slide:
        found = slide.read(2.0)[20:, 10:][:64, :600]
    np.testing.assert_array_equal(found, tifffile.imread(tmp_path / "leica.scn", key=1))


def test_a_leica_region_is_halved_by_its_decoder(tmp_path):
    path = vendor_files.write_leica(tmp_path, [picture(256, 512)])
    with open_slide(path) as slide:
        view = slide.view(1.0, snap=True)
        assert slide.levels[0].reduced(1)
        found, averaged = view.read(0, 0, view.height, view.width), slide.read(1.0)
    np.testing.assert_array_equal(found == 255, averaged == 255)
    assert np.abs(found - averaged.astype(int))[40:168, 20:276].mean() < 3


def test_a_versa_overview_is_not_a_scan(tmp_path):
    overview = [picture(300, 300, 1)], (8, 8), 8000
    path = vendor_files.write_leica(tmp_path, [picture(128, 128)], others=[overview])
    with open_slide(path) as slide:
        assert (slide.mpp, slide.bounds) == (0.5, (40, 80, 128, 128))
        found = slide.read(0.5, (80, 40, 128, 128))
    np.testing.assert_array_equal(found, tifffile.imread(path, key=0))


def test_leica_regions_at_two_magnifications_are_both_read(tmp_path):
    fine, coarse = picture(256, 256), picture(64, 64, 1)
    path = vendor_files.write_leica(tmp_path, [fine], others=[([coarse], (400, 80), 1000)])
    with open_slide(path) as slide:
        assert slide.mpp == 1.0
        assert [scene[1:] for scene in slide.scenes] == [(20, 40, 128, 128), (200, 40, 64, 64)]
        found = slide.read(1.0, (40, 20, 128, 128))
    halved = tifffile.imread(path, key=0).reshape(128, 2, 128, 2, 3).mean(axis=(1, 3))
    assert np.abs(found - halved).max() <= 0.5


AREAS = [((0, 0), (3, 4), (0, 80)), ((1, 4), (3, 2), (320, 0))]


def test_ventana_tiles_lie_where_openslide_puts_them(tmp_path):
    # With an overlap of whole pixels at every level, OpenSlide does not interpolate.
    path = vendor_files.write_ventana(tmp_path, picture(256, 384), AREAS, (8, 12))
    with open_slide(path) as slide:
        assert (slide.format, slide.mpp, len(slide.levels)) == ("Ventana BIF", 0.5, 3)
        assert_equals_openslide(slide)


def test_ventana_keeps_its_fine_texture(tmp_path):
    noise = np.random.default_rng(0).integers(60, 200, (256, 384, 3), np.uint8)
    path = vendor_files.write_ventana(tmp_path, noise, [((0, 0), (4, 6), (0, 0))], (6, 10))
    with open_slide(path) as slide:
        assert slide.view(2.0).level == 2
        assert slide.read(2.0).std() == pytest.approx(noise.std(), rel=0.02)
        blurred = openslide_level(path, (slide.levels[2].height, slide.levels[2].width))
    assert blurred.std() < 0.85 * noise.std()


def test_ventana_joined_leftwards(tmp_path):
    frames, areas = picture(128, 192), [((0, 0), (2, 3), (0, 0))]
    with open_slide(vendor_files.write_ventana(tmp_path, frames, areas, (0, 0), "LEFT")) as slide:
        np.testing.assert_array_equal(slide.read(0.5), frames)
    with pytest.raises(BraffastError, match="DP 200's are, is not supported"):
        open_slide(vendor_files.write_ventana(tmp_path, frames, areas, (0, 10), "LEFT"))


def bounds_by_openslide(path):
    with openslide.OpenSlide(path) as slide:
        keys = (f"openslide.bounds-{name}" for name in ("x", "y", "width", "height"))
        return tuple(int(slide.properties[key]) for key in keys if key in slide.properties) or None


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP24"])
def test_mrxs_has_background_where_a_tile_is_missing(tmp_path, kind):
    with open_slide(vendor_files.write_mrxs(tmp_path, picture(256, 640), kind=kind)) as slide:
        assert (slide.format, slide.mpp, slide.width, slide.revised) == ("MRXS", 0.5, 640, False)
        assert (whole_level(slide)[:64, :64] == 255).all()
        assert_equals_openslide(slide)


@pytest.mark.parametrize("layer", [None, "VIMSLIDE_POSITION_BUFFER", "StitchingIntensityLayer"])
@pytest.mark.parametrize(("divisions", "first"), [(1, 0), (2, 0), (4, 0), (2, 1), (2, 2)])
def test_mrxs_frames_lie_where_openslide_puts_them(tmp_path, layer, divisions, first):
    # At positions that are whole pixels at every level, OpenSlide does not interpolate.
    grid = np.argwhere(np.ones((8 // divisions, 16 // divisions)))[:, ::-1]
    jitter = 8 * np.random.default_rng(0).integers(0, 3, grid.shape)
    positions = (
        (grid * (64 * divisions - 16) + jitter + 8 - 16 * (divisions == 4)) >> first
    ).tolist()
    positions[-2] = [0, 0]  # a frame that was not scanned
    layout = {"divisions": divisions, "positions": positions, "layer": layer, "first": first}
    path = vendor_files.write_mrxs(tmp_path, picture(512, 1024), 16 << first, **layout)
    with open_slide(path) as slide:
        assert (len(slide.levels), slide.bounds) == (4 - first, bounds_by_openslide(path))
        assert_equals_openslide(slide)


def test_mrxs_keeps_its_fine_texture(tmp_path):
    noise = np.random.default_rng(0).integers(60, 200, (512, 512, 3), np.uint8)
    path = vendor_files.write_mrxs(tmp_path, noise, overlap=6, divisions=2, kind="PNG")
    with open_slide(path) as slide:
        assert slide.view(2.0).level == 2
        assert slide.read(2.0)[32:].std() == pytest.approx(noise.std(), rel=0.02)
        blurred = openslide_level(path, (slide.levels[2].height, slide.levels[2].width))
    assert blurred[32:].std() < 0.85 * noise.std()


def test_mrxs_without_its_folder_is_not_read_as_its_preview(tmp_path):
    path = vendor_files.write_mrxs(tmp_path, picture(128, 128))
    with pytest.raises(BraffastError, match="needs the folder moved"):
        open_slide(path.rename(tmp_path / "moved.mrxs"), 0.5)


def test_mrxs_with_a_truncated_data_file(tmp_path):
    path = vendor_files.write_mrxs(tmp_path, picture(128, 128))
    data = tmp_path / "mirax" / "Data0000.dat"
    data.write_bytes(data.read_bytes()[:-500])
    with pytest.raises(BraffastError, match=r"mirax\.mrxs.*damaged"), open_slide(path) as slide:
        slide.read()
