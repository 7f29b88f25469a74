"""From described slides to a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from braffast.errors import BraffastError
from braffast.features.collector import Described
from braffast.model.model import Model, require_recipe
from braffast.model.origin import Origin
from braffast.model.recipe import Recipe, load_recipe
from braffast.model.target import Target
from braffast.model.tissue.classifier import TissueClassifier, classifier_for
from braffast.model.tissue.rule import TissueRule
from braffast.training.blas import one_blas_thread
from braffast.training.calibration import fit_head, flagged_slides
from braffast.training.codebooks import fit_codebooks
from braffast.training.folds import cases_of, inner_folds, patient_numbers, strata_of
from braffast.training.windows.finder import fit_finder, tumour_of
from braffast.training.windows.ridge import fit_scorer
from braffast.training.windows.sampling import augmentation_offsets, sample_windows
from braffast.training.windows.space import fit_limits, fit_space
from braffast.training.windows.tissue import Contents, contents_of, fit_rule


@dataclass(frozen=True)
class Training:
    """The slides, targets and settings of one training run. It is small enough for a cluster."""

    slides: Sequence[Described]
    targets: tuple[Target, ...]
    truths: tuple[np.ndarray, ...]
    patients: np.ndarray
    recipe: Recipe
    seed: int
    sensitivity: float | None
    origin: Origin
    # For the tumour finder: all the tissue of some outlined slides, and None for the other slides.
    tissues: Sequence[Described | None] = ()
    any_tissue: bool = False  # keeps the tissue rule off
    # Filled by `with_contents`, so that each fold need not classify the slides again.
    contents: Sequence[Contents | None] = ()

    def with_contents(self, classifier: TissueClassifier | None) -> Self:
        """Find the tissue classes of each region, unless a finder has yet to choose it."""
        if self.contents or classifier is None:
            return self
        contents = []
        for slide in self.slides:
            is_settled = slide.layout.outlined or not self.origin.outlined
            contents.append(contents_of(slide, classifier) if is_settled else None)
        return replace(self, contents=contents)

    def tissue_rule(self, classifier: TissueClassifier) -> TissueRule | None:
        """Return the rule that the `contents` give."""
        return fit_rule(classifier, self.contents, self.targets, self.truths, self.patients)

    def without_tumour(self, rule: TissueRule | None) -> np.ndarray:
        """Return which slides the rule would give no score."""
        if rule is None or not rule.needs_tumour:
            return np.zeros(len(self.slides), bool)
        return np.array([each is not None and not each.has_tumour for each in self.contents])

    def subset(self, chosen: np.ndarray) -> Self:
        return replace(
            self,
            slides=list(compress(self.slides, chosen)),
            tissues=list(compress(self.tissues, chosen)),
            contents=list(compress(self.contents, chosen)),
            truths=tuple(truth[chosen] for truth in self.truths),
            patients=patient_numbers(self.patients[chosen]),
        )


def fit_model(
    training: Training, threads: int, *, calibrated: bool = True, progress: bool = False
) -> Model:
    """Fit every step. Unless `calibrated`, the model's scores are all that is meaningful."""
    return fit(training, threads, calibrated=calibrated, progress=progress)[0]


@one_blas_thread()
def fit(
    training: Training, threads: int, *, calibrated: bool = True, progress: bool = False
) -> tuple[Model, list[np.ndarray]]:
    """The model, and for each target the slides' scores in the inner folds, or NaN."""
    recipe, seed, slides = training.recipe, training.seed, training.slides
    targets, truths, patients = training.targets, training.truths, training.patients
    for slide in slides:
        require_recipe(slide, recipe)
    classifier = classifier_for(recipe)
    training = training.with_contents(classifier)
    tissue = training.tissue_rule(classifier) if classifier else None
    if tissue and training.any_tissue:
        tissue = tissue.turned_off()
    for_finder = None if training.any_tissue else tissue
    finder = fit_finder(slides, training.tissues, patients, for_finder, recipe, seed, threads)
    if training.origin.outlined:
        slides = tumour_of(slides, finder, tissue, threads)
    _require_tissue(training, np.array([slide.row_count > 0 for slide in slides]))
    fold = None
    if calibrated:
        fold = inner_folds(strata_of(targets, truths), patients, recipe.inner_folds, seed)
    space = limits = scorer = codebooks = None
    flagged = np.zeros(len(slides), bool)
    if recipe.quality:
        descriptor = recipe.window_descriptor
        settings = recipe if recipe.method == "windows" else load_recipe("texture")
        windows, offsets = sample_windows(slides, recipe, seed), augmentation_offsets(slides)
        space = fit_space(windows, offsets, patients, descriptor, settings, seed, threads)
        patches = np.array([slide.count for slide in slides])
        limits = fit_limits(space, windows, offsets, patients, patches, descriptor, settings, seed)
        if calibrated:
            flagged = flagged_slides(slides, patients, windows, space, limits)
    if recipe.method == "windows":
        assert space is not None
        scorer, held_out = fit_scorer(
            space, windows, targets, truths, patients, fold, recipe.penalty
        )
    else:
        labels = truths[0].astype(int)
        codebooks, margins = fit_codebooks(
            slides, labels, patients, fold, recipe, seed, threads, progress
        )
        held_out = [margins[:, None]]
    for scores in held_out:
        scores[training.without_tumour(tissue)] = np.nan
    heads = tuple(
        fit_head(target, truth, patients, scores, flagged, training.sensitivity)
        for target, truth, scores in zip(targets, truths, held_out, strict=True)
    )
    model = Model(
        recipe=recipe,
        heads=heads,
        origin=training.origin,
        space=space,
        limits=limits,
        scorer=scorer,
        codebooks=codebooks,
        finder=finder,
        tissue=tissue,
    )
    return model, held_out


def _require_tissue(training: Training, usable: np.ndarray) -> None:
    """Quality control may leave some slides nothing, but not all that a target has to go on."""
    for target, truth in zip(training.targets, training.truths, strict=True):
        values = truth[cases_of(truth, training.patients, usable)[1]]
        if len(np.unique(values, axis=0)) < max(len(target.classes), 2):
            if usable.all():
                raise BraffastError(
                    f"{target.name}: the patients that a model is fitted on all have the same "
                    "value. Add patients with other values."
                )
            raise BraffastError(
                f"{target.name}: too few slides have usable tissue to learn it. The rest are "
                "blurred, inked, without tumour or smaller than 128 × 128 µm. Check their "
                "resolution."
            )
