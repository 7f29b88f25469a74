import struct

import pytest

from braffast.slides.slide import open_slide
from braffast.slides.tiff.directory import Tag
from tests.slides import ndpi_files
from tests.slides.pictures import picture


@pytest.mark.parametrize("out_of_line", [True, False])
@pytest.mark.parametrize("text", ["Cy5", ""])
def test_a_filter_set_short_enough_to_fit_in_its_entry(tmp_path, text, out_of_line):
    stream, tags = ndpi_files.page(picture(64, 128), 20, 4)
    path = ndpi_files.write_pages(
        tmp_path / "a.ndpi", [(stream, tags | {Tag.NDPI_FILTER_SET: text})]
    )
    if out_of_line:
        entry = struct.pack("<HHI", Tag.NDPI_FILTER_SET, 2, len(text) + 1)  # 2 is text
        at = path.read_bytes().rindex(entry) + len(entry)
        data = bytearray(path.read_bytes().ljust(0x4141, b"\1"))  # an offset that reads as "AA"
        data[at : at + 4] = len(data).to_bytes(4, "little")
        path.write_bytes(data + text.encode() + b"\0")
    with open_slide(path) as slide:
        assert slide.unsuitable == (f"a fluorescence scan (filter set {text})" if text else None)
