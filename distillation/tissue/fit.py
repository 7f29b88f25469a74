"""Fitting the classifier to views whose labels may allow several classes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from braffast.model.recipe import load_recipe
from braffast.model.tissue.classifier import TissueClassifier
from braffast.model.tissue.rule import CLASS_NAMES
from distillation.tissue.fields import Field
from distillation.tissue.views import Views

# How much of the training the views of each class get, and those that may be of several.
_SHARES = {
    "tumour": 3.0,
    "mucosa": 2.5,
    "stroma": 2.0,
    "lymphoid": 1.0,
    "fat": 0.7,
    "mucin": 0.8,
    "debris": 0.6,
    "several, not tumour": 2.0,
    "several, with tumour": 0.7,
}
_UNITS = 64
_STEPS = 3000
_BATCH = 512
_TEXTURE_EMPHASIS = 0.5
# The network has seen most of these fields, and gives new ones smaller values.
_MOST_SHRINKING = 0.4


def fit_classifier(
    fields: Sequence[Field], views: Views, chosen: np.ndarray, seed: int = 0
) -> TissueClassifier:
    """Fit on the `chosen` fields.

    The result is the mean of two models' logits. A logistic regression does best on a source that
    it has not seen, and a perceptron on the sources that it has.
    """
    torch.manual_seed(seed)
    weights = _view_weights(fields, views, chosen)
    centre, scale = _standardisation(views.values, weights)
    inputs = torch.tensor((views.values - centre) * scale, dtype=torch.float32)
    allowed = torch.tensor([[name in field.classes for name in CLASS_NAMES] for field in fields])
    batches = np.random.default_rng(seed).choice(len(weights), (_STEPS, _BATCH), p=weights)

    linear = nn.Linear(len(scale), len(CLASS_NAMES))
    hidden = nn.Linear(len(scale), _UNITS)
    output = nn.Linear(_UNITS, len(CLASS_NAMES))
    perceptron = nn.Sequential(nn.Dropout(0.2), hidden, nn.ReLU(), output)
    _train(linear, inputs, allowed[views.field], batches, decay=0.02)
    _train(perceptron, inputs, allowed[views.field], batches, decay=0.003)

    # The regression passes through the hidden layer too, since x = relu(x) - relu(-x).
    with torch.no_grad():
        first = torch.vstack([hidden.weight, linear.weight, -linear.weight]).numpy().T
        first_biases = torch.hstack([hidden.bias, linear.bias, -linear.bias]).numpy()
        identity = np.eye(len(CLASS_NAMES))
        second = np.vstack([output.weight.numpy().T, identity, -identity]) / 2
        second_biases = output.bias.numpy() / 2
    first = first * scale[:, None]
    arrays = first, first_biases - centre @ first, second, second_biases
    return TissueClassifier(*(np.ascontiguousarray(each, np.float32) for each in arrays))


def _view_weights(fields: Sequence[Field], views: Views, chosen: np.ndarray) -> np.ndarray:
    """Give each class its share, and each source in it a part by the root of its views."""
    kinds = np.array([_kind(field) for field in fields])[views.field]
    sources = np.array([field.source for field in fields])[views.field]
    sources = np.where(views.field == views.second, sources, "blend")
    usable = chosen[views.field] & chosen[views.second]
    weights = np.zeros(len(kinds))
    for kind, share in _SHARES.items():
        rows = usable & (kinds == kind)
        _, source, counts = np.unique(sources[rows], return_inverse=True, return_counts=True)
        weights[rows] = share / np.sqrt(counts[source]) / np.sqrt(counts).sum()
    return weights / weights.sum()


def _kind(field: Field) -> str:
    if len(field.classes) == 1:
        return field.classes[0]
    return "several, with tumour" if "tumour" in field.classes else "several, not tumour"


def _standardisation(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and the scale of each value. Colour tells the lab, and is muted."""
    descriptor = load_recipe("default").extraction.descriptor
    centre = weights @ values
    variances = descriptor.variances(weights @ (values - centre) ** 2, centre)
    emphasis = np.where(descriptor.emphasis > 0, _TEXTURE_EMPHASIS, 0.0)
    emphasis[-descriptor.own.width :] = 1
    return centre, emphasis / np.sqrt(variances)


def _train(
    model: nn.Module, inputs: torch.Tensor, allowed: torch.Tensor, batches: np.ndarray, decay: float
) -> None:
    """Raise the summed probability of the classes that each view may be."""
    optimiser = torch.optim.Adam(model.parameters(), weight_decay=decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.006, total_steps=len(batches))
    for rows in batches:
        shrunk = inputs[rows] * (1 - _MOST_SHRINKING * torch.rand(len(rows), 1))
        logs = model(shrunk).log_softmax(dim=1)
        loss = -logs.masked_fill(~allowed[rows], -torch.inf).logsumexp(dim=1).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
