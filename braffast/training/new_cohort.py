"""Whether a cohort is new to a model, and has its targets: for testing it, or adapting it."""

from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from braffast.batch.fingerprint import fingerprint
from braffast.cohort.cells import normalise_id, value_key
from braffast.cohort.cohort import Cohort
from braffast.cohort.table import match_column
from braffast.cohort.targets import OPTIONS
from braffast.errors import BraffastError
from braffast.model.model import Model
from braffast.model.target import Target
from braffast.phrases import some


def refuse_seen(cohort: Cohort, model: Model) -> None:
    """Refuse the patients and slides that the model was trained on or adapted with."""
    patients, origin = cohort.patients or [], model.origin
    if seen := list(compress(patients, origin.seen(patients=map(normalise_id, patients)))):
        raise BraffastError(
            f"The model was trained on these patients: {some(dict.fromkeys(seen))}. Leave them "
            "out; if they are other people with the same ids, add a prefix."
        )
    contents = (fingerprint(slide)[0] for slide in cohort.slides)
    same = origin.seen(contents=contents)
    if cohort.signatures is not None:  # the same slide in another format
        same |= origin.recognises(cohort.signatures)
    if seen := list(compress(cohort.names, same)):
        raise BraffastError(f"The model was trained on these slides: {some(seen)}. Leave them out.")


def matching_heads(cohort: Cohort, model: Model) -> list[tuple[int, Target, NDArray]]:
    """Give each of the cohort's targets its head, and its classes and truths in that order."""
    matches = []
    for target, truths in zip(cohort.targets, cohort.truths, strict=True):
        alike = [each.name for each in model.targets if each.kind == target.kind]
        only_one = len(alike) == [each.kind for each in cohort.targets].count(target.kind) == 1
        # Another lab may name its column otherwise. The report then says so at the top.
        name = match_column(target.name, alike) or (alike[0] if only_one else None)
        if name is None:
            options = some(f"{OPTIONS[each.kind]} {each.name}" for each in model.targets)
            raise BraffastError(
                f"The model does not predict {OPTIONS[target.kind]} {target.name}, but {options}. "
                "Give the cohort's columns those names and options."
            )
        head = [each.name for each in model.targets].index(name)
        classes = model.targets[head].classes
        ours, theirs = ([*map(value_key, each)] for each in (target.classes, classes))
        if target.kind == "binary" and (ours[0] == theirs[1] or ours[1] == theirs[0]):
            raise BraffastError(
                f"The model's positive class is {classes[1]!r}, but the cohort's is "
                f"{target.classes[1]!r}. Give --positive as it was in training."
            )
        if target.kind == "classes":
            if strangers := list(compress(target.classes, [key not in theirs for key in ours])):
                raise BraffastError(
                    f"The model knows no class {some(map(repr, strangers))} of {name!r}, only "
                    f"{some(classes)}. Spell them alike, or give --classes {target.name}=A,B,C."
                )
            places = np.array([*map(theirs.index, ours), np.nan])
            target = replace(target, classes=classes)
            truths = places[np.nan_to_num(truths, nan=-1).astype(int)]
        matches.append((head, target, truths))
    return matches
