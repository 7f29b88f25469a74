"""Opening each slide and outline of a cohort as training would, without describing any."""

from dataclasses import replace
from functools import partial

from braffast.batch.copies import screened, true_patients
from braffast.batch.options import RunOptions
from braffast.batch.running import (
    cohort_sources,
    located,
    require_outlines,
    with_features,
)
from braffast.batch.workers import start_workers
from braffast.cohort.checking import CohortCheck
from braffast.cohort.cohort import Cohort
from braffast.errors import BraffastError
from braffast.features.scan import scan
from braffast.model.codebooks.scorer import require_window
from braffast.model.recipe import Recipe
from braffast.phrases import some
from braffast.regions.choice import SlideSource


def check_slides(check: CohortCheck, recipe: Recipe, options: RunOptions) -> CohortCheck:
    """Add what the slides show to a check of their table, and keep those that can be used."""
    # The table's own problems do not keep its other slides from being opened.
    cohort = Cohort.from_check(replace(check, findings=replace(check.findings, problems=[])))
    with start_workers(options.threads, options.scheduler, options.progress) as workers:
        with check.findings.collecting():
            if cohort.has_features:
                cohort = with_features(cohort, None, options, workers).cohort
            else:
                cohort = screened(cohort, workers)
        rows = cohort.check.rows
        faults = [""] * len(rows)
        if not cohort.has_features:
            sources = [located(each, workers) for each in cohort_sources(cohort, recipe, options)]
            faults = workers.map(partial(_fault, recipe), sources, "Opening", "slide")
    problems = check.findings.problems
    problems += [f"{row.place}: {fault}" for row, fault in zip(rows, faults, strict=True) if fault]
    with check.findings.collecting():
        require_outlines(cohort, recipe, options)
    cohort = cohort.subset([not fault for fault in faults])
    notes = list(cohort.notes)
    if merged := true_patients(cohort)[1]:
        pairs = some(f"{one} and {other}" for one, other in merged)
        notes.append(f"These share a slide, and so count as one patient: {pairs}.")
    checked = replace(cohort.check, findings=replace(cohort.check.findings, notes=notes))
    checked.findings.problems = problems or checked.nothing_to_learn()
    return checked


def _fault(recipe: Recipe, source: SlideSource | BraffastError, _threads: int) -> str:
    if isinstance(source, BraffastError):
        return str(source)
    try:
        with scan(source, recipe.extraction, sampled=False, region_only=True) as opened:
            require_window(opened.collector.layout, recipe)
    except BraffastError as error:
        return str(error)
    return ""
