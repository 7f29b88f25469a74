"""What a cohort's pixels show: slides of another stain, and one slide under two patients."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from braffast.batch.fingerprint import fingerprint
from braffast.batch.options import RunOptions
from braffast.batch.store import prepare_store, stored_look
from braffast.batch.workers import Workers, start_workers
from braffast.cohort.cohort import Cohort
from braffast.cohort.rows import SlideRow
from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.phrases import some
from braffast.regions.thumbnail import SIGNATURE_WORDS, Look, look_at, matching_pairs
from braffast.slides.slide import open_slide

OTHER_STAIN = "not H&E, by its colours"


def screened(cohort: Cohort, workers: Workers, store: PathLike | None = None) -> Cohort:
    """Give the cohort with its `signatures`, and without other stains that patient ids took.

    Other stains that the table lists stay, with a note.
    """
    looks = _looks(cohort.slides, store, workers)
    signatures = np.array([look.signature for look in looks], "<u8").reshape(-1, SIGNATURE_WORDS)
    others = [index for index, look in enumerate(looks) if look.other_stain]
    if not cohort.found_by_id:
        names = some((cohort.names[index] for index in others), 5)
        note = f"Used as listed, though {OTHER_STAIN}: {names}."
        return cohort.with_signatures(signatures, [note] * bool(others))
    _require_some_left(cohort.slides, len(others))
    return cohort.with_signatures(signatures).without(dict.fromkeys(others, OTHER_STAIN))


def without_other_stains(
    rows: Sequence[SlideRow], options: RunOptions, *, for_training: bool = False
) -> tuple[list[SlideRow], list[str]]:
    """Give the rows less the other stains that patient ids took, and a message for each of those.

    `for_training` puts every slide's look in the store. Otherwise one slide is looked at at a
    time, which keeps the memory bound of `predict`.
    """
    every = for_training and options.store is not None
    found = [i for i, row in enumerate(rows) if (every or row.found_by_id) and not row.problem]
    with start_workers(options.threads, options.scheduler, options.progress) as workers:
        looks = _looks([rows[i].slide for i in found], options.store, workers, for_training)
    other_stains = (i for i, look in zip(found, looks, strict=True) if look.other_stain)
    others = {i: rows[i] for i in other_stains if rows[i].found_by_id}
    _require_some_left([row.slide for row in rows], len(others))
    messages = [f"Skipped {row.slide}: {OTHER_STAIN}." for row in others.values()]
    return [row for index, row in enumerate(rows) if index not in others], messages


def _require_some_left(slides: Sequence[Path], other_stains: int) -> None:
    if slides and other_stains == len(slides):
        raise BraffastError(
            f"{slides[0]}: by their colours, none of the slides that patient ids found is "
            "H&E. Check --slide-dir, or list the slides in a column to use them all the same."
        )


def true_patients(cohort: Cohort) -> tuple[list[str], list[tuple[str, str]]]:
    """Each slide's patient, and the pairs of ids that are one because they share a slide.

    Until the cohort is `screened`, only copies of the same bytes are known.
    """
    ids, signatures = list(cohort.patients or cohort.names), cohort.signatures
    if signatures is None:
        signatures = np.zeros((len(cohort), SIGNATURE_WORDS), "<u8")
    # Identical signatures are compared once, or a thousand copies would make a million pairs.
    distinct, first, same = np.unique(signatures, axis=0, return_index=True, return_inverse=True)
    known = np.count_nonzero(signatures, axis=1) > 0
    pairs = [(first[kind], index) for index, kind in enumerate(same.ravel()) if known[index]]
    pairs += map(tuple, first[matching_pairs(distinct, distinct)])
    pairs += _same_bytes(cohort.slides, np.flatnonzero(~known).tolist())
    # Each patient's group is one list, named after its first member.
    groups = {patient: [patient] for patient in ids}
    merged = []
    for one, other in sorted(pairs):
        kept, dropped = groups[ids[one]], groups[ids[other]]
        if kept is not dropped:
            merged.append((ids[one], ids[other]))
            if len(kept) < len(dropped):
                kept, dropped = dropped, kept
            kept += dropped
            groups.update(dict.fromkeys(dropped, kept))
    return [groups[patient][0] for patient in ids], merged


def _same_bytes(slides: list[Path], indices: list[int]) -> list[tuple[int, int]]:
    """Pair copies among slides that show too little to be known by their looks."""
    sizes = {index: slides[index].stat().st_size for index in indices if slides[index].is_file()}
    repeats = Counter(sizes.values())
    first: dict[str, int] = {}
    return [
        (first.setdefault(fingerprint(slides[index])[0], index), index)
        for index, size in sizes.items()
        if size and repeats[size] > 1
    ]


def _looks(
    slides: Sequence[Path], store: PathLike | None, workers: Workers, side_by_side: bool = True
) -> list[Look]:
    work = partial(_look, None if store is None else prepare_store(store))
    # A cluster's workers have other working folders.
    paths = [path.absolute() for path in slides]
    return list(workers.each(work, paths, "Reading thumbnails", "slide", side_by_side=side_by_side))


def _look(store: Path | None, path: Path, _threads: int) -> Look:
    """A slide that cannot be read is reported where it is described."""
    with suppress(BraffastError):
        return _look_at_file(path) if store is None else stored_look(store, path, _look_at_file)
    return Look()


def _look_at_file(path: Path) -> Look:
    with open_slide(path, 1.0, force_mpp=True) as slide:  # any scale will do
        return look_at(slide)
