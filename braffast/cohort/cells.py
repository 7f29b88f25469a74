"""What the text in a table's cell means: nothing, a number, an event."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

from braffast.errors import BraffastError
from braffast.phrases import some

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\ufeff"))
_MISSING = re.compile(
    r"[-‐–—_.?/*]*|n[./]?a\.?|n[./]?d\.?|nan|null|none|nil|missing|unknown|unk|undefined"
    r"|pending|tbd|failed|invalid|indeterminate|undetermined|inconclusive|untested|unavailable"
    r"|no ?(data|result|value|label|lbl)|#(n/a|nv|[a-z/0]+[!?])|\\n"
    r"|not[- ]?(available|applicable|assessed|determined|done|evaluable|evaluated|known|performed"
    r"|recorded|reported|specified|tested)"
)
_NUMBER = r"[+-]?(\d+|\d*{point}\d+|\d+{point}|[1-9]\d{{0,2}}({group}\d{{3}})+({point}\d+)?)"
_NUMBER_FORMS = {
    point: re.compile(_NUMBER.format(point=f"[{point}]", group=f"[{group} '’]") + r"(e[+-]?\d+)?")
    for point, group in (".,", ",.")
}
_EVENTS = {
    **dict.fromkeys(["1", "yes", "y", "true", "t", "event", "dead", "deceased", "died"], True),
    **dict.fromkeys(["death", "recurred", "recurrence", "relapse", "relapsed"], True),
    **dict.fromkeys(["progressed", "progression", "recurredprogressed", "deadwithtumor"], True),
    **dict.fromkeys(
        ["0", "no", "n", "false", "f", "noevent", "alive", "living", "censored"], False
    ),
    **dict.fromkeys(["diseasefree", "progressionfree", "norecurrence", "norelapse"], False),
}

Values = str | int | Iterable[str | int] | None


def as_texts(values: Values) -> list[str]:
    """Take one value or several, as an option that can be repeated does."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [] if values is None else [str(values)]
    return [str(value) for value in values]


def clean(text: str) -> str:
    """Drop what the eye cannot see: padding, odd spaces, and how an accent is encoded."""
    if not (text.isascii() and text.isprintable()):
        text = re.sub(r"[^\S ]+", " ", unicodedata.normalize("NFC", text.translate(_INVISIBLE)))
    return text.strip()


def normalise_id(text: str) -> str:
    """Give the form in which two spellings of one word are equal."""
    return " ".join(unicodedata.normalize("NFKC", clean(text)).casefold().replace("−", "-").split())


def letters(text: str) -> str:
    """Keep only letters and digits, in lower case, so that ``Patient ID`` is ``patient_id``."""
    return re.sub(r"[\W_]+", "", normalise_id(text))


def value_key(text: str) -> str:
    """Give the form in which two spellings of one category are equal: ``1.0`` is ``1``."""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", normalise_id(text))


def is_missing(text: str) -> bool:
    """Tell whether a cell is one of the usual spellings of "no value". Not for ids."""
    return (
        _MISSING.fullmatch(normalise_id(text).strip("[]<>()' ").replace("_", " ").strip())
        is not None
    )


def _readings(text: str) -> dict[str, float]:
    """Read a number under each decimal mark that fits it."""
    text = normalise_id(text)
    readings = {
        point: float(re.sub(rf"[^\de+\-{point}]", "", text).replace(",", "."))
        for point, form in _NUMBER_FORMS.items()
        if form.fullmatch(text)
    }
    return {point: number for point, number in readings.items() if math.isfinite(number)}


def parse_number(text: str, decimal: str | None = None) -> float | None:
    """Read a finite number written with a decimal point or a decimal comma.

    Parameters
    ----------
    text : str
        Such as ``12.5``, ``12,5``, ``1 234,5`` or ``1e-3``.
    decimal : {".", ","}, optional
        The decimal mark to assume where both fit. Without it ``1.234`` has a decimal point, and
        ``1,234`` is not read.

    Returns
    -------
    float or None
        None for a missing value and for any other text; `is_missing` tells them apart.
    """
    readings = _readings(text)
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    return readings.get(decimal or ("." if "." in text else ""))


def parse_numbers(
    cells: Sequence[str], column: str, places: Sequence[str] = ()
) -> list[float | None]:
    """Read a column of numbers, whose other cells settle what ``1,234`` means.

    Missing values give None. Any other text is an error that names `column` and its `places`.
    """
    readings = [*map(_readings, cells)]
    settled = {next(iter(found)) for found in readings if len(found) == 1}
    decimal = min(settled) if len(settled) == 1 else None
    numbers = [parse_number(cell, decimal) for cell in cells]
    if not settled and any(re.fullmatch(r"\d{3}", clean(cell)) for cell in cells):
        # Beside 950, and with no sure decimal anywhere, 1.234 may well be a thousand and more.
        numbers = [
            n if len({*found.values()}) == 1 else None
            for n, found in zip(numbers, readings, strict=True)
        ]
    if bad := [i for i, n in enumerate(numbers) if n is None and not is_missing(cells[i])]:
        cell = cells[bad[0]]
        fault = (
            "may have a decimal or a thousands mark. Write it like 1234 or like 1.2340"
            if readings[bad[0]]
            else "is no number. Write it like 1234.5, or leave the cell empty"
        )
        where = f" ({some(places[index] for index in bad)})" if places else ""
        raise BraffastError(f"Column {column!r}{where}: {cell[:60]!r} {fault}.")
    return numbers


def categories(cells: Sequence[str]) -> list[str | None]:
    """Give each value in the first of its spellings, and None where it is missing."""
    spellings: dict[str, str] = {}
    first = {
        cell: None if is_missing(cell) else spellings.setdefault(value_key(cell), clean(cell))
        for cell in dict.fromkeys(cells)
    }
    return [first[cell] for cell in cells]


def parse_event(text: str) -> bool | None:
    """Read whether an event happened: 1/0, yes/no, dead/alive, ``1:DECEASED``/``0:LIVING``.

    Returns
    -------
    bool or None
        None for a missing value and for any other text; `is_missing` tells them apart.
    """
    key = value_key(text)
    if coded := re.match(r"([01]) ?: ?[^\W\d]", key):
        return coded[1] == "1"
    return _EVENTS.get(letters(key) if key[:1].isalpha() and not is_missing(key) else key)
