"""A whole biomarker study in one call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from braffast.cohort.cohort import Cohort
from braffast.errors import BraffastError
from braffast.evaluation.cases import TargetCases
from braffast.evaluation.codewords import CodewordUse, codeword_summary, codeword_use
from braffast.evaluation.columns import ClinicalColumns, SurvivalColumns, clinical_columns
from braffast.evaluation.cross_validation import HeldOut, held_out_predictions
from braffast.evaluation.examples import Examples, choose_examples
from braffast.evaluation.metrics import gather_metrics, shown_name
from braffast.evaluation.performance import Result
from braffast.files import PathLike
from braffast.model.model import Model
from braffast.model.prediction import Prediction
from braffast.model.recipe import Recipe
from braffast.training.train import check_arguments


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """The numbers of an evaluation, and all that its report draws."""

    metrics: Result
    held_out: HeldOut
    columns: ClinicalColumns
    examples: list[Examples]
    codewords: CodewordUse | None

    @property
    def model(self) -> Model:
        """The model fitted on every slide, or the fixed one that was tested."""
        return self.held_out.model

    @property
    def cases(self) -> list[TargetCases]:
        return self.held_out.cases

    @property
    def targets(self) -> dict[str, Result]:
        """Each target's part of `metrics`, by name."""
        return {each["label"]: each for each in self.metrics["targets"]}

    @property
    def predictions(self) -> list[Prediction]:
        """Each slide's held-out prediction, without its evidence."""
        return list(self.held_out.predictions)

    @property
    def folds(self) -> list[str]:
        """The fold in which each slide was held out."""
        return self.held_out.folds.tolist()

    @property
    def scores(self) -> NDArray[np.float64]:
        """Each slide's held-out score; NaN if it has no usable window."""
        return np.array([each.score for each in self.held_out.calls(0)])

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """Each slide's held-out probability of being positive, or of the class that was called."""
        return np.array([each.probability for each in self.held_out.calls(0)])

    @property
    def auc(self) -> float:
        """The AUC of the pooled held-out scores; of several classes, their mean AUC."""
        return self._first_auc["value"]

    @property
    def auc_interval(self) -> tuple[float, float]:
        """Its 95% interval."""
        return tuple(self._first_auc["interval"])

    @property
    def auc_unit(self) -> str:
        """What the AUC ranks: "patient", or "slide" if any patient has both labels."""
        return self._first_auc["unit"]

    @property
    def _first_auc(self) -> Result:
        first = self.metrics["targets"][0]
        if not first["classes"]:
            raise BraffastError(f"{first['label']!r} has no AUC. See targets[{first['label']!r}].")
        return first

    def prediction_rows(self) -> Iterator[list]:
        """Give the header of ``predictions.csv``, then a row for each slide and known target."""
        held_out, rows = self.held_out, []
        for index, found in enumerate(self.cases):
            target, calls = found.target, held_out.calls(index)
            for row, truth in zip(found.rows, found.slides.truths.tolist(), strict=True):
                call = calls[row]
                cells = {
                    "slide": held_out.cohort.names[row],
                    "label": call.label,
                    "score": call.score,
                    "probability": call.probability,
                    "patient": held_out.patients[row],
                    "truth": target.classes[int(truth)] if target.classes else truth,
                    "fold": str(held_out.folds[row]),
                    "threshold": call.threshold,
                    "reason": call.reason,
                }
                if target.kind == "binary" and call.label:  # as this cohort spells its classes
                    cells["label"] = target.classes[call.positive]
                if len(self.cases) > 1:
                    cells["target"] = target.name
                if not target.classes:
                    cells["value"] = call.value
                if target.kind == "outcome":
                    cells["truth"], cells["event"] = truth[0], int(truth[1])
                for kind, each in (("score", call.scores), ("probability", call.probabilities)):
                    named = zip(target.classes, each, strict=False)
                    cells |= {f"{kind}_{k}": v for k, v in named if target.kind == "classes"}
                rows.append(cells | ({"synthetic": "yes"} if self.metrics["synthetic"] else {}))
        yield (header := list(dict.fromkeys(name for cells in rows for name in cells)))
        for cells in rows:
            yield [cell if (cell := cells.get(name, "")) == cell else "" for name in header]  # NaN


def evaluate(
    cohort: Cohort,
    recipe: Recipe | PathLike = "default",
    folds: int = 10,
    seed: int = 0,
    *,
    hold_out: str | None = None,
    sensitivity: float | None = None,
    covariates: str | Sequence[str] = (),
    strata: str | Sequence[str] = (),
    site_column: str | None = "site",
    score_column: str | None = None,
    survival: str | Sequence[SurvivalColumns] = (),
    **options: Any,
) -> Results:
    """Score each slide with a model that has not seen its patient, and analyse the scores.

    `braffast.evaluate` describes the options, and adds the report.
    """
    check_arguments(cohort, seed, sensitivity)
    columns = clinical_columns(
        cohort,
        strata=strata,
        covariates=covariates,
        site_column=site_column,
        score_column=score_column,
        survival=survival,
    )
    with held_out_predictions(
        cohort,
        recipe,
        folds=folds,
        seed=seed,
        hold_out=hold_out,
        sensitivity=sensitivity,
        **options,
    ) as held_out:
        predict, maps_a_kind = cache(held_out.with_evidence), 2 if len(cohort.targets) == 1 else 1
        examples = [
            choose_examples(found, partial(_of_head, predict, head), maps_a_kind)
            for found, head in zip(held_out.cases, held_out.heads, strict=True)
        ]
        use = None
        if held_out.model.codebooks and not held_out.model.codebooks.pooled:
            use = codeword_use(held_out.model, held_out.slides, held_out.patients)
    columns, wanted = (
        columns.subset(held_out.kept),
        None if sensitivity is None else float(sensitivity),
    )
    settings = {"seed": int(seed), "hold_out": hold_out, "target_sensitivity": wanted}
    metrics = gather_metrics(held_out, columns, settings)
    names = [shown_name(name) for name in held_out.cohort.names]
    labels, model = held_out.truths[0] == 1, held_out.model
    metrics["codewords"] = use and codeword_summary(use, model.codeword_signs, labels, names)
    return Results(metrics, held_out, columns, examples, use)


def _of_head(predict: Any, head: int, row: int) -> Prediction:
    found = predict(row)
    return (found, *found.others)[head]
