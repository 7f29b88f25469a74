"""How other labs move a window's row, measured once so that `train` need not do it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import cycle

import numpy as np

from braffast.features.augment import AUGMENTATIONS, offsets_of
from braffast.features.network import NetworkValues, TrainedNetwork
from braffast.features.windows import WindowValues
from braffast.kernels import TEXTURE_VALUES
from braffast.kernels.network import Network


def with_offsets(network: Network, windows: Sequence[np.ndarray]) -> TrainedNetwork:
    """Add to a network how the changes that `train` knows move these windows' rows."""
    width = 2 * TEXTURE_VALUES + network.width
    unmoved = TrainedNetwork(
        **asdict(network),
        offsets=np.zeros((1, width), np.int8),
        offset_steps=np.ones(width, np.float32),
    )
    descriptor = WindowValues(own=NetworkValues(unmoved))
    # One change of each of many windows tells more than all changes of a few.
    changes = cycle(range(len(AUGMENTATIONS)))
    offsets = np.array([offsets_of(window, descriptor)[next(changes)] for window in windows])
    steps = np.abs(offsets).max(axis=0) / 127 + np.float32(1e-9)
    return replace(unmoved, offsets=np.rint(offsets / steps).astype(np.int8), offset_steps=steps)
