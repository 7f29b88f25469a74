"""Python, the command, pushed tiles and `evaluate --model` choose the same region."""

import numpy as np
import pytest
import shapely

import braffast as bf
from braffast.demo.writer import write_tiff
from tests.command.tools import braffast, write_outline
from tests.method.synthetic import mixture, mosaic

BOXES = {"Tumor": (0, 0, 128, 256), "Edge": (256, 0, 384, 256)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Slides whose left third tells the label, and whose right third tells the opposite."""
    folder, random = tmp_path_factory.mktemp("regions"), np.random.default_rng(0)
    for name, numbers in (("train", range(8)), ("test", range(8, 12))):
        for number in numbers:
            shares = (0.1, 0.5, 0.9)[:: 1 - 2 * (number % 2)]
            image = np.hstack([mixture(share, random, 8)[:, :128] for share in shares])
            write_tiff(folder / f"s{number}.tiff", image, 2.0, downsamples=(1, 4))
            write_outline(folder / f"s{number}.geojson", **BOXES)
        rows = [f"s{number}.tiff,p{number},{number % 2}" for number in numbers]
        (folder / f"{name}.csv").write_text("\n".join(["slide,patient,label", *rows]))
    for name, whole in (("outlined", False), ("whole", True)):
        bf.train(bf.read_cohort(folder / "train.csv", whole_tissue=whole)).save(folder / name)
    return folder


@pytest.mark.parametrize(
    ("trained", "classes", "region"),
    [
        ("outlined", None, "Tumor"),
        ("outlined", "Edge", "Edge"),
        ("whole", None, None),
        ("whole", "Edge", "Edge"),
    ],
)
def test_every_way_in_scores_the_same_region(folder, trained, classes, region):
    model, path = bf.load_model(folder / trained), folder / "s8.tiff"
    outline = region and shapely.box(*BOXES[region])
    wanted = model.predict(path, outline)
    assert wanted.patches == (32 if region else 96)
    assert model.predict(path, outline_classes=classes) == wanted

    row = braffast(
        "predict", folder / trained, path, *["--outline-class", "Edge"] * bool(classes)
    ).rows[0]
    assert float(row["score"]) == pytest.approx(wanted.score, abs=1e-3)

    cohort = bf.read_cohort(folder / "test.csv")
    assert bf.evaluate(cohort, model=model, outline_classes=classes).scores[0] == wanted.score

    with bf.open_slide(path) as slide:
        pixels = slide.read(2.0)
    file = region and path.with_suffix(".geojson")
    run = bf.Run([pixels.shape[:2]], 2.0, pixels, file, model=model, outline_classes=classes)
    run.push(pixels, 0, 0)
    assert run.finish() == wanted


@pytest.mark.parametrize("trained", ["outlined", "whole"])
def test_a_class_that_no_outline_has_is_an_error_everywhere(folder, trained):
    model, path = bf.load_model(folder / trained), folder / "s8.tiff"
    with pytest.raises(bf.BraffastError, match="Nonsense"):
        model.predict(path, outline_classes="Nonsense")
    assert (
        "Nonsense"
        in braffast("predict", folder / trained, path, "--outline-class", "Nonsense").error
    )
    with pytest.raises(bf.BraffastError, match="Nonsense"):
        bf.evaluate(bf.read_cohort(folder / "test.csv"), model=model, outline_classes="Nonsense")
    image = mosaic([[0, 1]], 128, np.random.default_rng(0))
    with pytest.raises(bf.BraffastError, match="outline"):
        bf.Run([image.shape[:2]], 2.0, image, model=model, outline_classes="Nonsense")
