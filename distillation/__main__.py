"""Train the network from public tissue, and write its weights into the package."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file, save_file
from threadpoolctl import threadpool_limits

from braffast.features.network import SHIPPED, TrainedNetwork
from distillation.changes import WINDOW, changed, clean
from distillation.lessons import Lessons, lessons, prepare
from distillation.offsets import with_offsets
from distillation.quantise import quantise
from distillation.rounding import compare
from distillation.student import Student, teach
from distillation.targets import OUTPUTS

STEPS = 30_000
# How many fields give the activations' ranges, and how many the offsets.
_RANGE_FIELDS, _OFFSET_FIELDS = 1000, 1380


def taught_student(work: Path, material: Lessons, steps: int, seed: int) -> Student:
    torch.manual_seed(seed)
    student, path = Student(OUTPUTS), work / f"student-{steps}-{seed}.safetensors"
    if not path.exists():
        teach(student, *material, steps, seed)
        save_file({name: each.contiguous() for name, each in student.state_dict().items()}, path)
    student.load_state_dict(load_file(path))
    return student.eval()


def packaged(student: Student, material: Lessons, seed: int) -> TrainedNetwork:
    random = np.random.default_rng(seed)

    def some_fields(count: int) -> list[np.ndarray]:
        drawn = random.choice(len(material.fields), count, replace=False, p=material.shares)
        return [material.fields[index] for index in drawn]

    images = [changed(field, (WINDOW, WINDOW), random) for field in some_fields(_RANGE_FIELDS)]
    network = quantise(student, np.stack(images))
    return with_offsets(network, [clean(field) for field in some_fields(_OFFSET_FIELDS)])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m distillation", description=__doc__)
    parser.add_argument("work", type=Path, help="keeps the clones, the fields and each slow step")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", type=Path, default=SHIPPED)
    parser.add_argument("--no-check", action="store_true", help="skip the accuracy benchmarks")
    args = parser.parse_args()
    # One core trains, and another changes the fields.
    torch.set_num_threads(1)
    cv2.setNumThreads(0)

    prepare(args.work)
    material = lessons(args.work)
    student = taught_student(args.work, material, args.steps, args.seed)
    network = packaged(student, material, args.seed)
    network.save(args.output)
    print(f"Wrote {network} to {args.output}")
    if not args.no_check:
        with threadpool_limits(1):
            compare(student, network)


if __name__ == "__main__":
    main()
