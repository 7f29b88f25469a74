"""What predicting, training and evaluating do to the process around them."""

import ast
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import braffast as bf
from braffast.kernels.threads import ordered_map, stop_if_abandoned
from tests.command.tools import braffast, linux_only, python

pytestmark = pytest.mark.usefixtures("work")


def test_the_hosts_settings_stay_as_they_were():
    # The libraries are imported first: what their imports do is their own.
    script = """
import logging, os, pickle, random, signal, sys, threading, warnings
import matplotlib, numpy as np, pyvips, scipy.stats, sklearn.cluster, sklearn.svm, statsmodels.api
from threadpoolctl import threadpool_info, threadpool_limits

pyvips.cache_set_max(77), pyvips.concurrency_set(3), threadpool_limits(2)
pools = {pool["filepath"] for pool in threadpool_info()}

def state():
    return {
        "vips": (pyvips.cache_get_max(), pyvips.cache_get_max_mem(), pyvips.concurrency_get()),
        "blas": sorted(p["num_threads"] for p in threadpool_info() if p["filepath"] in pools),
        "logging": (logging.root.level, logging.root.handlers[:], logging.root.manager.disable),
        "warnings": (warnings.filters[:], warnings.showwarning, np.geterr()),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "random": (random.getstate(), pickle.dumps(np.random.get_state())),
        "process": (dict(os.environ), os.getcwd(), sys.stdout, threading.active_count()),
        "libraries": (repr(dict.items(matplotlib.rcParams)), sklearn.get_config()),
    }

def check(step):
    changed = [name for name, value in state().items() if value != before[name]]
    assert not changed, (step, changed)

before = state()
import braffast as bf
check("import")
model = bf.load_model("default.model")
bf.write_maps(model.predict("slides/s00.tiff"), model, "slides/s00.tiff", "maps")
check("predict")
cohort = bf.read_cohort("cohort.csv")
bf.train(cohort, "small-paper.toml", threads=2)
check("train")
bf.evaluate(cohort, folds=2, threads=2, output="report")
check("evaluate")
"""
    assert python(script) == (0, "", "")


def test_no_thread_parses_python(monkeypatch):
    """In Python 3.11, two parses at once can raise a SystemError."""
    parsed, parse = [], ast.parse

    def recording(source, *arguments, **options):
        if threading.current_thread() is not threading.main_thread():
            parsed.append(source)
        return parse(source, *arguments, **options)

    monkeypatch.setattr(ast, "parse", recording)
    assert braffast("describe", "slides", "--store", "store", "--threads", 2).status == 0
    assert braffast("predict", "default.model", "slides", "--threads", 2).status == 0
    bf.evaluate(bf.read_cohort("cohort.csv"), folds=2, threads=2, store="store")
    assert parsed == []


def test_many_threads_get_what_one_gets():
    model, cohort = bf.load_model("default.model"), bf.read_cohort("cohort.csv")

    def train(turn):
        bf.train(cohort, "small-paper.toml", store="store", threads=2).save("shared.model")
        return Path("shared.model").read_bytes()

    with ThreadPoolExecutor(8) as pool:
        trained = pool.map(train, range(3))
        found = list(pool.map(model.predict, cohort.slides * 4))
        assert len(set(trained)) == 1
    assert found == [model.predict(slide) for slide in cohort.slides] * 4


@linux_only
def test_memory_and_files_stay_flat_over_1000_slides_and_forked_children_work():
    script = """
import glob, os, signal, threading, warnings
import braffast as bf

def megabytes():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20

def score(slide):
    try:
        return model.predict(slide, threads=2).score
    except bf.BraffastError:
        return None

model, slides = bf.load_model("default.model"), [*glob.glob("slides/*"), "cohort.csv"]
expected = list(map(score, slides))
memory, files = megabytes(), len(os.listdir("/proc/self/fd"))
assert all(list(map(score, slides)) == expected for _ in range(84))
assert megabytes() < memory + 5 and len(os.listdir("/proc/self/fd")) == files

warnings.simplefilter("ignore", DeprecationWarning)
threading.Thread(target=lambda: [score(slide) for slide in slides * 20]).start()
for _ in range(10):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(score(slides[0]) not in (expected[0], None))
    assert os.waitpid(child, 0)[1] == 0
"""
    assert python(script) == (0, "", "")


def test_an_error_ends_the_other_threads_and_their_own():
    running, before = threading.Event(), set(threading.enumerate())

    def endless(_):
        while True:
            running.set()
            stop_if_abandoned()

    def work(item):
        if item:
            return list(ordered_map(endless, range(2), 2))
        running.wait()
        raise ValueError

    with pytest.raises(ValueError):
        list(ordered_map(work, itertools.count(), 2))
    assert set(threading.enumerate()) <= before


@linux_only
def test_a_child_forked_while_a_thread_computes_a_cached_property_does_not_hang():
    script = """
import os, signal, threading, warnings
from braffast.caching import cached_property

inside, forked = threading.Event(), threading.Event()

class Slow:
    @cached_property
    def value(self):
        inside.set()
        return child == 0 or forked.wait()

warnings.simplefilter("ignore", DeprecationWarning)
child = None
threading.Thread(target=lambda: Slow().value).start()
inside.wait()
if (child := os.fork()) == 0:
    inside = threading.Event()
    signal.alarm(10)
    os._exit(not Slow().value)
forked.set()
assert os.waitpid(child, 0)[1] == 0
"""
    assert python(script) == (0, "", "")
