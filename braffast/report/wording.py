"""Numbers as the report prints them, and the sentences that it and the command share."""

import re
from collections.abc import Iterator, Sequence

from braffast.cohort.findings import counted
from braffast.learn.performance import Result

_FEW_PATIENTS = 20
_STRENGTHS = ((0.9, "very well"), (0.8, "well"), (0.7, "moderately well"), (0.0, "only weakly"))


def decimal(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:z.{digits}f}".replace("-", "−")


def percent(value: float | None) -> str:
    """Never round to 0% or 100% what is not."""
    if value is None:
        return "–"
    if 0 < value < 0.005 or 0.995 <= value < 1:
        return "<1%" if value < 0.5 else ">99%"
    return f"{value:.0%}"


def interval(ends: Sequence[float] | None, digits: int = 3) -> str:
    return "–" if ends is None else " to ".join(decimal(end, digits) for end in ends)


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def class_names(metrics: Result) -> tuple[str, str]:
    """Give names that make sense in a sentence: "msi = 1" and not "1"."""
    names = metrics["positive_class"], metrics["negative_class"]
    if not any(re.fullmatch(r"[\W\d]+|yes|no|y|n|true|false", name, re.I) for name in names):
        return names
    return f"{metrics['label']} = {names[0]}", f"{metrics['label']} = {names[1]}"


def verdict(metrics: Result) -> str:
    """Give the answer in one sentence."""
    pair = " from ".join(class_names(metrics))
    shuffled = metrics["permutations"]
    # Under 19 shuffles no p-value can reach 0.05, so it is no evidence either way.
    doubted = shuffled and len(shuffled["aucs"]) >= 19 and shuffled["p"] > 0.05
    if metrics["auc_interval"][0] <= 0.5 or doubted:
        return f"No clear evidence that the image separates {pair}"
    strength = next(words for least, words in _STRENGTHS if metrics["auc"] >= least)
    return f"The image separates {pair} {strength}"


def cautions(metrics: Result) -> Iterator[str]:
    """Give what a reader should know before trusting the headline."""
    if metrics["synthetic_model"] and not metrics["synthetic"]:
        yield "The model was trained on synthetic slides."
    sizes = metrics["positive_patients"], metrics["negative_patients"]
    fewest, name = min(zip(sizes, class_names(metrics), strict=True))
    if fewest < _FEW_PATIENTS:
        yield (
            f"The class {name} has only {counted(fewest, 'patient')}, "
            "so every figure here is rough."
        )
    low, high = metrics["auc_interval"]
    if low == high or low > 0.99:
        yield "Nearly every resample gives the same AUC, so its interval understates the doubt."
    if metrics["design"] == "external":
        if metrics["model_positive_class"] != metrics["positive_class"]:
            yield (
                f"The model's positive class, {metrics['model_positive_class']}, is taken to mean "
                f"{metrics['positive_class']}."
            )
        if metrics["outlines_ignored"]:
            yield "The model was trained on whole tissue, so the outlines were not used."
        if high < 0.5:
            yield "The scores rank the classes the wrong way round. Check --positive."
    site = metrics["site"]
    if site and not site["note"] and site["p"] <= 0.05:
        yield (
            f"Site alone predicts the label (AUC {decimal(site['auc'], 2)}), so part of the result "
            "may come from each site's stain or scanner."
            + ("" if metrics["design"] != "cross-validation" else " Try --hold-out site.")
        )
    if metrics["brier"] >= metrics["brier_of_base_rate"]:
        yield "The probabilities are no better than giving everyone the base rate."
    if metrics["flagged_slides"]:
        yield (
            f"Flagged as unlike the training slides: {counted(metrics['flagged_slides'], 'slide')} "
            f"of {metrics['slides']:,}. Their scores count in every result."
        )
    if merged := metrics["merged_patients"]:
        pairs = "; ".join([*map(" and ".join, merged[:5]), *["…"] * (len(merged) > 5)])
        yield f"Ids that share a copy of one slide count as one patient: {pairs}."
    if metrics["skipped"]:
        yield (
            f"Left out of the cohort: {metrics['skipped']:,} of the rows or files given. "
            "The command braffast check says which, and why."
        )


def summary(metrics: Result) -> str:
    """Give the headline as a few lines of plain text."""
    lines = [
        f"{verdict(metrics)}{' (synthetic data)' if metrics['synthetic'] else ''}.",
        f"{metrics['design'].capitalize()}, {counted(metrics['slides'], 'slide')} of "
        f"{counted(metrics['patients'], 'patient')}, by {metrics['auc_unit']}, with 95% intervals:",
        f"  {'AUC':<12} {decimal(metrics['auc'])}  ({interval(metrics['auc_interval'])})",
    ]
    for rate in ("sensitivity", "specificity"):
        value, ends = metrics[rate]["value"], metrics[rate]["interval"]
        lines.append(f"  {rate:<12} {decimal(value)}  ({interval(ends)})")
    if metrics["permutations"]:
        lines.append(f"  against shuffled labels, {p_value(metrics['permutations']['p'])}")
    return "\n".join([*lines, *cautions(metrics)])
