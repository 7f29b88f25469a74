"""Leaving out of a slide's score the tissue that its model did not learn from."""

import numpy as np

from braffast.features.collector import Layout
from braffast.features.descriptor import Descriptor
from braffast.features.texture import NOT_HE
from braffast.model.prediction import DROPPED, NO_TUMOUR, ScoredWindows
from braffast.model.tissue.classes import ClassTally
from braffast.model.tissue.rule import TissueRule, are_of
from braffast.model.windows.finder import FinderTally
from braffast.model.windows.scorer import WindowMean, WindowTally
from braffast.model.windows.space import Limits
from braffast.regions.causes import Cause

_NO_TUMOUR = f"{NO_TUMOUR}: if there is some, check the resolution, or give --any-tissue"


class TissueTally:
    """Wraps another tally, gives its windows their tissue classes, and applies a `TissueRule`."""

    def __init__(
        self,
        tally: WindowTally | FinderTally,
        rule: TissueRule,
        limits: Limits,
        descriptor: Descriptor,
        layout: Layout,
    ) -> None:
        self._tally = tally
        self._rule = rule
        self._limits = limits
        self._classes = ClassTally(rule.classifier, descriptor, layout)
        self._all_inside = layout.outlined or isinstance(tally, FinderTally)
        self._mean_of_all = WindowMean(descriptor.width)

    def add(self, positions: np.ndarray, values: np.ndarray, patches: np.ndarray) -> None:
        classes = self._classes.add(positions, values)
        # The limits on a slide's mean come from the scored classes, so the others stay out of it.
        scored = self._rule.inside if self._all_inside else self._rule.outside
        self._tally.add(positions, values, patches, in_mean=are_of(classes, scored))
        if self._rule.needs_tumour:
            self._mean_of_all.add(values, patches)

    def finish(self) -> ScoredWindows:
        scored, tissue = self._tally.finish(), self._classes.finish()
        has_score = scored.windows.codes != DROPPED
        classes = tissue.classes[has_score]
        counts = self._rule.scored(tissue, all_inside=self._all_inside)[has_score]
        stays = counts | (scored.causes == Cause.NOT_TUMOUR)
        reason = scored.reason
        if self._rule.needs_tumour and len(classes) and not tissue.has_tumour:
            texture = self._limits.texture
            other_stain = texture and texture.unlike_he(self._mean_of_all.value)
            reason = NOT_HE if other_stain else _NO_TUMOUR
        return scored._replace(
            causes=np.where(stays, scored.causes, classes),
            reason=reason,
            classes=classes,
            patches=tissue.patches[has_score],
        )
