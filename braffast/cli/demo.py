"""Make a synthetic cohort, then train, evaluate and predict on it.

The slides are drawn by the program. They show how braffast works, and nothing about BRAF.
"""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", default="braffast-demo", metavar="DIR", help="default: braffast-demo")
    add("--seed", type=int, default=0, help="of the cohort and the training (default: 0)")
    add("--threads", type=int, metavar="N", help="threads to use (default: every core)")


def run(args: argparse.Namespace) -> int:
    from braffast.demo.walkthrough import walk_through

    for line in walk_through(Path(args.folder), args.seed, args.threads, sys.stderr.isatty()):
        print(line, flush=True)
    return 0
