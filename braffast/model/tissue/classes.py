"""From each window's probabilities to the classes of a whole slide, and its tumour."""

from typing import NamedTuple

import numpy as np

from braffast.features.collector import Described, Layout, each_rows
from braffast.features.descriptor import Descriptor
from braffast.model.neighbours import neighbourhood_means, neighbourhood_sums
from braffast.model.tissue.classifier import TissueClassifier
from braffast.regions.causes import TISSUE_CLASSES, Cause
from braffast.regions.components import Components, dilate

# Neighbours that all agree add this much to a class's log probability.
_VOTE = 3.0
# Inflamed and crushed tissue give scattered, unsure windows of tumour. So these count only where
# they are joined to a focus: 3 × 3 windows whose log odds of tumour add up to this. Four windows
# at 98% are enough, and so are nine at 83%.
_FOCUS = 14.0
_SUREST = 0.99
# A small field has no room for a focus. There it is enough that this share of it is tumour, with
# any mucin that is joined to it.
_AMPLE_SHARE = 0.3
# Nor has a sample. But a share this large of a whole section is seldom an error.
_AMPLE_SAMPLED_SHARE = 0.1
# Beside tumour, more tumour is far likelier than elsewhere: by about this, in log odds.
_BESIDE_TUMOUR = 1.5
# Tumour takes in gaps of up to twice this many windows, which hold its own stroma.
_GAP_REACH = 2


class TissueMap(NamedTuple):
    """Grids of shape (window rows, window columns)."""

    classes: np.ndarray  # a `Cause` for each window, and OUTSIDE where it has no values
    in_tumour: np.ndarray  # the tumour, the mucin that is joined to it, and what they enclose
    unsure: np.ndarray  # most like tumour, but too few or too faint to count as it
    tumour_probability: np.ndarray  # of each window alone
    patches: np.ndarray  # how many are usable

    @property
    def has_tumour(self) -> bool:
        return bool(self.in_tumour.any())


class ClassTally:
    """Takes one slide's rows in any order, and keeps each window's probabilities."""

    def __init__(
        self, classifier: TissueClassifier, descriptor: Descriptor, layout: Layout
    ) -> None:
        self._classifier = classifier
        self._descriptor = descriptor
        self._layout = layout
        shape = [-(-size // descriptor.side) for size in layout.causes.shape]
        self._probabilities = np.zeros((*shape, len(TISSUE_CLASSES)), np.float16)

    def add(self, positions: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the `Cause` of each of these windows' likeliest class, without its neighbours."""
        probabilities = self._classifier.probabilities(values)
        self._probabilities[tuple(positions.T)] = probabilities
        return TISSUE_CLASSES[0] + probabilities.argmax(axis=1)

    def finish(self) -> TissueMap:
        patches = self._descriptor.squares(self._layout.kept)
        fullness = patches / self._descriptor.side**2
        return map_tissue(self._probabilities, patches, fullness, sampled=bool(self._layout.quick))


def tissue_of(slide: Described, classifier: TissueClassifier) -> TissueMap:
    tally = ClassTally(classifier, slide.extraction.descriptor, slide.layout)
    for positions, values, _ in each_rows(slide):
        tally.add(positions, values)
    return tally.finish()


def map_tissue(
    probabilities: np.ndarray, patches: np.ndarray, fullness: np.ndarray, *, sampled: bool = False
) -> TissueMap:
    """Give each window a class.

    Parameters
    ----------
    probabilities : array of shape (window rows, window columns, `TISSUE_CLASSES`)
    patches, fullness : arrays of shape (window rows, window columns)
        The usable patches of each window, as a number and as a share.
    sampled
        Whether the windows are only a sample of the region.
    """
    is_tissue = patches > 0
    support = _support(probabilities, patches)
    classes = np.full(patches.shape, Cause.OUTSIDE, np.int8)
    classes[is_tissue] = TISSUE_CLASSES[1] + support[:, 1:].argmax(axis=1)
    is_mucin = classes == Cause.MUCIN
    lead = np.full(patches.shape, -np.inf, np.float32)  # of tumour over the best other class
    lead[is_tissue] = support[:, 0] - support[:, 1:].max(axis=1)
    tumour_probability = probabilities[..., 0].astype(np.float32)

    suspect = lead > 0
    lesion = _joined(suspect | is_mucin, suspect)
    ample = _AMPLE_SAMPLED_SHARE if sampled else _AMPLE_SHARE
    if lesion.any() and patches[lesion].sum() < ample * patches.sum():
        lesion = _joined(lesion, _foci(tumour_probability, fullness))
    is_tumour = _joined(lead > -_BESIDE_TUMOUR, suspect & lesion, reach=0)
    classes[is_tumour] = Cause.TUMOUR
    return TissueMap(
        classes=classes,
        in_tumour=_closed(_joined(is_tumour | is_mucin, is_tumour)) & is_tissue,
        unsure=suspect & ~is_tumour,
        tumour_probability=tumour_probability,
        patches=patches,
    )


def _support(probabilities: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """Return, for each window of tissue and each class, its log probability and the vote."""
    is_tissue = patches > 0
    own = probabilities[is_tissue].astype(np.float32)
    support = np.log(np.maximum(own, 1e-6))
    if len(own) > 1:
        for index in range(len(TISSUE_CLASSES)):
            votes = neighbourhood_means(probabilities[..., index].astype(np.float32), patches, 1)
            support[:, index] += _VOTE * votes[is_tissue]
    return support


def _foci(probability: np.ndarray, fullness: np.ndarray) -> np.ndarray:
    bounded = probability.clip(0.5, _SUREST)
    log_odds = np.log(bounded / (1 - bounded))
    return neighbourhood_sums(log_odds * fullness, 1) >= _FOCUS


def _joined(windows: np.ndarray, seeds: np.ndarray, reach: int = 1) -> np.ndarray:
    """Return those of `windows` that lead to a seed, across gaps of up to twice `reach`."""
    if not seeds.any():
        return np.zeros_like(windows)
    if not (windows & ~seeds).any():
        return windows
    groups = Components(dilate(windows, reach))
    reached = np.zeros_like(windows)
    groups.paint(reached, groups.count(seeds) > 0, True)
    return windows & reached


def _closed(windows: np.ndarray) -> np.ndarray:
    """Fill the narrow gaps between these windows, by morphological closing."""
    if np.count_nonzero(windows) < 2:
        return windows
    padded = np.pad(windows, _GAP_REACH)
    closed = ~dilate(~dilate(padded, _GAP_REACH), _GAP_REACH)
    return closed[_GAP_REACH:-_GAP_REACH, _GAP_REACH:-_GAP_REACH]
