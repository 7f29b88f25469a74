"""Every setting of the method, as one value that a model carries."""

import os
from dataclasses import dataclass, fields, replace
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from braffast.caching import cached_property
from braffast.errors import BraffastError
from braffast.features.collector import Extraction
from braffast.features.descriptor import DESCRIPTORS, Descriptor
from braffast.features.gabor import Gabor
from braffast.features.network import NetworkValues, TrainedNetwork, shipped_network
from braffast.features.texture import Texture
from braffast.features.tile_files import MOST_VALUES, TileFeatures
from braffast.features.windows import WindowValues
from braffast.files import PathLike
from braffast.kernels import BOUNDARIES

_MOST_FILE_BYTES = 2**16
_MOST_CHOICES = 64
_CHOICES = {
    "method": ("windows", "codebooks"),
    "boundary": BOUNDARIES,
}
_SWITCHES = ("snap", "quality", "small_fields", "hellinger", "standardise")
# The type of each number or list of numbers, and its least and greatest value.
_RANGES: dict[str, tuple[type, float, float]] = {
    "mpp": (float, 0.1, 20),
    "patch_words": (int, 2, 4096),
    "patches_per_slide": (int, 1, 10**6),
    "most_patches": (int, 100, 10**8),
    "window": (int, 1, 255),
    "window_stride": (int, 1, 255),
    "window_words": (int, 1, 4096),
    "windows_per_slide": (int, 1, 10**6),
    "most_windows": (int, 100, 10**8),
    "kmeans_steps": (int, 1, 10**4),
    "feature_counts": (int, 1, 10**4),
    "costs": (float, 1e-6, 1e6),
    "gammas": (float, 1e-6, 1e6),
    "inner_folds": (int, 2, 100),
    "components": (int, 1, 1024),
    "nuisance": (float, 0, 1e6),
    "penalty": (float, 1e-6, 1e6),
    "finder_slides": (int, 0, 10**6),
    "tile_values": (int, 0, MOST_VALUES),
    "tile_microns": (float, 0, 1e9),
}
_LISTS = ("feature_counts", "costs", "gammas")
# These are noted from a descriptor or from another tool's files, and never chosen.
_NOTED = ("descriptor_version", "network", "tile_values", "tile_extractor", "tile_microns")


class UnknownDescriptorError(BraffastError):
    """A recipe's descriptor is not defined in this program, or not in that version."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings of the method; those given here are `default`'s. See docs/method.md.

    Examples
    --------
    >>> Recipe() == load_recipe("default")
    True
    >>> load_recipe("paper").changed(window=8).window_stride
    8
    """

    name: str = "default"
    method: str = "windows"
    mpp: float = 2.0
    snap: bool = True
    descriptor: str = "network"
    descriptor_version: int = 0  # 0 stands for the present one
    network: TrainedNetwork | None = None  # None stands for the one that braffast ships
    boundary: str = "wrap"
    quality: bool = True
    window: int = 4
    window_words: int = 128
    windows_per_slide: int = 500
    most_windows: int = 30_000
    kmeans_steps: int = 10
    inner_folds: int = 5
    # For the method "windows".
    components: int = 256
    nuisance: float = 30.0
    penalty: float = 0.3
    finder_slides: int = 30
    # Another tool's features, in place of ours.
    tile_values: int = 0
    tile_extractor: str = ""
    tile_microns: float = 0.0
    # For the method "codebooks".
    patch_words: int = 128
    patches_per_slide: int = 1000
    most_patches: int = 1_000_000
    window_stride: int = 4
    small_fields: bool = True
    hellinger: bool = False
    standardise: bool = False
    feature_counts: tuple[int, ...] = ()
    costs: tuple[float, ...] = (1.0,)
    gammas: tuple[float, ...] = (0.3,)

    def __post_init__(self) -> None:
        for key, choices in _CHOICES.items():
            if getattr(self, key) not in choices:
                raise _wrong(key, getattr(self, key), " or ".join(map(repr, choices)))
        for key in _SWITCHES:
            if not isinstance(getattr(self, key), bool):
                raise _wrong(key, getattr(self, key), "true or false")
        for key in ("name", "descriptor", "tile_extractor"):
            if not isinstance(getattr(self, key), str):
                raise _wrong(key, getattr(self, key), "text")
        for key in _RANGES:
            value = getattr(self, key)
            checked = _numbers(key, value) if key in _LISTS else _number(key, value)
            object.__setattr__(self, key, checked)
        if self.method == "codebooks" and self.window_stride > self.window:
            raise _wrong("window_stride", self.window_stride, f"at most window, {self.window}")
        self._note_descriptor()
        if self.method == "windows":
            has_windows = self._own.halo == 0 and self.descriptor != "gabor"
            for key, fits, wanted in (
                ("descriptor", has_windows, "'network', 'texture' or your own with no halo,"),
                ("quality", self.quality, "true"),
                ("window", 2 <= self.window <= 32, "from 2 to 32"),
            ):
                if not fits:
                    raise _wrong(key, getattr(self, key), f"{wanted} unless base = 'paper'")

    def _note_descriptor(self) -> None:
        """Note what the descriptor's values depend on, so that a model never meets other ones."""
        version = _descriptor_named(self.descriptor).version
        if self.descriptor_version not in (0, version):
            raise UnknownDescriptorError(
                f"the recipe needs version {self.descriptor_version} of the descriptor "
                f"{self.descriptor!r}, but this is version {version}. Use that one, or train again."
            )
        object.__setattr__(self, "descriptor_version", version)
        if not isinstance(self.network, TrainedNetwork | None):
            raise _wrong("network", self.network, "left out, or another recipe's")
        network = (self.network or shipped_network()) if self.descriptor == "network" else None
        object.__setattr__(self, "network", network)
        for key in ("version", "context", "width"):
            value = getattr(self._own, key)
            if type(value) is not int or not 1 <= value <= MOST_VALUES:
                raise BraffastError(
                    f"The descriptor {self.descriptor!r} has the {key} {value!r:.60}. Make it a "
                    f"whole number from 1 to {MOST_VALUES:,}."
                )

    @cached_property
    def _own(self) -> Descriptor:
        if self.network:
            return NetworkValues(self.network)
        if self.descriptor == "gabor":
            return Gabor(self.boundary)
        return _descriptor_named(self.descriptor)()

    @cached_property
    def extraction(self) -> Extraction:
        """The settings of the pass over a slide."""
        if self.tile_values:
            return TileFeatures(self.tile_values, self.tile_extractor, self.tile_microns).extraction
        descriptor = self._own
        if self.method == "windows":  # whose rows hold the texture already
            own = None if descriptor == Texture() else descriptor
            descriptor = WindowValues(self.window, own)
        return Extraction(self.mpp, descriptor, self.quality, self.snap)

    @property
    def window_descriptor(self) -> Descriptor:
        """What describes the windows of a model's `space`: the method's own, or a sample's."""
        extraction = self.extraction
        return extraction.descriptor if self.method == "windows" else extraction.flagged_by

    @property
    def finds_tumour(self) -> bool:
        """Whether it learns a tumour finder from outlines."""
        return self.method == "windows" and self.finder_slides > 0

    def for_descriptor(self, kind: Descriptor) -> "Recipe":
        """The same learning on another tool's features, if `kind` is that."""
        if not isinstance(kind, TileFeatures):
            return self
        return replace(
            self,
            descriptor="texture",  # so that the model carries no network
            descriptor_version=0,
            tile_values=kind.values,
            tile_extractor=kind.extractor,
            tile_microns=kind.microns,
        )

    def require_quick(self) -> None:
        """Only a mean of windows can be estimated from a sample of them."""
        if self.method != "windows":
            raise BraffastError(
                f"--quick needs a score that is the mean of its windows, but '{self.name}' uses "
                "the method of the paper and of release 0.1, which judges a slide as a whole. "
                "Leave --quick out, or train with today's recipe 'default'."
            )

    def changed(self, /, **settings: Any) -> "Recipe":
        """A copy with other settings. A new `window` overlaps as much as the old one did."""
        known = [field.name for field in fields(self) if field.name not in _NOTED]
        if unknown := [key for key in settings if key not in known]:
            raise BraffastError(
                f"a recipe has no setting {unknown[0]!r}. It has: base, {', '.join(known)}."
            )
        if "window" in settings:
            stride = _number("window", settings["window"]) * self.window_stride // self.window
            settings.setdefault("window_stride", max(stride, 1))
        if settings and self.name in RECIPES:
            settings.setdefault("name", f"changed {self.name}")
        if "descriptor" in settings:
            settings["descriptor_version"] = 0
        return replace(self, **settings)


def _descriptor_named(name: str) -> type[Descriptor]:
    if name not in DESCRIPTORS:
        raise UnknownDescriptorError(
            f"the recipe's descriptor must be {' or '.join(map(repr, sorted(DESCRIPTORS)))}, not "
            f"{name!r:.60}. One of your own works only from Python: first import the module "
            "that defines it."
        )
    return DESCRIPTORS[name]


def _wrong(key: str, value: object, wanted: str) -> BraffastError:
    return BraffastError(f"the recipe's {key} must be {wanted}, not {value!r:.60}.")


def _number(key: str, value: Any) -> Any:
    kind, low, high = _RANGES[key]
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high) or (kind is int and value % 1):
        raise _wrong(key, value, f"a {'whole ' * (kind is int)}number from {low:g} to {high:g}")
    return kind(value)


def _numbers(key: str, value: Any) -> tuple[Any, ...]:
    values = value if isinstance(value, list | tuple | range | np.ndarray) else [value]
    least = int(key != "feature_counts")
    if not least <= len(values) <= _MOST_CHOICES:
        raise _wrong(key, value, f"a list of {least} to {_MOST_CHOICES} numbers")
    return tuple(sorted({_number(key, each) for each in values}))


# What each named recipe changes in `default`.
RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "texture": {"descriptor": "texture", "nuisance": 300.0},
    "paper": {
        "method": "codebooks",
        "mpp": 1.82,
        "snap": False,
        "descriptor": "gabor",
        "window": 15,
        "window_stride": 15,
        "small_fields": False,
        "most_windows": 500_000,
        "kmeans_steps": 100,
        "nuisance": 300.0,
        "standardise": True,
        "feature_counts": (30, 50, 70, 90, 110, 130),
        "costs": tuple(2.0**power for power in range(-3, 10, 2)),
        "gammas": tuple(4.0**power for power in range(-3, 3)),
    },
}


@cache
def _named(name: str) -> Recipe:
    """Made on first use, since a program that only predicts needs no shipped network."""
    return Recipe(name=name, **RECIPES[name])


def load_recipe(recipe: Recipe | PathLike) -> Recipe:
    """The recipe "default", "texture" or "paper", or that of a TOML file of settings to change."""
    if isinstance(recipe, Recipe):
        return recipe
    if isinstance(recipe, str) and recipe.lower() in RECIPES:
        return _named(recipe.lower())
    if not isinstance(recipe, str | os.PathLike) or not os.path.isfile(recipe):  # noqa: PTH113
        raise BraffastError(
            f"{recipe}: no such recipe. Give default, texture, paper or a TOML file."
        )
    import tomllib

    path = Path(recipe)
    try:
        if path.stat().st_size > _MOST_FILE_BYTES:
            raise BraffastError(f"a recipe is a few lines, at most {_MOST_FILE_BYTES:,} bytes.")
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if not written:
            raise BraffastError("it holds no setting. Write lines like: window = 8")
        settings = {"name": path.name} | written
        base = settings.pop("base", "default")
        if not isinstance(base, str) or base.lower() not in RECIPES:
            raise _wrong("base", base, "'default', 'texture' or 'paper'")
        return _named(base.lower()).changed(**settings)
    except (OSError, ValueError, OverflowError, RecursionError) as error:
        raise BraffastError(
            f"{path}: cannot be read as TOML: {error}. Use UTF-8, and lines like: window = 8"
        ) from error
    except BraffastError as error:
        raise BraffastError(f"{path}: {error}") from None
