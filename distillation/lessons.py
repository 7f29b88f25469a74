"""The fields with their teachers' values, which are kept on disk between runs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from distillation.fields import sources
from distillation.targets import targets_of
from distillation.teachers import Teachers

# How much of the training each colorectal set gets. The atlas's fields share the rest.
_SHARES = {"tcga": 0.27, "ebhi": 0.17, "kather": 0.06}


class Lessons(NamedTuple):
    fields: list[np.ndarray]  # uint8 (rows, columns, 3), mapped from disk
    targets: np.ndarray
    shares: np.ndarray  # how often each field is drawn


def prepare(work: Path) -> None:
    """Cut the fields and ask the teachers, unless an earlier run finished that."""
    finished = work / "fields" / "finished"
    if finished.exists():
        return
    finished.parent.mkdir(parents=True, exist_ok=True)
    teachers = Teachers()
    for source in tqdm(sources(work / "clones", np.random.default_rng(0)), "Sources"):
        np.save(finished.with_name(f"{source.name}.fields.npy"), source.fields)
        np.save(finished.with_name(f"{source.name}.values.npy"), teachers.values(source.fields))
    finished.touch()


def lessons(work: Path) -> Lessons:
    folder = work / "fields"
    names = sorted(path.name.removesuffix(".fields.npy") for path in folder.glob("*.fields.npy"))
    fields = [np.asarray(np.load(folder / f"{name}.fields.npy", "r")) for name in names]
    values = [np.load(folder / f"{name}.values.npy") for name in names]

    counts = dict(zip(names, map(len, fields), strict=True))
    in_atlas = sum(count for name, count in counts.items() if name not in _SHARES)
    atlas_share = (1 - sum(_SHARES.values())) / in_atlas
    each = [_SHARES[name] / counts[name] if name in _SHARES else atlas_share for name in names]
    shares = np.repeat(each, list(counts.values()))
    every_field = [field for source in fields for field in source]
    return Lessons(every_field, targets_of(values, shares), shares)
