"""--quick, on synthetic slides of 400 squares."""

import csv
import io
import shutil
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from numpy.testing import assert_array_equal

import braffast as bf
from braffast.batch.options import RunOptions
from braffast.batch.running import described_cohort
from braffast.cli.main import main
from braffast.demo.writer import write_tiff
from braffast.features.quick import QuickSample, Squares
from braffast.regions.causes import Cause
from braffast.slides.view import View
from braffast.training.windows.finder import FoundTumour
from tests.method.synthetic import SMALL_PAPER, mixture, mosaic


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("quick")


@pytest.fixture(scope="module")
def cohort(folder):
    random, labels = np.random.default_rng(0), np.arange(12) % 2
    paths = [folder / f"small{index}.tiff" for index in range(len(labels))]
    for path, label in zip(paths, labels, strict=True):
        write_tiff(path, mixture(0.2 + 0.6 * label, random, cells=16), 2.0, downsamples=(1, 8))
    return bf.Cohort(paths, labels, range(len(labels)))


@pytest.fixture(scope="module")
def model(cohort, folder):
    bf.train(cohort).save(folder / "model")
    return bf.load_model(folder / "model")


@pytest.fixture(scope="module")
def slide(folder):
    image = mixture(0.8, np.random.default_rng(1), cells=56)
    write_tiff(folder / "slide.tiff", image, 2.0, shape=(5120, 5120), downsamples=(1, 8))
    return folder / "slide.tiff"


@pytest.fixture(scope="module")
def full(model, slide):
    return model.predict(slide)


def with_threshold(model, threshold):
    return replace(model, heads=(replace(model.heads[0], threshold=threshold),))


def squares_of(causes, unit=(256, 256), sequential=False):
    return Squares(causes, SimpleNamespace(unit=unit, sequential=sequential), 4)


def test_a_clear_slide_reads_32_tiles_whose_windows_score_as_in_the_full_run(
    model, slide, full, monkeypatch
):
    reads, read = [], View.read
    monkeypatch.setattr(
        View, "read", lambda view, *box: reads.append((view.level, *box)) or read(view, *box)
    )
    found = model.predict(slide, quick=True)
    boxes = np.array([box for level, *box in reads if level == 0])
    assert len(boxes) == 32 and (boxes[:, 2:] == 256).all() and not (boxes % 256).any()
    assert (found.label, found.share_read, found.patches) == (full.label, 0.08, 32 * 64)
    assert (full.standard_error, full.share_read) == (0, 1)
    assert 0 < found.standard_error < 0.1
    assert abs(found.score - full.score) < 3 * found.standard_error
    evidence = found.evidence
    assert found.score == np.average(evidence.scores, weights=evidence.weights)
    whole = dict(zip(map(tuple, full.evidence.boxes), full.evidence.scores, strict=True))
    assert evidence.scores.tolist() == [whole[tuple(box)] for box in evidence.boxes]


def test_windows_of_an_odd_size_score_as_in_the_full_run(cohort, folder):
    model = bf.train(cohort, bf.Recipe().changed(window=3))
    image = mixture(0.8, np.random.default_rng(1), cells=56)
    write_tiff(folder / "large.tiff", image, 2.0, shape=(7680, 7680), downsamples=(1, 8))
    model = with_threshold(model, -5.0)  # never in doubt
    found, full = (model.predict(folder / "large.tiff", quick=quick) for quick in (True, False))
    whole = dict(zip(map(tuple, full.evidence.boxes), full.evidence.scores, strict=True))
    assert found.share_read < 1
    assert found.evidence.scores.tolist() == [whole[tuple(box)] for box in found.evidence.boxes]


def test_it_is_the_same_at_any_thread_count(model, slide):
    one, many = (model.predict(slide, quick=True, threads=threads) for threads in (1, 5))
    assert one == many
    assert_array_equal(one.evidence.scores, many.evidence.scores)


def test_it_reads_more_as_the_threshold_nears_and_at_last_everything(model, slide, full):
    first = model.predict(slide, quick=True)
    just_short = first.score - 3 * first.standard_error - 0.06  # 32 squares need 2 / 32
    found = [
        with_threshold(model, threshold).predict(slide, quick=True)
        for threshold in (full.score - 1, just_short, full.score - 1e-6)
    ]
    assert found[0].share_read < found[1].share_read < found[2].share_read == 1
    assert all(each.positive for each in found)
    assert (found[2].score, found[2].standard_error) == (full.score, 0)


def test_doubt_about_a_later_target_counts(cohort, slide):
    columns = {"kind": ["a", "b", "c", "b"] * 3}
    model = bf.train(bf.Cohort(cohort.slides, cohort.labels, columns=columns, classes="kind"))
    found = model.predict(slide, quick=True)
    assert found.share_read < 1 and found.targets["kind"].label == "b"
    # Outputs 1 to 3 are the classes. Let c score as b does.
    for part in model.scorer.coefficients.T, model.scorer.intercepts:
        part[3] = part[2]
    a, b, _ = model.heads[1].class_thresholds
    heads = model.heads[0], replace(model.heads[1], class_thresholds=(a, b, b))
    model = replace(model, heads=heads)
    assert model.predict(slide, quick=True).share_read == 1


def test_a_slide_near_the_flag_is_read_whole(model, slide, full):
    def with_least(share):
        return replace(model, limits=replace(model.limits, least_patches=share * full.patches))

    assert with_least(0.5).predict(slide, quick=True).share_read == 0.08
    flagged = with_least(1.01).predict(slide, quick=True)
    assert flagged.share_read == 1 and "too little tissue" in flagged.reason


def test_a_slide_that_is_nearly_too_unfamiliar_is_read_whole(cohort, folder):
    model = bf.train(cohort, "texture")  # drawn glands lie inside the network's wider limit
    random = np.random.default_rng(2)
    cells = np.where(random.random((20, 20)) < 0.6, 2, 1)  # glands, which it has never seen
    image = mosaic(cells[:10, :10], 256, random)
    write_tiff(folder / "odd.tiff", image, 2.0, shape=(5120, 5120), downsamples=(1, 8))
    found = model.predict(folder / "odd.tiff", quick=True)
    assert found.share_read == 1 and found.label and 0.34 < found.usable < 0.5


def test_the_papers_method_is_refused(cohort, slide):
    with pytest.raises(bf.BraffastError, match="Leave --quick out"):
        bf.train(cohort, SMALL_PAPER, quick=True)
    with pytest.raises(bf.BraffastError, match="Leave --quick out"):
        bf.train(cohort, SMALL_PAPER).predict(slide, quick=True)


@pytest.mark.parametrize("unit", [(256, 256), (240, 240), (120, 120), (8, 1024), (134.7, 134.7)])
def test_squares_cut_no_window_nor_repeat_and_spread_over_the_region(unit):
    causes = np.full((301, 403), Cause.OUTSIDE, np.int8)
    causes[50:, 100:] = Cause.USED
    causes[50:100, 100:] = Cause.INK
    squares, shown, start = squares_of(causes, unit), np.full_like(causes, Cause.OUTSIDE), 0
    times = np.zeros(causes.shape, int)
    for stop in squares.rounds[:3]:
        blocks, start = squares.add(shown, start, stop), stop
        for top, left, rows, columns in (block.patches for block in blocks):
            assert top % 4 == left % 4 == 0
            times[top : top + rows, left : left + columns] += 1
        assert squares.sample(stop).share == np.sum(shown >= 0) / np.sum(causes >= 0)
    assert times.max() == 1 and times[shown == Cause.USED].all()
    parts = [shown[y : y + 100, x : x + 150] == 0 for y in (100, 200) for x in (100, 250)]
    assert np.ptp([part.mean() for part in parts]) < 0.4 * np.mean(parts)
    assert np.sum(shown == Cause.INK) / np.sum(shown >= 0) == pytest.approx(0.2, abs=0.04)


def test_a_square_costs_one_of_aperios_tiles():
    causes = np.zeros((300, 300), np.int8)
    for block in squares_of(causes, (240, 240)).add(causes.copy(), 0, 128):
        top, left, rows, columns = block.pixels
        assert (top // 240, left // 240) == ((top + rows - 1) // 240, (left + columns - 1) // 240)


def test_small_and_sequential_slides_are_not_sampled():
    assert squares_of(np.zeros((8 * 8, 12 * 8), np.int8)).rounds == [32]
    assert squares_of(np.zeros((8 * 5, 19 * 8), np.int8)).rounds == []
    assert squares_of(np.zeros((800, 800), np.int8), sequential=True).rounds == []


def test_the_standard_error_by_hand():
    # The mean is 2, so the squares' residuals are -2, 0 and 2, and differ by 2 and 2.
    error = QuickSample(0.25, (2, 2)).standard_error(
        np.array([0, 0, 1, 2]), np.array([1.0, 1, 2, 3]), np.array([1.0, 1, 2, 2])
    )
    assert error == pytest.approx(np.sqrt(0.75 * 3 * 4 / 2) / 6)


@pytest.mark.parametrize("grain", [1, 3, 20])
def test_the_standard_error_covers_the_true_error(grain):
    causes, random = np.zeros((240, 240), np.int8), np.random.default_rng(0)
    squares, shown = squares_of(causes), np.full_like(causes, Cause.OUTSIDE)
    squares.add(shown, 0, 64)
    read, sample = shown[::4, ::4] == 0, squares.sample(64)
    numbers, ratios = sample.squares_of(np.argwhere(read)), []
    for _ in range(300):
        scores = random.normal(size=(60 // grain,) * 2).repeat(grain, 0).repeat(grain, 1)
        error = sample.standard_error(numbers, scores[read], np.ones(len(numbers)))
        ratios.append((scores[read].mean() - scores.mean()) / error)
    assert (0.85 if grain < 20 else 0.3) < np.std(ratios) < 1.15


def rows_of(capsys, *arguments):
    assert main([str(each) for each in arguments]) == 0
    return list(csv.DictReader(io.StringIO(capsys.readouterr().out)))


def test_the_store_keeps_a_sample_apart_from_the_whole(model, slide, full, folder, capsys):
    store = "--store", folder / "store"
    (part,), (whole,) = (
        rows_of(capsys, "describe", slide, *store, *quick) for quick in (["--quick"], [])
    )
    assert part["patches"] == whole["patches"] == "25600"
    sizes = [(store[1] / row["entry"]).stat().st_size for row in (part, whole)]
    assert sizes[0] < 0.4 * sizes[1]
    (row,) = rows_of(capsys, "predict", folder / "model", slide, "--quick", *store)
    assert (row["label"], row["patches"]) == (full.label, str(128 * 64))
    assert 0 < float(row["standard_error"]) < 0.05
    with_threshold(model, full.score).save(folder / "borderline")
    (row,) = rows_of(capsys, "predict", folder / "borderline", slide, "--quick", *store)
    assert (row["patches"], float(row["standard_error"])) == ("25600", 0)
    assert len(list(store[1].glob("*.descriptors"))) == 2


def test_a_patients_slides_are_read_whole_if_they_disagree(model, slide, folder, capsys):
    image = mixture(0.2, np.random.default_rng(3), cells=56)
    write_tiff(folder / "other.tiff", image, 2.0, shape=(5120, 5120), downsamples=(1, 8))
    shutil.copy(slide, folder / "alone.tiff")
    (folder / "slides.csv").write_text("slide,patient\nslide.tiff,A\nother.tiff,A\nalone.tiff,B\n")
    mixed, alone = rows_of(
        capsys, "predict", folder / "model", folder / "slides.csv", "--quick", "--by-patient"
    )
    assert float(mixed["standard_error"]) == 0 < float(alone["standard_error"])


@pytest.fixture(scope="module")
def large_cohort(folder):
    """Slides of 100 squares, each with an outline around it all."""
    random, labels = np.random.default_rng(4), np.arange(10) % 2
    paths = [folder / f"large{index}.tiff" for index in range(len(labels))]
    for path, label in zip(paths, labels, strict=True):
        image = mixture(0.2 + 0.6 * label, random, cells=24)
        write_tiff(path, image, 2.0, shape=(2560, 2560), downsamples=(1, 8))
        path.with_suffix(".geojson").write_text(shapely.to_geojson(shapely.box(0, 0, 2560, 2560)))
    return partial(bf.Cohort, paths, labels, range(len(labels)))


def test_evaluate_reads_a_fixed_sample_and_says_so(large_cohort, folder):
    result = bf.evaluate(
        large_cohort(whole_tissue=True), folds=5, quick=True, output=folder / "out"
    )
    assert (result.auc, result.metrics["share_read"]) == (1, pytest.approx(0.32))
    assert "32% of a region" in (folder / "out" / "report.html").read_text()


def test_the_tumour_finder_learns_from_whole_slides(large_cohort):
    recipe = bf.load_recipe("default").changed(finder_slides=3)
    with described_cohort(large_cohort(), recipe, RunOptions(quick=True)) as described:
        shares = [
            (slide.layout.share, tissue.layout.share if tissue else 0)
            for slide, tissue in zip(described.slides, described.tissues, strict=True)
        ]
    assert sorted(shares) == [(0.32, 0)] * 7 + [(1, 1)] * 3


def test_found_tumour_is_counted_for_the_whole_slide(large_cohort):
    class Everywhere:
        def found_on(self, slide, rule):
            return slide.extraction.descriptor.squares(slide.layout.kept) > 0

    cohort = large_cohort(whole_tissue=True).subset([0, 1])
    with described_cohort(cohort, bf.Recipe(), RunOptions(quick=True)) as described:
        slide = described.slides[0]
        assert slide.layout.share < 0.5
        assert FoundTumour(slide, Everywhere(), None).count == pytest.approx(slide.count, rel=0.05)


def test_the_page_says_that_it_shows_a_sample(model, slide, folder, capsys):
    rows_of(capsys, "predict", folder / "model", slide, "--quick", "--pages", folder / "pages")
    (page,) = (folder / "pages").glob("slide*.html")
    assert "Only a sample was read" in page.read_text()
