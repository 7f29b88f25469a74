"""One pass over a slide: settle the region, then decode it a block at a time."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from braffast.kernels.threads import ordered_map, thread_count
from braffast.model.blocks import Block, Patches, cut_blocks, kept_patches
from braffast.model.recipe import Recipe
from braffast.model.source import SlideSource, region_of
from braffast.progress import tracked
from braffast.slides.region import Region
from braffast.slides.view import View
from braffast.stopwatch import Stopwatch

Result = TypeVar("Result")


@dataclass(frozen=True)
class Layout:
    """What is known of a slide before its patches are described."""

    name: str
    kept: np.ndarray
    scale: tuple[float, float]  # full-resolution pixels per working pixel, down and across
    scan_mpp: float


@dataclass(frozen=True)
class Scan:
    layout: Layout
    view: View
    region: Region
    recipe: Recipe
    stopwatch: Stopwatch

    @contextmanager
    def each_block(
        self, work: Callable[[Patches], Result], threads: int | None, progress: bool = False
    ) -> Iterator[Iterator[tuple[Block, Result]]]:
        """Give `work`'s result for every block, in order. No thread outlasts the `with`."""
        view = self.view
        blocks = list(
            cut_blocks(
                self.region.kept, view, view.block_shape, self.recipe, trim=not view.sequential
            )
        )

        def read(block: Block) -> np.ndarray:
            with self.stopwatch.stage("decoding"):
                return view.read(*block.pixels)

        def task(item: tuple[Block, np.ndarray | None]) -> tuple[Block, Result]:
            block, pixels = item
            with self.stopwatch.stage("finding the region"):
                patches = kept_patches(
                    block, read(block) if pixels is None else pixels, self.region
                )
            return block, work(patches)

        # What must be read in order is read here, and only described on other threads.
        items = ((block, read(block) if view.sequential else None) for block in blocks)
        count = min(thread_count(threads), len(blocks), 2 if view.sequential else len(blocks))
        with closing(ordered_map(task, items, count)) as results:
            yield iter(tracked(results, len(blocks), "Reading", "block", progress))

    def run(self, work: Callable[[Patches], None], threads: int | None, progress: bool) -> None:
        with self.each_block(work, threads, progress) as results:
            for _ in results:
                pass


@contextmanager
def scan(
    source: SlideSource,
    recipe: Recipe,
    stopwatch: Stopwatch | None = None,
    region: Region | None = None,
) -> Iterator[Scan]:
    """Open a slide for one pass. A `region` found earlier is not looked for again."""
    stopwatch = stopwatch or Stopwatch()
    with stopwatch.stage("opening"):
        slide = source.open()
    with slide:
        view = slide.view(recipe.mpp)
        view.stopwatch = stopwatch
        with stopwatch.stage("finding the region"):
            region = region or region_of(slide, view, source.outline, source.outline_classes)
        yield Scan(
            Layout(slide.name, region.kept, view.scale, slide.mpp), view, region, recipe, stopwatch
        )
