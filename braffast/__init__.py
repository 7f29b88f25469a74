"""Learn a molecular label from H&E whole-slide images and predict it for new slides."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from braffast.errors import BraffastError

if TYPE_CHECKING:
    from braffast import estimators, stats
    from braffast.cohort.cohort import Cohort
    from braffast.cohort.read import read_cohort
    from braffast.features.descriptor import Descriptor
    from braffast.kernels import assign, deconvolve, describe, gabor_responses, instruction_set
    from braffast.model.describe import SlideDescriptors, describe_slide
    from braffast.model.model import Model, load_model
    from braffast.model.prediction import Prediction
    from braffast.model.push import Run
    from braffast.model.recipe import Recipe, load_recipe
    from braffast.model.tissue.inspection import Inspection, inspect_slide
    from braffast.regions.outlines.read import read_outline
    from braffast.regions.pen import pen_outline
    from braffast.report.per_slide.maps import write_maps
    from braffast.report.results import compare, evaluate
    from braffast.slides.slide import Slide, open_slide
    from braffast.training.adapt import adapt
    from braffast.training.train import train

__version__ = "0.3.0"

__all__ = [
    "BraffastError",
    "Cohort",
    "Descriptor",
    "Inspection",
    "Model",
    "Prediction",
    "Recipe",
    "Run",
    "Slide",
    "SlideDescriptors",
    "adapt",
    "assign",
    "compare",
    "deconvolve",
    "describe",
    "describe_slide",
    "estimators",
    "evaluate",
    "gabor_responses",
    "get_include",
    "inspect_slide",
    "instruction_set",
    "load_model",
    "load_recipe",
    "open_slide",
    "pen_outline",
    "read_cohort",
    "read_outline",
    "stats",
    "train",
    "write_maps",
]

# Each name is loaded on first use, so that a program pays only for what it needs.
_HOMES = {
    "cohort.cohort": ["Cohort"],
    "cohort.read": ["read_cohort"],
    "features.descriptor": ["Descriptor"],
    "kernels": ["assign", "deconvolve", "describe", "gabor_responses", "instruction_set"],
    "kernels._core": ["__pyx_capi__"],  # where a module that cimports braffast finds the kernels
    "estimators": ["estimators"],
    "stats": ["stats"],
    "training.train": ["train"],
    "training.adapt": ["adapt"],
    "model.describe": ["SlideDescriptors", "describe_slide"],
    "report.per_slide.maps": ["write_maps"],
    "model.model": ["Model", "load_model"],
    "model.prediction": ["Prediction"],
    "model.push": ["Run"],
    "model.recipe": ["Recipe", "load_recipe"],
    "model.tissue.inspection": ["Inspection", "inspect_slide"],
    "report.results": ["compare", "evaluate"],
    "regions.outlines.read": ["read_outline"],
    "regions.pen": ["pen_outline"],
    "slides.slide": ["Slide", "open_slide"],
}


def __getattr__(name: str) -> Any:
    home = next((home for home, names in _HOMES.items() if name in names), None)
    if home is None:
        raise AttributeError(f"module 'braffast' has no attribute {name!r}")
    if home in ("estimators", "stats", "training.train", "training.adapt", "report.results"):
        from braffast.extras import require_extra

        require_extra("train", f"braffast.{name}")
    module = import_module(f"braffast.{home}")
    globals()[name] = module if name in ("estimators", "stats") else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def get_include() -> str:
    """The folder of `braffast.h`, `braffast.pxd` and `src_c`, for building on the kernels."""
    from pathlib import Path

    return str(Path(__file__).parent / "include")
