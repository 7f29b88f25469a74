import numpy as np
import pytest

from braffast.regions.causes import Cause
from braffast.regions.thumbnail import thumbnail
from braffast.report.per_slide.legend import evidence_map
from braffast.report.per_slide.painting import HATCHING, painted_bands
from braffast.report.per_slide.pixels import cut_windows, strongest_windows
from braffast.slides.slide import array_slide
from tests.per_slide.made_up import PINK, predicted

NONE = np.nan


def pink(rows, columns):
    return np.full((rows, columns, 3), PINK, np.uint8)


def paint(*arguments):
    return np.vstack([band for _, band in painted_bands(*arguments)])


def warmth(prediction, rows=450, columns=650):
    """Red less blue: 0 for grey, and 30 for the untouched pink."""
    painted = paint(pink(rows, columns), prediction, array_slide(pink(rows, columns), 1.0))
    return painted[..., 0].astype(int) - painted[..., 2]


def test_each_window_is_painted_in_its_place_and_by_its_score():
    found = warmth(predicted([[1.5, 0.4, 0], [NONE, -0.4, -1.5]]))
    windows = found[:400:200, :600:200]
    np.testing.assert_array_equal(found[:400, :600], windows.repeat(200, 0).repeat(200, 1))
    (strong, weak, neutral), (untouched, cool, cold) = windows
    assert strong > 3 * weak > 0 == neutral > 3 * cool > cold
    assert untouched == 30 and (found[400:] == 30).all() and (found[:, 600:] == 30).all()


def test_colour_changes_where_the_call_does():
    found = warmth(predicted([[0.5, 1, 1.5]], threshold=1.0))
    assert np.sign(found[0, :600:200]).tolist() == [-1, 0, 1]


def test_the_paint_adds_up_to_the_score_whatever_the_weights():
    causes = np.zeros((2, 6))
    causes[0, :2] = Cause.OUTSIDE
    prediction = predicted([[1.0, 0.2, 0.6]], causes, weights=[[0.5, 1.0, 0.25]])
    full = warmth(predicted([[1.5]]))[0, 0]
    found = warmth(prediction)[50:200:100, 50:600:100][causes == 0] * 1.5 / full
    # Weights a patch are 1/4, 1/4 and 1/16; the scale is set by their weighted mean.
    usual = (0.5 / 4 + 1 / 4 + 0.25 / 16) / 1.75
    assert found.sum() * usual / 1.75 == pytest.approx(prediction.score, abs=0.01)


def test_each_cause_looks_unlike_every_other_and_unlike_evidence():
    looks = set()
    for cause in Cause:
        causes = np.array([[cause, 0], [0, 0]])
        painted = paint(pink(200, 200), predicted([[1]], causes), array_slide(pink(200, 200), 1))
        colours = np.unique(painted[:100, :100].reshape(-1, 3), axis=0)
        assert len(colours) == (2 if cause in HATCHING else 1)
        assert (painted[100:] == painted[-1, -1]).all()
        looks.add(colours.tobytes())
    assert len(looks) == len(Cause) == len(HATCHING) + 2


@pytest.mark.parametrize(("mpp", "pixels"), [(1.0, 100), (2.5, 80), (4.0, 125)])
def test_the_scale_bar_is_as_long_as_it_says(mpp, pixels):
    """0.1, 0.2 and 0.5 mm."""
    image = pink(500, 1000)
    drawn = np.asarray(evidence_map(image, predicted([[1]]), array_slide(image, mpp)))
    assert (drawn[500:, 700:].max(2) < 60).sum(1).max() == pixels


def test_a_slide_with_no_usable_window_and_endless_names_still_gets_a_map():
    image, long = pink(200, 200), "切\udce4\n" + "x" * 5000
    prediction = predicted([[1]], np.full((2, 2), Cause.BLUR), label="", reason="blur " * 60)
    drawn = evidence_map(image, prediction, array_slide(image, 1.0), long)
    assert drawn.width == 860 and 700 < drawn.height < 900


def test_the_strongest_windows_are_those_that_pull_hardest():
    evidence = predicted([[3, 1, 0.8, 0.2, -1, 9]], weights=[[0.1, 1, 1, 1, 1, 0]]).evidence
    above, below = strongest_windows(evidence, 0.5, 2)
    assert (above.tolist(), below.tolist()) == ([1, 2], [4, 3])
    assert [len(side) for side in strongest_windows(evidence, 0.5, 9)] == [3, 2]


def test_windows_are_cut_from_their_boxes():
    image = np.arange(6, dtype=np.uint8).reshape(2, 3, 1).repeat(200, 0).repeat(200, 1).repeat(3, 2)
    slide = array_slide(image, 1.0)
    cut = cut_windows(slide, [[200, 400, 400, 600], [0, 200, 200, 400], [300, 0, 500, 200]], 50)
    assert [(each.shape[:2], *np.unique(each)) for each in cut] == [
        ((50, 50), 5),
        ((50, 50), 1),
        ((25, 50), 3),
    ]
    assert thumbnail(slide, 60).shape == (40, 60, 3) and cut_windows(slide, [], 50) == []
