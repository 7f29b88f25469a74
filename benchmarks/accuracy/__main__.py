"""Measure the figures of docs/accuracy.md."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.accuracy import auc, lab, robustness, sections, speed, tissue
from benchmarks.accuracy.cohorts import DATA

STEPS = {
    "auc": auc.cross_validation,
    "peers": auc.other_methods,
    "texture": auc.texture,
    "dinov2": auc.dinov2,
    "sites": auc.other_sites,
    "labs": auc.other_labs,
    "perturbations": robustness.perturbations,
    "flag": robustness.flag,
    "artefacts": sections.artefacts,
    "resolution": sections.wrong_resolution,
    "dilution": sections.dilution,
    "whole": sections.whole,
    "tissue": tissue.tissue,
    "finder": lab.finder,
    "finder-tcga": lab.finder_tcga,
    "adapt": lab.adapting,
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
