import pytest

from braffast.errors import BraffastError
from braffast.regions.outlines.classes import names_tumour
from tests.outlines import writers as w
from tests.outlines.writers import VECTOR_FORMATS, slide_of, square

TUMOUR = """Tumor|tumour|TUMOR_1|Tumor*|tumor2|InvasiveTumor|Tumor: Positive|Tumor: Negative|Tumör|
Adenocarcinoma|malignant|Cancer|PDAC|metastases|Karzinom|non-mucinous adenocarcinoma|
non-small cell carcinoma|triple negative carcinoma|tumor without necrosis|Tumor + stroma|
non-necrotic tumor|gastrointestinal stromal tumor|tumor no. 2|carcinoma NOS|
invasive carcinoma of no special type|Tumore|cáncer|Krebs|kanker|nowotwór|nádor|tümör|Опухоль|рак|
Tumor: Yes|Tumor: No. 2|tumor_no_3|No. 2 invasive tumor|carcinoma, not otherwise specified|
no special type carcinoma|nicht-kleinzelliges Karzinom|non-invasive carcinoma|tumor, no necrosis|
Tumor except necrosis|tumour (except mucin)|tumor away from folds|Tumor invading capsule|
肿瘤|腫瘍|腺癌|종양|όγκος"""
OTHER = """non-tumor|NonTumor|nontumour|non_tumoral|no tumor|not tumor|Tumor stroma|Tumor: Stroma|
tumor-associated stroma|benign|benign tumor|peritumoral|tumor-free|tumor bed|Tumorbed_1|
normal adjacent to tumor|tumor necrosis|tumor infiltrating lymphocytes|non-malignant|
premalignant|non-neoplastic|negative for malignancy|no evidence of tumor|no residual tumor|
stroma with tumor|Stroma|Other|Negative|septum|tumor margin|tumor_negative|
sans tumeur|sin tumor|não tumoral|Tumorfrei|kein Krebs|не опухоль|строма опухоли|
Tumor: No|tumor=false|Tumor (none)|tumor_no|Tumor: absent|tumor cells: not seen|Tumor present? No|
Not: Tumor|not invasive tumor|no viable invasive carcinoma|negative for invasive carcinoma|
free of residual tumor|absence of tumor|kein invasives Karzinom|kein Resttumor|Tumor: nein|
away from tumor|other than tumor|tumor_hole|tumor capsule|tissue surrounding tumor|
all except tumor|mucosa next to the tumor|except tumor|
非肿瘤|癌旁|肿瘤间质|비종양|良性腫瘍"""


@pytest.mark.parametrize(("names", "expected"), [(TUMOUR, True), (OTHER, False)])
def test_which_names_mean_tumour(names, expected):
    assert [name for name in names.split("|") if names_tumour(name.strip()) != expected] == []


def coloured(*colours, name=""):
    """ImageScope layers, each with one of `squares` and a LineColor."""
    text = w.aperio(
        *((name, w.aperio_region(square(500 * i, 0, 10 * 2**i))) for i in range(len(colours)))
    )
    for colour in colours:
        text = text.replace("<Annotation Name", f'<Annotation LineColor="{colour}" Name', 1)
    return text


def test_unnamed_layers_of_several_colours_are_classes(read):
    green, red, blue = 65280, 255, 16711680
    text = coloured(green, red, green, blue)
    for undecided in (None, "exclude=#ff0000"):
        with pytest.raises(BraffastError, match=r"'#0000ff', '#00ff00', '#ff0000'.*outline-class"):
            read(text, classes=undecided)
    assert read(text, classes="#00FF00").area == 1700
    assert read(text, classes=["#ff0000", "#0000ff"]).area == 6800
    assert read(coloured(green, red), classes="exclude=#00ff00").area == 400
    assert read(coloured(green, green)).area == read(coloured(green, green), classes="#00ff00").area
    assert read(coloured(green, green)).area == read(coloured(green, red, name="Tumor")).area == 500


def squares(name, *labels):
    """Squares of areas 100, 400, 1600, ..., so that a total shows which were used."""
    shapes = [(square(500 * i, 0, 10 * 2**i), label) for i, label in enumerate(labels)]
    return VECTOR_FORMATS[name](shapes, slide_of())


@pytest.mark.parametrize("name", VECTOR_FORMATS)
class TestEveryFormat:
    def test_tumour_classes_are_used_by_default(self, read, name):
        assert read(squares(name, "Tumor", "non-tumor", "carcinoma", "")).area == 1700

    def test_without_classes_all_shapes_are_used(self, read, name):
        assert read(squares(name, "", "")).area == 500

    def test_classes_can_be_asked_for_in_any_case(self, read, name):
        text = squares(name, "Tumor", "Stroma", "Tumor stroma", "7")
        assert read(text, classes="stroma").area == 400
        assert read(text, classes=[" TUMOUR ", 7, "absent"]).area == 6500

    def test_a_missing_class_lists_the_others(self, read, name):
        with pytest.raises(BraffastError, match=r"class 'Tumor'.*'a', 'b'.*--outline-class"):
            read(squares(name, "a", "b"), classes=["Tumor"])

    def test_non_tumour_is_never_used_by_default(self, read, name):
        with pytest.raises(BraffastError, match=r"names tumour.*'non-tumor'"):
            read(squares(name, "non-tumor", ""))


@pytest.mark.parametrize("name", ["geojson", "aperio", "asap"])
def test_classes_without_tumour_are_listed(read, name):
    with pytest.raises(BraffastError, match=r"names tumour.*'1', 'Stroma'"):
        read(squares(name, "Stroma", "1"))


@pytest.mark.parametrize(
    "titles",
    [("1", "2a"), ("", "3"), ("ROI 1", "roi_2b"), ("Area A", "Area IV"), ("区域1", "区域2")],
)
def test_titles_that_differ_in_numbering_are_not_classes(read, titles):
    assert read(squares("ndpa", *titles)).area == 500


@pytest.mark.parametrize(
    "titles",
    [
        ("", "normal"),
        ("T", "N"),
        ("T1", "N1"),
        ("1", "stroma"),
        ("N",),
        ("ROI", "区域"),
        ("a", "b"),
    ],
)
def test_titles_that_differ_in_words_must_be_chosen_from(read, titles):
    named = w.geojson(*(w.feature(square(500 * i, 0, 9), name=t) for i, t in enumerate(titles)))
    for text in (squares("ndpa", *titles), named):
        with pytest.raises(BraffastError, match=rf"'{titles[-1]}'.*--outline-class"):
            read(text)


def test_titles_are_chosen_or_excluded_without_their_numbers(read):
    text = squares("ndpa", "T1", "T 2", "N1", "", "Ignore")
    assert read(text, classes="T").area == 500
    assert read(text, classes=["exclude=T", "exclude=N"]).area == 6400
    assert read(squares("ndpa", "1", "exclude")).area == 100


def nested(name, *labels):
    """Squares of areas 160,000, 40,000 and 10,000, each inside the last."""
    rings = square(0, 0, 400), square(100, 100, 200), square(150, 150, 100)
    return VECTOR_FORMATS[name](list(zip(rings, labels, strict=False)), slide_of())


@pytest.mark.parametrize("name", VECTOR_FORMATS)
@pytest.mark.parametrize(
    ("labels", "classes", "area"),
    [
        (("Tumor", "Ignore*"), None, 120_000),
        (("Tumor", "Necrosis"), "tumor", 120_000),
        (("Tumor", "non-tumor", "Tumor"), None, 130_000),
        (("Normal", "Tumor", "fat"), None, 30_000),
        (("Tumor", "Hotspot"), None, 160_000),
        (("Tumor", "tumor margin"), None, 160_000),
        (("Tumor", "Stroma"), ["Tumor", "Stroma"], 160_000),
        (("Tissue", "Stroma"), "Tissue", 160_000),
        (("_0", "_2"), "exclude=_2", 120_000),
        (("_0", "_2"), ["_0", "_1", "exclude=_2"], 120_000),
        (("_0", "_1"), "exclude=_2", 160_000),
    ],
)
def test_islands_of_what_is_not_tumour_are_cut_out(read, name, labels, classes, area):
    assert read(nested(name, *labels), classes=classes).area == area


def test_a_neighbour_that_overlaps_is_no_island(read):
    shapes = w.feature(square(0, 0, 400), "Tumor"), w.feature(square(350, 0, 200), "Stroma")
    assert read(w.geojson(*shapes)).area == 160_000


def test_a_class_outranks_a_name(read):
    stroma = w.feature(square(500, 0, 20), "Stroma", name="tumor 2")
    assert read(w.geojson(w.feature(square(0, 0, 10), "Tumor"), stroma)).area == 100


def test_what_only_lies_in_or_by_the_tumour_is_not_it():
    beside = "Hors tumeur", "Tumorrand", "tumor-associated edema", "intratumoral fibrosis"
    assert not any(map(names_tumour, [*beside, "Tumor hemorrhage"]))
    assert all(map(names_tumour, ["colitis-associated carcinoma", "tumor with fibrosis"]))
