"""Every docstring's examples run, each in a new folder of small synthetic files.

    S1.ndpi      512 x 640 pixels at 1 µm/px
    S1.geojson   its outline: "Tumor", a square of 256 pixels, and "Stroma"
    cohort.csv   24 patients' slides/: label, site, stage, msi, subtype, signature, months, died
    braf.model   trained on cohort.csv, whose classes are "wild type" and "mutant"

`bf` and `np` are imported, beside the names of the docstring's own module.
"""

import doctest
import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest

import braffast as bf
from braffast.demo.tissue import compose, textures
from braffast.demo.writer import write_ndpi, write_tiff
from braffast.files import csv_line
from tests.command.tools import write_outline

PACKAGE = Path(bf.__file__).parent
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def docstrings():
    for path in sorted(PACKAGE.rglob("*.py")):
        if ">>> " in path.read_text("utf-8"):
            name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            module = importlib.import_module(name.removesuffix(".__init__"))
            found = doctest.DocTestFinder().find(module, extraglobs={"bf": bf, "np": np})
            yield from (test for test in found if test.examples)


DOCSTRINGS = list(docstrings())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("examples"), np.random.default_rng(0)
    tiles = list(textures(random).values())

    def draw(rows, columns, mucin):
        squares = random.choice(4, (rows // 32, columns // 32), p=[(1 - mucin) / 3] * 3 + [mucin])
        squares[0] = -1
        return compose(tiles, squares.repeat(32, 0).repeat(32, 1), random)

    write_ndpi(folder / "S1.ndpi", draw(256, 320, 0.6).repeat(2, 0).repeat(2, 1), 1.0)
    write_outline(folder / "S1.geojson", Tumor=(128, 128, 384, 384), Stroma=(400, 128, 600, 384))
    lines = ["slide,patient,label,site,stage,msi,subtype,signature,months,died,synthetic\n"]
    for n in range(24):
        name, mutant = f"slides/p{n:02}.tiff", n % 2
        write_tiff(folder / name, draw(288, 256, 0.1 + 0.5 * mutant), 2.0, downsamples=(1, 4))
        groups = "AB"[n // 12], ("II", "III")[n // 2 % 2], ("MSS", "MSI")[n % 3 == 0], "xyz"[n % 3]
        numbers = round(mutant + random.normal(0, 0.4), 2), 60 - 25 * mutant - n, int(n % 5 > 0)
        label = ("wild type", "mutant")[mutant]
        lines.append(csv_line([name, f"p{n:02}", label, *groups, *numbers, "yes"]))
    (folder / "cohort.csv").write_text("".join(lines))
    bf.train(bf.read_cohort(folder / "cohort.csv")).save(folder / "braf.model")
    return folder


@pytest.mark.parametrize("test", DOCSTRINGS, ids=lambda test: test.name)
def test_examples(test, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    report = []
    failed, _ = doctest.DocTestRunner(optionflags=FLAGS).run(test, out=report.append)
    assert not failed, "".join(report)


def test_no_example_is_left_out():
    written = sum(path.read_text("utf-8").count(">>> ") for path in PACKAGE.rglob("*.py"))
    assert sum(len(test.examples) for test in DOCSTRINGS) == written
    assert not [t.name for t in DOCSTRINGS if any(doctest.SKIP in e.options for e in t.examples)]
