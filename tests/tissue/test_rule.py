"""A model scores only the tissue that it learnt from. The sections are synthetic."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from PIL import Image
from scipy.ndimage import gaussian_filter

import braffast as bf
from braffast.demo.writer import write_tiff
from braffast.model.target import Target
from braffast.model.tissue.rule import CLASS_NAMES
from braffast.training.windows.tissue import Contents, fit_rule
from tests.command.tools import braffast, rows_in
from tests.tissue.scenes import (
    DILUTED,
    MPP,
    TUMOURS,
    WINDOW,
    grid,
    outlined_cohort,
    section,
    synthetic_classifier,
    write_cohort,
)

pytestmark = pytest.mark.usefixtures("synthetic_classes")
LABELS = np.arange(12) % 2
BENIGN = "mmmm ssss ssss"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("first"), TUMOURS * 6, LABELS)


@pytest.fixture(scope="module")
def model(cohort):
    return bf.train(cohort)


def test_training_records_each_class_share(model):
    expected = dict.fromkeys(CLASS_NAMES, 0) | {"tumour": 6 / 9, "mucin": 2 / 9, "stroma": 1 / 9}
    assert model.tissue.shares == pytest.approx(list(expected.values()), abs=0.02)
    assert model.tissue.inside == ("tumour", "stroma", "mucin")
    assert model.tissue.outside == ("tumour", "mucin")


def test_other_tissue_gets_no_weight_and_the_tumours_own_stroma_does(model):
    image = section(DILUTED)
    found = model.predict(image, mpp=MPP)
    alone = model.predict(image[WINDOW:, : 3 * WINDOW], mpp=MPP)
    expected = np.where(grid(DILUTED) == "m", "mucosa", "stroma").astype(object)
    expected[1:, :3] = ""
    assert found.evidence.left_out.tolist() == expected.ravel().tolist()
    assert np.array_equal(found.evidence.weights == 0, found.evidence.left_out != "")
    assert found.label == alone.label == "1"
    assert found.score == pytest.approx(alone.score, abs=0.02)
    assert found.lost == pytest.approx({"mucosa": 7 / 28, "stroma": 12 / 28}, abs=0.01)
    assert found.tissue["stroma"].share == pytest.approx(13 / 28, abs=0.01)
    mucosa = found.evidence.scores[found.evidence.left_out == "mucosa"]
    assert found.tissue["mucosa"].scores == pytest.approx([mucosa.mean()], abs=0.02)


@pytest.mark.parametrize("outline", [None, shapely.box(384, 128, 896, 512)])
def test_a_region_with_no_tumour_gets_no_label_even_if_it_was_outlined(model, outline):
    found = model.predict(section(DILUTED if outline else BENIGN), outline, MPP)
    assert found.label == "" and np.isnan(found.score)
    assert found.reason.startswith("no tumour was found") and "--any-tissue" in found.reason


def test_an_outline_vouches_for_its_stroma(model):
    found = model.predict(section(DILUTED), shapely.box(0, 0, 512, 512), MPP)
    assert set(found.evidence.left_out) == {"", "mucosa"}


def test_an_outline_brings_back_a_class_that_only_slides_with_no_tumour_had(tmp_path):
    cohort = write_cohort(tmp_path, (TUMOURS + ["mmm mmm"] * 2) * 4, [0, 1] * 8)
    patients = [f"p{index // 4}-{index % 2}" for index in range(16)]
    model = bf.train(bf.Cohort(cohort.slides, cohort.labels, patients, mpp=MPP))
    assert model.tissue.slides_without_tumour == 8
    image = section(DILUTED)
    assert "mucosa" in model.predict(image, mpp=MPP).lost
    assert "mucosa" not in model.predict(image, shapely.box(0, 0, 384, 512), MPP).lost


def test_any_tissue_scores_as_a_model_without_classes_does(model):
    image = section("sss sss")
    found = model.predict(image, mpp=MPP, any_tissue=True)
    assert found.score == replace(model, tissue=None).predict(image, mpp=MPP).score
    assert np.isfinite(found.score)


def test_slides_with_no_tumour_do_not_count_against_their_patient(model):
    calls = [model.predict(section(text), mpp=MPP) for text in (DILUTED, *[BENIGN] * 5)]
    assert model.heads[0].for_patient(calls).label == "1"


def test_a_blurred_tumour_is_lost_and_not_absent(model):
    image = section("mmm TTT TTT")
    image[WINDOW:] = gaussian_filter(image[WINDOW:], (5, 5, 0))
    blurred, good = model.predict(image, mpp=MPP), model.predict(section(DILUTED), mpp=MPP)
    assert "mostly to blur" in blurred.reason
    assert model.heads[0].for_patient([good, *[blurred] * 5]).label == ""


def test_a_sample_of_scattered_tumour_is_not_trusted(model, tmp_path):
    write_tiff(tmp_path / "s.tif", section(("Tmm" * 10 + " " + "mmm" * 10 + " ") * 15), MPP)
    write_tiff(tmp_path / "t.tif", section(("T" * 15 + "m" * 15 + " ") * 30), MPP)
    assert model.predict(tmp_path / "s.tif", quick=True).reason.startswith("no tumour")
    found = model.predict(tmp_path / "t.tif", quick=True)
    assert found.label == "0" and found.share_read < 1


def test_training_and_testing_can_do_without_the_rule(cohort, model, tmp_path):
    assert "--any-tissue" in bf.train(cohort, any_tissue=True).tissue.why_off
    missed = write_cohort(tmp_path, ["mm ms", "mu um"] * 3, LABELS[:6])
    with pytest.raises(bf.BraffastError, match="--any-tissue"):
        bf.evaluate(missed, model=model)
    assert np.isfinite(bf.evaluate(missed, model=model, any_tissue=True).scores).all()


def test_the_estimator_warns_of_slides_with_no_tumour():
    slides = [bf.describe_slide(section(TUMOURS[n % 2], n), mpp=MPP) for n in range(6)]
    classifier = bf.estimators.SlideClassifier().fit(slides, LABELS[:6])
    with pytest.warns(UserWarning, match="1 of 2 slides"):
        scores = classifier.decision_function(
            [slides[1], bf.describe_slide(section(BENIGN), mpp=MPP)]
        )
    assert scores[0] > scores[1] == 0


def test_every_route_gives_the_same_prediction(model, tmp_path):
    image = section(DILUTED)
    found = model.predict(image, mpp=MPP)
    pushed = bf.Run([image.shape[:2]], MPP, overview=image, model=model)
    pushed.push(image[300:], 300, 0)
    pushed.push(image[:300], 0, 0)
    model.save(tmp_path / "m")
    assert pushed.finish() == found
    assert model.predict_stored(bf.describe_slide(image, mpp=MPP)) == found
    assert bf.load_model(tmp_path / "m").predict(image, mpp=MPP) == found


def test_the_command_names_the_rule_and_scores_again_without_it(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m")
    write_tiff("s.tif", section(BENIGN), MPP)
    assert "rule is on: a slide with no tumour gets no label" in braffast("info", "m").out
    braffast("predict", "m", "s.tif", "-o", "p.csv", "--maps", "out", "--pages", "out")
    assert rows_in("p.csv")[0]["score"] == ""
    assert "Stroma and muscle" in (tmp_path / "out/s.tif.html").read_text("utf-8")
    assert Image.open("out/s.tif.map.png").height > 480
    done = braffast("predict", "m", "s.tif", "-o", "p.csv", "--any-tissue")
    assert "no tumour gets a label too" in done.err
    (row,) = rows_in("p.csv")
    assert row["score"]


def test_it_stays_off_for_benign_against_malignant(tmp_path):
    model = bf.train(write_cohort(tmp_path, ["mm mm", "TT TT"] * 6, LABELS))
    assert not model.tissue.needs_tumour
    assert model.predict(section("mm mm"), mpp=MPP).label == "0"
    model.save(tmp_path / "m")
    assert "any tissue. The tissue rule is off" in braffast("info", tmp_path / "m").out


def test_it_stays_off_for_outlined_adenomas_that_look_like_tumour_in_places(tmp_path):
    outline = tmp_path / "outline.geojson"
    outline.write_text(shapely.to_geojson(shapely.box(0, 0, 384, 384)))
    texts = ["Tmm mmm mmm", "TTT TTT TTT"] * 4
    model = bf.train(write_cohort(tmp_path / "c", texts, LABELS[:8], [outline] * 8))
    assert not model.tissue.needs_tumour


@pytest.mark.parametrize("settings", [{"descriptor": "texture"}, {"window": 2}, {"mpp": 3.0}])
def test_other_values_than_the_classifiers_have_no_classes(cohort, settings):
    assert bf.train(cohort, bf.load_recipe("default").changed(**settings)).tissue is None


def test_adapting_adds_the_new_labs_tissue_or_turns_the_rule_off(model, tmp_path):
    wider = write_cohort(tmp_path / "wider", ["mmm " + each for each in TUMOURS] * 4, LABELS[:8])
    assert bf.adapt(model, wider).tissue.outside == ("tumour", "mucosa", "mucin")
    missed = write_cohort(tmp_path / "missed", ["mm ms", "mu um"] * 4, LABELS[:8])
    adapted = bf.adapt(model, missed)
    assert not adapted.tissue.needs_tumour
    assert any("any tissue" in note for note in adapted.origin.adaptations[-1]["notes"])


def test_the_report_gives_each_class_share_and_score_by_label(cohort, tmp_path):
    result = bf.evaluate(cohort, folds=3, output=tmp_path)
    table = result.metrics["targets"][0]["tissue_classes"]
    assert table["0"]["mucin"] == {"share": 0, "score": None, "patients": 0}
    assert table["1"]["mucin"]["share"] == pytest.approx(4 / 9, abs=0.02)
    assert table["0"]["tumour"]["share"] == pytest.approx(8 / 9, abs=0.02)
    mucin = [each.tissue["mucin"].scores[0] for each in result.predictions[1::2]]
    assert table["1"]["mucin"]["score"] == pytest.approx(np.mean(mucin), abs=0.01)
    assert "What the model looks at" in (tmp_path / "report.html").read_text("utf-8")


def test_outlines_beside_mucosa_alone_do_not_teach_that_stroma_is_tumour(tmp_path):
    model = bf.train(outlined_cohort(tmp_path))
    image, tumour = section(DILUTED), shapely.box(0, 128, 384, 512)
    found = model.find_tumour(image, MPP)
    assert found.within(tumour) and found.area > 0.8 * tumour.area
    assert model.predict(section(BENIGN), mpp=MPP).label == ""
    assert model.for_any_tissue().find_tumour(image, MPP).area > 2 * tumour.area


def test_a_finder_of_adenomas_needs_no_tumour_and_still_leaves_stroma(tmp_path):
    outline = tmp_path / "outline.geojson"
    outline.write_text(shapely.to_geojson(shapely.box(0, 256, 384, 512)))
    texts = ["uuu uuu mmm mmm", "uuu uuu TTT TTT"] * 4
    model = bf.train(write_cohort(tmp_path / "c", texts, LABELS[:8], [outline] * 8))
    image, adenoma = section("uuusss mmmsss mmmsss"), shapely.box(0, 128, 384, 384)
    assert not model.tissue.needs_tumour and "stroma" not in model.finder.judged
    assert model.find_tumour(image, MPP).equals(adenoma)
    assert model.predict(section("sss sss"), mpp=MPP).reason.startswith("no tumour")


def test_a_finders_region_is_not_called_carcinoma_without_tumour(tmp_path):
    outline = tmp_path / "outline.geojson"
    outline.write_text(shapely.to_geojson(shapely.box(0, 256, 384, 512)))
    texts = ["sss sss mmm mmm", "sss sss TTT TTT"] * 4
    model = bf.train(write_cohort(tmp_path / "c", texts, LABELS[:8], [outline] * 8))
    assert model.tissue.tumour_labels == ("label = 1",)
    assert [model.predict(section(text), mpp=MPP).label for text in texts[:2]] == ["0", "1"]
    eager, image = replace(model, heads=(replace(model.heads[0], threshold=-9),)), section(texts[0])
    assert "scores as label = 1, but shows no tumour" in eager.predict(image, mpp=MPP).reason
    assert eager.predict(image, shapely.box(0, 256, 384, 512), MPP).label == "1"


def rule_of(slides, labels, patients=None, sureness=0.9):
    """Each slide is a dict of shares. A name in capitals lies outside the tumour."""
    contents = [
        Contents(
            np.array([slide.get(name, 0) for name in CLASS_NAMES]),
            np.array([slide.get(name.upper(), 0) for name in CLASS_NAMES]),
            "tumour" in slide,
            "tumour" in slide,
            sureness,
        )
        for slide in slides
    ]
    patients = np.arange(len(slides)) if patients is None else np.array(patients)
    target = Target("kind", "binary", ("a", "b"))
    return fit_rule(synthetic_classifier(), contents, [target], [np.array(labels)], patients)


TUMOUR, MUCOSA = {"tumour": 1}, {"MUCOSA": 1}


def test_rare_mucin_and_stroma_stay_but_rare_fat_does_not():
    odd = {"tumour": 0.7, "mucin": 0.1, "stroma": 0.1, "fat": 0.1}
    rule = rule_of([odd] + [TUMOUR] * 99, np.arange(100) % 2)
    assert (rule.inside, rule.outside) == (("tumour", "stroma", "mucin"), ("tumour", "mucin"))


def test_a_class_of_one_rare_label_stays():
    rule = rule_of([{"tumour": 0.8, "lymphoid": 0.2}] * 5 + [TUMOUR] * 95, [1] * 5 + [0] * 95)
    assert rule.inside == ("tumour", "lymphoid")


def test_whole_sections_teach_the_tissue_around_their_tumours():
    rule = rule_of([{"tumour": 0.5, "STROMA": 0.3, "FAT": 0.2}] * 6, [0, 1] * 3)
    assert rule.inside == rule.outside == ("tumour", "stroma", "fat")


def test_a_few_benign_patients_with_their_own_label_turn_it_off():
    slides = [TUMOUR] * 95 + [MUCOSA] * 5
    assert rule_of(slides, np.arange(100) % 2).needs_tumour
    assert "0% of the patients with kind = a" in rule_of(slides, [1] * 95 + [0] * 5).why_off


def test_patients_with_both_kinds_of_slide_count_by_their_labels():
    slides, patients = [TUMOUR, MUCOSA] * 10, np.arange(20) // 2
    assert rule_of(slides, patients % 2, patients).needs_tumour
    assert not rule_of(slides, [1, 0] * 10, patients).needs_tumour


def test_unsure_tumours_turn_it_off():
    assert "do not look colorectal" in rule_of([TUMOUR] * 6, [0, 1] * 3, sureness=0.6).why_off
