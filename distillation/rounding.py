"""What rounding to 8 bits costs: the same benchmarks, with the student and with the kernel."""

import tempfile
from pathlib import Path

import numpy as np
import torch

import braffast as bf
from benchmarks.accuracy import auc
from braffast.features.blocks import Patches
from braffast.features.network import NetworkValues, TrainedNetwork
from braffast.kernels import PATCH
from braffast.kernels.network import WINDOW
from distillation.student import Student, darkness

# A recipe makes its descriptor with no arguments, so `compare` leaves them here.
_STUDENTS: dict[TrainedNetwork, Student] = {}


class Unrounded(NetworkValues):
    """The student in place of the kernel, with all else as it is."""

    name = "unrounded"

    def __init__(self) -> None:
        (network,) = _STUDENTS
        super().__init__(network)

    def patch_values(self, patches: Patches) -> np.ndarray:
        return _patch_values(_STUDENTS[self.network], patches)


def compare(student: Student, network: TrainedNetwork) -> None:
    """Print the accuracy between labs and between TCGA's sites, before and after rounding."""
    _STUDENTS[network] = student
    recipes = bf.Recipe(name="float32", descriptor="unrounded"), bf.Recipe(network=network)
    for title, recipe in zip(("In float32", "In 8 bits"), recipes, strict=True):
        print(title)
        with tempfile.TemporaryDirectory() as work:
            auc.other_labs(Path(work), recipe)
            auc.other_sites(Path(work), recipe)


@torch.inference_mode()
def _patch_values(student: Student, patches: Patches) -> np.ndarray:
    """As the kernel does, keep all that lies outside a window's kept patches at 0."""
    values = np.empty((len(patches.within), student.head.out_features), np.float32)
    windows, inside = np.divmod(patches.within, WINDOW)
    side = WINDOW * PATCH
    for window in np.unique(windows, axis=0):
        chosen = (windows == window).all(axis=1)
        rows, columns = inside[chosen].T
        kept = torch.zeros(1, 1, WINDOW, WINDOW)
        kept[..., rows, columns] = 1
        top, left = window * side
        pixels = patches.pixels[top : top + side, left : left + side]
        pixels = np.pad(pixels, [(0, side - len(pixels)), (0, side - pixels.shape[1]), (0, 0)])
        x = darkness(pixels[None])
        for convolution, norm in zip(student.convolutions, student.norms, strict=True):
            x = norm(convolution(x * torch.nn.functional.interpolate(kept, x.shape[2:]))).relu_()
        values[chosen] = student.head(x[0, :, rows, columns].T).numpy()
    return values
