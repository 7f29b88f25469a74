"""A seeded synthetic cohort: real pyramidal files, and a table with clinical columns."""

from pathlib import Path

import numpy as np

from braffast.demo.tissue import compose, smooth_noise, textures
from braffast.demo.writer import write_ndpi, write_tiff
from braffast.errors import BraffastError
from braffast.files import atomic_write, csv_line
from braffast.kernels.threads import ordered_map, thread_count
from braffast.progress import tracked
from braffast.slides.resolution import WORKING_MPP

TRAINING, UNSEEN = 72, 30
_SHAPE, _CELL = (896, 1152), 4
_MARKER = "SYNTHETIC.txt"
_NOTE = "`braffast demo` drew these slides and made up these patients. None of it is real.\n"


def write_cohort(
    folder: Path, seed: int, threads: int | None = None, progress: bool = False
) -> None:
    """Write slides/, cohort.csv and unseen.csv. Mutants tend to have more mucin."""
    if folder.is_dir() and any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise BraffastError(
            f"{folder}: it holds other files, which the demo might replace. Name a new folder."
        )
    with atomic_write(folder / _MARKER) as file:
        file.write(_NOTE.encode())
    tiles = list(textures(np.random.default_rng(seed)).values())

    def write_patient(number: int) -> dict[str, object]:
        random, mutant = np.random.default_rng([seed, number]), number % 3 == 0
        signature = (0.8 if mutant else -0.8) + random.normal(0, 0.45)
        # How the tissue looks follows the signature only loosely, so the classes overlap.
        image = compose(tiles, _layout(signature + random.normal(0, 0.7), random), random)
        kind = number // 3 % 3
        name = f"slides/synthetic-{number:03}{('.ndpi', '.svs', '.tiff')[kind]}"
        if kind == 0:
            write_ndpi(folder / name, image, WORKING_MPP)
        else:
            write_tiff(folder / name, image, WORKING_MPP, subsampling="444", aperio=kind == 1)
        lifetime, followed = random.exponential(35 if mutant else 90), random.uniform(24, 84)
        return {
            "slide": name,
            "patient": f"synthetic-{number:03}",
            "label": "mutant" if mutant else "wild type",
            "site": "ABC"[kind],
            "signature": round(signature, 2),
            "msi": "MSI-H" if random.random() < (0.55 if mutant else 0.1) else "MSS",
            "stage": "III" if random.random() < 0.6 else "II",
            "months": round(min(lifetime, followed), 1),
            "died": int(lifetime < followed),
            "synthetic": "yes",
        }

    numbers = range(1, TRAINING + UNSEEN + 1)
    written = ordered_map(write_patient, numbers, thread_count(threads))
    rows = list(tracked(written, len(numbers), "Drawing", "slide", progress))
    for name, part in (("cohort.csv", rows[:TRAINING]), ("unseen.csv", rows[TRAINING:])):
        with atomic_write(folder / name) as file:
            file.write("".join(map(csv_line, [rows[0], *(row.values() for row in part)])).encode())


def _layout(look: float, random: np.random.Generator) -> np.ndarray:
    """Which texture each pixel has: stroma, glands, solid tumour or mucin, and -1 for glass."""
    shape = (_SHAPE[0] // _CELL, _SHAPE[1] // _CELL)
    leanings = np.array([0, 0.3 - 0.45 * look, -0.3 + 0.15 * look, -0.4 + 0.5 * look])
    choice = np.argmax([smooth_noise(random, shape, 11) + leaning for leaning in leanings], axis=0)
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in shape), indexing="ij")
    choice[np.hypot(y, x) + 0.06 * smooth_noise(random, shape, 14) > 0.88] = -1
    return choice.astype(np.int8).repeat(_CELL, 0).repeat(_CELL, 1)
