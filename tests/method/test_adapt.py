"""Adapting, between two synthetic labs whose tissue differs by more than their classes do."""

import numpy as np
import pytest
import shapely
from PIL import Image

import braffast as bf
from braffast.cli.main import run
from braffast.files import csv_line
from tests.command.tools import FIXTURES
from tests.method import test_finder
from tests.method.synthetic import SMALL_PAPER, mosaic

TARGETS = {"classes": "kind", "number": "share", "outcome": "months,died"}


def write_lab(folder, name, count, offset):
    """Positives have more solid tumour among their stroma, and so do all at a higher `offset`."""
    random = np.random.default_rng(list(name.encode()))
    rows = [["slide", "patient", "label", "kind", "share", "months", "died", "mpp"]]
    for index in range(count):
        label, kind = index % 2, index // 2 % 3
        share = 0.1 + offset + 0.3 * label
        cells = np.where(random.random((8, 8)) < share, 1, 0)
        cells[: 2 * kind, :6] = 2
        Image.fromarray(mosaic(cells, 32, random)).save(folder / f"{name}{index}.png")
        months = round(60 - 40 * label + random.normal(0, 5), 1)
        value = round(0.3 * label + random.normal(0, 0.02), 3)
        rows.append(
            [f"{name}{index}.png", f"{name}{index}", label, "xyz"[kind], value, months, 1, 1.82]
        )
    (table := folder / f"{name}.csv").write_text("".join(map(csv_line, rows)))
    return table


@pytest.fixture(scope="module")
def labs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labs")
    sizes = {"first": (24, 0), "second": (18, 0.4), "later": (12, 0.4)}
    tables = {name: write_lab(folder, name, *each) for name, each in sizes.items()}
    return tables | {"store": folder / "store"}


def read(labs, name, **targets):
    return bf.read_cohort(labs[name], "label", **targets)


def calls(model, labs):
    return [model.predict(slide, mpp=1.82) for slide in read(labs, "later").slides]


def accuracy(found):
    return np.mean([each.label == str(index % 2) for index, each in enumerate(found)])


@pytest.fixture(scope="module")
def model(labs):
    return bf.train(read(labs, "first", **TARGETS), store=labs["store"])


@pytest.fixture(scope="module")
def adapted(model, labs):
    return bf.adapt(model, read(labs, "second", **TARGETS), store=labs["store"])


def test_every_kind_of_target_moves_to_the_new_lab(model, adapted, labs):
    before, after = calls(model, labs), calls(adapted, labs)
    assert accuracy(before) < 0.7 < 0.9 < accuracy(after)
    assert np.mean([each.probability for each in after]) == pytest.approx(0.5, abs=0.1)
    truth = np.arange(12) % 2
    errors = [
        np.abs([each.targets["share"].value for each in found] - 0.3 * truth).mean()
        for found in (before, after)
    ]
    assert errors[1] < min(0.08, errors[0] / 2)
    risks = [list(each.targets.values())[-1].label == "high risk" for each in after]
    assert np.mean(risks == truth) > 0.8


@pytest.mark.parametrize(("recipe", "most_wrong"), [("texture", 0), ("default", 1)])
def test_several_classes_stay_apart_in_the_new_lab(labs, recipe, most_wrong):
    """The kinds differ by 12 drawn patches of 64, which texture counts more exactly."""
    model = bf.train(read(labs, "first", **TARGETS), recipe, store=labs["store"])
    adapted = bf.adapt(model, read(labs, "second", **TARGETS), store=labs["store"])
    found = np.array([each.targets["kind"].label for each in calls(adapted, labs)])
    assert np.count_nonzero(found != [*"xxyyzzxxyyzz"]) <= most_wrong


def test_patients_count_as_checked_only_if_the_first_labs_are_known(model, adapted, labs, tmp_path):
    def checked(found):
        return bf.evaluate(read(labs, "later"), model=found).metrics["patients_checked"]

    model.save(tmp_path / "first")
    adapted.save(tmp_path / "second")
    assert checked(tmp_path / "second")
    (tmp_path / "first.private").replace(tmp_path / "second.private")
    assert not checked(tmp_path / "second")
    assert not checked(bf.adapt(tmp_path / "first", read(labs, "second"), store=labs["store"]))


def test_targets_that_the_cohort_lacks_stay(model, labs):
    new = bf.adapt(model, read(labs, "second"), store=labs["store"])
    slide = read(labs, "first").slides[0]
    was, now = (each.predict(slide, mpp=1.82) for each in (model, new))
    assert now.score != was.score
    assert [each.scores for each in now.others] == [each.scores for each in was.others]


def test_the_figures_are_of_held_out_patients(model, labs):
    """With labels that mean nothing, a fit to the same slides would look perfect."""
    cohort = read(labs, "second")
    noise = bf.Cohort(cohort.slides, np.arange(18) // 6 == 1, cohort.patients, mpp=1.82)
    record = bf.adapt(model, noise, store=labs["store"]).origin.adaptations[0]
    auc = record["figures"][0]
    scores = [model.predict(slide, mpp=1.82).score for slide in cohort.slides]
    assert auc["before"][0] == pytest.approx(bf.stats.auc(noise.labels, scores))
    assert auc["after"][0] < 0.7
    assert record["too_few"]
    assert any("needs at least 8" in note and "has 6" in note for note in record["notes"])
    assert any("do not show that it beats chance" in note for note in record["notes"])


def test_the_command_records_it_and_evaluate_refuses_those_slides(model, labs, tmp_path, capsys):
    old, new, table = str(tmp_path / "old"), str(tmp_path / "new"), str(labs["second"])
    model.save(old)
    assert run(["adapt", old, table, "-o", old]) == 1
    assert run(["adapt", old, table, "-o", new, "--store", str(labs["store"])]) == 0
    said = capsys.readouterr().out
    assert "18 slides of 18 patients" in said
    assert "too few" not in said.lower()
    assert run(["info", new]) == 0
    [line] = [line.strip() for line in said.splitlines() if "balanced accuracy" in line]
    assert line in capsys.readouterr().out
    for name in ("first", "second"):
        cohort = read(labs, name)
        with pytest.raises(bf.BraffastError, match="trained on these patients"):
            bf.evaluate(cohort, model=new)
        renamed = bf.Cohort(cohort.slides, cohort.labels, range(len(cohort)), mpp=1.82)
        with pytest.raises(bf.BraffastError, match="trained on these slides"):
            bf.adapt(new, renamed)


def test_a_threshold_for_a_sensitivity_is_never_lost(model, labs):
    cohort, store = read(labs, "second"), labs["store"]
    keen = bf.adapt(model, cohort, sensitivity=0.99, store=store)
    assert all(each.positive for each in calls(keen, labs)[1::2])
    assert keen.threshold != 0
    with pytest.raises(bf.BraffastError, match="Give --sensitivity"):
        bf.adapt(keen, read(labs, "later"))


def test_the_flag_learns_the_new_lab_and_no_more(model, labs):
    cohort = read(labs, "second")
    # Its scanner makes everything look far smaller.
    scaled = bf.Cohort(cohort.slides, cohort.labels, cohort.patients, mpp=1.0)
    new, later = bf.adapt(model, scaled), read(labs, "later").slides
    flagged = [np.mean([bool(m.predict(s, mpp=1.0).reason) for s in later]) for m in (model, new)]
    assert flagged[0] > 0.7 > 0.2 > flagged[1]
    noise = np.random.default_rng(0).integers(0, 200, (256, 256, 3), np.uint8) // np.uint8(
        [1, 2, 1]
    )
    assert new.predict(noise, mpp=2.0).reason


def test_paper_keeps_its_ranking_and_gets_a_new_threshold(labs):
    old = bf.train(read(labs, "first"), SMALL_PAPER, store=labs["store"])
    cohort = read(labs, "second")
    new = bf.adapt(old, cohort, store=labs["store"])
    was, now = (np.array([m.predict(s, mpp=1.82).score for s in cohort.slides]) for m in (old, new))
    assert now == pytest.approx(was - was.mean())
    assert "ranks slides as before" in new.origin.adaptations[0]["notes"][-1]


def test_cohorts_that_cannot_serve_are_refused(model, labs):
    with pytest.raises(bf.BraffastError, match="each class needs at least 3"):
        bf.adapt(model, read(labs, "second").subset(range(5)))
    with pytest.raises(bf.BraffastError, match="predicts 'share', but the cohort gives 'months'"):
        bf.adapt(model, bf.read_cohort(labs["second"], number="months"))


def test_the_finder_goes_on_working(tmp_path):
    (first := tmp_path / "a").mkdir()
    old = bf.train(test_finder.write(first, 8, outlined=8))
    new = bf.adapt(old, test_finder.write(tmp_path, 6, outlined=0, seed=1))
    image, _ = test_finder.section(1, np.random.default_rng(9))
    found = new.predict(image, mpp=2.0)
    assert (found.label, new.finder) == ("1", old.finder)
    assert found.lost["not tumour"] > 0.6


def test_a_model_of_version_1_gets_a_new_threshold(labs, tmp_path):
    old, cohort = bf.load_model(FIXTURES / "default.model"), read(labs, "later")
    bf.adapt(old, cohort).save(tmp_path / "new")
    new = bf.load_model(tmp_path / "new")
    was, now = (np.array([m.predict(s, mpp=1.82).score for s in cohort.slides]) for m in (old, new))
    assert now == pytest.approx(was - was.mean())
    assert "ranks and flags slides as before" in new.origin.adaptations[0]["notes"][-1]


def test_outlines_from_the_new_lab_replace_a_finder_that_fails_there(tmp_path):
    """Here the outlines are of what the first lab left outside."""
    (first := tmp_path / "a").mkdir()
    old, cohort = bf.train(test_finder.write(first, 6, 6)), test_finder.write(tmp_path, 6, 6, 1)
    for file in cohort.outlines:
        outside = shapely.box(0, 0, 768, 768) - shapely.from_geojson(file.read_text())
        file.write_text(shapely.to_geojson(outside))
    new, (image, square) = bf.adapt(old, cohort), test_finder.section(0, np.random.default_rng(9))
    assert (new.find_tumour(image, 2.0) & square).area < 0.4 * square.area
    assert "learnt anew" in new.origin.adaptations[0]["notes"][-1]
