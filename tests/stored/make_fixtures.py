"""Write the synthetic fixtures of today's format: python -m tests.stored.make_fixtures

Once a format version is released, its folder must not be written again.
"""

import json
import shutil
from pathlib import Path

import braffast as bf
from braffast.cli.main import run
from braffast.model.file import MODEL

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


if __name__ == "__main__":
    main()
