"""Every number of an evaluation, as the plain data of metrics.json. The page adds none."""

import platform
from importlib.metadata import version
from pathlib import PureWindowsPath

import numpy as np

from braffast import __version__
from braffast.cohort.cohort import Cohort
from braffast.learn import clinical
from braffast.learn.cases import Cases
from braffast.learn.clinical_columns import ClinicalColumns
from braffast.learn.codewords import Survey, codeword_summary
from braffast.learn.estimate import Estimate
from braffast.learn.performance import Result, per_fold, performance, permutation_test

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "statsmodels")
_MAPS_PER_KIND = 2


def gather_metrics(
    cohort: Cohort,
    held_out: Estimate,
    slides: Cases,
    columns: ClinicalColumns,
    codewords: Survey,
    settings: Result,
) -> Result:
    cases, seed = slides.counted(), settings["seed"]
    names = [shown_name(name) for name in cohort.names]
    return {
        **performance(cases, seed),
        "auc_by_slide": slides.auc(),
        "label": cohort.label_column,
        "positive_class": cohort.positive,
        "negative_class": cohort.negative,
        "synthetic": cohort.synthetic,
        "synthetic_model": held_out.model.origin.synthetic,
        "model_positive_class": held_out.model.positive,
        "outlines_ignored": any(cohort.outlines) and not held_out.model.origin.outlined,
        "design": held_out.design,
        **settings,
        "slides": len(slides),
        "patients": len(set(held_out.patients)),
        "positive_patients": len(set(slides.patients[slides.labels])),
        "negative_patients": len(set(slides.patients[~slides.labels])),
        "skipped": len(cohort.skipped),
        "merged_patients": [
            list(pair if cohort.patients else map(shown_name, pair)) for pair in held_out.merged
        ],
        "flagged_slides": int(slides.flagged.sum()),
        "folds": per_fold(cases, held_out.features_per_fold, seed),
        "permutations": permutation_test(slides, held_out.shuffled),
        "site": columns.site and clinical.site(slides, columns.site, seed),
        "strata": [clinical.stratum(slides, column, seed) for column in columns.strata],
        "molecular_score": columns.score and clinical.molecular_score(slides, columns.score),
        "survival": [clinical.survival(slides, *pair) for pair in columns.survival],
        "codewords": codeword_summary(
            codewords, held_out.model.codeword_signs, slides.labels, names
        ),
        "versions": {
            "braffast": __version__,
            "Python": platform.python_version(),
            **{library: version(library) for library in _LIBRARIES},
        },
    }


def telling_slides(slides: Cases) -> dict[str, list[int]]:
    """Choose the slides to map: the surest right and wrong calls, of different patients."""
    surest = np.argsort(-np.abs(slides.scores - slides.thresholds), kind="stable")
    truth, calls, usual = slides.labels, slides.calls, ~slides.flagged
    chosen = {}
    for kind, where in {
        "true_positive": usual & truth & calls,
        "true_negative": usual & ~truth & ~calls,
        "false_negative": usual & truth & ~calls,
        "false_positive": usual & ~truth & calls,
        "flagged": slides.flagged,
    }.items():
        ranked = surest[where[surest]]
        first = np.sort(np.unique(slides.patients[ranked], return_index=True)[1])
        chosen[kind] = ranked[first[:_MAPS_PER_KIND]].tolist()
    return chosen


def shown_name(name: str) -> str:
    """Give a slide's file name alone: reports get passed around, and folders can name people."""
    return PureWindowsPath(name).name
