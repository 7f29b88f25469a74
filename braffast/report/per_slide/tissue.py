"""The map and the page of an inspection."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw

from braffast.model.tissue.inspection import CAUTION, Inspection
from braffast.phrases import percent
from braffast.regions.causes import TISSUE_CLASSES, Cause
from braffast.report.per_slide.canvas import LINE, Canvas, hatched_keys, keys_height, plain_swatch
from braffast.report.per_slide.markup import Markup, definitions, document, tag
from braffast.report.per_slide.painting import CLASS_COLOURS, tissue_bands
from braffast.report.per_slide.pixels import cut_windows, jpeg_uri
from braffast.report.per_slide.slide_page import CAUSE_NAMES, page_header, page_sized, region_text

if TYPE_CHECKING:
    from braffast.batch.scoring import Job
    from braffast.slides.level import Pixels
    from braffast.slides.slide import Slide

_EXAMPLES = 4
_EXAMPLE_PIXELS = 128
_KEY_TITLE = (
    "Tissue classes. An unsure window looks like tumour, but is too isolated or faint to count:"
)


def tissue_map(
    pixels: Pixels, seen: Inspection, slide: Slide, caption: str | None = None
) -> Image.Image:
    """Colour a slide's thumbnail by tissue class, and add a legend and a scale bar.

    With a `caption`, such as the slide's name, the tumour's share and that caption stand above it.
    """
    heading = [] if caption is None else [_headline(seen), _doubt(seen), caption]
    classes = [
        (plain_swatch(CLASS_COLOURS[kind]), f"{kind.text} {_area(seen.areas[kind.text])}")
        for kind in _classes_present(seen)
    ]
    if seen.unsure_area:
        classes.append((_framed_swatch(), f"unsure {_area(seen.unsure_area)}"))
    losses = hatched_keys(seen.lost)
    canvas = Canvas(pixels, heading, LINE + keys_height(classes) + keys_height(losses))
    canvas.paste_bands(tissue_bands(canvas.pixels, seen, slide))
    draw = ImageDraw.Draw(canvas.image)
    for box in seen.boxes[seen.unsure]:
        frame = canvas.place(box, slide)
        draw.rectangle(frame, outline="white", width=3)  # so that it shows on dark classes
        draw.rectangle(frame, outline=CLASS_COLOURS[Cause.TUMOUR], width=2)
    canvas.draw_scale_bar(canvas.legend_top, slide)
    top = canvas.legend_top + LINE
    canvas.list_keys(top, _KEY_TITLE if seen.unsure_area else "Tissue classes:", classes)
    canvas.list_keys(top + keys_height(classes), "Lost, as a share of the tissue:", losses)
    return canvas.image


def tissue_page(
    seen: Inspection, job: Job, slide: Slide, pixels: Pixels, mark: str
) -> Iterator[bytes]:
    """Return the bytes of a printable page. `pixels` is the slide's thumbnail."""
    small = page_sized(pixels)
    figures = [
        ("Tumour", _area(seen.areas[Cause.TUMOUR.text])),
        ("All tissue", _area(sum(seen.areas.values()))),
        ("Lost", percent(sum(seen.lost.values()))),
    ]
    call = tag(
        "div.call.doubtful" if seen.reason else "div.call",
        tag("h2", _headline(seen)),
        definitions(figures, "figures"),
    )
    doubts = [tag("p.reason", _doubt(seen))] if seen.reason else []
    pictures = tag(
        "div",
        tag("h3", "Tissue classes"),
        tag("img.map", src=jpeg_uri(tissue_map(small, seen, slide)), alt="Map of tissue classes"),
    )
    galleries = []
    for kind in _classes_present(seen):
        share = percent(seen.areas[kind.text] / sum(seen.areas.values()))
        title = f"{CAUSE_NAMES[kind.text]}, {share}"
        galleries.append(_examples(title, kind, seen.boxes[seen.causes == kind], slide))
    if seen.unsure_area:
        title = f"Unsure, {_area(seen.unsure_area)}"
        galleries.append(_examples(title, Cause.TUMOUR, seen.boxes[seen.unsure], slide))
    examples = tag("div", *galleries)
    about = [("Region", region_text(job.source, "All tissue"))]
    about += [(CAUSE_NAMES[cause], percent(share)) for cause, share in seen.lost.items()]
    footer = tag(
        "footer",
        tag("div", tag("h3", "What was read, and what was lost"), definitions(about)),
        tag("div", tag("h3", "The slide"), tag("img.slide", src=jpeg_uri(small), alt="The slide")),
    )
    body = [
        tag("p.caution", CAUTION),
        page_header(job, slide, "Inspected"),
        tag("section", call, *doubts, tag("div.evidence", pictures, examples)),
        footer,
    ]
    return document(job.row.slide.name, body, mark)


def _examples(title: str, kind: Cause, boxes: np.ndarray, slide: Slide) -> Markup:
    """Show windows from all over a class, and not its surest, so that a reader can check it."""
    count = min(_EXAMPLES, len(boxes))
    chosen = boxes[((np.arange(count) + 0.5) * len(boxes) / count).astype(int)]
    cut = cut_windows(slide, chosen, _EXAMPLE_PIXELS)
    images = [tag("img", src=jpeg_uri(pixels), alt=title) for pixels in cut]
    underline = "border-bottom: 3px solid rgb({}, {}, {})".format(*CLASS_COLOURS[kind])
    return tag("div", tag("h3", title, style=underline), tag("div.gallery.examples", *images))


def _framed_swatch() -> Pixels:
    swatch = plain_swatch(CLASS_COLOURS[Cause.TUMOUR])
    swatch[2:-2, 2:-2] = 255
    return swatch


def _classes_present(seen: Inspection) -> list[Cause]:
    return [kind for kind in TISSUE_CLASSES if seen.areas[kind.text]]


def _headline(seen: Inspection) -> str:
    if seen.reason:
        return "No reliable answer"
    if not seen.tumour_share:
        return "No clear tumour was found" if seen.unsure_area else "No tumour was found"
    return f"Tumour: {percent(seen.tumour_share)} of the tissue"


def _doubt(seen: Inspection) -> str:
    return f"The classes are unreliable: {seen.reason}." if seen.reason else ""


def _area(square_mm: float) -> str:
    return f"{square_mm:.1f} mm²" if square_mm >= 1 else f"{square_mm:.2g} mm²"
