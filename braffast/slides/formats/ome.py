"""OME-TIFF: a TIFF that gives its resolution and channels as XML in its description."""

from braffast.slides.level import Pyramid
from braffast.slides.source import damaged

# The micro sign, and the Greek letter that looks the same.
MICRONS = {"\u00b5m": 1.0, "\u03bcm": 1.0, "um": 1.0, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}


def is_ome(description: str) -> bool:
    return description.lstrip("\ufeff").startswith("<") and "OME>" in description[-4096:]


def annotate(pyramid: Pyramid, description: str) -> None:
    from xml.etree import ElementTree

    pyramid.format = "OME-TIFF"
    if "<!ENTITY" in description:
        raise damaged("its OME-XML declares entities")
    try:
        root = ElementTree.fromstring(description)
    except (ElementTree.ParseError, ValueError) as error:
        raise damaged(f"its OME-XML is not valid: {error}") from None
    base = pyramid.levels[0]
    # A file may also hold a label and a macro photo, each with a resolution of its own.
    for pixels in root.iterfind("{*}Image/{*}Pixels"):
        if (pixels.get("SizeY"), pixels.get("SizeX")) == (str(base.height), str(base.width)):
            down, across = (_microns(pixels.attrib, axis) for axis in "YX")
            if across:
                pyramid.mpp = (down or across, across)
            channels = len(pixels.findall("{*}Channel"))
            if channels > 1 and pyramid.unsuitable:
                pyramid.unsuitable = f"a fluorescence or multi-channel image ({channels} channels)"
            return


def _microns(attributes: dict[str, str], axis: str) -> float | None:
    try:
        unit = MICRONS[attributes.get(f"PhysicalSize{axis}Unit", "um")]
        return float(attributes[f"PhysicalSize{axis}"]) * unit
    except (KeyError, ValueError):
        return None
