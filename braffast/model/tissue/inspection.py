"""What tissue a slide holds, with no model."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from braffast.caching import cached_property
from braffast.errors import BraffastError
from braffast.features.collector import Described, Layout, Rows, each_rows
from braffast.features.scan import scan
from braffast.features.texture import NOT_HE, unlike_he
from braffast.files import PathLike
from braffast.model.evidence import count_causes, place_causes, too_little
from braffast.model.prediction import NO_TUMOUR, union_of_boxes
from braffast.model.recipe import load_recipe
from braffast.model.tissue.classes import ClassTally
from braffast.model.tissue.classifier import classifier_for
from braffast.model.windows.scorer import WindowMean
from braffast.regions.causes import ARTEFACTS, TISSUE_CLASSES, Cause, cause_texts
from braffast.regions.choice import RegionRule, SlideSource, TrainedRegion

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

    from braffast.regions.choice import Outline

CAUTION = (
    "The tissue classes are for colorectal H&E, and can miss a tumour. For research only, not for "
    "diagnosis."
)
# As with a model of whole tissue, an outline is used only if it is asked for.
WHOLE_TISSUE = TrainedRegion(outlined=False)


@dataclass(frozen=True, eq=False)
class Inspection:
    """The tissue classes of one slide, from `inspect_slide`.

    Attributes
    ----------
    boxes : int array of shape (windows, 4)
        Top, left, bottom and right, in full-resolution pixels. Boxes do not overlap.
    classes : array of str, of shape (windows,)
        "tumour", "mucosa", "stroma" (muscle too), "lymphoid", "fat", "mucin" or "debris". A window
        with nothing usable has the cause: "blur", "ink", "fold" or, inside an outline, "glass".
    tumour_probabilities : float array of shape (windows,)
        Of each window alone, before its neighbours have a say. NaN for an artefact.
    in_tumour : bool array of shape (windows,)
        The windows of `tumour`.
    unsure : bool array of shape (windows,)
        Windows that are most like tumour, but too scattered or too faint to count. They have
        their next likeliest class, and are worth a look.
    unsure_area : float
        Their mm².
    areas : dict
        The mm² of each of the seven classes.
    tumour_share : float
        The class "tumour" as a share of their sum.
    lost : dict
        The share of all the tissue that "blur", "ink" and "fold" each hide.
    tumour : shapely geometry
        The tumour, with its mucin and what they enclose, in full-resolution pixels. It is empty
        if none was found.
    reason : str
        Why the classes are unreliable, or "".
    causes, patch_causes, patch_size
        As in `Evidence`, with a window's class as its cause.
    seconds : dict
        Time per stage, added over threads.
    """

    areas: dict[str, float]
    lost: dict[str, float]
    unsure_area: float
    reason: str
    boxes: np.ndarray = field(repr=False)
    causes: np.ndarray = field(repr=False)
    tumour_probabilities: np.ndarray = field(repr=False)
    in_tumour: np.ndarray = field(repr=False)
    unsure: np.ndarray = field(repr=False)
    patch_causes: np.ndarray = field(repr=False)
    patch_size: tuple[float, float] = field(repr=False)
    seconds: dict[str, float] = field(default_factory=dict, repr=False)

    @property
    def classes(self) -> np.ndarray:
        return cause_texts(self.causes)

    @property
    def tumour_share(self) -> float:
        total = sum(self.areas.values())
        return self.areas[Cause.TUMOUR.text] / total if total else math.nan

    @cached_property
    def tumour(self) -> BaseGeometry:
        return union_of_boxes(self.boxes[self.in_tumour])

    def without_windows(self) -> Inspection:
        """Return a small copy, which a whole cohort can afford."""
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        emptied: dict[str, Any] = {name: each[:0].copy() for name, each in arrays.items()}
        return replace(self, **emptied)


def inspect_slide(
    slide: PathLike | np.ndarray,
    mpp: float | None = None,
    threads: int | None = None,
    *,
    outline: Outline | None = None,
    outline_classes: str | Iterable[str] | None = None,
    pen: bool = False,
    force_mpp: bool = False,
    progress: bool = False,
    memory: float | None = None,
) -> Inspection:
    """Give each window of a colorectal H&E slide a tissue class. It needs no model.

    It reads all the tissue, unless `outline`, `outline_classes` or `pen` asks for a part. The
    parameters are those of `Model.predict`.

    Examples
    --------
    >>> seen = inspect_slide("S1.ndpi")
    >>> list(seen.areas)
    ['tumour', 'mucosa', 'stroma', 'lymphoid', 'fat', 'mucin', 'debris']
    >>> len(seen.classes) == len(seen.boxes)
    True
    """
    rule = RegionRule(
        outline_classes=outline_classes, pen=pen, force_mpp=force_mpp, trained=WHOLE_TISSUE
    )
    return inspect_source(rule.source(slide, outline, mpp), threads, progress, memory)


def find_tumour(slide: PathLike, mpp: float | None, *, force_mpp: bool) -> BaseGeometry:
    """Return `Inspection.tumour`. A slide with none, or with no reliable answer, is an error."""
    seen = inspect_slide(slide, mpp, force_mpp=force_mpp)
    if seen.reason:
        raise BraffastError(f"{slide}: {seen.reason}.")
    if seen.tumour.is_empty:
        unsure = f", but {seen.unsure_area:.2g} mm² is unsure" if seen.unsure_area else ""
        raise BraffastError(f"{slide}: {NO_TUMOUR}{unsure}. If there is some, outline it by hand.")
    return seen.tumour


def inspect_source(
    source: SlideSource, threads: int | None, progress: bool, memory: float | None
) -> Inspection:
    extraction = load_recipe("default").extraction
    with scan(source, extraction, sampled=False, threads=threads, memory=memory) as opened:
        stopwatch = opened.collector.stopwatch
        tally = _InspectionTally(opened.collector.layout)

        def take(rows: Rows) -> None:
            with stopwatch.stage("coding"):
                tally.add(rows.positions, rows.values, rows.counts)

        opened.run(take, threads, progress)
    with stopwatch.stage("coding"):
        seen = tally.finish()
    seen.seconds.update(stopwatch.seconds)
    return seen


def inspect_stored(slide: Described) -> Inspection:
    tally = _InspectionTally(slide.layout)
    for rows in each_rows(slide):
        tally.add(*rows)
    return tally.finish()


class _InspectionTally:
    def __init__(self, layout: Layout) -> None:
        recipe = load_recipe("default")
        descriptor = recipe.extraction.descriptor
        classifier = classifier_for(recipe)
        assert classifier
        self._layout = layout
        self._side = descriptor.side
        self._classes = ClassTally(classifier, descriptor, layout)
        self._mean = WindowMean(descriptor.width)

    def add(self, positions: np.ndarray, values: np.ndarray, patches: np.ndarray) -> None:
        if len(positions):
            self._classes.add(positions, values)
            self._mean.add(values, patches)

    def finish(self) -> Inspection:
        layout, tissue = self._layout, self._classes.finish()
        window_causes, patch_causes = place_causes(tissue.classes, self._side, layout.causes)
        _, counts = count_causes(patch_causes)
        classified = sum(counts[kind] for kind in TISSUE_CLASSES)
        hidden = {cause: counts[cause] for cause in ARTEFACTS}
        total = max(classified + sum(hidden.values()), 1)
        patch_area = math.prod(layout.patch_size) * (layout.scan_mpp / 1000) ** 2

        shown = window_causes != Cause.OUTSIDE
        probabilities = np.where(tissue.patches > 0, tissue.tumour_probability, np.nan)
        return Inspection(
            areas={kind.text: counts[kind] * patch_area for kind in TISSUE_CLASSES},
            lost={cause.text: count / total for cause, count in hidden.items()},
            unsure_area=int(tissue.patches[tissue.unsure].sum()) * patch_area,
            reason=self._reason(classified, hidden),
            boxes=layout.boxes(np.argwhere(shown), self._side),
            causes=window_causes[shown],
            tumour_probabilities=probabilities[shown],
            in_tumour=tissue.in_tumour[shown],
            unsure=tissue.unsure[shown],
            patch_causes=patch_causes,
            patch_size=layout.patch_size,
        )

    def _reason(self, classified: int, hidden: dict[Cause, int]) -> str:
        if classified and unlike_he(self._mean.value):
            return NOT_HE
        if not classified and not any(hidden.values()):
            return "too little tissue: none of it is 128 × 128 µm"
        return too_little(classified, dict.fromkeys(Cause, 0) | hidden, 0, 1)
