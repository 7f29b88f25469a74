"""A bounded sample of a cohort's windows, which is all that the window model is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from braffast.features.augment import spread
from braffast.features.collector import Described
from braffast.kernels.threads import stop_if_abandoned
from braffast.model.recipe import Recipe

# The directions in which labs differ are known well enough from this many slides.
_MOST_AUGMENTED_SLIDES = 300


@dataclass(frozen=True)
class Windows:
    """A row for each sampled window, slide by slide."""

    vectors: np.ndarray
    fullness: np.ndarray  # the share of its patches that are usable
    slide: np.ndarray

    def weights(self, groups: np.ndarray) -> np.ndarray:
        """Weights that add up to 1 for each group of slides, whose slides count alike."""
        totals = np.bincount(self.slide, self.fullness, len(groups))
        slides = np.bincount(groups, totals > 0)
        return self.fullness / (totals * slides[groups])[self.slide]


def pick_rows(
    counts: Sequence[int], each: int, most: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Up to `each` random rows of every slide, and not many more than `most` in all."""
    share = min(each, -(-most // len(counts)))
    return [
        np.sort(random.choice(count, share, replace=False)) if count > share else np.arange(count)
        for count in counts
    ]


def sample_windows(slides: Sequence[Described], recipe: Recipe, seed: int | None) -> Windows:
    """The windows to learn from: the method's own, or else those sampled for the flag."""
    if recipe.method != "windows":
        samples = [slide.sample for slide in slides]
        slide = np.repeat(np.arange(len(slides)), list(map(len, samples)))
        return Windows(np.concatenate(samples), np.ones(len(slide)), slide)
    descriptor, counts = slides[0].extraction.descriptor, [slide.row_count for slide in slides]
    random = np.random.default_rng(seed)
    picks = pick_rows(counts, recipe.windows_per_slide, recipe.most_windows, random)
    slide = np.repeat(np.arange(len(slides)), list(map(len, picks)))
    vectors, fullness = np.empty((len(slide), descriptor.width), np.float32), np.empty(len(slide))
    start = 0
    for each, rows in zip(slides, picks, strict=True):
        stop_if_abandoned()
        part, squares = (
            slice(start, start := start + len(rows)),
            descriptor.squares(each.layout.kept),
        )
        vectors[part] = each.features_at(rows)
        fullness[part] = squares[squares > 0][rows] / descriptor.side**2
    return Windows(vectors, fullness, slide)


def augmentation_offsets(slides: Sequence[Described]) -> np.ndarray:
    """How imitations of other labs moved some windows, a row each."""
    shipped = slides[0].extraction.flagged_by.offsets
    if shipped is not None:
        return shipped
    chosen = spread(len(slides), _MOST_AUGMENTED_SLIDES)
    return np.concatenate([slides[index].offsets for index in chosen])
