"""Describing many slides into a store."""

import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from braffast.cohort.cohort import Cohort
from braffast.cohort.options import RunOptions
from braffast.cohort.rows import SlideRow
from braffast.cohort.store import (
    Entry,
    StoredSlide,
    entry_bytes,
    entry_for,
    prepare_store,
    require_space,
    require_store,
)
from braffast.cohort.workers import Workers, start_workers
from braffast.errors import BraffastError
from braffast.files import PathLike, writing
from braffast.model.recipe import Recipe
from braffast.model.scan import scan
from braffast.model.source import SlideSource
from braffast.model.windows import kept_windows
from braffast.partials import scratch_folder
from braffast.slides.outlines.find import class_names
from braffast.slides.region import Region

_MOST_NAMED = 10


@dataclass(frozen=True)
class _Pending:
    """A slide that is not in the store yet. Its tissue is kept, compressed."""

    entry: Entry
    size: int
    tissue: bytes | None
    columns: int


def fill_store(
    sources: Sequence[SlideSource],
    recipe: Recipe,
    store: PathLike,
    workers: Workers,
    *,
    learning: bool,
) -> list[StoredSlide | BraffastError]:
    """Each slide's entry, or its fault. For `learning`, any fault stops the run.

    Every region is settled first: most faults, and the space needed, then show at the start.
    """
    folder = prepare_store(store)
    located = [_located(source, workers) for source in sources]
    found = workers.map(
        partial(_look_up, folder, recipe, learning), located, "Finding tissue", "slide"
    )
    if learning:
        _raise_faults(found)
    pending = [each for each in found if isinstance(each, _Pending)]
    require_space(folder, sum({each.entry.path: each.size for each in pending}.values()))
    written = iter(workers.map(partial(_describe, learning), pending, "Describing", "slide"))
    return [next(written) if isinstance(each, _Pending) else each for each in found]


def _located(source: SlideSource, workers: Workers) -> SlideSource:
    """A cluster's workers have other working folders."""
    if not workers.client:
        return source
    outline = source.outline and Path(source.outline).absolute()
    return replace(source, slide=Path(str(source.slide)).absolute(), outline=outline)


def _look_up(
    folder: Path, recipe: Recipe, learning: bool, source: SlideSource, _threads: int
) -> StoredSlide | _Pending | BraffastError:
    require_store(folder)
    try:
        entry = entry_for(folder, source, recipe)
        found: StoredSlide | _Pending
        if entry.exists():
            found = entry.read()
            layout = found.layout
        else:
            with scan(source, recipe) as opened:
                layout = opened.layout
            tissue = None if source.outline else zlib.compress(layout.kept.tobytes(), 1)
            found = _Pending(entry, entry_bytes(layout.kept, recipe), tissue, layout.kept.shape[1])
        if learning and not recipe.small_fields:
            kept_windows(layout.kept, recipe, layout.name)
        return found
    except BraffastError as error:
        return BraffastError(str(error))  # without the traceback, which holds pixels


def _describe(learning: bool, pending: _Pending, threads: int) -> StoredSlide | BraffastError:
    entry, region = pending.entry, None
    try:
        if entry.exists():  # another process was quicker
            return entry.read()
        if pending.tissue is not None:
            kept = np.frombuffer(zlib.decompress(pending.tissue), bool)
            region = Region(kept.reshape(-1, pending.columns))
        with scan(entry.source, entry.recipe, region=region) as opened:
            entry.write(opened, threads)
        return entry.read(verify=False)
    except BraffastError as error:
        if learning:
            raise
        return BraffastError(str(error))


def _raise_faults(found: Sequence[object]) -> None:
    faults = [each for each in found if isinstance(each, BraffastError)]
    if len(faults) == 1:
        raise faults[0]
    if faults:
        lines = "".join(f"\n  {fault}" for fault in faults[:_MOST_NAMED])
        more = f"\n  and {len(faults) - _MOST_NAMED} more." * (len(faults) > _MOST_NAMED)
        raise BraffastError(f"{len(faults)} of {len(found)} slides cannot be used:{lines}{more}")


def describe_rows(
    rows: Sequence[SlideRow], recipe: Recipe, options: RunOptions
) -> list[StoredSlide | BraffastError]:
    """Fill `options.store` with every slide that can be read."""
    assert options.store is not None
    classes = class_names(options.outline_classes)
    sources = [
        SlideSource(row.slide, row.outline, classes, row.mpp, options.force_mpp)
        for row in rows
        if not row.problem
    ]
    with start_workers(options.threads, options.scheduler, options.progress) as workers:
        found = iter(fill_store(sources, recipe, options.store, workers, learning=False))
    return [BraffastError(row.problem) if row.problem else next(found) for row in rows]


@contextmanager
def described_cohort(
    cohort: Cohort, recipe: Recipe, options: RunOptions
) -> Iterator[tuple[list[StoredSlide], Workers]]:
    """Every slide, described once; a store that was not asked for is removed afterwards."""
    classes = class_names(options.outline_classes)
    sources = [
        SlideSource(slide, outline, classes, mpp, options.force_mpp)
        for slide, outline, mpp in zip(cohort.slides, cohort.outlines, cohort.mpps, strict=True)
    ]
    with (
        _store_folder(options) as folder,
        start_workers(options.threads, options.scheduler, options.progress) as workers,
    ):
        found = fill_store(sources, recipe, folder, workers, learning=True)
        yield [each for each in found if isinstance(each, StoredSlide)], workers


@contextmanager
def _store_folder(options: RunOptions) -> Iterator[PathLike]:
    if options.store is not None:
        yield options.store
        return
    if options.scratch:
        parent = Path(options.scratch).absolute().parent
    else:
        # A cluster's machines do not share their temporary folders.
        parent = Path.cwd() if options.scheduler else Path(tempfile.gettempdir())
    with ExitStack() as stack:
        with writing(parent):
            parent.mkdir(parents=True, exist_ok=True)
            folder = stack.enter_context(scratch_folder(parent))
        yield folder
