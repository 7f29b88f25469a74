"""Which tissue a model scores: only the kinds that it learnt from. See docs/tissue.md."""

from dataclasses import dataclass

import numpy as np

from braffast.model.tissue.classes import TissueMap
from braffast.model.tissue.classifier import TissueClassifier
from braffast.regions.causes import TISSUE_CLASSES, Cause

CLASS_NAMES = tuple(kind.text for kind in TISSUE_CLASSES)


@dataclass(frozen=True, kw_only=True, eq=False)
class TissueRule:
    """What a model's training regions held, and what follows for new slides.

    Attributes
    ----------
    classifier : TissueClassifier
        The model's own copy, so that a new release changes none of its scores.
    shares : tuple of float
        Each class's mean share of the training regions, in the order of `CLASS_NAMES`.
    why_off : str
        Empty if nearly all training patients had tumour, and the rule holds. Otherwise it says
        what they had, and the model scores any tissue.
    inside, outside : tuple of str
        The classes that are scored within the tumour's outline, and elsewhere.
    tumour_labels : tuple of str
        While it is off: the labels, as `label_text` has them, whose own patients nearly all had
        tumour. Where a finder chose the region, these are given only if tumour is seen there.
    """

    classifier: TissueClassifier
    shares: tuple[float, ...]
    why_off: str = ""
    inside: tuple[str, ...] = CLASS_NAMES
    outside: tuple[str, ...] = CLASS_NAMES
    tumour_labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        known = {*self.inside, *self.outside} <= set(CLASS_NAMES)
        if not known or len(self.shares) != len(CLASS_NAMES):
            raise ValueError("its tissue classes are not those of braffast")

    @property
    def needs_tumour(self) -> bool:
        return not self.why_off

    def turned_off(self, why: str = "--any-tissue was given") -> "TissueRule":
        return TissueRule(classifier=self.classifier, shares=self.shares, why_off=why)

    def scored(self, tissue: TissueMap, *, all_inside: bool) -> np.ndarray:
        """Return a grid of the windows that count.

        With `all_inside`, an outline or a finder has said already that they lie in the tumour.
        """
        if self.needs_tumour and not tissue.has_tumour:
            return np.zeros_like(tissue.in_tumour)
        inside = are_of(tissue.classes, self.inside)
        outside = are_of(tissue.classes, self.outside)
        return np.where(tissue.in_tumour | all_inside, inside, outside)


def label_text(target: str, label: str) -> str:
    return f"{target} = {label}"


def are_of(classes: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """Return which of these causes are tissue classes with one of these names."""
    found = np.zeros(classes.shape, bool)
    for name in names:
        found |= classes == Cause[name.upper()]
    return found
