"""Score slides with a trained model, as CSV on standard output.

A slide that cannot be read gets no row, and makes the exit status 1. It is named on standard
error, and with -o scores.csv in scores.failed.csv. A slide whose answer is unreliable keeps
its score, with no label and a reason.

examples: braffast predict braf.model new_slides/ -o scores.csv --maps maps/
          braffast predict braf.model scanner/ --watch -o scores.csv --pages pages/
"""

from __future__ import annotations

import argparse
import math
from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from braffast.cli.cohort_options import add_table_options, table_options
from braffast.cli.run_options import add_run_options, run_options_from
from braffast.errors import BraffastError
from braffast.files import check_writable
from braffast.progress import say

if TYPE_CHECKING:
    from braffast.batch.results import ResultRows
    from braffast.batch.scoring import Job, Outcome, Scoring
    from braffast.model.prediction import Prediction

# A copy over a busy network can stall for some seconds.
_SETTLE_SECONDS = 10.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from `braffast train`")
    add("inputs", nargs="+", metavar="SLIDE|FOLDER|TABLE", help="what to score")
    add("-o", "--output", metavar="FILE", help="write rows here; a second run resumes")
    add(
        "--maps",
        metavar="DIR",
        help="write each slide's evidence as PNG, and as GeoJSON for QuPath",
    )
    add("--pages", metavar="DIR", help="write a printable page for each slide")
    add("--recursive", action="store_true", help="take the slides in sub-folders too")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--by-patient", action="store_true", help="one row per patient, from the mean score")
    either(
        "--watch",
        action="store_true",
        help="keep running, and score each slide under FOLDER once it is wholly written",
    )
    add(
        "--settle",
        type=float,
        default=_SETTLE_SECONDS,
        metavar="SECONDS",
        help="with --watch, how long a slide must stay unchanged (default: %(default)g)",
    )
    add(
        "--memory",
        type=float,
        metavar="MB",
        help="raise the budget from 100 MB, so that more of the threads can be used",
    )
    add("--profile", action="store_true", help="show where the time went, on standard error")
    add_table_options(parser, features=True)
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    from braffast.batch.resuming import Failures
    from braffast.batch.watching import Arrivals

    if not 0 < args.settle < math.inf:
        raise BraffastError(f"--settle must be a number of seconds above 0, not {args.settle}.")
    scoring = _scoring(args)
    jobs = scoring.find_jobs()
    seconds: Counter[str] = Counter()
    failed = False
    with ExitStack() as stack:
        results = stack.enter_context(closing(_results(scoring, jobs, args)))
        failures = stack.enter_context(closing(Failures(args.output)))
        say(_introduction(scoring))
        for message in scoring.messages:
            say(message)
        failures.begin()
        results.begin()
        if held := sum(map(results.holds, jobs)):
            say(f"{args.output} already holds {held} of the slides.")
        arrivals = Arrivals(scoring, args.settle) if args.watch else None
        if arrivals:
            forgets = "" if args.output else " With no -o, a new run will score them all again."
            say(f"Watching {', '.join(args.inputs)} for slides. Ctrl-C stops it.{forgets}")
        rounds: Iterable[list[Job]] = arrivals or [jobs]
        for found in rounds:
            to_do = []
            for job in found:
                if results.holds(job):
                    failures.clear(job)
                else:
                    to_do.append(job)
            with closing(_outcomes(scoring, results, to_do)) as outcomes:
                for job, outcome in outcomes:
                    if not isinstance(outcome, BraffastError):
                        results.add(job, outcome)
                        failures.clear(job)
                        seconds.update(outcome.seconds)
                        if arrivals and args.output:
                            say(f"{job.row.name}: {_calls(outcome)}")
                    elif not arrivals or arrivals.try_again(job, outcome):
                        say(f"braffast: {outcome}")
                        results.fail(job)
                        failures.add(job, outcome)
                        failed = True
            results.finish()
            failures.finish()
    if args.profile and seconds:
        _print_profile(seconds)
    return int(failed)


def _calls(found: Prediction) -> str:
    several = len(found.targets) > 1
    return "; ".join(
        dict.fromkeys(
            f"{name} = " * several + call.label if call.label else f"no call: {call.reason}"
            for name, call in found.targets.items()
        )
    )


def _outcomes(
    scoring: Scoring, results: ResultRows, jobs: list[Job]
) -> Generator[tuple[Job, Outcome], None, None]:
    yield from scoring.run(jobs)
    if again := results.in_doubt():
        yield from scoring.run(again)


def _scoring(args: argparse.Namespace) -> Scoring:
    from braffast.batch.options import RunOptions
    from braffast.batch.scoring import Scoring

    folders = [
        None if given is None else Path(given).absolute() for given in (args.maps, args.pages)
    ]
    for given in filter(None, (args.maps, args.pages)):
        check_writable(Path(given), given)
    pictures = None
    if any(folders):
        from braffast.report.per_slide.maps import MapsAndPages

        pictures = MapsAndPages(*folders)
    return Scoring(
        args.model,
        args.inputs,
        table_options(args),
        RunOptions(**run_options_from(args), memory=args.memory),
        pictures=pictures,
        recursive=args.recursive,
        watch=args.watch,
    )


def _results(scoring: Scoring, jobs: list[Job], args: argparse.Namespace) -> ResultRows:
    from braffast.batch.results import PatientResults, ResultRows
    from braffast.batch.resuming import ResumableResults

    path = None if args.output is None else Path(args.output)
    if path and path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise BraffastError(f"{path}: the rows are CSV, which a spreadsheet opens. Name it .csv.")
    if args.by_patient:
        from braffast.cohort.rows import Findings
        from braffast.cohort.selection import check_sample_types

        # Or normal tissue that a folder or an id brought would count in its patient's mean.
        unlisted = [job.row for job in jobs if job.row.origin or not job.row.place]
        findings = Findings("--by-patient")
        check_sample_types(unlisted, findings, must_choose=not args.sample_type)
        findings.raise_problems()
        return PatientResults(scoring.model, jobs, path, quick=scoring.quick)
    return (
        ResumableResults(scoring, path) if path else ResultRows(scoring.model, quick=scoring.quick)
    )


def _introduction(scoring: Scoring) -> str:
    model, sentences = scoring.model, []
    for head in model.heads:
        if head.target.kind == "binary":
            sentences.append(
                f"Positive class: {head.target.name} = {head.target.classes[1]}, called above a "
                f"probability of {head.threshold_probability:.2f}."
            )
    sentences.append(f"Region: {scoring.rule.text}.")
    return (
        " ".join(sentences) + " The model was trained on synthetic slides." * model.origin.synthetic
    )


def _print_profile(seconds: Counter[str]) -> None:
    stages = ("opening", "finding the region", "decoding", "resampling", "describing", "coding")
    say("Time per stage, added over threads:")
    for stage in dict.fromkeys([*stages, *seconds]):
        say(f"  {stage:<19}{seconds[stage]:8.3f} s {seconds[stage] / seconds.total():5.0%}")
