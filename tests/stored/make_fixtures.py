"""Write the synthetic fixtures of today's format: python -m tests.stored.make_fixtures

Once a format version is released, its folder must not be written again.
"""

import json
import shutil
import tempfile
from pathlib import Path

from PIL import Image

import braffast as bf
from braffast.cli.main import run
from braffast.model.file import MODEL
from tests.tissue import scenes

# Every version is made from the first one's slides and small recipe.
FIRST = Path(__file__).parent / "fixtures" / "v1"
STORED = 2


def main() -> None:
    folder = FIRST.with_name(f"v{MODEL.version}")
    shutil.rmtree(folder, ignore_errors=True)
    cohort, expected = bf.read_cohort(FIRST / "cohort.csv"), {}
    for name, recipe in (("default", "default"), ("paper", FIRST / "small-paper.toml")):
        model = bf.train(cohort, recipe)
        model.save(folder / f"{name}.model")
        found = {slide.name: model.predict(slide) for slide in cohort.slides}
        expected[name] = {
            slide: [each.label, each.score, each.probability] for slide, each in found.items()
        }
        slides = map(str, cohort.slides[:STORED])
        assert not run(["describe", *slides, f"--recipe={recipe}", f"--store={folder / 'store'}"])
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    write_tissue_model(folder)


def write_tissue_model(folder: Path) -> None:
    """A model whose tissue rule is on, and whose finder leans on the tissue classes."""
    with tempfile.TemporaryDirectory() as scratch, scenes.with_synthetic_classifier():
        model = bf.train(scenes.outlined_cohort(Path(scratch)))
    model.save(folder / "tissue.model")
    Image.fromarray(scenes.section(scenes.DILUTED)).save(folder / "tissue.jpg", quality=85)
    found = model.predict(folder / "tissue.jpg", mpp=scenes.MPP)
    expected = {"label": found.label, "score": found.score, "lost": found.lost}
    (folder / "tissue.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
