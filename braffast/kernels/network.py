"""A convolutional network in 8-bit integers: its weights, and running it on patches."""

import hashlib
from dataclasses import dataclass

import numpy as np

from braffast.arrays import array
from braffast.caching import cached_property
from braffast.errors import BraffastError
from braffast.kernels.checks import rgb_image
from braffast.kernels.images import PATCH
from braffast.kernels.simd import plan

# The side, in patches, of the squares that the network sees one at a time.
WINDOW = 4
CHANNEL_GROUP = 32
# Far past any trained one, and low enough that no sum of values overflows.
_LARGEST_SCALE = 100


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """The arrays of a `bf_network`, which braffast.h describes.

    Attributes
    ----------
    layers : int32 array of shape (layers, 3)
        Each convolution's channels, kernel and stride.
    weights, biases, scales : flat arrays
        One layer after another.
    """

    layers: np.ndarray = array("i4", "layers", "layer settings")
    weights: np.ndarray = array("i1", "network weights")
    biases: np.ndarray = array("i4", "network channels")
    scales: np.ndarray = array("f4", "network channels")

    def __post_init__(self) -> None:
        inputs, weights = 3, 0
        for channels, kernel, _ in self.layers.tolist():
            weights += channels * kernel * kernel * inputs
            inputs = channels
        channels = int(self.layers[:, 0].sum())
        if (len(self.weights), len(self.biases), len(self.scales)) != (weights, channels, channels):
            raise ValueError("its network's weights do not fit its layers")
        if not np.abs(self.scales).max(initial=0) < _LARGEST_SCALE:
            raise ValueError("its network's scales are out of all range")
        try:  # the kernel knows which layers it can run
            self.patch_values(np.zeros((PATCH, PATCH, 3), np.uint8), np.zeros((1, 2), int))
        except BraffastError:
            raise ValueError("its network's layers are not possible ones") from None

    @property
    def width(self) -> int:
        """The number of values that it gives for a patch."""
        return int(self.layers[-1, 0])

    @cached_property
    def digest(self) -> str:
        """A short name that changes with any weight."""
        digest = hashlib.sha256()
        for part in self.layers, self.weights, self.biases, self.scales:
            digest.update(part.data)
        return digest.hexdigest()[:16]

    def patch_values(self, image: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Return a float32 row for each patch at `positions`, which are distinct (row, column).

        The network sees a patch with the other listed patches of its window, on a grid from the
        image's corner. No other pixel is read.
        """
        values = np.empty((len(positions), self.width), np.float32)
        if not len(positions):
            return values
        windows, inside = np.divmod(positions, WINDOW)
        across = int(windows[:, 1].max()) + 1
        window = windows[:, 0] * across + windows[:, 1]
        bit = inside[:, 0] * WINDOW + inside[:, 1]
        kept = np.zeros(window.max() + 1, np.uint16)
        np.bitwise_or.at(kept, window, np.left_shift(1, bit).astype(np.uint16))
        used = np.flatnonzero(kept)
        corners = WINDOW * np.stack(np.divmod(used, across), axis=1, dtype=np.int32)
        arrays = self.layers, self.weights, self.biases, self.scales
        plan().run_network(*arrays, rgb_image(image), corners, kept[used], values)
        # The kernel's rows come window by window.
        in_order = np.empty_like(values)
        in_order[np.lexsort((bit, window))] = values
        return in_order

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<Network {self.digest}: {len(self.weights):,} weights>"
