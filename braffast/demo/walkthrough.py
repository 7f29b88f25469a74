"""The demo's steps, each shown with the command that does the same."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from braffast.batch.options import RunOptions
from braffast.batch.rows import column_names, slide_row
from braffast.batch.scoring import Scoring
from braffast.batch.tasks import Predicting
from braffast.cohort.read import read_cohort
from braffast.demo.cohort import write_cohort
from braffast.errors import BraffastError
from braffast.files import csv_line
from braffast.model.model import load_model
from braffast.report.per_slide.card import model_card
from braffast.report.per_slide.maps import EvidenceDrawings, MapsAndPages
from braffast.report.results import evaluate
from braffast.report.wording import summary
from braffast.stats import auc, auc_interval
from braffast.training.train import require_whole, train

_ROWS_SHOWN = 5


def walk_through(folder: Path, seed: int, threads: int | None, progress: bool) -> Iterator[str]:
    require_whole("seed", seed, 0)
    table, unseen_table, model_file, report = (
        folder / name for name in ("cohort.csv", "unseen.csv", "synthetic.model", "report")
    )
    write_cohort(folder, seed, threads, progress)
    cohort, unseen = read_cohort(table), read_cohort(unseen_table)
    yield f"Drew {len(cohort) + len(unseen)} synthetic slides in {folder}; none shows BRAF."
    yield cohort.summary()

    with TemporaryDirectory(dir=folder) as store:
        options: dict[str, Any] = {"threads": threads, "progress": progress, "store": store}
        yield _command("train", table, "-o", model_file)
        train(cohort, seed=seed, **options).save(model_file)

        yield _command("info", model_file)
        model = load_model(model_file)
        yield from (f"  {name.lower():<11} {text}" for name, text in model_card(model))

        yield _command("predict", model_file, unseen_table)
        found = [model.predict(slide, threads=threads) for slide in unseen.slides]
        columns = column_names(model)
        yield csv_line(columns).rstrip()
        for name, each in zip(unseen.names[:_ROWS_SHOWN], found, strict=False):
            yield csv_line(map(slide_row(model, name, each).get, columns)).rstrip()
        scores = [each.score for each in found]
        low, high = auc_interval(unseen.labels, scores, unseen.patients)
        yield (
            f"...\nAUC {auc(unseen.labels, scores):.2f} (95% interval {low:.2f} to {high:.2f}) on "
            f"{len(unseen)} unseen synthetic slides."
        )

        slide, pages = unseen.slides[0], folder / "pages"
        yield _command("predict", model_file, slide, "--pages", pages)
        page = _write_page(model_file, slide, pages, threads)

        clinical = "--strata msi --strata stage --score-column signature --survival months,died"
        yield _command("evaluate", table, "-o", report, *clinical.split())
        evaluation = evaluate(
            cohort,
            seed=seed,
            output=report,
            strata=["msi", "stage"],
            score_column="signature",
            survival=["months,died"],
            **options,
        )
    yield summary(evaluation.metrics)
    yield f"\nOpen {report / 'report.html'} and {page} in a browser."


def _write_page(model_file: Path, slide: Path, pages: Path, threads: int | None) -> Path:
    task = Predicting(str(model_file))
    pictures = MapsAndPages(EvidenceDrawings(task.model), maps=None, pages=pages)
    scoring = Scoring(task, [str(slide)], {}, RunOptions(threads=threads), pictures=pictures)
    ((job, outcome),) = scoring.run(scoring.find_jobs())
    if isinstance(outcome, BraffastError):
        raise outcome
    return scoring.picture_files(job)[0]


def _command(*words: str | Path) -> str:
    return f"\n$ braffast {shlex.join(map(str, words))}"
