"""Every number of an evaluation, as the plain data of metrics.json. The page adds none."""

import platform
from importlib.metadata import version
from pathlib import PureWindowsPath

import numpy as np

from braffast import __version__
from braffast.cohort.table import match_column
from braffast.evaluation import clinical
from braffast.evaluation.cases import TargetCases
from braffast.evaluation.columns import ClinicalColumns, Column, FollowUp
from braffast.evaluation.covariates import added_value, confounder
from braffast.evaluation.cross_validation import HeldOut
from braffast.evaluation.design import EXTERNAL
from braffast.evaluation.performance import (
    Result,
    adjust,
    measured,
    per_fold,
    performance,
    permutation_test,
)
from braffast.evaluation.tissue import classes_by_label
from braffast.model.model import Model
from braffast.regions.choice import SlideSource
from braffast.training.windows.finder import patient_mean

METRICS, PREDICTIONS = "metrics.json", "predictions.csv"
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "statsmodels")


def gather_metrics(held_out: HeldOut, columns: ClinicalColumns, settings: Result) -> Result:
    """Give the facts of the run and each target's results; a lone target's also stand on top."""
    cohort, origin, predictions = held_out.cohort, held_out.model.origin, held_out.predictions
    targets = [
        _target_metrics(held_out, index, columns, settings["seed"])
        for index in range(len(cohort.targets))
    ]
    adjust(targets)
    adjust([each["covariates"] and each["covariates"]["gain"] for each in targets])
    sources = [slide.source for slide in held_out.slides]
    causes = sorted({cause for each in predictions for cause, share in each.lost.items() if share})
    lost = {cause: np.array([each.lost.get(cause, 0) for each in predictions]) for cause in causes}
    return {
        **(targets[0] if len(targets) == 1 else {}),
        "design": held_out.design,
        **settings,
        "fold_count": len(held_out.models),
        "synthetic": cohort.synthetic,
        "synthetic_model": origin.synthetic,
        "patients_checked": held_out.design != EXTERNAL
        or bool(cohort.patients and origin.lists_patients),
        "region": _region(sources, held_out.model),
        "share_read": float(np.mean([each.share_read for each in predictions])),
        "finder": _finder(held_out),
        "tissue_rule": _tissue_rule(held_out.model),
        "outlines_ignored": any(cohort.outlines) and not any(each.outline for each in sources),
        "slides": len(cohort),
        "patients": len(set(held_out.patients)),
        "skipped": held_out.skipped_rows,
        "bad_slides": [shown_name(name) for name in held_out.bad_slides],
        "merged_patients": [
            list(pair if cohort.patients else map(shown_name, pair)) for pair in held_out.merged
        ],
        "flagged_slides": sum(any(p.reason for p in e.targets.values()) for e in predictions),
        "unscored_slides": int(np.isnan([each.score for each in predictions]).sum()),
        "slides_without_tumour": sum(each.lacks_tumour for each in predictions),
        "usable": float(np.mean([each.usable for each in predictions])),
        "lost": {
            cause: {"mean": each.mean(), "largest": each.max(), "slides": int((each > 0).sum())}
            for cause, each in lost.items()
        },
        "versions": versions(),
        "targets": targets,
    }


def _target_metrics(held_out: HeldOut, index: int, columns: ClinicalColumns, seed: int) -> Result:
    found, learnt = held_out.cases[index], held_out.heads_of(index)
    target, cases, slides = found.target, found.counted, found.slides
    trained = next(iter(learnt.values())).target
    columns = columns.without(target.name)
    covariates = columns.covariates
    inner = {fold: scores[index] for fold, scores in held_out.inner_scores.items()}
    facts = {
        fold: {"threshold": head.threshold, "features": _features(held_out.models[fold])}
        for fold, head in learnt.items()
    }
    checks = {
        name: column
        and confounder(found, column, seed, same_folds=held_out.design == "cross-validation")
        for name, column in {"site": columns.site, **_amounts(held_out, found)}.items()
    }
    one_score = columns.score and target.kind != "classes"
    result = {
        "label": target.name,
        "kind": target.kind,
        "classes": list(target.classes),
        "other_target": None if match_column(target.name, [trained.name]) else trained.name,
        **performance(cases),
        "by_slide": (by_slide := measured(slides)),
        "slides": len(slides),
        "patients": len(found.patients),
        "patients_by_class": {
            name: len(set(slides.patients[slides.truths == each]))
            for each, name in enumerate(target.classes)
        },
        "flagged_slides": int(slides.flagged.sum()),
        "flagged": int(cases.flagged.sum()),
        "unscored": int(cases.unscored.sum()),
        "folds": per_fold(cases, facts),
        "permutations": permutation_test(found, [each[index] for each in held_out.shuffled]),
        **checks,
        "tissue_classes": classes_by_label(found, held_out.calls(index)),
        "covariates": added_value(found, covariates, inner, seed) if covariates else None,
        "strata": [clinical.stratum(found, column, seed) for column in columns.strata],
        "molecular_score": clinical.molecular_score(found, columns.score) if one_score else None,  # type: ignore[arg-type]
        "survival": [
            clinical.survival(side, follow_up, covariates)
            for follow_up in columns.survival
            for side in found.two_sided()
        ],
    }
    if target.kind == "outcome":
        own = FollowUp(target.name, "", held_out.cohort.truths[index])
        result["risk"] = clinical.survival(found, own, covariates, learnt=True)
    if target.kind == "binary":
        at_threshold = [head.threshold_probability for head in learnt.values()]
        result |= {
            "auc_by_slide": by_slide["value"],
            "positive_class": target.classes[1],
            "negative_class": target.classes[0],
            "positive_patients": len(set(slides.patients[slides.labels])),
            "negative_patients": len(set(slides.patients[~slides.labels])),
            "model_positive_class": trained.classes[1],
            "threshold_probability": [min(at_threshold), max(at_threshold)],
        }
        if site := result["site"]:
            site |= {
                "sites": site["groups"],
                "auc": site.get("value"),
                "model_auc_within_sites": site.get("within", {}).get("value"),
            }
    return result


def _amounts(held_out: HeldOut, found: TargetCases) -> dict[str, Column]:
    """Give the logarithms of each case's amount of tissue, and of its patient's slides."""
    patient, columns = found.slides.patient_index, {}
    slides = [held_out.predictions[row] for row in found.rows]
    patches = np.array([each.patches / each.share_read for each in slides])
    tissue = patches if found.counted is found.slides else np.bincount(patient, patches)[patient]
    for name, amounts in {"tissue": tissue, "slide_count": np.bincount(patient)[patient]}.items():
        values = np.zeros(len(held_out.cohort))
        values[found.rows] = np.log1p(amounts)
        columns[name] = Column(name, values.tolist(), numeric=True)
    return columns


def _features(model: Model) -> int | None:
    """Count the features that the method of codebooks selected; that of windows uses all."""
    return len(model.codebooks.svm.selected) if model.codebooks else None


def _region(sources: list[SlideSource], model: Model) -> str:
    if model.recipe.tile_values:
        return "every tile in each slide's file of features"
    outlined = sum(source.outlined for source in sources)
    kind = "pen ring" if any(source.pen for source in sources) else "outline"
    if outlined == len(sources):
        return f"the inside of each slide's {kind}"
    if not model.finder:
        return "each slide's whole tissue"
    found = "the tumour that a classifier of windows, trained on outlined slides, found"
    return f"the inside of the {kind} on {outlined} slides, and elsewhere " * bool(outlined) + found


def _finder(held_out: HeldOut) -> Result | None:
    """Give the tumour finder's mean Dice on the outlines that it had not seen."""
    if not (dice := held_out.dice):
        return None
    value, interval = patient_mean(list(dice.values()), np.array(held_out.patients)[list(dice)])
    return {"value": value, "interval": list(interval), "slides": len(dice)}


def _tissue_rule(model: Model) -> Result | None:
    rule = model.tissue
    if rule is None:
        return None
    return {
        "on": rule.needs_tumour,
        "why_off": rule.why_off,
        "scored_inside": list(rule.inside),
        "scored_outlined": list(rule.outlined),
        "scored_outside": list(rule.outside),
    }


def versions() -> dict[str, str]:
    ours = {"braffast": __version__, "Python": platform.python_version()}
    return ours | {library: version(library) for library in _LIBRARIES}


def shown_name(name: str) -> str:
    """Give a slide's file name alone: reports get passed around, and folders can name people."""
    return PureWindowsPath(name).name
