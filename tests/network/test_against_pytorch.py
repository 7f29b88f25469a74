"""The kernel beside PyTorch, and the steps that make its weights. These need the extra `deep`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.layers import unpacked
from braffast.features.network import shipped_network
from braffast.kernels import instruction_sets
from tests.method.synthetic import mixture

torch = pytest.importorskip("torch", reason="PyTorch is a development extra")
pytest.importorskip("cv2", reason="OpenCV is a development extra")

from distillation.quantise import quantise  # noqa: E402
from distillation.student import Student, teach  # noqa: E402

WHOLE = np.argwhere(np.ones((4, 4)))


def by_pytorch(network, window, kept):
    """The integer network in float64, which holds every sum exactly."""
    x = torch.tensor((255 - window) // 2).permute(2, 0, 1)[None].double()
    layers = list(unpacked(network))
    for layer in layers:
        cells = x.shape[-1] // 4
        x = x * torch.tensor(kept.repeat(cells, 0).repeat(cells, 1))
        weights, biases = torch.tensor(layer.weights).double(), torch.tensor(layer.biases).double()
        sums = torch.nn.functional.conv2d(x, weights, biases, layer.stride, layer.padding)
        x = sums.float() * torch.tensor(layer.scales)[:, None, None]
        if layer is not layers[-1]:
            x = x.clamp(0, 127).floor().double()
    return x[0].permute(1, 2, 0).numpy()[kept]


@pytest.mark.parametrize("simd", instruction_sets())
@pytest.mark.parametrize("share", [1, 0.6])
def test_the_shipped_network_gives_pytorchs_bits(simd, share, monkeypatch):
    monkeypatch.setenv("BRAFFAST_SIMD", simd)
    random = np.random.default_rng(0)
    window, kept = mixture(0.5, random, cells=4), random.random((4, 4)) < share
    found = shipped_network().patch_values(window, np.argwhere(kept))
    assert_array_equal(found, by_pytorch(shipped_network(), window, kept))


def test_a_student_learns_and_keeps_its_values_when_rounded():
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    kinds = np.arange(16) % 2
    fields = [mixture(kind, random, cells=7) for kind in kinds]
    targets = np.repeat(2 * kinds[:, None] - 1, 32, axis=1).astype(np.float32)
    student = Student(32, [(32, 4, 4), (32, 4, 4), (32, 3, 2)])
    teach(student, fields, targets, np.full(16, 1 / 16), steps=60, seed=0)

    windows = np.array([mixture(kind, random, cells=4) for kind in kinds])
    with torch.inference_mode():
        exact = student(windows).numpy()
    assert exact[kinds == 1].mean(1).min() > exact[kinds == 0].mean(1).max()
    network = quantise(student, windows)
    rounded = np.array([network.patch_values(each, WHOLE).mean(0) for each in windows])
    assert np.std(rounded - exact) < 0.03 * exact.std()
