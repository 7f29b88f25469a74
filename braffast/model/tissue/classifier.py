"""Each window's probability of each tissue class. See docs/tissue.md."""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np

from braffast.arrays import array
from braffast.container import Container, FileKind, write_container
from braffast.errors import BraffastError
from braffast.features.network import shipped_network
from braffast.files import PathLike
from braffast.kernels import project
from braffast.model.recipe import Recipe, load_recipe
from braffast.regions.causes import TISSUE_CLASSES

SHIPPED = Path(__file__).with_name("classifier.weights")
_FILE = FileKind("tissue classifier", b"BRAFFAST-TIS", 1, 2**22, "Install braffast again.")


@dataclass(frozen=True, eq=False, repr=False)
class TissueClassifier:
    """A perceptron with one hidden layer, on the values of a window of the recipe `default`."""

    hidden_weights: np.ndarray = array("f4", "window values", "tissue units")
    hidden_biases: np.ndarray = array("f4", "tissue units")
    weights: np.ndarray = array("f4", "tissue units", "tissue classes")
    biases: np.ndarray = array("f4", "tissue classes")

    def __post_init__(self) -> None:
        if not len(self.hidden_biases) or len(self.biases) != len(TISSUE_CLASSES):
            raise ValueError("its tissue classifier has the wrong size")

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Return an array of shape (windows, `TISSUE_CLASSES`). No row depends on another."""
        hidden = np.maximum(project(values, self.hidden_weights) + self.hidden_biases, 0)
        logits = project(hidden, self.weights) + self.biases
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def save(self, path: PathLike) -> None:
        """Write it as the classifier of the network that braffast ships."""
        with write_container(path, _FILE) as writer:
            writer.facts["network"] = shipped_network().digest
            for each in fields(self):
                writer.append(each.name, getattr(self, each.name))


@cache
def shipped_classifier() -> TissueClassifier:
    file = Container(SHIPPED, _FILE)
    with file.reading():
        network = file.facts["network"]
        classifier = TissueClassifier(**file.arrays())
    if network != shipped_network().digest:
        raise BraffastError(
            f"{SHIPPED}: it was trained on another network. Install braffast again, or after "
            "training a new network, run `python -m distillation.tissue`."
        )
    return classifier


def classifier_for(recipe: Recipe) -> TissueClassifier | None:
    """Return the shipped classifier, if a recipe's windows have the values that it learnt from."""
    default = load_recipe("default")
    same_values = recipe.extraction.descriptor == default.extraction.descriptor
    return shipped_classifier() if same_values and recipe.mpp == default.mpp else None
