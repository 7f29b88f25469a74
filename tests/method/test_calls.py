"""From slides to their patient, and from several classes' scores to a call."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import braffast as bf
from braffast.model.head import Head
from braffast.model.target import Target
from braffast.model.windows.finder import NO_TUMOUR
from braffast.report.per_slide import words
from braffast.training import fitting
from braffast.training.calibration import fit_head
from tests.method.synthetic import mixture, write_cohort
from tests.per_slide.made_up import predicted
from tests.report.cases import held_out

HEAD = Head(Target("label", "binary", ("no", "yes")), 1.0, (0.0,))


def patient(*slides):
    calls = [HEAD.call([score], reason) for score, reason in slides]
    return HEAD.for_patient(calls, "ABCD"[: len(calls)])


def test_a_patient_has_the_answer_of_their_reliable_slides():
    assert patient((3, ""), (-1, "")) == HEAD.call([1])
    assert patient((3, ""), (-9, "blur"), (np.nan, "")) == HEAD.call([3])
    assert patient((3, ""), *[(np.nan, NO_TUMOUR)] * 3) == HEAD.call([3])


def test_a_patient_with_too_few_reliable_slides_has_a_score_but_no_label():
    few = patient((3, ""), *[(-9, "ink")] * 3)
    assert (few.score, few.label) == (3, "")
    assert few.reason == "only 1 of 4 slides can be relied on; B: ink; C: ink; D: ink"
    none = patient((3, "ink"), (np.nan, NO_TUMOUR))
    assert (none.score, none.label, none.reason) == (3, "", f"A: ink; B: {NO_TUMOUR}")


def test_calibration_leaves_out_the_slides_that_predict_flags(tmp_path, monkeypatch):
    random, patients = np.random.default_rng(0), np.arange(24) // 2
    images = [mixture(0.2 + 0.6 * (each % 2), random, 12) for each in patients]
    images[0] = mixture(0.8, random, 20)
    images[0][:480] = gaussian_filter(images[0], (8, 8, 0))[:480]
    cohort = write_cohort(tmp_path, images, patients % 2, patients)
    seen = []
    monkeypatch.setattr(fitting, "fit_head", lambda *given: seen.append(given) or fit_head(*given))
    model = bf.train(cohort)
    target, truth, _, scores, flagged, _ = seen[0]
    found = [model.predict(path, mpp=1.82) for path in cohort.slides]
    assert flagged.tolist() == [bool(each.reason) for each in found]
    assert flagged[0] and np.isfinite(scores[0])
    kept = (each[~flagged] for each in (truth, patients, scores, flagged))
    assert model.heads[0].slope == pytest.approx(fit_head(target, *kept).slope)


def test_a_map_or_page_explains_a_call_that_is_not_the_likeliest_class():
    def shown(head, scores):
        return words.figures(replace(predicted([[0]]), **vars(head.call(scores))))[:2]

    rare = Head(HEAD.target, 1.0, (-np.log(4),))
    assert shown(rare, [np.log(2)]) == [
        ("Probability of yes", "0.33"),
        ("Called yes above", "0.20"),
    ]
    several = Head(Target("type", "classes", ("a", "b")), 1.0, (np.log(6), 0.0))
    expected = [("Probability of b", "0.25"), ("Probability of a", "0.75")]
    assert shown(several, [0, np.log(2)]) == expected


@pytest.mark.parametrize("counts", [(300, 300, 300), (600, 100, 200)])
def test_a_class_between_two_others_is_called_and_ranked(counts):
    """Least squares gives the middle of three classes on a line a flat score."""
    random, truth = np.random.default_rng(0), np.repeat([0.0, 1, 2], counts)
    scores = np.outer(truth - 1 + random.normal(0, 0.25, 900), [-1, 0, 1])
    target = Target("grade", "classes", ("low", "middle", "high"))
    head = fit_head(target, truth, np.arange(900), scores, np.zeros(900, bool))
    # Classes that weigh alike part midway between their centres, whatever their sizes.
    calls = [head.call([-x, 0, x]) for x in (-0.6, -0.4, 0.4, 0.6)]
    assert [each.label for each in calls] == ["low", "middle", "middle", "high"]
    assert (calls[1].score, calls[1].probability) == (0, calls[1].probabilities[1])
    # A map is centred on the threshold, and must not speak against the class that is called.
    assert all(each.score > each.threshold for each in calls)
    assert head.accuracy["value"] > 0.98
    middle = held_out(truth, scores, kind="classes").patients.against_rest(1)
    assert middle.estimate().value > 0.98
