"""Another tool's features through `evaluate --features`: their accuracy, and the memory needed.

Run ``python -m benchmarks.accuracy.stamp accuracy|memory WORK``. The features are kept there.
"""

import csv
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from benchmarks.accuracy.cohorts import DATA, FOLDS, TCGA_LABELS
from benchmarks.conftest import peak_bytes
from braffast.files import csv_line
from braffast.partials import scratch_folder

TABLE = DATA / "tcga" / "cohort.csv"
# STAMP's default tile, which is also these tiles' size.
TILE_MICRONS, TILE_PIXELS = 256.0, 224
SLIDES, TILES, VALUES = 300, 10_000, 1024


def _write(path: Path, features: np.ndarray, extractor: str) -> None:
    """As STAMP 2 writes a slide's file. The tiles lie in a row."""
    with h5py.File(partial := path.with_name(".partial"), "w") as file:
        file["feats"] = features.astype(np.float16, copy=False)
        file["coords"] = np.float32([(index * TILE_MICRONS, 0) for index in range(len(features))])
        file.attrs.update(stamp_version="2.3.0", extractor=extractor, feat_type="tile")
        file.attrs.update(unit="um", tile_size_um=TILE_MICRONS, tile_size_px=TILE_PIXELS)
    partial.rename(path)


def _write_resnet(rows: list[dict[str, str]], folder: Path) -> None:
    """A file for each patient who has none yet."""
    tiles = defaultdict(list)
    for row in rows:
        if not (folder / f"{row['patient']}.h5").exists():
            tiles[row["patient"]].append(TABLE.parent / row["slide"])
    if tiles:
        from benchmarks.accuracy.resnet import ResNet50

        network = ResNet50()
        folder.mkdir(parents=True, exist_ok=True)
        for patient, paths in tiles.items():
            images = np.array([Image.open(path).convert("RGB") for path in paths])
            _write(folder / f"{patient}.h5", network.features(images), "resnet50")


def _braffast(*arguments: object) -> None:
    subprocess.check_call([sys.executable, "-m", "braffast", *map(str, arguments)])


def accuracy(work: Path) -> None:
    """ResNet-50 features of the TCGA tiles, in STAMP's files, compared with our own result."""
    rows = list(csv.DictReader(TABLE.read_text().splitlines()))
    _write_resnet(rows, work / "resnet50")
    columns = ["patient", "site", *TCGA_LABELS]
    patients = dict.fromkeys(csv_line(row[name] for name in columns) for row in rows)
    (table := work / "patients.csv").write_text(csv_line(columns) + "".join(patients))
    options = [*(f"--label={name}" for name in TCGA_LABELS), "--folds", FOLDS, "-o"]
    ours, theirs = work / "results" / "braffast", work / "results" / "ResNet-50"
    _braffast("evaluate", table, "--features", work / "resnet50", *options, theirs)
    _braffast("evaluate", TABLE, "--recipe=texture", "--store", work / "store", *options, ours)
    _braffast("compare", ours, theirs, "-o", work / "results" / "comparison")


def memory(work: Path) -> None:
    """The peak memory of evaluate on 300 files of 10,000 × 1,024 synthetic features (6 GB)."""
    random = np.random.default_rng(0)
    pool = random.standard_normal((2 * TILES, VALUES), np.float32).astype(np.float16)
    work.mkdir(parents=True, exist_ok=True)
    with scratch_folder(work) as folder:
        for index in range(SLIDES):
            values = pool[random.choice(len(pool), TILES, replace=False)]
            values[:, :8] += index % 2
            _write(folder / f"P{index}.h5", values, "synthetic")
        lines = "".join(f"P{index},{index % 2}\n" for index in range(SLIDES))
        (table := folder / "patients.csv").write_text(f"patient,label\n{lines}")
        peak = peak_bytes("evaluate", table, "--features", folder, "-o", folder / "out")
    print(f"{SLIDES} files of {TILES:,} × {VALUES:,}: a peak of {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    {"accuracy": accuracy, "memory": memory}[sys.argv[1]](Path(sys.argv[2]))
