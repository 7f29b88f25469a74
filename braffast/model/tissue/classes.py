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
# Unsure windows make a focus too if they are solid: this share of 5 × 5.
_SOLID_SHARE = 0.75
# A small field has no room for a focus. So it is also enough that this share of a region is
# tumour, with any mucin that is joined to it. A third of that must be tumour itself.
AMPLE_SHARE = 0.3
# Less will do inside an outline, which someone drew around tumour, and in a sample, whose windows
# are too far apart for a focus.
_LESSER_SHARE = 0.1
# With this mean of those log odds, the region that a sample stands for has a focus too.
_CLEAR_IN_SAMPLE = 0.9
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
    is_clear: bool  # whether reading more than a sample would find tumour too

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

    def finish(self, found: np.ndarray | bool = True) -> TissueMap:
        """`found` is a grid of the windows that a model's own finder takes for tumour."""
        patches = self._descriptor.squares(self._layout.kept)
        fullness = patches / self._descriptor.side**2
        lenient = self._layout.outlined or self._layout.quick is not None
        return map_tissue(self._probabilities, patches, fullness, found, lenient=lenient)


def tissue_of(
    slide: Described, classifier: TissueClassifier, found: np.ndarray | bool = True
) -> TissueMap:
    tally = ClassTally(classifier, slide.extraction.descriptor, slide.layout)
    for positions, values, _ in each_rows(slide):
        tally.add(positions, values)
    return tally.finish(found)


def map_tissue(
    probabilities: np.ndarray,
    patches: np.ndarray,
    fullness: np.ndarray,
    region: np.ndarray | bool = True,
    *,
    lenient: bool = False,
) -> TissueMap:
    """Give each window a class.

    Parameters
    ----------
    probabilities : array of shape (window rows, window columns, `TISSUE_CLASSES`)
    patches, fullness : arrays of shape (window rows, window columns)
        The usable patches of each window, as a number and as a share.
    region : bool array of that shape
        The windows of which an ample share must be tumour, if there is no focus.
    lenient
        Whether a lesser share will do.
    """
    is_tissue = patches > 0
    support = _support(probabilities, patches)
    classes = np.full(patches.shape, Cause.OUTSIDE, np.int8)
    classes[is_tissue] = TISSUE_CLASSES[1] + support[:, 1:].argmax(axis=1)
    is_mucin = classes == Cause.MUCIN
    lead = np.full(patches.shape, -np.inf, np.float32)  # of tumour over the best other class
    lead[is_tissue] = support[:, 0] - support[:, 1:].max(axis=1)
    tumour_probability = probabilities[..., 0].astype(np.float32)
    log_odds = _log_odds(tumour_probability) * fullness

    suspect = lead > 0
    lesion = _joined(suspect | is_mucin, suspect)
    foci = neighbourhood_sums(log_odds, 1) >= _FOCUS
    foci |= neighbourhood_sums(suspect * fullness, 2) >= _SOLID_SHARE * 5 * 5
    ample = (_LESSER_SHARE if lenient else AMPLE_SHARE) * patches.sum(where=region)
    is_ample = patches[lesion & region].sum() >= ample
    is_ample &= patches[suspect & region].sum() >= ample / 3
    seeds = foci | (suspect & region) if is_ample else foci
    confirmed = suspect & _joined(lesion, seeds)
    is_tumour = _joined(lead > -_BESIDE_TUMOUR, confirmed, reach=0)
    classes[is_tumour] = Cause.TUMOUR
    return TissueMap(
        classes=classes,
        in_tumour=closed(_joined(is_tumour | is_mucin, is_tumour)) & is_tissue,
        unsure=suspect & ~is_tumour,
        tumour_probability=tumour_probability,
        patches=patches,
        is_clear=bool(foci.any() or log_odds.sum() >= _CLEAR_IN_SAMPLE * fullness.sum()),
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


def _log_odds(probability: np.ndarray) -> np.ndarray:
    """Return 0 for a probability of a half or less."""
    bounded = probability.clip(0.5, _SUREST)
    return np.log(bounded / (1 - bounded))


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


def closed(windows: np.ndarray) -> np.ndarray:
    """Fill the narrow gaps between these windows, by morphological closing."""
    if np.count_nonzero(windows) < 2:
        return windows
    padded = np.pad(windows, _GAP_REACH)
    filled = ~dilate(~dilate(padded, _GAP_REACH), _GAP_REACH)
    return filled[_GAP_REACH:-_GAP_REACH, _GAP_REACH:-_GAP_REACH]
