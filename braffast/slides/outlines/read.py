"""Reading any outline into one valid geometry in a slide's full-resolution pixels."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.slides.fork_guard import in_library
from braffast.slides.formats.detect import read_pyramid
from braffast.slides.outlines.aperio import read_aperio
from braffast.slides.outlines.asap import read_asap
from braffast.slides.outlines.classes import choose_shapes
from braffast.slides.outlines.find import class_names
from braffast.slides.outlines.geojson import read_geojson
from braffast.slides.outlines.limits import MAX_FILE_BYTES, check_limit
from braffast.slides.outlines.ndpa import read_ndpa
from braffast.slides.outlines.polygons import closed_shapes, mended, merge_shapes, polygons_of
from braffast.slides.outlines.shapes import Shape
from braffast.slides.outlines.xml_tree import XmlTree
from braffast.slides.slide import Slide
from braffast.slides.source import naming

MASK_LOADERS = {
    b"\x89PNG": "pngload",
    b"\xff\xd8\xff": "jpegload",
    b"II*\0": "tiffload",
    b"MM\0*": "tiffload",
    b"II+\0": "tiffload",
    b"MM\0+": "tiffload",
}
FORMATS = "Give QuPath GeoJSON, NDPA, Aperio or ASAP XML, or a PNG, TIFF or JPEG mask."
# People draw past the edge of a scan, but not with nearly all of an outline.
LEAST_SHARE_ON_SLIDE = 0.1


def read_outline(
    path: PathLike,
    slide: Slide | PathLike | None = None,
    classes: str | Iterable[str] | None = None,
) -> BaseGeometry:
    """Read a tumour outline.

    Parameters
    ----------
    path : path
        QuPath GeoJSON, Hamamatsu NDPA, Aperio or ASAP XML, or a mask image.
    slide : Slide or path, optional
        The slide that it was drawn on. NDPA files and masks need it, and so does GeoJSON drawn
        on a slide with scanned bounds (MRXS, SCN). The outline is clipped to the slide.
    classes : str or list of str, optional
        The classes to use. By default those that name tumour, or every closed shape of a file
        without classes.

    Returns
    -------
    shapely.Polygon or shapely.MultiPolygon
        Valid and not empty; x and y are full-resolution pixels.

    Examples
    --------
    >>> read_outline("S1.geojson", "S1.ndpi", classes=["Tumor"]).area  # doctest: +SKIP
    """
    if not isinstance(path, str | os.PathLike):
        raise BraffastError(f"An outline must be a path, not {type(path).__name__}. {FORMATS}")
    if isinstance(slide, str | os.PathLike):
        slide = _as_stated(slide)
    if slide is not None and not hasattr(slide, "bounds_origin"):
        raise BraffastError(f"slide must be a path or an open slide, not {type(slide).__name__}.")
    with _naming(os.fspath(path)):
        return _on_slide(_read(Path(path), slide, class_names(classes)), slide)


def outline_for_slide(
    outline: BaseGeometry | PathLike, slide: Slide, classes: str | Iterable[str] | None = None
) -> BaseGeometry:
    """Turn a file, or a geometry in full-resolution pixels, into a valid area on `slide`.

    An outline that is empty or lies off the slide is an error. `classes` applies to files only.
    """
    if not isinstance(outline, BaseGeometry):
        return read_outline(outline, slide, classes)
    with _naming(slide.name):
        shapes = closed_shapes(
            Shape([shapely.get_coordinates(ring) for ring in shapely.get_rings(polygon)])
            for polygon in polygons_of(outline)
        )
        return _on_slide(merge_shapes(*choose_shapes(shapes, None)), slide)


def _as_stated(path: PathLike) -> Slide:
    """A closed slide with the resolution that its file states, if any: few outlines need one."""
    name = os.fspath(path)
    with naming(name), ExitStack() as resources:
        pyramid = read_pyramid(Path(name), resources)
        return Slide(Path(name), name, pyramid, pyramid.mpp or (math.nan, math.nan), resources)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Put the file's name before any fault. Non-finite coordinates are refused, not warned of."""
    with naming(name), np.errstate(all="ignore"):
        try:
            yield
        except BraffastError as error:
            raise BraffastError(f"{name}: {error}") from error.__cause__
        except shapely.errors.GEOSException as error:
            raise BraffastError(
                f"{name}: the outline's lines do not make an area ({error}). Draw it again."
            ) from error


def _read(path: Path, slide: Slide | None, classes: Sequence[str]) -> BaseGeometry:
    if "\0" in str(path) or not path.is_file():
        raise BraffastError("no such outline file. Check the path.")
    with path.open("rb") as file:
        head = file.read(4096)
    for signature, loader in MASK_LOADERS.items():
        if head.startswith(signature):
            from braffast.slides.outlines.mask import read_mask

            with in_library():
                return read_mask(path, loader, slide, classes)
    check_limit(path.stat().st_size, MAX_FILE_BYTES, "bytes")
    # Past any byte order mark and white space.
    first = head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]
    if first == b"<":
        shapes = closed_shapes(_xml_shapes(XmlTree(path.read_bytes()), slide))
        return merge_shapes(*choose_shapes(shapes, classes))
    if first in (b"{", b"["):
        shapes = closed_shapes(read_geojson(path.read_bytes()))
        # QuPath crops a slide to its scanned bounds, and counts from their corner.
        origin = slide.bounds_origin if slide else (0, 0)
        for ring in (ring for shape in shapes for ring in shape.rings):
            ring += origin
        return merge_shapes(*choose_shapes(shapes, classes))
    raise BraffastError(f"{'not an outline file' if first else 'the file is empty'}. {FORMATS}")


def _xml_shapes(tree: XmlTree, slide: Slide | None) -> Iterator[Shape]:
    match tree.root.tag:
        case "annotations":
            # NDP.view measured with the file's resolution, even if the user has overruled it.
            stated = _as_stated(slide.path) if slide and slide.path else None
            return read_ndpa(tree, stated if stated and stated.mpp > 0 else slide)
        case "Annotations":
            return read_aperio(tree)
        case "ASAP_Annotations":
            return read_asap(tree)
    raise BraffastError(f"XML, but not an outline: its root is <{tree.root.tag[:60]}>. {FORMATS}")


def _on_slide(area: BaseGeometry, slide: Slide | None) -> BaseGeometry:
    if not area.area > 0:
        raise BraffastError(
            "the outline is empty: its shapes enclose no area. Draw around the tumour again."
        )
    if slide is not None:
        frame = shapely.box(0, 0, slide.width, slide.height)
        if not frame.covers(area.envelope):
            whole, area = area, area.intersection(frame)
            if area.area < min(LEAST_SHARE_ON_SLIDE * whole.area, 0.99 * frame.area):
                left, top, right, bottom = whole.bounds
                raise BraffastError(
                    f"the outline lies off the slide: it spans x {left:.0f} to {right:.0f} and "
                    f"y {top:.0f} to {bottom:.0f}, outside the {slide.width} × {slide.height} px "
                    f"of {slide.name}. Check that it was drawn on this slide, at full resolution."
                )
    parts = polygons_of(mended(area))
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)
