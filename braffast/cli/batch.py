"""What `predict` and `inspect` share: going through folders, resuming and watching."""

from __future__ import annotations

import argparse
import math
from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from braffast.cli.cohort_options import table_options
from braffast.cli.run_options import run_options_from
from braffast.errors import BraffastError
from braffast.files import check_writable
from braffast.progress import say

if TYPE_CHECKING:
    from braffast.batch.results import ResultRows
    from braffast.batch.scoring import Job, Outcome, PictureWriter, Scoring
    from braffast.batch.tasks import Task

# A copy over a busy network can stall for some seconds.
_SETTLE_SECONDS = 10.0


def add_batch_options(
    parser: argparse.ArgumentParser, maps_show: str
) -> argparse._MutuallyExclusiveGroup:
    """Add the slides and the outputs. Return the group of options that exclude --watch."""
    add = parser.add_argument
    add("inputs", nargs="+", metavar="SLIDE|FOLDER|TABLE", help="the slides")
    add("-o", "--output", metavar="FILE", help="write rows here; a second run resumes")
    add(
        "--maps",
        metavar="DIR",
        help=f"write each slide's {maps_show} as PNG, and as GeoJSON for QuPath",
    )
    add("--pages", metavar="DIR", help="write a printable page for each slide")
    add("--recursive", action="store_true", help="take the slides in sub-folders too")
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
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--watch",
        action="store_true",
        help="keep running, and take each slide under FOLDER once it is wholly written",
    )
    return either


def picture_folders(args: argparse.Namespace) -> list[Path | None]:
    """Return the folders for maps and for pages, or None for what was not asked for."""
    for given in filter(None, (args.maps, args.pages)):
        check_writable(Path(given), given)
    return [None if given is None else Path(given).absolute() for given in (args.maps, args.pages)]


def output_path(args: argparse.Namespace) -> Path | None:
    path = None if args.output is None else Path(args.output)
    if path and path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise BraffastError(f"{path}: the rows are CSV, which a spreadsheet opens. Name it .csv.")
    return path


def scoring_of(task: Task, pictures: PictureWriter | None, args: argparse.Namespace) -> Scoring:
    from braffast.batch.options import RunOptions
    from braffast.batch.scoring import Scoring

    if not 0 < args.settle < math.inf:
        raise BraffastError(f"--settle must be a number of seconds above 0, not {args.settle}.")
    return Scoring(
        task,
        args.inputs,
        table_options(args),
        RunOptions(**run_options_from(args), memory=args.memory),
        pictures=pictures,
        recursive=args.recursive,
        watch=args.watch,
    )


def rows_by_slide(scoring: Scoring, args: argparse.Namespace) -> ResultRows:
    from braffast.batch.results import ResultRows
    from braffast.batch.resuming import ResumableResults

    path = output_path(args)
    if path:
        return ResumableResults(scoring, path)
    return ResultRows(scoring.task, quick=scoring.quick)


def run_batch(
    scoring: Scoring,
    jobs: list[Job],
    results: ResultRows,
    introduction: str,
    args: argparse.Namespace,
) -> int:
    """Do every job that `results` lacks, or with --watch go on for ever. Return the exit status."""
    from braffast.batch.resuming import Failures
    from braffast.batch.watching import Arrivals

    seconds: Counter[str] = Counter()
    failed = False
    with ExitStack() as stack:
        stack.enter_context(closing(results))
        failures = stack.enter_context(closing(Failures(args.output)))
        say(introduction)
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
                            say(f"{job.row.name}: {scoring.task.summary(outcome)}")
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


def _outcomes(
    scoring: Scoring, results: ResultRows, jobs: list[Job]
) -> Generator[tuple[Job, Outcome], None, None]:
    yield from scoring.run(jobs)
    if again := results.in_doubt():
        yield from scoring.run(again)


def _print_profile(seconds: Counter[str]) -> None:
    stages = ("opening", "finding the region", "decoding", "resampling", "describing", "coding")
    say("Time per stage, added over threads:")
    for stage in dict.fromkeys([*stages, *seconds]):
        say(f"  {stage:<19}{seconds[stage]:8.3f} s {seconds[stage] / seconds.total():5.0%}")
