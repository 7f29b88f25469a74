"""What is to be predicted: from the options that name columns to each slide's true values."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from braffast.cohort.cells import (
    Values,
    as_texts,
    categories,
    is_missing,
    letters,
    normalise_id,
    parse_event,
    parse_numbers,
    value_key,
)
from braffast.cohort.rows import SlideRow
from braffast.errors import BraffastError
from braffast.model.target import Kind, Target
from braffast.phrases import counted, some

# More values than this are ids, free text or measurements, and no cohort could teach them.
MAX_CLASSES = 32
OPTIONS: dict[Kind, str] = {
    "binary": "--label",
    "classes": "--classes",
    "number": "--number",
    "outcome": "--outcome",
}

Columns = str | Iterable[str] | None
Outcomes = str | Iterable[str | Sequence[str]] | None
Sides = Values | Mapping[str, Values]
# Positive spellings, then negative ones. A column must keep to one pair: M and F are in two.
_PAIRS = [
    (positive.split(), negative.split())
    for positive, negative in (
        ("1", "0"),
        ("yes y", "no n"),
        ("true t", "false f"),
        ("positive pos + +ve", "negative neg - -ve"),
        ("present", "absent"),
        ("detected", "notdetected undetected"),
        (
            "mutant mutated mutation mut mt m",
            "wildtype wild wt nonmutant nonmutated notmutated unmutated nomutation",
        ),
        ("msi msih msihigh msimut instable unstable", "mss stable nonmsi nonmsih"),
        ("dmmr mmrd deficient", "pmmr mmrp proficient"),
        ("malignant", "benign"),
        ("tumor tumour cancer", "normal"),
    )
]
_GENE_AND_STATUS = re.compile(r"([a-z][a-z\d]+?)(?:[-_ ]([a-z][-a-z_ ]+)| ?([-+]))")
# Columns in which 1 or yes says that nothing happened.
_NO_EVENT = re.compile(r"alive|living|survived|survivor|free$")
_THE_REST = ("other", "others", "rest")


@dataclass(frozen=True)
class TargetColumns:
    """Where a target's values are, and what the user said of them."""

    kind: Kind
    # One, or an outcome's time and event. Until `resolved`, the last may end in =VALUES.
    columns: tuple[str, ...]
    option: str
    # The classes to keep, or the values that mark an event.
    values: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    # What results call it, if not by its first column.
    name: str = ""

    def resolved(self, columns: Collection[str]) -> "TargetColumns":
        """Part the last column's name from its values: a name may itself hold a '='."""
        if self.kind not in ("classes", "outcome"):
            return self
        *first, last = self.columns
        name, values = _split(last, columns) or last.partition("=")[::2]
        whole = self.kind == "outcome" and values
        listed = [values] if whole else filter(None, map(str.strip, values.split(",")))
        return replace(self, columns=(*first, name.strip()), values=tuple(listed))


@dataclass(frozen=True, kw_only=True)
class TargetOptions:
    """The columns to predict; `read_cohort` describes each field."""

    label: Columns = None
    positive: Sides = None
    negative: Sides = None
    classes: Columns = None
    number: Columns = None
    outcome: Outcomes = None

    def requests(self) -> list[TargetColumns]:
        """List the targets: labels, classes, numbers, then outcomes."""
        named: dict[Kind, Columns] = {
            "binary": self.label,
            "classes": self.classes,
            "number": self.number,
        }
        found = [
            TargetColumns(kind, (name,), OPTIONS[kind])
            for kind, names in named.items()
            for name in as_texts(names)
        ]
        found += [outcome_columns(pair) for pair in _pairs(self.outcome)]
        return found or [TargetColumns("binary", ("label",), "--label")]

    def with_sides(
        self, targets: Iterable[TargetColumns], rows: Sequence[SlideRow]
    ) -> list[TargetColumns]:
        """Drop targets that are named twice, and hand each label its --positive and --negative."""
        distinct = list(dict.fromkeys(targets))
        names = [target.name or target.columns[0] for target in distinct]
        if twice := [name for name in names if names.count(name) > 1]:
            raise BraffastError(
                f"column {twice[0]!r} is given as two targets, and results are named by their "
                "column. Copy it to a column of another name."
            )
        labels = {t.name or t.columns[0]: t.columns[0] for t in distinct if t.kind == "binary"}
        positive = _sides(self.positive, "--positive", labels, rows)
        negative = _sides(self.negative, "--negative", labels, rows)
        return [
            replace(target, positive=tuple(positive[name]), negative=tuple(negative[name]))
            for target, name in zip(distinct, names, strict=True)
        ]


def _pairs(outcome: Outcomes) -> list[Any]:
    """Take ``"os,dead"``, ``("os", "dead")``, or a list of either."""
    given = [outcome] if isinstance(outcome, str) else list(outcome or ())
    one_pair = len(given) == 2 and all(isinstance(name, str) and "," not in name for name in given)
    return [given] if one_pair else given


def outcome_columns(pair: str | Sequence[str], option: str = "--outcome") -> TargetColumns:
    """Read ``TIME,EVENT`` or ``TIME,EVENT=VALUE``."""
    names = as_texts(pair)
    if isinstance(pair, str):
        names = pair.split(",", pair.partition("=")[0].count(","))
    if len(names) != 2 or not all(name.strip() for name in names):
        raise BraffastError(
            f"{option} takes two columns, TIME,EVENT, and got {pair!r}. "
            "Write it like os_months,os_event."
        )
    return TargetColumns("outcome", tuple(name.strip() for name in names), option)


def _split(text: str, columns: Collection[str]) -> tuple[str, str] | None:
    """Read ``COLUMN`` or ``COLUMN=VALUE``, if `text` starts with one of `columns`."""
    ends = [len(text), *reversed([mark.start() for mark in re.finditer("=", text)])]
    for key, places in ((normalise_id, ends), (letters, ends[1:])):
        known = {key(column): column for column in columns}
        for end in places:
            if key(text[:end]) in known:
                return known[key(text[:end])], text[end + 1 :]
    return None


def _sides(
    given: Sides, option: str, labels: dict[str, str], rows: Sequence[SlideRow]
) -> dict[str, list[str]]:
    """Share out the values of one side: each to the label that it names, or to all that hold it."""
    texts = as_texts(given)
    if isinstance(given, Mapping):
        texts = [f"{name}={value}" for name, values in given.items() for value in as_texts(values)]
    sides = defaultdict(list)
    for text in texts:
        name, value = _split(text, labels) or ("", "")
        takers = [name]
        if not value:
            value, takers = text, list(labels)
            if len(labels) > 1:
                held = {name: {row.cells[labels[name]] for row in rows} for name in labels}
                takers = [name for name in labels if value_key(text) in map(value_key, held[name])]
        if not takers:
            choice = f"one of {some(map(repr, labels))}" if labels else "a column given as --label"
            raise BraffastError(
                f"{option} {text!r} fits no label. Write {option} COLUMN=VALUE, with {choice}."
            )
        for name in takers:
            sides[name].append(value)
    return sides


@dataclass
class TargetValues:
    """A target, and its true value for each slide: NaN where there is none."""

    target: Target
    truths: NDArray[np.float64]
    # Why each slide has no value, or "".
    reasons: list[str]
    # For an outcome, what counts as an event.
    event: str = ""

    @property
    def known(self) -> NDArray[np.bool_]:
        """Which slides have a value."""
        return ~np.isnan(self.truths if self.truths.ndim == 1 else self.truths[:, 0])

    def subset(self, indices: Sequence[int]) -> "TargetValues":
        """Keep the slides at `indices`."""
        reasons = [self.reasons[index] for index in indices]
        return replace(self, truths=self.truths[np.array(indices, np.intp)], reasons=reasons)

    def plain(self, index: int) -> Any:
        """Give one slide's value as JSON would hold it."""
        value = self.truths[index].tolist()
        if self.reasons[index]:
            return None
        if self.target.kind == "outcome":
            return {"time": value[0], "event": int(value[1])}
        if self.target.kind == "classes":
            return self.target.classes[int(value)]
        return int(value) if self.target.kind == "binary" else value

    def summary(self, patients: Sequence[str | None]) -> list[str]:
        """Say which class is positive, and how many slides each class or value has."""

        def size(chosen: NDArray[np.bool_]) -> str:
            ids = {patients[index] for index in np.flatnonzero(chosen).tolist()} - {None}
            return counted(chosen.sum(), "slide") + f" of {counted(len(ids), 'patient')}" * bool(
                ids
            )

        name, classes, known = self.target.name, self.target.classes, self.known
        if classes:
            titles = dict.fromkeys(range(len(classes)), "Class")
            if self.target.kind == "binary":
                titles = {1: "Positive class", 0: "Negative class"}
            lines = [
                f"{title}: {name} = {classes[index]} ({size(self.truths == index)})"
                for index, title in titles.items()
            ]
        else:
            values = self.truths[known] if self.truths.ndim == 1 else self.truths[known, 0]
            span = f", {values.min():g} to {values.max():g}" if len(values) else ""
            lines = [f"{self.target.kind.title()}: {name}{span} ({size(known)})"]
            if self.event:
                lines.append(f"Event: {self.event} ({size(self.truths[:, 1] == 1)})")
        if not known.all():
            reasons = some(dict.fromkeys(filter(None, self.reasons)), 3, "; ")
            lines.append(f"Used for the other targets, without {name}: {size(~known)}: {reasons}")
        return lines

    def nothing_to_learn(self) -> str | None:
        """Say why the values cannot teach a model, if they do not vary."""
        name, values = self.target.name, self.truths[self.known]
        if not len(values):
            return f"no slide that is used has a value of {name!r}."
        if self.target.kind == "outcome":
            return None if values[:, 1].any() else f"outcome {name!r} has no event."
        if values.min() < values.max():
            return None
        if self.target.kind == "number":
            return f"{name!r} is {values[0]:g} for every slide ({len(values)})."
        only = self.target.classes[int(values[0])]
        return f"only one class: {name!r} is {only!r} for every slide ({len(values)})."


def read_target(
    source: TargetColumns, rows: Sequence[SlideRow], unused: Iterable[str] = ()
) -> TargetValues:
    """Read a target's cells. `unused` holds its values in rows that were left out."""
    name = source.name or source.columns[0]
    cells = [row.cells[source.columns[0]] for row in rows]
    classes: tuple[str, ...] = ()
    values: Sequence[Any]
    event, stray = "", "label {!r} is on neither side"
    if source.kind == "binary":
        sides = settle_classes(cells, name, source.positive, source.negative, unused)
        classes, values = (sides.negative, sides.positive), [*map(sides.side, cells)]
    elif source.kind == "classes":
        classes = _class_names(cells, name, source.values, unused)
        indices = {value_key(text): index for index, text in enumerate(classes)}
        values = [indices.get(value_key(cell)) for cell in cells]
        stray = "{!r} is none of the classes"
    else:
        values = parse_numbers(cells, name, [row.place for row in rows])
    if source.kind == "outcome":
        values, event = _follow_up(source, values, rows)
        stray = "a time below 0, or no event status"
    reasons = [""] * len(rows)
    for index in (index for index, value in enumerate(values) if value is None):
        cell, absent = cells[index], "no label" if classes else "no value"
        missing = f"{absent} ({cell!r})" if cell else absent
        reasons[index] = missing if is_missing(cell) else stray.format(cell)
    blank = (np.nan, np.nan) if source.kind == "outcome" else np.nan
    truths = np.array([blank if value is None else value for value in values], np.float64)
    return TargetValues(Target(name, source.kind, classes), truths, reasons, event)


def _class_names(
    cells: Sequence[str], column: str, named: Sequence[str], unused: Iterable[str]
) -> tuple[str, ...]:
    """Give the classes that were named, or else every value, with 2 before 10."""
    found = [text for text in dict.fromkeys(categories(cells)) if text is not None]
    holds = f"It holds {some(map(repr, found), 20) or 'no values'}"
    if named:
        present = {value_key(cell) for cell in {*cells, *unused}}
        if absent := [text for text in named if value_key(text) not in present]:
            raise BraffastError(
                f"column {column!r} has no value {some(map(repr, absent))}. {holds}. "
                "Check --classes."
            )
        return tuple({value_key(text): text for text in named}.values())
    if not 0 < len(found) <= MAX_CLASSES:
        raise BraffastError(
            f"column {column!r} has {counted(len(found), 'value')}, and --classes takes 2 to "
            f"{MAX_CLASSES}. {holds}. Name some as --classes COLUMN=A,B,C, or give --number."
        )
    found = [key if (key := value_key(text)).isdecimal() else text for text in found]
    padded = {text: re.sub(r"\d+", lambda n: n[0].zfill(20), value_key(text)) for text in found}
    return tuple(sorted(found, key=padded.__getitem__))


def _follow_up(
    source: TargetColumns, times: Sequence[float | None], rows: Sequence[SlideRow]
) -> tuple[list[tuple[float, bool] | None], str]:
    """Pair each time with whether it ended in an event, and say what marks one."""
    time, event = source.columns
    texts = categories([row.cells[event] for row in rows])
    found = sorted({text for text in texts if text is not None})
    holds = f"column {event!r} holds {some(map(repr, found)) or 'no values'}"
    advice = f"Name the value that marks an event: {source.option} {time},{event}=VALUE."
    meaning = {text: parse_event(text) for text in found}
    bare = all(re.fullmatch(r"[01ynft]|yes|no|true|false", value_key(text)) for text in found)
    if source.values:
        meaning = {text: value_key(text) == value_key(source.values[0]) for text in found}
        if not any(meaning.values()):
            raise BraffastError(f"{holds}, and never {source.values[0]!r}. {advice}")
    elif "cens" in event.lower() or (bare and _NO_EVENT.search(letters(event))):
        raise BraffastError(f"{holds}, and its name suggests that 1 may mean censored. {advice}")
    elif None in meaning.values():
        raise BraffastError(f"{holds}, not just 1 for an event and 0 for none. {advice}")
    pairs = [
        None if t is None or t < 0 or text is None else (t, bool(meaning[text]))
        for t, text in zip(times, texts, strict=True)
    ]
    first: dict[str, tuple[float, bool]] = {}
    for row, pair in zip(rows, pairs, strict=True):
        if row.patient and pair and (other := first.setdefault(row.patient, pair)) != pair:
            raise BraffastError(
                f"{row.place}: the slides of patient {row.patient} disagree in the column "
                f"{time if other[0] != pair[0] else event!r}. A patient has one follow-up: make "
                "their rows agree."
            )
    return pairs, f"{event} = {' or '.join(text for text in found if meaning[text]) or 'none'}"


@dataclass(frozen=True)
class Classes:
    """The names of the two classes, and the side (1 or 0) of each value, by its `value_key`."""

    positive: str
    negative: str
    sides: dict[str, int]

    def side(self, cell: str) -> int | None:
        """Give 1, 0, or None for a value that is missing or on neither side."""
        return self.sides.get(value_key(cell))


def settle_classes(
    cells: Sequence[str],
    column: str,
    positive: Values,
    negative: Values,
    unused: Iterable[str] = (),
) -> Classes:
    """Decide the sides from what the user named, or else from convention.

    `unused` holds the labels of rows that were left out: naming one of them is no slip.
    """
    named = {1: as_texts(positive), 0: as_texts(negative)}
    sides = {value_key(value): side for side, values in named.items() for value in values}
    if both := [value for value in named[1] if sides[value_key(value)] == 0]:
        raise BraffastError(f"{both[0]!r} is given as both --positive and --negative. Choose one.")
    spellings, counts = _values(cells, sides)
    found = some((f"{spellings[key]!r} ({count})" for key, count in counts.most_common()), 20)
    if not counts:
        raise BraffastError(f"column {column!r} has no labels. Fill it in, or choose with --label.")

    # Convention also joins spellings, so --positive mutant takes MUT, and --positive 0 turns 0/1.
    usual = _conventional({*counts, *sides})
    turned = {usual[key] ^ side for key, side in sides.items()} if usual else set()
    if usual and len(turned) <= 1 and (len(counts) <= 2 or not all(named.values())):
        sides = {key: side ^ max(turned, default=0) for key, side in usual.items()}
    else:
        present = {*counts, *map(value_key, unused)}
        lone = len(counts) == 1 and set(counts) <= set(sides)
        absent = [v for v in (*named[1], *named[0]) if value_key(v) not in present]
        if absent and not lone:
            raise BraffastError(
                f"column {column!r} has no value {some(map(repr, absent))}. It holds {found}. "
                "Check --positive and --negative."
            )
        others = [key for key in counts if key not in sides]
        if not sides or (len(others) > 1 and not all(named.values())):
            fix = (
                "Name the positive one with --positive VALUE."
                if len(counts) <= 2
                else "Name both sides with --positive VALUE and --negative VALUE, each as often "
                "as needed; other values are then skipped."
            )
            raise BraffastError(f"column {column!r} holds {found}. {fix}")
        if not all(named.values()):
            sides |= dict.fromkeys(others, 0 if named[1] else 1)

    def name(side: int, otherwise: str) -> str:
        keys = [key for key, _ in counts.most_common() if sides.get(key) == side]
        if usual:
            keys = keys[:1]
        return " or ".join([spellings[key] for key in sorted(keys)] or named[side]) or otherwise

    return Classes(name(1, "positive"), name(0, "negative"), sides)


def _values(cells: Sequence[str], named: dict[str, int]) -> tuple[dict[str, str], Counter[str]]:
    """Give the commonest spelling and the count of each value that is not missing."""
    tally = Counter(cells)
    # A dash means "no value", except opposite a plus.
    meant = {*named, "-"} if "+" in map(value_key, tally) else set(named)
    spellings: dict[str, str] = {}
    counts = Counter[str]()
    for cell, count in tally.most_common():
        key = value_key(cell)
        if key in meant or not is_missing(cell):
            spellings.setdefault(key, key if re.fullmatch(r"\d+", key) else cell)
            counts[key] += count
    return spellings, counts


def _conventional(keys: set[str]) -> dict[str, int] | None:
    """Give each value its side, if the values have a sense that everyone agrees on."""
    words = {key: _word(key) for key in keys}
    readings = [words]
    # BRAF_mut and BRAF_wt, or BRAF+ and BRAF-; but site_1 and site_0 are names, not answers.
    parts = [_GENE_AND_STATUS.fullmatch(key) for key in keys]
    if all(parts) and len({part[1] for part in parts if part}) == 1:
        readings.append({part[0]: _word(part[2] or part[3]) for part in parts if part})
    if len(keys) == 2:
        # 1:DECEASED and 0:LIVING.
        readings.append({key: key.partition(":")[0] for key in keys})
    for reading in readings:
        for positives, negatives in _PAIRS:
            if all(word in positives or word in negatives for word in reading.values()):
                return {key: int(word in positives) for key, word in reading.items()}
    if len(keys) == 2:
        for one, other in (sorted(keys), sorted(keys, reverse=True)):
            denials = [prefix + words[one] for prefix in ("no", "non", "not")]
            # Against "other", a word such as wild type keeps its own sense.
            if words[other] in (*denials, *_THE_REST) and not _is_negative(words[one]):
                return {one: 1, other: 0}
    return None


def _word(key: str) -> str:
    return key if re.fullmatch(r"[-+](ve)?|[-+\d.,]+", key) else letters(key) + "+" * key.count("+")


def _is_negative(word: str) -> bool:
    return any(word in negatives for _, negatives in _PAIRS)
