"""The public cohorts, and the parts of them that no choice of method may look at."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np

import braffast as bf
from benchmarks.accuracy.work import kept
from braffast.model.origin import Origin
from braffast.training.fitting import Training, fit_model
from braffast.training.folds import patient_numbers, strata_of, stratified_folds

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
FOLDS = 5
SEEDS = (0, 1, 2)
WORKING_MPP = bf.load_recipe("default").mpp
TCGA_LABELS = ["MSI", "BRAF", "CIMP_high", "TP53"]
TCGA_SET_ASIDE = {"A6", "AH", "D5", "DY", "G4", "NH"}
_NO_ORIGIN = Origin(
    outlined=False,
    outline_classes=(),
    synthetic=False,
    seed=0,
    slide_count=0,
    salt="",
    slides=np.empty(0, "<u8"),
)


def is_set_aside(patient: str) -> bool:
    return int(hashlib.sha256(patient.encode()).hexdigest(), 16) % 4 == 0


def read(name: str) -> bf.Cohort:
    """ "ebhi" is read at the table's 1.82 µm/px, and "ebhi-true" at its likely true scale."""
    if name == "tcga":
        return bf.read_cohort(DATA / "tcga/cohort.csv", TCGA_LABELS)
    if name == "glas":
        return bf.read_cohort(DATA / "glas/cohort.csv", positive="malignant")
    if name == "grade":
        return bf.read_cohort(
            DATA / "ebhi/cohort.csv", "diagnosis", "High-grade IN", "Low-grade IN"
        )
    table = "cohort-true-scale.csv" if name == "ebhi-true" else "cohort.csv"
    return bf.read_cohort(DATA / "ebhi" / table, positive="adenocarcinoma")


def set_aside(name: str, cohort: bf.Cohort) -> list[bool]:
    """Which slides neither the network nor any choice of method has seen."""
    if name == "tcga":
        return [site in TCGA_SET_ASIDE for site in cohort.column("site")]
    return [name != "glas" and is_set_aside(patient) for patient in cohort.patients]


def working_pixels(slide: Path, mpp: float) -> np.ndarray:
    with bf.open_slide(slide, mpp) as opened:
        return opened.read(WORKING_MPP)


@dataclass
class Fields:
    """Described images with their truths, to fit many models on without a store."""

    slides: list
    targets: tuple
    truths: tuple
    patients: np.ndarray
    set_aside: np.ndarray
    files: list[tuple[Path, float]]
    recipe: bf.Recipe

    @property
    def labels(self) -> np.ndarray:
        return self.truths[0].astype(int)

    @cached_property
    def images(self) -> list[np.ndarray]:
        return [working_pixels(*file) for file in self.files]

    def subset(self, chosen: np.ndarray) -> "Fields":
        return Fields(
            list(compress(self.slides, chosen)),
            self.targets,
            tuple(truth[chosen] for truth in self.truths),
            self.patients[chosen],
            self.set_aside[chosen],
            list(compress(self.files, chosen)),
            self.recipe,
        )

    def fit(self, seed: int = 0) -> bf.Model:
        patients, settings = patient_numbers(self.patients), self.recipe
        training = Training(
            self.slides, self.targets, self.truths, patients, settings, seed, None, _NO_ORIGIN
        )
        return fit_model(training, 1, calibrated=settings.method == "windows")

    def tests(self, seed: int) -> list[np.ndarray]:
        """A mask of each fold's slides, as `evaluate` deals them."""
        fold = stratified_folds(strata_of(self.targets, self.truths), self.patients, FOLDS, seed)
        return [fold == each for each in np.unique(fold)]


def fields(name: str, work: Path, recipe: bf.Recipe | str = "default") -> Fields:
    """A cohort, described once. A file named `tuning` in `work` hides what is set aside."""
    recipe = bf.load_recipe(recipe)

    def describe() -> Fields:
        cohort = read(name)
        files = list(zip(cohort.slides, cohort.mpps, strict=True))
        aside = set_aside(name, cohort)
        slides = [described(path, mpp, recipe) for path, mpp in files]
        # EBHI lists one case under two ids.
        patients = np.char.replace(cohort.patients, "GTGT", "GT")
        targets, truths = tuple(cohort.targets), tuple(cohort.truths)
        found = Fields(slides, targets, truths, patients, np.array(aside), files, recipe)
        return found.subset(np.array([slide is not None for slide in slides]))

    found = kept(work, f"{name} {recipe.extraction.descriptor.name}", describe)
    found.recipe = recipe  # which may learn otherwise than the one that described them
    return found.subset(~found.set_aside) if (work / "tuning").exists() else found


def described(image: Path | np.ndarray, mpp: float, recipe: bf.Recipe | str = "default"):
    """None if the image is refused."""
    try:
        found = bf.describe_slide(image, mpp=mpp, recipe=recipe, threads=1)
    except bf.BraffastError:
        return None
    del found.descriptors  # only the rows that are learnt from are needed
    return found


def mosaic(tiles: list[np.ndarray], across: int) -> np.ndarray:
    """Equal tiles in rows of `across`; the last row is filled with glass."""
    tiles = tiles + [np.full_like(tiles[0], 243)] * (-len(tiles) % across)
    return np.vstack([np.hstack(tiles[at : at + across]) for at in range(0, len(tiles), across)])
