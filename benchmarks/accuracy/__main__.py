"""Measure the figures of docs/accuracy.md."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.accuracy import auc, robustness, speed
from benchmarks.accuracy.cohorts import DATA

STEPS = {
    "auc": auc.development,
    "final": auc.final,
    "perturbations": robustness.perturbations,
    "flag": robustness.flag,
    "larger": robustness.larger_images,
    "labs": robustness.other_labs,
    "speed": speed.speed,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.accuracy",
        description=__doc__,
        epilog="\n".join(f"{name:14} {step.__doc__}" for name, step in STEPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("steps", nargs="+", choices=STEPS, metavar="STEP")
    parser.add_argument(
        "--work", type=Path, required=True, help="keeps slow results; empty it after any change"
    )
    args = parser.parse_args()
    if not DATA.is_dir():
        parser.error(f"the public cohorts are not in {DATA}; see docs/accuracy.md")
    with threadpool_limits(1):
        for step in args.steps:
            STEPS[step](args.work)


if __name__ == "__main__":
    main()
