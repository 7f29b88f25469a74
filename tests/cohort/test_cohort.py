import numpy as np
import pytest

from braffast.cohort.cohort import Cohort
from braffast.errors import BraffastError
from tests.cohort.tables import touch


@pytest.fixture
def slides(tmp_path):
    return [touch(tmp_path, name) / name for name in ("a.svs", "b.svs", "c.svs")]


@pytest.mark.parametrize(
    "labels",
    [[1, 0, 0], np.array([1.0, 0, 0]), np.array([True, False, False]), ["MUT", "WT", "wt"]],
)
def test_kinds_of_label(slides, labels):
    cohort = Cohort(map(str, slides), labels, np.array([7, 7, 8]))
    assert (cohort.slides, cohort.labels.tolist()) == (slides, [1, 0, 0])
    assert cohort.patients == ["7", "7", "8"]


def test_positive_names_a_class_or_chooses_it(slides):
    named = Cohort(slides, [1, 0, 0], positive="mutant", negative="wild type")
    assert (named.labels.tolist(), named.positive) == ([1, 0, 0], "mutant")
    assert Cohort(slides, ["x", "y", "y"], positive="y").labels.tolist() == [0, 1, 1]
    assert Cohort(slides, [1, 0, 0], positive=0).labels.tolist() == [0, 1, 1]


def test_a_missing_label_takes_its_whole_row_out(slides):
    cohort = Cohort(slides, [1, np.nan, 0], columns={"Age": [50, 60, None]}, mpps=[0.5, 1, None])
    assert (cohort.column("age"), cohort.mpps) == (["50", ""], [0.5, None])
    assert [skip.row for skip in cohort.skipped] == ["index 1"]
    with pytest.raises(BraffastError, match=r"no column 'sex'. The columns are: 'Age'"):
        cohort.column("sex")


def test_subsets_and_one_class(slides):
    cohort = Cohort(slides, [1, 0, 0], ["p", "q", "r"])
    cohort.require_both_classes()
    assert cohort.subset([2, 0]).patients == ["r", "p"]
    negatives = cohort.subset(cohort.labels == 0)
    assert negatives.slides == slides[1:]
    with pytest.raises(BraffastError, match="only one class"):
        negatives.require_both_classes()


def test_outlines_beside_slides(slides):
    outlines = [slide.with_suffix(".geojson") for slide in slides]
    outlines[0].touch()
    assert Cohort(slides, [1, 0, 0]).outlines == [outlines[0], None, None]
    assert Cohort(slides, [1, 0, 0], pen=True).outlines == [None] * 3
    assert Cohort(slides, [1, 0, 0], whole_tissue=True).outlines == [None] * 3
    assert Cohort(slides[:1], [1]).outlines == outlines[:1]


def test_bad_arguments(slides):
    for arguments, cause in (
        ((slides, [1, 0]), "3 slides but 2 labels"),
        ((slides, [1, 0, 0], ["p"]), "3 slides but 1 patients"),
        ((slides, [1, 0, 0], ["p", None, "q"]), "index 1: the patient is blank"),
        ((slides, [0, 1, 2]), "Name both sides"),
        ((slides, np.eye(3)), "flat list"),
        ((slides[:1] * 2, [1, 0]), "index 0, index 1: duplicate"),
        (("cohort.csv", [1]), "use read_cohort"),
        ((["gone.svs"], [1]), "not found"),
        (([3], [1]), "expected a file's path"),
        (([], []), "no slide"),
    ):
        with pytest.raises(BraffastError, match=cause):
            Cohort(*arguments)
