"""Numbers as the report prints them, and the sentences that it and the command share."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from braffast.evaluation.performance import SIGNIFICANT, Result
from braffast.phrases import counted, some

_FEW_PATIENTS = 20
# With fewer shuffles no p-value can reach 0.05, so it is no evidence either way.
_ENOUGH_SHUFFLES = 19
# By the share of the way from chance to perfect: an AUC of 0.9, 0.8 or 0.7.
_STRENGTHS = ((0.8, "very well"), (0.6, "well"), (0.4, "moderately well"), (0.0, "only weakly"))


def decimal(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:z.{digits}f}".replace("-", "−")


def interval(ends: Sequence[float] | None, digits: int = 3) -> str:
    return "–" if ends is None else " to ".join(decimal(end, digits) for end in ends)


def ranged(result: Result) -> str:
    """Give ``0.76 (0.65 to 0.84)``."""
    ends = f" ({interval(result['interval'], 2)})" if result["interval"] else ""
    return decimal(result["value"], 2) + ends


def bare_p(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else decimal(p, 3 if p and p < 0.1 else 2)


def p_value(p: float) -> str:
    return f"p {'' if p < 0.001 else '= '}{bare_p(p)}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def high_and_low(result: Result) -> tuple[str, str]:
    """Name a high score's side, then a low one's, to fit a sentence: "msi = 1" and not "1"."""
    if not result["classes"]:
        return ("high risk", "low risk") if result["kind"] == "outcome" else ("high", "low")
    low, high = result["classes"]
    if not any(re.fullmatch(r"[\W\d]+|yes|no|y|n|true|false", name, re.I) for name in (low, high)):
        return high, low
    return f"{result['label']} = {high}", f"{result['label']} = {low}"


def strength(result: Result) -> str | None:
    """Say how well a target is predicted, or give None if there is no clear evidence that it is."""
    shuffled = result["permutations"]
    if shuffled and len(shuffled["values"]) >= _ENOUGH_SHUFFLES and shuffled["p"] > SIGNIFICANT:
        return None
    if result["value"] is None or result["p_adjusted"] > SIGNIFICANT:
        return None
    gain = round((result["value"] - result["chance"]) / (1 - result["chance"]), 9)
    return next((words for least, words in _STRENGTHS if gain >= least), None)


def target_verdict(result: Result) -> str:
    """Give one target's answer in a sentence."""
    subject = f"the model of {result['other_target']}" if result["other_target"] else "the image"
    claim = f"{subject} predicts {result['label']}"
    if result["kind"] == "binary":
        named = f"{result['label']} " * bool(
            result["other_target"] and "=" not in high_and_low(result)[0]
        )
        claim = f"{subject} separates {named}{' from '.join(high_and_low(result))}"
    how = strength(result)
    return f"{capitalised(claim)} {how}" if how else f"No clear evidence that {claim}"


def verdict(metrics: Result) -> str:
    """Give the whole answer in one sentence."""
    targets = metrics["targets"]
    if len(targets) == 1:
        return target_verdict(targets[0])
    clear = sum(strength(result) is not None for result in targets)
    if not clear:
        return f"No clear evidence that the image predicts any of {len(targets)} targets"
    return f"The image predicts {clear} of {len(targets)} targets better than chance"


def adds(result: Result) -> bool:
    """Tell whether the image clearly adds to the clinical columns."""
    gain = result["covariates"]["gain"]
    return bool(gain and gain["value"] > 0 and gain["p_adjusted"] <= SIGNIFICANT)


def warnings(metrics: Result) -> list[str]:
    """Give what changes the meaning of a result."""
    return [text for result in metrics["targets"] for text in _target_warnings(result, metrics)]


def _target_warnings(result: Result, metrics: Result) -> Iterator[str]:
    name, measure = result["label"], result["measure"]
    if result["other_target"]:
        yield (
            f"The model was trained to predict {result['other_target']}, and is tested here on "
            f"another column, {name}. If they are not the same thing, check --label."
        )
    for stratum in result["strata"]:
        column, gone = stratum["column"], [each for each in stratum["levels"] if each["vanishes"]]
        for level in gone:
            cases = counted(level["count"], stratum["unit"])
            if result["kind"] == "binary":
                cases += f", {level['true_positive'] + level['false_negative']} of them positive"
            yield (
                f"The result for {name} vanishes where {column} is {level['level']}: "
                f"{measure} {ranged(level)}, in {cases}."
            )
        if stratum["within"]["vanishes"] and not gone:
            yield (
                f"The result for {name} vanishes within the groups of {column}: {measure} "
                f"{ranged(stratum['within'])}. The image may be seeing {column}."
            )
    for what, check in confounders(result):
        if not check["note"] and check["within"]["vanishes"]:
            yield (
                f"The result for {name} vanishes among {check['unit']}s alike in {what}: {measure} "
                f"{ranged(check['within'])}."
            )
    if metrics["design"] == "external" and (result["interval"] or [1, 1])[1] < result["chance"]:
        yield f"The scores rank {name} the wrong way round. Check how its values are coded."


def confounders(result: Result) -> list[tuple[str, Result]]:
    """Give each confounder that was checked, by its name in a sentence."""
    site = [(f"the column {result['site']['column']}", result["site"])] if result["site"] else []
    return [
        *site,
        ("the amount of tissue", result["tissue"]),
        ("the number of slides", result["slide_count"]),
    ]


def cautions(metrics: Result) -> Iterator[str]:
    """Give what else a reader should know before trusting the headline."""
    if metrics["synthetic_model"] and not metrics["synthetic"]:
        yield "The model was trained on synthetic slides."
    if not metrics["patients_checked"]:
        yield (
            "Slides were checked for overlap with the model's training, but not every patient was: "
            "its private list of them is absent or incomplete, or this cohort names none."
        )
    if metrics["outlines_ignored"]:
        yield "The model was trained on whole tissue, so the outlines were not used."
    targets, concerned = metrics["targets"], defaultdict(list)
    yield from _confounder_cautions(metrics)
    for result in targets:
        for text in _target_cautions(result):
            concerned[text].append(result["label"])
    for text, names in concerned.items():
        yield text if len(targets) == 1 else f"{', '.join(names)}: {text[0].lower()}{text[1:]}"
    if metrics["flagged_slides"]:
        yield (
            f"Flagged as unreliable: {counted(metrics['flagged_slides'], 'slide')} of "
            f"{metrics['slides']:,}. A patient's score leaves them out, unless there is no other; "
            "every patient counts."
        )
    if merged := metrics["merged_patients"]:
        pairs = some(map(" and ".join, merged), 5, "; ")
        yield f"Ids that share a copy of one slide count as one patient: {pairs}."
    if bad := metrics["bad_slides"]:
        yield f"Skipped as unusable: {counted(len(bad), 'slide')} ({some(bad, 5)})."
    if metrics["skipped"]:
        yield (
            f"Left out of the cohort: {metrics['skipped']:,} of the rows or files given. "
            "The command braffast check says which, and why."
        )


def _confounder_cautions(metrics: Result) -> Iterator[str]:
    predicted, by_site = defaultdict(list), set()
    for result in metrics["targets"]:
        for what, check in confounders(result):
            if check["suspect"]:
                value = f"{result['measure']} {decimal(check['value'], 2)}"
                ends = interval(check["interval"], 2)
                predicted[what].append(f"{result['label']} ({value}; {ends})")
                by_site |= {(what, check["column"])} if check is result["site"] else set()
    for what, found in predicted.items():
        text = f"{capitalised(what)} alone predicts {', '.join(found)}"
        if (column := dict(by_site).get(what)) is None:
            yield f"{text}, so check how the slides were chosen."
        else:
            advice = f" Try --hold-out {column}." * (metrics["design"] == "cross-validation")
            yield (
                f"{text}, so part of the result may come from each lab's stain or scanner.{advice} "
                "If that column is not the lab, give --site-column."
            )


def _target_cautions(result: Result) -> Iterator[str]:
    sizes = [(n, f"The class {name} has") for name, n in result["patients_by_class"].items()]
    if result["kind"] == "outcome":
        sizes = [(result["events"], "An event was seen in")]
    fewest, subject = min(sizes or [(result["patients"], "A value is known for")])
    if fewest < _FEW_PATIENTS:
        yield f"{subject} only {counted(fewest, 'patient')}, so every figure here is rough."
    if result["kind"] == "binary":
        if result["model_positive_class"] != result["positive_class"]:
            yield (
                f"The model's positive class, {result['model_positive_class']}, is taken to mean "
                f"{result['positive_class']}."
            )
        if result["brier"] >= result["brier_of_base_rate"]:
            yield "The probabilities are no better than giving everyone the base rate."
    if result["kind"] == "number" and result["r_squared"] <= 0:
        yield "The predicted values are no better than giving everyone the mean."
    if result["unscored"]:
        count = counted(result["unscored"], result["unit"])
        yield (
            f"The median score stands in for {count} with no usable tissue or no tumour, and its "
            "call counts. In use, they would get no label."
        )


def summary(metrics: Result) -> str:
    """Give the headline as a few lines of plain text."""
    targets = metrics["targets"]
    unit = f" by {targets[0]['unit']}," * (len(targets) == 1)
    lines = [
        f"{verdict(metrics)}{' (synthetic data)' if metrics['synthetic'] else ''}.",
        f"{metrics['design'].capitalize()}, {counted(metrics['slides'], 'slide')} of "
        f"{counted(metrics['patients'], 'patient')},{unit} with 95% intervals:",
    ]
    width = max(len(result["label"]) for result in targets)
    for result in targets:
        start, end, rows = "", "", {result["measure"]: result}
        if len(targets) > 1:
            start = f"{result['label']:<{width}}  "
            end = f"  adjusted {p_value(result['p_adjusted'])}" if result["interval"] else ""
        elif result["kind"] == "binary":
            rows |= {rate: result[rate] for rate in ("sensitivity", "specificity")}
        for name, row in rows.items():
            lines.append(
                f"  {start}{name:<12} {decimal(row['value'])}  ({interval(row['interval'])}){end}"
            )
        indent = " " * (2 + len(start))
        if result["permutations"]:
            lines.append(f"{indent}against shuffled labels, {p_value(result['permutations']['p'])}")
        if (added := result["covariates"]) and added["gain"]:
            lines.append(
                f"{indent}gain over the clinical columns {ranged(added['gain'])}, "
                f"{'adjusted ' * (len(targets) > 1)}{p_value(added['gain']['p_adjusted'])}: "
                f"{'clear' if adds(result) else 'not clear'}"
            )
    if finder := metrics["finder"]:
        lines.append(f"  tumour finder's Dice {ranged(finder)}")
    return "\n".join([*lines, *warnings(metrics), *cautions(metrics)])


def comparison_verdict(result: Result) -> str:
    """Say in one sentence which result is better at a target, if any clearly is."""
    wins = [
        " beats ".join([pair["first"], pair["second"]][:: 1 if pair["value"] > 0 else -1])
        for pair in result["pairs"]
        if pair["p_adjusted"] <= SIGNIFICANT
    ]
    return f"{result['label']}: {some(wins, 3, '; ') or 'no clear difference between the results'}"


def comparison_cautions(metrics: Result) -> Iterator[str]:
    for result in metrics["targets"]:
        start, unit = f"{result['label']}: " * (len(metrics["targets"]) > 1), result["unit"]
        if result["slides_as_patients"]:
            yield f"{start}No table names patients, so each slide counts as one. Give --truth."
        for each in result["results"]:
            if each["other_target"]:
                yield f"{start}The model behind {each['name']} predicts {each['other_target']}."
            if each["left_out"]:
                yield (
                    f"{start}Left out of {each['name']}: {counted(each['left_out'], unit)} with no "
                    "true value, or not in every result."
                )
            if each["unscored"]:
                count = counted(each["unscored"], unit)
                yield f"{start}{each['name']} has no score for {count}; they got its median."
            if each["interval"] and each["interval"][1] < result["chance"]:
                yield (
                    f"{start}The column {some(each['columns'])} of {each['name']} ranks the wrong "
                    "way round. Check --positive and --score-column."
                )


def comparison_summary(metrics: Result) -> str:
    """Give a comparison as a few lines of plain text."""
    lines, width = [], max(map(len, metrics["results"]))
    for result in metrics["targets"]:
        lines += [
            f"{comparison_verdict(result)}{' (synthetic data)' if metrics['synthetic'] else ''}.",
            f"{capitalised(result['measure'])} in {counted(result['count'], result['unit'])}, "
            "with 95% intervals:",
        ]
        lines += [
            f"  {each['name']:<{width}}  {decimal(each['value'])}  ({interval(each['interval'])})"
            f"  from {some(each['columns'], 4)}"
            for each in result["results"]
        ]
        lines += [
            f"  {pair['first']} minus {pair['second']}: {decimal(pair['value'])}  "
            f"({interval(pair['interval'])}), adjusted {p_value(pair['p_adjusted'])}"
            for pair in result["pairs"]
        ]
    return "\n".join([*lines, *comparison_cautions(metrics)])
