"""The small network in floating point, and its training."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from braffast.kernels import PATCH
from distillation.changes import changed

# Each convolution's channels, kernel and stride. The last one has a cell for each patch.
LAYERS = ((32, 8, 4), (64, 3, 2), (64, 1, 1), (96, 3, 2), (96, 3, 1), (192, 3, 2), (384, 1, 1))
_BATCH = 96
# The shapes of what it is shown, in patches: a window at the tissue's edge is not whole.
_SHAPES = ((4, 4), (4, 4), (3, 4), (4, 3), (3, 3), (3, 3), (3, 3), (3, 3), (2, 4), (3, 2))
_MUON_RATE, _ADAM_RATE = 0.03, 0.004
_WEIGHT_DECAY = 0.005
_WARM_UP = 0.02


def darkness(images: np.ndarray) -> torch.Tensor:
    """Return images as the kernel takes them: in 7 bits, with white at 0."""
    return torch.from_numpy((255 - images) // 2).permute(0, 3, 1, 2).float()


class Student(nn.Module):
    """Convolutions with batch norm and ReLU, the mean over the window, and a linear map."""

    def __init__(self, outputs: int, layers: Sequence[tuple[int, int, int]] = LAYERS) -> None:
        super().__init__()
        self.convolutions, self.norms = nn.ModuleList(), nn.ModuleList()
        inputs = 3
        for channels, kernel, stride in layers:
            padding = (kernel - stride + 1) // 2
            self.convolutions.append(
                nn.Conv2d(inputs, channels, kernel, stride, padding, bias=False)
            )
            self.norms.append(nn.BatchNorm2d(channels))
            inputs = channels
        self.head = nn.Linear(inputs, outputs)
        self.to(memory_format=torch.channels_last)

    def activations(self, images: np.ndarray) -> list[torch.Tensor]:
        """Return the input and each layer's output, for uint8 images (images, rows, columns, 3)."""
        found = [darkness(images)]
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            found.append(norm(convolution(found[-1])).relu_())
        return found

    def forward(self, images: np.ndarray) -> torch.Tensor:
        return self.head(self.activations(images)[-1].mean((2, 3)))


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum (Jordan et al., 2024). PyTorch's own takes no convolution."""

    def __init__(self, weights: Sequence[torch.Tensor], rate: float) -> None:
        super().__init__(weights, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.mul_(0.9).add_(weight.grad)
            direction = _orthogonalised(weight.grad.add(momentum, alpha=0.9).flatten(1))
            weight.mul_(1 - group["lr"] * _WEIGHT_DECAY)
            weight.sub_(direction.reshape(weight.shape), alpha=group["lr"])


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Bring every singular value near 1, by Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    x = (matrix / (matrix.norm() + 1e-12)).bfloat16()
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x.float()


class _Batches(Dataset):
    """For each step, changed parts of some fields, and those fields' targets."""

    def __init__(
        self, fields: Sequence[np.ndarray], targets: np.ndarray, drawn: np.ndarray, seed: int
    ) -> None:
        self._fields, self._targets, self._drawn, self._seed = fields, targets, drawn, seed

    def __len__(self) -> int:
        return len(self._drawn)

    def __getitem__(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng([self._seed, step])
        rows, columns = _SHAPES[step % len(_SHAPES)]
        shape, chosen = (rows * PATCH, columns * PATCH), self._drawn[step]
        images = np.stack([changed(self._fields[index], shape, random) for index in chosen])
        return images, self._targets[chosen]


def teach(
    student: Student,
    fields: Sequence[np.ndarray],
    targets: np.ndarray,
    shares: np.ndarray,
    steps: int,
    seed: int,
) -> None:
    """Fit the student to each field's target. `shares` says how often each field is drawn."""
    drawn = np.random.default_rng(seed).choice(len(targets), (steps, _BATCH), p=shares)
    batches = DataLoader(_Batches(fields, targets, drawn, seed), batch_size=None, num_workers=1)
    others = [*student.norms.parameters(), *student.head.parameters()]
    optimisers = [
        Muon(list(student.convolutions.parameters()), _MUON_RATE),
        torch.optim.AdamW(others, _ADAM_RATE),
    ]

    def rate(step: int) -> float:
        return min((step + 1) / (_WARM_UP * steps), 1 - step / steps)

    schedules = [torch.optim.lr_scheduler.LambdaLR(each, rate) for each in optimisers]
    progress, recent_loss = tqdm(batches, "Training", mininterval=30), 1.0
    student.train()
    for images, wanted in progress:
        with torch.autocast("cpu", torch.bfloat16):
            found = student(images.numpy())
        loss = nn.functional.mse_loss(found.float(), wanted)
        student.zero_grad()
        loss.backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        recent_loss += (loss.item() - recent_loss) / 200
        progress.set_postfix(loss=recent_loss, refresh=False)
    student.eval()
