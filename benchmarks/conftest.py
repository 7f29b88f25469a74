import ctypes
import os
import platform
import subprocess
import sys
import timeit
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import braffast as bf
from benchmarks import table, tissue
from benchmarks.files import Files

ROOT = Path(__file__).resolve().parents[1]
RESULTS, LIMITS, TABLES = [], {}, {}
# A child starts with its parent's peak memory, so a small process stands between.
_LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=-3);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true")
    parser.addoption("--full", action="store_true")
    parser.addoption("--slides", type=Path)


def pytest_terminal_summary(terminalreporter, config):
    note = " Quick form: the inputs are too small to judge by." * config.getoption("--quick")
    terminalreporter.section("braffast beside its peers")
    terminalreporter.line(f"{platform.machine()}, {bf.instruction_set()}, {tissue.KIND}.{note}")
    for line in table.lines(RESULTS, LIMITS) if RESULTS else ():
        terminalreporter.line(line)
    for title, rows in TABLES.items():
        for line in ("", title, *table.of_rows(rows)):
            terminalreporter.line(line)


@pytest.fixture(scope="session")
def quick(request):
    return request.config.getoption("--quick")


@pytest.fixture(scope="session")
def files(request, tmp_path_factory, quick):
    models = tmp_path_factory.mktemp("files")
    return Files(request.config.getoption("--slides") or models, models, quick)


@contextmanager
def on_cores(cores):
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    try:
        if allowed:
            os.sched_setaffinity(0, sorted(allowed)[-cores:])
        yield
    finally:
        if allowed:
            os.sched_setaffinity(0, allowed)


@pytest.fixture
def measure(benchmark, quick):
    """Time `work` on so many cores, as one side of a group, and give its result."""

    def run(group, side, work, *, peer=False, rounds=9, calls=1, cores=1, **facts):
        benchmark.group = group
        with on_cores(cores):
            result = benchmark.pedantic(work, rounds=1 if quick else rounds, iterations=calls)
        benchmark.extra_info.update(
            facts, group=group, side=side, peer=peer, seconds=benchmark.stats["min"]
        )
        RESULTS.append(benchmark.extra_info)
        return result

    return run


@pytest.fixture
def best_time(quick):
    """The seconds of the fastest of some rounds, for a test that compares several."""

    def run(work, rounds, cores=1):
        with on_cores(cores):
            return min(timeit.repeat(work, number=1, repeat=1 if quick else rounds))

    return run


@pytest.fixture
def row():
    """Add a row to the table of this title. A cell is text, or (value, "<=" or ">=", target)."""
    return lambda title, **cells: TABLES.setdefault(title, []).append(cells)


def peak_bytes(*arguments):
    """Run `braffast ARGUMENTS` as a whole process, and give its peak memory."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", "braffast", *arguments]
    printed = subprocess.check_output(list(map(str, command)))
    return int(printed) * (1 if sys.platform == "darwin" else 1024)


@pytest.fixture
def measure_command(measure, benchmark):
    """Time a command, and note its peak memory."""

    def run(group, side, *arguments, **facts):
        benchmark.extra_info["peak"] = measure(group, side, lambda: peak_bytes(*arguments), **facts)

    return run


def _per_second(function, *arguments):
    """The best rate of a C function that gives the number of operations that it did."""
    function.restype = ctypes.c_double
    return function(*arguments) / min(timeit.repeat(lambda: function(*arguments), number=1))


@pytest.fixture(scope="session")
def c_library(tmp_path_factory):
    """src_c as a C program would build it. The machine's limits are measured on the way."""
    folder = tmp_path_factory.mktemp("c")
    build = ["cc", "-O3", "-ffp-contract=fast", "-shared", "-fPIC", "-o"]
    subprocess.check_call([*build, folder / "kernels.so", *ROOT.glob("src_c/*.c"), "-lm"])
    subprocess.check_call([*build, folder / "peak.so", "-march=native", ROOT / "benchmarks/peak.c"])
    peak, rounds = ctypes.CDLL(folder / "peak.so"), ctypes.c_long(10**7)
    result = ctypes.byref(ctypes.c_float())
    LIMITS["flops"] = _per_second(peak.multiply_add, rounds, ctypes.c_float(0.5), result)
    if hasattr(peak, "multiply_add_bytes"):
        LIMITS["int8"] = _per_second(peak.multiply_add_bytes, rounds)
    source, target = np.ones((2, 2**27), np.uint8)
    LIMITS["bytes"] = (
        2 * source.nbytes / min(timeit.repeat(lambda: np.copyto(target, source), number=1))
    )
    return ctypes.CDLL(folder / "kernels.so")
