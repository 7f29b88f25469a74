import pytest

from braffast.cohort.targets import settle_classes
from braffast.errors import BraffastError


def sides(cells, positive=None, negative=None):
    classes = settle_classes(cells, "status", positive, negative)
    return [classes.side(cell) for cell in cells]


@pytest.mark.parametrize(
    "pair",
    [
        "1|0",
        "1.0|0.0",
        "Yes|no",
        "Y|N",
        "TRUE|FALSE",
        "Positive|Negative",
        "pos|neg",
        "+|-",
        "M|WT",
        "MT|WT",
        "mutated|wild-type",
        "mutant|Wild_Type",
        "MSI-H|MSS",
        "MSIH|nonMSIH",
        "dMMR|pMMR",
        "malignant|benign",
        "DRIVER|NODRIVER",
        "adenocarcinoma|other",
        "BRAF_mut|BRAF-wt",
        "BRAF+|BRAF-",
        "1:DECEASED|0:LIVING",
    ],
)
def test_conventional_pairs_in_either_order(pair):
    positive, negative = pair.split("|")
    assert sides([positive, negative, "NA", ""]) == [1, 0, None, None]
    assert sides([negative, negative, positive]) == [0, 0, 1]
    assert sides([positive, negative], positive=negative) == [0, 1]


@pytest.mark.parametrize(
    "pair",
    [
        "M|F",
        "1|2",
        "-1|1",
        "A|B",
        "high|low",
        "WT|other",
        "site_1|site_0",
        "KRAS_mut|BRAF_wt",
        "MSI-L|MSS",
    ],
)
def test_other_pairs_need_the_positive_named(pair):
    cells = pair.split("|")
    with pytest.raises(BraffastError, match="Name the positive one with --positive"):
        sides(cells)
    assert sides(cells, positive=cells[0].lower()) == [1, 0]
    assert sides(cells, negative=cells[0]) == [0, 1]


def test_spellings_of_one_value_are_one_class():
    assert sides(["WT", "wt", "wild type", "MUT", "mutant"]) == [0, 0, 0, 1, 1]
    assert sides(["WT", "MUT"], positive="mutant") == [0, 1]


def test_three_values_need_both_sides():
    cells = ["MSI-H", "MSI-L", "MSS"]
    for positive in (None, "MSI-H"):
        with pytest.raises(BraffastError, match="Name both sides"):
            sides(cells, positive)
    assert sides(cells, "MSI-H", "MSS") == [1, None, 0]
    assert sides(cells, "MSI-H", ["MSS", "MSI-L"]) == [1, 0, 0]


def test_a_missing_spelling_is_a_class_only_when_named():
    assert sides(["1", "0", "-"]) == [1, 0, None]
    assert sides(["V600E", "None"], "V600E") == [1, None]
    assert sides(["V600E", "None"], "V600E", "None") == [1, 0]


def test_slips_in_the_options():
    with pytest.raises(BraffastError, match=r"no value 'V600'. It holds 'V600E' \(1\)"):
        sides(["V600E", "WT"], "V600")
    with pytest.raises(BraffastError, match="both --positive and --negative"):
        sides(["a", "b"], "a", "A")
    with pytest.raises(BraffastError, match="has no labels"):
        sides(["NA", ""])
