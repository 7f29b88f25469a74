"""ImageNet ResNet-50 features, a deep baseline. Needs torch, safetensors and huggingface_hub."""

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

_BLOCKS = (3, 4, 6, 3)
_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def imagenet_input(images: np.ndarray) -> torch.Tensor:
    """From uint8 (images, rows, columns, 3) to what networks trained on ImageNet expect."""
    return ((torch.tensor(images) / 255 - _MEAN) / _DEVIATION).permute(0, 3, 1, 2)


class ResNet50:
    """timm's network in plain torch, with batch norms folded and channels last for speed."""

    def __init__(self) -> None:
        torch.set_num_threads(1)
        self._stored = load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
        self._layers = {
            name.removesuffix(".weight"): self._folded(name.removesuffix(".weight"))
            for name, weight in self._stored.items()
            if weight.ndim == 4
        }

    def _folded(self, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        gain, bias, mean, variance = (
            self._stored[f"{norm}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / torch.sqrt(variance + 1e-5)
        weight = self._stored[f"{name}.weight"] * gain[:, None, None, None]
        return weight.contiguous(memory_format=torch.channels_last), bias - mean * gain

    def _convolve(self, name: str, x: torch.Tensor, stride: int = 1) -> torch.Tensor:
        weight, bias = self._layers[name]
        return functional.conv2d(x, weight, bias, stride, weight.shape[-1] // 2)

    @torch.inference_mode()
    def features(self, images: np.ndarray) -> np.ndarray:
        """The 2,048 pooled values of each of (images, rows, columns, 3)."""
        x = imagenet_input(images)
        x = functional.max_pool2d(self._convolve("conv1", x, 2).relu_(), 3, 2, 1)
        for stage, blocks in enumerate(_BLOCKS, 1):
            for block in range(blocks):
                name, stride = f"layer{stage}.{block}", 2 if stage > 1 and not block else 1
                y = self._convolve(f"{name}.conv1", x).relu_()
                y = self._convolve(f"{name}.conv2", y, stride).relu_()
                skip = x if block else self._convolve(f"{name}.downsample.0", x, stride)
                x = self._convolve(f"{name}.conv3", y).add_(skip).relu_()
        return x.mean((2, 3)).numpy()

    def imagenet_class(self, image: np.ndarray) -> int:
        """To check that the network is wired as it was trained."""
        logits = self._stored["fc.weight"].numpy() @ self.features(image[None])[0]
        return int((logits + self._stored["fc.bias"].numpy()).argmax())
