"""The figures of docs/regions.md: python -m benchmarks.accuracy.masks [STEP...]"""

import csv
import hashlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import shapely
from PIL import Image

import braffast as bf
from benchmarks.accuracy.cohorts import DATA
from braffast.kernels import PATCH
from braffast.regions.causes import Cause
from braffast.regions.pen import NoRingError
from braffast.regions.quality import judge_patches
from braffast.regions.region import outline_region, tissue_region
from braffast.slides.slide import array_slide
from tests.artefacts import INKS, paint

MPP, PEN_MPP = 2.0, 25
FIELDS = {"glas": "cohort.csv", "ebhi": "cohort-true-scale.csv", "tcga": "cohort.csv"}
PAINTED = [("blur", 1.5), ("blur", None), ("fold", 2), ("fold", 3), ("glass", None)]
PAINTED += [(f"{colour} ink", None) for colour in INKS]


def rings() -> None:
    """Dice of `pen_outline` against the authors' masks."""
    for part, paths in _pen_parts().items():
        scores, seconds = [], []
        for path in paths:
            image, truth = _read_pen(path)
            start = time.process_time()
            try:
                outline = bf.pen_outline(image, PEN_MPP)
            except NoRingError:
                outline = shapely.Polygon()
            seconds.append(time.process_time() - start)
            y, x = np.indices(truth.shape) + 0.5
            found = shapely.contains_xy(outline, x, y)
            scores.append(2 * (found & truth).sum() / (found.sum() + truth.sum()))
        means = np.random.default_rng(0).choice(scores, (2000, len(scores))).mean(axis=1)
        low, high = np.percentile(means, [2.5, 97.5])
        print(
            f"{part}, {len(paths)} slides: mean Dice {np.mean(scores):.3f} ({low:.3f} to "
            f"{high:.3f}), median {np.median(scores):.3f}, lowest {np.sort(scores)[:4].round(2)}; "
            f"CPU s: median {np.median(seconds):.2f}, most {max(seconds):.2f}"
        )


def ink() -> None:
    """Ink in the tissue mask and tissue out of it, on the pen overviews."""
    for part, paths in _pen_parts().items():
        counts = np.array([_count_ink(*_read_pen(path)) for path in paths])
        inked, lost, ringed = 100 * counts[..., 0].sum(axis=0) / counts[..., 1].sum(axis=0)
        over = np.count_nonzero(counts[:, 0, 0] > 0.02 * counts[:, 0, 1])
        print(
            f"{part}: {inked:.2f}% of the ink is in the mask (over 2% on {over} of {len(paths)}); "
            f"{lost:.2f}% of the tissue is not, and {ringed:.2f}% of that in the authors' masks"
        )


def losses() -> None:
    """The share of ordinary real tissue that is left out, by cause."""
    sets = {name: _fields(name) for name in FIELDS}
    sets |= {path.stem: _working(path) for path in sorted((DATA / "whole").glob("*.tif"))}
    for name, images in sets.items():
        causes = np.concatenate([_causes(image, outlined=False).ravel() for image in images])
        shares = np.bincount(causes[causes >= 0], minlength=4) / np.count_nonzero(causes >= 0)
        print(f"{name:20}", *(f"{Cause(i).text} {100 * shares[i]:.2f}%" for i in (1, 2, 3)))


def painted(sections: int = 12, side: int = 7) -> None:
    """The share of a painted artefact that stays in, and of the clean patches that go with it."""
    for name in FIELDS:
        random = np.random.default_rng(0)
        tiles = [image[:128, :128] for image in _fields(name)]
        # Neighbours in a table are mostly of one patient, so their stain is alike.
        firsts = random.integers(len(tiles) - 25, size=(sections, 1, 1))
        images = [
            np.vstack([np.hstack([tiles[index] for index in row]) for row in chosen])
            for chosen in firsts + random.integers(25, size=(sections, side, side))
        ]
        for kind, strength in PAINTED:
            shares = []
            for image in images:
                marked, mask = paint(image, kind, random.uniform(0.05, 0.2), random, strength)
                kept = _causes(marked, outlined=True) == Cause.USED
                cover = mask.reshape(len(kept), PATCH, -1, PATCH).mean(axis=(1, 3))
                shares.append([cover[kept].sum() / cover.sum(), 1 - kept[cover == 0].mean()])
            left, lost = 100 * np.mean(shares, axis=0)
            print(f"{name} {kind:10} {strength or '':3}: {left:3.0f}% stays, {lost:3.0f}% lost")


def cost(rounds: int = 5) -> None:
    """CPU time of the two steps, as a share of decoding the whole working level."""
    for name in ("mucinous-carcinoma", "carcinoma-in-fat"):
        seconds = np.zeros((rounds, 3))
        for row in seconds:
            with bf.open_slide(DATA / "whole" / f"{name}.tif") as slide:
                view, start = slide.view(MPP), time.process_time()
                region = tissue_region(slide, view)
                row[0] = time.process_time() - start
                for top in range(0, len(region.kept), 8):
                    kept, start = region.kept[top : top + 8], time.process_time()
                    pixels = view.read(top * PATCH, 0, len(kept) * PATCH, view.width)
                    decoded = time.process_time()
                    judge_patches(pixels, np.argwhere(kept), region)
                    row[1:] += time.process_time() - decoded, decoded - start
        overview, judging, decoding = seconds.min(axis=0)
        print(
            f"{name}, {view.height * view.width / 1e6:.0f} Mpx, {region.kept.mean():.0%} tissue: "
            f"decoding {1000 * decoding:.0f} ms; the overview's step {overview / decoding:.1%}, "
            f"the working pixels' {judging / decoding:.1%}"
        )


def _pen_parts() -> dict[str, list[Path]]:
    """The split was fixed before any rule was written."""
    parts: dict[str, list[Path]] = {"tuning": [], "held out": []}
    for path in sorted((DATA / "pen" / "images").iterdir()):
        odd = hashlib.sha256(path.name.encode()).digest()[0] % 2
        parts["held out" if odd else "tuning"].append(path)
    return parts


def _read_pen(path: Path) -> tuple[np.ndarray, np.ndarray]:
    mask = Image.open(next((DATA / "pen" / "masks").glob(f"{path.stem}*"))).convert("RGB")
    return np.array(Image.open(path).convert("RGB")), np.asarray(mask)[..., 1] < 128


def label_ink(image: np.ndarray, ringed: np.ndarray) -> np.ndarray:
    """Model-made labels: GrabCut, with colour models of each image's own.

    Black, blue and green ink seed it by their lack of red; the authors' masks hold no ink.
    """
    red = cv2.medianBlur(np.ascontiguousarray(image[..., 0]), 3)
    labels = np.where(red < 110, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    labels[(red > 190) | (cv2.erode(ringed.view(np.uint8), np.ones((9, 9))) > 0)] = cv2.GC_BGD
    labels[red < 68] = cv2.GC_FGD
    cv2.setRNGSeed(0)
    cv2.grabCut(image, labels, None, None, None, 2, cv2.GC_INIT_WITH_MASK)
    return np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD))


def _count_ink(image: np.ndarray, ringed: np.ndarray) -> list[tuple[int, int]]:
    """Wrong pixels and all pixels: of ink, of tissue 0.1 mm clear of it, and of ringed tissue."""
    height, width = np.multiply(ringed.shape, PEN_MPP / MPP).astype(int)
    view = SimpleNamespace(height=height, width=width, scale=(MPP / PEN_MPP,) * 2, mpp=MPP)
    grid = np.pad(tissue_region(array_slide(image, PEN_MPP), view).kept, (0, 1))
    y, x = ((np.indices(ringed.shape) + 0.5) * PEN_MPP / MPP / PATCH).astype(int)
    kept, inked = grid[y, x], label_ink(image, ringed)
    red, green, blue = cv2.blur(image, (3, 3)).astype(int).transpose(2, 0, 1)
    stained = (green < 220) & (green < np.minimum(red, blue) - 8)
    clear = stained & (cv2.dilate(inked.view(np.uint8), np.ones((9, 9))) == 0)
    pairs = (kept, inked), (~kept, clear), (~kept, stained & ringed)
    return [(int(wrong[among].sum()), int(among.sum())) for wrong, among in pairs]


def _working(path: Path, mpp: float | None = None) -> Iterator[np.ndarray]:
    with bf.open_slide(path, mpp) as slide:
        yield slide.read(MPP)


def _fields(name: str) -> Iterator[np.ndarray]:
    with (DATA / name / FIELDS[name]).open() as table:
        for row in csv.DictReader(table):
            yield from _working(DATA / name / row["slide"], float(row["mpp"]))


def _causes(image: np.ndarray, *, outlined: bool) -> np.ndarray:
    slide = array_slide(image, MPP)
    view, whole = slide.view(MPP), shapely.box(0, 0, slide.width, slide.height)
    try:
        region = (
            outline_region(whole, slide, view, quality=True)
            if outlined
            else tissue_region(slide, view)
        )
    except bf.BraffastError as error:
        print(f"  refused: {error}")
        return np.empty(0, np.int8)
    causes = region.causes.copy()
    causes[region.kept] = judge_patches(image, np.argwhere(region.kept), region)
    return causes


if __name__ == "__main__":
    steps = {step.__name__: step for step in (rings, ink, losses, painted, cost)}
    for step_name in sys.argv[1:] or steps:
        print(steps[step_name].__doc__)
        steps[step_name]()
