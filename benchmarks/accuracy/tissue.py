"""The tissue classes and the tissue rule, on tissue that the network and the classifier lack."""

from itertools import compress
from pathlib import Path

import numpy as np

import braffast as bf
from benchmarks.accuracy.auc import estimates, scores_of, show
from benchmarks.accuracy.cohorts import DATA, WORKING_MPP, Fields, described, fields, mosaic
from braffast import stats
from braffast.model.tissue.inspection import inspect_stored
from braffast.regions.causes import Cause

_WINDOW = 128
_SIDE = 10  # of a built section, in windows
_BENIGN_SECTIONS = ("crohn-biopsy", "hamartomatous-polyp", "ischaemic-colitis", "lipoma")


def tissue(work: Path) -> None:
    """The tissue classes on GlaS and the real sections, and a TCGA model's tissue rule."""
    _glas(fields("glas", work))
    tcga = fields("tcga", work)
    _real_sections(tcga.fit(), work)
    _built_sections(tcga.subset(~tcga.set_aside).fit(), tcga.subset(tcga.set_aside), work)


def _glas(cohort: Fields) -> None:
    seen = [inspect_stored(slide) for slide in cohort.slides]
    shares = np.nan_to_num([each.tumour_share for each in seen])
    print("GlaS, malignant against benign, by the tumour's share of each field")
    show("AUC", [[stats.auc_estimate(cohort.labels, shares, cohort.patients)]], folded=False)
    _show_share("sensitivity", shares[cohort.labels == 1] > 0)
    _show_share("specificity", shares[cohort.labels == 0] == 0)


def _real_sections(model: bf.Model, work: Path) -> None:
    print("Real sections: windows of tumour, unsure ones, and the call of a TCGA model")
    for path in sorted((DATA / "whole").glob("*.tif")):
        seen, found = bf.inspect_slide(path), model.predict(path)
        bf.write_maps(found, model, path, work / "maps-tcga")
        tumour = np.mean(seen.causes == Cause.TUMOUR)
        print(f"  {path.stem:20} {tumour:6.1%} {seen.unsure.mean():6.1%}", end=" ")
        print(found.label or found.reason)


def _built_sections(model: bf.Model, cohort: Fields, work: Path) -> None:
    """A section for each patient of the sites set aside: alone, and amid benign tissue."""
    random, benign = np.random.default_rng(0), _benign_windows(work)
    first = np.unique(cohort.patients, return_index=True)[1]
    patients = cohort.subset(np.isin(np.arange(len(cohort.slides)), first))
    alone, diluted = [], []
    for patient in patients.patients:
        tiles = [_cut(image) for image in compress(cohort.images, cohort.patients == patient)]
        # The same size for all, since a patient's number of tiles tells their label.
        tumour = mosaic([_turned(tiles[index % len(tiles)], random) for index in range(25)], 5)
        around = [benign[index] for index in random.choice(len(benign), _SIDE**2)]
        section = mosaic(around, _SIDE)
        top, left = _WINDOW * random.integers(_SIDE - 4, size=2)
        section[top : top + len(tumour), left : left + len(tumour)] = tumour
        alone.append(described(tumour, WORKING_MPP))
        diluted.append(described(section, WORKING_MPP))

    print(f"{len(alone)} sections of the sites set aside:", *(t.name for t in cohort.targets))
    for name, each in (("with the rule", model), ("any tissue", model.for_any_tissue())):
        for title, slides in (("alone", alone), ("diluted", diluted)):
            scores = scores_of(each, slides)
            show(f"{title}, {name}", [list(estimates(patients, scores, True))], folded=False)
            _show_share("  with a label", scores[:, -1] == 0)


def _benign_windows(work: Path) -> list[np.ndarray]:
    """Return windows of GlaS's benign fields, and as many of each benign section."""
    glas = fields("glas", work)
    windows = [_cut(image) for image in compress(glas.images, glas.labels == 0)]
    random, count = np.random.default_rng(0), len(windows)
    for name in _BENIGN_SECTIONS:
        path = DATA / "whole" / f"{name}.tif"
        with bf.open_slide(path) as slide:
            pixels = slide.read(WORKING_MPP)
        seen = bf.inspect_slide(pixels, WORKING_MPP)
        for top, left, _, _ in random.choice(seen.boxes, count, replace=False):
            windows.append(_cut(pixels[top:, left:]))
    return windows


def _cut(image: np.ndarray) -> np.ndarray:
    window = image[:_WINDOW, :_WINDOW]
    missing = [(0, _WINDOW - side) for side in window.shape[:2]]
    return np.pad(window, [*missing, (0, 0)], "symmetric")


def _turned(tile: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.rot90(tile, random.integers(4))


def _show_share(title: str, passed: np.ndarray) -> None:
    count = int(passed.sum())
    low, high = stats.proportion_interval(count, len(passed))
    print(f"  {title:22} {passed.mean():.3f} ({low:.2f} to {high:.2f}), {count} of {len(passed)}")
