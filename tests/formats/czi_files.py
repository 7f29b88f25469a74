"""A writer of small synthetic CZI files, which OpenSlide opens unless they use JPEG XR."""

import struct

import imagecodecs
import numpy as np

XML = """<ImageDocument><Metadata><Information><Image><SizeX>{width}</SizeX><SizeY>{height}</SizeY>
<SizeS>{scenes}</SizeS></Image></Information><Scaling><Items>
<Distance Id="X"><Value>5e-07</Value></Distance><Distance Id="Y"><Value>5e-07</Value></Distance>
</Items></Scaling></Metadata></ImageDocument>"""
CODERS = {
    0: lambda rgb: rgb[..., ::-1].tobytes(),
    2: lambda rgb: b"LZW, which is refused",
    4: lambda rgb: _jpeg_xr(rgb),
    5: lambda rgb: imagecodecs.zstd_encode(rgb[..., ::-1].tobytes()),
    6: lambda rgb: b"\3\1\0" + imagecodecs.zstd_encode(rgb[..., ::-1].tobytes()),
}


def write_czi(path, subblocks, compression=0):
    """Each subblock is its pixels, its (top, left), its downsample, and its other indices.

    The directory comes first, so that a cut takes only pixels.
    """
    boxes = np.array([(*at, *np.add(at, p.shape[:2])) for p, at, f, _ in subblocks if f == 1])
    height, width = boxes[:, 2:].max(axis=0) - boxes[:, :2].min(axis=0)
    scenes = len({indices.get("S", 0) for *_, indices in subblocks})
    xml = XML.format(width=width, height=height, scenes=scenes).encode()
    metadata = _segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    attachments_at = 544 + len(metadata)
    metadata += _segment(b"ZISRAWATTDIR", bytes(256))
    directory_at = 544 + len(metadata)
    entries, body, room = b"", b"", 256 * (len(subblocks) + 1)
    for number, (pixels, (top, left), factor, indices) in enumerate(subblocks):
        rows, columns = pixels.shape[:2]
        axes = [("X", left, columns * factor, columns), ("Y", top, rows * factor, rows)]
        axes += [(name, at, 1, 1) for name, at in ({"C": 0, "S": 0, "M": number} | indices).items()]
        position, kind = directory_at + 32 + room + len(body), 3 if pixels.shape[2] == 3 else 0
        entry = struct.pack("<2siqii", b"DV", kind, position, 0, compression)
        entry += struct.pack("<B5xi", 2 * (factor > 1), len(axes))
        entry += b"".join(struct.pack("<4sii4xi", a.encode(), *rest) for a, *rest in axes)
        data, entries = CODERS[compression](pixels), entries + entry
        header = (struct.pack("<iiq", 0, 0, len(data)) + entry).ljust(256, b"\0")
        body += _segment(b"ZISRAWSUBBLOCK", header + data)
    directory = _segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(subblocks)) + entries, room)
    header = struct.pack("<i44xiqq4xq", 1, 0, directory_at, 544, attachments_at)
    path.write_bytes(
        _segment(b"ZISRAWFILE", header.ljust(512, b"\0")) + metadata + directory + body
    )
    return path


def _jpeg_xr(rgb):
    """Zeiss states the pixel format as BGR, which differs from RGB in its GUID's last byte."""
    stream = bytes(imagecodecs.jpegxr_encode(np.ascontiguousarray(rgb), 1.0))
    return stream.replace(b"\x76\x8d\xc9\x0d", b"\x76\x8d\xc9\x0c", 1)


def _segment(kind, data, room=0):
    room = room or -(-len(data) // 32) * 32
    return struct.pack("<16sqq", kind, room, len(data)) + data.ljust(room, b"\0")
