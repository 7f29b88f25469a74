"""Choosing the shapes that outline the tumour, by their classes."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

from braffast.errors import BraffastError
from braffast.slides.outlines.shapes import Shape

_TUMOUR = (
    r"(?:tumou?r|tumeur|[ck]ar[cz]inom|cancer|malign|neoplas|metasta|sarcom|melanom|lymphom|gliom"
    r"|blastom|mesotheliom|\b(?:tum|pdac|hcc|rcc|scc|crc|idc|ilc|nsclc|luad|lusc)\b)"
)
TUMOUR = re.compile(_TUMOUR)
# "Non-tumor", "peritumoral" and "tumor-free", but not "non-mucinous carcinoma".
DENIED = re.compile(
    r"\b(?:non?|not|not a|kein|without|outside|near|around|peri|para|pre|extra|juxta"
    rf"|(?:negative|neg) for|(?:no|free) (?:\w+ )?of|no \w+) ?(?:adeno)?{_TUMOUR}"
    rf"|{_TUMOUR}\w* ?(?:free|frei|neg|negative|absent)\b"
)
OTHER_TISSUE = re.compile(
    r"stroma\b|stromal (?!tumo)|benign|normal|healthy|adjacent|(?<!non )(?<!non)ne[ck]ro|bed\b"
    r"|margin(?!al)|lymphocyt|\btils?\b|immune|fibroblast|macrophage|vessel|environment"
    r"|exclu|ignore|artefact|artifact"
)
# What follows these only qualifies what came first: "tumor with necrosis".
QUALIFIER = re.compile(r" (?:with|without|w o|and|incl|including|excl|excluding|no) .*")
EXCLUSIONS = ("exclusion", "exclusions", "exclude", "excluded")
LONGEST_NAME = 200


def names_tumour(name: str) -> bool:
    """Whether a class is the tumour itself, rather than something near it or its absence."""
    parts = [_words(part) for part in name[:LONGEST_NAME].split(":")]
    heads = [QUALIFIER.sub("", part) for part in parts]
    return (
        any(map(TUMOUR.search, heads))
        and not any(map(DENIED.search, heads))
        and not any(map(OTHER_TISSUE.search, heads))
    )


def choose_shapes(
    shapes: list[Shape], classes: Sequence[str] | None
) -> tuple[list[Shape], list[Shape]]:
    """Give the shapes to use, and those that are cut out of them all."""
    drawn = [shape for shape in shapes if not shape.negative]
    if not drawn:
        raise BraffastError(
            "the outline is empty: it has no closed shape. Points, lines, rulers and negative "
            "regions are not regions. Draw around the tumour and save again."
        )
    chosen = _asked_for(drawn, classes) if classes else _tumour(drawn)
    used, drawn_layers = {id(shape) for shape in chosen}, {shape.layer for shape in drawn}
    cut = [
        shape
        for shape in shapes
        if (_is_exclusion(shape) and id(shape) not in used)
        # A layer of nothing but negative regions can only be meant for the other layers.
        or (shape.negative and shape.layer not in drawn_layers)
    ]
    used_layers = {shape.layer for shape in chosen}
    return chosen + [s for s in shapes if s.negative and s.layer in used_layers], cut


def listing(names: Iterable[str]) -> str:
    """Names for a message, however many and however long."""
    found = sorted(set(names) - {""})
    more = f" and {len(found) - 30} more" if len(found) > 30 else ""
    return ", ".join(repr(name[:60]) for name in found[:30]) + more


def _asked_for(shapes: list[Shape], classes: Sequence[str]) -> list[Shape]:
    wanted = set(map(_key, classes))

    @cache
    def is_wanted(name: str) -> bool:
        return any(_key(part) in wanted for part in (name, *name[:LONGEST_NAME].split(":")))

    chosen = [s for s in shapes if any(map(is_wanted, filter(None, (s.label, *s.titles))))]
    if not chosen:
        raise BraffastError(f"no closed shape has the class {listing(classes)}. {_offer(shapes)}")
    return chosen


def _tumour(shapes: list[Shape]) -> list[Shape]:
    candidates = [shape for shape in shapes if not _is_exclusion(shape)]
    names = [(shape.label,) if shape.label else shape.titles for shape in candidates]
    distinct = set().union(*names)
    # Even "non-tumor" shows that the titles are meant as classes.
    if any(s.label for s in candidates) or any(TUMOUR.search(_words(n)) for n in distinct):
        tumour = set(filter(names_tumour, distinct))
        candidates = [s for s, own in zip(candidates, names, strict=True) if tumour & set(own)]
    if not candidates:
        raise BraffastError(f"no class of closed shapes names tumour. {_offer(shapes)}")
    if all(shape.cell for shape in candidates):
        raise BraffastError(
            "the file holds detected cells, not a tumour outline. Export the annotations instead."
        )
    return candidates


def _offer(shapes: list[Shape]) -> str:
    found = listing(shape.label for shape in shapes) or listing(
        title for shape in shapes for title in shape.titles
    )
    if not found:
        return "The file has no classes: classify its shapes, or leave out --outline-class."
    return f"The file has {found}. Choose with --outline-class (classes= in Python)."


def _is_exclusion(shape: Shape) -> bool:
    return _key(shape.label.rpartition(":")[2]) in EXCLUSIONS


def _key(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name[:LONGEST_NAME]).casefold()
    return " ".join(folded.split()).replace("tumour", "tumor")


def _words(name: str) -> str:
    """Lower-case words without accents, from snake_case and CamelCase too."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:LONGEST_NAME])
    spaced = re.sub(r"[+&]", " and ", unicodedata.normalize("NFKD", spaced).casefold())
    return " ".join(re.findall(r"[a-z]+", re.sub(r"[\u0300-\u036f]", "", spaced)))
