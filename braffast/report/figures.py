"""The report's plots. Classes differ in shape or line as well as in colour."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from scipy.stats import rankdata

from braffast.evaluation import curves
from braffast.evaluation.cases import Cases, TargetCases
from braffast.evaluation.clinical import Known, followed, known_values
from braffast.evaluation.columns import ClinicalColumns
from braffast.evaluation.comparison.compare import SharedCases
from braffast.evaluation.performance import Result
from braffast.report.drawing import (
    INK,
    MUTED,
    NEGATIVE,
    POSITIVE,
    add_legend,
    drawable,
    new_axes,
    style_of,
)
from braffast.report.wording import capitalised, decimal, high_and_low

Plots = Iterator[tuple[str, Axes]]
Sides = tuple[str, str]
_BAND_OPACITY = 0.14
# One more than there are colours, so that a colour comes round with another shape.
_MARKERS = "o^sDvP<X>"
# Each further curve or line of a legend makes its figure this much higher, in inches.
_LINE_HEIGHT = 0.19


def target_plots(found: TargetCases, columns: ClinicalColumns, result: Result, seed: int) -> Plots:
    """Give each of a target's plots that has something to show, by name."""
    cases, kind, columns = found.counted, result["kind"], columns.without(result["label"])
    if kind == "binary":
        if result["value"] is not None:
            yield "roc", _roc(cases, result, seed)
            yield "precision-recall", _precision_recall(cases, result)
        yield "calibration", _calibration(result)
        yield "scores", _scores(cases, _drawn_sides(result))
    elif kind == "classes":
        by_class = {}
        for index, each in enumerate(result["by_class"]):
            if each["value"] is not None:
                name = drawable(each["class"], f"Class {index + 1}", 24)
                line = cases.truths == index, cases.scores[:, index]
                by_class[f"{name}, AUC {decimal(each['value'], 2)}"] = line
        yield "roc", _overlaid_rocs(by_class, cases.patients, seed)
    elif kind == "number":
        yield "scatter", _scatter(cases, result)
    else:
        yield (
            "risk",
            _survival_by_call(found.patients.truths, found.patients, result["risk"], result),
        )
    if result["permutations"]:
        yield "permutations", _permutations(result)
    if columns.score and result["molecular_score"] and result["molecular_score"]["count"]:
        yield "molecular-score", _molecular_score(known_values(found, columns.score), result)
    pairs = [(each, side) for each in columns.survival for side in found.two_sided()]
    for number, ((follow_up, side), told) in enumerate(
        zip(pairs, result["survival"], strict=True), 1
    ):
        usable, values = followed(side, follow_up)
        if values.any(axis=0).all():
            named = {**result, "classes": told["classes"]}
            yield (
                f"survival-{number}",
                _survival_by_call(values, side.patients.subset(usable), told, named),
            )


def comparison_plots(cases: SharedCases, result: Result) -> Plots:
    """Overlay the results' curves."""
    target, truths = cases.target, cases.truths
    names = [drawable(name, f"Result {n}", 30) for n, name in enumerate(cases.scores, 1)]
    scores = dict(zip(names, cases.scores.values(), strict=True))
    if target.kind == "binary":
        lines = {
            f"{name}, AUC {decimal(told['value'], 2)}": (truths == 1, scores[name][:, 0])
            for name, told in zip(names, result["results"], strict=True)
        }
        yield "roc", _overlaid_rocs(lines, cases.patients, 0)
    elif target.kind == "classes":
        for index in np.unique(truths).astype(int):
            lines = {name: (truths == index, each[:, index]) for name, each in scores.items()}
            yield f"roc-{index + 1}", _overlaid_rocs(lines, cases.patients, 0)
    elif target.kind == "number":
        height = 3.6 + _LINE_HEIGHT * len(scores)
        axes = new_axes(drawable(target.name, "True value", 36), "Rank of the score", 4.4, height)
        for index, (name, each) in enumerate(scores.items()):
            ranks, colour = rankdata(each[:, 0]), style_of(index)["color"]
            marker = _MARKERS[index % len(_MARKERS)]
            axes.scatter(
                truths, ranks, _dot_size(ranks), colour, marker=marker, lw=0, alpha=0.7, label=name
            )
        add_legend(axes)
        yield "scatter", axes
    else:
        groups = [
            (f"{name}: {half} half", truths[side], {**style_of(index), "linestyle": line})
            for index, (name, each) in enumerate(scores.items())
            for high in [each[:, 0] > np.median(each)]
            for half, side, line in (("riskier", high, "-"), ("safer", ~high, "--"))
        ]
        yield "risk", _survival(groups, target.name)


def _drawn_sides(result: Result) -> Sides:
    high, low = (drawable(name, "", 18) for name in high_and_low(result))
    return (high, low) if high and low else ("positive", "negative")


def _unit_square(x_label: str, y_label: str, legend_lines: int = 1) -> Axes:
    axes = new_axes(x_label, y_label, height=3.3 + _LINE_HEIGHT * (legend_lines - 1))
    ticks, names = np.linspace(0, 1, 5), ["0", "0.25", "0.5", "0.75", "1"]
    axes.set_xticks(ticks, names)
    axes.set_yticks(ticks, names)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return axes


def _guide(axes: Axes, heights: tuple[float, float], label: str | None) -> None:
    axes.plot((0, 1), heights, color=MUTED, linewidth=1, linestyle="--", label=label)


def _mark_threshold(axes: Axes, x: float, y: float) -> None:
    axes.plot(x, y, "o", color=POSITIVE, markeredgecolor=INK, markersize=7, label="Threshold")


def _banded(axes: Axes, curve: curves.Curve, steps: bool, **style: str | None) -> None:
    axes.fill_between(
        curve.band_x,
        curve.band[0],
        curve.band[1],
        step="post" if steps else None,
        color=style["color"],
        alpha=_BAND_OPACITY,
        linewidth=0,
    )
    axes.plot(curve.x, curve.y, drawstyle="steps-post" if steps else "default", lw=1.8, **style)  # type: ignore[arg-type]


def _dot_size(points: NDArray | Cases) -> float:
    return float(np.clip(2500 / len(points), 7, 26))


def _roc(cases: Cases, result: Result, seed: int) -> Axes:
    axes = _unit_square("1 − specificity", "Sensitivity")
    _guide(axes, (0, 1), "Chance")
    curve = curves.roc_curve(cases.labels, cases.scores[:, 0], cases.patients, seed)
    _banded(axes, curve, steps=False, color=INK)
    _mark_threshold(axes, 1 - result["specificity"]["value"], result["sensitivity"]["value"])
    axes.text(1, 0.03, f"AUC {result['value']:.3f}", ha="right", color=INK, fontsize=10)
    add_legend(axes, 2)
    return axes


def _overlaid_rocs(
    lines: Mapping[str, tuple[NDArray, NDArray]], patients: NDArray, seed: int
) -> Axes:
    axes = _unit_square("1 − specificity", "Sensitivity", len(lines))
    _guide(axes, (0, 1), None)
    for index, (name, (labels, scores)) in enumerate(lines.items()):
        curve = curves.roc_curve(labels, scores, patients, seed)
        _banded(axes, curve, steps=False, label=name, **style_of(index))
    if lines:
        add_legend(axes)
    return axes


def _precision_recall(cases: Cases, result: Result) -> Axes:
    axes = _unit_square("Sensitivity (recall)", "PPV (precision)")
    _guide(axes, (result["base_rate"],) * 2, "Chance")
    points = curves.precision_recall(cases.labels, cases.scores[:, 0])
    axes.step(*points, where="pre", color=INK, linewidth=1.8)
    if result["ppv"]["total"]:
        _mark_threshold(axes, result["sensitivity"]["value"], result["ppv"]["value"])
    add_legend(axes, 2)
    return axes


def _calibration(result: Result) -> Axes:
    said, found, low, high = np.transpose(
        [(each["probability"], each["value"], *each["interval"]) for each in result["calibration"]]
    )
    axes = _unit_square("Predicted probability", "Share truly positive")
    _guide(axes, (0, 1), "Ideal")
    axes.vlines(said, low, high, color=MUTED, linewidth=1)
    axes.plot(said, found, "o-", color=INK, linewidth=1.4, markersize=4.5, label="Observed")
    add_legend(axes, 2)
    return axes


def _scores(cases: Cases, classes: Sides) -> Axes:
    axes = new_axes("Score minus threshold", f"{cases.unit.capitalize()}s")
    # Zero is an edge, so that no bar mixes right calls with wrong ones.
    width = (np.ptp(np.append(cases.margins, 0)) or 1) / np.clip(np.sqrt(len(cases)) * 2, 8, 30)
    bars = np.ceil(cases.margins / width)
    for side, name, colour, sense in (
        (cases.labels, classes[0], POSITIVE, 1),
        (~cases.labels, classes[1], NEGATIVE, -1),
    ):
        places, counts = np.unique(bars[side], return_counts=True)
        axes.bar(
            (places - 0.5) * width, sense * counts, width * 0.9, color=colour, label=f"Truly {name}"
        )
    axes.axhline(0, color=MUTED, linewidth=0.8)
    axes.axvline(0, color=INK, linewidth=1, linestyle="--")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(lambda count, _: f"{abs(count):.0f}")
    add_legend(axes, 2 if len("".join(classes)) < 13 else 1)
    return axes


def _scatter(cases: Cases, result: Result) -> Axes:
    name = drawable(result["label"], "value", 28)
    axes = new_axes(f"True {name}", f"Predicted {name}", 4.2, 3.9)
    ends = np.array([cases.truths.min(), cases.truths.max()])
    axes.plot(ends, ends, color=MUTED, linewidth=1, linestyle="--", label="Ideal")
    axes.scatter(cases.truths, cases.values, _dot_size(cases), NEGATIVE, linewidths=0, alpha=0.8)
    axes.locator_params(nbins=5)
    add_legend(axes)
    return axes


def _permutations(result: Result) -> Axes:
    axes = new_axes(capitalised(result["measure"]), "Runs", 4.4, 2.5)
    span = 2 * result["chance"] - 1, 1
    axes.hist(result["permutations"]["values"], 40, range=span, color=MUTED, label="Shuffled")
    axes.axvline(result["value"], color=POSITIVE, linewidth=2, label="True values")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    add_legend(axes, 2)
    return axes


def _molecular_score(known: Known, result: Result) -> Axes:
    cases, values, size = known.cases, np.array(known.column.values), _dot_size(known.cases)
    name = drawable(known.column.name, "Molecular score", 36)
    axes = new_axes(name, "Score minus threshold", 4.4, 3.7)
    axes.axhline(0, color=INK, linewidth=1, linestyle="--")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    if result["kind"] != "binary":
        axes.scatter(values, cases.margins, size, NEGATIVE, linewidths=0, alpha=0.85)
        return axes
    for side, label, colour, marker in zip(
        (cases.labels, ~cases.labels), _drawn_sides(result), (POSITIVE, NEGATIVE), "^o", strict=True
    ):
        points = values[side], cases.margins[side]
        axes.scatter(
            *points, size, colour, marker=marker, linewidths=0, alpha=0.85, label=f"Truly {label}"
        )
    wrong = cases.calls != cases.labels
    points = values[wrong], cases.margins[wrong]
    axes.scatter(*points, size * 3.2, "none", edgecolors=INK, linewidths=0.7, label="Wrong call")
    add_legend(axes, 2)
    return axes


def _survival_by_call(follow_up: NDArray, cases: Cases, told: Result, result: Result) -> Axes:
    high, low = _drawn_sides(result)
    groups = [
        (f"Called {high}", follow_up[cases.calls == 1], {"color": POSITIVE, "linestyle": "-"}),
        (f"Called {low}", follow_up[cases.calls == 0], {"color": NEGATIVE, "linestyle": "--"}),
    ]
    return _survival(groups, told["time"])


def _survival(groups: Sequence[tuple[str, NDArray, dict[str, str]]], time: str) -> Axes:
    """Draw each named group's Kaplan-Meier curve, over a table of the numbers at risk."""
    groups = [group for group in groups if len(group[1])]
    height = 3.6 + 2 * _LINE_HEIGHT * len(groups)
    axes = new_axes(drawable(time, "Time", 36), "Share without event", 4.4, height)
    last = max(follow_up[:, 0].max() for _, follow_up, _ in groups) or 1
    ticks = np.array(MaxNLocator(5).tick_values(0, last))
    ticks, left = ticks[ticks <= last], -0.05 * last
    axes.set(xlim=(left, 1.05 * last), ylim=(-0.02, 1.03), xticks=ticks)

    def below(text: str, x: float, line: int, colour: str, align: str) -> None:
        axes.annotate(
            text,
            (x, 0),
            (0, -44 - 12 * line),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha=align,
            color=colour,
            fontsize=9,
        )

    below("At risk", left, 0, INK, "right")
    for line, (label, follow_up, style) in enumerate(groups, 1):
        curve, censored, at_risk = curves.risk_group(follow_up, ticks)
        _banded(axes, curve, steps=True, label=label, **style)
        axes.plot(curve.x[censored], curve.y[censored], "|", color=style["color"], markersize=6)
        below(
            "—" if style["linestyle"] == "-" else "- -", left * 1.5, line, style["color"], "right"
        )
        for tick, count in zip(ticks, at_risk, strict=True):
            below(str(count), tick, line, INK, "center")
    add_legend(axes)
    return axes
