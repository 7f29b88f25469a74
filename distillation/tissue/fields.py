"""The labelled fields that the tissue classifier learns from.

`labels.tsv` is model-labelled: docs/tissue.md says how. A line gives a source, the classes that
some of its windows may be, and those windows: TCGA's by name, and the atlas's by row and column.
"""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.accuracy import cohorts
from distillation import kather
from distillation.atlas import SECTIONS, Section, windows_at
from distillation.fields import MICRONS, as_field

LABELS = Path(__file__).with_name("labels.tsv")
# Sections that the network has not seen. Those named BS have no stated diagnosis.
_MORE_SECTIONS = (
    Section("BS11", "ae619ae5d", 0.253),
    Section("BS16", "65e2174e8", 0.361),
    Section("BS22", "db86e0724", 0.253),
    Section("BS29", "8073b3d88", 0.46),
    Section("cholesterolpolyp", "53f39298a", 0.5),
    Section("sarcina-ventriculi", "b0df2717a", 0.263),
)
# One window cannot tell high-grade neoplasia from carcinoma. Milder adenomas are mucosa.
_EBHI_CLASSES = {
    "Normal": ("mucosa",),
    "Polyp": ("mucosa",),
    "Serrated adenoma": ("mucosa",),
    "Low-grade IN": ("mucosa",),
    "High-grade IN": ("tumour",),
    "Adenocarcinoma": ("tumour",),
}
_KATHER_CLASSES = {
    "01_TUMOR": ("tumour",),
    "02_STROMA": ("stroma",),
    "03_COMPLEX": ("tumour", "stroma", "lymphoid"),
    "04_LYMPHO": ("lymphoid",),
    "05_DEBRIS": ("debris",),
    "06_MUCOSA": ("mucosa",),
    "07_ADIPOSE": ("fat",),
}
# Kather's debris holds mucus and loose collagen too. These regions of it are model-labelled.
_KATHER_DEBRIS = {
    "mucin": "04_001 04_002 04_003 04_004 04_010 04_012 04_021 05_031 09_002 09_003 09_018 "
    "10_016 10_017 10_018",
    "stroma": "07_002 08_021 08_023 08_024",
}
_LEAST_KATHER_TILES = 4


class Field(NamedTuple):
    pixels: np.ndarray  # as in `distillation.fields`
    classes: tuple[str, ...]  # it is one of these
    source: str  # "tcga", "ebhi", "kather" or "atlas"
    group: str  # its site, case or slide, which is left out as a whole in testing


def labelled_fields(clones: Path, random: np.random.Generator) -> Iterator[Field]:
    labels = _read_labels()
    yield from _tcga(labels.pop("tcga"))
    yield from _ebhi()
    yield from _kather(clones, random)
    yield from _atlas(clones, labels)


def _read_labels() -> dict[str, dict[str, tuple[str, ...]]]:
    """Return the classes of each window of each source."""
    labels = defaultdict(dict)
    with LABELS.open(newline="") as file:
        for line in csv.DictReader(file, delimiter="\t"):
            for window in line["windows"].split():
                labels[line["source"]][window] = tuple(line["classes"].split(","))
    return labels


def _tcga(labels: dict[str, tuple[str, ...]]) -> Iterator[Field]:
    cohort = cohorts.read("tcga")
    for path, site in zip(cohort.slides, cohort.column("site"), strict=True):
        if path.stem in labels:
            assert site not in cohorts.TCGA_SET_ASIDE
            yield Field(as_field(Image.open(path)), labels[path.stem], "tcga", site)


def _ebhi() -> Iterator[Field]:
    cohort = cohorts.read("ebhi-true")
    columns = cohort.slides, cohort.column("diagnosis"), cohort.patients
    for path, diagnosis, patient in zip(*columns, strict=True):
        if not cohorts.is_set_aside(patient):
            yield Field(as_field(Image.open(path)), _EBHI_CLASSES[diagnosis], "ebhi", patient)


def _kather(clones: Path, random: np.random.Generator) -> Iterator[Field]:
    for kind, usual in _KATHER_CLASSES.items():
        for (slide, region), tiles in kather.regions(clones, kind).items():
            if len(tiles) < _LEAST_KATHER_TILES:
                continue
            classes = usual
            for name, regions in _KATHER_DEBRIS.items():
                if usual == ("debris",) and slide + region.removesuffix(".tif") in regions.split():
                    classes = (name,)
            # Mucin is scarce, and a small region would otherwise hardly count.
            count = len(tiles) if classes == ("mucin",) else 1 + len(tiles) // 3
            for place in random.permutation(list(tiles))[:count].tolist():
                yield Field(as_field(kather.mosaic(tiles, place, random)), classes, "kather", slide)


def _atlas(clones: Path, labels: dict[str, dict[str, tuple[str, ...]]]) -> Iterator[Field]:
    sections = {_name(section): section for section in (*SECTIONS, *_MORE_SECTIONS)}
    for name, windows in labels.items():
        section = sections[name]
        places = [tuple(map(int, window.split(","))) for window in windows]
        images = windows_at(clones, section, MICRONS, places)
        for image, classes in zip(images, windows.values(), strict=True):
            yield Field(as_field(image), classes, "atlas", section.case)


def _name(section: Section) -> str:
    is_one_of_several = section.image.startswith("HE") and section.image != "HE"
    return f"{section.case} {section.image}" if is_one_of_several else section.case
