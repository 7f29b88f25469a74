"""Which files and folders are slides, and which files belong to one."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from braffast.errors import BraffastError
from braffast.files import PathLike
from braffast.slides.dicom import series

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp")
# Listed as slides, so that each is refused by name and none is passed over in silence.
REFUSED = {
    ".vsi": "Olympus VSI",  # a TIFF, but only a preview of the slide in the folder beside it
    **dict.fromkeys((".isyntax", ".i2syntax"), "Philips iSyntax"),
    **dict.fromkeys((".kfb", ".kfbf"), "KFBIO KFB"),
    **dict.fromkeys((".sdpc", ".dyqx"), "Sqray SDPC"),
    **dict.fromkeys((".mds", ".mdsx"), "Motic MDS"),
    **dict.fromkeys((".zarr", ".zarr.zip", ".ozx"), "OME-Zarr"),
    **dict.fromkeys((".dzi", ".szi"), "Deep Zoom"),
    **dict.fromkeys((".ndpis", ".afi"), "multi-file fluorescence"),
    **{".tmap": "UNIC TMAP", ".tron": "InteMedic TRON", ".nd2": "Nikon ND2", ".lif": "Leica LIF"},
    **{".zvi": "Zeiss ZVI", ".oir": "Olympus OIR", ".jp2": "JPEG 2000", ".jxl": "JPEG XL"},
}
SLIDE_SUFFIXES = (
    *(".ndpi", ".svs", ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff", ".avs", ".mrxs"),
    *(".scn", ".bif", ".vms", ".vmu", ".svslide", ".czi", *series.SUFFIXES),
    *PICTURE_SUFFIXES,
    *REFUSED,
)
# `Path` drops one of the two slashes.
_ADDRESS = re.compile(r"([a-z][a-z0-9+]+)://|(s3|gs|az|abfss?|https?|ftp):[/\\]", re.IGNORECASE)
_ZARR_FILES = (".zattrs", ".zgroup", ".zarray", "zarr.json")
_MAX_INDEX_BYTES = 2**20


def find_slides(folder: PathLike, recursive: bool = False) -> list[Path]:
    """List the slides in `folder`, sorted. Hidden files are left out.

    A DICOM series is one slide: its folder if it has that to itself, or else its largest level.
    Formats that cannot be read are listed too, and `open_slide` refuses each by name.
    """
    try:
        return sorted(_slides_in(Path(folder), recursive, {os.path.realpath(folder)}, True))
    except OSError as error:
        raise BraffastError(
            f"{folder}: cannot list the folder: {error.strerror}. Check its path and permissions."
        ) from error


def is_slide_folder(path: PathLike) -> bool:
    """Whether a folder is itself one slide: a DICOM series or a Zarr store. Never raises."""
    with suppress(OSError, ValueError):
        return Path(path).is_dir() and _is_slide_folder(Path(path))
    return False


def slide_files(path: PathLike) -> list[Path]:
    """The files that hold a slide. The list is the same whichever of them names a DICOM slide."""
    path = Path(path)
    suffix = path.suffix.lower()
    if _may_be_series(path):
        folder, name = series.folder_of(path)
        levels = [header.path.name for header in folder.members(name) if header.is_level]
        return [(path.parent if name else path) / level for level in levels] or [path]
    others: set[Path] = set()
    if suffix == ".mrxs":
        others = set(path.with_suffix("").glob("*"))
    elif suffix in (".vms", ".vmu"):
        with path.open("rb") as file:
            names = re.findall(
                rb"(?m)^\w*(?:File|Image)\b[^=\n]*=(.+)", file.read(_MAX_INDEX_BYTES)
            )
        others = {path.parent / os.fsdecode(name.strip()) for name in names}
    return [path, *sorted(other for other in others - {path} if other.is_file())]


def series_paths(path: Path) -> tuple[list[Path], Path | None]:
    """A DICOM slide's files, and its folder if it has that to itself. Never raises."""
    with suppress(OSError, ValueError):
        if _may_be_series(path):
            folder, name = series.folder_of(path)
            home = path.parent if name else path
            home = home if home.name else home.absolute()
            files = [home / header.path.name for header in folder.members(name)]
            return files, home if files and len(folder.slides) == 1 else None
    return [], None


def refusal(name: PathLike) -> str | None:
    """Why a slide of this name cannot be read, and what to do; None if the name does not say."""
    text = os.fsdecode(name)
    if address := _ADDRESS.match(text):
        return (
            f"{(address[1] or address[2]).lower()}:// addresses are not supported. Download the "
            "slide, or mount its bucket or share as a folder, and give that path."
        )
    lower = text.lower().rstrip("/\\")
    kind = next((kind for suffix, kind in REFUSED.items() if lower.endswith(suffix)), None)
    if kind := kind or ("OME-Zarr" if _is_zarr(Path(text)) else None):
        return (
            f"the {kind} format is not supported. Export the slide as a tiled RGB TIFF, an "
            "OME-TIFF or DICOM, with the scanner's software or a converter."
        )
    return None


def _slides_in(folder: Path, recursive: bool, seen: set[str], given: bool) -> Iterator[Path]:
    files, folders = _entries(folder)
    if _is_zarr(folder):
        yield folder
        return
    # A folder that was asked for and holds a single file is more likely a cohort's than a slide's.
    if _holds_one_series(folder, files) and not (given and len(files) == 1):
        yield folder
        yield from (folder / name for name in files if name.lower().endswith(PICTURE_SUFFIXES))
    else:
        named = {folder / name for name in files if name.lower().endswith(SLIDE_SUFFIXES)}
        for index in [path for path in named if path.suffix.lower() in (".vms", ".vmu")]:
            with suppress(OSError, ValueError):
                named -= set(slide_files(index)[1:])
        if any(map(series.may_be_dicom, files)):
            dicom = series.read_folder(folder)
            named -= {folder / h.path.name for headers in dicom.series.values() for h in headers}
            named |= {folder / headers[0].path.name for headers in dicom.slides}
        yield from named
    for inner in (folder / name for name in folders):
        if not recursive:
            yield from [inner] * is_slide_folder(inner)
        elif (real := os.path.realpath(inner)) not in seen:
            seen.add(real)
            try:
                yield from _slides_in(inner, recursive, seen, False)
            except PermissionError:  # such as lost+found
                continue


def _entries(folder: Path) -> tuple[list[str], list[str]]:
    """The names of the files, and of the folders."""
    found: tuple[list[str], list[str]] = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith("."):
                found[entry.is_dir()].append(entry.name)
    return found[0], sorted(found[1])


def _is_slide_folder(folder: Path) -> bool:
    return _is_zarr(folder) or _holds_one_series(folder, _entries(folder)[0])


def _holds_one_series(folder: Path, files: list[str]) -> bool:
    """Pictures beside the series, such as its thumbnail, do not count."""
    others = [name.lower() for name in files if not series.may_be_dicom(name)]
    scans = (n for n in others if n.endswith(SLIDE_SUFFIXES) and not n.endswith(PICTURE_SUFFIXES))
    if len(others) == len(files) or any(scans):
        return False
    dicom = series.read_folder(folder)
    slides = dicom.slides
    return len(slides) == 1 and slides[0][0].is_slide if slides else bool(dicom.broken)


def _is_zarr(folder: Path) -> bool:
    marked = any(os.path.isfile(folder / name) for name in _ZARR_FILES)  # noqa: PTH113 (never raises)
    return marked or folder.suffix.lower() == ".zarr"


def _may_be_series(path: Path) -> bool:
    if not (series.may_be_dicom(path.name) and path.is_file()):  # a pipe could wait for ever
        return path.is_dir()
    with path.open("rb") as file:
        return series.has_signature(file.read(256))
