"""Megapixels per CPU second of the default's descriptor and of ResNet-50, on one core."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import braffast as bf
from benchmarks.accuracy.cohorts import fields as read_fields
from braffast.features.texture import WindowTexture

_FIELDS, _ROUNDS = 16, 5


def speed(work: Path) -> None:
    """Time the descriptors and the network in turn on the same fields, and keep each one's best."""
    from benchmarks.accuracy.resnet import ResNet50

    cohort, network = read_fields("ebhi", work), ResNet50()
    model = cohort.fit()
    fields = np.array(cohort.images[:_FIELDS])[:, :192, :192].copy()
    joined = np.hstack(list(fields))
    runs: dict[str, Callable[[], object]] = {
        "ResNet-50, one field a call": lambda: [network.features(each[None]) for each in fields],
        "ResNet-50, one batch": partial(network.features, fields),
        "default's descriptor": partial(
            WindowTexture().of_images, [(each, None) for each in fields]
        ),
        "paper's descriptor": partial(bf.describe, joined, threads=1),
        "default's predict, with the tissue mask": partial(
            model.predict, joined, mpp=model.recipe.mpp, threads=1
        ),
    }
    seconds = np.min([[_cpu_seconds(run) for run in runs.values()] for _ in range(_ROUNDS)], axis=0)
    print(f"Mpx per CPU second with {bf.instruction_set()}, and times the faster ResNet-50")
    for name, each in zip(runs, seconds, strict=True):
        print(f"  {joined.size / 3e6 / each:7.2f} {seconds[:2].min() / each:7.1f}  {name}")


def _cpu_seconds(run: Callable[[], object]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start
