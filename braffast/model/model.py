"""A trained model: applying it to one slide, saving it and opening it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from braffast.caching import cached_property
from braffast.container import Container, write_container
from braffast.errors import BraffastError
from braffast.features.collector import Collector, Described, Layout, Rows, each_rows
from braffast.features.scan import Scan, scan
from braffast.features.tile_files import TileFile
from braffast.files import PathLike
from braffast.model.codebooks.scorer import CodebookScorer, CodebookTally
from braffast.model.codebooks.version1 import upgrade
from braffast.model.evidence import predictions
from braffast.model.file import MODEL, check_target, contents_of, flatten, require_path, unflatten
from braffast.model.head import Head
from braffast.model.origin import Origin, check_private
from braffast.model.prediction import Prediction, ScoredWindows
from braffast.model.recipe import Recipe, UnknownDescriptorError
from braffast.model.target import Target
from braffast.model.tissue.rule import TissueRule, label_text
from braffast.model.tissue.tally import TissueTally
from braffast.model.version2 import upgrade_version2
from braffast.model.windows.doubt import in_doubt
from braffast.model.windows.finder import NO_FINDER, FinderTally, TumourFinder, tumour_outline
from braffast.model.windows.scorer import WindowScorer, WindowTally
from braffast.model.windows.space import Limits, WindowSpace
from braffast.regions.choice import RegionRule, SlideSource, TrainedRegion

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

    from braffast.regions.choice import Outline

Tally = WindowTally | FinderTally | TissueTally | CodebookTally


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Model:
    """A trained model. Get one from `train` or `load_model`.

    Attributes
    ----------
    recipe : Recipe
    heads : tuple of Head
        One for each target.
    positive, negative : str
        The names of the first target's two classes.
    threshold : float
        The first target's. It is 0, unless a sensitivity was asked for.
    finder : TumourFinder or None
        A model trained on outlines has one, if they left enough other tissue to learn from.
    tissue : TissueRule or None
        With the recipe "default": the tissue classes that it learnt from, and so scores.
    """

    recipe: Recipe
    heads: tuple[Head, ...]
    origin: Origin
    # With quality control.
    space: WindowSpace | None = None
    limits: Limits | None = None
    # One of these, by the recipe's method.
    scorer: WindowScorer | None = None
    codebooks: CodebookScorer | None = None
    finder: TumourFinder | None = None
    tissue: TissueRule | None = None

    @property
    def targets(self) -> tuple[Target, ...]:
        return tuple(head.target for head in self.heads)

    @property
    def positive(self) -> str:
        return self._two_classes()[1]

    @property
    def negative(self) -> str:
        return self._two_classes()[0]

    @property
    def threshold(self) -> float:
        return self.heads[0].threshold

    @cached_property
    def codeword_signs(self) -> np.ndarray:
        """For each window codeword, 1 or -1 by the class that it points to; 0 if unused."""
        if self.codebooks:
            return self.codebooks.codeword_signs
        assert self.space and self.scorer
        scores = self.scorer.scores(self.space.features_of_codewords())
        return np.sign(scores[:, 0]).astype(np.int8)

    def predict(
        self,
        slide: PathLike | np.ndarray,
        outline: Outline | None = None,
        mpp: float | None = None,
        threads: int | None = None,
        *,
        outline_classes: str | Iterable[str] | None = None,
        whole_tissue: bool = False,
        pen: bool = False,
        force_mpp: bool = False,
        quick: bool = False,
        any_tissue: bool = False,
        progress: bool = False,
        memory: float | None = None,
    ) -> Prediction:
        """Score one slide, streaming its pixels.

        The parameters are those of `describe_slide`. A model trained on outlines looks for the
        slide's, with the same classes; with none, or with `whole_tissue`, its `finder` finds the
        tumour. One trained on whole tissue uses an outline only if it is given one, or
        `outline_classes`. `memory` raises the budget of 100 MB, within which fewer than `threads`
        may be used.

        With `quick`, it reads a regular sample of the region, and more while a call is in doubt.

        A model that learnt from tumours scores only the tissue classes that they held, and gives no
        label where it sees no tumour. `any_tissue` turns that off.

        Examples
        --------
        >>> found = load_model("braf.model").predict("S1.ndpi")
        >>> evidence = found.evidence
        >>> bool(found.score == np.average(evidence.scores, weights=evidence.weights))
        True
        """
        rule = self.region_rule(
            outline_classes=outline_classes,
            whole_tissue=whole_tissue,
            pen=pen,
            force_mpp=force_mpp,
            quick=quick,
        )
        model = self.for_any_tissue() if any_tissue else self
        return model.predict_source(rule.source(slide, outline, mpp), threads, progress, memory)

    def for_any_tissue(self) -> Model:
        """Return a copy in which the tissue classes leave nothing out."""
        if self.tissue is None:
            return self
        finder = self.finder and replace(self.finder, judged=None)
        return replace(self, tissue=self.tissue.turned_off(), finder=finder)

    def find_tumour(
        self,
        slide: PathLike | np.ndarray,
        mpp: float | None = None,
        threads: int | None = None,
        *,
        force_mpp: bool = False,
        progress: bool = False,
    ) -> BaseGeometry:
        """Outline the tumour that the `finder` sees, as shapely in full-resolution pixels.

        The parameters are those of `predict`. A slide with no tumour raises a BraffastError.
        """
        if self.finder is None:
            raise BraffastError(
                "The model has no tumour finder. Train the recipe 'default' on slides whose "
                "outlines leave other tissue outside."
            )
        source = SlideSource(slide, mpp=mpp, force_mpp=force_mpp)
        found = self.predict_source(source, threads, progress)
        if not found.usable:  # the evidence of a wholly unfamiliar slide still has weights
            name = "The slide" if isinstance(slide, np.ndarray) else slide
            raise BraffastError(f"{name}: {found.reason}.")
        return tumour_outline(found.evidence)

    @property
    def trained_region(self) -> TrainedRegion:
        origin, finder = self.origin, self.finder is not None
        return TrainedRegion(
            origin.outlined,
            origin.outline_classes,
            origin.pen,
            finder,
            bool(self.recipe.tile_values),
        )

    def region_rule(self, **asked: Any) -> RegionRule:
        """The rule for this model's regions, given what the user asked for."""
        if asked.get("quick"):
            self.recipe.require_quick()
        return RegionRule(**asked, trained=self.trained_region)

    def predict_source(
        self,
        source: SlideSource,
        threads: int | None = None,
        progress: bool = False,
        memory: float | None = None,
    ) -> Prediction:
        """Score a slide whose region `region_rule` has settled."""
        if self.recipe.tile_values:
            file = TileFile(Path(str(source.slide)))
            return self.predict_stored(file.join(self.recipe.extraction.descriptor, "the model"))
        with scan(
            replace(source, quick=False),
            self.recipe.extraction,
            sampled=self.needs_sample,
            threads=threads,
            memory=memory,
        ) as opened:
            if source.quick and (found := self._predict_samples(opened, threads)):
                return found
            scoring = SlideScoring(self, opened.collector)
            opened.run(scoring.take, threads, progress)
        return scoring.finish()

    def _predict_samples(self, opened: Scan, threads: int | None) -> Prediction | None:
        """The prediction of the first sample that leaves no doubt."""
        stopwatch, rows = opened.collector.stopwatch, []
        for part in opened.samples():
            with part.each_block(lambda r: (r.positions, r.values, r.counts), threads) as results:
                rows += [found for _, found in results]
            with stopwatch.stage("coding"):
                found = self.predict_if_sure(part.collector.layout, rows)
            if found:
                found.seconds.update(stopwatch.seconds)
                return found
        return None

    def predict_if_sure(
        self, layout: Layout, rows: Iterable[tuple[np.ndarray, ...]]
    ) -> Prediction | None:
        """From a sample's rows, as `each_rows` gives them; None if the rest could change a call."""
        if not self.recipe.extraction.descriptor.squares(layout.kept).any():
            return None
        positions, values, counts = map(np.concatenate, zip(*rows, strict=True))
        tally, order = self.tally(layout), np.lexsort(positions.T[::-1])
        tally.add(positions, values, counts)
        scored = tally.finish()
        found = self.conclude(scored, layout, None)
        assert self.limits
        return None if in_doubt(found, scored, values[order], layout, self.limits) else found

    def predict_stored(self, slide: Described) -> Prediction:
        """Score a slide that is already described."""
        require_recipe(slide, self.recipe)
        layout = slide.layout
        tally = self.tally(layout)
        for rows in each_rows(slide):
            tally.add(*rows)
        return self.conclude(tally.finish(), layout, slide.sample if self.needs_sample else None)

    @property
    def needs_sample(self) -> bool:
        """Whether the limits judge a sample of windows, since the method itself has none."""
        return self.limits is not None and self.scorer is None

    def tally(self, layout: Layout) -> Tally:
        if self.codebooks:
            return CodebookTally(self.codebooks, self.recipe, layout)
        assert self.scorer and self.space and self.limits
        descriptor = self.recipe.extraction.descriptor
        outputs = [target.outputs for target in self.targets]
        windows = WindowTally(self.scorer, self.space, self.limits, descriptor, layout, outputs)
        finder = None if layout.outlined else self.finder
        tally = FinderTally(windows, finder, descriptor, layout) if finder else windows
        if self.tissue:
            return TissueTally(tally, finder, self.tissue, self.limits, descriptor, layout)
        return tally

    def conclude(
        self, scored: ScoredWindows, layout: Layout, sample: np.ndarray | None
    ) -> Prediction:
        familiar = 1.0
        if sample is not None and len(sample):
            assert self.space and self.limits
            embedded = self.space.embed(sample, np.ones(len(sample)))
            familiar = 1 - float(self.limits.unfamiliar(sample, embedded).mean())
            scored = scored._replace(reason=self.limits.reason(sample.mean(0), len(sample)))
        if self.origin.outlined and not (layout.outlined or self.finder):
            scored = scored._replace(reason=NO_FINDER)
        least = self.limits.least_patches if self.limits else 0
        first, *others = predictions(self.heads, scored, layout, least, familiar)
        labels = [label_text(each.target.name, each.label) for each in (first, *others)]
        if barred := [label for label in labels if label in scored.barred_labels]:
            reason = f"it scores as {barred[0]}, but shows no tumour: if there is some, outline it"
            return self.conclude(scored._replace(reason=reason, barred_labels=()), layout, sample)
        return replace(first, others=tuple(others))

    def save(self, path: PathLike) -> None:
        """Write the model, and beside it ``PATH.private``, which is not for sharing.

        A file that is already there stays until the new one is whole.
        """
        check_target(path)
        check_private(path)
        with write_container(path, MODEL) as writer:
            for name, value in flatten(self):
                if isinstance(value, np.ndarray):
                    writer.append(name, value)
                else:
                    writer.facts[name] = value
        self.origin.save_patients(path)

    def _two_classes(self) -> tuple[str, ...]:
        if (target := self.targets[0]).kind != "binary":
            raise BraffastError(
                f"{target.name!r} has no positive class. See the model's `targets`."
            )
        return target.classes

    def __repr__(self) -> str:
        what = ", ".join(target.name for target in self.targets)
        if [target.kind for target in self.targets] == ["binary"]:
            what = f"{self.positive} against {self.negative}"
        return f"<Model '{self.recipe.name}': {what}>"


class SlideScoring:
    """Scores the rows that a collector gives, and keeps no descriptor."""

    def __init__(self, model: Model, collector: Collector) -> None:
        self._model, self._collector = model, collector
        self._tally = model.tally(collector.layout)

    def take(self, rows: Rows) -> None:
        if len(rows.positions):
            with self._collector.stopwatch.stage("coding"):
                self._tally.add(rows.positions, rows.values, rows.counts)

    def finish(self) -> Prediction:
        collector = self._collector
        with collector.stopwatch.stage("coding"):
            sample = collector.sampled() if self._model.needs_sample else None
            prediction = self._model.conclude(self._tally.finish(), collector.layout, sample)
        prediction.seconds.update(collector.stopwatch.seconds)
        return prediction


def require_recipe(slide: Described, recipe: Recipe) -> None:
    if slide.extraction != recipe.extraction:
        raise BraffastError(
            f"{slide.layout.name} was described by another recipe, whose descriptors are not "
            f"those of '{recipe.name}'. Use one recipe for both."
        )


def load_model(path: PathLike) -> Model:
    """Open a model file. It holds only numbers and text, so opening it runs no code.

    Examples
    --------
    >>> load_model("braf.model").positive
    'mutant'
    """
    require_path(path)
    file = Container(path, MODEL)
    with file.reading():
        values = contents_of(file)
        if file.version == 1:
            values = upgrade(values)
        if file.version <= 2:
            values = upgrade_version2(values)
        # Or else the recipe would take the weights that this release ships.
        if values["recipe.descriptor"] == "network" and "recipe.network.weights" not in values:
            raise ValueError("it lacks its network")
        try:
            sizes = _sizes(unflatten(Recipe, values, {"layer settings": 3}, "recipe."))
        except UnknownDescriptorError as error:
            raise BraffastError(f"{path}: {error}") from None
        except BraffastError as error:
            raise ValueError(error) from None
        model = unflatten(Model, values, sizes)
        _check_parts(model, sizes)
        if file.version == 1:
            patients = values["origin.patients"].astype("<u8", casting="no")
            return replace(model, origin=replace(model.origin, patients=patients))
    return replace(model, origin=model.origin.with_patients(path))


def _sizes(recipe: Recipe) -> dict[str, int]:
    """The sizes of arrays that follow from the recipe."""
    return {
        "descriptor values": recipe.extraction.descriptor.width,
        "window values": recipe.window_descriptor.width,
        "directions": 2,
        "patch words": recipe.patch_words,
        "window words": 2 * recipe.window_words,
    }


def _check_parts(model: Model, sizes: dict[str, int]) -> None:
    recipe, outputs = model.recipe, sum(target.outputs for target in model.targets)
    fits = (model.space is not None) == (model.limits is not None) == recipe.quality
    fits &= 0 not in (sizes.get("components"), sizes.get("codewords"))
    if recipe.method == "windows":
        fits &= model.codebooks is None and (
            (sizes["features"], sizes["outputs"])
            == (sizes["components"] + sizes["codewords"], outputs)
        )
    else:
        fits &= model.scorer is model.finder is model.tissue is None and [
            target.kind for target in model.targets
        ] == ["binary"]
        fits &= model.codebooks is not None and (
            model.codebooks.pooled is not None
            or sizes["patch values"] == sizes["descriptor values"]
        )
    if not fits:
        raise ValueError("its parts do not fit its recipe or each other")
