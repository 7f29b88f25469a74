"""The network as a descriptor, and the weights that braffast ships. See docs/network.md."""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from braffast.arrays import array
from braffast.caching import cached_property
from braffast.container import Container, FileKind, write_container
from braffast.errors import BraffastError
from braffast.features.blocks import Patches
from braffast.features.descriptor import Descriptor, shared_variance
from braffast.files import PathLike
from braffast.kernels import TEXTURE_VALUES
from braffast.kernels.network import WINDOW, Network

SHIPPED = Path(__file__).with_name("network.weights")
_FILE = FileKind("network", b"BRAFFAST-NET", 1, 2**24, "Install braffast again.")


@dataclass(frozen=True, eq=False, repr=False)
class TrainedNetwork(Network):
    """A network, and how imitations of other labs moved some windows' rows when it was made.

    Attributes
    ----------
    offsets : int8 array of shape (changed windows, values in a row of `WindowValues`)
    offset_steps : float32 array
        What a step of `offsets` is worth in each column.
    """

    offsets: np.ndarray = array("i1", "changed windows", "offset values")
    offset_steps: np.ndarray = array("f4", "offset values")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not len(self.offsets) or len(self.offset_steps) != 2 * TEXTURE_VALUES + self.width:
            raise ValueError("its network's offsets do not fit its values")

    @cached_property
    def scaled_offsets(self) -> np.ndarray:
        return self.offsets * self.offset_steps

    def __reduce__(self) -> tuple[Any, ...]:
        """Name the shipped network in a pickle, or a cluster would get a copy with each slide."""
        arrays = tuple(getattr(self, each.name) for each in fields(self))
        shipped = shipped_network()
        if self is shipped or (self == shipped and np.array_equal(self.offsets, shipped.offsets)):
            return _shipped_as, (self.digest,)
        return TrainedNetwork, arrays

    def save(self, path: PathLike) -> None:
        with write_container(path, _FILE) as writer:
            for each in fields(self):
                writer.append(each.name, getattr(self, each.name))


@cache
def shipped_network() -> TrainedNetwork:
    file = Container(SHIPPED, _FILE)
    with file.reading():
        return TrainedNetwork(**file.arrays())


def _shipped_as(digest: str) -> TrainedNetwork:
    if shipped_network().digest != digest:
        raise BraffastError(
            "A pickle or a cluster's client uses the network of another release of braffast. "
            "Install one release everywhere, and keep models with `save`."
        )
    return shipped_network()


@dataclass(frozen=True)
class NetworkValues(Descriptor):
    """The network's values for each patch, seen with the other kept patches of its window."""

    name = "network"
    context = WINDOW
    texture_emphasis = 2.0  # other labs move them far more, so whitening takes most of this back
    network: TrainedNetwork

    @property
    def width(self) -> int:
        return self.network.width

    @property
    def variant(self) -> str:
        return self.network.digest

    @property
    def offsets(self) -> np.ndarray:
        return self.network.scaled_offsets

    def variances(self, measured: np.ndarray, means: np.ndarray) -> np.ndarray:
        return shared_variance(measured)

    def patch_values(self, patches: Patches) -> np.ndarray:
        return self.network.patch_values(patches.pixels, patches.within)
