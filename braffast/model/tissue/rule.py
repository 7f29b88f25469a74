"""Which tissue a model scores: only the kinds that it learnt from. See docs/tissue.md."""

from dataclasses import dataclass

import numpy as np

from braffast.model.tissue.classifier import TissueClassifier
from braffast.regions.causes import TISSUE_CLASSES, Cause

CLASS_NAMES = tuple(kind.text for kind in TISSUE_CLASSES)
ANY_TISSUE = "--any-tissue was given"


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
        The classes that are scored within the tumour that braffast finds, and elsewhere.
    outlined : tuple of str
        Those that are scored in an outline. They are more, since whoever drew it saw tumour there.
    slides_without_tumour : int
        Of training. They were learnt from, but set no threshold and count in no accuracy.
    tumour_labels : tuple of str
        While it is off: the labels, as `label_text` has them, whose own patients nearly all had
        tumour. Where a finder chose the region, these are given only if tumour is seen there.
    """

    classifier: TissueClassifier
    shares: tuple[float, ...]
    why_off: str = ""
    inside: tuple[str, ...] = CLASS_NAMES
    outside: tuple[str, ...] = CLASS_NAMES
    outlined: tuple[str, ...] = CLASS_NAMES
    slides_without_tumour: int = 0
    tumour_labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        known = {*self.inside, *self.outside, *self.outlined} <= set(CLASS_NAMES)
        if not known or len(self.shares) != len(CLASS_NAMES):
            raise ValueError("its tissue classes are not those of braffast")

    @property
    def needs_tumour(self) -> bool:
        return not self.why_off

    def turned_off(self, why: str = ANY_TISSUE) -> "TissueRule":
        return TissueRule(classifier=self.classifier, shares=self.shares, why_off=why)


def label_text(target: str, label: str) -> str:
    return f"{target} = {label}"


def are_of(classes: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """Return which of these causes are tissue classes with one of these names."""
    found = np.zeros(classes.shape, bool)
    for name in names:
        found |= classes == Cause[name.upper()]
    return found
