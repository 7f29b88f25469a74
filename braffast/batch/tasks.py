"""What a batch does with each slide: predict with a model, or inspect its tissue."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Generic, TypeVar

from braffast.batch.fingerprint import digest, fingerprint
from braffast.batch.rows import Row, column_names, inspection_columns, inspection_row, slide_row
from braffast.features.collector import Described, each_rows
from braffast.model.model import load_model
from braffast.model.prediction import Prediction
from braffast.model.recipe import Recipe, load_recipe
from braffast.model.tissue.inspection import (
    WHOLE_TISSUE,
    Inspection,
    inspect_source,
    inspect_stored,
)
from braffast.phrases import percent
from braffast.regions.choice import RegionRule, SlideSource

Result = TypeVar("Result", Prediction, Inspection)


class Task(ABC, Generic[Result]):
    """One kind of work, and its table. It may be sent to a cluster.

    Attributes
    ----------
    recipe : Recipe
        How the slides are described.
    key : str
        A digest that keeps the rows of other tasks and models out of its table.
    settings : tuple
        Options that change its results, so that rows made without them are made again.
    table : str
        What messages call its table.
    """

    recipe: Recipe
    key: str
    settings: tuple[object, ...] = ()
    table: str

    @abstractmethod
    def region_rule(self, **asked: Any) -> RegionRule: ...

    @abstractmethod
    def of_source(
        self, source: SlideSource, threads: int, progress: bool, memory: float | None
    ) -> Result: ...

    @abstractmethod
    def of_stored(self, slide: Described) -> Result | None:
        """Return None if only a sample is stored, and it leaves the result in doubt."""

    @abstractmethod
    def columns(self, *, quick: bool) -> list[str]: ...

    @abstractmethod
    def row(self, name: str, found: Result) -> Row: ...

    @abstractmethod
    def summary(self, found: Result) -> str:
        """Return the result in a line, for someone who watches a folder."""


class Predicting(Task[Prediction]):
    table = "a table as `predict` wrote it with this model"

    def __init__(self, path: str, *, any_tissue: bool = False) -> None:
        self.model = load_model(path)
        if any_tissue:
            self.model = self.model.for_any_tissue()
            self.settings = ("any tissue",)
        self.recipe = self.model.recipe
        self.key = digest(fingerprint(Path(path))[0])

    def region_rule(self, **asked: Any) -> RegionRule:
        return self.model.region_rule(**asked)

    def of_source(
        self, source: SlideSource, threads: int, progress: bool, memory: float | None
    ) -> Prediction:
        return self.model.predict_source(source, threads, progress, memory)

    def of_stored(self, slide: Described) -> Prediction | None:
        if slide.layout.quick:
            return self.model.predict_if_sure(slide.layout, each_rows(slide))
        return self.model.predict_stored(slide)

    def columns(self, *, quick: bool) -> list[str]:
        return column_names(self.model, quick=quick)

    def row(self, name: str, found: Prediction) -> Row:
        return slide_row(self.model, name, found)

    def summary(self, found: Prediction) -> str:
        calls = []
        for name, call in found.targets.items():
            if not call.label:
                calls.append(f"no call: {call.reason}")
            elif len(found.targets) > 1:
                calls.append(f"{name} = {call.label}")
            else:
                calls.append(call.label)
        return "; ".join(dict.fromkeys(calls))


class Inspecting(Task[Inspection]):
    table = "a table as `inspect` wrote it"

    def __init__(self) -> None:
        self.recipe = load_recipe("default")
        self.key = digest("inspect")

    def region_rule(self, **asked: Any) -> RegionRule:
        return RegionRule(**asked, trained=WHOLE_TISSUE)

    def of_source(
        self, source: SlideSource, threads: int, progress: bool, memory: float | None
    ) -> Inspection:
        return inspect_source(source, threads, progress, memory)

    def of_stored(self, slide: Described) -> Inspection:
        return inspect_stored(slide)

    def columns(self, *, quick: bool) -> list[str]:
        return inspection_columns()

    def row(self, name: str, found: Inspection) -> Row:
        return inspection_row(name, found)

    def summary(self, found: Inspection) -> str:
        unsure = f", and {found.unsure_area:.2g} mm² unsure" if found.unsure_area else ""
        return found.reason or f"{percent(found.tumour_share)} tumour{unsure}"
