"""DINOv2-small (Oquab et al., 2023), a deep baseline. Needs torch and transformers."""

import numpy as np
import torch
from torch.nn import functional
from transformers import Dinov2Model

from benchmarks.accuracy.resnet import imagenet_input

_TOKEN_SIDE = 14


class Dinov2:
    """It runs in bfloat16 if the processor has instructions for that, and else in float32."""

    def __init__(self) -> None:
        torch.set_num_threads(1)
        has_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16")
        self._dtype = torch.bfloat16 if has_bfloat16 else torch.float32
        self._model = Dinov2Model.from_pretrained("facebook/dinov2-small").eval().to(self._dtype)

    @torch.inference_mode()
    def tokens(self, pixels: torch.Tensor) -> torch.Tensor:
        """Return the class token and then the others, for what `imagenet_input` gives."""
        return self._model(pixels.to(self._dtype)).last_hidden_state.float()

    def features(self, images: np.ndarray) -> np.ndarray:
        """Return the class token of each of (images, rows, columns, 3), resized to whole tokens."""
        size = [round(side / _TOKEN_SIDE) * _TOKEN_SIDE for side in images.shape[1:3]]
        pixels = functional.interpolate(imagenet_input(images), size, mode="bicubic")
        return self.tokens(pixels)[:, 0].numpy()
