"""Files from the vendors' programs, against areas that they state or that are worked out here."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely

from braffast.errors import BraffastError
from braffast.regions.outlines.read import read_outline
from tests.outlines.oracles import shoelace, winding
from tests.outlines.writers import slide_of
from tests.shared_data import real_file

P3 = "asap/TCGA-P3-A6T6-01Z-00-DX1.4873798C-A2AD-40D5-B5B3-FCF75735C4F3.xml"


def outline(name):
    return real_file(f"outlines/{name}")


def xml_rings(name, shapes, vertex):
    return [
        [(float(point.get("X")), float(point.get("Y"))) for point in shape.iter(vertex)]
        for shape in ElementTree.parse(outline(name)).iterfind(shapes)
    ]


def assert_encloses(found, rings, holes=()):
    """Compare point by point, around each ring, by winding numbers."""
    rng = np.random.default_rng(0)
    points = np.vstack([rng.uniform(np.min(r, 0), np.max(r, 0), (60, 2)) for r in [*rings, *holes]])
    expected = np.any([winding(ring, points) for ring in rings], axis=0)
    for hole in holes:
        expected &= winding(hole, points) == 0
    assert found.is_valid and expected.any()
    np.testing.assert_array_equal(shapely.contains_xy(found, *points.T), expected)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("aperio/SG_013_0061.xml", "'acini', 'ecm', 'normal duct'"),
        ("asap/tumor_001.xml", "'artifact', 'background', 'tissue'"),
        (P3, "'negative', 'tissue'"),
        ("asap/asap-pointset.xml", "no closed shape"),
        ("ndpa/1_PD43850x_Tg_Ab.ndpi.ndpa", "needs its NDPI"),
        ("qupath/MultiPolygon.geojson", "'C18'"),
        ("qupath/TD_01_verysmall_mIF.geojson", "'class_1', 'class_2'"),
        ("qupath/qupath-polygon-cell-classified.json", "'Cell', 'Nucleus'"),
        ("qupath/qupath-polyline.json", "no closed shape"),
        ("qupath/test_cell_detections.geojson", "'Other'"),
    ],
)
def test_files_without_a_tumour_outline_are_refused(name, cause):
    with pytest.raises(BraffastError, match=cause):
        read_outline(outline(name))


@pytest.mark.parametrize(
    ("name", "classes", "area"),
    [
        ("aperio/SG_013_0061.xml", "ecm", 47045 + 89288 + 15523),
        ("aperio/xml2mask_example1.xml", None, 172764736 - 109652 - 79695 - 48707),
        ("aperio/TCGA-EJ-5519-01Z-00-DX1.xml", "CaP", 3050322256.4),
        ("qupath/TCGA-EJ-5519-01Z-00-DX1.json", None, 3050322256.4),
    ],
)
def test_areas_equal_those_that_imagescope_states(name, classes, area):
    assert read_outline(outline(name), classes=classes).area == pytest.approx(area, rel=1e-3)


def test_aperio_negative_regions_are_holes():
    name = "aperio/xml2mask_example1.xml"
    outer, *holes = xml_rings(name, ".//Region[@Type='0']", "Vertex")
    assert_encloses(read_outline(outline(name)), [outer], holes)


def test_aperio_rectangles_and_ellipse():
    name = "aperio/imagescope_xml_utils_test.xml"
    rings = [r for r in xml_rings(name, ".//Region", "Vertex") if len(r) > 2]
    area = sum(shoelace(ring)[0] for ring in rings) + np.pi * (423 - 85) * (1109 - 909) / 4
    assert read_outline(outline(name)).area == pytest.approx(area, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "group", "classes"),
    [
        ("asap/CMU-1_classification.xml", "malignant", None),
        ("asap/CMU-1_detection.xml", "malignant", None),
        ("asap/tumor_001.xml", "tissue", "tissue"),
        (P3, "tissue", "tissue"),
    ],
)
def test_asap_groups(name, group, classes):
    rings = xml_rings(name, f".//Annotation[@PartOfGroup='{group}']", "Coordinate")
    assert_encloses(read_outline(outline(name), classes=classes), [r for r in rings if len(r) > 2])


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("holed.geojson", None),
        ("qupath05.geojson", "UT"),
        ("annotated_regions_Qupath.geojson", None),
        ("TD_01_verysmall_mIF.geojson", "class_2"),
        ("MultiPolygon.geojson", "C18"),
        ("qupath-polygon-cell-classified.json", "Cell"),
    ],
)
def test_qupath_exports(name, label):
    document = json.loads(outline(f"qupath/{name}").read_bytes())
    features = document if isinstance(document, list) else document.get("features", [document])
    polygons = []
    for feature in features:
        kind, coordinates = feature["geometry"]["type"], feature["geometry"]["coordinates"]
        properties = feature["properties"]
        if label in (properties.get("classification", {}).get("name"), properties.get("name")):
            polygons += {"Polygon": [coordinates], "MultiPolygon": coordinates}.get(kind, [])
    found = read_outline(outline(f"qupath/{name}"), classes=label)
    assert_encloses(found, [p[0] for p in polygons], [hole for p in polygons for hole in p[1:]])


def test_ndpa_freehand_lines_on_a_made_up_slide():
    path = outline("ndpa/1_PD43850x_Tg_Ab.ndpi.ndpa")
    slide = slide_of(60_000, 40_000, centre_offset_nm=(7_000_000, 500_000))
    rings = [
        np.array([(int(point[0].text), int(point[1].text)) for point in points]) / 500
        + (30_000 - 14_000, 20_000 - 1000)
        for points in ElementTree.parse(path).iter("pointlist")
    ]
    assert len(rings) == 7
    assert_encloses(read_outline(path, slide, "exclude=reference point"), rings)
