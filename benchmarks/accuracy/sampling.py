"""How often `--quick` gives the full run's call, on real sections and on mosaics of real fields.

A window's values do not depend on how it is read. So each slide is described once, and the rounds
are then replayed on its windows, for many crops, tile sizes and thresholds. Run
``python -m benchmarks.accuracy.sampling WORK``; that folder keeps the slow steps.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import ndimage
from scipy.stats import binomtest

import braffast as bf
from benchmarks import tissue
from benchmarks.accuracy import lab
from benchmarks.accuracy.cohorts import DATA, read
from benchmarks.accuracy.work import kept
from braffast.features.collector import Layout, each_rows
from braffast.features.quick import Squares
from braffast.regions.causes import Cause

# Aperio at 20× and 40×, plain TIFF, Philips and NDPI, in working pixels.
UNITS = [(240, 240), (120, 120), (256, 256), (512, 512), (8, 1024)]
CROPS, MOSAICS, MOSAIC_FIELDS = 10, 6, (52, 26)
# From a slide's full score to a threshold that is put beside it.
MARGINS = (0.02, 0.05, 0.1, 0.2, 0.4)
SIDE = bf.load_recipe("default").window
Slide = tuple[Layout, tuple[np.ndarray, ...]]


def _windows(image: Path | np.ndarray, mpp: float | None = None) -> Slide:
    found = bf.describe_slide(image, mpp=mpp, threads=1)
    return found.layout, tuple(map(np.concatenate, zip(*each_rows(found), strict=True)))


def _mosaic(seed: int) -> Slide:
    """1.5 cm² of GlaS fields. The malignant ones lie scattered, in islands or in one mass."""
    random, (images, malignant) = np.random.default_rng(seed), tissue.fields()
    heights = ndimage.gaussian_filter(random.normal(size=MOSAIC_FIELDS), (0, 1, 5)[seed % 3])
    tumour = heights > np.quantile(heights, random.uniform(0.1, 0.9))
    picks = (random.choice(np.flatnonzero(each), MOSAIC_FIELDS) for each in (malignant, ~malignant))
    chosen = images[np.where(tumour, *picks)].swapaxes(1, 2)
    return _windows(chosen.reshape(*np.multiply(MOSAIC_FIELDS, tissue.FIELD), 3), 1.82)


def _cropped(slide: Slide, random: np.random.Generator) -> Slide:
    """Cut up to a fifth off the top and left, so that the sample falls on other tissue."""
    layout, (positions, values, counts) = slide
    corner = random.integers(np.array(layout.causes.shape) // SIDE // 5)
    inside, (top, left) = (positions >= corner).all(1), corner * SIDE
    rows = positions[inside] - corner, values[inside], counts[inside]
    return replace(layout, causes=layout.causes[top:, left:]), rows


def _rounds(slide: Slide, unit: tuple[int, int]) -> Iterator[Slide]:
    layout, rows = slide
    squares = Squares(layout.causes, SimpleNamespace(unit=unit, sequential=False), SIDE)
    for count in squares.rounds:
        squares.add(causes := np.full_like(layout.causes, Cause.OUTSIDE), 0, count)
        read = bf.load_recipe("default").extraction.descriptor.squares(causes == Cause.USED) > 0
        chosen = tuple(each[read[tuple(rows[0].T)]] for each in rows)
        yield replace(layout, causes=causes, quick=squares.sample(count)), chosen


def _full(model: bf.Model, slide: Slide) -> bf.Prediction:
    tally = model.tally(slide[0])
    tally.add(*slide[1])
    return model.conclude(tally.finish(), slide[0], None)


def _quick(model: bf.Model, rounds: list[Slide]) -> bf.Prediction | None:
    found = (model.predict_if_sure(layout, [rows]) for layout, rows in rounds)
    return next(filter(None, found), None)


def _finder_model(work: Path) -> bf.Model:
    ebhi, random = read("ebhi-true"), np.random.default_rng(0)
    tumours = [lab._fields(ebhi, "diagnosis", each) for each in ("Low-grade IN", "Adenocarcinoma")]
    other = lab._fields(ebhi, "diagnosis", "Normal", "Polyp")
    slides, labels, patients = zip(
        *lab._sections(work / "sampling", 40, tumours, other, random), strict=True
    )
    outlines = work / "sampling" / "outlines"
    return bf.train(bf.Cohort(slides, labels, patients, outline_dir=outlines, mpp=lab.MPP))


def _line(name: str, runs: list[tuple[bf.Prediction | None, str]]) -> str:
    sampled = [(found, label) for found, label in runs if found]
    same = len(runs) - sum(found.label != label for found, label in sampled)
    low, high = binomtest(same, len(runs)).proportion_ci()
    share = np.mean([found.share_read for found, _ in sampled] or [0])
    return (
        f"  {name:16} {same} of {len(runs)} calls the same ({low:.1%} to {high:.1%}); "
        f"{len(sampled)} ended on a sample, of {share:.0%} on average"
    )


def agreement(work: Path) -> None:
    """--quick against the full run, with each model's own threshold and with borderline ones."""
    trainers = {
        "GlaS": lambda: bf.train(read("glas")),
        "TCGA's MSI": lambda: bf.train(read("tcga").only("MSI")),
        "EBHI with a tumour finder": partial(_finder_model, work),
    }
    slides = [
        kept(work, f"windows-{path.stem}", partial(_windows, path))
        for path in sorted(DATA.glob("whole/*.tif"))
    ] + [kept(work, f"windows-{seed}", partial(_mosaic, seed)) for seed in range(MOSAICS)]
    for name, trainer in trainers.items():
        model, random = kept(work, f"sampling-{name}", trainer), np.random.default_rng(1)
        runs: dict[float | None, list] = {margin: [] for margin in (None, *MARGINS)}
        errors = []
        for slide, turn in ((_cropped(each, random), n) for each in slides for n in range(CROPS)):
            # Slides that are too small to sample would only flatter the result.
            if not (rounds := list(_rounds(slide, UNITS[turn % len(UNITS)]))):
                continue
            full, first = _full(model, slide), _full(model, rounds[0])
            runs[None].append((_quick(model, rounds), full.label))
            if full.reason:
                continue
            errors.append((first.score - full.score, first.standard_error))
            for margin in MARGINS:
                threshold = full.score + margin * int(random.choice([-1, 1]))
                head = replace(model.heads[0], threshold=threshold)
                found = _quick(replace(model, heads=(head,)), rounds)
                runs[margin].append((found, head.call(full.scores).label))
        moves, claimed = np.abs([each for each in errors if np.isfinite(each).all()]).T
        print(
            f"{name}: the first round is {np.median(moves):.3f} from the full score (median), and "
            f"within two standard errors of it in {np.mean(moves <= 2 * claimed):.0%}"
        )
        for margin, each in runs.items():
            print(_line(f"{margin} from it" if margin else "own threshold", each), flush=True)


if __name__ == "__main__":
    agreement(Path(sys.argv[1]))
