"""Recognising an unfinished copy in a file that already has its full size.

Explorer and many downloaders reserve the whole file first, so that what is missing reads as
zeros. Most decoders stop at those, but in uncompressed pixels they pass for black.
"""

import numpy as np

from braffast.slides.file import SlideFile, UnreadableError

# Copying goes by blocks of at least this size, which the edge of a black area seldom meets.
BLOCK = 512
# Parallel downloads leave gaps on multiples of this.
PAGE = 4096
# No compressed stream but WebP's, nor any text, ends in more zeros than this.
STREAM_ZEROS = 128
# The most of an image that is believed to be a black margin.
MARGIN_SHARE = 1 / 3
# A gap of a thousandth of the pixels is found.
PROBES, PROBE_BYTES = 1024, 64


def unfinished(raw: bool = False) -> UnreadableError:
    return UnreadableError(
        "part of the file holds only zeros, as a copy or download does before it has finished. "
        "Copy it again in full."
        + raw
        * " If that part of the image really is pure black, save it with compression."
    )


def check_stream(file: SlideFile, start: int, stop: int, zeros: int = 0) -> None:
    """Refuse compressed data that runs into the file's last zeros, by over its own `zeros`."""
    cut = file.zeros_from
    if start >= stop or (start < cut and stop - cut <= max(zeros, STREAM_ZEROS)):
        return
    # Some writers pad a JPEG after its end marker.
    if start + 2 > cut or file.read(cut - 2, 2) != b"\xff\xd9":
        raise unfinished()


def check_pixels(
    file: SlideFile, start: int, stop: int, row_bytes: int, padding: int = 0, tile_bytes: int = 0
) -> None:
    """Refuse uncompressed colour pixels with zeros that the picture does not explain.

    `row_bytes` is the length of a row of a tile or strip, and the last `padding` bytes lie
    outside the picture.
    """
    cut = file.zeros_from
    lost = stop - cut - padding
    # A turned picture ends in a row or two of black.
    if lost > 2 * row_bytes:
        if cut % BLOCK == 0 or lost > MARGIN_SHARE * (stop - start) or cut - row_bytes < start:
            raise unfinished(raw=True)
        # A cut leaves a step in the last row, and takes whole tiles. A margin does neither.
        step = any(file.read(cut - row_bytes, (stop - cut) % row_bytes))
        if (step or 0 < tile_bytes <= stop - cut) and not _is_zero(file, start):
            raise unfinished(raw=True)
    check_gaps(file, start, min(stop, cut), row_bytes)


def check_gaps(file: SlideFile, start: int, stop: int, row_bytes: int = 0) -> None:
    """Refuse zeros that start and end exactly on pages, for data whose decoder would not."""
    pages = range(-(-start // PAGE) * PAGE, stop - PROBE_BYTES, PAGE)
    probes = pages[:: max(len(pages) // PROBES, 1)]
    zero = np.array([False, *(_is_zero(file, at) for at in probes), False])
    for first, after in np.flatnonzero(np.diff(zero)).reshape(-1, 2).tolist():
        if first > 0 and after < len(probes):
            begin = _boundary(file, probes[first - 1], probes[first])
            end = _boundary(file, probes[after], probes[after - 1]) + PAGE
            # Whole black tiles or rows can lie on pages by chance, but then on rows as well.
            on_rows = row_bytes and (begin - start) % row_bytes == (end - start) % row_bytes == 0
            sharp = any(file.read(begin - 1, 1)) and not any(file.read(end - PAGE, PAGE))
            if sharp and any(file.read(end, 1)) and not on_rows:
                raise unfinished(raw=bool(row_bytes))


def _is_zero(file: SlideFile, offset: int) -> bool:
    return not any(file.peek(offset, PROBE_BYTES))


def _boundary(file: SlideFile, filled: int, zero: int) -> int:
    """Between two pages, find one that starts with zeros beside one that does not."""
    while abs(zero - filled) > PAGE:
        middle = (filled + zero) // 2 // PAGE * PAGE
        filled, zero = (filled, middle) if _is_zero(file, middle) else (middle, zero)
    return zero
