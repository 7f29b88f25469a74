"""One pass over a slide: settle the region, then decode it a block at a time."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeVar

import numpy as np

from braffast.features.blocks import Block
from braffast.features.budget import checked_memory, plan_pass, return_freed_memory
from braffast.features.collector import Collector, Extraction, Layout, Rows
from braffast.features.quick import STORED_SQUARES, Squares
from braffast.kernels import PATCH
from braffast.kernels.threads import ordered_map
from braffast.progress import tracked
from braffast.regions.causes import Cause
from braffast.regions.choice import SlideSource
from braffast.regions.region import Region
from braffast.slides.spool import SpooledLevel
from braffast.slides.view import View
from braffast.stopwatch import Stopwatch

Result = TypeVar("Result")


@dataclass(frozen=True)
class Scan:
    """An open slide whose region is known."""

    view: View
    file_view: View  # the same pixels, but never from a temporary file
    region: Region
    collector: Collector
    memory: float | None = None  # the budget, in MB
    squares: list[Block] | None = None  # to read in place of the whole region

    def samples(self, *, fixed: bool = False) -> Iterator["Scan"]:
        """Scans of ever more of the region, each to be run before the next; or one, if `fixed`.

        Each reads only new squares, and its layout includes the earlier ones.
        """
        last, start = self.collector, 0
        side, step = last.extraction.descriptor.side, last.extraction.step
        squares = Squares(last.layout.causes, self.file_view, step, step // side)
        stored = [count for count in squares.rounds if count <= STORED_SQUARES][-1:]
        for stop in stored if fixed else squares.rounds:
            causes = last.layout.causes
            causes = causes.copy() if start else np.full_like(causes, Cause.OUTSIDE)
            blocks, start = squares.add(causes, start, stop), stop
            layout = replace(last.layout, causes=causes, quick=squares.sample(stop))
            last = Collector(
                layout, self.region, last.extraction, sampled=fixed, stopwatch=last.stopwatch
            )
            yield replace(self, collector=last, squares=blocks)

    @contextmanager
    def each_block(
        self, work: Callable[[Rows], Result], threads: int | None, progress: bool = False
    ) -> Iterator[Iterator[tuple[Block, Result]]]:
        """Give `work`'s result for each block, in order. No thread outlasts the `with`."""
        view, collector = self.view, self.collector
        step, values = collector.extraction.step, collector.extraction.descriptor.values_per_patch
        plan = plan_pass(view, threads, self.memory, PATCH * step, values)
        blocks = self.squares or collector.blocks(view, plan.shape, trim=not view.sequential)
        runs = [blocks[start : start + plan.run] for start in range(0, len(blocks), plan.run)]

        def take(block: Block) -> tuple[Block, Result]:
            with collector.stopwatch.stage("decoding"):
                pixels = view.read(*block.pixels)
            return block, work(collector.take(block, pixels))

        count = min(plan.threads, len(runs))
        with closing(ordered_map(lambda run: list(map(take, run)), runs, count)) as results:
            each = chain.from_iterable(results)
            yield iter(tracked(each, len(blocks), "Reading", "block", progress))

    def run(self, work: Callable[[Rows], None], threads: int | None, progress: bool) -> None:
        with self.each_block(work, threads, progress) as results:
            for _ in results:
                pass


@contextmanager
def scan(
    source: SlideSource,
    extraction: Extraction,
    *,
    sampled: bool,
    region: Region | None = None,
    threads: int | None = None,
    memory: float | None = None,
    region_only: bool = False,
) -> Iterator[Scan]:
    """Open a slide for one pass. A `region` found earlier is not looked for again.

    A slide with no overview of its own is decoded here, on `threads`, and then read from a
    temporary file. With `region_only`, no block is expected to be read.
    """
    stopwatch, memory = Stopwatch(), checked_memory(memory)
    with stopwatch.stage("opening"):
        slide = source.open()
    with slide:
        view = file_view = slide.view(extraction.mpp, snap=extraction.snap)
        return_freed_memory(view)
        # Version 1 models, which have no quality control, keep the overview that they had.
        if extraction.quality and region is None and slide.lacks_overview(view):
            spool, plan = SpooledLevel(view), plan_pass(view, threads, memory)
            if not region_only:
                with stopwatch.stage("decoding"):
                    spool.store(plan.shape, plan.threads)
            view = slide.add_level(spool)
        view.stopwatch = stopwatch
        with stopwatch.stage("finding the region"):
            region = region or source.region(slide, view, quality=extraction.quality)
        layout = Layout(slide.name, region.causes, view.scale, slide.mpp, region.outlined)
        collector = Collector(layout, region, extraction, sampled=sampled, stopwatch=stopwatch)
        whole = Scan(view, file_view, region, collector, memory)
        yield next(whole.samples(fixed=True), whole) if source.quick else whole
    return_freed_memory(view)
