"""Leaving out of a slide's score the tissue that its model did not learn from."""

import numpy as np

from braffast.features.collector import Layout
from braffast.features.descriptor import Descriptor
from braffast.features.texture import NOT_HE
from braffast.model.evidence import count_causes
from braffast.model.prediction import DROPPED, NO_TUMOUR, ScoredWindows
from braffast.model.tissue.classes import ClassTally
from braffast.model.tissue.rule import TissueRule, are_of
from braffast.model.windows.finder import NOTHING_FOUND, FinderTally, TumourFinder
from braffast.model.windows.scorer import WindowMean, WindowTally
from braffast.model.windows.space import Limits
from braffast.phrases import percent
from braffast.regions.causes import ARTEFACTS, Cause

_NO_TUMOUR = f"{NO_TUMOUR}: if there is some, outline it. --any-tissue scores a slide regardless"
# With this share of the tissue under artefacts, the tumour may well be there.
_HIDING_SHARE = 0.2


class TissueTally:
    """Wraps another tally, gives its windows their tissue classes, and applies a `TissueRule`.

    `finder` is that of a `FinderTally`, and otherwise None.
    """

    def __init__(
        self,
        tally: WindowTally | FinderTally,
        finder: TumourFinder | None,
        rule: TissueRule,
        limits: Limits,
        descriptor: Descriptor,
        layout: Layout,
    ) -> None:
        self._tally = tally
        self._finder = finder
        self._rule = rule
        self._limits = limits
        self._layout = layout
        self._classes = ClassTally(rule.classifier, descriptor, layout)
        # The classes that are scored within the built-in tumour, and elsewhere.
        self._inside, self._outside = rule.inside, rule.outside
        if layout.outlined:
            self._inside = self._outside = rule.outlined
        elif finder:
            self._outside = rule.inside
        self._mean_of_all = WindowMean(descriptor.width)

    def add(self, positions: np.ndarray, values: np.ndarray, patches: np.ndarray) -> None:
        classes = self._classes.add(positions, values)
        # The limits on a slide's mean come from the scored classes, so the others stay out of it.
        self._tally.add(positions, values, patches, in_mean=are_of(classes, self._outside))
        if self._rule.needs_tumour:
            self._mean_of_all.add(values, patches)

    def finish(self) -> ScoredWindows:
        scored = self._tally.finish()
        has_score = scored.windows.codes != DROPPED
        found = has_score.copy()  # all, where there is no finder
        found[has_score] = scored.causes != Cause.NOT_TUMOUR
        tissue = self._classes.finish(found)
        inside = are_of(tissue.classes, self._inside)
        outside = are_of(tissue.classes, self._outside)
        counts = found & np.where(tissue.in_tumour, inside, outside)
        if self._finder:
            counts &= self._finder.narrowed(found, tissue, self._rule)

        reason = scored.reason
        if self._rule.needs_tumour and has_score.any() and not tissue.has_tumour:
            counts[:] = False
            reason = self._why_no_tumour()
        elif found.any() and not counts.any():
            reason = NOTHING_FOUND
        classes = tissue.classes[has_score]
        tumour_labels = self._rule.tumour_labels if self._finder else ()
        tumour_matters = self._rule.needs_tumour or bool(tumour_labels)
        return scored._replace(
            causes=np.where((found & ~counts)[has_score], classes, scored.causes),
            reason=reason,
            classes=classes,
            patches=tissue.patches[has_score],
            barred_labels=() if tissue.has_tumour else tumour_labels,
            tumour_in_doubt=tumour_matters and not tissue.is_clear,
        )

    def _why_no_tumour(self) -> str:
        texture = self._limits.texture
        if texture and texture.unlike_he(self._mean_of_all.value):
            return NOT_HE
        used, lost = count_causes(self._layout.causes)
        hidden = sum(lost[cause] for cause in ARTEFACTS)
        if hidden < _HIDING_SHARE * (used + hidden):
            return _NO_TUMOUR
        worst = max(ARTEFACTS, key=lost.__getitem__)
        share = percent(hidden / (used + hidden))
        return f"{share} of the tissue is lost, mostly to {worst.text}, and the rest has no tumour"
