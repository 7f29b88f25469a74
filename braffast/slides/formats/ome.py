"""OME-TIFF: a TIFF whose description, in XML, says which pages make up which image."""

import re
from collections.abc import Iterator, Sequence

from braffast.slides.file import UnreadableError, XmlElement, parse_xml
from braffast.slides.level import Pair
from braffast.slides.tiff.directory import Directory, Tag
from braffast.slides.tiff.scans import TiffImage

# The micro sign, and the Greek letter that looks the same.
MICRONS = {"\u00b5m": 1.0, "\u03bcm": 1.0, "um": 1.0, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}
# Red, green and blue: by name, and as OME's signed RGBA.
COLOURS = (("red", "r", "-16776961"), ("green", "g", "16711935"), ("blue", "b", "65535"))
# What converters call the channels of a colour picture. Any other name is a dye's or a marker's.
PLAIN_NAME = re.compile(
    r"(?i)(red|green|blue|[rgb]|c|ch|channel)?[\W\d_]*|.*(bright|rgb|h&e|\b(bf|tl|he)\b).*"
)
FLUORESCENCE = ("Fluor", "ExcitationWavelength", "EmissionWavelength")


def is_ome(description: str) -> bool:
    return description.lstrip("\ufeff").startswith("<") and "OME>" in description[-4096:]


def images(description: str, pages: Sequence[Directory]) -> list[TiffImage]:
    """The images that this file holds, each at its middle focal plane and first time point."""
    root, found, unlisted = parse_xml(description, "OME-XML"), [], 0
    for image in root.iterfind("{*}Image[{*}Pixels]"):
        pixels = image.find("{*}Pixels")
        channels = pixels.findall("{*}Channel")
        samples = _whole(channels[0], "SamplesPerPixel", 1) if channels else 1
        sizes = {axis: max(_whole(pixels, f"Size{axis}", 1), 1) for axis in "ZCT"}
        sizes["C"] = max(sizes["C"] // max(samples, 1), 1)
        strides, count = {}, 1
        for axis in dict.fromkeys(re.findall("[ZCT]", pixels.get("DimensionOrder", "") + "CZT")):
            strides[axis], count = count, count * sizes[axis]
        spans = list(_spans(pixels, strides, count, root.get("UUID")))
        if pixels.find("{*}TiffData") is None:
            spans, unlisted = [(0, unlisted, count)], unlisted + count
        wanted = [
            sizes["Z"] // 2 * strides["Z"] + c * strides["C"] for c in range(min(sizes["C"], 3))
        ]
        planes = [
            pages[index]
            for plane in wanted
            for first, page, length in spans
            if 0 <= plane - first < length and 0 <= (index := page + plane - first) < len(pages)
        ]
        if planes:
            found.append(_image(image.get("Name", ""), pixels, planes, sizes["C"]))
    return found


def _spans(
    pixels: XmlElement, strides: dict[str, int], count: int, own: str | None
) -> Iterator[tuple[int, int, int]]:
    """The first plane, the first page and the length of each run of planes in this file."""
    for data in pixels.iterfind("{*}TiffData"):
        if not own or data.findtext("{*}UUID", own).strip() == own:
            first = sum(_whole(data, f"First{axis}", 0) * step for axis, step in strides.items())
            length = _whole(data, "PlaneCount", 1 if "IFD" in data.attrib else count)
            yield first, _whole(data, "IFD", 0), length


def _image(name: str, pixels: XmlElement, planes: list[Directory], channels: int) -> TiffImage:
    page = planes[0]
    image = TiffImage(name, planes[:1], _mpp(pixels) or page.mpp(), listed=True)
    stated = _whole(pixels, "SizeY", 0), _whole(pixels, "SizeX", 0)
    if stated != page.shape:  # a resized or cropped copy keeps the description
        image.mpp = None
        image.mpp_doubt = (
            f"its OME-XML, for {stated[1]} × {stated[0]} px, contradicts its size of "
            f"{page.shape[1]} × {page.shape[0]} px"
        )
    if channels > 1 and page.integer(Tag.SAMPLES, 1) == 1:
        order = _colour_order(pixels.findall("{*}Channel"))
        if order and channels == len(planes) == 3 and page.integer(Tag.BITS, 1) == 8:
            image.planes = [planes[index] for index in order]
            for plane in planes:
                for level in (plane, *plane.sub_directories()):
                    level.check_colours()
        elif len(planes) < min(channels, 3):
            raise UnreadableError(
                "its channels are spread over several OME-TIFF files. Export it as one file."
            )
        else:
            image.unsuitable = f"a fluorescence or multi-channel image ({channels} channels)"
    return image


def _colour_order(channels: list[XmlElement]) -> list[int] | None:
    """Which channels are red, green and blue; None if they are not a colour picture's."""
    for channel in channels:
        how = " ".join(channel.get(key, "") for key in ("IlluminationType", "ContrastMethod"))
        plain = PLAIN_NAME.fullmatch(channel.get("Name", "")[:100])
        if not plain or "fluor" in how.lower() or any(map(channel.get, FLUORESCENCE)):
            return None
    for key in ("Name", "Color"):
        stated = [channel.get(key, "").lower() for channel in channels]
        order = [i for colour in COLOURS for i, value in enumerate(stated) if value in colour]
        if len(order) == len(set(stated)) == 3:
            return order
    return [0, 1, 2]


def _whole(element: XmlElement, attribute: str, default: int) -> int:
    text = element.get(attribute, "").strip()
    return int(text) if text.isdecimal() and len(text) < 19 else default


def _mpp(pixels: XmlElement) -> Pair | None:
    down, across = (_microns(pixels.attrib, axis) for axis in "YX")
    return (down or across, across) if across else None


def _microns(attributes: dict[str, str], axis: str) -> float | None:
    try:
        unit = MICRONS[attributes.get(f"PhysicalSize{axis}Unit", "um")]
        return float(attributes[f"PhysicalSize{axis}"]) * unit
    except (KeyError, ValueError):
        return None
