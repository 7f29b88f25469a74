"""Finding out which tissue classes a cohort holds, and so which its model may score."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from braffast.features.collector import Described
from braffast.inference.estimates import group_means
from braffast.kernels.threads import stop_if_abandoned
from braffast.model.target import Target
from braffast.model.tissue.classes import AMPLE_SHARE, TissueMap, tissue_of
from braffast.model.tissue.classifier import TissueClassifier
from braffast.model.tissue.rule import CLASS_NAMES, TissueRule, label_text
from braffast.phrases import percent
from braffast.regions.causes import TISSUE_CLASSES, Cause
from braffast.training.folds import patient_numbers

# With less than this share of the training regions, a class is nearly absent.
_LEAST_SHARE = 0.02
# A patient has tumour if this share of their slides do. Small fields often miss it, or show it
# by error.
_LEAST_SLIDES = 1 / 3
# "Nearly all" patients: of the whole cohort, and of those with any one label.
_LEAST_PATIENTS = 0.85
_LEAST_WITH_A_LABEL = 0.7
# The classifier is surer than this, on average, of colorectal tumour, and less so of most others.
_LEAST_SURENESS = 0.7


class Contents(NamedTuple):
    """What one training slide holds. The arrays have a share for each of `CLASS_NAMES`."""

    inside: np.ndarray  # the tumour's outline
    outside: np.ndarray
    has_tumour: bool
    is_plain: bool  # that it has, without the benefit of the doubt that an outline gets
    sureness: float  # the mean probability of its tumour windows


def contents_of(slide: Described, classifier: TissueClassifier) -> Contents | None:
    """Return None for a slide with no usable window."""
    stop_if_abandoned()
    tissue = tissue_of(slide, classifier)
    total = tissue.patches.sum()
    if not total:
        return None
    inside = tissue.in_tumour | slide.layout.outlined
    probabilities = tissue.tumour_probability[tissue.classes == Cause.TUMOUR]
    lesion = tissue.patches[tissue.in_tumour].sum() / total
    return Contents(
        inside=patches_by_class(tissue, inside) / total,
        outside=patches_by_class(tissue, ~inside) / total,
        has_tumour=tissue.has_tumour,
        is_plain=tissue.has_tumour and (tissue.is_clear or lesion >= AMPLE_SHARE),
        sureness=float(probabilities.mean()) if tissue.has_tumour else 0.0,
    )


def patches_by_class(tissue: TissueMap, where: np.ndarray) -> np.ndarray:
    """Return the usable patches of each of `CLASS_NAMES`, in the windows of a mask."""
    where = where & (tissue.patches > 0)
    classes = tissue.classes[where] - TISSUE_CLASSES[0]
    return np.bincount(classes, tissue.patches[where], len(TISSUE_CLASSES))


def fit_rule(
    classifier: TissueClassifier,
    contents: Sequence[Contents | None],
    targets: Sequence[Target],
    truths: Sequence[np.ndarray],
    patients: np.ndarray,
) -> TissueRule | None:
    """Learn the rule from the slides whose `contents` are known, if there are any."""
    rows = [row for row, each in enumerate(contents) if each is not None]
    if not rows:
        return None
    known = (each for each in contents if each is not None)
    inside, outside, has_tumour, is_plain, sureness = map(np.array, zip(*known, strict=True))
    shares = (inside + outside).mean(axis=0)
    rule = TissueRule(classifier=classifier, shares=tuple(shares.tolist()))
    labels = dict(_labels(targets, [truth[rows] for truth in truths]))
    why_off = _why_off(is_plain, sureness, labels, patients[rows])
    if why_off:
        tumour_labels = tuple(
            label
            for label, slides in labels.items()
            if not _why_off(is_plain[slides], sureness[slides], {}, patients[rows][slides])
        )
        return replace(rule, why_off=why_off, tumour_labels=tumour_labels)

    # A class that only one label has, as mucin may be, can be rare in the whole cohort.
    groups = [has_tumour, *(has_tumour & with_label for with_label in labels.values())]
    groups = [group for group in groups if group.any()]
    seen = {name for name, share in zip(CLASS_NAMES, shares, strict=True) if share > 0}
    # However rare these are, they belong to the tumour. Pools of mucin can lie far from its cells.
    scored_outside = _common(outside, groups) | (seen & {"tumour", "mucin"})
    scored_inside = _common(inside, groups) | scored_outside | (seen & {"stroma"})
    scored_outlined = scored_inside | _common(inside + outside, [np.ones(len(rows), bool)])
    return replace(
        rule,
        inside=_in_order(scored_inside),
        outside=_in_order(scored_outside),
        outlined=_in_order(scored_outlined),
        slides_without_tumour=int(np.count_nonzero(~has_tumour)),
    )


def widen_rule(old: TissueRule, new: TissueRule | None) -> TissueRule:
    """Return a rule that also scores what another lab's slides hold, or is off if theirs is."""
    if new is None:
        return old
    if not old.needs_tumour:
        kept = [each for each in old.tumour_labels if new.needs_tumour or each in new.tumour_labels]
        return replace(old, tumour_labels=tuple(kept))
    if not new.needs_tumour:
        return old.turned_off(f"in the lab that it was adapted to, {new.why_off}")
    return replace(
        old,
        inside=_in_order({*old.inside, *new.inside}),
        outside=_in_order({*old.outside, *new.outside}),
        outlined=_in_order({*old.outlined, *new.outlined}),
    )


def _labels(
    targets: Sequence[Target], truths: Sequence[np.ndarray]
) -> Iterator[tuple[str, np.ndarray]]:
    """Give each label that some slides have, and a mask of those."""
    for target, truth in zip(targets, truths, strict=True):
        for index, name in enumerate(target.classes):
            if (truth == index).any():
                yield label_text(target.name, name), truth == index


def _why_off(
    has_tumour: np.ndarray,
    sureness: np.ndarray,
    labels: dict[str, np.ndarray],
    patients: np.ndarray,
) -> str:
    checks = [("the patients", np.ones(len(patients), bool), _LEAST_PATIENTS)]
    for label, slides in labels.items():
        checks.append((f"the patients with {label}", slides, _LEAST_WITH_A_LABEL))
    for who, slides, least in checks:
        by_patient = group_means(patient_numbers(patients[slides]), has_tumour[slides])
        share = float(np.mean(by_patient >= _LEAST_SLIDES))
        if share < least:
            return f"colorectal tumour was found in {percent(share)} of {who}"
    if sureness[has_tumour].mean() < _LEAST_SURENESS:
        return "the tumours do not look colorectal"
    return ""


def _common(shares: np.ndarray, groups: list[np.ndarray]) -> set[str]:
    """Return the classes that are not nearly absent from some group of slides."""
    largest = np.max([shares[group].mean(axis=0) for group in groups], axis=0)
    return {name for name, share in zip(CLASS_NAMES, largest, strict=True) if share >= _LEAST_SHARE}


def _in_order(names: set[str]) -> tuple[str, ...]:
    return tuple(name for name in CLASS_NAMES if name in names)
