"""What reading slides does to the process around it. Each case runs in a fresh one."""

import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from braffast.demo.writer import write_ndpi, write_tiff
from tests.slides.pictures import picture

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and fork")

PRELUDE = """
import os, signal, sys, threading
from braffast.errors import BraffastError
from braffast.slides.slide import open_slide

def read(path):
    with open_slide(path, 1.82) as slide:
        return int(slide.read(region=(0, 0, 64, 64)).sum())

def megabytes(field):
    return next(int(x.split()[1]) for x in open("/proc/self/status") if x.startswith(field)) / 1024

def in_child(check):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        os._exit(0 if check() else 1)
    assert os.waitpid(child, 0)[1] == 0

SMALL = ["a.tif", "a.ndpi", "a.png", "a.jpg"]
OTHERS = ["lzw.tif", "j2k.tif", "large.jpg"]
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, pixels = tmp_path_factory.mktemp("guest"), picture(64, 128)
    write_tiff(folder / "a.tif", pixels, 1.82, tile=64)
    write_ndpi(folder / "a.ndpi", pixels, 1.82)
    write_tiff(folder / "huge.tif", pixels, 0.25, shape=(50_000, 100_000), downsamples=(1,))
    for name, repeats in [("a.png", 1), ("a.jpg", 1), ("large.jpg", 24)]:
        Image.fromarray(np.tile(pixels, (repeats, repeats, 1))).save(folder / name)
    tifffile.imwrite(folder / "lzw.tif", pixels, compression="lzw")
    tifffile.imwrite(folder / "j2k.tif", pixels, compression="jpeg2000", tile=(64, 64))

    def run(script):
        code = f"{PRELUDE}os.chdir({str(folder)!r})\n{script}"
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


def test_only_the_library_that_a_slide_needs_is_loaded(run):
    script = """
loaded = lambda: {"pyvips", "openslide", "PIL", "tifffile"} & set(sys.modules)
read("a.tif")
assert not loaded()
read("a.ndpi")
assert loaded() == {"pyvips"}
read("lzw.tif"), read("a.jpg"), read("a.png")
assert loaded() == {"pyvips"}
"""
    assert run(script) == (0, "")


def test_settings_memory_and_open_files_stay_as_they_were(run):
    script = """
import pyvips
pyvips.cache_set_max(77), pyvips.concurrency_set(3)
for path in SMALL + OTHERS[:2]:
    read(path)
assert pyvips.cache_get_size() == 0
for path in OTHERS * 4:
    read(path)
memory, files = megabytes("VmRSS"), len(os.listdir("/proc/self/fd"))
for path in SMALL * 200 + OTHERS[:2] * 100 + OTHERS * 15:
    read(path)
assert megabytes("VmRSS") < memory + 15 and len(os.listdir("/proc/self/fd")) == files
assert (pyvips.cache_get_max(), pyvips.concurrency_get()) == (77, 3)
"""
    assert run(script) == (0, "")


def test_a_forked_child_reads_after_the_host_used_libvips(run):
    script = """
import pyvips, warnings
warnings.simplefilter("ignore", DeprecationWarning)
(pyvips.Image.black(2000, 2000) + 1).avg()
expected = [read(path) for path in SMALL + OTHERS]
in_child(lambda: [read(path) for path in SMALL + OTHERS] == expected)
"""
    assert run(script) == (0, "")


def test_a_child_forked_between_reads_goes_on_but_during_one_is_refused(run):
    script = """
from braffast.slides.fork_guard import in_library

def refused(action):
    try:
        action()
    except BraffastError as error:
        return "forked" in str(error)

slide = open_slide("large.jpg", 1.82)
slide.read(region=(0, 0, 8, 8))
expected = open_slide("large.jpg", 1.82).read()[900:]
further = lambda: (slide.read(region=(900, 0, *expected.shape[:2])) == expected).all()
in_child(further)
assert further()
with in_library():
    in_child(lambda: refused(lambda: read("lzw.tif")) and read("a.tif"))
"""
    assert run(script) == (0, "")


def test_a_wide_image_streams_in_little_memory_on_many_cores(run):
    script = """
import pyvips
pyvips.Image.black(20_000, 2000, bands=3).pngsave("wide.png", compression=1)
pyvips.concurrency_set(64)
before, most = megabytes("VmRSS"), 0
for strip in open_slide("wide.png", 1.82).strips(rows=32):
    most = max(most, megabytes("VmRSS") - before)
assert most < 25, most
"""
    assert run(script) == (0, "")


def test_two_threads_read_a_huge_slide_in_little_memory(run):
    script = """
before = megabytes("VmRSS")
view = open_slide("huge.tif").view()
rows, columns = view.block_shape
threads = [threading.Thread(target=view.read, args=(0, n * 99, rows, columns)) for n in (0, 1)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
assert megabytes("VmHWM") < before + 45, megabytes("VmHWM") - before
"""
    assert run(script) == (0, "")
