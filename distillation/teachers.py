"""Two large networks, whose values for a clean field the small one learns to give."""

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

from benchmarks.accuracy.dinov2 import Dinov2
from benchmarks.accuracy.resnet import imagenet_input

# How many values each teacher gives.
WIDTHS = (768, 192)
_AT_ONCE = 16


class Teachers:
    def __init__(self) -> None:
        self._dinov2 = Dinov2()
        self._efficientnet = EfficientNet()

    def values(self, fields: np.ndarray) -> np.ndarray:
        """Return both teachers' values for each field, seen at the working resolution."""
        starts = range(0, len(fields), _AT_ONCE)
        return np.vstack([self._of_batch(fields[start : start + _AT_ONCE]) for start in starts])

    @torch.inference_mode()
    def _of_batch(self, fields: np.ndarray) -> np.ndarray:
        pixels = imagenet_input(fields)
        tokens = self._dinov2.tokens(_resized(pixels, 126))  # nine tokens a side
        means = self._efficientnet.stage_means(_resized(pixels, 128))
        return torch.hstack([tokens[:, 0], tokens[:, 1:].mean(1), *means]).numpy()


def _resized(pixels: torch.Tensor, side: int) -> torch.Tensor:
    return functional.interpolate(pixels, side, mode="bicubic", antialias=True)


class EfficientNet:
    """The early stages of timm's EfficientNet-B0 (Tan and Le, 2019), in plain torch."""

    # The number of blocks and the stride of each stage.
    _STAGES = ((1, 1), (2, 2), (2, 2), (3, 2), (3, 1))
    # The last stage at each of four scales.
    _MEASURED = (0, 1, 2, 4)

    def __init__(self) -> None:
        path = hf_hub_download("timm/efficientnet_b0.ra_in1k", "model.safetensors")
        self._stored = load_file(path)

    def stage_means(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        x = pixels.contiguous(memory_format=torch.channels_last)
        x = functional.silu(self._convolve(x, "conv_stem", "bn1", 2))
        means = []
        for stage, (blocks, stride) in enumerate(self._STAGES):
            for block in range(blocks):
                x = self._block(x, f"blocks.{stage}.{block}", stride if block == 0 else 1)
            if stage in self._MEASURED:
                means.append(x.mean((2, 3)))
        return means

    def _block(self, x: torch.Tensor, name: str, stride: int) -> torch.Tensor:
        if f"{name}.conv_pwl.weight" in self._stored:
            y = functional.silu(self._convolve(x, f"{name}.conv_pw", f"{name}.bn1"))
            y = functional.silu(self._convolve(y, f"{name}.conv_dw", f"{name}.bn2", stride))
            y = self._convolve(self._excite(y, name), f"{name}.conv_pwl", f"{name}.bn3")
        else:  # the first block does not widen its input
            y = functional.silu(self._convolve(x, f"{name}.conv_dw", f"{name}.bn1", stride))
            y = self._convolve(self._excite(y, name), f"{name}.conv_pw", f"{name}.bn2")
        return x + y if x.shape == y.shape else y

    def _excite(self, x: torch.Tensor, name: str) -> torch.Tensor:
        def linear(y: torch.Tensor, part: str) -> torch.Tensor:
            stored = self._stored
            return functional.conv2d(y, stored[f"{part}.weight"], stored[f"{part}.bias"])

        squeezed = functional.silu(linear(x.mean((2, 3), keepdim=True), f"{name}.se.conv_reduce"))
        return x * linear(squeezed, f"{name}.se.conv_expand").sigmoid()

    def _convolve(self, x: torch.Tensor, name: str, norm: str, stride: int = 1) -> torch.Tensor:
        weight = self._stored[f"{name}.weight"]
        groups = x.shape[1] // weight.shape[1]
        x = functional.conv2d(x, weight, None, stride, weight.shape[-1] // 2, groups=groups)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(self._stored[f"{norm}.{part}"] for part in parts))
