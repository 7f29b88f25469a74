"""How well the classifier does on slides, and on whole sources, that it was not fitted on."""

import zlib
from collections.abc import Sequence

import numpy as np

from braffast.model.tissue.rule import CLASS_NAMES
from distillation.tissue.fields import Field
from distillation.tissue.fit import fit_classifier
from distillation.tissue.views import Views

_FOLDS = 4


def report(fields: Sequence[Field], views: Views) -> None:
    folds = np.array([zlib.crc32(field.group.encode()) % _FOLDS for field in fields])
    sources = np.array([field.source for field in fields])
    truth = np.array([field.classes[0] if len(field.classes) == 1 else "" for field in fields])
    print("Fields of one class that are called so, each without its neighbours")
    _show("by slide", truth, _left_out(fields, views, folds))
    called = _left_out(fields, views, sources)
    _show("by source", truth, called)
    for source in np.unique(sources):
        _show(f"  {source}", truth[sources == source], called[sources == source])


def _left_out(fields: Sequence[Field], views: Views, parts: np.ndarray) -> np.ndarray:
    """Return each field's class, by a classifier that was fitted without its part."""
    values = views.values[views.is_clean]
    called = np.zeros(len(fields), int)
    for part in np.unique(parts):
        classifier = fit_classifier(fields, views, parts != part)
        called[parts == part] = classifier.probabilities(values[parts == part]).argmax(axis=1)
    return np.array(CLASS_NAMES)[called]


def _show(title: str, truth: np.ndarray, called: np.ndarray) -> None:
    right = {name: (called[truth == name] == name).mean() for name in CLASS_NAMES if name in truth}
    each = ", ".join(f"{name} {share:.0%} of {sum(truth == name)}" for name, share in right.items())
    print(f"{title:10} mean {np.mean(list(right.values())):.1%}: {each}")
