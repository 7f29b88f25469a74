import json

import pytest

from braffast.errors import BraffastError
from braffast.regions.outlines.find import find_outline
from tests.slides.pictures import picture
from tests.slides.vendor_files import write_dicom


@pytest.mark.parametrize(
    ("slide", "outline"),
    [
        ("S1.ndpi", "S1.geojson"),
        ("S1.ndpi", "S1.ndpi.ndpa"),
        ("S1.ndpi", "S1.ndpa"),
        ("S1.svs", "S1.XML"),
        ("S1.svs", "S1.geojson.gz"),
        ("S1.svs", "S1.annotations"),
        ("S1.svs", "S1.qpdata"),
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


def test_json_is_an_outline_if_it_holds_features_and_there_is_no_other(tmp_path):
    (tmp_path / "S1.qpdata").touch()
    (tmp_path / "S1.json").write_text('[{"type": "Feature", "geometry": null}]')
    assert find_outline(tmp_path / "S1.svs") == tmp_path / "S1.json"
    (tmp_path / "S1.xml").touch()
    assert find_outline(tmp_path / "S1.svs") == tmp_path / "S1.xml"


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


def test_a_folders_name_has_no_extension(tmp_path):
    (tmp_path / "S1.2").mkdir()
    (tmp_path / "S1.geojson").touch()
    assert find_outline(tmp_path / "S1.2") is None
    (tmp_path / "S1.2.geojson").touch()
    assert find_outline(tmp_path / "S1.2") == tmp_path / "S1.2.geojson"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_json_may_state_its_type_last(tmp_path, encoding):
    geometry = {"type": "Polygon", "coordinates": [[[x, x % 7] for x in range(1000)]]}
    text = json.dumps({"type": "Feature", "geometry": geometry}, sort_keys=True, indent=1)
    (tmp_path / "S1.json").write_text(text, encoding)
    assert find_outline(tmp_path / "S1.svs") == tmp_path / "S1.json"


@pytest.mark.parametrize("outline", ["S.1.xml", "S.1/S.1.xml", "S.1/level0.xml", "S.1/level1.xml"])
def test_a_dicom_slide_has_one_outline_whatever_names_it(tmp_path, outline):
    (tmp_path / "S.1").mkdir()
    write_dicom(tmp_path / "S.1", [picture(64, 64), picture(16, 16)])
    (tmp_path / outline).touch()
    for slide in ("S.1", "S.1/level0.dcm", "S.1/level1.dcm"):
        assert find_outline(tmp_path / slide) == tmp_path / outline
    (tmp_path / "level0.geojson").touch()  # any slide's
    assert find_outline(tmp_path / "S.1", tmp_path) != tmp_path / "level0.geojson"
