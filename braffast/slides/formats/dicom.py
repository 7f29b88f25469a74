"""Opening the files of a DICOM slide one by one."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from braffast.slides.codecs import openslide
from braffast.slides.source import UnreadableError

HEADER_BYTES = 2**16
MAX_INSTANCES = 64


def open_instances(path: Path, series: str, resources: ExitStack) -> Iterator[openslide.Handle]:
    """OpenSlide joins all the files in a folder, so each is linked into a folder of its own."""
    import tempfile

    members = [file for file in path.parent.iterdir() if _is_in_series(file, series)]
    if len(members) > MAX_INSTANCES:
        return
    for file in members:
        # A label or an overview does not open alone, and not every system allows links.
        with suppress(OSError, UnreadableError):
            link = Path(resources.enter_context(tempfile.TemporaryDirectory()), "level.dcm")
            link.symlink_to(file)
            handle = resources.enter_context(openslide.open_handle(link))
            if handle.properties.get("dicom.SeriesInstanceUID") == series:
                yield handle


def _is_in_series(path: Path, series: str) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return series.encode() in file.read(HEADER_BYTES)
    return False
