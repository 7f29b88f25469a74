"""The paper's whole analysis in one call."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from braffast.cohort.cohort import Cohort
from braffast.files import PathLike
from braffast.learn.cases import Cases
from braffast.learn.clinical_columns import SurvivalColumns, clinical_columns
from braffast.learn.codewords import survey
from braffast.learn.estimate import Estimate, estimate
from braffast.learn.train import check_arguments
from braffast.model.model import Model
from braffast.model.recipe import Recipe
from braffast.report.evaluation import Evaluation
from braffast.report.folder import check_folder
from braffast.report.metrics import gather_metrics, telling_slides


def evaluate(
    cohort: Cohort,
    recipe: Recipe | PathLike = "default",
    folds: int = 10,
    seed: int = 0,
    *,
    output: PathLike | None = None,
    hold_out: str | None = None,
    model: Model | PathLike | None = None,
    permutations: int = 0,
    sensitivity: float | None = None,
    score_column: str | None = None,
    strata: str | Sequence[str] = (),
    survival: str | Sequence[SurvivalColumns] = (),
    one_slide_per_patient: bool = False,
    **run_options: Any,
) -> Evaluation:
    """Estimate how well the slides predict the label, on patients that the model has not seen.

    Parameters
    ----------
    cohort
        The slides, their labels and their patients.
    recipe
        "default", "paper", a TOML file or a recipe.
    folds, seed
        The outer folds of the cross-validation, and the seed of every random step.
    output
        A folder for the report. It is checked first; `Evaluation.save` writes one later.
    hold_out
        A column, such as a site, whose values are left out one at a time in place of folds.
    model
        A fixed model, or its file, to test on this cohort. Nothing is then trained.
    permutations
        How many times to repeat the estimate on shuffled labels, for a p-value.
    sensitivity
        Set each fold's threshold, from its training data, to find this share of positives.
    score_column
        A continuous molecular score to plot against the image's score.
    strata
        Clinical columns to tabulate and to test against the calls.
    survival
        Pairs of columns, as "TIME,EVENT" or (TIME, EVENT). "EVENT=VALUE" names the event.
    one_slide_per_patient
        Vouch that no two slides share a patient, for a cohort that lists none.
    **run_options
        As for `train`: ``threads``, ``store``, ``scheduler`` and the rest.

    Examples
    --------
    >>> result = bf.evaluate(bf.read_cohort("cohort.csv"), strata=["stage"])  # doctest: +SKIP
    >>> result.auc, result.auc_interval  # doctest: +SKIP
    >>> result.save("out")  # doctest: +SKIP
    """
    check_arguments(cohort, seed, sensitivity)
    columns = clinical_columns(cohort, strata, score_column, survival)
    if output is not None:
        check_folder(output)
        run_options.setdefault("scratch", Path(output))
    with estimate(
        cohort,
        recipe,
        folds=folds,
        seed=seed,
        hold_out=hold_out,
        model=model,
        permutations=permutations,
        sensitivity=sensitivity,
        one_slide_per_patient=one_slide_per_patient,
        **run_options,
    ) as held_out:
        slides = _slide_cases(cohort, held_out)
        shown = [index for indices in telling_slides(slides).values() for index in indices]
        codewords = survey(held_out.model, held_out.described, held_out.patients, shown)
    target = None if sensitivity is None else float(sensitivity)
    settings = {"seed": int(seed), "hold_out": hold_out, "target_sensitivity": target}
    metrics = gather_metrics(cohort, held_out, slides, columns, codewords, settings)
    evaluation = Evaluation(metrics, held_out.model, cohort, held_out, slides, columns, codewords)
    if output is not None:
        evaluation.save(output)
    return evaluation


def _slide_cases(cohort: Cohort, held_out: Estimate) -> Cases:
    predictions = held_out.predictions
    return Cases(
        "slide",
        patients=np.array(held_out.patients),
        folds=np.array(held_out.fold),
        labels=np.array(cohort.labels, bool),
        scores=np.array([each.score for each in predictions], float),
        thresholds=np.array([each.threshold for each in predictions], float),
        probabilities=np.array([each.probability for each in predictions], float),
        flagged=np.array([bool(each.reason) for each in predictions]),
    )
