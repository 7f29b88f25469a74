"""Training a model on a cohort."""

import datetime
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral, Real

import numpy as np

from braffast import __version__
from braffast.batch.copies import true_patients
from braffast.batch.options import RunOptions
from braffast.batch.running import DescribedCohort, described_cohort
from braffast.cohort.cells import normalise_id
from braffast.cohort.cohort import Cohort
from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.model.file import LARGEST
from braffast.model.model import Model
from braffast.model.origin import Origin, digests
from braffast.model.recipe import Recipe, load_recipe
from braffast.model.tissue.classifier import classifier_for
from braffast.training.fitting import Training, fit_model
from braffast.training.folds import LEAST_PATIENTS, patient_numbers, require_patients

# The slope of a number's link can be several times its values, and must fit a model's file.
_LARGEST_NUMBER = LARGEST / 100


def train(
    cohort: Cohort,
    recipe: Recipe | PathLike = "default",
    seed: int = 0,
    *,
    sensitivity: float | None = None,
    any_tissue: bool = False,
    threads: int | None = None,
    store: PathLike | None = None,
    scheduler: str | None = None,
    outline_classes: str | Iterable[str] | None = None,
    force_mpp: bool = False,
    quick: bool = False,
    skip_bad_slides: bool = False,
    scratch: PathLike | None = None,
    progress: bool = False,
) -> Model:
    """Learn a cohort's targets from its slides.

    Parameters
    ----------
    cohort : Cohort
        With at least three patients in each class. Without patients, each slide is one.
    recipe : "default", "texture", "paper", a TOML file or a Recipe
    seed : int
        The same seed gives the same model, at any thread count.
    sensitivity : float, optional
        Set the threshold to find this share of positive patients. By default it is 0.
    any_tissue : bool
        Let the model score every tissue class, and slides where braffast sees no tumour.
    threads : int, optional
    store : path, optional
        A folder that keeps the descriptors for later runs. By default they are removed.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers see the same paths.
    outline_classes : str or list of str, optional
        The outlines' classes to use; by default those that name tumour.
    force_mpp : bool
        Use the cohort's resolutions even where a file states another.
    quick : bool
        Read only a regular sample of each large slide.
    skip_bad_slides : bool
        Leave out slides that cannot be used, such as blank ones, in place of stopping.
    scratch : path, optional
        With no `store`, descriptors go beside this path, not in the system's temporary folder.
    progress : bool
        Draw bars on standard error.

    Examples
    --------
    >>> train(bf.read_cohort("cohort.csv"), sensitivity=0.9).save("new.model")
    """
    settings = load_recipe(recipe)
    check_arguments(cohort, seed, sensitivity, settings)
    options = RunOptions(
        threads=threads,
        store=store,
        scheduler=scheduler,
        outline_classes=outline_classes,
        force_mpp=force_mpp,
        quick=quick,
        skip_bad_slides=skip_bad_slides,
        scratch=scratch,
        progress=progress,
    )
    _patients_of(cohort, cohort.patients or cohort.names)  # before any slide is read
    with described_cohort(cohort, settings, options) as described:
        patients = _patients_of(described.cohort, *true_patients(described.cohort))
        training = training_of(described, patients, settings, seed, sensitivity)
        training = replace(training, any_tissue=any_tissue)
        return fit_model(training, described.workers.threads, progress=progress)


def _patients_of(cohort: Cohort, names: list[str], merged: Sequence[object] = ()) -> np.ndarray:
    patients = patient_numbers(names)
    purpose = "the inner folds" + " (ids that share a copy of a slide count as one)" * bool(merged)
    for target, truth in zip(cohort.targets, cohort.truths, strict=True):
        require_patients(target, truth, patients, LEAST_PATIENTS, purpose)
    return patients


def check_arguments(
    cohort: Cohort, seed: int, sensitivity: float | None, recipe: Recipe | None = None
) -> None:
    if not isinstance(cohort, Cohort):
        raise BraffastError(
            f"cohort must be a Cohort, not {type(cohort).__name__}. Use read_cohort."
        )
    cohort.require_both_classes()
    require_whole("seed", seed, 0)
    kinds = [target.kind for target in cohort.targets]
    if recipe and recipe.method == "codebooks" and kinds != ["binary"]:
        raise BraffastError(
            f"The recipe '{recipe.name}' learns one label of two classes. Give one --label, or use "
            "the recipe 'default'."
        )
    for target, truth in zip(cohort.targets, cohort.truths, strict=True):
        if target.kind == "number" and (np.abs(truth) > _LARGEST_NUMBER).any():
            raise BraffastError(
                f"{target.name}: a model holds no value past ±{_LARGEST_NUMBER:g}. Give the column "
                "in a larger unit, or as its logarithm."
            )
    if sensitivity is not None and "binary" not in kinds:
        raise BraffastError("--sensitivity needs a label of two classes. Leave it out.")
    if sensitivity is not None and not (isinstance(sensitivity, Real) and 0 < sensitivity <= 1):
        raise BraffastError(
            f"sensitivity must be above 0 and at most 1, such as 0.9, not {sensitivity!r}."
        )


def require_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise BraffastError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def training_of(
    described: DescribedCohort,
    patients: np.ndarray,
    recipe: Recipe,
    seed: int,
    sensitivity: float | None,
) -> Training:
    cohort, slides = described.cohort, described.slides
    recipe = recipe.for_descriptor(slides[0].extraction.descriptor)
    contents = sorted(slide.content for slide in slides)
    salt = hashlib.sha256("".join(contents).encode()).hexdigest()[:16]
    origin = Origin(
        outlined=any(slide.source.outlined for slide in slides),
        outline_classes=slides[0].source.outline_classes,
        pen=cohort.pen,
        synthetic=cohort.synthetic,
        seed=int(seed),
        date=datetime.date.today().isoformat(),
        version=__version__,
        slide_count=len(slides),
        salt=salt,
        slides=np.unique(digests(contents, salt)),
        signatures=None if cohort.signatures is None else np.unique(cohort.signatures, axis=0),
        patients=np.unique(digests(map(normalise_id, cohort.patients or ()), salt)),
    )
    targets, truths = tuple(cohort.targets), tuple(cohort.truths)
    training = Training(
        slides, targets, truths, patients, recipe, int(seed), sensitivity, origin, described.tissues
    )
    return training.with_contents(classifier_for(recipe))
