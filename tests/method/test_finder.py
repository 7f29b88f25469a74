"""The tumour finder, on synthetic sections: stroma around solid (0) or glandular (1) tumour."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from PIL import Image, ImageDraw

import braffast as bf
from braffast.batch.running import stored_slide
from braffast.cli.main import run
from braffast.model.windows.finder import neighbourhoods
from braffast.regions.choice import SlideSource
from tests.method.synthetic import SMALL_PAPER, mosaic

MPP, CELL, CELLS = 2.0, 64, 12


def section(label, random, cells=6):
    """An image, and the square of tumour in it, which need not lie on the windows' grid."""
    top, left = random.integers(0, CELLS - cells + 1, 2)
    kinds = np.zeros((CELLS, CELLS), int)
    kinds[top : top + cells, left : left + cells] = 1 + label
    box = np.array([left, top, left + cells, top + cells]) * CELL
    return mosaic(kinds, CELL, random), shapely.box(*box)


def write(folder, count, outlined, seed=0, cells=6):
    random, slides = np.random.default_rng(seed), [folder / f"s{i}.png" for i in range(count)]
    for index, slide in enumerate(slides):
        image, outline = section(index % 2, random, cells)
        Image.fromarray(image).save(slide, compress_level=0)
        if index < outlined:
            slide.with_suffix(".geojson").write_text(shapely.to_geojson(outline))
    return bf.Cohort(slides, np.arange(count) % 2, [f"{seed}-{i}" for i in range(count)], mpp=MPP)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write(tmp_path_factory.mktemp("sections"), 16, outlined=8)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def model(cohort, store):
    return bf.train(cohort, store=store)


def test_neighbourhoods_are_weighted_means():
    random = np.random.default_rng(0)
    values, weights = random.normal(size=(9, 5)), random.integers(1, 17, (9, 5))
    expected = [
        np.average(values[rows, columns], weights=weights[rows, columns])
        for rows, columns in (np.s_[6:7, 1:2], np.s_[5:8, 0:3], np.s_[3:9, 0:5])
    ]
    assert neighbourhoods(values, weights)[6, 1] == pytest.approx(expected)


def test_neighbours_outvote_a_doubtful_window_but_not_a_sure_one(model):
    finder = replace(model.finder, context=(1.0, 0.0, 0.0, 0.0), least_peak=0.0)
    logits = np.tile(np.repeat([6.0, -6.0], 5), (7, 1))
    expected = logits > 0
    logits[1, 1], logits[1, 8], logits[5, 8], expected[5, 8] = -2, 2, 5, True
    assert np.array_equal(finder.chances(logits, np.full(logits.shape, 16)) > 0, expected)


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("whole_tissue", [False, True])
def test_a_quarter_of_tumour_is_found_and_not_diluted(model, label, whole_tissue):
    image, outline = section(label, np.random.default_rng(50 + label))
    found, drawn = (
        model.predict(image, mpp=MPP, whole_tissue=whole_tissue),
        model.predict(image, outline, MPP),
    )
    assert found.label == drawn.label == str(label)
    assert found.score == pytest.approx(drawn.score, abs=0.3)
    evidence = found.evidence
    assert found.score == np.average(evidence.scores, weights=evidence.weights)
    assert np.array_equal(evidence.weights == 0, evidence.left_out != "")
    assert found.lost["not tumour"] == pytest.approx(0.75, abs=0.15)
    assert "not tumour" not in drawn.lost


def test_the_outline_is_in_full_resolution_pixels(model):
    image = mosaic(np.pad(np.ones((2, 3), int), ((1, 2), (3, 0))), 128, np.random.default_rng(1))
    found = model.find_tumour(image.repeat(2, 0).repeat(2, 1), MPP / 2)
    assert found.equals(shapely.box(768, 256, 1536, 768))


def test_a_slide_with_no_tumour_gets_no_label(model):
    stroma = mosaic(np.zeros((CELLS, CELLS)), CELL, np.random.default_rng(2))
    found = model.predict(stroma, mpp=MPP)
    assert (found.label, found.lost) == ("", {"not tumour": 1})
    assert np.isnan(found.score)
    assert found.reason.startswith("no tumour was found")
    with pytest.raises(bf.BraffastError, match="no tumour was found"):
        model.find_tumour(stroma, MPP)


def test_a_wholly_unfamiliar_slide_gets_no_outline(model):
    strict = replace(model, limits=replace(model.limits, distance=0.0))
    with pytest.raises(bf.BraffastError, match="100% unfamiliar"):
        strict.find_tumour(section(1, np.random.default_rng(4))[0], MPP)


def test_blur_away_from_a_small_tumour_does_not_flag_it(model):
    from scipy.ndimage import gaussian_filter

    kinds = np.zeros((8, 8), int)
    kinds[:3, :3] = 1
    image = mosaic(kinds, 128, np.random.default_rng(3))
    image[-384:] = gaussian_filter(image[-384:], (5, 5, 0))
    found = model.predict(image, mpp=MPP)
    assert found.lost["blur"] > 2 * found.usable
    assert found.label == "0"


def test_every_route_gives_the_same_score(model, cohort, store, tmp_path):
    slide = cohort.slides[-1]
    streamed, image = model.predict(slide, mpp=MPP), np.asarray(Image.open(slide))
    pushed = bf.Run([image.shape[:2]], MPP, overview=image, model=model)
    pushed.push(image[300:], 300, 0)
    pushed.push(image[:300], 0, 0)
    model.save(tmp_path / "m")
    for other in (
        pushed.finish(),
        model.predict_stored(stored_slide(SlideSource(slide, mpp=MPP), model.recipe, store, 1)),
        model.predict_stored(bf.describe_slide(slide, mpp=MPP)),
        bf.load_model(tmp_path / "m").predict(slide, mpp=MPP, threads=1),
    ):
        assert (other.score, other.lost) == (streamed.score, streamed.lost)


def test_only_so_many_slides_are_described_twice(tmp_path):
    recipe = bf.Recipe().changed(finder_slides=4)
    model = bf.train(write(tmp_path, 8, outlined=8), recipe, store=tmp_path / "store")
    assert (model.finder.slides, len(list((tmp_path / "store").glob("*.descriptors")))) == (4, 12)


def test_outlines_around_all_the_tissue_give_no_finder_and_no_diluted_call(tmp_path, capsys):
    cohort = write(tmp_path, 8, outlined=8, cells=CELLS)
    table = tmp_path / "cohort.csv"
    table.write_text("slide,label\n" + "".join(f"s{i}.png,{i % 2}\n" for i in range(8)))
    assert run(["train", str(table), "--mpp", "2", "-o", str(tmp_path / "m")]) == 0
    assert "No tumour finder" in capsys.readouterr().err
    model, image = bf.load_model(tmp_path / "m"), section(1, np.random.default_rng(4))[0]
    found = model.predict(image, mpp=MPP, whole_tissue=True)
    assert found.label == ""
    assert "no tumour finder" in found.reason
    with pytest.raises(bf.BraffastError, match="has no outline"):
        model.predict(image, mpp=MPP)
    with pytest.raises(bf.BraffastError, match="no tumour finder"):
        model.find_tumour(image, MPP)
    cohort.slides[0].with_suffix(".geojson").unlink()
    with pytest.raises(bf.BraffastError, match=r"Only 7 of 8 .* 10% or more .* --whole-tissue"):
        bf.train(bf.read_cohort(table, mpp=MPP))


def test_too_few_outlines_are_refused_before_any_slide_is_read(cohort, tmp_path):
    with pytest.raises(bf.BraffastError, match=r"Only 2 of 10 .* at least 3 patients"):
        bf.train(cohort.subset(range(6, 16)), store=tmp_path / "store")
    with pytest.raises(bf.BraffastError, match="Only 2 of 10"):
        bf.evaluate(cohort.subset(range(6, 16)), folds=3, store=tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_a_fold_with_no_outline_is_not_trained_on_whole_tissue(cohort, store):
    columns = {"site": ["outlined"] * 8 + ["bare"] * 8}
    sites = bf.Cohort(cohort.slides, cohort.labels, cohort.patients, mpp=MPP, columns=columns)
    with pytest.raises(bf.BraffastError, match="Only 0 of 8 training slides"):
        bf.evaluate(sites, hold_out="site", store=store)


def test_paper_says_that_it_has_no_finder(cohort):
    with pytest.raises(bf.BraffastError, match="has no tumour finder"):
        bf.train(cohort, SMALL_PAPER)


def test_pen_rings_on_some_slides_teach_the_finder(tmp_path):
    random, mpp = np.random.default_rng(5), 8.0  # coarse, so that a small image holds a ring
    slides = [tmp_path / f"s{index}.png" for index in range(10)]
    rows, columns = np.indices((32, 32))
    disc = np.hypot(rows - 15.5, columns - 15.5) < 9
    for index, slide in enumerate(slides):
        image = Image.fromarray(mosaic(disc * (1 + index % 2), 32, random))
        if index < 4:  # with rings of one shape, they would pass for copies of one slide
            ring = (176 - 40 * index, 176, 848, 848 + 130 * (index % 2))
            ImageDraw.Draw(image).ellipse(ring, outline=(20, 110, 60), width=48)
        image.save(slide, compress_level=0)
    cohort = bf.Cohort(slides, np.arange(10) % 2, mpp=mpp, pen=True)
    recipe = bf.Recipe().changed(mpp=mpp)
    model = bf.train(cohort, recipe, store=tmp_path / "store")
    assert model.finder.slides == 4
    ringed, bare = (model.predict(slides[index], mpp=mpp) for index in (1, 7))
    assert (ringed.label, bare.label) == ("1", "1")
    assert "not tumour" in bare.lost.keys() - ringed.lost.keys()
    with pytest.raises(bf.BraffastError, match="no pen ring"):
        model.predict(slides[7], mpp=mpp, pen=True)
    unseen = [tmp_path / f"new{index}.png" for index in (1, 2)]
    for kind, slide in enumerate(unseen, 1):
        Image.fromarray(mosaic(disc * kind, 32, random)).save(slide, compress_level=0)
    with pytest.raises(bf.BraffastError, match=r"new1.png.*no pen ring"):
        bf.evaluate(
            bf.Cohort(unseen, [0, 1], mpp=mpp, pen=True), model=model, one_slide_per_patient=True
        )
    model.save(tmp_path / "m")
    command = ["predict", tmp_path / "m", slides[7], "--mpp", mpp, "-o", tmp_path / "scores.csv"]
    # The finder's row must not pass for that of a ring.
    assert [run([*map(str, command), *option]) for option in ([], ["--pen"])] == [0, 1]
    with pytest.raises(bf.BraffastError, match="No slide has a pen ring"):
        bf.train(cohort.subset(range(4, 10)), recipe)


def test_evaluate_fits_a_finder_in_each_fold(cohort, store, tmp_path):
    found = bf.evaluate(cohort, folds=3, store=store, output=tmp_path)
    dice = []
    for row in range(8):
        fold = found.held_out.models[found.folds[row]]
        assert fold.finder.slides == 8 - found.folds[:8].count(found.folds[row])
        drawn = shapely.from_geojson(cohort.outlines[row].read_text())
        seen = fold.find_tumour(cohort.slides[row], MPP)
        dice.append(2 * (drawn & seen).area / (drawn.area + seen.area))
    assert found.metrics["finder"]["value"] == pytest.approx(np.mean(dice), abs=0.01)
    assert np.mean(dice) > 0.7
    assert "mean Dice of" in (tmp_path / "report.html").read_text()
    assert "outline on 8 slides, and elsewhere the tumour" in found.metrics["region"]


def test_a_fixed_model_scores_a_cohort_as_predict_does(model, tmp_path):
    new = write(tmp_path, 6, outlined=2, seed=1)
    found = bf.evaluate(new, model=model)
    assert found.scores.tolist() == [model.predict(slide, mpp=MPP).score for slide in new.slides]
    assert found.metrics["finder"]["slides"] == 2
