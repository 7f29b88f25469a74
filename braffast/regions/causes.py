"""Why a part of a slide's region does not count towards its score."""

from enum import IntEnum

import numpy as np


class Cause(IntEnum):
    """A patch's state, as held in int8 grids. Store entries hold these numbers."""

    OUTSIDE = -1  # not in the region at all
    USED = 0
    BLUR = 1
    INK = 2
    FOLD = 3
    GLASS = 4
    UNFAMILIAR = 5  # unlike all training tissue
    NOT_TUMOUR = 6
    # The tissue classes. A model leaves out those that it did not learn from.
    TUMOUR = 7
    MUCOSA = 8
    STROMA = 9  # muscle too
    LYMPHOID = 10
    FAT = 11
    MUCIN = 12
    DEBRIS = 13

    @property
    def text(self) -> str:
        """As in `Evidence.left_out`: "blur", "not tumour", or "" for a patch that is used."""
        return "" if self is Cause.USED else self.name.lower().replace("_", " ")


ARTEFACTS = (Cause.BLUR, Cause.INK, Cause.FOLD)
TISSUE_CLASSES = tuple(cause for cause in Cause if cause >= Cause.TUMOUR)
# Tissue that is sound, but not what a model is about.
OTHER_TISSUE = (Cause.NOT_TUMOUR, *TISSUE_CLASSES)
_TEXTS = np.array([cause.text for cause in Cause if cause >= Cause.USED], object)


def cause_texts(causes: np.ndarray) -> np.ndarray:
    """Return the `text` of each of these causes."""
    return _TEXTS[causes]
