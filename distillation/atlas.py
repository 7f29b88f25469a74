"""Fields from the whole sections of the Pathology Atlas, which are stored as Deep Zoom tiles."""

import io
import math
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from distillation.repositories import Repository

# The coarsest level that is read, in µm/px.
_COARSEST = 1.2
# The overview, from which the fields are chosen, is this many levels above it.
_OVERVIEW_LEVELS = 4
# A pixel of the overview is tissue if its green is this far below that of the glass.
_BELOW_GLASS = 8
_LEAST_TISSUE = 0.5


class Section(NamedTuple):
    case: str  # a repository of github.com/pathologyatlas
    commit: str
    mpp: float  # from the scanner where it has three decimals, and otherwise judged by its nuclei
    image: str = "HE"


SECTIONS = (
    Section("acute-appendicitis", "849c2c25", 0.5),
    Section("anthracosis", "6465415ad", 0.36),
    Section("anthracosis", "6465415ad", 0.36, "HE2"),
    Section("breast-lobular-carcinoma", "da003f03f", 0.253),
    Section("carcinogenesis", "ac2bae2b", 0.36),
    Section("celiac-disease", "9b91aa64", 0.25),
    Section("duodenum-tubular-adenoma", "09c6fab2", 0.263),
    Section("ectopic-pancreas", "211ac600", 0.263),
    Section("endometrial-polyp", "7832204", 0.5),
    Section("endometriosis", "97534aa2", 0.5),
    Section("erosion", "7c93e20", 0.25),
    Section("fat-necrosis", "00588b4d", 0.4),
    Section("fistula", "e10b1da9", 0.405),
    Section("gallbladder-adenomyoma", "325e46c", 0.5),
    Section("gastritis-cystica-profunda", "34d05030", 0.36),
    Section("giardia", "f8ffccdb", 0.263),
    Section("hacettepe-com-case-1", "3d2d85d9", 0.361),
    Section("hacettepe-com-case-10", "0854ead2", 0.253),
    Section("helicobacterpylori", "10438c65", 0.25),
    Section("hodgkin", "5d6799e3", 0.25),
    Section("hyperplasticpolyp", "140cf025", 0.25, "case1"),
    Section("ICE1-WDNET-duodenum", "4919e28c", 0.253),
    Section("insidious-lymph-node-metastasis", "a4786211", 0.25),
    Section("ischemia-gangrenous-cholecystitis", "23d74b29", 0.504),
    Section("lung-squamous-cell-carcinoma", "a34950dc", 0.263, "HE1"),
    Section("lung-squamous-cell-carcinoma", "a34950dc", 0.263, "HE2"),
    Section("metaplasia", "de2fa6d", 0.253),
    Section("myxoidliposarcoma", "0ce43498", 0.5),
    Section("necrotisinggranuloma", "b6fe450b", 0.5),
    Section("ovarianserousmicropapillary", "f2d0d909", 0.5),
    Section("pancreas-adenosquamous", "d7772f1d", 0.263),
    Section("PDAC-adrenal-invasion", "f0fcb70d", 0.526),
    Section("PDAC-benign-vs-malignant", "f5018e89", 0.376),
    Section("PDAC-tru-cut", "2e3a2daf", 0.252, "HE1"),
    Section("PDAC-tru-cut", "2e3a2daf", 0.252, "HE2"),
    Section("pleomorphism", "2f5cd05f", 0.5),
    Section("rokitansky-aschoff-sinus", "4c515334", 0.361),
    Section("signet-ring-cell-carcinoma", "28122e6c", 0.253),
    Section("tubularadenoma", "0700dcd", 0.25, "tubular-adenoma-with-stalk/z_0"),
)


class Level:
    """One level of a section, `halvings` above its full resolution."""

    def __init__(self, clones: Path, section: Section, halvings: int) -> None:
        repository = Repository(clones, f"pathologyatlas/{section.case}", section.commit)
        image = ElementTree.fromstring(repository.file(f"{section.image}.dzi"))
        size = image.find("{*}Size")
        full = float(size.get("Width")), float(size.get("Height"))
        number = math.ceil(math.log2(max(full))) - halvings
        tiles = repository.folder(f"{section.image}_files/{number}")
        self._tiles = {Path(name).stem: tile for name, tile in tiles.items()}
        self._side = int(image.get("TileSize"))
        self._overlap = int(image.get("Overlap"))
        self.width, self.height = (int(side) >> halvings for side in full)

    def read(self, left: int, top: int, width: int, height: int) -> Image.Image:
        side = self._side
        found = Image.new("RGB", (width, height), "white")
        for row in range(top // side, (top + height - 1) // side + 1):
            for column in range(left // side, (left + width - 1) // side + 1):
                tile = self._tiles.get(f"{column}_{row}")
                if tile is not None:  # some converters leave out glass
                    x = max(column * side - self._overlap, 0)
                    y = max(row * side - self._overlap, 0)
                    found.paste(Image.open(io.BytesIO(tile)), (x - left, y - top))
        return found


def windows_at(
    clones: Path, section: Section, microns: float, places: list[tuple[int, int]]
) -> list[Image.Image]:
    """Return the squares at these rows and columns of a grid, `microns` wide."""
    halvings = int(math.log2(_COARSEST / section.mpp))
    level = Level(clones, section, halvings)
    side = microns / section.mpp / 2**halvings
    corners = np.rint(np.array(places) * side).astype(int).tolist()
    return [level.read(left, top, round(side), round(side)) for top, left in corners]


def section_fields(
    clones: Path, section: Section, microns: float, most: int, random: np.random.Generator
) -> list[Image.Image]:
    """Return up to `most` squares of tissue, `microns` wide, at the scale of their level."""
    halvings = int(math.log2(_COARSEST / section.mpp))
    level = Level(clones, section, halvings)
    overview = Level(clones, section, halvings + _OVERVIEW_LEVELS)
    side = round(microns / section.mpp / 2**halvings)
    # Fields overlap by up to a third, so that a biopsy gives enough of them.
    cell = (2 * side // 3) >> _OVERVIEW_LEVELS
    green = np.asarray(overview.read(0, 0, overview.width, overview.height))[..., 1]
    darkness = np.median(green[green > 220]) - green
    rows, columns = overview.height // cell - 1, overview.width // cell - 1
    cells = darkness[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell)
    is_tissue = (cells > _BELOW_GLASS).mean(axis=(1, 3)) >= _LEAST_TISSUE
    # Glands vary from place to place, and are wanted more often than plain fibrous tissue.
    interest = cells.std(axis=(1, 3))[is_tissue]
    count = min(most, len(interest))
    chosen = random.choice(
        np.argwhere(is_tissue), count, replace=False, p=interest / interest.sum()
    )
    corners = (chosen * cell) << _OVERVIEW_LEVELS
    return [level.read(left, top, side, side) for top, left in corners.tolist()]
