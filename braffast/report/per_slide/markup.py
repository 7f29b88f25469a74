"""Building an offline page, in which users' text stays text."""

import html
from collections.abc import Iterable, Iterator
from importlib.resources import files

from braffast.batch.results import encoded


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, *parts: object, **attributes: str) -> Markup:
    """An element, such as ``p.small``. Parts that are not `Markup` are escaped.

    >>> tag("p.small", "a < b", tag("br"))
    '<p class="small">a &lt; b<br></p>'
    """
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    start = "".join([name, *(f' {key}="{html.escape(text)}"' for key, text in attributes.items())])
    inner = "".join(part if isinstance(part, Markup) else html.escape(str(part)) for part in parts)
    return Markup(f"<{start}>" if name in ("img", "br", "meta") else f"<{start}>{inner}</{name}>")


def definitions(facts: Iterable[tuple[str, str]], kind: str = "facts") -> Markup:
    return tag(
        f"dl.{kind}", *(tag("div", tag("dt", name), tag("dd", text)) for name, text in facts)
    )


def document(title: str, body: Iterable[Markup], mark: str) -> Iterator[bytes]:
    """The page's bytes, a part of the body at a time. It can neither run nor fetch anything."""
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    head = (
        tag("meta", charset="utf-8"),
        Markup(f'<meta name="braffast" content="{mark}">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", title),
        tag("style", Markup(files(__package__).joinpath("page.css").read_text("utf-8"))),
    )
    yield encoded(f'<!doctype html>\n<html lang="en">{tag("head", *head)}<body>')
    yield from map(encoded, body)
    yield b"</body></html>\n"
