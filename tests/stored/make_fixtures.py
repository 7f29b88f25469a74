"""Write the synthetic fixtures of today's format: python -m tests.stored.make_fixtures

Once a format version is released, its folder must not be written again.
"""

import json
import shutil
from pathlib import Path

import numpy as np

import braffast as bf
from braffast.cli.main import run
from braffast.demo.tissue import compose, textures
from braffast.demo.writer import write_ndpi, write_tiff
from braffast.model.file import MODEL

SLIDES, STORED, SIDE = 12, 2, 128
SMALL_PAPER = """\
base = "paper"
patch_words = 8
window = 2
window_words = 4
feature_counts = [4, 8]
costs = [1.0, 8.0]
gammas = [1.0]
inner_folds = 3
"""


def write_slides(folder: Path) -> None:
    random = np.random.default_rng(0)
    tiles, lines = list(textures(random).values()), ["slide,patient,label,synthetic"]
    for number in range(SLIDES):
        choice = np.full((SIDE, SIDE), 2)
        choice[: random.integers(48, 96)] = number % 2
        name = f"slides/s{number:02}.{'ndpi' if number % 3 == 2 else 'tiff'}"
        image = compose(tiles, choice, random)
        if name.endswith("ndpi"):
            write_ndpi(folder / name, image, 1.82, downsamples=(1, 4))
        else:
            write_tiff(folder / name, image, 1.82, downsamples=(1,), tile=SIDE)
        lines.append(f"{name},synthetic-{number:02},{('wild type', 'mutant')[number % 2]},yes")
    (folder / "cohort.csv").write_bytes("\n".join([*lines, ""]).encode())
    (folder / "small-paper.toml").write_bytes(SMALL_PAPER.encode())


def main() -> None:
    folder = Path(__file__).parent / "fixtures" / f"v{MODEL.version}"
    shutil.rmtree(folder, ignore_errors=True)
    write_slides(folder)
    cohort, expected = bf.read_cohort(folder / "cohort.csv"), {}
    for name, recipe in (("default", "default"), ("paper", folder / "small-paper.toml")):
        model = bf.train(cohort, recipe)
        model.save(folder / f"{name}.model")
        found = {slide.name: model.predict(slide) for slide in cohort.slides}
        expected[name] = {
            slide: [each.label, each.score, each.probability] for slide, each in found.items()
        }
        slides = map(str, cohort.slides[:STORED])
        assert not run(["describe", *slides, f"--recipe={recipe}", f"--store={folder / 'store'}"])
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
