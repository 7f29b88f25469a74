"""The memory budget, and decoding a slide with no pyramid once."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import braffast as bf
from braffast.batch.running import stored_slide
from braffast.demo.tissue import compose, textures
from braffast.demo.writer import write_ndpi, write_tiff
from braffast.features.budget import plan_pass
from braffast.features.scan import scan
from braffast.regions.choice import SlideSource
from braffast.slides.codecs import jpeg


@pytest.fixture(scope="module")
def pattern():
    random = np.random.default_rng(0)
    return compose(list(textures(random).values())[:3], np.zeros((480, 480), int), random)


def test_the_budget_sets_the_threads(tmp_path, monkeypatch, pattern):
    monkeypatch.setattr("braffast.features.budget._held_bytes", lambda _: 60e6)
    write_tiff(tmp_path / "a.tif", pattern[:256, :256], 2.0, shape=(8000, 8000))
    with bf.open_slide(tmp_path / "a.tif") as slide:
        plans = [plan_pass(slide.view(2.0), *asked) for asked in [(1, None), (64, None), (64, 900)]]
        for wrong in (99, "1 GB", float("nan")):
            with pytest.raises(bf.BraffastError, match="at least the default of 100"):
                plan_pass(slide.view(2.0), 1, wrong)
    assert 1 == plans[0].threads < 4 < plans[1].threads < plans[2].threads == 64
    assert not np.any([np.mod(plan.shape, 256) for plan in plans])


def test_an_ndpi_gets_two_threads_once_its_libraries_are_loaded(tmp_path, monkeypatch, pattern):
    monkeypatch.setattr("braffast.features.budget._held_bytes", lambda _: 61e6)
    write_ndpi(tmp_path / "a.ndpi", pattern[:256, :256], 1.82, shape=(512, 127 * 88))
    with bf.open_slide(tmp_path / "a.ndpi") as slide:
        assert plan_pass(slide.view(2.0), 2, None).threads == 2


@pytest.mark.skipif(sys.platform != "linux", reason="uses /proc")
def test_64_threads_stay_within_the_budget(tmp_path, monkeypatch, pattern):
    monkeypatch.setenv("VIPS_CONCURRENCY", "64")
    write_tiff(tmp_path / "a.svs", pattern, 2.0, shape=(5760, 5760), tile=240, aperio=True)
    write_ndpi(tmp_path / "a.ndpi", pattern[:256, :256], 1.82, shape=(4096, 8192))
    script = """
import sys
from braffast.features.scan import scan
from braffast.model.recipe import Recipe
from braffast.regions.choice import SlideSource
for path in sys.argv[1:]:
    with scan(SlideSource(path), Recipe().extraction, sampled=False) as opened:
        opened.run(lambda rows: None, 64, False)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    printed = subprocess.check_output([sys.executable, "-c", script, *tmp_path.iterdir()])
    assert 1024 * int(printed) < 100e6


@pytest.mark.parametrize("mpp", [1.0, 1.3])
def test_a_slide_with_no_pyramid_is_decoded_once(tmp_path, monkeypatch, pattern, mpp):
    write_tiff(tmp_path / "a.tif", pattern, mpp, shape=(2160, 2400), tile=240, downsamples=(1,))
    decoded, decode = [], jpeg.decode
    monkeypatch.setattr(jpeg, "decode", lambda *given: decoded.append(1) or decode(*given))
    once = bf.describe_slide(tmp_path / "a.tif", threads=1)
    assert len(decoded) == 9 * 10
    stored = stored_slide(SlideSource(tmp_path / "a.tif"), bf.Recipe(), tmp_path, threads=1)
    assert len(decoded) == 2 * 9 * 10
    np.testing.assert_array_equal(*(np.vstack(list(s.each_features())) for s in (once, stored)))

    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    twice = bf.describe_slide(tmp_path / "a.tif", threads=2)
    assert len(decoded) > 3 * 9 * 10
    assert once.count > 1000
    np.testing.assert_array_equal(once.descriptors, twice.descriptors)


def test_the_quick_sample_does_not_depend_on_the_temporary_file(tmp_path, monkeypatch, pattern):
    write_tiff(tmp_path / "a.tif", pattern, 2.0, shape=(2640, 2640), tile=240, downsamples=(1,))
    source = SlideSource(tmp_path / "a.tif", quick=True)

    def sample(**options):
        with scan(source, bf.Recipe().extraction, sampled=False, **options) as opened:
            return opened.collector.layout.quick, opened.squares, opened.region

    *spooled, region = sample()
    assert len(spooled[1]) == 32
    assert list(sample(region_only=True)[:2]) == spooled == list(sample(region=region)[:2])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert list(sample()[:2]) == spooled
