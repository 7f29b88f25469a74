"""The two public cohorts, and the quarter of EBHI that no choice of method may look at."""

import hashlib
from pathlib import Path

import numpy as np

import braffast as bf

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
FOLDS = 5
SEEDS = (0, 1, 2)


def is_set_aside(patient: str) -> bool:
    return int(hashlib.sha256(patient.encode()).hexdigest(), 16) % 4 == 0


def glas() -> bf.Cohort:
    return bf.read_cohort(DATA / "glas" / "cohort.csv", positive="malignant")


def ebhi(*, set_aside: bool = False) -> bf.Cohort:
    whole = bf.read_cohort(DATA / "ebhi" / "cohort.csv", positive="adenocarcinoma")
    return whole.subset(np.flatnonzero([is_set_aside(p) == set_aside for p in whole.patients]))


def ebhi_grade() -> bf.Cohort:
    """High-grade against low-grade neoplasia, in all patients: nothing was tuned on it."""
    return bf.read_cohort(
        DATA / "ebhi" / "cohort.csv", "diagnosis", "High-grade IN", "Low-grade IN"
    )


DEVELOPMENT = {"glas": glas, "ebhi": ebhi}


def working_pixels(slide: Path, mpp: float) -> np.ndarray:
    with bf.open_slide(slide, mpp) as opened:
        return opened.read()
