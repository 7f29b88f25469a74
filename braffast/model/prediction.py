"""What a model says of one slide, and the evidence for it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from braffast.model.target import Target
from braffast.regions.causes import cause_texts

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

DROPPED = -1
# Each reason that says so begins with these words.
NO_TUMOUR = "no tumour was found"


@dataclass(frozen=True)
class WindowMap:
    """Where a slide's windows are, and the codeword of each.

    Attributes
    ----------
    codes : int16 array of shape (window rows, window columns)
        -1 where a window was dropped.
    size, stride : int
        In patches. Window (r, c) starts at patch (r * stride, c * stride).
    scale : (y, x)
        Full-resolution pixels per working pixel.
    patch_codes : int array of shape (patch rows, patch columns)
        -1 where a patch was dropped.
    """

    codes: np.ndarray
    size: int
    stride: int
    scale: tuple[float, float]
    patch_codes: np.ndarray

    @property
    def kept(self) -> np.ndarray:
        return self.patch_codes != DROPPED


def empty_codes(shape: tuple[int, ...], words: int) -> np.ndarray:
    """A grid with every place dropped, in a byte each where the codes fit."""
    return np.full(shape, DROPPED, np.min_scalar_type(-words))


class ScoredWindows(NamedTuple):
    """What either method gives: a row for each window that has a code, in reading order."""

    windows: WindowMap
    scores: np.ndarray  # a column for each output of each target
    weights: np.ndarray  # a column for each target
    causes: np.ndarray  # of the windows that the model itself leaves out
    reason: str
    # Only from a model with tissue classes.
    classes: np.ndarray | None = None  # as numbers of `Cause`
    patches: np.ndarray | None = None  # that are usable
    barred_labels: tuple[str, ...] = ()  # that need tumour, where none was seen
    tumour_in_doubt: bool = False  # if these windows are only a sample


class ClassScores(NamedTuple):
    """One tissue class in one slide, whether or not it counts towards the slide's score."""

    share: float  # of the patches that were scored
    scores: tuple[float, ...]  # its windows' mean, for each of `target.outputs`


def union_of_boxes(boxes: np.ndarray) -> BaseGeometry:
    """Return rows of top, left, bottom and right as one shape, in x and y."""
    import shapely

    top, left, bottom, right = boxes.T
    return shapely.union_all(shapely.box(left, top, right, bottom)).simplify(0)


@dataclass(frozen=True, eq=False)
class Evidence:
    """A slide's score, split by place: the score is ``np.average(scores, weights=weights)``.

    Attributes
    ----------
    boxes : int array of shape (windows, 4)
        Top, left, bottom and right, in full-resolution pixels. Boxes do not overlap.
    scores, weights : float arrays of shape (windows,)
    causes : int8 array of shape (windows,)
        `left_out` as numbers of `Cause`.
    patch_causes : int8 array of shape (patch rows, patch columns)
        The same for each patch of the slide, and -1 outside the region.
    patch_size : (y, x)
        A patch's sides, in full-resolution pixels.
    """

    boxes: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    causes: np.ndarray
    patch_causes: np.ndarray
    patch_size: tuple[float, float]

    @property
    def left_out(self) -> np.ndarray:
        """Why a weight is 0: "blur", "ink", "fold", "glass", "unfamiliar" or "not tumour".

        It may also be a tissue class that the model did not learn from, such as "fat".
        """
        return cause_texts(self.causes)


@dataclass(frozen=True)
class Call:
    """What a score means for one target.

    Attributes
    ----------
    target : Target
    label : str
        The class; "high risk" or "low risk" for an outcome; the value in digits for a number.
        It is "" where there is a `reason`.
    score : float
        Higher means more like the positive class, a larger number or an earlier event. Of several
        classes, it is the score of the one that is called. NaN if no window has any weight.
    probability : float
        Of the positive class, or of the class that is called, among patients like those in
        training. NaN for a number or an outcome.
    reason : str
        Why the answer is unreliable, or "".
    threshold : float
        The score at which the call changes. Of several classes, it is the called one's own.
    threshold_probability : float
        For two classes, the probability there, which need not be 0.5. Otherwise NaN.
    value : float
        The number, or the hazard relative to the usual training patient's. NaN for classes.
    scores, thresholds, probabilities : tuple of float
        The first two have one for each of `target.outputs`, and the last one for each class.
    """

    target: Target
    label: str
    score: float
    probability: float
    reason: str
    threshold: float
    threshold_probability: float = field(compare=False)
    value: float = field(compare=False)  # it follows from the score, and may be NaN
    scores: tuple[float, ...]
    thresholds: tuple[float, ...]
    probabilities: tuple[float, ...]

    @property
    def positive(self) -> bool:
        """Whether the score is above the threshold, whatever the `reason`."""
        return self.score > self.threshold

    @property
    def lacks_tumour(self) -> bool:
        """Whether the `reason` is that no tumour was found."""
        return self.reason.startswith(NO_TUMOUR)

    @property
    def output(self) -> int:
        """The place of `score` in `scores`: the class that is called, whatever the `reason`."""
        return int(np.subtract(self.scores, self.thresholds).argmax())


@dataclass(frozen=True)
class Prediction(Call):
    """What a model says of one slide: a `Call`, and what it rests on.

    Attributes
    ----------
    patches : int
        How many showed tissue, in focus or not.
    usable : float
        The share of the region that the score rests on.
    lost : dict
        The share of the region that each cause left out.
    standard_error : float
        Of the score, where only a sample of the region was read; otherwise 0.
    share_read : float
        Of the region. Below 1, `evidence` holds only that sample, and the shares are estimates.
    tissue : dict
        For each tissue class that the slide holds, its `share` and its mean `scores`. It is empty
        if the model has no tissue classes.
    evidence : Evidence
    windows : WindowMap
        Each window's nearest codeword.
    others : tuple of Prediction
        Those for the model's further targets; see `targets`.
    seconds : dict
        Time per stage, added over threads.
    """

    patches: int
    usable: float
    lost: dict[str, float]
    standard_error: float
    evidence: Evidence = field(repr=False, compare=False)
    windows: WindowMap = field(repr=False, compare=False)
    share_read: float = 1.0
    tissue: dict[str, ClassScores] = field(default_factory=dict, repr=False)
    others: tuple[Prediction, ...] = field(default=(), repr=False)
    seconds: dict[str, float] = field(default_factory=dict, repr=False, compare=False)

    @property
    def targets(self) -> dict[str, Prediction]:
        """The prediction for each of the model's targets, by name. This one is the first."""
        return {each.target.name: each for each in (self, *self.others)}

    def without_windows(self) -> Prediction:
        """A small copy, without the evidence and codes that a whole cohort could not afford."""
        none, grid = np.empty(0), np.empty((0, 0), np.int8)
        return replace(
            self,
            evidence=Evidence(np.empty((0, 4), int), none, none, grid.ravel(), grid, (0.0, 0.0)),
            windows=replace(self.windows, codes=grid, patch_codes=grid),
            others=tuple(each.without_windows() for each in self.others),
        )
