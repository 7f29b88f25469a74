"""Describing many slides into a store."""

import pickle
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from braffast.batch.copies import screened
from braffast.batch.hdf5 import check_for_features, tile_files
from braffast.batch.options import RunOptions
from braffast.batch.store import (
    NoSpaceError,
    StoredSlide,
    StoreEntry,
    entry_bytes,
    entry_for,
    prepare_store,
    require_space,
    require_store,
)
from braffast.batch.workers import Workers, start_workers
from braffast.cohort.cohort import Cohort
from braffast.cohort.rows import SlideRow
from braffast.errors import BraffastError
from braffast.features.scan import scan
from braffast.features.tile_files import TileFile
from braffast.files import PathLike, writing
from braffast.model.codebooks.scorer import require_window
from braffast.model.recipe import Recipe
from braffast.partials import scratch_folder
from braffast.phrases import some
from braffast.progress import say
from braffast.regions.choice import RegionRule, SlideSource, TrainedRegion
from braffast.regions.outlines.find import class_names, split_classes

# A tumour finder is checked on patients that it has not learnt from.
LEAST_OUTLINED_PATIENTS = 3
_MOST_NAMED = 10
_OR_SKIP = " Or give --skip-bad-slides."

Outcome = StoredSlide | BraffastError


@dataclass(frozen=True)
class DescribedCohort:
    """A cohort whose slides are in a store.

    `tissues` has, for the outlined slides that a tumour finder learns from, all their tissue.
    """

    cohort: Cohort
    slides: Sequence[StoredSlide | TileFile]
    workers: Workers
    tissues: list[StoredSlide | None]


@dataclass(frozen=True)
class _Pending:
    """A slide that is not in the store yet. A region found from its tissue is kept, compressed."""

    entry: StoreEntry
    size: int
    region: bytes | None


def fill_store(
    sources: Sequence[SlideSource | BraffastError],
    recipe: Recipe,
    store: PathLike,
    workers: Workers,
    *,
    learning: bool,
    strict: bool,
) -> list[Outcome]:
    """Each slide's entry, or its fault. If `strict`, any fault stops the run.

    Every region is settled first: most faults, and the space needed, then show at the start.
    """
    if any(isinstance(source, SlideSource) and source.quick for source in sources):
        recipe.require_quick()
    folder = prepare_store(store)
    sources = [located(source, workers) for source in sources]
    found = workers.map(
        partial(_look_up, folder, recipe, learning), sources, "Finding tissue", "slide"
    )
    if strict:
        _raise_faults(found)
    pending = [each for each in found if isinstance(each, _Pending)]
    require_space(folder, sum({each.entry.path: each.size for each in pending}.values()))
    written = iter(workers.map(partial(_describe, strict), pending, "Describing", "slide"))
    return [next(written) if isinstance(each, _Pending) else each for each in found]


def stored_slide(
    source: SlideSource, recipe: Recipe, folder: Path, threads: int, memory: float | None = None
) -> StoredSlide:
    """One slide's entry in a prepared store, described now if need be."""
    found = _look_up(folder, recipe, False, source, threads, memory)
    if isinstance(found, _Pending):
        require_space(folder, found.size)
        found = _describe(False, found, threads, memory)
    if isinstance(found, BraffastError):
        raise found
    return found


def located(source: SlideSource | BraffastError, workers: Workers) -> SlideSource | BraffastError:
    """A cluster's workers have other working folders."""
    if not workers.client or isinstance(source, BraffastError):
        return source
    outline = source.outline and Path(source.outline).absolute()
    return replace(source, slide=Path(str(source.slide)).absolute(), outline=outline)


def _look_up(
    folder: Path,
    recipe: Recipe,
    learning: bool,
    source: SlideSource | BraffastError,
    threads: int,
    memory: float | None = None,
) -> Outcome | _Pending:
    if isinstance(source, BraffastError):
        return source
    require_store(folder)
    try:
        entry = entry_for(folder, source, recipe.extraction)
        found: StoredSlide | _Pending | None = entry.read() if entry.exists() else None
        layout = found.layout if isinstance(found, StoredSlide) else None
        # The release that wrote version 1 misread some outlines, so their regions are compared.
        if layout is None or (
            source.outline and isinstance(found, StoredSlide) and found.version == 1
        ):
            at_once = entry.lacks_overview and found is None  # or it would be decoded twice
            with scan(
                source,
                recipe.extraction,
                sampled=at_once,
                threads=threads,
                memory=memory,
                region_only=not at_once,
            ) as opened:
                stored, layout = layout, opened.collector.layout
                ringless = source.outlined and not layout.outlined  # so this is not its entry
                if at_once and not ringless:
                    require_space(folder, entry_bytes(layout.kept, recipe.extraction))
                    entry.write(opened, threads)
            if ringless:
                return _look_up(folder, recipe, learning, source.as_tissue(), threads, memory)
            if at_once:
                found = entry.read(verify=False)
            elif stored is None or not np.array_equal(stored.kept, layout.kept):
                region = None if source.outline else zlib.compress(pickle.dumps(opened.region), 1)
                found = _Pending(entry, entry_bytes(layout.kept, recipe.extraction), region)
        if learning:
            require_window(layout, recipe)
        assert found is not None
        return found
    except NoSpaceError:
        raise
    except BraffastError as error:
        return BraffastError(str(error))  # without the traceback, which holds pixels


def _describe(
    strict: bool, pending: _Pending, threads: int, memory: float | None = None
) -> Outcome:
    entry = pending.entry
    try:
        if entry.exists() and (found := entry.read()).version > 1:  # another process was quicker
            return found
        region = pickle.loads(zlib.decompress(pending.region)) if pending.region else None
        with scan(
            entry.source,
            entry.extraction,
            sampled=True,
            region=region,
            threads=threads,
            memory=memory,
        ) as opened:
            entry.write(opened, threads)
        return entry.read(verify=False)
    except BraffastError as error:
        if strict:
            raise BraffastError(f"{error}{_OR_SKIP}") from error
        return BraffastError(str(error))


def _raise_faults(found: Sequence[object], advice: str = _OR_SKIP) -> None:
    faults = [each for each in found if isinstance(each, BraffastError)]
    if len(faults) == 1:
        raise BraffastError(f"{faults[0]}{advice}")
    if faults:
        listed = some(faults, _MOST_NAMED, "\n  ")
        raise BraffastError(
            f"{len(faults)} of {len(found)} slides cannot be used:\n  {listed}"
            + f"\nMend them.{advice}" * bool(advice)
        )


def _source(
    rule: RegionRule, slide: Path, outline: Path | None, mpp: float | None
) -> SlideSource | BraffastError:
    try:
        return rule.source(slide, mpp=mpp, listed=outline, search=False)
    except BraffastError as error:
        return error


def cohort_sources(
    cohort: Cohort,
    recipe: Recipe,
    options: RunOptions,
    trained: TrainedRegion | None = None,
    *,
    testing: bool = False,
) -> list[SlideSource | BraffastError]:
    """Each slide with its region, or why it has none."""
    rule = cohort.check.options.region_rule(
        outline_classes=options.outline_classes,
        force_mpp=options.force_mpp,
        quick=options.quick,
        trained=trained,
    )
    rows = zip(cohort.slides, cohort.outlines, cohort.mpps, strict=True)
    sources = [_source(rule, *row) for row in rows]
    if cohort.pen and not testing and (trained.finder if trained else recipe.finds_tumour):
        # The tumour finder stands in for a ring that is not there.
        return [s if isinstance(s, Exception) else replace(s, or_tissue=True) for s in sources]
    return sources


def require_outlines(cohort: Cohort, recipe: Recipe, options: RunOptions) -> None:
    """Classes need some outline to choose from; slides without one need a tumour finder."""
    wanted = split_classes(class_names(options.outline_classes))[0]
    if wanted and cohort.check.options.uses_outlines and len(cohort) and not any(cohort.outlines):
        raise BraffastError(
            f"--outline-class names {some(wanted)}, but no slide has an outline. Put outlines "
            "beside the slides or give --outline-dir, or leave out --outline-class."
        )
    outlined = list(compress(cohort.patients or cohort.names, cohort.outlines))
    if len(outlined) in (0, len(cohort)):
        return
    if not recipe.finds_tumour:
        raise BraffastError(
            f"Only some slides have an outline, and the recipe '{recipe.name}' has no tumour "
            "finder. Use the recipe 'default', add the others, or give --whole-tissue to use none."
        )
    if len(set(outlined)) < LEAST_OUTLINED_PATIENTS:
        raise BraffastError(
            f"Only {len(outlined)} of {len(cohort)} slides have an outline, and a tumour finder "
            f"needs those of at least {LEAST_OUTLINED_PATIENTS} patients. Outline more slides, or "
            "give --whole-tissue to use none."
        )


@contextmanager
def described_rows(
    rows: Sequence[SlideRow], recipe: Recipe, rule: RegionRule, options: RunOptions
) -> Iterator[list[Outcome]]:
    """Every slide that can be read; a store that was not asked for is removed afterwards."""
    sources = [
        BraffastError(row.problem)
        if row.problem
        else _source(rule, row.slide, row.outline, row.mpp)
        for row in rows
    ]
    with (
        _store_folder(options) as folder,
        start_workers(options.threads, options.scheduler, options.progress) as workers,
    ):
        yield fill_store(sources, recipe, folder, workers, learning=False, strict=False)


@contextmanager
def described_cohort(
    cohort: Cohort,
    recipe: Recipe,
    options: RunOptions,
    trained: TrainedRegion | None = None,
    *,
    testing: bool = False,
) -> Iterator[DescribedCohort]:
    """Every slide, described once; a store that was not asked for is removed afterwards.

    `trained` is the region of a model that is to be adapted or, if `testing`, to score each slide
    just as `predict` would.
    """
    if cohort.has_features:
        check_for_features(recipe, options)
        with start_workers(options.threads, options.scheduler, options.progress) as workers:
            yield with_features(cohort, recipe if trained else None, options, workers)
        return
    if recipe.tile_values:
        raise BraffastError("The model was trained on another tool's features. Give --features.")
    finds = trained.finder if trained else recipe.finds_tumour
    if not trained:
        require_outlines(cohort, recipe, options)
    with (
        _store_folder(options) as folder,
        start_workers(options.threads, options.scheduler, options.progress) as workers,
    ):
        given, cohort = cohort, screened(cohort, workers, options.store)
        for skip in cohort.skipped[len(given.skipped) :]:
            say(f"Skipped {skip.name}: {skip.reason}")
        for note in cohort.notes[len(given.notes) :]:
            say(note)
        sources = cohort_sources(cohort, recipe, options, trained, testing=testing)
        strict = not options.skip_bad_slides
        found = fill_store(sources, recipe, folder, workers, learning=True, strict=strict)
        slides = [each for each in found if isinstance(each, StoredSlide)]
        if not slides:
            _raise_faults(found, advice="")
        cohort = _without_faults(cohort, found)
        if cohort.pen and not any(slide.source.pen for slide in slides):
            raise BraffastError("No slide has a pen ring. Leave out --pen.")
        tissues = _whole_tissues(
            slides, cohort, recipe.finder_slides * finds, recipe, folder, workers
        )
        yield DescribedCohort(cohort, slides, workers, tissues)


def with_features(
    cohort: Cohort, recipe: Recipe | None, options: RunOptions, workers: Workers
) -> DescribedCohort:
    """A cohort of another tool's tile features, all of the kind that a model's `recipe` has."""
    found = tile_files(cohort.slides, recipe, workers)
    files = [each for each in found if isinstance(each, TileFile)]
    if not (options.skip_bad_slides and files):
        _raise_faults(found, _OR_SKIP * bool(files))
    cohort = _without_faults(cohort, found)
    cohort = cohort.with_signatures(np.array([np.frombuffer(f.digest, "<u8") for f in files]))
    return DescribedCohort(cohort, files, workers, [None] * len(files))


def _without_faults(cohort: Cohort, found: Sequence[object]) -> Cohort:
    for each in found:
        if isinstance(each, BraffastError):
            say(f"Skipped {each}")
    return cohort.subset([not isinstance(each, BraffastError) for each in found])


def _whole_tissues(
    slides: list[StoredSlide],
    cohort: Cohort,
    most: int,
    recipe: Recipe,
    store: PathLike,
    workers: Workers,
) -> list[StoredSlide | None]:
    """Describe all the tissue of up to `most` outlined slides, of as many patients as can be."""
    # In the order of their digests, since a table's may follow the label or the site.
    outlined = sorted((s.content, index) for index, s in enumerate(slides) if s.source.outlined)
    patients, turn, turns = cohort.patients or cohort.names, {}, Counter[str]()
    for _, index in outlined:
        turns[patients[index]] += 1
        turn[index] = turns[patients[index]]
    tissues: list[StoredSlide | None] = [None] * len(slides)
    if chosen := sorted(turn, key=turn.__getitem__)[:most]:
        # Damage in what only the finder reads costs it that slide, and nothing else.
        if slides[chosen[0]].source.quick:  # the finder needs whole outlines, and neighbours
            sources = [replace(slides[index].source, quick=False) for index in chosen]
            whole = fill_store(sources, recipe, store, workers, learning=False, strict=False)
            for index, slide in zip(list(chosen), whole, strict=True):
                if isinstance(slide, StoredSlide):
                    slides[index] = slide
                else:
                    chosen.remove(index)
        sources = [slides[index].source.as_tissue() for index in chosen]
        found = fill_store(sources, recipe, store, workers, learning=False, strict=False)
        for index, tissue in zip(chosen, found, strict=True):
            tissues[index] = tissue if isinstance(tissue, StoredSlide) else None
    return tissues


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
