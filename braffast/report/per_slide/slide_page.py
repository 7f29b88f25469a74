"""One slide's result as a printable page."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from braffast import __version__
from braffast.phrases import percent
from braffast.report.per_slide import words
from braffast.report.per_slide.card import model_card
from braffast.report.per_slide.legend import evidence_map
from braffast.report.per_slide.markup import Markup, definitions, document, tag
from braffast.report.per_slide.painting import centre_of
from braffast.report.per_slide.pixels import cut_windows, jpeg_uri, strongest_windows
from braffast.slides.slide import array_slide

if TYPE_CHECKING:
    from braffast.batch.scoring import Job
    from braffast.model.model import Model
    from braffast.model.prediction import Prediction
    from braffast.regions.choice import SlideSource
    from braffast.slides.level import Pixels
    from braffast.slides.slide import Slide

# Rows and columns at which a map fits a sheet beside the rest, and its legend can still be read.
_MAP_SHAPE = (720, 860)
_WINDOWS_A_SIDE, _WINDOW_PIXELS = 4, 256
_LESS_LIKELY = (
    "All classes weigh alike in the call, while probabilities favour those common in training."
)
CAUSE_NAMES = {
    "blur": "Out of focus",
    "ink": "Ink",
    "fold": "Folds",
    "glass": "Bare glass",
    "unfamiliar": "Unlike all training tissue",
    "not tumour": "Not tumour",
    "tumour": "Tumour",
    "mucosa": "Mucosa",
    "stroma": "Stroma and muscle",
    "lymphoid": "Lymphoid",
    "fat": "Fat",
    "mucin": "Mucin",
    "debris": "Debris and blood",
}


def slide_page(
    found: Prediction, model: Model, job: Job, slide: Slide, pixels: Pixels, mark: str
) -> Iterator[bytes]:
    """`pixels` is the slide's thumbnail."""
    title = job.row.slide.name
    tissue = "All tissue, searched for tumour" if model.finder else "All tissue"
    region = region_text(job.source, tissue)
    small = page_sized(pixels)
    each = list(found.targets.values())
    about = [
        ("Region", region),
        ("Used", f"{percent(found.usable)} of the region"),
        *((CAUSE_NAMES[cause], percent(share)) for cause, share in found.lost.items() if share),
    ]
    reminder = f"{title}. {words.cautions(model)}"  # each further target prints on its own sheet
    body = [
        tag("p.caution", words.cautions(model)),
        page_header(job, slide, "Scored"),
        *[tag("p.summary", " · ".join(map(words.headline, each)))] * (len(each) > 1),
        *(_target(one, slide, small, "" if one is found else reminder) for one in each),
        tag(
            "footer",
            tag("div", tag("h3", "What was used, and what was left out"), definitions(about)),
            tag(
                "div",
                tag("h3", "The model"),
                definitions(row for row in model_card(model) if row[0]),
            ),
        ),
    ]
    return document(title, body, mark)


def page_header(job: Job, slide: Slide, verb: str) -> Markup:
    when = time.strftime("%Y-%m-%d %H:%M")
    made = f"{slide.format}, {slide.mpp:.3g} µm/px. {verb} {when} by braffast {__version__}."
    return tag("header", tag("h1", job.row.slide.name), tag("p.small", made))


def region_text(source: SlideSource, otherwise: str) -> str:
    """Name the outline or the pen ring, or else say `otherwise`."""
    if source.outline:
        return f"Inside {Path(str(source.outline)).name}"
    if source.pen and source.or_tissue:
        return f"Inside the pen ring, or with none {otherwise.lower()}"
    return "Inside the pen ring" if source.pen else otherwise


def page_sized(pixels: Pixels) -> Pixels:
    shrink = max(np.divide(pixels.shape[:2], _MAP_SHAPE))
    return array_slide(pixels, 1.0).read(shrink) if shrink > 1 else pixels


def _target(found: Prediction, slide: Slide, pixels: Pixels, reminder: str) -> Markup:
    low, high = words.sides(found)
    why = f"The answer is unreliable: {found.reason}." if found.reason else ""
    if found.lacks_tumour:  # there is then no answer at all
        why = f"{found.reason[0].upper()}{found.reason[1:]}."
    less_likely = found.target.kind == "classes" and max(found.probabilities) > found.probability
    above, below = strongest_windows(found.evidence, centre_of(found), _WINDOWS_A_SIDE)
    picture = jpeg_uri(evidence_map(pixels, found, slide, numbered=[*above, *below]))
    return tag(
        "section",
        *[tag("p.small.printed", reminder)] * bool(reminder),
        tag(
            "div.call" + ".doubtful" * bool(why),
            tag("h2", words.headline(found)),
            definitions(words.figures(found), "figures"),
        ),
        *[tag("p.reason", why)] * bool(why),
        *[tag("p.small", _LESS_LIKELY)] * bool(less_likely and not why),
        tag(
            "div.evidence",
            tag("div", tag("h3", "Evidence"), tag("img.map", src=picture, alt="Evidence map")),
            tag(
                "div",
                _gallery("positive", high, above, 1, found, slide),
                _gallery("negative", low, below, 1 + len(above), found, slide),
            ),
        ),
    )


def _gallery(
    side: str, name: str, windows: np.ndarray, first: int, found: Prediction, slide: Slide
) -> Markup:
    boxes, scores = found.evidence.boxes[windows], found.evidence.scores[windows]
    figures = [
        tag(
            "figure",
            tag("img", src=jpeg_uri(pixels), alt=f"Window {number}"),
            tag(
                "figcaption",
                tag("b", number),
                f" {score:+.1f}, {(box[3] - box[1]) * slide.mpp:.0f} µm",
            ),
        )
        for number, (pixels, score, box) in enumerate(
            zip(cut_windows(slide, boxes, _WINDOW_PIXELS), scores, boxes, strict=True), first
        )
    ]
    shown = tag("div.gallery", *figures) if figures else tag("p.small", "No window leans this way.")
    return tag(f"div.{side}", tag("h3", f"Strongest for {name}"), shown)
