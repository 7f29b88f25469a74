"""A prediction in words, for its map and its page."""

import numpy as np

from braffast.model.model import Model
from braffast.model.prediction import Prediction
from braffast.model.tissue.rule import ANY_TISSUE
from braffast.phrases import percent


def cautions(model: Model) -> str:
    synthetic = " The model was trained on synthetic slides." * model.origin.synthetic
    forced = ""
    if model.tissue and model.tissue.why_off == ANY_TISSUE:
        forced = " With --any-tissue, a call does not mean that there is tumour."
    return f"For research only, not for diagnosis.{synthetic}{forced}"


def headline(prediction: Prediction) -> str:
    """Give ``BRAF: mutant``."""
    return f"{prediction.target.name}: {prediction.label or 'no call'}"


def sides(prediction: Prediction) -> tuple[str, str]:
    """What low window scores speak for, and what high ones do."""
    target = prediction.target
    if target.kind == "binary":
        return target.classes[0], target.classes[1]
    if target.kind == "classes":
        best = target.classes[prediction.output]
        return f"not {best}", best
    return ("lower risk", "higher risk") if target.kind == "outcome" else ("lower", "higher")


def figures(prediction: Prediction) -> list[tuple[str, str]]:
    """The numbers behind the call, each with its name."""
    if np.isnan(prediction.score):
        return []
    target, found = prediction.target, []
    if target.classes:
        called = sides(prediction)[1]
        found.append((f"Probability of {called}", probability_text(prediction.probability)))
        if target.kind == "binary":
            limit = probability_text(prediction.threshold_probability)
            found.append((f"Called {called} above", limit))
        elif (most := max(prediction.probabilities)) > prediction.probability:
            # Classes weigh alike in the call, so a common one can be likelier than the one called.
            likeliest = target.classes[prediction.probabilities.index(most)]
            found.append((f"Probability of {likeliest}", probability_text(most)))
    elif target.kind == "outcome":
        found.append(("Hazard against the usual patient's", f"{prediction.value:.2f}"))
    error = f" ± {prediction.standard_error:.2f}" if prediction.standard_error else ""
    found.append(("Score", f"{prediction.score:+.2f}{error}"))
    if prediction.share_read < 1:
        found.append(("Only a sample was read", f"{percent(prediction.share_read)} of the region"))
    return found


def probability_text(probability: float) -> str:
    """Two decimals, which never claim certainty."""
    text = f"{probability:.2f}"
    return {"0.00": "under 0.01", "1.00": "over 0.99"}.get(text, text)
