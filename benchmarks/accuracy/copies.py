"""Changed copies of a cohort's fields, described once and then scored by many models."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

import braffast as bf
from benchmarks.accuracy import changes
from benchmarks.accuracy.cohorts import DEVELOPMENT
from braffast.model.scan import Layout

WORKING_MPP = bf.load_recipe("default").mpp
# Foreign inputs need fewer cases than AUCs do.
MOST_FOREIGN = 280


@dataclass(frozen=True)
class Copy:
    """The part of `describe_slide`'s result that scoring needs."""

    recipe = bf.load_recipe("default")

    layout: Layout
    count: int
    pooled: np.ndarray
    features: np.ndarray

    def each_features(self) -> Iterator[np.ndarray]:
        yield self.features


def describe(image: np.ndarray, mpp: float) -> Copy | None:
    """None if the image is refused."""
    try:
        found = bf.describe_slide(image, mpp=mpp, threads=1)
    except bf.BraffastError:
        return None
    return Copy(found.layout, found.count, found.pooled, np.vstack(list(found.each_features())))


def changed_copies(name: str, *, foreign: bool) -> dict[str, dict[int, Copy | None]]:
    """For each change, the copies by their place in the cohort."""
    cv2.setNumThreads(1)
    cohort = DEVELOPMENT[name]()
    mpp = cohort.mpps[0]
    chosen = changes.foreign(WORKING_MPP / mpp) if foreign else {"none": np.asarray} | changes.MILD
    found: dict[str, dict[int, Copy | None]] = {change: {} for change in chosen}
    for index in range(0, len(cohort), -(-len(cohort) // MOST_FOREIGN) if foreign else 1):
        image = cv2.imread(str(cohort.slides[index]), cv2.IMREAD_COLOR_RGB)
        for change, apply in chosen.items():
            found[change][index] = describe(apply(image), mpp)
    return found
