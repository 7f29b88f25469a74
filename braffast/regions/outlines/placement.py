"""Where an outline's coordinates count from, and at what resolution, when its file leaves doubt."""

from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import shapely
from shapely.geometry.base import BaseGeometry

from braffast.errors import BraffastError
from braffast.regions.outlines.xml_tree import number

if TYPE_CHECKING:
    from braffast.slides.slide import Slide

Program = Literal["QuPath", "ImageScope", "HALO"]
Bounds = tuple[int, int, int, int]

# Programs round the resolution that they write.
MPP_TOLERANCE = 0.02
# ImageScope makes a resolution of a TIFF's 72 or 300 dpi too; no scan is that coarse.
COARSEST_MPP = 50
# A placement is possible if this much of the outline then lies on what was scanned.
LEAST_SHARE_SCANNED = 0.75
# Placements that share this much of their area are as good as one.
SAME_PLACE = 0.95


def check_coordinates(choice: str) -> None:
    """Refuse a choice that means nothing, even on a slide that leaves no doubt."""
    if choice not in ("", "slide", "bounds", "stated") and not choice.isdecimal():
        raise BraffastError(
            f"--outline-coordinates is {choice!r}. Give slide, bounds, stated or a scene's number."
        )


def stated_scale(text: str | None, slide: "Slide | None", choice: str) -> float:
    """Give the slide's pixels to one of an outline that states its µm per pixel as `text`."""
    stated = 0.0
    with suppress(BraffastError):
        stated = number(text)
    scale = stated / slide.mpp if slide and 0 < stated < COARSEST_MPP else 1
    if slide is None or choice == "slide" or not abs(scale - 1) > MPP_TOLERANCE:
        return 1
    # Scripts write a fixed value, which ImageScope ignores; so neither reading is safe to assume.
    if choice != "stated":
        raise BraffastError(
            f"the outline states a resolution of {stated:.4g} µm/px, but {slide.name} has "
            f"{slide.mpp:.4g}. If it was drawn on a copy of this slide at that resolution, give "
            "--outline-coordinates stated. If it is in this slide's own pixels, give "
            "--outline-coordinates slide."
        )
    return scale


def place(area: BaseGeometry, slide: "Slide | None", program: Program, choice: str) -> BaseGeometry:
    """Move `area` from the corner that `program` counted from to the slide's own."""
    if slide is None or not area.area > 0:
        return area
    whole = (0, 0, slide.width, slide.height)
    scenes = {
        str(index): (scene.left, scene.top, scene.width, scene.height)
        for index, scene in enumerate(slide.scenes if len(slide.scenes) > 1 else (), 1)
    }
    frames = {"slide": whole, "bounds": slide.bounds or whole, **scenes}
    if choice in frames:
        return _moved(area, frames[choice])
    if scenes and choice.isdecimal():
        raise BraffastError(f"{slide.name} has scenes 1 to {len(scenes)}, and no scene {choice}.")
    if program == "ImageScope" or frames["bounds"][:2] == (0, 0):
        del frames["bounds"]
    # QuPath has always cropped MRXS and SCN slides; it crops sparse TIFFs from OpenSlide 4.0.1 on.
    cropped = program == "QuPath" and slide.bounds_origin != (0, 0)
    usual = "bounds" if cropped and "bounds" in frames else "slide"
    if len(frames) == 1:
        return area
    scanned = shapely.union_all([*map(_box, scenes.values() or [slide.bounds or whole])])
    placed = {name: _moved(area, frame) for name, frame in frames.items()}
    possible = [
        name
        for name in sorted(frames, key=lambda name: name != usual)
        if placed[name].intersection(scanned & _box(frames[name])).area
        >= LEAST_SHARE_SCANNED * area.area
    ]
    if cropped and (usual in possible or scenes):
        possible = [name for name in possible if name != "slide"] or possible
    # Drawn far over the edge, it fits nowhere, and that tells nothing.
    possible = possible or ([usual] if cropped and not scenes else list(frames))
    first = placed[possible[0]]
    if all(first.intersection(placed[name]).area >= SAME_PLACE * area.area for name in possible):
        return first
    corners = {"slide": "the slide's corner", "bounds": "that of its scanned bounds"}
    choices = [f"{name} ({corners.get(name, f'the corner of scene {name}')})" for name in possible]
    raise BraffastError(
        f"its place on {slide.name} is ambiguous: the file does not say which corner {program} "
        f"counted from. Give --outline-coordinates with one of: {', '.join(choices)}."
    )


def _box(frame: Bounds) -> BaseGeometry:
    left, top, width, height = frame
    return shapely.box(left, top, left + width, top + height)


def _moved(area: BaseGeometry, frame: Bounds) -> BaseGeometry:
    return shapely.transform(area, lambda xy: xy + frame[:2])
