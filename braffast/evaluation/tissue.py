"""What a model looks at: each tissue class's share and mean score, by the true label."""

from collections.abc import Sequence

import numpy as np

from braffast.evaluation.cases import TargetCases
from braffast.evaluation.performance import Result
from braffast.inference.estimates import group_means
from braffast.model.prediction import Prediction
from braffast.model.tissue.rule import CLASS_NAMES
from braffast.training.folds import patient_numbers


def classes_by_label(found: TargetCases, predictions: Sequence[Prediction]) -> Result | None:
    """Return, for each label and tissue class, a `share`, a `score` and its `patients`.

    Patients weigh alike. Of a target with several classes, the score is that of the label itself.
    Returns None for a model without tissue classes.
    """
    slides = [predictions[row] for row in found.rows]
    classified = np.array([bool(slide.tissue) for slide in slides])
    if not classified.any():
        return None
    table = {}
    for index, (label, with_label) in enumerate(_labels(found).items()):
        output = index if found.target.kind == "classes" else 0
        rows = np.flatnonzero(with_label & classified)
        if len(rows):
            chosen, patients = [slides[row] for row in rows], found.slides.patients[rows]
            table[label] = {name: _means(chosen, patients, name, output) for name in CLASS_NAMES}
    return table


def _labels(found: TargetCases) -> dict[str, np.ndarray]:
    """Return a mask of the slides with each label. Numbers and outcomes are split in two."""
    target, truths = found.target, found.slides.truths
    if target.classes:
        return {name: truths == index for index, name in enumerate(target.classes)}
    if target.kind == "outcome":
        had_event = truths[:, 1] > 0
        return {"censored": ~had_event, "event": had_event}
    median = np.median(truths)
    return {f"up to {median:.3g}": truths <= median, f"above {median:.3g}": truths > median}


def _means(slides: list[Prediction], patients: np.ndarray, name: str, output: int) -> Result:
    entries = [slide.tissue.get(name) for slide in slides]
    shares = np.array([entry.share if entry else 0.0 for entry in entries])
    share = float(group_means(patient_numbers(patients), shares).mean())
    has_class = shares > 0
    if not has_class.any():
        return {"share": share, "score": None, "patients": 0}
    scores = [entry.scores[output] for entry in entries if entry]
    by_patient = group_means(patient_numbers(patients[has_class]), scores, shares[has_class])
    return {"share": share, "score": float(by_patient.mean()), "patients": len(by_patient)}
