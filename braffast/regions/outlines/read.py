"""Reading any outline into one valid geometry in a slide's full-resolution pixels."""

import gzip
import math
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.regions.outlines.classes import choose_shapes
from braffast.regions.outlines.find import class_names, split_classes
from braffast.regions.outlines.geojson import read_geojson
from braffast.regions.outlines.placement import check_coordinates, place, stated_scale
from braffast.regions.outlines.polygons import closed_shapes, mended, merge_shapes, polygons_of
from braffast.regions.outlines.shapes import MAX_FILE_BYTES, Shape, check_limit
from braffast.regions.outlines.xml_formats import read_asap, read_layers, read_ndpa
from braffast.regions.outlines.xml_tree import XmlTree
from braffast.slides.file import naming
from braffast.slides.fork_guard import in_library
from braffast.slides.formats.detect import read_pyramid
from braffast.slides.resolution import believable
from braffast.slides.slide import Slide

MASK_LOADERS = {
    b"\x89PNG": "png",
    b"\xff\xd8\xff": "jpeg",
    b"II*\0": "tiff",
    b"MM\0*": "tiff",
    b"II+\0": "tiff",
    b"MM\0+": "tiff",
}
FORMATS = "Give QuPath GeoJSON, NDPA, Aperio, HALO or ASAP XML, or a PNG, TIFF or JPEG mask."
NOT_READ = "is not read. Export its shapes as GeoJSON, or give --whole-tissue to use no outline."
GZIP, ZIP, JAVA_OBJECTS = b"\x1f\x8b", b"PK\x03\x04", b"\xac\xed"
# People draw past the edge of a scan, but not with nearly all of an outline.
LEAST_SHARE_ON_SLIDE = 0.1
# Whole shapes lie off it if they were drawn on a larger copy; a slip of the mouse is smaller.
MOST_SHARE_APART = 0.1


def read_outline(
    path: PathLike,
    slide: Slide | PathLike | None = None,
    classes: str | Iterable[str] | None = None,
) -> BaseGeometry:
    """Read a tumour outline.

    Parameters
    ----------
    path : path
        QuPath GeoJSON, Hamamatsu NDPA, Aperio, HALO or ASAP XML, or a mask image.
    slide : Slide or path, optional
        The slide that it was drawn on. NDPA files and masks need it, and so does GeoJSON drawn
        on a slide with scanned bounds (MRXS, SCN). The outline is clipped to the slide.
    classes : str or list of str, optional
        The classes to use. By default those that name tumour, or every closed shape of a file
        without classes. ``"exclude=NAME"`` cuts a class out, and ``"coordinates=slide"`` (or
        ``bounds``, ``stated`` or a scene's number) places an outline whose place is in doubt.

    Returns
    -------
    shapely.Polygon or shapely.MultiPolygon
        Valid and not empty; x and y are full-resolution pixels.

    Examples
    --------
    >>> read_outline("S1.geojson", "S1.ndpi", classes=["Tumor"]).area
    65536.0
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
        return _on_slide(merge_shapes(*choose_shapes(shapes)), slide)


def _as_stated(path: PathLike) -> Slide:
    """A closed slide with the resolution that its file states, if any: few outlines need one."""
    name = os.fspath(path)
    with naming(name), ExitStack() as resources:
        pyramid = read_pyramid(Path(name), resources)
        mpp = believable(pyramid.mpp) or (math.nan, math.nan)
        return Slide(Path(name), name, pyramid, mpp, resources)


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
            from braffast.regions.outlines.mask import read_mask

            with in_library():
                return read_mask(path, loader, slide, classes)
    wanted, excluded, coordinates = split_classes(classes)
    check_coordinates(coordinates)

    def merged(shapes: Iterable[Shape]) -> BaseGeometry:
        return merge_shapes(*choose_shapes(closed_shapes(shapes), wanted, excluded))

    data = _unpacked(path, head)
    # Past any byte order mark and white space.
    first = data[:4096].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]
    if first in (b"{", b"["):
        shapes, origin = read_geojson(data)
        if origin and slide:
            return shapely.transform(merged(shapes), lambda xy: xy + origin)
        return place(merged(shapes), slide, "QuPath", coordinates)
    if data.startswith(JAVA_OBJECTS):
        raise BraffastError(f"QuPath's own format, .qpdata, {NOT_READ}")
    if first != b"<":
        raise BraffastError(f"{'not an outline file' if first else 'the file is empty'}. {FORMATS}")
    tree = XmlTree(data)
    match tree.root.tag:
        case "annotations":
            return merged(read_ndpa(tree, _as_drawn_on(slide)))
        case "Annotations":
            scale = stated_scale(tree.root.get("MicronsPerPixel"), _as_drawn_on(slide), coordinates)
            area = shapely.transform(merged(read_layers(tree)), lambda xy: xy * scale)
            return place(
                area, slide, "HALO" if tree.vertex_tag == "V" else "ImageScope", coordinates
            )
        case "ASAP_Annotations":
            return merged(read_asap(tree))
        case "session":
            raise BraffastError(f"Sedeen's XML {NOT_READ}")
    raise BraffastError(f"XML, but not an outline: its root is <{tree.root.tag[:60]}>. {FORMATS}")


def _unpacked(path: Path, head: bytes) -> bytes:
    """Read a file within the limit. QuPath offers to export with gzip or zip."""
    check_limit(path.stat().st_size, MAX_FILE_BYTES, "bytes")
    if not head.startswith((GZIP, ZIP)):
        return path.read_bytes()
    try:
        with ExitStack() as stack:
            if head.startswith(GZIP):
                data = stack.enter_context(gzip.open(path)).read(MAX_FILE_BYTES + 1)
            else:
                archive = stack.enter_context(zipfile.ZipFile(path))
                names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
                if len(names) != 1:
                    raise BraffastError(f"the zip holds {len(names)} files, not one. {FORMATS}")
                data = stack.enter_context(archive.open(names[0])).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise BraffastError(f"cannot be unpacked ({error}). Export it again.") from error
    check_limit(len(data), MAX_FILE_BYTES, "bytes")
    return data


def _as_drawn_on(slide: Slide | None) -> Slide | None:
    """A viewer measures with the file's resolution, even if the user has overruled it."""
    stated = _as_stated(slide.path) if slide and slide.path else None
    return stated if stated and stated.mpp > 0 else slide


def _on_slide(area: BaseGeometry, slide: Slide | None) -> BaseGeometry:
    if not area.area > 0:
        raise BraffastError(
            "the outline is empty: its shapes enclose no area. Draw around the tumour again."
        )
    if slide is not None:
        frame = shapely.box(0, 0, slide.width, slide.height)
        if not frame.covers(area.envelope):
            whole, area = area, area.intersection(frame)
            apart = sum(part.area for part in polygons_of(whole) if part.disjoint(frame))
            if apart > MOST_SHARE_APART * whole.area or area.area < min(
                LEAST_SHARE_ON_SLIDE * whole.area, 0.99 * frame.area
            ):
                left, top, right, bottom = whole.bounds
                raise BraffastError(
                    f"the outline lies off the slide: it spans x {left:.0f} to {right:.0f} and "
                    f"y {top:.0f} to {bottom:.0f}, outside the {slide.width} × {slide.height} px "
                    f"of {slide.name}. Check that it was drawn on this slide, at full resolution."
                )
    parts = polygons_of(mended(area))
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)
