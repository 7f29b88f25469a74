"""Megapixels per CPU second of our descriptors and of two deep networks, on one core."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import braffast as bf
from benchmarks.accuracy import peers
from benchmarks.accuracy.cohorts import fields as read_fields

_FIELDS, _ROUNDS = 32, 5


def speed(work: Path) -> None:
    """Time the descriptors and two deep networks in turn on the same fields."""
    cohort = read_fields("ebhi", work)
    model = cohort.fit()
    fields = np.array(cohort.images[:_FIELDS])[:, :128, :128].copy()
    joined = np.hstack(list(fields))
    runs: dict[str, Callable[[], object]] = {}
    for title in ("DINOv2-small", "ResNet-50"):
        network = peers.network(title)
        runs[f"{title}, one batch"] = partial(network.features, fields)
        runs[f"{title}, one field a call"] = partial(_one_by_one, network, fields)
    for name in ("default", "texture"):
        descriptor = bf.load_recipe(name).extraction.descriptor
        runs[f"{name}'s descriptor"] = partial(descriptor.of_images, [(f, None) for f in fields])
    runs["paper's descriptor"] = partial(bf.describe, joined, threads=1)
    runs["default's predict, with the tissue mask"] = partial(
        model.predict, joined, mpp=model.recipe.mpp, threads=1
    )
    seconds = np.min([[_cpu_seconds(run) for run in runs.values()] for _ in range(_ROUNDS)], axis=0)
    print(f"Mpx per CPU second with {bf.instruction_set()}, and times the faster DINOv2-small")
    for name, each in zip(runs, seconds, strict=True):
        print(f"  {joined.size / 3e6 / each:7.2f} {seconds[:2].min() / each:7.1f}  {name}")


def _one_by_one(network, fields: np.ndarray) -> None:
    for field in fields:
        network.features(field[None])


def _cpu_seconds(run: Callable[[], object]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start
