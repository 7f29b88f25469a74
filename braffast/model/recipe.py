"""Every setting of the method, as one value that a model carries."""

import os
from dataclasses import dataclass, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.kernels import BOUNDARIES
from braffast.slides.resolution import WORKING_MPP

_MOST_FILE_BYTES = 2**16
_MOST_CHOICES = 64
_CHOICES = {"descriptor": ("gabor", "texture"), "boundary": BOUNDARIES}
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
    "components": (int, 1, 64),
    "nuisance": (float, 0, 1e6),
    "window_weight": (float, 0, 100),
}
_LISTS = ("feature_counts", "costs", "gammas")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings of the method; those given here are the paper's. See docs/method.md."""

    name: str = "paper"
    mpp: float = WORKING_MPP
    descriptor: str = "gabor"
    boundary: str = "wrap"
    patch_words: int = 128
    patches_per_slide: int = 1000
    most_patches: int = 1_000_000
    window: int = 15
    window_stride: int = 15
    small_fields: bool = False
    window_words: int = 128
    windows_per_slide: int = 500
    most_windows: int = 500_000
    kmeans_steps: int = 100
    feature_counts: tuple[int, ...] = (30, 50, 70, 90, 110, 130)
    costs: tuple[float, ...] = tuple(2.0**power for power in range(-3, 10, 2))
    gammas: tuple[float, ...] = tuple(4.0**power for power in range(-3, 3))
    inner_folds: int = 5
    # For the texture descriptor only.
    components: int = 16
    nuisance: float = 100.0
    window_weight: float = 0.5

    def __post_init__(self) -> None:
        for key, choices in _CHOICES.items():
            if getattr(self, key) not in choices:
                raise _wrong(key, getattr(self, key), " or ".join(map(repr, choices)))
        if not isinstance(self.small_fields, bool):
            raise _wrong("small_fields", self.small_fields, "true or false")
        if not isinstance(self.name, str):
            raise _wrong("name", self.name, "text")
        for key in _RANGES:
            value = getattr(self, key)
            checked = _numbers(key, value) if key in _LISTS else _number(key, value)
            object.__setattr__(self, key, checked)
        if self.window_stride > self.window:
            raise _wrong("window_stride", self.window_stride, f"at most window, {self.window}")

    @property
    def textured(self) -> bool:
        return self.descriptor == "texture"

    @property
    def descriptor_settings(self) -> tuple[float, str, str | None]:
        """All that the values of a patch depend on."""
        return self.mpp, self.descriptor, None if self.textured else self.boundary

    def changed(self, /, **settings: Any) -> "Recipe":
        """A copy with other settings. A new `window` overlaps as much as the old one did."""
        known = [field.name for field in fields(self)]
        if unknown := [key for key in settings if key not in known]:
            raise BraffastError(
                f"a recipe has no setting {unknown[0]!r}. It has: base, {', '.join(known)}."
            )
        if "window" in settings:
            stride = _number("window", settings["window"]) * self.window_stride // self.window
            settings.setdefault("window_stride", max(stride, 1))
        if settings and self.name in ("default", "paper"):
            settings.setdefault("name", f"changed {self.name}")
        return replace(self, **settings)

    def method_text(self) -> str:
        """The recipe in sentences, for a paper's methods."""
        from braffast.model.method_text import method_text

        return method_text(self)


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


RECIPES = {
    "default": Recipe(
        name="default",
        descriptor="texture",
        patch_words=32,
        most_patches=20_000,
        window=6,
        window_stride=3,
        small_fields=True,
        window_words=8,
        most_windows=100_000,
        kmeans_steps=30,
        feature_counts=(),
        costs=(1.0,),
        gammas=(0.3,),
    ),
    "paper": Recipe(),
}


def load_recipe(recipe: Recipe | PathLike) -> Recipe:
    """The recipe named "default" or "paper", or that of a TOML file of settings to change."""
    if isinstance(recipe, Recipe):
        return recipe
    if isinstance(recipe, str) and recipe.lower() in RECIPES:
        return RECIPES[recipe.lower()]
    if not isinstance(recipe, str | os.PathLike) or not os.path.isfile(recipe):  # noqa: PTH113
        raise BraffastError(f"{recipe}: no such recipe. Give default, paper or a TOML file.")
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
            raise _wrong("base", base, "'default' or 'paper'")
        return RECIPES[base.lower()].changed(**settings)
    except (OSError, ValueError, OverflowError, RecursionError) as error:
        raise BraffastError(
            f"{path}: cannot be read as TOML: {error}. Use UTF-8, and lines like: window = 8"
        ) from error
    except BraffastError as error:
        raise BraffastError(f"{path}: {error}") from None
