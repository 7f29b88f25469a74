"""The demo's steps, each shown with the command that does the same."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sklearn.metrics import roc_auc_score

from braffast.cohort.read import read_cohort
from braffast.demo.cohort import write_cohort
from braffast.learn.train import require_whole, train
from braffast.model.file import load_model
from braffast.report.evaluate import evaluate
from braffast.report.wording import summary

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

        yield _command("predict", model_file, unseen_table)
        model = load_model(model_file)
        found = [model.predict(slide, threads=threads) for slide in unseen.slides]
        yield "slide,label,score,probability"
        for name, each in zip(unseen.names[:_ROWS_SHOWN], found, strict=False):
            yield f"{name},{each.label},{each.score:.3f},{each.probability:.3f}"
        auc = roc_auc_score(unseen.labels, [each.score for each in found])
        yield f"...\nAUC {auc:.2f} on {len(unseen)} unseen synthetic slides."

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
    yield f"\nOpen {report / 'report.html'} in a browser."


def _command(*words: str | Path) -> str:
    return f"\n$ braffast {shlex.join(map(str, words))}"
