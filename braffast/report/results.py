"""`braffast.evaluate` and `braffast.compare`: the analyses, with results that write a report."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from braffast.cohort.cohort import Cohort
from braffast.errors import BraffastError
from braffast.evaluation import evaluate as evaluation
from braffast.evaluation.comparison import compare as comparison
from braffast.evaluation.metrics import METRICS, PREDICTIONS
from braffast.evaluation.performance import Result
from braffast.files import PathLike, csv_line
from braffast.model.recipe import Recipe
from braffast.report import wording
from braffast.report.folder import REPORT, check_folder, replace_result


class Evaluation(evaluation.Results):
    """Held-out results for a cohort.

    Attributes
    ----------
    metrics
        Every number in the report, as in ``metrics.json``.
    targets
        Each target's part of them, by name.
    model
        The model fitted on every slide, or the fixed one that was tested.
    predictions, folds
        Each slide's held-out prediction and its fold, in the cohort's order.
    scores, probabilities, auc, auc_interval, auc_unit
        Those of the first target.
    """

    def __repr__(self) -> str:
        found = "; ".join(
            f"{name} {each['measure']} {wording.ranged(each)} by {each['unit']}"
            for name, each in self.targets.items()
        )
        return f"<Evaluation: {found}{', synthetic data' * self.metrics['synthetic']}>"

    def save(self, folder: PathLike) -> Path:
        """Write the report, its figures, ``metrics.json`` and ``predictions.csv``.

        An earlier result in `folder` is replaced as a whole, or kept if anything fails. Other
        files are left alone. The slides are read again for the report's pictures.

        Returns
        -------
        The path of ``report.html``.
        """
        from braffast.report.study_pages import evaluation_files

        check_folder(folder)
        table = "".join(map(csv_line, self.prediction_rows())).encode(errors="surrogateescape")
        return _write(folder, {**evaluation_files(self), PREDICTIONS: table}, self.metrics)


class Comparison(comparison.PairedResults):
    """Results measured on the same patients. `metrics` holds every number, as ``metrics.json``."""

    def __repr__(self) -> str:
        return (
            f"<Comparison: {'; '.join(map(wording.comparison_verdict, self.metrics['targets']))}>"
        )

    def save(self, folder: PathLike) -> Path:
        """Write the report, its figures and ``metrics.json``, and give the report's path."""
        from braffast.report.study_pages import comparison_files

        if PREDICTIONS in check_folder(folder):
            raise BraffastError(f"{folder} holds a result of `evaluate`. Choose another folder.")
        return _write(folder, comparison_files(self), self.metrics)


def _write(folder: PathLike, files: dict[str, bytes], metrics: Result) -> Path:
    listed = json.dumps({**metrics, "files": sorted([*files, METRICS])}, indent=1, allow_nan=False)
    replace_result(folder, {**files, METRICS: f"{listed}\n".encode()})
    return Path(folder, REPORT)


def evaluate(
    cohort: Cohort,
    recipe: Recipe | PathLike = "default",
    folds: int = 10,
    seed: int = 0,
    *,
    output: PathLike | None = None,
    **options: Any,
) -> Evaluation:
    """Estimate how well the slides predict each target, on patients that the model has not seen.

    Parameters
    ----------
    cohort
        The slides, their targets and their patients.
    recipe
        "default", "texture", "paper", a TOML file or a recipe.
    folds, seed
        The outer folds of the cross-validation, and the seed of every random step.
    output
        A folder for the report. It is checked first; `Evaluation.save` writes one later.

    Other Parameters
    ----------------
    hold_out : str
        A column, such as a site, whose values are left out one at a time in place of folds.
    model : Model or path
        A fixed model to test on this cohort. Nothing is then trained.
    permutations : int
        How many times to repeat the estimate on shuffled labels, for a p-value.
    sensitivity : float
        Set each fold's threshold, from its training data, to find this share of positives.
    covariates : str or list of str
        Clinical columns to fit alone and with the image, and to adjust Cox models for.
    strata : str or list of str
        Columns in whose subgroups to measure the result. Covariates are among them.
    site_column : str or None
        The column that names each slide's lab; by default "site", if there is one.
    score_column : str
        A continuous molecular score to plot against the image's score.
    survival : str or list
        Pairs of columns, as "TIME,EVENT" or (TIME, EVENT). "EVENT=VALUE" names the event.
    one_slide_per_patient : bool
        Vouch that no two slides share a patient, for a cohort that lists none.
    any_tissue, threads, store, scheduler, ...
        As for `train`.

    Examples
    --------
    >>> cohort = bf.read_cohort("cohort.csv", label="label", number="signature")
    >>> result = bf.evaluate(cohort, folds=3, covariates=["stage"])
    >>> [(name, each["measure"]) for name, each in result.targets.items()]
    [('label', 'AUC'), ('signature', 'correlation')]
    >>> result.save("out").name
    'report.html'
    """
    if output is not None:
        check_folder(output)
        options.setdefault("scratch", Path(output))
    result = Evaluation(**vars(evaluation.evaluate(cohort, recipe, folds, seed, **options)))
    if output is not None:
        result.save(output)
    return result


def compare(
    results: Sequence[PathLike | Evaluation], *, output: PathLike | None = None, **options: Any
) -> Comparison:
    """Measure several results on the patients that they share, and test each pair.

    Parameters
    ----------
    results
        Results of `evaluate`, their folders, or any tool's tables of scores.
    output
        A folder for the report; `Comparison.save` writes one later.

    Other Parameters
    ----------------
    names : list of str
        What to call the results; by default their files' or folders' names.
    label, positive, negative, classes, number, outcome
        The targets, as for `read_cohort`. By default those that the evaluations share.
    truth : path
        A table of the patients' true values, if no result holds them.
    score_column, patient_column : str or list of str
        For tables whose columns lack a usual name. Each takes the first that it has.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("a.csv").write_text("patient,truth,score\\np,0,1\\nq,0,3\\nr,1,2\\ns,1,4")
    >>> _ = Path("b.csv").write_text("patient,score\\np,1\\nq,2\\nr,3\\ns,4")
    >>> [each["value"] for each in bf.compare(["a.csv", "b.csv"]).metrics["targets"][0]["results"]]
    [0.75, 1.0]
    """
    result = Comparison(**vars(comparison.compare(results, **options)))
    if output is not None:
        result.save(output)
    return result
