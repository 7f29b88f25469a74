"""A model in a lab: the tumour finder on built sections, and `adapt` between two labs."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import compress, zip_longest
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

import braffast as bf
from benchmarks.accuracy.cohorts import DATA, is_set_aside, read
from braffast import stats
from braffast.batch.options import RunOptions
from braffast.batch.running import DescribedCohort, described_cohort, stored_slide
from braffast.batch.store import StoredSlide, prepare_store
from braffast.model.windows.finder import tumour_outline
from braffast.regions.choice import SlideSource
from braffast.training.fitting import fit_model
from braffast.training.folds import patient_numbers
from braffast.training.train import training_of
from braffast.training.windows.finder import patient_mean

# Fields are narrower than windows, so that the two never line up.
MPP, FIELD, GRID = 2.0, 120, (16, 20)
TRAINING, OUTLINED, TESTED, TUMOUR_FREE = 100, 20, 60, 20
FIELDS, DRAWS = 20, 10
Fields = dict[str, list[tuple[Path, float]]]


def _hashed(patient: str) -> int:
    """Another split of the patients than the one that the finder was tuned on."""
    return int(hashlib.sha256(f"reported{patient}".encode()).hexdigest(), 16)


def _fields(cohort: bf.Cohort, column: str, *values: str) -> Fields:
    found: Fields = {}
    for row, value in enumerate(cohort.column(column)):
        if value in values:
            found.setdefault(cohort.patients[row], []).append(
                (cohort.slides[row], cohort.mpps[row])
            )
    return found


@cache
def _pixels(slide: Path, mpp: float) -> np.ndarray:
    with bf.open_slide(slide, mpp) as opened:
        return opened.read(MPP)[:FIELD, :FIELD]


def _section(path: Path, tumour: list, other: list, random: np.random.Generator) -> None:
    """Write a blob of tumour fields, a tenth to a half of the area, and its outline."""
    rows, columns = np.indices(GRID)
    y, x = random.uniform(0.2, 0.8, 2) * GRID
    distance = np.hypot(rows - y, (columns - x) * random.uniform(0.6, 1.6))
    inside = (distance < np.quantile(distance, random.uniform(0.1, 0.5))) & bool(tumour)

    def field(pool: list) -> np.ndarray:
        pixels = np.rot90(_pixels(*pool[random.integers(len(pool))]), random.integers(4))
        return np.pad(pixels, [(0, FIELD - len(pixels))] * 2 + [(0, 0)], "symmetric")

    image = np.vstack(
        [np.hstack([field(tumour if each else other) for each in row]) for row in inside]
    )
    Image.fromarray(image).save(path, quality=95, subsampling=0)
    top, left = np.multiply(np.nonzero(inside), FIELD)
    outline = shapely.union_all(shapely.box(left, top, left + FIELD, top + FIELD))
    (path.parent / "outlines" / f"{path.stem}.geojson").write_text(shapely.to_geojson(outline))


def _sections(
    folder: Path, count: int, classes: list[Fields], other: Fields, random: np.random.Generator
) -> list[tuple[Path, int, str]]:
    """Each has one patient's tumour, among the other tissue of three more."""
    (folder / "outlines").mkdir(parents=True, exist_ok=True)
    rows = []
    for index in range(count):
        label, path = index % len(classes), folder / f"{index}.jpg"
        patient = sorted(classes[label])[index // len(classes) % len(classes[label])]
        around = [each for name in random.choice(sorted(other), 3) for each in other[name]]
        _section(path, classes[label][patient], around, random)
        rows.append((path, label, patient))
    return rows


def _outline(slide: Path) -> Path:
    return slide.parent / "outlines" / f"{slide.stem}.geojson"


def _try_finder(folder: Path, classes: list[Fields]) -> None:
    random = np.random.default_rng(_hashed("") % 2**32)
    other = _fields(read("ebhi-true"), "diagnosis", "Normal", "Polyp")

    def side(fields: Fields, tested: bool) -> Fields:
        return {p: each for p, each in fields.items() if (_hashed(p) % 5 < 2) == tested}

    def sections(name: str, count: int, tumours: list[Fields], tested: bool) -> list:
        return _sections(folder / name, count, tumours, side(other, tested), random)

    known = sections("training", TRAINING, [side(each, False) for each in classes], False)
    tested = sections("tested", TESTED, [side(each, True) for each in classes], True)
    free = sections("free", TUMOUR_FREE, [{"": []}], True)
    slides, labels, patients = zip(*known, strict=True)
    new, truths, new_patients = zip(*tested, strict=True)
    store = prepare_store(folder / "store")

    def described(slide: Path, outline: Path | None = None) -> StoredSlide:
        return stored_slide(SlideSource(slide, outline, mpp=MPP), bf.Recipe(), store, 1)

    for outlined in (TRAINING, OUTLINED, 0):
        outlines = [_outline(s) if index < outlined else None for index, s in enumerate(slides)]
        cohort = bf.Cohort(slides, labels, patients, outlines=outlines, mpp=MPP)
        model = bf.train(cohort, store=store, threads=1)
        regions = [_outline(slide) if outlined == TRAINING else None for slide in new]
        found = list(map(model.predict_stored, map(described, new, regions)))
        # A slide with no score tells nothing either way.
        auc = stats.auc_estimate(
            truths, np.nan_to_num([each.score for each in found]), new_patients
        )
        line = f"  {outlined:3} outlined: AUC {_with_interval(auc.value, auc.interval())}"
        line += f", no label for {sum(not each.label for each in found)} of {TESTED}"
        if outlined == OUTLINED:
            dice, names = np.array(list(map(_dice, found, new))), np.array(new_patients)
            called = sum(bool(model.predict(slide, mpp=MPP, threads=1).label) for slide, *_ in free)
            line += f", Dice {_with_interval(*patient_mean(dice, names))}"
            for label in (0, 1):
                ours = np.equal(truths, label)
                line += f", class {label} {_with_interval(*patient_mean(dice[ours], names[ours]))}"
            line += f", a label for {called} of {TUMOUR_FREE} with no tumour"
            line += _on_real_sections(model)
        print(line, flush=True)


def _on_real_sections(model: bf.Model) -> str:
    """Give the share of each that is scored, and its label: as it is, and with any tissue."""
    lines = ""
    for path in sorted((DATA / "whole").glob("*.tif")):
        lines += f"\n    {path.stem:20}"
        for any_tissue in (False, True):
            found = model.predict(path, any_tissue=any_tissue)
            lines += f" {found.usable:4.0%} {found.label or '-'}"
    return lines


def _dice(prediction: bf.Prediction, slide: Path) -> float:
    """By area, of the drawn shape and of that which `find_tumour` gives."""
    drawn, found = (
        shapely.from_geojson(_outline(slide).read_text()),
        tumour_outline(prediction.evidence),
    )
    return 2 * (found & drawn).area / (found.area + drawn.area)


def _with_interval(value: float, interval: tuple[float, ...]) -> str:
    return f"{value:.3f} ({interval[0]:.2f} to {interval[1]:.2f})"


def finder(work: Path) -> None:
    """The tumour finder, on sections of EBHI's carcinomas and adenomas."""
    ebhi = read("ebhi-true")
    tumours = [_fields(ebhi, "diagnosis", name) for name in ("Low-grade IN", "Adenocarcinoma")]
    _try_finder(work / "ebhi-sections", tumours)


def finder_tcga(work: Path) -> None:
    """The same with TCGA's tumours, MSI against MSS."""
    tcga = read("tcga").only("MSI")
    tumours = [_fields(tcga, "MSI", name) for name in (tcga.negative, tcga.positive)]
    _try_finder(work / "tcga-sections", tumours)


def _draw(cohort: bf.Cohort, tested: np.ndarray, random: np.random.Generator) -> np.ndarray | None:
    """Ten fields of each class, from as many of the other patients as there are."""
    patients, chosen = np.array(cohort.patients), []
    for label in (0, 1):
        rows = random.permutation(np.flatnonzero(~tested & (cohort.labels == label)))
        names = random.permutation(np.unique(patients[rows]))
        if (
            len(rows) < FIELDS // 2
            or min(len(names), len(set(patients[tested & (cohort.labels == label)]))) < 3
        ):
            return None
        turns = zip_longest(*(rows[patients[rows] == name] for name in names))
        chosen += [row for turn in turns for row in turn if row is not None][: FIELDS // 2]
    return np.array(chosen)


def _try_adapting(
    model: bf.Model, lab: DescribedCohort, split: Callable, store: Path, seed: int
) -> None:
    cohort, random, found = lab.cohort, np.random.default_rng(seed), defaultdict(list)
    while len(found["adapted"]) < DRAWS:
        tested = split(np.array(cohort.patients), random)
        if (rows := _draw(cohort, tested, random)) is None:
            continue
        few, labels = cohort.subset(rows), cohort.labels[tested]
        for name, each in (
            ("unadapted", model),
            ("trained on those alone", bf.train(few, store=store, threads=1)),
            ("adapted", bf.adapt(model, few, store=store, threads=1)),
        ):
            calls = [each.predict_stored(slide) for slide in compress(lab.slides, tested)]
            # A flagged field's call counts too, and one with no score is wrong.
            right = np.array(
                [c.score == c.score and c.positive == y for c, y in zip(calls, labels, strict=True)]
            )
            balanced = np.mean([right[labels == label].mean() for label in (0, 1)])
            found[name].append((balanced, np.mean([bool(call.reason) for call in calls])))
    for name, each in found.items():
        balanced, flagged = np.transpose(each)
        spread = f"{balanced.mean():.3f} (draws {balanced.min():.2f} to {balanced.max():.2f})"
        print(f"  {name:23} balanced accuracy {spread}, flagged {flagged.mean():.1%}")


def adapting(work: Path, seed: int = 100) -> None:
    """From GlaS to EBHI and back, adapted with 20 fields."""
    store = work / "store"
    options = RunOptions(store=store, threads=1)
    with (
        described_cohort(read("glas"), bf.Recipe(), options) as first,
        described_cohort(read("ebhi-true"), bf.Recipe(), options) as second,
    ):
        print("GlaS to EBHI, tested on the patients that were set aside")
        aside = np.array([is_set_aside(patient) for patient in second.cohort.patients])
        _try_adapting(_fitted(first), second, lambda *_: aside, store, seed)
        print("EBHI to GlaS, tested on half of the patients")
        _try_adapting(_fitted(second), first, _half, store, seed)


def _half(patients: np.ndarray, random: np.random.Generator) -> np.ndarray:
    names = random.permutation(np.unique(patients))
    return np.isin(patients, names[::2])


def _fitted(lab: DescribedCohort) -> bf.Model:
    return fit_model(
        training_of(lab, patient_numbers(lab.cohort.patients), bf.Recipe(), 0, None), 1
    )
