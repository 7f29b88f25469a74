"""Sections built from real fields, and the real sections of data/whole."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely

import braffast as bf
from benchmarks.accuracy import changes
from benchmarks.accuracy.auc import cross_validated, estimates, ours, show
from benchmarks.accuracy.cohorts import DATA, SEEDS, WORKING_MPP, Fields, described, fields, mosaic
from benchmarks.accuracy.robustness import answer, fold_models
from benchmarks.accuracy.work import kept
from tests.artefacts import KINDS, paint

_TILE, _ACROSS, _MARGIN = 128, 8, 128
_SECTIONS_PER_FOLD = 6


def _crop(image: np.ndarray, random: np.random.Generator, side: int = _TILE) -> np.ndarray:
    top, left = random.integers(np.subtract(image.shape[:2], side - 1))
    return np.rot90(image[top : top + side, left : left + side], random.integers(4))


def _held_out_sections(
    cohort: Fields, random: np.random.Generator
) -> Iterator[tuple[bf.Model, list[np.ndarray]]]:
    """For each section, a model that has not seen its patients, and its fields, of one class."""
    for test, model in fold_models(cohort):
        for number in range(_SECTIONS_PER_FOLD):
            pool = test[cohort.labels[test] == number % 2]
            # Few fields, so that some sections lie near the threshold.
            yield model, random.choice(pool, 4).tolist()


def artefacts(work: Path) -> None:
    """Paint 5 to 20% of each section, inside an outline that is 5% too wide."""
    for name in ("glas", "ebhi"):
        cohort, random, found = fields(name, work), np.random.default_rng(0), defaultdict(list)
        side = _TILE * _ACROSS
        outline = shapely.box(*[_MARGIN] * 2, *[_MARGIN + side] * 2)
        wide = outline.buffer(side * 0.025, join_style="mitre")
        for model, chosen in _held_out_sections(cohort, random):
            tiles = [_crop(cohort.images[i], random) for i in random.choice(chosen, _ACROSS**2)]
            section = mosaic(tiles, _ACROSS)
            clean = answer(model, _on_glass(section), outline=outline)
            for kind in KINDS if clean.label else ():
                for share in (0.05, 0.2):
                    painted = _on_glass(paint(section, kind, share, random)[0])
                    for region in (wide, None):
                        each = answer(model, painted, outline=region)
                        moved = abs(each.probability - clean.probability)
                        found[kind].append(
                            (each.label not in ("", clean.label), bool(each.label), moved)
                        )
        print(f"{name}: sections, flipped with a label, keeping a label, mean move in probability")
        for kind, rows in found.items():
            print(
                "  {:4} {:6.1%} {:6.1%} {:6.3f} ".format(len(rows), *np.nanmean(rows, axis=0)), kind
            )


def _on_glass(section: np.ndarray) -> np.ndarray:
    return np.pad(section, [(_MARGIN, _MARGIN)] * 2 + [(0, 0)], constant_values=243)


def wrong_resolution(work: Path) -> None:
    """State sections' resolution wrongly by a factor of 2, either way."""
    for name in ("glas", "ebhi-true"):
        cohort, random, found = fields(name, work), np.random.default_rng(0), defaultdict(list)
        for model, chosen in _held_out_sections(cohort, random):
            scans = []
            for path, mpp in (cohort.files[index] for index in chosen):
                with bf.open_slide(path, mpp) as slide:
                    scans.append(changes.resize(mpp / (WORKING_MPP / 2), slide.read(mpp)))
            tiles = [_crop(scans[i], random, 2 * _TILE) for i in random.integers(4, size=36)]
            section, true = mosaic(tiles, 6), WORKING_MPP / 2
            clean = answer(model, section, true)
            for title, stated in (("right", true), ("half", true / 2), ("double", true * 2)):
                each = answer(model, section, stated)
                flipped = each.positive != clean.positive
                found[title].append((not each.label, flipped, flipped and bool(each.label)))
        print(f"{name}, {len(found['right'])} sections: flagged, flipped, flipped with a label")
        for title, rows in found.items():
            print(
                "  {:6.1%} {:6.1%} {:6.1%} ".format(*np.mean(rows, axis=0)), title, "µm/px stated"
            )


def _diluted(work: Path) -> tuple[Fields, Fields]:
    """A section for each EBHI patient with neoplasia or cancer: alone, and amid benign fields."""
    cohort, random = fields("ebhi", work), np.random.default_rng(0)
    table = bf.read_cohort(DATA / "ebhi/cohort.csv", positive="adenocarcinoma")
    diagnosis = dict(zip(table.slides, table.column("diagnosis"), strict=True))
    benign = np.array([diagnosis[path] in ("Normal", "Polyp") for path, _ in cohort.files])
    first = np.zeros(len(benign), bool)
    first[np.flatnonzero(~benign)[np.unique(cohort.patients[~benign], return_index=True)[1]]] = True
    alone, amid = cohort.subset(first), cohort.subset(first)
    alone.slides, amid.slides = [], []
    for patient, label in zip(alone.patients, alone.labels, strict=True):
        own = np.flatnonzero((cohort.patients == patient) & (cohort.labels == label) & ~benign)
        telling = round(random.uniform(0.1, 0.5) * _ACROSS**2)
        rest = random.choice(random.choice(np.flatnonzero(benign), 6), _ACROSS**2 - telling)
        tiles = [_crop(cohort.images[i], random) for i in (*random.choice(own, telling), *rest)]
        alone.slides.append(described(mosaic(tiles[:telling], _ACROSS), WORKING_MPP))
        amid.slides.append(described(mosaic(tiles, _ACROSS), WORKING_MPP))
    return alone, amid


def dilution(work: Path) -> None:
    """Cancer against neoplasia, where only 10 to 50% of each section is either."""
    both = kept(work, "diluted" + "-tuning" * (work / "tuning").exists(), lambda: _diluted(work))
    print(f"{len(both[0].slides)} sections")
    for title, cohort in zip(("the telling part alone", "the whole section"), both, strict=True):
        runs = [cross_validated(ours, cohort, seed) for seed in SEEDS]
        show(title, [list(estimates(cohort, scores, True)) for scores in runs])


def whole(work: Path) -> None:
    """Score the real sections, and write their maps to the working folder."""
    for name in ("glas", "ebhi-true"):
        model = fields(name, work).fit()
        print(f"{name}'s model")
        for path in sorted((DATA / "whole").glob("*.tif")):
            found = model.predict(path)
            bf.write_maps(found, model, path, work / f"maps-{name}")
            lost = ", ".join(
                f"{share:.0%} {cause}" for cause, share in found.lost.items() if share > 0.005
            )
            print(f"  {path.stem:20} {found.score:5.2f} {found.label or found.reason} ({lost})")
