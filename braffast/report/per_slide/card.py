"""The model card: what a model predicts, what it learnt from, and how well it did."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from braffast.model.tissue.rule import CLASS_NAMES
from braffast.phrases import counted, percent, some
from braffast.regions.outlines.find import split_classes

if TYPE_CHECKING:
    from braffast.model.head import Head
    from braffast.model.model import Model

_UNKNOWN = "not recorded"


def model_card(model: Model) -> Iterator[tuple[str, str]]:
    """Facts by name, for `braffast info` and for a slide's page. Details have no name."""
    origin, recipe = model.origin, model.recipe
    for head in model.heads:
        yield "Target", _target(head)
        if head.target.kind == "binary":
            limit = f"{head.threshold_probability:.2f}"
            yield "Call", f"{head.target.classes[1]} above a probability of {limit}"
        yield "Accuracy", _accuracy(head.accuracy)
    yield "Region", _region(model)
    if origin.outlined:
        yield "Finder", model.finder.accuracy_text if model.finder else "none: it needs outlines"
    yield from tissue_facts(model)
    reads = (
        f"on {recipe.extraction.descriptor}" if recipe.tile_values else f"at {recipe.mpp:g} µm/px"
    )
    yield "Recipe", f"{recipe.name}, {reads}"
    if recipe.network:
        yield "Descriptor", f"texture, and the network {recipe.network.digest}"
    elif not recipe.tile_values:
        yield "Descriptor", f"{recipe.descriptor}, version {recipe.descriptor_version}"
    slides = counted(origin.slide_count, "synthetic slide" if origin.synthetic else "slide")
    made = f"{origin.date}, by braffast {origin.version}" if origin.date else _UNKNOWN
    yield "Trained on", f"{slides}, with seed {origin.seed}"
    yield "Date", made
    for adaptation in origin.adaptations:
        first, *others = adaptation_lines(adaptation)
        yield from [("Adapted", first), *(("", line) for line in others)]
    if not origin.adaptations:
        yield "Adapted", "never"


def tissue_facts(model: Model) -> Iterator[tuple[str, str]]:
    """Which tissue classes the training regions held, and whether the tissue rule holds."""
    rule = model.tissue
    if rule is None:
        yield "Scores", "any tissue. The tissue rule is off: this model has no tissue classes"
        return
    ranked = sorted(zip(rule.shares, CLASS_NAMES, strict=True), reverse=True)
    held = ", ".join(f"{percent(share)} {name}" for share, name in ranked if share)
    if not rule.needs_tumour:
        yield "Tissue", f"learnt from {held} (classes of colorectal H&E)"
        scored = f"any tissue. The tissue rule is off: {rule.why_off}"
        if model.finder and rule.tumour_labels:
            scored += f". With no outline, {some(rule.tumour_labels)} needs tumour"
        yield "Scores", scored
        return
    if count := rule.slides_without_tumour:
        held += f". {counted(count, 'slide')} showed no tumour, and the accuracy leaves those out"
    places = [some(rule.outside)]
    if within := [name for name in rule.inside if name not in rule.outside]:
        places.append(f"{some(within)} if tumour encloses it")
    if outlined := [name for name in rule.outlined if name not in rule.inside]:
        places.append(f"{some(outlined)} inside an outline")
    scored = "; ".join(places)
    yield "Tissue", f"learnt from {held}"
    yield "Scores", f"{scored}. The tissue rule is on: a slide with no tumour gets no label"


def adaptation_lines(record: dict[str, Any]) -> Iterator[str]:
    """What `adapt` used, and what it measured."""
    sensitivity = f", for a sensitivity of {record['sensitivity']}" * bool(record["sensitivity"])
    yield (
        f"on {record['date']} with {counted(record['slides'], 'slide')} of "
        f"{counted(record['patients'], 'patient')}{sensitivity}"
        + "; too few for a sure result"
        * record["too_few"]
    )
    yield "cross-validated on them, with 95% intervals:"
    for figure in record["figures"]:
        before, after = (
            "{:.2f} ({:.2f} to {:.2f})".format(*figure[k]) for k in ("before", "after")
        )
        yield f"{figure['name']}: {before} before, {after} after"
    yield from record["notes"]


def _target(head: Head) -> str:
    target, counts = head.target, head.counts
    if target.classes:
        sizes = [f" ({counted(count, 'patient')})" for count in counts] or [""] * len(
            target.classes
        )
        named = [name + size for name, size in zip(target.classes, sizes, strict=True)]
        joined = " against ".join(named[::-1]) if target.kind == "binary" else some(named, 20)
        return f"{target.name}: {joined}"
    sizes = [
        counted(count, noun) for count, noun in zip(counts, ("patient", "event"), strict=False)
    ]
    kind = "a number" if target.kind == "number" else "the time to an event"
    return f"{target.name}: {kind} ({', '.join(sizes)})"


def _accuracy(accuracy: dict) -> str:
    if not accuracy:
        return f"{_UNKNOWN}; `braffast evaluate` measures it"
    low, high = accuracy["interval"]
    return (
        f"{accuracy['measure']} {accuracy['value']:.2f} (95% interval {low:.2f} to {high:.2f}), "
        "cross-validated on the training patients"
    )


def _region(model: Model) -> str:
    wanted, excluded, _ = split_classes(model.origin.outline_classes)
    text = model.region_rule().text + f"; class {some(wanted)}" * bool(wanted)
    return text + f"; less {some(excluded)}" * bool(excluded)
