"""The result of `evaluate`, and its files."""

import csv
import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from braffast.cohort.cohort import Cohort
from braffast.files import PathLike, spreadsheet_text
from braffast.learn.cases import Cases
from braffast.learn.clinical_columns import ClinicalColumns
from braffast.learn.codewords import Survey
from braffast.learn.estimate import Estimate
from braffast.learn.performance import Result
from braffast.model.model import Model
from braffast.report.folder import METRICS, check_folder, replace_result


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Held-out results for a cohort.

    Attributes
    ----------
    metrics
        Every number in the report, as in ``metrics.json``.
    model
        The model fitted on every slide, or the fixed one that was tested.
    """

    metrics: Result
    model: Model
    _cohort: Cohort
    _held_out: Estimate
    _slides: Cases
    _columns: ClinicalColumns
    _codewords: Survey

    @property
    def auc(self) -> float:
        """The AUC of the pooled held-out scores."""
        return self.metrics["auc"]

    @property
    def auc_interval(self) -> tuple[float, float]:
        """Its 95% interval, by a bootstrap over patients."""
        return tuple(self.metrics["auc_interval"])

    @property
    def auc_unit(self) -> str:
        """What the AUC ranks: "patient", or "slide" if any patient has both labels."""
        return self.metrics["auc_unit"]

    @property
    def scores(self) -> NDArray[np.float64]:
        """Each slide's held-out score, in the cohort's order."""
        return self._slides.scores.copy()

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """Each slide's held-out probability of being positive."""
        return self._slides.probabilities.copy()

    @property
    def folds(self) -> list[str]:
        """The fold in which each slide was held out."""
        return list(self._held_out.fold)

    def __repr__(self) -> str:
        low, high = self.auc_interval
        data = ", synthetic data" if self.metrics["synthetic"] else ""
        return (
            f"<Evaluation: AUC {self.auc:.3f} ({low:.3f} to {high:.3f}) by {self.auc_unit}{data}>"
        )

    def save(self, folder: PathLike) -> Path:
        """Write the report, its figures, ``metrics.json`` and ``predictions.csv``.

        An earlier result in `folder` is replaced as a whole, or kept if anything fails. Other
        files are left alone. The slides are read again for the report's pictures.

        Returns
        -------
        The path of ``report.html``.
        """
        from braffast.report.page import report_files

        check_folder(folder)
        files = report_files(
            self.metrics, self._cohort, self._held_out, self._slides, self._columns, self._codewords
        )
        files["predictions.csv"] = self._predictions_table().encode(errors="surrogateescape")
        listed = {**self.metrics, "files": sorted([*files, METRICS])}
        files[METRICS] = (json.dumps(listed, indent=1, allow_nan=False) + "\n").encode()
        replace_result(folder, files)
        return Path(folder, "report.html")

    def _predictions_table(self) -> str:
        cohort, slides, predictions = self._cohort, self._slides, self._held_out.predictions
        classes = np.array([cohort.negative, cohort.positive])
        columns: dict[str, list] = {
            "slide": cohort.names,
            "label": np.where(slides.flagged, "", classes[slides.calls.astype(int)]).tolist(),
            "score": slides.scores.tolist(),
            "probability": slides.probabilities.tolist(),
            "patient": slides.patients.tolist(),
            "truth": classes[slides.labels.astype(int)].tolist(),
            "fold": slides.folds.tolist(),
            "threshold": slides.thresholds.tolist(),
            "reason": [each.reason for each in predictions],
        }
        if self.metrics["synthetic"]:
            columns["synthetic"] = ["yes"] * len(slides)
        text = io.StringIO()
        table = csv.writer(text)
        table.writerow(columns)
        for row in zip(*columns.values(), strict=True):
            table.writerow(
                spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row
            )
        return text.getvalue()
