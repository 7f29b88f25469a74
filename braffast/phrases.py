"""Counts, shares and lists in messages."""

from collections.abc import Iterable

_LONGEST_ITEM = 300


def some(items: Iterable[object], limit: int = 8, separator: str = ", ") -> str:
    """List the first few items, and count the rest.

    Examples
    --------
    >>> some("abcde", limit=2)
    'a, b and 3 more'
    """
    texts = [str(item) for item in items]
    if "\n" in separator:  # whole messages, each on a line of its own
        shown, before_rest = texts[:limit], separator
    else:
        shown = [t if len(t) <= _LONGEST_ITEM else f"{t[:_LONGEST_ITEM]}…" for t in texts[:limit]]
        before_rest = " "
    rest = f"{before_rest}and {len(texts) - limit} more" if len(texts) > limit else ""
    return separator.join(shown) + rest


def percent(share: float | None) -> str:
    """Never round to 0% or 100% what is not.

    Examples
    --------
    >>> [percent(share) for share in (0, 0.003, 0.5, 0.997, 1)]
    ['0%', 'under 1%', '50%', 'over 99%', '100%']
    """
    if share is None:
        return "–"
    text = f"{share:.0%}"
    return {"0%": "under 1%", "100%": "over 99%"}.get(text, text) if 0 < share < 1 else text


def counted(count: int, noun: str) -> str:
    """Give ``1 slide`` or ``2 slides``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
