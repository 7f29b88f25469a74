"""The report's plots. Classes differ in shape or line as well as in colour."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from braffast.learn import stats
from braffast.learn.cases import Cases
from braffast.learn.clinical import Known, follow_up, known_values
from braffast.learn.clinical_columns import ClinicalColumns
from braffast.learn.performance import Result, counts_down_the_ranking
from braffast.report.drawing import INK, MUTED, NEGATIVE, POSITIVE, add_legend, drawable, new_axes
from braffast.report.wording import class_names

Classes = tuple[str, str]


def plots(slides: Cases, columns: ClinicalColumns, metrics: Result) -> Iterator[tuple[str, Axes]]:
    """Give each plot that has something to show, by name."""
    cases = slides.counted()
    classes = drawn_classes(metrics)
    yield "roc", _roc(cases, metrics)
    yield "precision-recall", _precision_recall(cases, metrics)
    yield "calibration", _calibration(metrics)
    yield "scores", _scores(cases, classes)
    if metrics["permutations"]:
        yield "permutations", _permutations(metrics)
    if columns.score and metrics["molecular_score"]["count"]:
        known = known_values(slides, columns.score)
        yield "molecular-score", _molecular_score(known, columns.score.name, classes)
    for number, (time, event) in enumerate(columns.survival, 1):
        times, events, calls = follow_up(slides, time, event)
        if times.any() and events.any():
            yield f"survival-{number}", _survival(times, events, calls, time.name, classes)


def drawn_classes(metrics: Result) -> Classes:
    positive, negative = (drawable(name, "", 18) for name in class_names(metrics))
    return (positive, negative) if positive and negative else ("positive", "negative")


def _unit_square(x_label: str, y_label: str) -> Axes:
    axes = new_axes(x_label, y_label)
    ticks, names = np.linspace(0, 1, 5), ["0", "0.25", "0.5", "0.75", "1"]
    axes.set_xticks(ticks, names)
    axes.set_yticks(ticks, names)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return axes


def _guide(axes: Axes, heights: tuple[float, float], label: str) -> None:
    axes.plot((0, 1), heights, color=MUTED, linewidth=1, linestyle="--", label=label)


def _mark_threshold(axes: Axes, x: float, y: float) -> None:
    axes.plot(x, y, "o", color=POSITIVE, markeredgecolor=INK, markersize=7, label="Threshold")


def _roc(cases: Cases, metrics: Result) -> Axes:
    hits, false_alarms = (np.append(0, each) for each in counts_down_the_ranking(cases))
    axes = _unit_square("1 − specificity", "Sensitivity")
    _guide(axes, (0, 1), "Chance")
    axes.plot(false_alarms / false_alarms[-1], hits / hits[-1], color=INK, linewidth=1.8)
    _mark_threshold(axes, 1 - metrics["specificity"]["value"], metrics["sensitivity"]["value"])
    axes.text(1, 0.03, f"AUC {metrics['auc']:.3f}", ha="right", color=INK, fontsize=10)
    add_legend(axes, 2)
    return axes


def _precision_recall(cases: Cases, metrics: Result) -> Axes:
    hits, false_alarms = counts_down_the_ranking(cases)
    precision = hits / (hits + false_alarms)
    axes = _unit_square("Sensitivity (recall)", "PPV (precision)")
    _guide(axes, (metrics["base_rate"],) * 2, "Chance")
    recall = np.append(0, hits / hits[-1])
    axes.step(recall, np.append(precision[0], precision), where="pre", color=INK, linewidth=1.8)
    if metrics["ppv"]["total"]:
        _mark_threshold(axes, metrics["sensitivity"]["value"], metrics["ppv"]["value"])
    add_legend(axes, 2)
    return axes


def _calibration(metrics: Result) -> Axes:
    said, found, low, high = np.transpose(
        [(each["probability"], each["value"], *each["interval"]) for each in metrics["calibration"]]
    )
    axes = _unit_square("Predicted probability", "Share truly positive")
    _guide(axes, (0, 1), "Ideal")
    axes.vlines(said, low, high, color=MUTED, linewidth=1)
    axes.plot(said, found, "o-", color=INK, linewidth=1.4, markersize=4.5, label="Observed")
    add_legend(axes, 2)
    return axes


def _scores(cases: Cases, classes: Classes) -> Axes:
    margins = cases.scores - cases.thresholds
    axes = new_axes("Score minus threshold", f"{cases.unit.capitalize()}s")
    # Zero is an edge, so that no bar mixes right calls with wrong ones.
    width = (np.ptp(np.append(margins, 0)) or 1) / np.clip(np.sqrt(len(cases)) * 2, 8, 30)
    bars = np.ceil(margins / width)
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


def _permutations(metrics: Result) -> Axes:
    axes = new_axes("AUC", "Runs", 4.4, 2.5)
    aucs = metrics["permutations"]["aucs"]
    axes.hist(aucs, 40, range=(0, 1), color=MUTED, label="Shuffled")
    axes.axvline(metrics["auc"], color=POSITIVE, linewidth=2, label="True labels")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    add_legend(axes, 2)
    return axes


def _molecular_score(known: Known, name: str, classes: Classes) -> Axes:
    cases = known.cases
    margins = cases.scores - cases.thresholds
    axes = new_axes(drawable(name, "Molecular score", 36), "Score minus threshold", 4.4, 3.7)
    axes.axhline(0, color=INK, linewidth=1, linestyle="--")
    size = float(np.clip(2500 / len(cases), 7, 26))
    for side, label, colour, marker in (
        (cases.labels, classes[0], POSITIVE, "^"),
        (~cases.labels, classes[1], NEGATIVE, "o"),
    ):
        points = known.values[side], margins[side]
        axes.scatter(
            *points, size, colour, marker=marker, linewidths=0, alpha=0.85, label=f"Truly {label}"
        )
    wrong = cases.calls != cases.labels
    points = known.values[wrong], margins[wrong]
    axes.scatter(*points, size * 3.2, "none", edgecolors=INK, linewidths=0.7, label="Wrong call")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    add_legend(axes, 2)
    return axes


def _survival(times: NDArray, events: NDArray, calls: NDArray, name: str, classes: Classes) -> Axes:
    axes = new_axes(drawable(name, "Time", 36), "Share without event", 4.4, 4.1)
    ticks = np.array(MaxNLocator(5).tick_values(0, times.max()))
    ticks = ticks[ticks <= times.max()]
    axes.set(xlim=(-0.05 * times.max(), 1.05 * times.max()), ylim=(-0.02, 1.03), xticks=ticks)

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

    left = axes.get_xlim()[0]
    below("At risk", left, 0, INK, "right")
    for line, (side, label, colour, style) in enumerate(
        ((calls, classes[0], POSITIVE, "-"), (~calls, classes[1], NEGATIVE, "--")), 1
    ):
        if not side.any():
            continue
        curve = stats.kaplan_meier(times[side], events[side])
        steps = np.append(0, curve.times), np.append(1, curve.survival)
        axes.step(*steps, style, where="post", color=colour, linewidth=1.8, label=f"Called {label}")
        censored = np.isin(curve.times, times[side & ~events])
        axes.plot(curve.times[censored], curve.survival[censored], "|", color=colour, markersize=6)
        below("━━  " if style == "-" else "╍╍  ", left, line, colour, "right")
        for tick in ticks:
            below(str((times[side] >= tick).sum()), tick, line, INK, "center")
    add_legend(axes, 2 if len("".join(classes)) < 21 else 1)
    return axes
