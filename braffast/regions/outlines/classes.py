"""Choosing the shapes that outline the tumour, by their classes."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from braffast.errors import BraffastError
from braffast.phrases import some
from braffast.regions.outlines.shapes import Shape

# Stems in English and the languages of western Europe, then in Polish, Czech, Hungarian, Finnish,
# Turkish, Russian, Greek, Chinese, Japanese and Korean. `_words` has taken the accents off.
_TUMOUR = (
    r"(?:tumou?r|tumeur|[ck]ar[csz]i?nom|cancer|malign|neoplas|metasta|sar[ck]om|melanom|lymphom"
    r"|gliom|blastom|mesotheliom|\b(?:tum|pdac|hcc|rcc|scc|crc|idc|ilc|nsclc|luad|lusc)\b"
    r"|krebs|kanker|cancro|nowotw|\bguz\b|\bnador|daganat|kasvain|kanser"
    r"|опухол|\bрак\b|карцином|καρκιν|ογκο|[肿腫][瘤瘍]|癌|がん|[恶惡悪]性|종양|암)"
)
TUMOUR = re.compile(_TUMOUR)
# These deny all that follows, as in "not invasive tumor", but for "no special type".
_DENIES_PHRASE = (
    r"(?:no(?! special)|not(?! otherwise)|without|outside|(?:negative|neg) for|(?:absence|free) of"
    r"|free from|kein(?:e[mnrs]?)?|ohne|geen|zonder|sans|hors|pas de|sin|sem|senza|bez|нет|без)"
)
# These deny one word: "non-tumor", but not "non-mucinous carcinoma".
_DENIES_WORD = r"(?:non?|not|nicht|niet|nao|nie|ne|не|μη|free \w+ of)"
DENIED = re.compile(
    rf"(?:\b(?:{_DENIES_WORD}|{_DENIES_PHRASE}(?: \w+){{0,4}})|[非无無비]) ?(?:adeno)?{_TUMOUR}"
    rf"|\b{_DENIES_PHRASE} (?:\w+ ){{0,3}}\w+{_TUMOUR}"
    rf"|{_TUMOUR}\w* ?(?:free|frei|vrij|neg|negative|absent|yok|なし)\b"
)
# "Tumor: No" or "No: Tumor". QuPath's "Tumor: Negative" is tumour that a stain did not mark.
ANSWERED_NO = re.compile(
    rf"{_TUMOUR}\w*(?: (?:cells?|tissue|area|region|present|status|is))* (?:no|non|none|not|false"
    r"|absent|free|nein|nee|nao|nie|нет|[无無否]|なし"
    r"|not (?:present|seen|found|identified|detected))$"
    rf"|^(?:no|non|not) {_TUMOUR}"
)
# "No. 2" is a number.
NUMBER_SIGN = re.compile(r"(?<![a-z])no[ ._#]*\d", re.IGNORECASE)
_APART = r"(?:(?:away|distant) from|next to|other than|except)"
# Beside the tumour or around it, and so neither it nor a hole in it.
NEAR = re.compile(
    rf"\b(?:near|around|peri|para|pre|extra|juxta) ?(?:adeno)?{_TUMOUR}"
    rf"|{_TUMOUR}\w* ?(?:associated \w|rand\b)"
    rf"|\b{_APART} .*{_TUMOUR}|{_TUMOUR}\w* ?(?:pseudo ?)?capsule$|\buninvolved\b|surrounding"
    r"|adjacent|bed\b|bett\b|margin(?!al)|environment|旁|周|前癌|癌前"
)
OTHER_TISSUE = re.compile(
    r"stroma\b|stromal (?!tumo)|benign|\bbenin|(?<!ab)normaa?l|healthy|gesund|\bsain\b|\bsano\b"
    r"|(?<!non )(?<!non)ne[ck]ro|lymphocyt|\btils?\b|immune|fibroblast|macrophage|vessel"
    r"|inflammation$|fibrosis$|ha?emorrhage$|\b(?:holes?|folds?)$"
    r"|exclu|ignore|artefa[ck]t|artifact|норм|стром|некроз|доброкач|正常|[间間][质質]|[坏壞壊]死|良性"
    r"|정상|기질|괴사"
)
# Not tumour when it stands alone, though "muscle-invasive carcinoma" is.
OTHER_ALONE = re.compile(r"n|fat|adipose|muscle|mucosa|blood|background|glass|blur|ink|pen|lumen")
# What follows these only qualifies what came first: "tumor with necrosis".
QUALIFIER = re.compile(
    r" (?:with|without|w o|and|incl|including|excl|excluding|no|mit|ohne|avec|sans|con|sin"
    rf"|{_APART}) .*"
)
EXCLUSIONS = ("exclusion", "exclusions", "exclude", "excluded", "ignore", "ignored")
# "2", "2a", and what follows a word in "ROI B" or "ROI IV". "T" and "N" alone are words.
NUMBERING = re.compile(r"\d+[a-z]?(?![^\W\d_])|\d+|(?<=\w\w)[ _-](?:[a-h]|[ivx]+)$", re.IGNORECASE)
LONGEST_NAME = 200


def _heads(name: str) -> list[str]:
    """The parts of a name, less their qualifiers. One that is answered "no" is "no tumor"."""
    parts = NUMBER_SIGN.sub(" ", name[:LONGEST_NAME]).split(":")
    heads = [QUALIFIER.sub("", _words(part)) for part in parts]
    return ["no tumor"] if ANSWERED_NO.search(" ".join(heads)) else heads


def names_tumour(name: str) -> bool:
    """Whether a class is the tumour itself, rather than something near it or its absence."""
    heads = _heads(name)
    return any(map(TUMOUR.search, heads)) and not any(
        pattern.search(head) for pattern in (DENIED, NEAR, OTHER_TISSUE) for head in heads
    )


def names_other_tissue(name: str) -> bool:
    """Whether a class says that it is not tumour."""
    heads = _heads(name)
    if any(map(NEAR.search, heads)) and not any(map(OTHER_TISSUE.search, heads)):
        return False
    return not names_tumour(name) and any(
        DENIED.search(head) or OTHER_TISSUE.search(head) or OTHER_ALONE.fullmatch(head)
        for head in heads
    )


def choose_shapes(
    shapes: list[Shape], classes: Sequence[str] = (), excluded: Sequence[str] = ()
) -> tuple[list[Shape], list[Shape], list[Shape]]:
    """Give the shapes to use, those cut out of them all, and those cut out if they are islands."""
    drawn = [shape for shape in shapes if not shape.negative]
    if not drawn:
        raise BraffastError(
            "the outline is empty: it has no closed shape. Points, lines, rulers and negative "
            "regions are not regions. Draw around the tumour and save again."
        )
    unwanted = {id(shape) for shape in _named(drawn, excluded)}
    rest = [shape for shape in drawn if id(shape) not in unwanted]
    tumour, other = _among(drawn, names_tumour), _among(drawn, names_other_tissue)
    exclusions = _among(drawn, lambda name: _words(name.rpartition(":")[2]) in EXCLUSIONS)
    if classes:
        chosen = _named(rest, classes)
        fault = f"no closed shape has the class {listing(classes)}."
    else:
        rest = [shape for shape in rest if id(shape) not in exclusions]
        chosen = [shape for shape in rest if id(shape) in tumour]
        if not chosen and _of_one_kind(rest, by_exclusion=bool(excluded)):
            chosen = [shape for shape in rest if id(shape) not in other]
        fault = "no class of closed shapes names tumour."
    if not chosen:
        raise BraffastError(f"{fault} {_offer(drawn)}")
    if not classes and all(shape.cell for shape in chosen):
        raise BraffastError(
            "the file holds detected cells, not a tumour outline. Export the annotations instead."
        )
    used, drawn_layers = {id(shape) for shape in chosen}, {shape.layer for shape in drawn}
    unwanted |= exclusions - used
    # A layer of nothing but negative regions can only be meant for the other layers.
    cut = [s for s in shapes if id(s) in unwanted or (s.negative and s.layer not in drawn_layers)]
    other -= used | unwanted
    islands = [s for s in drawn if id(s) in other and not s.cell] if used & tumour else []
    used_layers = {shape.layer for shape in chosen}
    return chosen + [s for s in shapes if s.negative and s.layer in used_layers], cut, islands


def listing(names: Iterable[str]) -> str:
    """Names for a message, however many and however long."""
    return some((repr(name[:60]) for name in sorted(set(names) - {""})), 30)


def _among(shapes: list[Shape], test: Callable[[str], bool]) -> set[int]:
    """The ids of the shapes with a name that passes `test`."""
    passed = set(filter(test, {name for shape in shapes for name in shape.names}))
    return {id(shape) for shape in shapes if not passed.isdisjoint(shape.names)}


def _named(shapes: list[Shape], classes: Sequence[str]) -> list[Shape]:
    """The shapes with one of `classes` as their class, a part of it, a title or their colour."""
    wanted = set(map(_key, classes))
    stems = {_words(name) for name in classes if not NUMBERING.search(name)} - {""}

    @cache
    def is_wanted(name: str, is_title: bool) -> bool:
        parts = (name, *name[:LONGEST_NAME].split(":"))
        return any(_key(part) in wanted for part in parts) or (
            is_title and unnumbered(name) in stems
        )

    return [
        shape
        for shape in (shapes if classes else ())
        if (shape.colour and shape.colour in wanted)
        or any(is_wanted(n, n != shape.label) for n in (shape.label, *shape.titles) if n)
    ]


def _of_one_kind(shapes: list[Shape], *, by_exclusion: bool) -> bool:
    """Whether shapes have no classes, one colour, and titles that differ in numbering at most.

    To a user who has said what to exclude, numbered classes such as CAMELYON's are one kind too.
    """
    if len(_colours(shapes)) > 1:
        return False
    names = {shape.names for shape in shapes}
    kinds = {frozenset(map(unnumbered, own)) - {""} for own in names}
    if any(shape.label for shape in shapes):
        return by_exclusion and kinds == {frozenset()}
    # Even "tumor bed" shows that the titles are meant as classes.
    return len(kinds) == 1 and not any(map(TUMOUR.search, kinds.pop()))


def _colours(shapes: list[Shape]) -> set[str]:
    return {shape.colour for shape in shapes} - {""}


def unnumbered(title: str) -> str:
    """A title's words: none for ``2a``, and the same for ``ROI 1`` and ``roi_B``."""
    return _words(NUMBERING.sub(" ", title[:LONGEST_NAME]))


def _offer(shapes: list[Shape]) -> str:
    names, colours = {name for shape in shapes for name in shape.names}, _colours(shapes)
    if not (names or colours):
        return "The file has no classes: classify its shapes, or leave out --outline-class."
    found = [listing(names), f"unnamed layers in the colours {listing(colours)}" * bool(colours)]
    found.append("shapes with no name" * any(not (s.names or s.colour) for s in shapes))
    return (
        f"The file has {' and '.join(filter(None, found))}. "
        "Choose with --outline-class (classes= in Python), or cut some out with --outline-exclude."
    )


def _key(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name[:LONGEST_NAME]).casefold()
    return " ".join(folded.split()).replace("tumour", "tumor")


def _words(name: str) -> str:
    """Lower-case words without accents, from snake_case and CamelCase too."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:LONGEST_NAME])
    spaced = re.sub(r"[+&]", " and ", unicodedata.normalize("NFKD", spaced).casefold())
    plain = unicodedata.normalize("NFC", re.sub(r"[\u0300-\u036f]", "", spaced))
    return " ".join(re.findall(r"[^\W\d_]+", plain))
