"""Running the command on a copy of the synthetic fixtures."""

import contextlib
import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from braffast.cli.main import run

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/stored/fixtures/v1"
COMMAND = [sys.executable, "-m", "braffast"]
# So that a child process finds the code under test from any folder.
ENVIRONMENT = os.environ | {
    "PYTHONPATH": str(Path(sys.modules["braffast"].__file__).parents[1]),
    "OPENBLAS_NUM_THREADS": "1",
}
S0, S1, S2 = "slides/s00.tiff", "slides/s01.tiff", "slides/s02.ndpi"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc, signals or limits")


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return rows_of(self.out)

    @property
    def error(self):
        """The one error of a run that failed."""
        assert self.status == 1 and "Traceback" not in self.err, self
        _, error = ("\n" + self.err).split("\nbraffast: ")
        return error


@pytest.fixture
def work(tmp_path, monkeypatch):
    """The working folder: slides/, cohort.csv, default.model, paper.model, small-paper.toml."""
    folder = shutil.copytree(FIXTURES, tmp_path / "work", ignore=shutil.ignore_patterns("store"))
    monkeypatch.chdir(folder)
    return folder


def braffast(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run(list(map(str, arguments)))
    return Done(status, out.getvalue(), err.getvalue())


def in_process(command, **options):
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", env=ENVIRONMENT, timeout=300, **options
    )
    return Done(done.returncode, done.stdout, done.stderr)


def python(script):
    return in_process([sys.executable, "-c", script])


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def rows_in(path):
    return rows_of(Path(path).read_bytes().decode())


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*")}


def entries_in(store):
    return list(Path(store).glob("*.descriptors"))


def litter(folder="."):
    return [path.name for path in Path(folder).rglob(".*")]


def write_outline(path, **boxes):
    """Each class is a box: left, top, right, bottom."""
    features = [
        {
            "type": "Feature",
            "properties": {"classification": {"name": name}},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[x, y], [right, y], [right, end], [x, end], [x, y]]],
            },
        }
        for name, (x, y, right, end) in boxes.items()
    ]
    Path(path).write_text(json.dumps({"type": "FeatureCollection", "features": features}))
