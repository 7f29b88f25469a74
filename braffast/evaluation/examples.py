"""The slides that the report shows for a target, with the evidence of their held-out scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from braffast.evaluation.cases import Cases, TargetCases
from braffast.model.prediction import Prediction

_WINDOWS_A_SIDE = 8


class Example(NamedTuple):
    """A slide's place in the cohort, its truth in words, and its prediction with the evidence."""

    row: int
    truth: str
    prediction: Prediction


@dataclass(frozen=True)
class Examples:
    """Slides to map, each with its kind; and those furthest up, then down, or into each class."""

    maps: list[tuple[str, Example]]
    extremes: list[list[Example]]


def choose_examples(
    found: TargetCases, predict: Callable[[int], Prediction], maps_a_kind: int
) -> Examples:
    """Choose the surest calls, right and wrong, each time of different patients."""
    slides, classes = found.slides, found.target.classes
    calls, usual = slides.calls, ~slides.flagged
    right = calls == slides.truths if classes else usual
    several = found.target.kind == "classes"
    sureness = slides.scores.max(axis=1) if several else np.abs(slides.margins)
    surest = np.argsort(-sureness, kind="stable")

    def first(where: NDArray[np.bool_], count: int) -> list[Example]:
        ranked = surest[where[surest]]
        places = np.sort(np.unique(slides.patients[ranked], return_index=True)[1])[:count]
        return [
            Example(row, _truth_text(slides, index), replace(predict(row), others=()))
            for index in ranked[places]
            for row in [int(found.rows[index])]
        ]

    sides = [usual & (calls == side) for side in (range(len(classes)) if several else (1, 0))]
    if several:
        kinds = {f"Found, {name}": side & right for name, side in zip(classes, sides, strict=True)}
        kinds["Wrong"] = usual & ~right
    elif classes:
        kinds = {"Found": sides[0] & right, "Cleared": sides[1] & right}
        kinds |= {"Missed": sides[1] & ~right, "False alarm": sides[0] & ~right}
    else:
        kinds = {"Highest score": sides[0], "Lowest score": sides[1]}
    kinds["Flagged"] = slides.flagged
    return Examples(
        [(kind, each) for kind, where in kinds.items() for each in first(where, maps_a_kind)],
        [first(side, _WINDOWS_A_SIDE) for side in sides],
    )


def _truth_text(cases: Cases, index: int) -> str:
    truth = cases.truths[index]
    if cases.target.kind == "outcome":
        return f"{'event' if truth[1] else 'censored'} at {truth[0]:.4g}"
    return cases.target.classes[int(truth)] if cases.target.classes else f"{truth:.3g}"
