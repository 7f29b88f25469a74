"""Each vector format, on cases small enough to solve by hand."""

import gzip
import io
import json
import math
import re
import zipfile

import numpy as np
import pytest

from braffast.errors import BraffastError
from tests.outlines import writers as w
from tests.outlines.writers import VECTOR_FORMATS, slide_of, square

SLIDE = slide_of()
BOX = square(100, 200, 1000)
every_format = pytest.mark.parametrize("name", VECTOR_FORMATS)


def written(name, *rings, label=""):
    return VECTOR_FORMATS[name]([(ring, label) for ring in rings], SLIDE)


@every_format
def test_overlapping_and_separate_parts_are_united(read, name):
    found = read(written(name, BOX, square(600, 200, 1000), square(3000, 2000, 10)))
    assert (found.area, found.bounds) == (1_500_100, (100, 200, 3010, 2010))
    assert len(found.geoms) == 2


@every_format
def test_both_lobes_of_a_figure_of_eight_count(read, name):
    assert read(written(name, [(0, 0), (200, 200), (200, 0), (0, 200)])).area == 20_000


@every_format
def test_a_line_that_goes_round_twice_encloses_its_inside(read, name):
    assert read(written(name, BOX + BOX)).area == 1_000_000


def test_a_hole_joined_to_the_outside_by_a_seam_stays_a_hole(read):
    hole = square(200, 300, 100)
    assert read(written("asap", [*BOX, BOX[0], hole[0], *hole[::-1]])).area == 990_000


def test_a_line_that_retraces_itself_gives_a_valid_area(read):
    ring = [(0, 0), (200, 0), (200, 100), (100, 100), (100, 0), (0, 0), (100, 0), (100, 100)]
    found = read(written("geojson", [*ring, (0, 100)]))
    assert found.is_valid and found.area == 20_000


@every_format
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encodings_and_line_ends(read, name, encoding):
    text = written(name, BOX, label="Tumör é").replace("\n", "\r\n").replace("utf-8", encoding[:6])
    assert read(text.replace("utf-8-", "utf-8").encode(encoding), classes="Tumör é").area == 1e6


@every_format
def test_only_qupath_counts_from_the_scanned_bounds(read, name):
    found = read(
        written(name, BOX), slide_of(bounds_origin=(500, 70), bounds=(500, 70, 3000, 2000))
    )
    assert found.bounds[:2] == ((600, 270) if name == "geojson" else (100, 200))


@pytest.mark.parametrize("name", ["geojson", "aperio", "asap"])
def test_formats_in_pixels_need_no_slide(read, name):
    assert read(written(name, BOX), None).bounds == (100, 200, 1100, 1200)


def test_geojson_in_every_wrapping(read):
    feature = w.feature(BOX, holes=[square(200, 300, 100)])
    polygon = feature["geometry"]
    point = {"type": "Point", "coordinates": [1, 2]}
    line = {"type": "LineString", "coordinates": [*square(2000, 0, 500), (2000, 0)]}
    for document in (
        feature,
        [feature, {"type": "Feature", "geometry": None, "properties": None}],
        polygon,
        {"type": "MultiPolygon", "coordinates": [polygon["coordinates"], []]},
        {"type": "GeometryCollection", "geometries": [point, polygon, line]},
        {**polygon, "coordinates": [[[*xy, 5] for xy in r] for r in polygon["coordinates"]]},
    ):
        assert read(json.dumps(document)).area == 990_000


@pytest.mark.parametrize(
    "properties",
    [
        {"classification": {"name": "Tumor", "colorRGB": -3670016}},
        {"classification": {"names": ["Tumor", "Positive"]}},
        {"classification": {"name": "Invasive", "parentClass": {"name": "Tumor"}}},
        {"classification": "Tumor"},
        {"label": "Tumor"},
        {"name": "Tumor 1"},
    ],
)
def test_geojson_classes_in_every_spelling(read, properties):
    found = read(w.geojson(w.feature(BOX, **properties), w.feature(square(2000, 0, 500))))
    assert found.area == 1_000_000


def test_detected_cells_are_not_an_outline(read):
    cell = w.feature(square(2000, 0, 20), "Tumor", objectType="cell")
    assert read(w.geojson(cell, w.feature(BOX))).area == 1_000_000
    with pytest.raises(BraffastError, match="detected cells"):
        read(w.geojson(cell))


def test_aperio_negative_regions_cut_only_their_layer(read):
    hole = w.aperio_region(square(200, 300, 100), negative=True)
    tumour = ("Tumor", w.aperio_region(BOX))
    assert read(w.aperio((*tumour, hole))).area == 990_000
    assert read(w.aperio(tumour, ("Stroma", w.aperio_region(BOX), hole))).area == 1_000_000
    assert read(w.aperio(tumour, ("", hole))).area == 990_000


def test_aperio_ellipses_and_rectangles_are_given_by_two_corners(read):
    corners = [(500, 400), (100, 200)]
    ellipse = read(w.aperio(("", w.aperio_region(corners, kind=2))))
    assert ellipse.area == pytest.approx(math.pi * 200 * 100, rel=2e-4)
    assert ellipse.bounds == pytest.approx((100, 200, 500, 400))
    assert read(w.aperio(("", w.aperio_region(corners, kind=1)))).area == 80_000


def test_aperio_region_text_is_a_class_if_it_names_tumour(read):
    regions = w.aperio_region(BOX, text="tumor"), w.aperio_region(square(2000, 0, 9), text="fat")
    assert read(w.aperio(("", *regions))).area == 1_000_000


def arcs(count, gap=0.0, radius=1000):
    """A circle in strokes, out of order and every other one drawn backwards."""
    lines = []
    for index in np.random.default_rng(0).permutation(count):
        angles = np.linspace(index, index + 1 - gap, 50) * 2 * np.pi / count
        line = 1500 + radius * np.column_stack([np.cos(angles), np.sin(angles)])
        lines.append(line[:: (-1) ** int(index)].tolist())
    return lines


@pytest.mark.parametrize(("count", "gap"), [(2, 0), (4, 0), (4, 0.04), (9, 0.02)])
def test_aperio_strokes_whose_ends_meet_are_one_outline(read, count, gap):
    outer = [w.aperio_region(line) for line in arcs(count, gap)]
    hole = [w.aperio_region(line, negative=True) for line in arcs(count, gap, 500)]
    assert read(w.aperio(("", *outer, *hole))).area == pytest.approx(math.pi * 750_000, rel=2e-3)


def test_aperio_strokes_may_be_straight_and_need_not_close(read):
    sides = [w.aperio_region([BOX[i - 1], BOX[i]]) for i in range(4)]
    assert read(w.aperio(("", *sides))).area == read(w.aperio(("", *sides[1:]))).area == 1e6


def test_aperio_shapes_that_only_touch_are_not_joined(read):
    neighbours = [
        w.aperio_region(ring) for ring in (BOX, [(90, 1210), (90, 1500), (0, 1500)][::-1])
    ]
    assert read(w.aperio(("", *neighbours))).area == 1e6 + 90 * 290 / 2
    tumour, normal = (w.aperio_region(a, text=t) for a, t in zip(arcs(2), "TN", strict=True))
    half = pytest.approx(math.pi * 1e6 / 2, rel=2e-3)
    assert read(w.aperio(("", tumour, normal)), classes="T").area == half
    assert read(w.aperio(("Tumor", tumour), ("Tumor", normal))).area > 3.1e6


def test_halo(read):
    regions = (
        w.aperio_region([(100, 200), (1100, 1200)], "Rectangle"),
        w.aperio_region(square(200, 300, 100), "Polygon", negative=True),
        w.aperio_region([(2000, 0), (2200, 200)], "Ellipse"),
        w.aperio_region(square(3000, 0, 500), "Ruler"),
    )
    text = w.aperio(("Layer 1", *regions)).replace("<Vertex ", "<V ")
    assert read(text).area == pytest.approx(990_000 + math.pi * 10_000, abs=5)


def test_packed_geojson(read, monkeypatch):
    text, archive = written("geojson", BOX), io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("S1.geojson", text)
    assert read(gzip.compress(text.encode())).area == read(archive.getvalue()).area == 1e6
    monkeypatch.setattr("braffast.regions.outlines.read.MAX_FILE_BYTES", 1000)
    with pytest.raises(BraffastError, match="limit of 1,000 bytes"):
        read(gzip.compress(text.encode() + b" " * 1000))


def test_asap_vertices_follow_their_order_and_may_have_decimal_commas(read):
    lines = w.asap_annotation(square(0.5, 0.5, 100)).replace(".5", ",5").split("\n")
    lines[1], lines[2] = lines[2], lines[1]
    found = read(w.asap("\n".join(lines)))
    assert (found.area, found.bounds[0]) == (10_000, 0.5)


def test_asap_subgroups_and_exclusions(read):
    text = w.asap(
        w.asap_annotation(BOX, "grade 2"),
        w.asap_annotation(square(200, 300, 100), "Exclusion"),
        w.asap_annotation(square(2000, 0, 500), "stroma"),
        parents=[("grade 2", "Tumor"), ("stroma", "Tumor"), ("Tumor", "None")],
    )
    assert read(text).area == read(text, classes="grade 2").area == 990_000
    assert read(text, classes="Exclusion").area == 10_000


def test_ndpa_is_placed_by_the_centre_offset_and_each_axis_resolution(read):
    slide = slide_of(centre_offset_nm=(1_000_000, -2_000_000), mpp_yx=(0.25, 0.5))
    circle = "<x>1100000</x><y>-2050000</y><radius>50000</radius>"
    found = read(w.ndpa(w.ndpa_view(circle, kind="circle")), slide)
    # 100 µm right of and 50 µm above the centre (2000, 1500), with a radius of 50 µm.
    assert found.bounds == pytest.approx((2100, 1100, 2300, 1500))


@pytest.mark.parametrize(
    ("slide", "cause"), [(None, "needs its NDPI"), (slide_of(centre_offset_nm=None), "original")]
)
def test_ndpa_needs_an_ndpi(read, slide, cause):
    with pytest.raises(BraffastError, match=cause):
        read(written("ndpa", BOX), slide)


@pytest.mark.parametrize(
    "text",
    [
        w.geojson(),
        w.aperio(("", w.aperio_region(BOX, kind=3), w.aperio_region(BOX, kind=4))),
        w.aperio(("", w.aperio_region(BOX, negative=True))),
        w.aperio(("", w.aperio_region(BOX), w.aperio_region(BOX, negative=True))),
        w.asap(*(w.asap_annotation(BOX, kind=kind) for kind in ("PointSet", "Measurement"))),
        w.ndpa(w.ndpa_freehand(BOX, SLIDE, closed=False), w.ndpa_view("", kind="pin")),
        written("geojson", [(0, 0), (10, 10), (20, 20)]),
    ],
    ids=["nothing", "rulers", "negative", "cancelled", "points", "open line", "no width"],
)
def test_an_empty_outline_is_an_error(read, text):
    with pytest.raises(BraffastError, match=r"S1\.outline: the outline is empty"):
        read(text)


@every_format
def test_an_outline_is_clipped_to_the_slide_but_may_not_lie_off_it(read, name):
    assert read(written(name, square(-500, -500, 1000))).bounds == (0, 0, 500, 500)
    assert read(written(name, square(-5000, -5000, 100_000))).area == 4000 * 3000
    with pytest.raises(BraffastError, match="off the slide"):  # drawn at twice the size
        read(VECTOR_FORMATS[name]([(square(x, 500, 900), "") for x in (900, 5000)], slide_of()))
    for ring in (square(4000, 0, 1000), square(3990, 0, 1000)):
        with pytest.raises(BraffastError, match=r"off the slide.*4000 × 3000"):
            read(written(name, ring))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "file is empty"),
        (b"\xac\xed\0\5t\0", ".qpdata, is not read"),
        (b"Iout\0", "not an outline file"),
        (written("geojson", BOX)[:-9], "not valid JSON"),
        (written("asap", BOX)[:-9], "not valid XML"),
        ('{"scanner": "S360"}', "not GeoJSON"),
        ("<scan/>", "root is <scan>"),
        ('{"type": "Polygon", "coordinates": [[1, 2]]}', "not rings of"),
        (written("geojson", BOX).replace("1100", "NaN"), "not a finite number"),
        (written("aperio", BOX).replace("1100", "1e99"), "not a finite number"),
        (written("aperio", BOX).replace("1100", "11OO"), "'11OO', not a number"),
        ("<session><point>1,1</point></session>", "Sedeen's XML is not read"),
        (gzip.compress(written("geojson", BOX).encode(), mtime=0)[:-9], "cannot be unpacked"),
        (written("ndpa", BOX).replace("nanometers", "pixels"), "not in nanometers"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_wrong_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(BraffastError, match=rf"S1\.outline: .*{re.escape(cause)}"):
        read(content)
