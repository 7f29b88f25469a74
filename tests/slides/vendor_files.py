"""The smallest synthetic Philips, Leica, Ventana, MRXS and DICOM slides; OpenSlide opens them.

Each takes the pixels of its levels, finest first, at 0.5 µm/px and in steps of 4 (MRXS: of 2).
"""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

TILE = 64
SEQUENCE_END = struct.pack("<HHI", 0xFFFE, 0xE0DD, 0)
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


def philips_xml(mpp, factors):
    def spacing(factor):
        step = f"&quot;{mpp / 1000 * factor}&quot;"
        return f'<Attribute Name="DICOM_PIXEL_SPACING">{step} {step}</Attribute>'

    representations = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing(factor)}</DataObject>'
        for factor in factors
    )
    return f"""<?xml version="1.0" encoding="UTF-8" ?><DataObject ObjectType="DPUfsImport">
    <Attribute Name="PIM_DP_SCANNED_IMAGES"><Array><DataObject ObjectType="DPScannedImage">
    <Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>{spacing(1)}
    <Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>{representations}</Array>
    </Attribute></DataObject></Array></Attribute></DataObject>"""


def write_philips(folder, levels):
    xml = philips_xml(0.5, [4**index for index in range(len(levels))])
    with tifffile.TiffWriter(folder / "philips.tiff") as file:
        for index, pixels in enumerate(levels):
            text = f"level={index}" if index else xml
            kind = {"subfiletype": int(index > 0), "software": "Philips DP v1.0"}
            file.write(padded(pixels), description=text, **kind, **JPEG_TILES)
    return folder / "philips.tiff"


def write_leica(folder, levels, margin=(40, 80), others=()):
    """The scanned area starts `margin` (x, y) pixels into a larger, empty slide.

    Each of `others` is a further image's levels, its corner (x, y), and its nm per pixel.
    """
    regions, images, pages = [(levels, margin, 500), *others], "", []
    for pyramid, (x, y), nm in regions:
        dimensions = ""
        for index, pixels in enumerate(pyramid):
            size = f'sizeX="{pixels.shape[1]}" sizeY="{len(pixels)}"'
            dimensions += f'<dimension {size} r="{index}" ifd="{len(pages)}"/>'
            pages.append((pixels, 1e7 / nm / 4**index))
        height, width = (nm * side for side in pyramid[0].shape[:2])
        images += f"""<image><pixels>{dimensions}</pixels>
        <view sizeX="{width}" sizeY="{height}" offsetX="{500 * x}" offsetY="{500 * y}"/>
        <scanSettings><objectiveSettings><objective>{10_000 / nm:g}</objective></objectiveSettings>
        <illuminationSettings><illuminationSource>brightfield</illuminationSource>
        </illuminationSettings></scanSettings></image>"""
    ends = [500 * np.add(at, margin) + nm * np.array(p[0].shape[1::-1]) for p, at, nm in regions]
    width, height = np.max(ends, axis=0)
    images += f"""<image><pixels><dimension sizeX="16" sizeY="16" r="0" ifd="{len(pages)}"/>
    </pixels>
    <view sizeX="{width}" sizeY="{height}" offsetX="0" offsetY="0"/><scanSettings>
    <illuminationSettings><illuminationSource>brightfield</illuminationSource>
    </illuminationSettings></scanSettings></image>"""
    pages.append((levels[0][:16, :16], 1))  # the macro photo
    xml = f"""<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
    <collection sizeX="{width}" sizeY="{height}">{images}</collection></scn>"""
    with tifffile.TiffWriter(folder / "leica.scn", bigtiff=True) as file:
        for pixels, per_cm in pages:
            resolution = {"resolution": (per_cm, per_cm), "resolutionunit": "CENTIMETER"}
            file.write(pixels, description=xml, **resolution, **JPEG_TILES)
    return folder / "leica.scn"


def write_ventana(folder, frames, areas, overlap, across="RIGHT"):
    """`frames` holds the camera's tiles side by side. It is reduced by plain subsampling.

    Each area is its first tile (row, column), its (rows, columns), and its Pos-X and Pos-Y.
    """
    infos = origins = ""
    for number, ((row, column), (rows, columns), (x, y)) in enumerate(areas):
        # Tiles are numbered in a snake, from the lower left.
        numbers = np.arange(1, rows * columns + 1).reshape(rows, columns)
        numbers[1::2] = numbers[1::2, ::-1]
        joints = [(across, numbers[:, :-1], numbers[:, 1:]), ("UP", numbers[:-1], numbers[1:])]
        infos += f'<ImageInfo AOIScanned="1" NumRows="{rows}" NumCols="{columns}" '
        infos += f'Width="{TILE}" Height="{TILE}" Pos-X="{x}" Pos-Y="{y}">'
        infos += "".join(
            f'<TileJointInfo Confidence="100" Direction="{direction}" Tile1="{one}" '
            f'Tile2="{two}" OverlapX="{overlap[1]}" OverlapY="{overlap[0]}"/>'
            for direction, ones, twos in joints
            for one, two in zip(ones.flat, twos.flat, strict=True)
        )
        infos += "</ImageInfo>"
        origins += f'<AOI{number} OriginX="{column * TILE}" OriginY="{row * TILE}"/>'
    stitching = f"<EncodeInfo><SlideStitchInfo>{infos}</SlideStitchInfo>"
    stitching += f"<AoiOrigin>{origins}</AoiOrigin></EncodeInfo>"
    scanner = '<Metadata><iScan Magnification="20" ScanRes="0.5"/></Metadata>'

    def xmp(text):
        return {"extratags": [(700, "B", len(text), text.encode(), True)], "metadata": None}

    with tifffile.TiffWriter(folder / "ventana.bif", bigtiff=True) as file:
        file.write(frames[:16, :16], description="Label_Image", **xmp(scanner))
        for index in range(3):
            options = {"tile": (TILE, TILE), "compression": "zlib", **xmp(stitching)}
            text = f"level={index} mag={20 / 2**index:g} quality=90"
            file.write(frames[:: 2**index, :: 2**index], description=text, **options)
    return folder / "ventana.bif"


def write_mrxs(folder, frames, overlap=0, divisions=1, positions=None, layer=None, **options):
    """`frames` holds the camera's frames side by side. It is reduced by plain subsampling.

    The first frame is left out, as a scanner leaves out bare glass. `positions` are each
    frame's (x, y), listed in `layer`. The options are `kind` of image, and the `first` level.
    """
    kind, first = options.get("kind", "JPEG"), options.get("first", 0)
    encode = {"JPEG": imagecodecs.jpeg8_encode, "PNG": imagecodecs.png_encode}.get(kind, _bmp)
    frames = frames.copy()
    frames[: TILE * divisions, : TILE * divisions] = 255

    def image_at(step, row, column):
        return encode(padded(frames[::step, ::step][row * TILE :, column * TILE :][:TILE, :TILE]))

    grid, layout = np.array(frames.shape[:2]) // TILE, (overlap, divisions, positions, layer)
    return write_mrxs_images(folder, image_at, grid, TILE, range(first, 4), kind, *layout)


def write_mrxs_images(
    folder, image_at, grid, side, halvings, kind, overlap, divisions, positions=None, layer=None
):
    """`image_at(downsample, row, column)` gives each compressed image of `side` pixels."""
    (folder / "mirax").mkdir()
    down, across = grid
    settings = f"""\ufeff[GENERAL]\nSLIDE_VERSION=1.9\nSLIDE_ID = id\nIMAGENUMBER_X={across}
IMAGENUMBER_Y={down}\nOBJECTIVE_MAGNIFICATION=20\nCameraImageDivisionsPerSide={divisions}
[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data0000.dat
[HIERARCHICAL]\nHIER_COUNT=1\nNONHIER_COUNT=2\nINDEXFILE=Index.dat
NONHIER_0_NAME=Other\nNONHIER_0_COUNT=2\nNONHIER_1_NAME={layer}\nNONHIER_1_COUNT=1
HIER_0_NAME=Slide zoom level\nHIER_0_COUNT={len(halvings)}
"""
    settings += "".join(f"HIER_0_VAL_{n}_SECTION=LEVEL_{n}\n" for n in range(len(halvings)))
    data = b"".join(struct.pack("<b2i", 1, x, y) for x, y in positions or [])
    data = bytearray(zlib.compress(data) if layer == "StitchingIntensityLayer" else data)
    index = bytearray(b"01.02id" + struct.pack("<2i40xi", 15, 47, 59))
    index += struct.pack("<9i", 0, 67, 1, 0, 0, 0, 0, len(data), 0)
    for number, halving in enumerate(halvings):
        step = 2**halving
        settings += f"""[LEVEL_{number}]\nIMAGE_CONCAT_FACTOR={1 if number else halving}
OVERLAP_X={overlap / step}\nOVERLAP_Y={overlap / step}\nIMAGE_FORMAT={kind}
MICROMETER_PER_PIXEL_X={step / 2}\nMICROMETER_PER_PIXEL_Y={step / 2}
IMAGE_FILL_COLOR_BGR=16777215\nDIGITIZER_WIDTH={side}\nDIGITIZER_HEIGHT={side}\n"""
        struct.pack_into("<i", index, 15 + 4 * number, len(index))
        index += struct.pack("<2i", 0, len(index) + 8)
        cells = list(np.ndindex(-(-down // step), -(-across // step)))
        cells = [cell for cell in cells if (max(cell) + 1) * step > divisions]
        per_page = 1 + len(cells) // 100
        for at, (row, column) in enumerate(cells):
            if at % per_page == 0:
                count = min(per_page, len(cells) - at)
                following = (len(index) + 8 + 16 * count) * (at + count < len(cells))
                index += struct.pack("<2i", count, following)
            image = image_at(step, row, column)
            index += struct.pack("<4i", (row * across + column) * step, len(data), len(image), 0)
            data += image
    (folder / "mirax" / "Slidedat.ini").write_text(settings, "utf-8")
    (folder / "mirax" / "Index.dat").write_bytes(index)
    (folder / "mirax" / "Data0000.dat").write_bytes(data)
    (folder / "mirax.mrxs").write_bytes(imagecodecs.jpeg8_encode(np.zeros((8, 8, 3), "u1")))
    return folder / "mirax.mrxs"


def _bmp(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "BMP")
    return buffer.getvalue()


def write_dicom(folder, levels, series="2.25.77", **options):
    for number, pixels in enumerate(levels):
        write_instance(folder / f"level{number}.dcm", pixels, 0.5 * 4**number, series, **options)
    return folder / "level0.dcm"


def write_instance(path, pixels, mpp, series="2.25.77", frames=None, changes=(), **options):
    """One DICOM file. `changes` are (tag, kind, value); a value of None removes the element.

    The options are `syntax`, `table` (list the frames' offsets) and `fragments` (for each frame).
    """
    syntax = options.get("syntax", "1.2.840.10008.1.2.4.50")
    frames = frames or [tile for _, _, tile in jpeg_tiles(pixels)]
    whole_slide, spacing = "1.2.840.10008.5.1.4.1.1.77.1.6", f"{mpp / 1000:.9g}"
    elements = [
        (0x00020002, "UI", whole_slide),
        (0x00020010, "UI", syntax),
        (0x00080008, "CS", "ORIGINAL\\PRIMARY\\VOLUME\\NONE"),
        (0x00080016, "UI", whole_slide),
        (0x00080018, "UI", f"{series}.{zlib.crc32(path.name.encode())}"),
        (0x00081115, "SQ", [[(0x0020000E, "UI", "2.25.1")]]),  # another series, referred to
        (0x0020000E, "UI", series),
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
        (0x52009229, "SQ", [[(0x00289110, "SQ", [[(0x00280030, "DS", f"{spacing}\\{spacing}")]])]]),
    ]
    by_tag = {element[0]: element for element in (*elements, *changes)}
    explicit = syntax != "1.2.840.10008.1.2"
    coded = [
        _element(*element, explicit or element[0] < 0x00030000)
        for _, element in sorted(by_tag.items())
        if element[2] is not None
    ]
    if ".1.2.4." in syntax or syntax.endswith(".5"):
        frames = [frame + bytes(len(frame) % 2) for frame in frames]
        cuts = [(0, 100), (100, None)] if options.get("fragments") else [(0, None)]
        frames = [b"".join(_item(frame[a:b]) for a, b in cuts) for frame in frames]
        offsets = np.cumsum([0, *map(len, frames[:-1])], dtype="<u4")
        pixel_data = struct.pack("<HH2s2xi", 0x7FE0, 0x10, b"OB", -1)
        pixel_data += _item(offsets.tobytes() * options.get("table", False))
        pixel_data += b"".join(frames) + SEQUENCE_END
    else:
        pixel_data = _element(0x7FE00010, "OB", b"".join(frames), explicit)
    length = _element(0x00020000, "UL", len(coded[0] + coded[1]), True)
    path.write_bytes(b"".join([bytes(128), b"DICM", length, *coded, pixel_data]))
    return path


def _element(tag, kind, value, explicit):
    length = None
    if isinstance(value, list):
        items = [b"".join(_element(*one, explicit) for one in item) for item in value]
        value = b"".join(map(_item, items))
        if tag % 2:  # both ways to end a sequence are used
            value, length = value + SEQUENCE_END, 2**32 - 1
    elif isinstance(value, int):
        value = value.to_bytes(2 if kind == "US" else 4, "little")
    elif isinstance(value, str):
        value = (value + ("\0" if kind == "UI" else " ") * (len(value) % 2)).encode()
    layout = "<HH0sI" if not explicit else "<HH2s2xI" if kind in ("SQ", "OB") else "<HH2sH"
    return struct.pack(layout, tag >> 16, tag & 0xFFFF, kind.encode(), length or len(value)) + value


def _item(data):
    return struct.pack("<HHI", 0xFFFE, 0xE000, len(data)) + data
