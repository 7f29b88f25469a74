"""Score slides with a trained model, as CSV on standard output.

A slide that cannot be read gets no row, and makes the exit status 1. It is named on standard
error, and with -o scores.csv in scores.failed.csv. A slide whose answer is unreliable keeps
its score, with no label and a reason.

examples: braffast predict braf.model new_slides/ -o scores.csv --maps maps/
          braffast predict braf.model scanner/ --watch -o scores.csv --pages pages/
"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from braffast.cli.batch import (
    add_batch_options,
    output_path,
    picture_folders,
    rows_by_slide,
    run_batch,
    scoring_of,
)
from braffast.cli.cohort_options import add_table_options
from braffast.cli.run_options import add_any_tissue_option, add_run_options
from braffast.errors import BraffastError

if TYPE_CHECKING:
    from braffast.batch.scoring import Job
    from braffast.model.model import Model
    from braffast.regions.choice import RegionRule


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `braffast train`")
    add_batch_options(parser, "evidence").add_argument(
        "--by-patient", action="store_true", help="one row per patient, from the mean score"
    )
    add_any_tissue_option(parser)
    add_table_options(parser, features=True)
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    from braffast.batch.results import PatientResults
    from braffast.batch.tasks import Predicting

    folders = picture_folders(args)
    task = Predicting(args.model, any_tissue=args.any_tissue)
    if args.features and not task.recipe.tile_values:
        raise BraffastError(f"{args.model}: it was trained on slides. Leave out --features.")
    pictures = None
    if any(folders):
        from braffast.report.per_slide.maps import EvidenceDrawings, MapsAndPages

        pictures = MapsAndPages(EvidenceDrawings(task.model), *folders)
    scoring = scoring_of(task, pictures, args)
    jobs = scoring.find_jobs()
    introduction = _introduction(task.model, scoring.rule)
    if not args.by_patient:
        return run_batch(scoring, jobs, rows_by_slide(scoring, args), introduction, args)
    _check_sample_types(jobs, args)
    results = PatientResults(task, jobs, output_path(args), quick=scoring.quick)
    return run_batch(scoring, jobs, results, introduction, args)


def _check_sample_types(jobs: list[Job], args: argparse.Namespace) -> None:
    """Or normal tissue that a folder or an id brought would count in its patient's mean."""
    from braffast.cohort.rows import Findings
    from braffast.cohort.selection import check_sample_types

    unlisted = [job.row for job in jobs if job.row.origin or not job.row.place]
    findings = Findings("--by-patient")
    check_sample_types(unlisted, findings, must_choose=not args.sample_type)
    findings.raise_problems()


def _introduction(model: Model, rule: RegionRule) -> str:
    from braffast.model.tissue.rule import ANY_TISSUE

    sentences = []
    for head in model.heads:
        if head.target.kind == "binary":
            sentences.append(
                f"Positive class: {head.target.name} = {head.target.classes[1]}, called above a "
                f"probability of {head.threshold_probability:.2f}."
            )
    sentences.append(f"Region: {rule.text}.")
    if model.tissue and model.tissue.needs_tumour:
        sentences.append("A slide with no tumour gets no label.")
    elif model.tissue and model.tissue.why_off == ANY_TISSUE:
        sentences.append("With --any-tissue, a slide with no tumour gets a label too.")
    if model.origin.synthetic:
        sentences.append("The model was trained on synthetic slides.")
    return " ".join(sentences)
