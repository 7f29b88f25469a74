"""From the student in floating point to the kernel's 8-bit weights and 7-bit activations."""

import numpy as np
import torch
from torch.nn.utils.fusion import fuse_conv_bn_eval

from braffast.kernels.network import CHANNEL_GROUP, Network
from distillation.student import Student

_LARGEST = 127
# Rarer activations are cut off, which leaves finer steps for all the others.
_KEPT_SHARE = 0.99995


@torch.inference_mode()
def quantise(student: Student, images: np.ndarray) -> Network:
    """Round the student. Each channel's range comes from `images`, (images, rows, columns, 3)."""
    pairs = zip(student.convolutions, student.norms, strict=True)
    fused = [fuse_conv_bn_eval(convolution, norm) for convolution, norm in pairs]
    weights = [each.weight for each in fused] + [student.head.weight[..., None, None]]
    biases = [each.bias for each in fused] + [student.head.bias]
    strides = [each.stride[0] for each in fused] + [1]
    # The worth of one step in each channel: of the input, of each activation, and of the result.
    steps = [np.ones(3), *map(_steps, student.activations(images)[1:]), np.ones(len(biases[-1]))]

    layers, rounded = [], []
    for index, (weight, bias, stride) in enumerate(zip(weights, biases, strides, strict=True)):
        channels, _, kernel, _ = weight.shape
        layers.append((channels, kernel, stride))
        by_channel = (weight.permute(0, 2, 3, 1).numpy() * steps[index]).reshape(channels, -1)
        # The kernel cuts activations to whole numbers, so half a step more rounds them.
        half_step = steps[index + 1] / 2 if index < len(fused) else 0
        rounded.append(_rounded(by_channel, bias.numpy() + half_step, steps[index + 1]))
    return Network(np.array(layers, np.int32), *map(np.concatenate, zip(*rounded, strict=True)))


def _steps(activations: torch.Tensor) -> np.ndarray:
    by_channel = activations.transpose(0, 1).flatten(1).numpy()
    return np.maximum(np.quantile(by_channel, _KEPT_SHARE, axis=1), 1e-3) / _LARGEST


def _rounded(
    weights: np.ndarray, biases: np.ndarray, output_steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return one layer's weights, biases and scales, from `weights` of (channels, inputs)."""
    weight_steps = np.maximum(np.abs(weights).max(1) / _LARGEST, np.abs(biases) / 2**30)
    whole = np.rint(weights / weight_steps[:, None]).astype(np.int8)
    groups = whole.reshape(len(whole) // CHANNEL_GROUP, CHANNEL_GROUP, -1, 4)
    return (
        groups.transpose(0, 2, 1, 3).ravel(),
        np.rint(biases / weight_steps).astype(np.int32),
        (weight_steps / output_steps).astype(np.float32),
    )
