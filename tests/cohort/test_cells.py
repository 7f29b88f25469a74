import pytest
from hypothesis import given
from hypothesis import strategies as st

from braffast.cohort.cells import is_missing, parse_event, parse_number, parse_numbers
from braffast.errors import BraffastError


@pytest.mark.parametrize(
    "text",
    [
        "",
        " ",
        "NA",
        "N/A",
        "n.a.",
        "NaN",
        "None",
        "NULL",
        "-",
        "'--",
        ".",
        "?",
        "#N/A",
        "#DIV/0!",
        "[Not Available]",
        "not_tested",
        "Unknown",
        "<NA>",
        "ND",
    ],
)
def test_missing_spellings(text):
    assert is_missing(text)


@pytest.mark.parametrize(
    "text", ["0", "no", "N", "NAT", "not detected", "-1", "+", "NA12", "野生型"]
)
def test_values_are_not_missing(text):
    assert not is_missing(text)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("12", 12), ("-12,5", -12.5), ("0,455", 0.455), ("1.234", 1.234), ("2.5E-01", 0.25)],
        *[("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1\xa0234,5", 1234.5), ("０.５", 0.5)],
        *[("−3", -3), (".5", 0.5), ("1,234,567", 1234567)],
        *[(text, None) for text in ("1,234", "inf", "1e999", "NA", "1_0", "1 2", "1.2.3", ">5")],
    ],
)
def test_numbers(text, number):
    assert parse_number(text) == number


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_float_is_read_back_with_either_mark(number):
    assert parse_number(repr(number)) == number
    assert parse_number(repr(number).replace(".", ","), ",") == number


def test_a_column_settles_its_ambiguous_numbers():
    assert parse_numbers(["1,234", "2,5", "NA"], "t") == [1.234, 2.5, None]
    assert parse_numbers(["1,234", "2.5"], "t") == [1234, 2.5]
    assert parse_numbers(["1.234", "2,5"], "t") == [1234, 2.5]
    with pytest.raises(BraffastError, match="'1,234' may have a decimal or a thousands"):
        parse_numbers(["1,234", "7"], "t")
    assert parse_numbers(["1.234", "7"], "t") == [1.234, 7]
    assert parse_numbers(["1.234", "950", "0.5"], "t") == [1.234, 950, 0.5]
    with pytest.raises(BraffastError, match=r"'1\.234' may have a decimal or a thousands"):
        parse_numbers(["1.234", "950"], "t")
    with pytest.raises(BraffastError, match="'soon' is no number"):
        parse_numbers(["soon"], "t")


def test_events():
    happened = ["1", "1.0", "1:DECEASED", "1:Recurred/Progressed", "Dead", "YES", "TRUE"]
    did_not = ["0", "0:LIVING", "0:DiseaseFree", "alive", "No", "censored", "Disease free"]
    assert {parse_event(text) for text in happened} == {True}
    assert {parse_event(text) for text in did_not} == {False}
    assert {parse_event(text) for text in ("", "NA", "2", "-1", "0.1", "1:30", "lost")} == {None}
