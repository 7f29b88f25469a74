"""The peak memory of the `predict` and `inspect` commands."""

import pytest
import pyvips
from PIL import Image

from benchmarks import scanners, tissue
from benchmarks.conftest import peak_bytes
from braffast.demo.writer import cut_repeating

TITLE = "Peak memory of the command"
# Each with how Pillow saves it. Their decoders hold all the pixels.
HELD_WHOLE = {"bmp": {}, "webp": {"method": 0}, "progressive.jpg": {"progressive": True}}


@pytest.fixture(autouse=True)
def _as_on_64_cores(monkeypatch):
    """libvips keeps rows for each core."""
    monkeypatch.setenv("VIPS_CONCURRENCY", "64")


def peak(files, *arguments):
    return peak_bytes("predict", files.model_path(), *arguments) / 1e6


@pytest.mark.parametrize("name", scanners.SCANNERS)
def test_each_slide(row, files, name):
    found = peak(files, files.slide(name), "--threads", 64)
    row(TITLE, run=name, threads="64", MB=(found, "<=", 100))


@pytest.mark.parametrize(("threads", "outlined"), [(1, False), (4, True), (64, False), (64, True)])
def test_all_slides_with_maps(row, files, tmp_path, threads, outlined):
    slides = [files.slide(name, outlined=True) for name in scanners.SCANNERS]
    options = ["--threads", threads, "--maps", tmp_path, *["--outline-class", "Tumor"] * outlined]
    run = f"all {len(slides)} in one run, with maps" + " and outlines" * outlined
    found = peak(files, *slides, *options)
    row(TITLE, run=run, threads=str(threads), MB=(found, "<=", 100))


@pytest.mark.parametrize("zoom", [1, 10**0.5])
def test_inspect(row, files, tmp_path, zoom):
    names = scanners.SCANNERS if zoom == 1 else ["Aperio 20x"]
    slides = [files.slide(name, zoom=zoom) for name in names]
    options = ["--threads", 64, "--maps", tmp_path, "--pages", tmp_path]
    run = f"inspect, {len(slides)} of {2 * zoom**2:.0f} cm², with maps and pages"
    row(
        TITLE, run=run, threads="64", MB=(peak_bytes("inspect", *slides, *options) / 1e6, "<=", 100)
    )


def test_ten_times_the_area(row, files):
    found = peak(files, files.slide("Aperio 20x", zoom=10**0.5), "--threads", 64)
    row(TITLE, run="Aperio 20x of 20 cm²", threads="64", MB=(found, "<=", 100))


@pytest.mark.parametrize("suffix", ["png", "jpg", *HELD_WHOLE])
def test_plain_images(row, files, suffix):
    shape = (600, 800) if files.quick else (4000, 5000) if suffix in HELD_WHOLE else (5000, 10_000)
    path = files.folder / f"plain{shape[0]}.{suffix}"
    if not path.exists():
        pixels = cut_repeating(tissue.section(2.0, 2048), 0, 0, shape)
        if suffix in HELD_WHOLE:
            Image.fromarray(pixels).save(path, **HELD_WHOLE[suffix])
        else:
            pyvips.Image.new_from_array(pixels).write_to_file(path)
    found = peak(files, path, "--mpp", 2, "--force-mpp", "--threads", 64)
    run = f"{suffix} of {shape[0] * shape[1] / 1e6:.0f} Mpx, {path.stat().st_size / 1e6:.0f} MB"
    row(TITLE, run=run, threads="64", MB=(found, "<=", None if suffix in HELD_WHOLE else 100))
