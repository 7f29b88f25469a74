import pytest

from braffast.errors import BraffastError
from braffast.slides.outlines.find import find_outline


@pytest.mark.parametrize(
    ("slide", "outline"),
    [
        ("S1.ndpi", "S1.geojson"),
        ("S1.ndpi", "S1.ndpi.ndpa"),
        ("S1.ndpi", "S1.ndpa"),
        ("S1.svs", "S1.XML"),
        ("12.10 [a].svs", "12.10 [a].xml"),
        ("S1.ome.tiff", "S1.geojson"),
        ("Zo\u00eb.svs", "Zoe\u0308.xml"),
    ],
)
def test_an_outline_with_the_slides_name_is_found(tmp_path, slide, outline):
    (tmp_path / outline).touch()
    assert find_outline(tmp_path / slide).samefile(tmp_path / outline)


def test_masks_and_other_slides_outlines_are_not_found(tmp_path):
    for name in ("S1.png", "S1.json", "S10.geojson", "S1.2.xml", "S1.svs.xml"):
        (tmp_path / name).touch()
    assert find_outline(tmp_path / "S1.ndpi") is None


def test_two_matches_are_an_error(tmp_path):
    for name in ("S1.xml", "S1.ndpi.ndpa"):
        (tmp_path / name).touch()
    with pytest.raises(BraffastError, match=r"S1\.xml, .*S1\.ndpi\.ndpa"):
        find_outline(tmp_path / "S1.ndpi")


def test_an_outline_folder_takes_the_place_of_the_slides(tmp_path):
    with pytest.raises(BraffastError, match="no such folder"):
        find_outline(tmp_path / "S1.svs", tmp_path / "drawn")
    (tmp_path / "drawn").mkdir()
    for name in ("S1.xml", "drawn/S1.geojson"):
        (tmp_path / name).touch()
    assert find_outline(tmp_path / "S1.svs", tmp_path / "drawn") == tmp_path / "drawn/S1.geojson"
