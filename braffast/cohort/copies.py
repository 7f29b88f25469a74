"""Patients who are one, because they share a copy of a slide."""

import os
from collections import Counter

from braffast.cohort.cohort import Cohort
from braffast.cohort.fingerprint import fingerprint


def true_patients(cohort: Cohort) -> tuple[list[str], list[tuple[str, str]]]:
    """Each slide's patient, and the pairs of ids that share a copy of one file and so are one."""
    patients, merged = list(cohort.patients or cohort.names), []
    sizes = [os.path.getsize(path) if os.path.isfile(path) else -1 for path in cohort.slides]  # noqa: PTH202, PTH113
    repeats = Counter(size for size in sizes if size > 0)
    first: dict[tuple[str, ...], int] = {}
    for index in (index for index, size in enumerate(sizes) if repeats[size] > 1):
        files = filter(None, (cohort.slides[index], cohort.outlines[index]))
        twin = first.setdefault(tuple(fingerprint(path)[0] for path in files), index)
        kept, other = patients[twin], patients[index]
        if kept != other:
            merged.append((kept, other))
            patients = [kept if patient == other else patient for patient in patients]
    return patients, merged
