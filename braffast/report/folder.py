"""Putting a result in a folder: all of it or none, and never at the cost of another's file."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from braffast.cohort.cohort import as_path
from braffast.errors import BraffastError
from braffast.evaluation.metrics import METRICS
from braffast.files import PathLike, atomic_write, check_writable, writing
from braffast.partials import scratch_folder

REPORT = "report.html"
FIGURES = "figures"
_RESULT_NAME = re.compile(
    r"report\.html|metrics\.json|predictions\.csv|figures/(\d+-)?(roc|precision-recall|calibration"
    r"|scores|scatter|risk|permutations|molecular-score|(roc|survival|map)-\d+"
    r"|codewords-(posi|nega)tive)\.(svg|png)"
)


def check_folder(folder: PathLike) -> set[str]:
    """Refuse a folder that cannot take a result, and give the files of the result now in it."""
    folder = as_path(folder, "output")
    with writing(folder):
        for place in (folder, folder / FIGURES):
            nearest = next(p for p in (place, *place.absolute().parents) if os.path.lexists(p))
            if not nearest.is_dir():
                raise BraffastError(f"{nearest} is not a folder. Choose another output folder.")
            check_writable(nearest, folder)
        paths = [*folder.glob("*"), *folder.glob(f"{FIGURES}/*")]
    names = {path.relative_to(folder).as_posix() for path in paths}
    earlier = _listed_in_metrics(folder)
    taken = set(filter(_RESULT_NAME.fullmatch, names))
    for name in sorted(taken):
        if name not in earlier or not (folder / name).is_file():
            raise BraffastError(
                f"{folder / name} is in the way, and is not part of an earlier braffast result "
                f"(as listed in its {METRICS}). Move it, or choose another output folder."
            )
    return taken


def replace_result(folder: PathLike, files: Mapping[str, bytes]) -> None:
    """Write `files` in place of the earlier result. If that fails, the earlier one is put back."""
    folder = Path(folder)
    earlier = check_folder(folder)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder) as staging, ExitStack() as undo:
            for name, content in files.items():
                with atomic_write(staging / "new" / name) as file:
                    file.write(content)
            # The list of files leaves last and arrives first, so even after a power cut every
            # file of ours in the folder is listed, and the next run may replace it.
            leaving = sorted(earlier, key=METRICS.__eq__)
            arriving = sorted(files, key=METRICS.__ne__)
            moves = [(folder / name, staging / "old" / name) for name in leaving]
            moves += [(staging / "new" / name, folder / name) for name in arriving]
            for source, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
                undo.callback(_move_back, source, target)
                source.rename(target)
            undo.pop_all()


def _move_back(source: Path, target: Path) -> None:
    if not os.path.lexists(source):
        target.rename(source)


def _listed_in_metrics(folder: Path) -> set[str]:
    try:
        metrics = json.loads((folder / METRICS).read_bytes())
        return set(metrics["files"]) if "braffast" in metrics["versions"] else set()
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return set()
