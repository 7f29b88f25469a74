"""Whole slides: `predict` beside decoding alone and beside OpenSlide, and its memory."""

import subprocess
import sys
from collections import deque
from functools import cache

import numpy as np
import pytest
import shapely
from PIL import Image

import braffast as bf
from benchmarks import peers, tissue
from braffast.demo.writer import write_ndpi, write_tiff

RECIPES = ("paper", "default")


class Files:
    """Slides and models, each made when first asked for."""

    def __init__(self, folder, quick):
        self.folder, self.quick = folder, quick

    @cache  # noqa: B019 (there is one instance)
    def slide(self, suffix, shape, mpp=1.82, downsamples=(1, 4, 16)):
        """Dense tissue that repeats; every tile is still decoded."""
        path = self.folder / f"{shape[0]}-{mpp}{suffix}"
        shape = (
            tuple(max(size // 20, round(2048 / min(mpp, 1))) for size in shape)
            if self.quick
            else shape
        )
        # Where the second level is the one that is read, it gets the tissue's detail.
        zoom = 4 if mpp * 4 <= 1.82 else 1
        pattern = tissue.mosaic((1024, 2048), mpp * zoom).repeat(zoom, 0).repeat(zoom, 1)
        options = {"shape": shape, "downsamples": downsamples, "quality": 80}
        if suffix == ".ndpi":
            write_ndpi(path, pattern, mpp, **options)
        else:
            write_tiff(path, pattern, mpp, aperio=suffix == ".svs", **options)
        return path

    @cache  # noqa: B019
    def model(self, recipe):
        paths = [self.folder / f"train{index}.jpg" for index in range(12)]
        for index, path in enumerate(paths):
            Image.fromarray(
                tissue.mosaic((960, 960), seed=index, malignant_share=0.3 + index % 2 / 2)
            ).save(path)
        # The search's size changes nothing that is timed here.
        settings = bf.load_recipe(recipe).changed(costs=[1], gammas=[0.3])
        bf.train(bf.Cohort(paths, np.arange(12) % 2, mpps=[1.82] * 12), settings).save(
            self.folder / recipe
        )
        return self.folder / recipe


@pytest.fixture(scope="module")
def files(tmp_path_factory, quick):
    return Files(tmp_path_factory.mktemp("slides"), quick)


def pixels_of(path):
    with bf.open_slide(path) as slide:
        view = slide.view()
        return round(view.height * view.width * np.prod(view.shrink))


def predicting(files, recipe, path, threads=1, outline=None):
    model = bf.load_model(files.model(recipe))
    return lambda: model.predict(path, outline, threads=threads)


def assert_dense(found):
    assert found.patches > 0.97 * found.windows.kept.size


@pytest.mark.parametrize("side", [*RECIPES, "pyvips decoding"])
@pytest.mark.parametrize("suffix", [".ndpi", ".tiff"])
def test_predict_beside_decoding(measure, files, suffix, side):
    path = files.slide(suffix, (12_500, 25_000))
    facts = {"group": f"predict {suffix[1:]}", "side": side, "pixels": pixels_of(path), "rounds": 3}
    if side in RECIPES:
        assert_dense(
            measure(work=predicting(files, side, path), most=1.5 if side == "paper" else 2, **facts)
        )
    else:
        measure(work=lambda: peers.pyvips_decode(path), peer=True, **facts)


@pytest.mark.parametrize("side", ["paper", "OpenSlide + peer"])
@pytest.mark.parametrize(
    ("suffix", "mpp", "size", "least"),
    [
        (".ndpi", 1.82, 8000, 3),
        (".tiff", 1.82, 8000, 3),
        (".svs", 0.25, 40_000, 4),
        (".svs", 0.5, 12_000, 4),
    ],
)
def test_predict_beside_openslide(measure, files, suffix, mpp, size, least, side):
    path = files.slide(suffix, (size, size), mpp, (1, 4, 16, 64)[: 3 + (mpp < 1)])
    facts = {
        "group": f"predict {suffix[1:]} at {mpp} µm/px",
        "side": side,
        "pixels": pixels_of(path),
        "rounds": 3,
    }
    if side == "paper":
        assert_dense(measure(work=predicting(files, side, path), least=least, **facts))
        return
    with bf.open_slide(path) as slide:
        view = slide.view()
        ours = bf.describe(view.read(0, 0, 256, 256))

    def blocks():
        return peers.openslide_describe(path, view.level, view.shrink[0])

    measure(work=lambda: deque(blocks(), maxlen=0), peer=True, **facts)
    assert np.median(np.abs(next(blocks())[2][:8, :8] / ours - 1)) < 0.01


@pytest.mark.parametrize("side", ["a tenth in an outline", "two cores", "whole slide, one core"])
@pytest.mark.parametrize("suffix", [".ndpi", ".tiff"])
def test_outline_and_cores(measure, files, suffix, side):
    path = files.slide(suffix, (12_500, 25_000))
    with bf.open_slide(path) as slide:
        radius = (slide.width * slide.height / 10 / np.pi) ** 0.5
        disc = shapely.Point(0.4 * slide.width, 0.5 * slide.height).buffer(radius)
    facts = {
        "a tenth in an outline": {
            "work": predicting(files, "default", path, outline=disc),
            "most": 0.25,
        },
        "two cores": {
            "work": predicting(files, "default", path, threads=2),
            "cores": 2,
            "least": 1.8,
        },
        "whole slide, one core": {"work": predicting(files, "default", path), "peer": True},
    }[side]
    assert measure(f"predict {suffix[1:]}, default", side, rounds=5, **facts).patches


@pytest.mark.parametrize("side", ["command", "import numpy, pyvips"])
def test_start_up(measure, files, side):
    model = files.model("default")
    arguments = ["-c", side]
    if side == "command":
        arguments = [
            "-m",
            "braffast",
            "predict",
            model,
            files.folder / "train0.jpg",
            "--mpp",
            "1.82",
        ]
    command = [sys.executable, *arguments]
    facts = {"most": 2} if side == "command" else {"peer": True}
    measure(
        "predict one small image",
        side,
        lambda: subprocess.run(command, check=True, capture_output=True),
        rounds=15,
        **facts,
    )


PEAKS = {}


@pytest.mark.parametrize(
    ("suffix", "recipe", "area"),
    [
        (".ndpi", "default", 1),
        (".svs", "paper", 1),
        (".tiff", "default", 1),
        (".tiff", "default", 10),
    ],
)
def test_predict_memory(measure_command, files, suffix, recipe, area):
    shape = (round(50_000 * area**0.5), round(100_000 * area**0.5))
    path = files.slide(suffix, shape, 0.455, (1, 4, 16, 64))
    group = f"command, two threads, {shape[1]:,} × {shape[0]:,} px {suffix[1:]}"
    most = 1.2 * PEAKS.get((suffix, 1), 1e8 / 1.2) if area > 1 else 1e8
    facts = {"most_bytes": most, "pixels": pixels_of(path), "cores": 2, "rounds": 1}
    PEAKS[suffix, area] = measure_command(
        group, recipe, "predict", files.model(recipe), path, "--threads", 2, **facts
    )
    path.unlink()
