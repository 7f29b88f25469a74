"""Scoring many slides, where one that fails does not stop the rest."""

from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from braffast.cohort.inputs import gather_slides
from braffast.cohort.options import RunOptions
from braffast.cohort.rows import SlideRow
from braffast.cohort.workers import start_workers
from braffast.errors import BraffastError
from braffast.files import check_writable
from braffast.model.file import load_model
from braffast.model.model import Model, Prediction
from braffast.slides.outlines.find import class_names

Outcome = Prediction | BraffastError


@dataclass(frozen=True)
class Job:
    """One slide, and all that its result depends on but the model."""

    row: SlideRow
    outline_classes: tuple[str, ...]
    whole_tissue: bool
    force_mpp: bool
    map_path: Path | None  # the maps' names start with this

    @property
    def map_files(self) -> list[str]:
        return [f"{self.map_path}.map.{kind}" for kind in ("png", "geojson") if self.map_path]


class Scoring:
    """A model and the slides that it is to score."""

    def __init__(
        self,
        model: str,
        inputs: Sequence[str],
        table_options: dict[str, Any],
        options: RunOptions,
        maps: str | None,
    ) -> None:
        self.model_path, self.model, self._options = Path(model), load_model(model), options
        if maps is not None:
            check_writable(Path(maps), maps)
        origin, classes = self.model.origin, class_names(options.outline_classes)
        # The model's kind of region holds, unless the user asks for the other.
        outlined = origin.outlined or table_options["outline_dir"] is not None or bool(classes)
        whole_tissue = table_options["whole_tissue"] or not outlined
        rows, messages = gather_slides(inputs, table_options | {"whole_tissue": whole_tissue})
        region = "the whole tissue" if whole_tissue else "inside outlines"
        self.messages = [
            f"Positive class: {origin.label_column} = {origin.positive}. Region: {region}."
            + " The model was trained on synthetic slides." * origin.synthetic,
            *messages,
        ]
        names: Counter[str] = Counter()
        self.jobs = []
        for row in rows:
            if not (whole_tissue or row.outline or row.problem or origin.outlined):
                row.problem = (
                    f"{row.slide}: no outline has its name. Add one, or give --whole-tissue."
                )
            names[row.slide.name.casefold()] += 1
            again = names[row.slide.name.casefold()]
            name = row.slide.name + f"-{again}" * (again > 1)
            map_path = None if maps is None else Path(maps, name).absolute()
            self.jobs.append(Job(row, classes, whole_tissue, options.force_mpp, map_path))

    def run(self, jobs: Sequence[Job]) -> Generator[tuple[Job, Outcome], None, None]:
        """Each job's outcome, in order, as soon as it is known."""
        options = self._options
        with start_workers(options.threads, options.scheduler, options.progress) as workers:
            if workers.client:
                work = partial(_score_elsewhere, self.model, Path.cwd())
            else:
                work = partial(_score, self.model, options.progress)
            # One slide at a time keeps the memory bound; its blocks share the threads.
            with closing(
                workers.each(work, jobs, "Scoring", "slide", side_by_side=False)
            ) as outcomes:
                yield from zip(jobs, outcomes, strict=True)


def _score(model: Model, progress: bool, job: Job, threads: int) -> Outcome:
    row = job.row
    if row.problem:
        return BraffastError(row.problem)
    try:
        found = model.predict(
            row.slide,
            row.outline,
            row.mpp,
            threads,
            outline_classes=job.outline_classes,
            whole_tissue=job.whole_tissue,
            force_mpp=job.force_mpp,
            progress=progress,
        )
        if job.map_path:
            from braffast.model.maps import write_maps

            folder, name = job.map_path.parent, job.map_path.name
            write_maps(
                found, model, row.slide, folder, name=name, mpp=row.mpp, force_mpp=job.force_mpp
            )
    except BraffastError as error:
        return BraffastError(str(error))
    return found.without_windows()


def _score_elsewhere(model: Model, folder: Path, job: Job, threads: int) -> Outcome:
    """A cluster's worker has another working folder."""
    row = replace(
        job.row, slide=folder / job.row.slide, outline=job.row.outline and folder / job.row.outline
    )
    return _score(model, False, replace(job, row=row), threads)
