"""The model file."""

import os
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from braffast.errors import BraffastError
from braffast.files import PathLike, check_output
from braffast.kernels import TEXTURE_VALUES
from braffast.model.container import Container, Kind, write_container
from braffast.model.encoder import PatchLevel, WindowLevel
from braffast.model.familiarity import SHAPE_VALUES, Familiarity
from braffast.model.features import feature_count
from braffast.model.model import Model
from braffast.model.origin import Origin
from braffast.model.recipe import Recipe
from braffast.model.svm import Svm

MODEL = Kind("model", b"BRAFFAST-MDL", 1, 2**28, "Give a whole file made by `braffast train`.")
# Far past any fitted value, and low enough that no score overflows.
_LARGEST = 1e30
_PARTS = {
    "patch_level": PatchLevel,
    "window_level": WindowLevel,
    "svm": Svm,
    "familiarity": Familiarity,
    "origin": Origin,
}


def check_target(path: PathLike) -> None:
    check_output(path, MODEL.magic, "a model")


def save_model(model: Model, path: PathLike) -> None:
    """Numbers and text go into the JSON, and arrays beside it, each under `part.field`."""
    _require_path(path)
    check_target(path)
    values = {}
    for prefix, owner in [("", model), *((f"{name}.", getattr(model, name)) for name in _PARTS)]:
        for field in fields(owner) if owner else ():
            if field.name not in (*_PARTS, "recipe"):
                values[prefix + field.name] = getattr(owner, field.name)
    with write_container(path, MODEL) as writer:
        writer.facts["recipe"] = asdict(model.recipe)
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                writer.append(name, value)
            elif value is not None:
                writer.facts[name] = value


def load_model(path: PathLike) -> Model:
    """Open a model file. It holds only numbers and text, so opening it runs no code.

    Examples
    --------
    >>> model = load_model("braf.model")  # doctest: +SKIP
    >>> model.predict("S1.ndpi").label  # doctest: +SKIP
    """
    _require_path(path)
    file = Container(path, MODEL)
    with file.reading():
        try:
            recipe = Recipe(**file.facts["recipe"])
        except BraffastError as error:
            raise ValueError(error) from None
        parts: dict[str, dict[str, Any]] = {name: {} for name in ("", *_PARTS)}
        for name, expected in _contents(recipe, file).items():
            part, _, field = name.rpartition(".")
            parts[part][field] = _checked(file, name, expected)
        _check_ranges(parts, 2 * recipe.window_words + 2 * TEXTURE_VALUES * recipe.textured)
        return Model(
            recipe=recipe,
            patch_level=PatchLevel(recipe, **parts["patch_level"]),
            window_level=WindowLevel(recipe, **parts["window_level"]),
            svm=Svm(**parts["svm"]),
            familiarity=Familiarity(**parts["familiarity"]) if recipe.textured else None,
            origin=Origin(**parts["origin"]),
            **parts[""],
        )


def _require_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise BraffastError(
            f"A model file must be given by its path, not as {type(path).__name__}."
        )


def _contents(recipe: Recipe, file: Container) -> dict[str, Any]:
    """What a model of this recipe holds: a type, or an array's type and shape."""
    words, pooled = 2 * recipe.window_words, 2 * TEXTURE_VALUES
    vectors, selected = file.shape("svm.support")
    patch_values = recipe.components if recipe.textured else feature_count(recipe)
    contents: dict[str, Any] = {
        **dict.fromkeys(["slope", "intercept", "threshold", "window_level.weight"], float),
        **dict.fromkeys(["svm.intercept", "svm.gamma"], float),
        **dict.fromkeys(["origin.label_column", "origin.positive", "origin.negative"], str),
        **dict.fromkeys(["origin.outlined", "origin.synthetic"], bool),
        "origin.outline_classes": list,
        "origin.salt": str,
        "origin.seed": int,
        "origin.patients": ("u8", file.shape("origin.patients")[0]),
        "origin.slides": ("u8", file.shape("origin.slides")[0]),
        "codeword_signs": ("i1", words),
        "patch_level.codebook": ("f4", recipe.patch_words, patch_values),
        "window_level.codebook": ("f4", words, recipe.patch_words),
        "svm.selected": ("i8", selected),
        "svm.centre": ("f8", selected),
        "svm.scale": ("f8", selected),
        "svm.support": ("f8", vectors, selected),
        "svm.dual": ("f8", vectors),
    }
    if recipe.textured:
        contents |= {f"familiarity.{field.name}": float for field in fields(Familiarity)}
        contents |= {
            "familiarity.centre": ("f8", SHAPE_VALUES),
            "familiarity.whitening": ("f8", SHAPE_VALUES, SHAPE_VALUES),
            "patch_level.projection": ("f4", TEXTURE_VALUES, recipe.components),
            "window_level.centre": ("f8", pooled),
            "window_level.whitening": ("f8", pooled, pooled),
        }
    return contents


def _checked(file: Container, name: str, expected: Any) -> Any:
    if isinstance(expected, tuple):
        value = file.array(name)
        fits = value.dtype == expected[0] and value.shape == expected[1:]
    else:
        value = file.facts[name]
        fits = type(value) is expected
    if fits and expected not in (str, list, int):
        fits = np.all(np.abs(value) < _LARGEST)
    if not fits:
        raise ValueError(f"{name} has the wrong type, shape or values")
    return tuple(map(str, value)) if expected is list else value


def _check_ranges(parts: dict[str, dict[str, Any]], features: int) -> None:
    svm = parts["svm"]
    if not 0 <= svm["selected"].min() <= svm["selected"].max() < features:
        raise ValueError("it selects features that do not exist")
    if svm["gamma"] <= 0 or svm["scale"].min() < 1 / _LARGEST or not len(svm["dual"]):
        raise ValueError("its classifier is not a valid one")
    if parts["familiarity"].get("sampling_noise", 0) < 0:
        raise ValueError("a variance is negative")
