"""Outlines for a pathologist to correct: a GeoJSON file for each slide, and a contact sheet."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely
from PIL import Image, ImageDraw

from braffast.batch.fingerprint import digest, fingerprint
from braffast.errors import BraffastError
from braffast.files import atomic_write, check_output
from braffast.progress import say, tracked
from braffast.regions.outlines.find import find_outline, outline_stem
from braffast.regions.outlines.read import read_outline
from braffast.regions.thumbnail import thumbnail
from braffast.report.per_slide.markup import Markup, document, tag
from braffast.report.per_slide.pixels import jpeg_uri
from braffast.report.per_slide.qupath import outline_annotations
from braffast.slides.slide import Slide, open_slide

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

    from braffast.cohort.rows import SlideRow

SHEET = "contact-sheet.html"
_SHEET_MARK = "contact sheet"
_SIDE = 640
# Yellow on black shows on tissue, on glass and on any pen.
_LINES = (("black", 5), ("yellow", 2))
_MARK = re.compile(rb'"(?:braffast|mark)"\s*:\s*"([0-9a-f]{12})"')


class Outliner:
    """Writes each slide's outline into a folder, unless one is there already."""

    def __init__(
        self,
        folder: Path,
        find: Callable[..., BaseGeometry],
        class_name: str,
        *,
        force_mpp: bool,
    ) -> None:
        self._folder, self._find, self._class_name = folder, find, class_name
        self._force_mpp = force_mpp
        self._owners: dict[Path, str] = {}
        self.counts: Counter[str] = Counter()

    def run(self, rows: Sequence[SlideRow], title: str, progress: bool) -> None:
        sheet = self._folder / SHEET
        start = next(document("", [], _SHEET_MARK)).partition(_SHEET_MARK.encode())
        check_output(sheet, start[0] + start[1], "a contact sheet")
        with atomic_write(sheet) as file:
            file.writelines(document(title, self._body(rows, title, progress), _SHEET_MARK))

    def _body(self, rows: Sequence[SlideRow], title: str, progress: bool) -> Iterator[Markup]:
        yield tag("h1", title)
        yield tag(
            "p.small",
            "For research only: an outline can miss tumour. What lies outside one is shown paler. "
            "To correct it, open its slide in QuPath, drag the file onto it, edit, and export the "
            "annotations as GeoJSON over that file.",
        )
        yield Markup('<div class="sheet">')
        stems = Counter(outline_stem(row.slide).casefold() for row in rows)
        for row in tracked(rows, len(rows), "Outlining", "slide", progress):
            # QuPath exports under the stem, so a correction then takes this file's place.
            stem = outline_stem(row.slide)
            name = stem if stems[stem.casefold()] == 1 else row.slide.name
            yield self._figure(row, self._folder / f"{name}.geojson")
        yield Markup("</div>")

    def _figure(self, row: SlideRow, path: Path) -> Markup:
        picture = None
        try:
            if row.problem:
                raise BraffastError(row.problem)
            with open_slide(row.slide, row.mpp, force_mpp=self._force_mpp) as slide:
                picture = Image.fromarray(thumbnail(slide, _SIDE))
                path, state = self._outline(row, slide, path)
                outline = read_outline(path, slide, None if state == "kept" else self._class_name)
                _draw(picture, outline, slide)
            area = outline.area * np.prod(slide.mpp_yx) / 1e6
            note = tag("p", f"{path.name}, {area:.3g} mm²", ", kept as it was" * (state == "kept"))
        except BraffastError as error:
            say(f"braffast: {error}")
            state, note = "failed", tag("p.reason", str(error).removeprefix(f"{row.slide}: "))
        self.counts[state] += 1
        image = [tag("img", src=jpeg_uri(picture), alt=row.slide.name)] if picture else []
        return tag("figure", *image, tag("figcaption", tag("b", row.slide.name), note))

    def _outline(self, row: SlideRow, slide: Slide, path: Path) -> tuple[Path, str]:
        mark, state = digest(fingerprint(row.slide)[0]), "kept"
        if not find_outline(row.slide, self._folder):
            found = self._find(row.slide, mpp=row.mpp, force_mpp=self._force_mpp)
            content = outline_annotations(found, slide, self._class_name, mark)
            if not find_outline(row.slide, self._folder):  # finding it took a while
                with atomic_write(path) as file:
                    file.write(content)
                state = "written"
        path = find_outline(row.slide, self._folder) or path
        stated = state == "kept" and _MARK.search(path.read_bytes())
        if self._owners.setdefault(path, stated[1].decode() if stated else mark) != mark:
            raise BraffastError(
                f"{row.slide}: {path} is the outline of another slide of this name. "
                "Give each folder of slides its own -o, or rename the slide."
            )
        return path, state


def _draw(picture: Image.Image, outline: BaseGeometry, slide: Slide) -> None:
    scale = np.divide(picture.size, (slide.width, slide.height))
    veil, lines = Image.new("L", picture.size, 110), []
    # Largest first, so that an island in a hole is drawn after the hole.
    for part in sorted(shapely.get_parts(outline), key=lambda part: -part.envelope.area):
        for hole, ring in enumerate(shapely.get_rings(part)):
            lines.append((shapely.get_coordinates(ring) * scale).ravel().tolist())
            ImageDraw.Draw(veil).polygon(lines[-1], 110 if hole else 0)
    picture.paste("white", mask=veil)
    for colour, width in _LINES:
        for line in lines:
            ImageDraw.Draw(picture).line(line, colour, width, "curve")
