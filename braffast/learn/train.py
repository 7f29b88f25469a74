"""Training a model on a cohort."""

import hashlib
from collections.abc import Iterable, Sequence
from numbers import Integral, Real

import numpy as np

from braffast.cohort.cells import fold
from braffast.cohort.cohort import Cohort
from braffast.cohort.copies import true_patients
from braffast.cohort.options import RunOptions
from braffast.cohort.running import described_cohort
from braffast.cohort.store import StoredSlide
from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.learn.fitting import Training, fit_model
from braffast.learn.folds import LEAST_PATIENTS, patient_numbers, require_patients
from braffast.model.model import Model
from braffast.model.origin import Origin, digests
from braffast.model.recipe import Recipe, load_recipe
from braffast.slides.outlines.find import class_names


def train(
    cohort: Cohort,
    recipe: Recipe | PathLike = "default",
    seed: int = 0,
    *,
    sensitivity: float | None = None,
    threads: int | None = None,
    store: PathLike | None = None,
    scheduler: str | None = None,
    outline_classes: str | Iterable[str] | None = None,
    force_mpp: bool = False,
    scratch: PathLike | None = None,
    progress: bool = False,
) -> Model:
    """Learn a cohort's label from its slides.

    Parameters
    ----------
    cohort : Cohort
        With at least three patients in each class. Without patients, each slide is one.
    recipe : "default", "paper", a TOML file or a Recipe
    seed : int
        The same seed gives the same model, at any thread count.
    sensitivity : float, optional
        Set the threshold to find this share of positive slides. By default it is 0.
    threads : int, optional
    store : path, optional
        A folder that keeps the descriptors for later runs. By default they are removed.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers see the same paths.
    outline_classes : str or list of str, optional
        The outlines' classes to use; by default those that name tumour.
    force_mpp : bool
        Use the cohort's resolutions even where a file states another.
    scratch : path, optional
        With no `store`, descriptors go beside this path, not in the system's temporary folder.
    progress : bool
        Draw bars on standard error.

    Examples
    --------
    >>> train(read_cohort("cohort.csv"), sensitivity=0.9).save("braf.model")  # doctest: +SKIP
    """
    settings = load_recipe(recipe)
    check_arguments(cohort, seed, sensitivity)
    names, merged = true_patients(cohort)
    patients = patient_numbers(names)
    require_patients(
        cohort.labels,
        patients,
        (cohort.negative, cohort.positive),
        LEAST_PATIENTS,
        "the inner folds" + " (ids that share a copy of a slide count as one)" * bool(merged),
    )
    options = RunOptions(
        threads=threads,
        store=store,
        scheduler=scheduler,
        outline_classes=outline_classes,
        force_mpp=force_mpp,
        scratch=scratch,
        progress=progress,
    )
    with described_cohort(cohort, settings, options) as (slides, workers):
        training = training_of(cohort, patients, slides, settings, seed, sensitivity, options)
        return fit_model(training, workers.threads, progress=progress)


def check_arguments(cohort: Cohort, seed: int, sensitivity: float | None) -> None:
    if not isinstance(cohort, Cohort):
        raise BraffastError(
            f"cohort must be a Cohort, not {type(cohort).__name__}. Use read_cohort."
        )
    cohort.require_both_classes()
    require_whole("seed", seed, 0)
    if sensitivity is not None and not (isinstance(sensitivity, Real) and 0 < sensitivity <= 1):
        raise BraffastError(
            f"sensitivity must be above 0 and at most 1, such as 0.9, not {sensitivity!r}."
        )


def require_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise BraffastError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def training_of(
    cohort: Cohort,
    patients: np.ndarray,
    slides: Sequence[StoredSlide],
    recipe: Recipe,
    seed: int,
    sensitivity: float | None,
    options: RunOptions,
) -> Training:
    contents = sorted(slide.content for slide in slides)
    salt = hashlib.sha256("".join(contents).encode()).hexdigest()[:16]
    origin = Origin(
        label_column=cohort.label_column,
        positive=cohort.positive,
        negative=cohort.negative,
        outlined=any(cohort.outlines),
        outline_classes=class_names(options.outline_classes),
        synthetic=cohort.synthetic,
        seed=int(seed),
        salt=salt,
        patients=np.unique(digests(map(fold, cohort.patients or ()), salt)),
        slides=np.unique(digests(contents, salt)),
    )
    return Training(slides, cohort.labels, patients, recipe, int(seed), sensitivity, origin)
