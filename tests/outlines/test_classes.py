import pytest

from braffast.errors import BraffastError
from braffast.slides.outlines.classes import names_tumour
from tests.outlines import writers as w
from tests.outlines.writers import VECTOR_FORMATS, slide_of, square

TUMOUR = """Tumor|tumour|TUMOR_1|Tumor*|tumor2|InvasiveTumor|Tumor: Positive|Tumor: Negative|Tumör|
Adenocarcinoma|malignant|Cancer|PDAC|metastases|Karzinom|non-mucinous adenocarcinoma|
non-small cell carcinoma|triple negative carcinoma|tumor without necrosis|Tumor + stroma|
non-necrotic tumor|gastrointestinal stromal tumor|tumor no. 2|carcinoma NOS|
invasive carcinoma of no special type"""
OTHER = """non-tumor|NonTumor|nontumour|non_tumoral|no tumor|not tumor|Tumor stroma|Tumor: Stroma|
tumor-associated stroma|benign|benign tumor|peritumoral|tumor-free|tumor bed|Tumorbed_1|
normal adjacent to tumor|tumor necrosis|tumor infiltrating lymphocytes|non-malignant|
premalignant|non-neoplastic|negative for malignancy|no evidence of tumor|no residual tumor|
stroma with tumor|Stroma|Other|Negative|septum|tumor margin|tumor_negative"""


@pytest.mark.parametrize(("names", "expected"), [(TUMOUR, True), (OTHER, False)])
def test_which_names_mean_tumour(names, expected):
    assert [name for name in names.split("|") if names_tumour(name.strip()) != expected] == []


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


def test_ndpa_titles_that_are_not_about_tumour_are_not_classes(read):
    assert read(squares("ndpa", "1", "2a")).area == 500


def test_a_class_outranks_a_name(read):
    stroma = w.feature(square(500, 0, 20), "Stroma", name="tumor 2")
    assert read(w.geojson(w.feature(square(0, 0, 10), "Tumor"), stroma)).area == 100
