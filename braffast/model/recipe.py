"""Every setting of the method, as one value that a model carries."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from braffast.errors import BraffastError
from braffast.features.collector import Extraction
from braffast.features.descriptor import Descriptor
from braffast.features.gabor import Gabor
from braffast.features.texture import Texture, WindowTexture
from braffast.features.tile_files import MOST_VALUES, TileFeatures
from braffast.files import PathLike
from braffast.kernels import BOUNDARIES

_MOST_FILE_BYTES = 2**16
_MOST_CHOICES = 64
_CHOICES = {
    "method": ("windows", "codebooks"),
    "descriptor": ("gabor", "texture"),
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
    descriptor: str = "texture"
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
    nuisance: float = 300.0
    penalty: float = 0.3
    finder_slides: int = 30
    # Another tool's features, in place of ours. They are noted from its files, and never chosen.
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
        for key in ("name", "tile_extractor"):
            if not isinstance(getattr(self, key), str):
                raise _wrong(key, getattr(self, key), "text")
        for key in _RANGES:
            value = getattr(self, key)
            checked = _numbers(key, value) if key in _LISTS else _number(key, value)
            object.__setattr__(self, key, checked)
        if self.method == "codebooks" and self.window_stride > self.window:
            raise _wrong("window_stride", self.window_stride, f"at most window, {self.window}")
        if self.method == "windows":
            for key, fits, wanted in (
                ("descriptor", self.descriptor == "texture", "'texture'"),
                ("quality", self.quality, "true"),
                ("window", 2 <= self.window <= 32, "from 2 to 32"),
            ):
                if not fits:
                    raise _wrong(key, getattr(self, key), f"{wanted} unless base = 'paper'")

    @cached_property
    def extraction(self) -> Extraction:
        """The settings of the pass over a slide."""
        if self.tile_values:
            return TileFeatures(self.tile_values, self.tile_extractor, self.tile_microns).extraction
        descriptor: Descriptor = Gabor(self.boundary)
        if self.descriptor == "texture":
            descriptor = WindowTexture(self.window) if self.method == "windows" else Texture()
        return Extraction(self.mpp, descriptor, self.quality, self.snap)

    @property
    def finds_tumour(self) -> bool:
        """Whether it learns a tumour finder from outlines."""
        return self.method == "windows" and self.finder_slides > 0

    def for_descriptor(self, kind: Descriptor) -> "Recipe":
        """The same learning on another tool's features, if `kind` is that."""
        if not isinstance(kind, TileFeatures):
            return self
        return replace(
            self, tile_values=kind.values, tile_extractor=kind.extractor, tile_microns=kind.microns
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
        known = [field.name for field in fields(self) if not field.name.startswith("tile_")]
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
        if self.tile_values:
            return (_TILES_TEXT + _SCORING_TEXT).format(r=self, kind=self.extraction.descriptor)
        template = _WINDOWS_TEXT + _SCORING_TEXT if self.method == "windows" else _CODEBOOKS_TEXT
        tuned = max(map(len, (self.costs, self.gammas, self.feature_counts))) > 1
        eliminated = self.feature_counts and (
            f" on the best {_span(self.feature_counts)} features by recursive feature elimination"
        )
        return (_READING_TEXT + template).format(
            r=self,
            snap=" (or at a scanner's own resolution within 3% of it)" * self.snap,
            descriptor=_DESCRIPTOR_TEXTS[
                self.boundary if self.descriptor == "gabor" else "texture"
            ],
            quality=" Blur, ink, folds and glass were left out." * self.quality,
            costs=_span(self.costs),
            gammas=_span(self.gammas),
            search=f"{eliminated or ''}"
            + f", tuned by AUC in {self.inner_folds} inner folds" * tuned,
        )


_GABOR_TEXT = "the means and variances of 24 Gabor filters on haematoxylin and on eosin, {} {}"
_DESCRIPTOR_TEXTS = {
    "wrap": _GABOR_TEXT.format("wrapped around each patch", "(Popovici et al., 2017)"),
    "continuous": _GABOR_TEXT.format("run over the whole image", "(Popovici et al., 2017)"),
    "texture": "local ternary patterns, gradient orientation and curvature of its optical density",
}
_READING_TEXT = (
    "Slides were read at {r.mpp:g} µm per pixel{snap} and cut into patches of 32 × 32 pixels."
    "{quality} Each patch was described by {descriptor}. "
)
_WINDOWS_TEXT = (
    "Windows of {r.window} × {r.window} patches were described by the mean of these values, at "
    "that resolution and at half of it, whitened against the changes that stain, tone, focus, "
    "compression and scale made to the training slides. "
)
_TILES_TEXT = (
    "Another tool's features were read in place of the slides: {kind}. Each tile served as a "
    "window, and its values were reduced to at most {r.components} principal "
    "components. "
)
_SCORING_TEXT = (
    "Each window was scored by ridge regression "
    "on these values and on their Gaussian kernel to up to {r.window_words} k-means codewords, "
    "with patients weighing equally. Windows unlike all training tissue were left out, and a "
    "slide's score was the mean of its windows' bounded scores, weighted by their usable area and "
    "their distance from the threshold. Scores were calibrated on "
    "patients' out-of-fold scores in {r.inner_folds} inner folds."
)
_CODEBOOKS_TEXT = (
    "Patches were coded by k-means with {r.patch_words} codewords. Windows of {r.window} × "
    "{r.window} patches, {r.window_stride} apart, were described by their frequencies of patch "
    "codes, and coded by up to {r.window_words} codewords fitted to each class. A slide was "
    "represented by its frequencies of window codes. The classifier was a class-balanced RBF SVM "
    "(C = {costs}; γ = {gammas}, over the features' total variance){search}. Probabilities came "
    "from Platt scaling of patients' out-of-fold scores, for which every step that sees labels was "
    "fitted again."
)


def _span(values: Sequence[float]) -> str:
    return f"{values[0]:g}" + f" to {values[-1]:g}" * (len(values) > 1)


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
    "default": Recipe(),
    "paper": Recipe(
        name="paper",
        method="codebooks",
        mpp=1.82,
        snap=False,
        descriptor="gabor",
        window=15,
        window_stride=15,
        small_fields=False,
        most_windows=500_000,
        kmeans_steps=100,
        standardise=True,
        feature_counts=(30, 50, 70, 90, 110, 130),
        costs=tuple(2.0**power for power in range(-3, 10, 2)),
        gammas=tuple(4.0**power for power in range(-3, 3)),
    ),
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
