"""Train the tissue classifier on the shipped network, and write its weights into the package."""

import argparse
from pathlib import Path

import numpy as np
import torch

from benchmarks.accuracy.work import kept
from braffast.features.network import shipped_network
from braffast.model.tissue.classifier import SHIPPED
from distillation.tissue.checks import report
from distillation.tissue.fields import Field, labelled_fields
from distillation.tissue.fit import fit_classifier
from distillation.tissue.views import Views, views_of


def described(clones: Path) -> tuple[list[Field], Views]:
    random = np.random.default_rng(0)
    fields = list(labelled_fields(clones, random))
    views = views_of(fields, random)
    return [field._replace(pixels=None) for field in fields], views


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m distillation.tissue", description=__doc__)
    parser.add_argument("work", type=Path, help="keeps the clones and the fields' values")
    parser.add_argument("-o", "--output", type=Path, default=SHIPPED)
    parser.add_argument("--no-check", action="store_true", help="skip the left-out tests")
    args = parser.parse_args()
    torch.set_num_threads(1)

    name = f"tissue views {shipped_network().digest}"
    fields, views = kept(args.work, name, lambda: described(args.work / "clones"))
    fit_classifier(fields, views, np.ones(len(fields), bool)).save(args.output)
    print(f"Wrote {args.output}, from {len(views.values):,} views of {len(fields):,} fields")
    if not args.no_check:
        report(fields, views)


if __name__ == "__main__":
    main()
