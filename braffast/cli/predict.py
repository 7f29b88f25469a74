"""Score slides with a trained model, as CSV on standard output.

A slide that cannot be read is named on standard error, gets no row, and makes the exit
status 1. A slide unlike the training slides keeps its score, with no label and a reason.

example: braffast predict braf.model new_slides/ -o scores.csv --maps maps/
"""

import argparse
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from braffast.cli.cohort_options import add_table_options, table_options
from braffast.cli.run_options import add_run_options, run_options_from

if TYPE_CHECKING:
    from braffast.cohort.results import Results
    from braffast.cohort.scoring import Scoring


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from `braffast train`")
    add("inputs", nargs="+", metavar="SLIDE|FOLDER|TABLE", help="what to score")
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="write rows here; a second run resumes where it ended",
    )
    add("--maps", metavar="DIR", help="write each slide's map, as PNG and as GeoJSON for QuPath")
    add("--by-patient", action="store_true", help="one row per patient, from the mean score")
    add("--profile", action="store_true", help="show where the time went, on standard error")
    add_table_options(parser)
    add_run_options(parser, store=False)


def run(args: argparse.Namespace) -> int:
    from braffast.cohort.options import RunOptions
    from braffast.cohort.scoring import Scoring
    from braffast.errors import BraffastError
    from braffast.progress import say

    options = RunOptions(**run_options_from(args))
    scoring = Scoring(args.model, args.inputs, table_options(args), options, args.maps)
    seconds: Counter[str] = Counter()
    failures = 0
    with closing(_results(scoring, args.output, args.by_patient)) as results:
        for message in scoring.messages:
            say(message)
        to_do = results.to_do()
        if len(to_do) < len(scoring.jobs):
            say(f"{args.output} already holds {len(scoring.jobs) - len(to_do)} of the slides.")
        with closing(scoring.run(to_do)) as outcomes:
            for job, outcome in outcomes:
                if isinstance(outcome, BraffastError):
                    say(f"braffast: {outcome}")
                    results.fail(job)
                    failures += 1
                else:
                    results.add(job, outcome)
                    seconds.update(outcome.seconds)
        results.finish()
    if args.profile and seconds:
        _print_profile(seconds)
    return int(failures > 0)


def _results(scoring: "Scoring", output: str | None, by_patient: bool) -> "Results":
    from braffast.cohort.results import PatientResults, Results

    if by_patient:
        return PatientResults(scoring, None if output is None else Path(output))
    if output is None:
        return Results(scoring)
    from braffast.cohort.resuming import ResumableResults

    return ResumableResults(scoring, Path(output))


def _print_profile(seconds: Counter[str]) -> None:
    stages = ("opening", "finding the region", "decoding", "resampling", "describing", "coding")
    print("Time per stage, added over threads:", file=sys.stderr)
    for stage in stages:
        share = seconds[stage] / seconds.total()
        print(f"  {stage:<19}{seconds[stage]:8.3f} s {share:5.0%}", file=sys.stderr)
