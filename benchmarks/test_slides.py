"""Whole slides: `predict` beside its limit and its peer, and what holds it back on many cores."""

import ctypes
import subprocess
import sys
import time
from collections import deque
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import shapely

import braffast as bf
from benchmarks import peers, scanners
from benchmarks.conftest import ROOT
from braffast.demo.writer import corners
from braffast.features.budget import BLOCK_SIZES
from braffast.features.scan import scan
from braffast.model.model import SlideScoring
from braffast.regions.choice import SlideSource

# The limit that each slide is held against, and the most of its time that `texture` should take.
DECODING, OPENSLIDE = "decoding", "OpenSlide"
LIMITS = dict.fromkeys(scanners.SCANNERS, (DECODING, 1.6))
LIMITS |= dict.fromkeys(["Aperio 40x", "GT450", "NDPI 40x in steps of 4"], (DECODING, 1.15))
LIMITS |= dict.fromkeys(["MRXS", "DICOM", "LZW TIFF", "Deflate TIFF"], (OPENSLIDE, 1.3))
LIMITS |= {"Aperio 40x JPEG 2000": (OPENSLIDE, 1 / 3), "No pyramid": (DECODING, 1.3)}
# The same for `default`, with its network.
NETWORK_LIMITS = {"Aperio 20x": 2.5, "NDPI 20x": 2.5}
# How far a clear call's score is from the threshold. Training windows' have a deviation of 1.
CLEAR_MARGIN = 0.6


def with_threshold(model, threshold):
    return replace(model, heads=(replace(model.heads[0], threshold=threshold),))


def decode(path, mpp, pixels):
    """Decode a whole level as braffast does, in blocks of whole tiles, and keep nothing."""
    with bf.open_slide(path) as slide:
        view = slide.view(mpp)
        rows, columns = view.cheapest_block(pixels, step=8)
        for top, left in corners((view.height, view.width), (rows, columns)):
            view.read(top, left, min(rows, view.height - top), min(columns, view.width - left))


@pytest.mark.parametrize("name", scanners.SCANNERS)
def test_predict(best_time, row, files, name):
    path, model, (limit, most) = files.slide(name), files.model(), LIMITS[name]
    texture = best_time(partial(files.model("texture").predict, path, threads=1), 3)
    with bf.open_slide(path) as slide:
        view = slide.view(model.recipe.mpp, snap=True)
        mpp = view.mpp / view.shrink[0]
    found, seconds = model.predict(path), best_time(partial(model.predict, path, threads=1), 3)
    tissue_cm2 = found.patches * (32 * view.mpp / 1e4) ** 2
    assert files.quick or 1.85 < tissue_cm2 < 2.1, tissue_cm2

    if limit == DECODING:
        bound = min(best_time(partial(decode, path, mpp, pixels), 1) for pixels in BLOCK_SIZES)
    else:
        bound = best_time(lambda: deque(peers.openslide_blocks(path, mpp), maxlen=0), 1)
    # OpenSlide adds NDPI levels that it decodes at half size, which suits the peer better.
    level_mpp = 2 * mpp if name == "NDPI 40x in steps of 4" else mpp
    describe = partial(
        peers.openslide_describe, path, level_mpp, model.recipe.mpp, scanners.is_tissue
    )
    peer = best_time(describe, 1)
    clear = partial(with_threshold(model, found.score - CLEAR_MARGIN).predict, path, quick=True)
    quick = best_time(partial(clear, threads=1), 3)
    assert files.quick or clear().share_read < 1
    row(
        "Seconds per slide, one core",
        slide=name,
        predict=f"{seconds:.2f} s",
        limit=f"{limit} at {mpp:.3g}: {bound:.2f} s",
        of_the_limit=(seconds / bound, "<=", NETWORK_LIMITS.get(name)),
        texture=f"{texture:.2f} s",
        texture_of_the_limit=(texture / bound, "<=", most),
        peer=f"{peer:.2f} s",
        times_as_fast=(peer / seconds, ">=", 2),
        quick=f"{quick:.3f} s",
        quick_times_as_fast=(seconds / quick, ">=", 5),
    )


@pytest.mark.parametrize("name", ["Aperio 20x", "NDPI 20x"])
def test_options(best_time, row, files, name):
    path, model = files.slide(name), files.model()
    with bf.open_slide(path) as slide:
        radius = (slide.width * slide.height / 15 / np.pi) ** 0.5
        disc = shapely.Point(0.4 * slide.width, 0.5 * slide.height).buffer(radius)
    plain = best_time(partial(model.predict, path, threads=1), 3)
    doubtful = with_threshold(model, model.predict(path).score)
    for option, work, cores, most in [
        (
            "quick, on the threshold",
            partial(doubtful.predict, path, threads=1, quick=True),
            1,
            None,
        ),
        ("ten targets", partial(files.model(targets=10).predict, path, threads=1), 1, 1.15),
        ("an outline of a tenth", partial(model.predict, path, disc, threads=1), 1, None),
        ("two cores", partial(model.predict, path, threads=2), 2, None),
        ("inspect", partial(bf.inspect_slide, path, threads=1), 1, 1),
        ("paper", partial(files.model("paper").predict, path, threads=1), 1, None),
    ]:
        seconds = best_time(work, 3, cores)
        row(
            "Beside a plain run",
            slide=name,
            option=option,
            time=f"{seconds:.2f} s",
            of_its_time=(seconds / plain, "<=", most),
        )


@pytest.mark.parametrize("name", ["Aperio 20x", "Philips", "NDPI 20x", "GT450", "LZW TIFF"])
def test_gil_share(row, files, name, tmp_path):
    """Blocks run side by side but for the GIL. The region and the final score take one thread."""
    build = ["cc", "-shared", "-fPIC", "-o", tmp_path / "gil.so", ROOT / "benchmarks/gil.c"]
    subprocess.check_call(build + ["-undefined", "dynamic_lookup"] * (sys.platform == "darwin"))
    sample_every = ctypes.CDLL(tmp_path / "gil.so").sample_every
    sample_every.restype = ctypes.c_double
    model, source, shares = files.model(), SlideSource(files.slide(name)), []
    serial = blocks = 0.0
    for _ in range(1 if files.quick else 4):
        start = time.process_time()
        with scan(source, model.recipe.extraction, sampled=False) as opened:
            scoring = SlideScoring(model, opened.collector)
            sample_every(1000)
            opened_at = time.process_time()
            opened.run(scoring.take, 1, False)
            spent = time.process_time() - opened_at
            shares.append(sample_every(0))
        scoring.finish()
        serial, blocks = serial + time.process_time() - start - spent, blocks + spent
    share = float(np.mean(shares))
    row(
        "What bounds many cores",
        slide=name,
        GIL_in_blocks=f"{share:.0%}",
        on_one_thread=f"{serial / (serial + blocks):.0%}",
        most_on_16_cores=f"{(serial + blocks) / (serial + blocks * max(share, 1 / 16)):.1f}x",
    )


@pytest.mark.parametrize("side", ["command", "import numpy, pyvips"])
def test_start_up(measure, files, side):
    predict = ["-m", "braffast", "predict", files.model_path(), files.field(0), "--mpp", "1.82"]
    command = [sys.executable, *(predict if side == "command" else ["-c", side])]
    facts = {"most": 2} if side == "command" else {"peer": True}
    measure(
        "predict one small image",
        side,
        lambda: subprocess.run(command, check=True, capture_output=True),
        rounds=15,
        **facts,
    )
