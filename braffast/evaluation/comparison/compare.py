"""Paired comparison of results on the patients that they share."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from braffast import stats
from braffast.cohort.cells import as_texts, value_key
from braffast.cohort.cohort import as_path
from braffast.cohort.table import Table, match_column
from braffast.cohort.targets import OPTIONS, TargetColumns, TargetOptions
from braffast.errors import BraffastError
from braffast.evaluation.cases import known, measure_or_none, median_where
from braffast.evaluation.comparison.score_files import (
    ScoreFile,
    class_codes,
    open_scores,
)
from braffast.evaluation.evaluate import Results
from braffast.evaluation.metrics import versions
from braffast.evaluation.performance import Result, adjust, difference, summarised
from braffast.files import PathLike
from braffast.model.head import class_leads, patient_means
from braffast.model.target import Target
from braffast.phrases import some

# Past this, overlaid curves cannot be told apart.
MOST_RESULTS = 8
Key = tuple[str, str]  # a patient, and a slide where slides are counted


@dataclass(frozen=True)
class SharedCases:
    """A target's cases that every result scored, with each result's scores."""

    target: Target
    patients: NDArray[np.str_]
    truths: NDArray[np.float64]
    scores: dict[str, NDArray[np.float64]]


@dataclass(frozen=True, repr=False, eq=False)
class PairedResults:
    """The numbers of a comparison, and the cases behind them."""

    metrics: Result
    cases: list[SharedCases]


def compare(
    results: Sequence[PathLike | Results],
    *,
    names: Sequence[str] = (),
    truth: PathLike | None = None,
    score_column: str | Sequence[str] = (),
    patient_column: str | Sequence[str] = (),
    **targets: Any,
) -> PairedResults:
    """Measure each result on the shared patients, and test each pair; see `braffast.compare`."""
    if not isinstance(results, list | tuple) or not 2 <= len(results) <= MOST_RESULTS:
        raise BraffastError(f"A comparison takes a list of 2 to {MOST_RESULTS} results.")
    if unknown := targets.keys() - TargetOptions.__dataclass_fields__.keys():
        raise BraffastError(f"No option {some(map(repr, unknown))}; see help(braffast.compare).")
    ids, chosen = as_texts(patient_column), as_texts(score_column)
    files = [_open(result, number, ids) for number, result in enumerate(results, 1)]
    named = dict(zip(_names(files, as_texts(names)), files, strict=True))
    table = None if truth is None else open_scores(as_path(truth, "truth"), ids)
    if absent := [c for c in chosen if not any(file.first_of([c]) for file in files)]:
        raise BraffastError(f"--score-column: no result has a column {some(map(repr, absent))}.")
    references = _references(files, table, TargetOptions(**targets))
    compared = [_compare(named, chosen, *each, checked=table is None) for each in references]
    for name, file in named.items():
        used = [str(e["columns"]) for r, _ in compared for e in r["results"] if e["name"] == name]
        if len(set(used)) < len(used) and not file.metrics:
            raise BraffastError(
                f"{file.table.path} does not have scores for each of "
                f"{some(cases.target.name for _, cases in compared)}. Name its target with "
                "--label, --classes, --number or --outcome."
            )
    adjust([pair for result, _ in compared for pair in result["pairs"]])
    metrics = {
        "results": list(named),
        "targets": [result for result, _ in compared],
        "synthetic": any(file.metrics.get("synthetic", False) for file in files),
        "versions": versions(),
    }
    return PairedResults(metrics, [cases for _, cases in compared])


def _open(result: PathLike | Results, number: int, ids: list[str]) -> ScoreFile:
    if not isinstance(result, Results):
        return open_scores(as_path(result, "results"), ids)
    header, *rows = ([str(cell) for cell in row] for row in result.prediction_rows())
    cells = {place: dict(zip(header, row, strict=True)) for place, row in enumerate(rows, 2)}
    return ScoreFile(Table(Path(f"result {number}"), header, cells), result.metrics)


def _names(files: Sequence[ScoreFile], given: list[str]) -> list[str]:
    """Give the names asked for, or else the shortest ends of the paths that differ."""
    if given:
        if len(set(given)) != len(given) or len(given) != len(files):
            raise BraffastError(f"--name: give {len(files)} different names, one for each result.")
        return given
    paths = [Path(os.path.abspath(file.table.path)) for file in files]  # noqa: PTH100 (keeps links)
    paths = [path if path.is_dir() else path.with_suffix("") for path in paths]
    for depth in (1, 2, 3):
        if len(set(names := ["/".join(path.parts[-depth:]) for path in paths])) == len(files):
            return names
    return [f"{number}. {path.name}" for number, path in enumerate(paths, 1)]


def _references(
    files: Sequence[ScoreFile], table: ScoreFile | None, options: TargetOptions
) -> list[tuple[Target, ScoreFile, NDArray]]:
    """Give each target, with the table that holds its truths and those truths."""
    evaluated = [file for file in files if file.targets]
    requests = options.requests()
    if not any((options.label, options.classes, options.number, options.outcome)):
        if evaluated:
            shared = [t for t in evaluated[0].targets if all(_own(f, t) for f in evaluated)]
            if not shared:
                held = "; ".join(some(t.name for t in file.targets) for file in evaluated)
                raise BraffastError(f"The results share no target: they have {held}.")
            for file in (file for file in files if not file.targets):
                shared = list(filter(file.mentions, shared)) or shared
            if not table:
                return [_own_reference(evaluated[0], target) for target in shared]
            if any(target.kind == "outcome" for target in shared):
                raise BraffastError("--truth: name its columns with --outcome TIME,EVENT.")
            requests = [TargetColumns(t.kind, (t.name,), OPTIONS[t.kind]) for t in shared]
        else:
            usual = (file.truth_column("label") for file in ([table] if table else files))
            requests = [replace(requests[0], columns=(next(filter(None, usual), "truth"),))]
    sided = options.with_sides(requests, rows=[])
    return [_reference(request, [table] if table else files) for request in sided]


def _own(file: ScoreFile, target: Target) -> Target | None:
    """Give the target of an evaluation that is this one: by its name, or as the only one."""
    alike = {each.name: each for each in file.targets if each.kind == target.kind}
    name = match_column(target.name, alike)
    return alike[name] if name else file.targets[0] if alike and len(file.targets) == 1 else None


def _own_reference(file: ScoreFile, target: Target) -> tuple[Target, ScoreFile, NDArray]:
    file = file.of_target(target)
    return target, file, file.own_truths(target)


def _reference(
    request: TargetColumns, files: Sequence[ScoreFile]
) -> tuple[Target, ScoreFile, NDArray]:
    for file in files:
        for target in file.targets:
            if match_column(request.columns[0], [target.name]):
                return _own_reference(file, target)
    for file in files:
        source = request.resolved(file.table.columns)
        if len(columns := file.table.filled(source.columns)) == len(source.columns):
            target, truths = file.read_truths(replace(source, columns=tuple(columns)))
            return target, file, truths
    raise BraffastError(
        f"No column {','.join(request.columns)!r} of true values is in "
        f"{some(file.table.path for file in files)}. Name theirs with --label, --classes, --number "
        "or --outcome, and give --truth TABLE if it is in another table."
    )


def _compare(
    files: dict[str, ScoreFile],
    chosen: list[str],
    target: Target,
    source: ScoreFile,
    truths: NDArray,
    *,
    checked: bool,
) -> tuple[Result, SharedCases]:
    files = {name: file.of_target(_own(file, target) or target) for name, file in files.items()}
    owners = defaultdict(set)
    for patients, slides in (file.ids() for file in (*files.values(), source)):
        for slide, patient in zip(slides or (), patients or (), strict=False):
            owners[slide].add(patient)

    def keys_of(file: ScoreFile, by_slide: bool) -> list[Key]:
        patients, slides = file.ids()
        if by_slide and not slides:
            raise BraffastError(
                f"{file.table.path}: no column of slides, which is needed because some patient has "
                f"several values of {target.name!r} in {source.table.path}."
            )
        if not patients and (unclear := [s for s in slides or () if len(owners.get(s, ())) > 1]):
            raise BraffastError(
                f"{file.table.path}: several patients have a slide named {some(unclear, 3)}. "
                "Add a column of patients."
            )
        whose = patients or [min(owners.get(slide, [slide])) for slide in slides or ()]
        return list(zip(whose, slides if slides and by_slide else [""] * len(whose), strict=True))

    for by_slide in (False, True):
        rows = zip(keys_of(source, by_slide), truths, known(truths), strict=True)
        pairs = [(key, value) for key, value, has_one in rows if has_one and key[0]]
        truth_of = dict(pairs)
        if not (twice := [key for key, value in pairs if (truth_of[key] != value).any()]):
            break
    else:
        raise BraffastError(f"{source.table.path}: the rows of {twice[0][0]!r} differ in truth.")

    columns, scores = {}, {}
    for name, file in files.items():
        keys = keys_of(file, by_slide)
        expected = np.array([truth_of.get(key, truths[0] * np.nan) for key in keys])
        columns[name] = _score_columns(
            file, chosen, target, expected, keys, source, checked=checked
        )
        distinct = {key: index for index, key in enumerate(dict.fromkeys(keys))}
        case = np.array([distinct[key] for key in keys])
        means = patient_means(file.numbers(columns[name]), file.flagged, case)
        means = class_leads(means) if file.metrics else means
        scores[name] = {key: means[index] for key, index in distinct.items()}
    shared = sorted(key for key in truth_of if all(key in each for each in scores.values()))
    if not shared:
        samples = [f"{name} has {some((k[0] for k in each), 3)}" for name, each in scores.items()]
        raise BraffastError(
            f"No patient with a value of {target.name!r} is in every result: {'; '.join(samples)}. "
            "Spell the ids alike, or give --patient-column."
        )
    given = {name: np.array([each[key] for key in shared]) for name, each in scores.items()}
    unscored = {name: np.isnan(each).any(axis=1) for name, each in given.items()}
    cases = SharedCases(
        target,
        np.array([patient for patient, _ in shared]),
        np.array([truth_of[key] for key in shared]),
        {name: median_where(unscored[name], each) for name, each in given.items()},
    )
    found = {
        n: measure_or_none(target, cases.truths, s, cases.patients) for n, s in cases.scores.items()
    }
    if not any(found.values()):
        raise BraffastError(
            f"The {len(shared)} cases in every result do not differ enough in {target.name!r}."
        )
    pooled = {name: file.cross_validated for name, file in files.items()}
    tests = {
        (first, second): difference(found[first], found[second], pooled[first] or pooled[second])
        for first, second in combinations(files, 2)
    }
    return {
        "label": target.name,
        "kind": target.kind,
        "classes": list(target.classes),
        "measure": stats.MEASURES[target.kind],
        "chance": 0 if target.kind == "number" else 0.5,
        "unit": "slide" if by_slide else "patient",
        "count": len(shared),
        "slides_as_patients": not owners and not source.ids()[0],
        "results": [
            {
                "name": name,
                "columns": columns[name],
                "other_target": None if file.mentions(target) else file.predicted,
                "cross_validated": pooled[name],
                "left_out": len(scores[name]) - len(shared),
                "unscored": int(unscored[name].sum()),
                **summarised(found[name], pooled[name]),
            }
            for name, file in files.items()
        ],
        "pairs": [{"first": a, "second": b, **test} for (a, b), test in tests.items() if test],
    }, cases


def _score_columns(
    file: ScoreFile,
    chosen: list[str],
    target: Target,
    expected: NDArray,
    keys: list[Key],
    source: ScoreFile,
    *,
    checked: bool,
) -> list[str]:
    """Find a result's scores, after checking that its own truths, if any, are those `expected`."""
    own, codes, wrong = _own(file, target), dict[int, str](), list[int]()
    if file.targets and not own:
        raise BraffastError(f"{file.table.path}: it has no target like {target.name!r}.")
    truth = file.truth_column(target.name)
    if truth and target.classes:
        codes, wrong = class_codes(file.cells(truth), expected)
    elif truth:
        # Tools round what they copy.
        given, values = file.numbers([truth])[:, 0], expected.reshape(len(keys), -1)[:, 0]
        wrong = np.flatnonzero(np.abs(given - values) > 0.01 * np.nanstd(values)).tolist()
    if wrong and checked:
        raise BraffastError(
            f"{file.table.path} and {source.table.path} disagree on the true {target.name!r} of "
            f"{some(dict.fromkeys(keys[row][0] for row in wrong), 3)}. Compare results for one "
            "target, or give --truth TABLE to settle it."
        )
    if own and own.kind == "binary" and codes.get(0) == value_key(own.classes[1]):
        raise BraffastError(
            f"{file.table.path}: its positive class is {own.classes[1]!r}, which is the negative "
            f"class in {source.table.path}. Evaluate both with the same --positive."
        )
    if own and own.kind != "classes":
        return ["score"]
    return file.score_columns(target, [] if own else chosen, codes, truth)
