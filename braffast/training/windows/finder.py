"""Fitting the tumour finder on outlined slides, and finding the tumour on the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
from scipy.stats import t as student
from sklearn.linear_model import LogisticRegression

from braffast.batch.running import LEAST_OUTLINED_PATIENTS
from braffast.errors import BraffastError
from braffast.features.blocks import count_by_square
from braffast.features.collector import Described, Layout
from braffast.inference.estimates import group_means
from braffast.kernels.threads import ordered_map, stop_if_abandoned
from braffast.model.model import Model
from braffast.model.recipe import Recipe
from braffast.model.tissue.classes import TissueMap, tissue_of
from braffast.model.tissue.rule import CLASS_NAMES, TissueRule
from braffast.model.windows.finder import REACHES, TissueSpace, TumourFinder, neighbourhoods
from braffast.regions.causes import Cause
from braffast.training.folds import patient_numbers
from braffast.training.windows.ridge import features_of
from braffast.training.windows.sampling import Windows, augmentation_offsets, pick_rows
from braffast.training.windows.space import fit_space
from braffast.training.windows.tissue import patches_by_class

# Of tumour, and as many of other tissue, from each slide.
_WINDOWS_PER_SLIDE, _MOST_WINDOWS = 250, 6000
_COMPONENTS, _FOLDS = 96, 3
_COST = 3.0  # scikit-learn's C; a tenth of it finds tumour equally well
# Less than this outside an outline is its rim, and shows nothing of what else a slide may hold.
_LEAST_OTHER_SHARE, _LEAST_OTHER_WINDOWS = 0.1, 4
# A slide's surest window must have half the log odds that nine in ten outlined slides reach, but
# need not pass a chance of 98%.
_PEAK_QUANTILE, _HIGHEST_PEAK = 0.1, 4.0
# Outlines teach that a tissue class is not tumour only if it is this much of what they leave out.
_TAUGHT_SHARE = 0.1
# Where the tissue rule is off, as on another organ, the classes may cost a finder this much Dice.
_MOST_DICE_LOST = 0.02
TOO_LITTLE = (
    f"a tumour finder needs outlines on slides of at least {LEAST_OUTLINED_PATIENTS} patients "
    f"that leave {_LEAST_OTHER_SHARE:.0%} or more of the tissue outside"
)


@dataclass(frozen=True)
class OutlinedTissue:
    """An outlined slide, described twice: inside its outline, and over all its tissue."""

    inside: Described
    whole: Described

    def patches(self) -> tuple[np.ndarray, np.ndarray]:
        """Grids of the windows' usable patches, and of those that are inside the outline."""
        descriptor, kept = self.whole.extraction.descriptor, self.whole.layout.kept
        patches, inside = descriptor.squares(kept), self.inside.layout.causes != Cause.OUTSIDE
        return patches, count_by_square(kept & inside, descriptor.side) * (patches > 0)

    def dice(self, finder: TumourFinder, rule: TissueRule | None) -> float:
        """How well the finder matches the outline, over the usable tissue."""
        return _dice(finder.found_on(self.whole, rule), *self.patches())


class FoundTumour:
    """The windows of a described slide that a finder takes for tumour, as a described slide."""

    def __init__(self, slide: Described, finder: TumourFinder, rule: TissueRule | None) -> None:
        patches = slide.extraction.descriptor.squares(slide.layout.kept)
        self._slide, self.extraction = slide, slide.extraction
        self._found = finder.found_on(slide, rule)
        self._chosen = self._found[patches > 0]
        self.count = round(patches[self._found].sum() / slide.layout.share)
        self.row_count = int(self._chosen.sum())

    @property
    def layout(self) -> Layout:
        layout, side = self._slide.layout, self.extraction.descriptor.side
        rows, columns = layout.causes.shape
        other = layout.kept & ~self._found.repeat(side, 0).repeat(side, 1)[:rows, :columns]
        return replace(layout, causes=np.where(other, np.int8(Cause.NOT_TUMOUR), layout.causes))

    @property
    def sample(self) -> np.ndarray:
        return self._slide.sample

    @property
    def offsets(self) -> np.ndarray:
        return self._slide.offsets

    def features_at(self, rows: np.ndarray) -> np.ndarray:
        return self._slide.features_at(np.flatnonzero(self._chosen)[rows])

    def each_features(self) -> Iterator[np.ndarray]:
        start = 0
        for values in self._slide.each_features():
            yield values[self._chosen[start : (start := start + len(values))]]


def tumour_of(
    slides: Sequence[Described], finder: TumourFinder | None, rule: TissueRule | None, threads: int
) -> list[Described]:
    """Each slide's outlined or found tumour. With no finder, every slide needs an outline."""
    outlined = [slide.layout.outlined for slide in slides]
    if finder is None and not all(outlined):
        raise BraffastError(
            f"Only {sum(outlined)} of {len(outlined)} training slides have an outline, and "
            f"{TOO_LITTLE}. Outline more such slides, or give --whole-tissue to use no outlines."
        )

    def tumour(index: int) -> Described:
        if outlined[index] or not finder:
            return slides[index]
        return FoundTumour(slides[index], finder, rule)

    return list(ordered_map(tumour, range(len(slides)), threads if finder else 1))


def fit_finder(
    slides: Sequence[Described],
    tissues: Sequence[Described | None],
    patients: np.ndarray,
    rule: TissueRule | None,
    recipe: Recipe,
    seed: int,
    threads: int,
) -> TumourFinder | None:
    """Learn from the outlined `slides` whose whole `tissues` are described, if they are enough."""
    pairs = {i: OutlinedTissue(slides[i], tissue) for i, tissue in enumerate(tissues) if tissue}
    grids = {index: pair.patches() for index, pair in pairs.items()}
    # An outline around all the tissue teaches the look of tumour, but not where it ends.
    used = [index for index, (patches, inside) in grids.items() if (inside > patches // 2).any()]
    telling = [index for index in used if _leaves_other_tissue(*grids[index])]
    if len(set(patients[telling])) < LEAST_OUTLINED_PATIENTS:
        return None
    wholes, truths = [pairs[index].whole for index in used], [grids[index] for index in used]
    random, patient = np.random.default_rng(seed), patient_numbers(patients[used])
    windows, tumour = _sample(wholes, truths, random)
    settings = recipe.changed(components=min(recipe.components, _COMPONENTS))
    descriptor, offsets = wholes[0].extraction.descriptor, augmentation_offsets(wholes)
    space = fit_space(windows, offsets, patient, descriptor, settings, seed, threads)
    features, weights = features_of(space, windows), windows.weights(patient)

    def first_stage(known: np.ndarray) -> TumourFinder:
        slopes, intercept = _logistic(features.values[known], tumour[known], weights[known], _COST)
        return TumourFinder(
            space=TissueSpace(space.centre, space.whitening, space.codewords),
            coefficients=(features.basis @ slopes).astype(np.float32),
            intercept=intercept,
            context=(0.0,) * (len(REACHES) + 1),
        )

    # Patients with other tissue are dealt first, so that every fold leaves some to learn from.
    order = random.permutation(patient.max() + 1)
    order = order[np.argsort(~np.isin(order, patient[np.isin(used, telling)]), kind="stable")]
    fold = np.argsort(order)[patient] % _FOLDS
    stages = [first_stage(fold[windows.slide] != each) for each in range(_FOLDS)]
    held_out = [stages[f].logit_grid(whole)[0] for f, whole in zip(fold, wholes, strict=True)]
    finder = first_stage(np.ones(len(tumour), bool))
    finder = _with_context(finder, held_out, truths, patient, random)

    pairs_of_grids = zip(held_out, truths, strict=True)
    found = [finder.chances(logits, patches) > 0 for logits, (patches, _) in pairs_of_grids]
    alone = _with_dice(finder, found, truths, patient)
    if rule is None:
        return alone
    maps = list(map(tissue_of, wholes, repeat(rule.classifier), found))
    finder = replace(finder, judged=_judged_classes(maps, truths, rule))
    narrowed = list(map(finder.narrowed, found, maps, repeat(rule)))
    helped = _with_dice(finder, narrowed, truths, patient)
    return helped if rule.needs_tumour or helped.dice >= alone.dice - _MOST_DICE_LOST else alone


def _with_dice(
    finder: TumourFinder,
    found: list[np.ndarray],
    truths: list[tuple[np.ndarray, np.ndarray]],
    patient: np.ndarray,
) -> TumourFinder:
    dice = [_dice(each, *truth) for each, truth in zip(found, truths, strict=True)]
    mean, interval = patient_mean(dice, patient)
    return replace(finder, dice=mean, interval=interval, slides=len(dice))


def finder_summary(model: Model) -> str:
    """What a model that was trained on outlines will do with a slide that has none."""
    if model.finder:
        return f"Tumour finder: {model.finder.accuracy_text}."
    why = TOO_LITTLE if model.recipe.finds_tumour else f"'{model.recipe.name}' learns none"
    return (
        f"No tumour finder: {why}. Every new slide then needs an outline. If the slides are all "
        "tumour, train with --whole-tissue."
    )


def patient_mean(
    values: Sequence[float] | np.ndarray, patients: np.ndarray, most: float = 1
) -> tuple[float, tuple[float, ...]]:
    """The mean over patients of values from 0 to `most`, with Student's 95% interval."""
    means = group_means(patient_numbers(patients), values)
    count, mean = len(means), float(means.mean())
    reach = student.ppf(0.975, count - 1) * means.std(ddof=1) / np.sqrt(count) if count > 1 else 1
    return mean, tuple(np.clip([mean - reach, mean + reach], 0, most).tolist())


def _leaves_other_tissue(patches: np.ndarray, inside: np.ndarray) -> bool:
    other = patches[(patches > 0) & (inside == 0)]
    return len(other) >= _LEAST_OTHER_WINDOWS and other.sum() >= _LEAST_OTHER_SHARE * patches.sum()


def _sample(
    wholes: list[Described],
    truths: list[tuple[np.ndarray, np.ndarray]],
    random: np.random.Generator,
) -> tuple[Windows, np.ndarray]:
    """Windows from both sides of each outline, however small one is, and which are tumour."""
    side, parts = wholes[0].extraction.descriptor.side, []
    for index, (whole, (patches, inside)) in enumerate(zip(wholes, truths, strict=True)):
        tumour = (inside > patches // 2)[patches > 0]
        sides = np.flatnonzero(tumour), np.flatnonzero(~tumour)
        most = _MOST_WINDOWS * len(sides) // len(wholes)
        picks = pick_rows(list(map(len, sides)), _WINDOWS_PER_SLIDE, most, random)
        rows = np.sort(np.r_[sides[0][picks[0]], sides[1][picks[1]]])
        fullness = patches[patches > 0][rows] / side**2
        parts.append((whole.features_at(rows), fullness, np.full(len(rows), index), tumour[rows]))
    vectors, fullness, slide, tumour = map(np.concatenate, zip(*parts, strict=True))
    return Windows(vectors, fullness, slide), tumour


def _with_context(
    finder: TumourFinder,
    held_out: list[np.ndarray],
    truths: list[tuple[np.ndarray, np.ndarray]],
    patient: np.ndarray,
    random: np.random.Generator,
) -> TumourFinder:
    """Fit the second stage on held-out logits, where tumour has its true share of the tissue."""
    parts, slides = [], np.bincount(patient)[patient]
    counts = [int(np.count_nonzero(patches)) for patches, _ in truths]
    picks = pick_rows(counts, max(counts), 10 * _MOST_WINDOWS, random)
    for logits, (patches, inside), rows, count in zip(held_out, truths, picks, slides, strict=True):
        where = tuple(np.argwhere(patches)[rows].T)
        weights = patches[where] / patches[where].sum() / count
        parts.append(
            (neighbourhoods(logits, patches)[where], (inside > patches // 2)[where], weights)
        )
    values, tumour, weights = map(np.concatenate, zip(*parts, strict=True))
    slopes, intercept = _logistic(values, tumour, weights, 1.0)
    finder = replace(finder, context=(*slopes.tolist(), intercept))
    pairs = zip(held_out, truths, strict=True)
    peaks = [finder.log_odds(logits, patches).max() for logits, (patches, _) in pairs]
    least = np.clip(np.quantile(peaks, _PEAK_QUANTILE) / 2, 0, _HIGHEST_PEAK)
    return replace(finder, least_peak=float(least))


def _judged_classes(
    maps: list[TissueMap], truths: list[tuple[np.ndarray, np.ndarray]], rule: TissueRule
) -> tuple[str, ...]:
    """Return the tumour's own classes, and those that the outlines left enough of outside."""
    left_out = [
        patches_by_class(tissue, inside == 0)
        for tissue, (_, inside) in zip(maps, truths, strict=True)
    ]
    shares = np.mean([each / each.sum() for each in left_out if each.any()], axis=0)
    if not rule.needs_tumour:  # what was outlined is then of other classes too, as an adenoma is
        shares = np.maximum(shares, rule.shares)
    return tuple(
        name
        for name, share in zip(CLASS_NAMES, shares, strict=True)
        if share >= _TAUGHT_SHARE or name in ("tumour", "mucin")
    )


def _logistic(
    values: np.ndarray, truth: np.ndarray, weights: np.ndarray, cost: float
) -> tuple[np.ndarray, float]:
    stop_if_abandoned()
    fitted = LogisticRegression(C=cost, solver="newton-cholesky").fit(
        values.astype(float), truth, weights / weights.mean()
    )
    return fitted.coef_[0], float(fitted.intercept_[0])


def _dice(found: np.ndarray, patches: np.ndarray, inside: np.ndarray) -> float:
    return float(2 * inside[found].sum() / max(patches[found].sum() + inside.sum(), 1))
