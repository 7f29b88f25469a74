"""Which values of a label column are positive, negative, or neither."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from braffast.cohort.cells import is_missing, letters, value_key
from braffast.cohort.findings import some
from braffast.errors import BraffastError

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
_THE_REST = ("other", "others", "rest")

Values = str | int | Iterable[str | int] | None


@dataclass(frozen=True)
class Classes:
    """The names of the two classes, and the side (1 or 0) of each value, by its `value_key`."""

    positive: str
    negative: str
    sides: dict[str, int]

    def side(self, cell: str) -> int | None:
        """Give 1, 0, or None for a value that is missing or on neither side."""
        return self.sides.get(value_key(cell))


def as_texts(values: Values) -> list[str]:
    """Take one value or several, as an option that can be repeated does."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [] if values is None else [str(values)]
    return [str(value) for value in values]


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
