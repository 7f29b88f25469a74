"""Each kernel beside its peers, which must give the same answer."""

import ctypes
from functools import cache

import faiss
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans

import braffast as bf
from benchmarks import peers, tissue
from braffast.features.gabor import distinct_values
from braffast.kernels import instruction_sets, texture

pytestmark = pytest.mark.usefixtures("c_library")
SIZES = {"256 px tile": (256, 256), "4000 × 2000 px": (2000, 4000)}
# Floating-point operations per pixel, counted from the kernel bodies. Those of "wrap" leave out
# the 48 of its logarithms, which some processors look up.
FLOPS = {"deconvolve": 58, "wrap": 76, "responses": 713, "continuous": 1760}


@pytest.fixture(params=SIZES)
def case(request, quick):
    """A name, an image, and how many calls make one timing."""
    rows, columns = SIZES[request.param]
    shape = (rows // 8, columns // 8) if quick and rows > 256 else (rows, columns)
    return request.param, tissue.mosaic(shape), 1 if quick or rows > 256 else 20


def pixels_of(image):
    return image.shape[0] * image.shape[1]


@pytest.mark.parametrize("side", ["", "OpenCV"])
def test_deconvolve(measure, case, side):
    name, image, calls = case
    pixels, expected = pixels_of(image), bf.deconvolve(image)
    facts = {"pixels": pixels, "calls": calls, "group": f"deconvolve, {name}", "side": side}
    if side:
        out = np.ones((*image.shape[:2], 2), np.float32)
        found = measure(work=lambda: peers.deconvolve(image, out), peer=True, **facts).transpose(
            2, 0, 1
        )
    else:
        out, work = (
            np.ones_like(expected),
            {"flops": FLOPS["deconvolve"] * pixels, "bytes": 11 * pixels},
        )
        found = measure(work=lambda: bf.deconvolve(image, 1, out=out), least=3, **facts, **work)
    assert_allclose(found, expected, atol=1e-5)


class Image(ctypes.Structure):
    _fields_ = [
        ("pixels", ctypes.c_void_p),
        *((name, ctypes.c_ssize_t) for name in ("rows", "columns", "stride")),
    ]


def describe_in_c(library, image, boundary):
    plan, workspace = ctypes.create_string_buffer(2**16), ctypes.create_string_buffer(2**20)
    out = np.ones((len(image) // 32, image.shape[1] // 32, 96), np.float32)
    assert library.bf_plan_init(plan, 0) == 0
    described = ctypes.byref(Image(image.ctypes.data, *image.shape[:2], image.strides[0]))
    arguments = [plan, described, int(boundary != "wrap"), None, ctypes.c_ssize_t(out.size // 96)]
    arguments += [ctypes.c_void_p(out.ctypes.data), workspace]
    return lambda: None if library.bf_describe(*arguments) else out


@pytest.mark.parametrize("side", ["Python", "C", "AVX2", "peer"])
@pytest.mark.parametrize("boundary", ["wrap", "continuous"])
def test_describe(measure, case, boundary, side, c_library, monkeypatch):
    name, image, calls = case
    pixels, expected = pixels_of(image), bf.describe(image, boundary)
    facts = {
        "least": 10,
        "flops": FLOPS[boundary] * pixels,
        "work": lambda: bf.describe(image, boundary, 1),
    }
    if side == "peer":
        peer = getattr(peers, f"describe_{boundary}")
        side = "OpenCV + scipy.fft" if boundary == "wrap" else "OpenCV"
        facts = {"peer": True, "rounds": 5, "work": lambda: peer(image)}
    elif side == "C":
        facts["work"] = describe_in_c(c_library, image, boundary)
    elif side == "AVX2":
        if "avx2" not in instruction_sets():
            pytest.skip("this processor has no AVX2")
        monkeypatch.setenv("BRAFFAST_SIMD", "avx2")
        facts = {"least": 2, "work": facts["work"]}
    found = measure(f"describe {boundary}, {name}", side, pixels=pixels, calls=calls, **facts)
    assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("side", ["", "OpenCV"])
def test_gabor_responses(measure, case, side):
    name, image, calls = case
    plane = bf.deconvolve(image)[0]
    out = np.ones((24, *plane.shape), np.float32)
    facts = {
        "pixels": plane.size,
        "calls": calls,
        "rounds": 5,
        "group": f"gabor_responses, {name}",
        "side": side,
    }
    if side:
        measure(work=lambda: peers.gabor_responses(plane, out), peer=True, **facts)
    else:
        work = {"flops": FLOPS["responses"] * plane.size, "bytes": 100 * plane.size}
        measure(work=lambda: bf.gabor_responses(plane, 1, out=out), least=3, **facts, **work)
    assert_allclose(out[:, :50], bf.gabor_responses(plane[:64])[:, :50], atol=1e-4)


@pytest.mark.parametrize("side", ["texture", "paper"])
def test_texture(measure, case, side):
    name, image, calls = case
    facts = {"pixels": pixels_of(image), "calls": calls}
    if side == "paper":
        found = measure(
            f"descriptor, {name}", side, lambda: bf.describe(image, threads=1), peer=True, **facts
        )
    else:
        found = measure(f"descriptor, {name}", side, lambda: texture(image), most=2.5, **facts)
    assert np.isfinite(found).all()


@cache
def codebook():
    vectors = bf.describe(tissue.mosaic((2048, 2048), seed=1)).reshape(-1, 96)
    return KMeans(128, n_init=1, max_iter=10, random_state=0).fit(vectors)


@pytest.mark.parametrize("side", ["96 values", "rank 50", "scikit-learn", "faiss", "BLAS"])
@pytest.mark.parametrize("count", [64, 50_000])
def test_assign(measure, count, side, quick):
    descriptors = bf.describe(tissue.mosaic((512, 512) if quick else (2048, 4096))).reshape(-1, 96)
    vectors, kmeans = np.resize(descriptors, (count, 96)), codebook()
    words = kmeans.cluster_centers_
    # The store holds the 50 values, and the codebook is fitted on them.
    short, short_words = distinct_values(vectors), distinct_values(words)
    index = faiss.IndexFlatL2(96)
    index.add(words)
    facts = {
        "96 values": {
            "work": lambda: bf.assign(vectors, words, 1),
            "least": 1.5,
            "flops": 256 * vectors.size,
        },
        "rank 50": {
            "work": lambda: bf.assign(short, short_words, 1),
            "least": 2,
            "flops": 256 * short.size,
        },
        "scikit-learn": {"work": lambda: kmeans.predict(vectors), "peer": True},
        "faiss": {"work": lambda: index.search(vectors, 1)[1][:, 0], "peer": True},
        "BLAS": {"work": lambda: peers.assign_blas(vectors, words), "peer": True},
    }[side]
    found = measure(
        f"assign, {count:,} vectors", side, calls=200 if count == 64 else 1, rounds=15, **facts
    )
    assert (found == bf.assign(vectors, words)).mean() > 0.98
