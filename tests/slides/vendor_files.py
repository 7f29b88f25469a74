"""The smallest synthetic Philips, Leica, MRXS and DICOM slides that OpenSlide opens.

Each takes the pixels of its levels, finest first, at 0.5 µm/px and in steps of 4 (MRXS: of 2).
"""

import struct

import imagecodecs
import numpy as np
import tifffile

TILE = 64
JPEG_TILES = {"tile": (TILE, TILE), "compression": "jpeg", "metadata": None}


def padded(pixels):
    extra = [(0, -side % TILE) for side in pixels.shape[:2]]
    return np.pad(pixels, [*extra, (0, 0)], constant_values=255)


def jpeg_tiles(pixels):
    pixels = padded(pixels)
    for top in range(0, len(pixels), TILE):
        for left in range(0, pixels.shape[1], TILE):
            tile = np.ascontiguousarray(pixels[top : top + TILE, left : left + TILE])
            yield top // TILE, left // TILE, bytes(imagecodecs.jpeg8_encode(tile, 90))


def write_philips(folder, levels):
    def spacing(factor):
        step = f"&quot;{0.0005 * factor}&quot;"
        return f'<Attribute Name="DICOM_PIXEL_SPACING">{step} {step}</Attribute>'

    representations = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing(4**index)}</DataObject>'
        for index in range(len(levels))
    )
    xml = f"""<?xml version="1.0" encoding="UTF-8" ?><DataObject ObjectType="DPUfsImport">
    <Attribute Name="PIM_DP_SCANNED_IMAGES"><Array><DataObject ObjectType="DPScannedImage">
    <Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>{spacing(1)}
    <Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>{representations}</Array>
    </Attribute></DataObject></Array></Attribute></DataObject>"""
    with tifffile.TiffWriter(folder / "philips.tiff") as file:
        for index, pixels in enumerate(levels):
            text = f"level={index}" if index else xml
            kind = {"subfiletype": int(index > 0), "software": "Philips DP v1.0"}
            file.write(padded(pixels), description=text, **kind, **JPEG_TILES)
    return folder / "philips.tiff"


def write_leica(folder, levels, margin=(40, 80)):
    """The scanned area starts `margin` (x, y) pixels into a larger, empty slide."""
    height, width = (500 * side for side in levels[0].shape[:2])
    x, y = (500 * side for side in margin)
    dimensions = "".join(
        f'<dimension sizeX="{pixels.shape[1]}" sizeY="{len(pixels)}" r="{index}" ifd="{index}"/>'
        for index, pixels in enumerate(levels)
    )
    xml = f"""<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
    <collection sizeX="{width + 2 * x}" sizeY="{height + 2 * y}"><image>
    <pixels>{dimensions}</pixels>
    <view sizeX="{width}" sizeY="{height}" offsetX="{x}" offsetY="{y}"/>
    <scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
    <illuminationSettings><illuminationSource>brightfield</illuminationSource>
    </illuminationSettings></scanSettings></image></collection></scn>"""
    with tifffile.TiffWriter(folder / "leica.scn", bigtiff=True) as file:
        for index, pixels in enumerate(levels):
            resolution = {"resolution": (2e4 / 4**index,) * 2, "resolutionunit": "CENTIMETER"}
            file.write(pixels, description=xml, **resolution, **JPEG_TILES)
    return folder / "leica.scn"


def write_mrxs(folder, levels):
    """The first tile of the finest level is left out, as a scanner leaves out bare glass."""
    (folder / "mirax").mkdir()
    down, across = (side // TILE for side in levels[0].shape[:2])
    settings = f"""[GENERAL]\nSLIDE_VERSION=1.9\nSLIDE_ID=id\nIMAGENUMBER_X={across}
IMAGENUMBER_Y={down}\nOBJECTIVE_MAGNIFICATION=20\nCameraImageDivisionsPerSide=1
[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data0000.dat
[HIERARCHICAL]\nHIER_COUNT=1\nNONHIER_COUNT=1\nINDEXFILE=Index.dat\nNONHIER_0_NAME=Other
NONHIER_0_COUNT=1\nNONHIER_0_VAL_0=Other\nHIER_0_NAME=Slide zoom level\nHIER_0_COUNT={len(levels)}
"""
    settings += "".join(f"HIER_0_VAL_{n}_SECTION=LEVEL_{n}\n" for n in range(len(levels)))
    index = bytearray(b"01.02id" + struct.pack("<2i", 15, 15) + bytes(4 * len(levels)))
    data = b""
    for number, pixels in enumerate(levels):
        step = 2**number
        settings += f"""[LEVEL_{number}]\nIMAGE_CONCAT_FACTOR={min(number, 1)}\nIMAGE_FORMAT=JPEG
OVERLAP_X=0\nOVERLAP_Y=0\nMICROMETER_PER_PIXEL_X={step / 2}\nMICROMETER_PER_PIXEL_Y={step / 2}
IMAGE_FILL_COLOR_BGR=16777215\nDIGITIZER_WIDTH={TILE}\nDIGITIZER_HEIGHT={TILE}\n"""
        tiles = list(jpeg_tiles(pixels))[number == 0 :]
        struct.pack_into("<i", index, 15 + 4 * number, len(index))
        index += struct.pack("<4i", 0, len(index) + 8, len(tiles), 0)
        for row, column, tile in tiles:
            index += struct.pack("<4i", (row * across + column) * step, len(data), len(tile), 0)
            data += tile
    (folder / "mirax" / "Slidedat.ini").write_text(settings)
    (folder / "mirax" / "Index.dat").write_bytes(index)
    (folder / "mirax" / "Data0000.dat").write_bytes(data)
    (folder / "mirax.mrxs").write_bytes(imagecodecs.jpeg8_encode(levels[-1][:64, :64].copy()))
    return folder / "mirax.mrxs"


def write_dicom(folder, levels):
    for number, pixels in enumerate(levels):
        frames = [tile + bytes(len(tile) % 2) for _, _, tile in jpeg_tiles(pixels)]
        kind = (
            "DERIVED\\PRIMARY\\VOLUME\\RESAMPLED" if number else "ORIGINAL\\PRIMARY\\VOLUME\\NONE"
        )
        whole_slide, spacing = "1.2.840.10008.5.1.4.1.1.77.1.6", 0.0005 * 4**number
        meta = _element(0x00020002, "UI", whole_slide)
        meta += _element(0x00020010, "UI", "1.2.840.10008.1.2.4.50")
        measures = _element(
            0x00289110, "SQ", _item(_element(0x00280030, "DS", f"{spacing}\\{spacing}"))
        )
        elements = [
            (0x00020000, "UL", len(meta)),
            (0x00080008, "CS", kind),
            (0x00080016, "UI", whole_slide),
            (0x00080018, "UI", f"2.25.77.{number + 1}"),
            (0x0020000E, "UI", "2.25.77"),
            (0x00209311, "CS", "TILED_FULL"),
            (0x00280002, "US", 3),
            (0x00280004, "CS", "YBR_FULL_422"),
            (0x00280006, "US", 0),
            (0x00280008, "IS", str(len(frames))),
            (0x00280010, "US", TILE),
            (0x00280011, "US", TILE),
            (0x00280100, "US", 8),
            (0x00280101, "US", 8),
            (0x00280102, "US", 7),
            (0x00280103, "US", 0),
            (0x00480006, "UL", pixels.shape[1]),
            (0x00480007, "UL", len(pixels)),
            (0x00480303, "UL", 1),
            (0x52009229, "SQ", _item(measures)),
        ]
        length, *body = (_element(*element) for element in elements)
        pixel_data = struct.pack("<HH2s2xi", 0x7FE0, 0x10, b"OB", -1)
        pixel_data += b"".join(map(_item, [b"", *frames])) + struct.pack("<HHI", 0xFFFE, 0xE0DD, 0)
        parts = [bytes(128), b"DICM", length, meta, *body, pixel_data]
        (folder / f"level{number}.dcm").write_bytes(b"".join(parts))
    return folder / "level0.dcm"


def _element(tag, kind, value):
    if isinstance(value, int):
        value = value.to_bytes(2 if kind == "US" else 4, "little")
    elif isinstance(value, str):
        value = (value + ("\0" if kind == "UI" else " ") * (len(value) % 2)).encode()
    layout = "<HH2s2xI" if kind == "SQ" else "<HH2sH"
    return struct.pack(layout, tag >> 16, tag & 0xFFFF, kind.encode(), len(value)) + value


def _item(data):
    return struct.pack("<HHI", 0xFFFE, 0xE000, len(data)) + data
