"""The examples, built and run as a user would, against the installed package."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import braffast as bf
from braffast.demo.writer import write_ndpi, write_tiff

EXAMPLES = Path(__file__).parents[2] / "examples"
INCLUDE = Path(bf.get_include())


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.fixture
def run_script(monkeypatch, capsys):
    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run_script


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler named cc")
def test_the_c_program_builds_from_the_shipped_sources(draw, tmp_path):
    program, image = tmp_path / "describe", draw(100, 170, 0.3, 0)
    sources = [EXAMPLES / "describe.c", *(INCLUDE / "src_c").glob("*.c")]
    # Unoptimised, only since that compiles sooner.
    run("cc", "-std=c11", f"-I{INCLUDE}", *sources, "-lm", "-o", program)
    printed = run(program, "100", "170", input=image.tobytes())
    wanted = bf.describe(image).reshape(15, 96)
    np.testing.assert_allclose(np.loadtxt(printed.splitlines()), wanted, rtol=1e-3, atol=1e-5)


def test_the_cython_module_needs_nothing_linked(draw, tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0 -g0")
    folder = shutil.copytree(EXAMPLES / "cython_module", tmp_path / "module")
    image = draw(100, 170, 0.3, 0)
    codebook = bf.describe(image).reshape(15, 96)[::-1].copy()
    np.savez(folder / "input.npz", rgb=image, codebook=codebook)
    run(sys.executable, "setup.py", "build_ext", "--inplace", cwd=folder)
    script = "import numpy, patch_codes; print(*patch_codes.patch_codes(**numpy.load('input.npz')))"
    printed = run(sys.executable, "-c", script, cwd=folder)
    assert list(map(int, printed.split())) == list(range(14, -1, -1))


def test_cython_is_offered_every_function_of_the_header():
    header = re.sub(r"/\*.*?\*/", "", (INCLUDE / "braffast.h").read_text(), flags=re.DOTALL)
    functions = set(re.findall(r"\b(bf_\w+)\(", header))
    assert "bf_describe" in functions
    assert set(bf.__pyx_capi__) == functions
    source = (EXAMPLES.parent / "braffast/kernels/_core.pyx").read_text()
    assert set(re.findall(r"SHARE\((bf_\w+)\)", source)) == functions


@pytest.mark.parametrize(("suffix", "mpp"), [(".ndpi", 0.455), (".svs", 0.5), (".svs", 1.82)])
def test_tiles_from_openslide_score_as_the_file_does(
    draw, models, run_script, tmp_path, suffix, mpp
):
    slide, image = tmp_path / f"slide{suffix}", draw(1280, 2304, 0.5, 1)
    if suffix == ".ndpi":
        write_ndpi(slide, image, mpp)
    else:
        write_tiff(slide, image, mpp, aperio=True)
    models["default"].save(tmp_path / "model")
    wanted = models["default"].predict(slide)
    printed = run_script("push_openslide.py", tmp_path / "model", slide)
    assert printed == f"{wanted.label},{wanted.score},{wanted.probability}\n"


def test_a_descriptor_of_ones_own_calls_a_slide(table):
    cohort = bf.read_cohort(table)
    printed = run(sys.executable, EXAMPLES / "own_descriptor.py", table, cohort.slides[0])
    assert printed.split("\t")[0] == (cohort.negative, cohort.positive)[cohort.labels[0]]


def test_the_scikit_learn_pipeline_learns(table, run_script):
    assert float(run_script("sklearn_pipeline.py", table).removeprefix("AUC ")) > 0.8
