"""A trained model, and what it says of one slide."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.model.blocks import Patches
from braffast.model.descriptors import Described
from braffast.model.encoder import CodedSlide, PatchLevel, WindowLevel
from braffast.model.familiarity import Familiarity
from braffast.model.features import features_of
from braffast.model.origin import Origin
from braffast.model.pooling import Pool
from braffast.model.recipe import Recipe
from braffast.model.scan import Layout, scan
from braffast.model.source import SlideSource, outline_beside
from braffast.model.svm import Svm
from braffast.model.windows import DROPPED, WindowMap, each_frequencies, empty_codes, kept_windows
from braffast.slides.outlines.find import class_names
from braffast.stopwatch import Stopwatch

if TYPE_CHECKING:
    from braffast.model.source import Outline

# Below this, a score is little more than the classifier's intercept.
_LEAST_LIKENESS = 0.01


@dataclass(frozen=True)
class Prediction:
    """What a model says of one slide.

    Attributes
    ----------
    label : str
        The name of the class, or "" for a slide unlike the training slides.
    score : float
        The classifier's margin; higher means more like the positive class.
    probability : float
        Of the positive class, where that class is as common as it was in training.
    reason : str
        Why the label is empty, or "".
    threshold : float
        Scores above it are called positive.
    patches : int
        How many were described.
    windows : WindowMap
    seconds : dict
        Time per stage, added over threads.
    """

    label: str
    score: float
    probability: float
    reason: str
    threshold: float
    patches: int
    windows: WindowMap = field(repr=False, compare=False)
    seconds: dict[str, float] = field(default_factory=dict, repr=False, compare=False)

    @property
    def positive(self) -> bool:
        """Whether the score is above the threshold, whatever the `reason`."""
        return self.score > self.threshold

    def without_windows(self) -> Prediction:
        """A small copy, without the grids of codes that a whole cohort could not afford."""
        nothing = np.empty((0, 0), np.int16)
        return replace(self, windows=replace(self.windows, codes=nothing, patch_codes=nothing))


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """A trained model. Get one from `train` or `load_model`.

    Attributes
    ----------
    recipe : Recipe
    positive, negative : str
        The names of the classes.
    threshold : float
        0, unless a sensitivity was asked for.
    codeword_signs : int8 array
        For each window codeword, 1 or -1 by the class that has more of it, or 0 if it is unused.
    """

    recipe: Recipe
    patch_level: PatchLevel
    window_level: WindowLevel
    svm: Svm
    codeword_signs: np.ndarray
    slope: float
    intercept: float
    threshold: float
    familiarity: Familiarity | None
    origin: Origin

    @property
    def positive(self) -> str:
        return self.origin.positive

    @property
    def negative(self) -> str:
        return self.origin.negative

    def predict(
        self,
        slide: PathLike | np.ndarray,
        outline: Outline | None = None,
        mpp: float | None = None,
        threads: int | None = None,
        *,
        outline_classes: str | Iterable[str] | None = None,
        whole_tissue: bool = False,
        force_mpp: bool = False,
        progress: bool = False,
    ) -> Prediction:
        """Score one slide, streaming its pixels.

        The parameters are those of `describe_slide`. A model trained on outlines looks for the
        slide's, with the same classes, and refuses a slide that has none unless `whole_tissue` is
        set. One trained on whole tissue uses an outline only if it is given one.

        Examples
        --------
        >>> load_model("braf.model").predict("S1.ndpi").probability  # doctest: +SKIP
        """
        if outline is None and self.origin.outlined and not whole_tissue:
            outline = outline_beside(slide)
        region = self.region_for(slide, outline, outline_classes, whole_tissue)
        stopwatch = Stopwatch()
        with scan(SlideSource(slide, *region, mpp, force_mpp), self.recipe, stopwatch) as opened:
            scorer = Scorer(self, opened.layout, stopwatch)
            opened.run(scorer.take, threads, progress)
        return scorer.prediction()

    def region_for(
        self,
        slide: object,
        outline: Outline | None,
        classes: str | Iterable[str] | None,
        whole_tissue: bool,
    ) -> tuple[Outline | None, tuple[str, ...]]:
        """The outline and classes to use on a slide, given the outline that it has."""
        if outline is None and self.origin.outlined and not whole_tissue:
            if not isinstance(slide, str | os.PathLike):
                raise BraffastError(
                    "The model was trained inside outlines. Give outline=, or whole_tissue=True."
                )
            if not os.path.exists(slide):  # noqa: PTH110 (never raises)
                raise BraffastError(f"{slide}: no such file. Check the path.")
            raise BraffastError(
                f"{slide}: the model was trained inside outlines, and this slide has none. Put one "
                "beside it, with its name, or give --outline-dir, or --whole-tissue to use none."
            )
        return None if whole_tissue else outline, class_names(
            classes
        ) or self.origin.outline_classes

    def predict_stored(self, slide: Described) -> Prediction:
        """Score a slide that is already described."""
        return self.predict_coded(self.patch_level.code(slide), slide.layout.scale)

    def predict_coded(self, slide: CodedSlide, scale: tuple[float, float]) -> Prediction:
        codes, frequencies = self.window_level.code(slide)
        likeness = self.svm.likeness(self.window_level.vector(frequencies, slide.pooled))
        score, reason = self.svm.margin(likeness), ""
        if self.familiarity and slide.pooled is not None:
            reason = self.familiarity.reason(slide.pooled, slide.patches)
            if not reason and likeness.max() < _LEAST_LIKENESS:
                reason = "far from every training slide, so that the score says nothing"
        size, stride = self.recipe.window, self.recipe.window_stride
        return Prediction(
            "" if reason else self.label_of(score),
            score,
            self.probability_of(score),
            reason,
            self.threshold,
            slide.patches,
            WindowMap(codes, size, stride, scale, slide.patch_codes),
        )

    def label_of(self, score: float) -> str:
        return self.positive if score > self.threshold else self.negative

    def probability_of(self, score: float) -> float:
        return (1 + math.tanh((self.slope * score + self.intercept) / 2)) / 2

    def window_distances(self, windows: WindowMap) -> np.ndarray:
        """Each window's distance to its codeword; infinite where it was dropped."""
        distances = np.full(windows.codes.shape, np.inf, np.float32)
        kept = windows.codes != DROPPED
        for places, points in each_frequencies(windows.patch_codes, kept, self.recipe):
            nearest = self.window_level.codebook[windows.codes.reshape(-1)[places]]
            distances.reshape(-1)[places] = np.linalg.norm(points - nearest, axis=1)
        return distances

    def save(self, path: PathLike) -> None:
        """Write the model. A file that is already there stays until the new one is whole."""
        from braffast.model.file import save_model

        save_model(self, path)

    def __repr__(self) -> str:
        return f"<Model '{self.recipe.name}': {self.positive} against {self.negative}>"


class Scorer:
    """Takes a slide's patches in any order, and keeps only their codes and running sums."""

    def __init__(self, model: Model, layout: Layout, stopwatch: Stopwatch) -> None:
        self._model, self._layout, self._stopwatch = model, layout, stopwatch
        self._windows = kept_windows(layout.kept, model.recipe, layout.name)
        self._codes = empty_codes(layout.kept.shape, model.recipe.patch_words)
        self._pool = Pool() if model.recipe.textured else None

    def take(self, patches: Patches) -> None:
        with self._stopwatch.stage("describing"):
            features = features_of(patches, self._model.recipe)
        with self._stopwatch.stage("coding"):
            self._codes[tuple(patches.positions.T)] = self._model.patch_level.codes(features)
            if self._pool:
                self._pool.add(features)

    def prediction(self) -> Prediction:
        with self._stopwatch.stage("coding"):
            patches = int(np.count_nonzero(self._layout.kept))
            coded = CodedSlide(
                self._codes, self._windows, patches, self._pool.pooled() if self._pool else None
            )
            prediction = self._model.predict_coded(coded, self._layout.scale)
        prediction.seconds.update(self._stopwatch.seconds)
        return prediction
