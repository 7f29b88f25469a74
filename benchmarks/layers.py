"""A network's layers in the form that PyTorch and ONNX Runtime take."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from braffast.kernels.network import CHANNEL_GROUP, Network


class Layer(NamedTuple):
    weights: np.ndarray  # int8, (channels, input channels, kernel, kernel)
    biases: np.ndarray
    scales: np.ndarray
    stride: int
    padding: int


def unpacked(network: Network) -> Iterator[Layer]:
    weights, biases, scales, inputs = network.weights, network.biases, network.scales, 3
    for channels, kernel, stride in network.layers.tolist():
        packed, weights = np.split(weights, [channels * kernel * kernel * inputs])
        groups = packed.reshape(channels // CHANNEL_GROUP, -1, CHANNEL_GROUP, 4)
        by_channel = groups.transpose(0, 2, 1, 3).reshape(channels, kernel, kernel, inputs)
        own_biases, biases = np.split(biases, [channels])
        own_scales, scales = np.split(scales, [channels])
        padding = (kernel - stride + 1) // 2
        yield Layer(by_channel.transpose(0, 3, 1, 2), own_biases, own_scales, stride, padding)
        inputs = channels


def multiply_adds_per_pixel(network: Network) -> float:
    total, cell_side = 0.0, 1
    for layer in unpacked(network):
        cell_side *= layer.stride
        total += layer.weights.size / cell_side**2
    return total
