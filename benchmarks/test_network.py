"""The network's kernel beside ONNX Runtime, on the same 8-bit weights."""

import ctypes
from functools import partial

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from benchmarks import tissue
from benchmarks.layers import multiply_adds_per_pixel, unpacked
from benchmarks.test_kernels import Image
from braffast.features.network import shipped_network
from braffast.kernels import instruction_sets

pytestmark = pytest.mark.usefixtures("c_library")
SIDE = 128
# ONNX Runtime's results are bytes too: 128 stands for 0, and a step is worth this.
RESULT_STEP = 1 / 8


def onnx_session(network):
    """It is spared the cut at 127, so that it runs nothing but its int8 convolutions."""
    constants, nodes = {}, [helper.make_node("Transpose", ["pixels"], ["x0"], perm=[0, 3, 1, 2])]
    layers = list(unpacked(network))
    for index, layer in enumerate(layers):
        is_last = layer is layers[-1]
        half_step = 0 if is_last else np.rint(0.5 / layer.scales)  # it rounds by itself
        inputs = {
            "input_step": np.float32(1),
            "input_zero": np.uint8(0),
            "weights": layer.weights,
            "scales": layer.scales,
            "weight_zero": np.int8(0),
            "output_step": np.float32(RESULT_STEP if is_last else 1),
            "output_zero": np.uint8(128 if is_last else 0),
            "biases": (layer.biases - half_step).astype(np.int32),
        }
        named = {f"{name}{index}": value for name, value in inputs.items()}
        constants |= named
        shape = {"strides": [layer.stride] * 2, "pads": [layer.padding] * 4}
        nodes.append(
            helper.make_node("QLinearConv", [f"x{index}", *named], [f"x{index + 1}"], **shape)
        )
    nodes.append(helper.make_node("Transpose", [f"x{len(layers)}"], ["values"], perm=[0, 2, 3, 1]))
    graph = helper.make_graph(
        nodes,
        "network",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["windows", SIDE, SIDE, 3])],
        [helper.make_tensor_value_info("values", TensorProto.UINT8, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run_onnx(session, darkness, batch):
    batches = np.split(darkness, len(darkness) // batch)
    return [session.run(None, {"pixels": each})[0] for each in batches]


class Network(ctypes.Structure):
    _fields_ = [
        ("layers", ctypes.c_void_p),
        ("layer_count", ctypes.c_ssize_t),
        *((name, ctypes.c_void_p) for name in ("weights", "biases", "scales")),
    ]


def run_in_c(library, network, image):
    """`image` is one window wide."""
    plan, workspace = ctypes.create_string_buffer(2**16), ctypes.create_string_buffer(2**20)
    assert library.bf_plan_init(plan, 0) == 0
    count = len(image) // SIDE
    corners = np.outer(np.arange(count), (4, 0)).astype(np.int32)
    kept, out = np.full(count, 0xFFFF, np.uint16), np.ones((16 * count, network.width), np.float32)
    arrays = (each.ctypes.data for each in (network.weights, network.biases, network.scales))
    arguments = [
        plan,
        ctypes.byref(Network(network.layers.ctypes.data, len(network.layers), *arrays)),
        ctypes.byref(Image(image.ctypes.data, *image.shape[:2], image.strides[0])),
        corners.ctypes,
        kept.ctypes,
        ctypes.c_ssize_t(count),
        out.ctypes,
        workspace,
    ]
    return lambda: None if library.bf_run_network(*arguments) else out


@pytest.mark.parametrize("side", ["Python", "C", "avx2", "baseline", 1, 4, 32])
@pytest.mark.parametrize("windows", [4, 128])
def test_network(measure, windows, side, c_library, monkeypatch):
    network = shipped_network()
    image = np.vstack(np.hsplit(tissue.mosaic((windows * SIDE // 4, 4 * SIDE)), 4))
    ours = partial(network.patch_values, image, np.argwhere(np.ones((4 * windows, 4))))
    expected, pixels = ours(), windows * SIDE**2
    timed = partial(measure, f"network, {windows} windows", pixels=pixels, calls=128 // windows)
    if isinstance(side, int):
        # Its input is made beforehand, and it is given the batch that suits it best.
        darkness, batch = (~image >> 1).reshape(-1, SIDE, SIDE, 3), min(side, windows)
        work = partial(run_onnx, onnx_session(network), darkness, batch)
        steps = np.vstack(timed(f"ONNX Runtime, {batch} at once", work, peer=True))
        found = (steps.reshape(expected.shape) - 128.0) * RESULT_STEP
        assert np.std(found - expected) < 0.1 * expected.std()
        return
    if side in ("Python", "C"):
        work = ours if side == "Python" else run_in_c(c_library, network, image)
        found = timed(side, work, int8=multiply_adds_per_pixel(network) * pixels)
    elif side in instruction_sets():
        monkeypatch.setenv("BRAFFAST_SIMD", side)
        found = timed(side, ours)
    else:
        pytest.skip(f"this processor has no {side}")
    assert np.array_equal(found, expected)
