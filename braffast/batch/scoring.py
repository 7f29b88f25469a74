"""Scoring many slides, where one that fails does not stop the rest."""

import os
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from braffast import __version__
from braffast.batch.fingerprint import digest, source_states
from braffast.batch.options import RunOptions
from braffast.batch.tasks import Task
from braffast.batch.workers import start_workers
from braffast.cohort.inputs import gather_slides
from braffast.cohort.rows import SlideRow, TableOptions
from braffast.errors import BraffastError
from braffast.model.prediction import Prediction
from braffast.model.tissue.inspection import Inspection
from braffast.regions.choice import SlideSource
from braffast.slides.names import is_slide_folder

Outcome = Prediction | Inspection | BraffastError


class SlideChangedError(BraffastError):
    """A slide was still being written when it was read."""


@dataclass(frozen=True)
class Job:
    """One slide, and all that its result depends on but the task."""

    row: SlideRow
    source: SlideSource
    name: str  # of its pictures, with any sub-folders
    place: str  # a digest of which slide it is
    files: list[object]  # their states when it was listed
    state: str  # a digest of those and of the settings


class PictureWriter(Protocol):
    """Draws a slide's result into files, in the process that scored it."""

    def paths(self, slide: Path, name: str) -> list[Path]: ...
    def write(self, found: Any, job: Job) -> None: ...


class Scoring:
    """A task, and the slides that it is to be done on."""

    def __init__(
        self,
        task: Task,
        inputs: Sequence[str],
        table_options: dict[str, Any],
        options: RunOptions,
        *,
        pictures: PictureWriter | None = None,
        recursive: bool = False,
        watch: bool = False,
    ) -> None:
        self.task = task
        self.pictures, self._options, self._watch = pictures, options, watch
        self.quick = options.quick
        self._inputs, self._recursive = inputs, recursive or watch
        self._folders = [i for i in inputs if os.path.isdir(i) and not is_slide_folder(i)]  # noqa: PTH112
        if watch and (others := [given for given in inputs if given not in self._folders]):
            raise BraffastError(f"{others[0]}: --watch takes folders that exist. Check the path.")
        asked = TableOptions(**table_options)
        if task.recipe.tile_values:
            from braffast.batch.hdf5 import check_for_features

            check_for_features(task.recipe, options, pictures=pictures is not None)
        self.rule = task.region_rule(
            outline_classes=options.outline_classes,
            force_mpp=options.force_mpp,
            outline_dir=asked.outline_dir,
            whole_tissue=asked.whole_tissue,
            pen=asked.pen,
            quick=options.quick,
        )
        self._table_options = table_options
        if not (self.rule.uses_outlines or self.rule.pen):
            self._table_options = table_options | {"whole_tissue": True}
        self._store = None
        if options.store is not None:
            from braffast.batch.store import prepare_store

            self._store = prepare_store(options.store)
        self.messages: list[str] = []

    def find_jobs(self) -> list[Job]:
        """The slides that are there now. `messages` then has what the user should know."""
        if self._watch and (away := [top for top in self._folders if not os.path.isdir(top)]):  # noqa: PTH112
            raise BraffastError(f"{away[0]}: the folder is not there.")
        rows, self.messages = gather_slides(self._inputs, self._table_options, self._recursive)
        if self._watch:
            rows = [row for row in rows if not (row.problem and row.name in self._folders)]
        if any(row.found_by_id for row in rows) and not self.task.recipe.tile_values:
            from braffast.batch.copies import without_other_stains

            rows, skipped = without_other_stains(rows, self._options)
            self.messages += skipped
        _refuse_shared_outlines(rows)
        names: Counter[str] = Counter()
        paths: Counter[str] = Counter()  # a table may list one slide twice, with two outlines
        jobs = []
        for row in rows:
            source = self._source(row)
            name, path = self._name(row.slide), os.path.abspath(row.slide)  # noqa: PTH100 (drops "..")
            names[name.casefold()] += 1
            paths[path] += 1
            # When watching, the order of slides changes; `pictures` then keeps names apart.
            if names[name.casefold()] > 1 and not self._watch:
                name += f"-{names[name.casefold()]}"
            files = source_states(source)
            settings: tuple[object, ...]
            settings = source.mpp, source.force_mpp, source.outline_classes, source.pen, self.quick
            settings += self.task.settings
            state = digest(__version__, settings, self.rule.whole_tissue, source.or_tissue, files)
            jobs.append(Job(row, source, name, digest(path, paths[path]), files, state))
        return jobs

    def picture_files(self, job: Job) -> list[Path]:
        return self.pictures.paths(job.row.slide, job.name) if self.pictures else []

    def run(self, jobs: Sequence[Job]) -> Generator[tuple[Job, Outcome], None, None]:
        """Each job's outcome, in order, as soon as it is known."""
        options = self._options
        with start_workers(options.threads, options.scheduler, options.progress) as workers:
            scorer = _Scorer(
                self.task,
                self.pictures,
                store=self._store,
                folder=Path.cwd() if workers.client else Path(),
                progress=options.progress and not workers.client,
                watching=self._watch,
                memory=options.memory,
            )
            # One slide at a time keeps the memory bound; its blocks share the threads.
            outcomes = workers.each(scorer, jobs, "Scoring", "slide", side_by_side=False)
            with closing(outcomes):
                yield from zip(jobs, outcomes, strict=True)

    def _source(self, row: SlideRow) -> SlideSource:
        if not row.problem:
            try:
                return self.rule.source(row.slide, mpp=row.mpp, listed=row.outline, search=False)
            except BraffastError as error:
                row.problem = str(error)
        return SlideSource(row.slide)

    def _name(self, slide: Path) -> str:
        inside = (top for top in self._folders if self._recursive and Path(top) in slide.parents)
        return str(slide.relative_to(next(inside, slide.parent)))


def _refuse_shared_outlines(rows: Sequence[SlideRow]) -> None:
    """One --outline-dir would give a/1.svs and b/1.svs the same 1.geojson."""
    folders: dict[object, set[str]] = {}
    named = [row for row in rows if row.outline and not row.place]  # no table says otherwise
    for row in named:
        folders.setdefault(row.outline, set()).add(os.path.realpath(row.slide.parent))
    for row in named:
        if len(folders[row.outline]) > 1:
            row.problem = (
                f"{row.slide}: slides of this name are in several folders, so {row.outline} may be "
                "another's. Put each outline beside its slide, or list them in a table."
            )


@dataclass(frozen=True)
class _Scorer:
    """The work for one slide, which may be sent to a cluster."""

    task: Task
    pictures: PictureWriter | None
    store: Path | None
    folder: Path  # that paths count from, since a cluster's workers have other working folders
    progress: bool
    watching: bool
    memory: float | None

    def __call__(self, job: Job, threads: int) -> Outcome:
        if job.row.problem:
            return BraffastError(job.row.problem)
        outline = job.source.outline and self.folder / str(job.source.outline)
        job = replace(
            job, source=replace(job.source, slide=self.folder / job.row.slide, outline=outline)
        )
        # A watched slide was seen to be whole as it was listed, not as it is now.
        files = job.files if self.watching else source_states(job.source)
        try:
            self._require_unchanged(job, files)
            try:
                found = self._result(job.source, threads)
            finally:
                self._require_unchanged(job, files)
            if self.pictures:
                self.pictures.write(found, job)
        except BraffastError as error:
            return type(error)(str(error))  # without the traceback, which holds pixels
        except Exception as error:
            if not self.watching:
                raise
            # Or one such slide would end every run, with nobody there to see it.
            return BraffastError(f"{job.row.slide}: braffast failed on it: {error!r}.")
        return found.without_windows()

    def _result(self, source: SlideSource, threads: int) -> Prediction | Inspection:
        if self.store is None:
            return self.task.of_source(source, threads, self.progress, self.memory)
        from braffast.batch.running import stored_slide

        stored = stored_slide(source, self.task.recipe, self.store, threads, self.memory)
        return self.task.of_stored(stored) or self._result(replace(source, quick=False), threads)

    @staticmethod
    def _require_unchanged(job: Job, files: list[object]) -> None:
        if source_states(job.source) != files:
            raise SlideChangedError(
                f"{job.row.slide}: it or its outline changed while it was read. Run again."
            )
