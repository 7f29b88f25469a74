"""Knowing a slide, and its stain, by how it looks."""

import io
import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from braffast.batch.copies import OTHER_STAIN, screened, true_patients
from braffast.batch.workers import Workers
from braffast.cohort.cohort import Cohort
from braffast.cohort.read import read_cohort
from braffast.demo.tissue import smooth_noise
from braffast.demo.writer import write_ndpi, write_tiff
from braffast.errors import BraffastError
from braffast.model.model import load_model
from braffast.regions.thumbnail import MOST_DIFFERING_BITS, look_at, matching_pairs
from braffast.slides.slide import array_slide, open_slide
from braffast.training.train import train
from tests.cohort.tables import files, write
from tests.cohort.test_check import run
from tests.command.tools import braffast
from tests.outlines.writers import feature, geojson, square
from tests.shared_data import real_file

HAEMATOXYLIN, EOSIN, DAB = (0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (0.27, 0.57, 0.78)


def core(seed, second_stain=EOSIN, glass=(243, 243, 243)):
    """A disc of tissue. Every seed gives the same shape, as in a tissue microarray."""
    random = np.random.default_rng(seed)
    noise = [
        smooth_noise(random, (384, 384), 3) + smooth_noise(random, (384, 384), 0.5) for _ in "he"
    ]
    amounts = 0.5 + 0.12 * np.stack(noise, axis=-1)
    disc = np.hypot(*(np.indices((384, 384)) - 192)) < 160
    density = (amounts.clip(0) @ np.array([HAEMATOXYLIN, second_stain])) * disc[..., None]
    return (glass * np.exp(-density)).astype(np.uint8)


def test_one_slide_is_one_patient_in_any_form(tmp_path):
    pixels = core(0)
    write_tiff(tmp_path / "a.tif", pixels, mpp=1)
    write_ndpi(tmp_path / "b.ndpi", pixels, mpp=1)
    forms = {
        "coarser.jpg": np.asarray(Image.fromarray(pixels).reduce(2)),
        "turned.png": np.rot90(pixels),
        "mirrored.png": pixels[::-1],
        "margins.png": np.pad(pixels, ((0, 90), (40, 0), (0, 0)), constant_values=255),
        "darker.png": (255 * (pixels / 255) ** 1.3).astype(np.uint8),
        **{f"other{seed}.png": core(seed) for seed in range(1, 9)},
        "blank.png": np.full((64, 64, 3), 240, np.uint8),
        "paler.png": np.full((64, 64, 3), 241, np.uint8),
    }
    for name, form in forms.items():
        Image.fromarray(form).save(tmp_path / name)
    shutil.copy(tmp_path / "blank.png", tmp_path / "copy.png")
    names = ["a.tif", "b.ndpi", *forms, "copy.png"]
    (tmp_path / "a.xml").touch()
    cohort = Cohort([tmp_path / name for name in names], [1] * len(names), names)
    assert true_patients(cohort)[1] == [("blank.png", "copy.png")]
    cohort = screened(cohort, Workers(1))
    patients, merged = true_patients(cohort)
    assert patients == ["a.tif"] * 7 + names[7:-1] + ["blank.png"]
    assert len(merged) == 7
    part = cohort.subset([8, 2, 3])
    assert true_patients(part) == (
        ["other2.png", "coarser.jpg", "coarser.jpg"],
        [("coarser.jpg", "turned.png")],
    )


def laid_out(seed, layout):
    """Other tissue for each seed, in the same places and beside the same marks."""
    tissue = np.tile(core(seed)[80:304, 80:304], (3, 4, 1))[:576, :768]
    if layout == "repeated":
        return np.tile(tissue[:32, :32], (18, 24, 1))
    glass, mask = Image.new("RGB", (768, 576), (243, 243, 243)), Image.new("L", (768, 576))
    marks, shape = ImageDraw.Draw(glass), ImageDraw.Draw(mask)
    discs = {
        "microarray": [(x, y, 35) for x in range(69, 768, 90) for y in range(63, 576, 90)],
        "fragments": [(80, 80, 24), (660, 150, 24), (330, 480, 24)],
        "label": [(540, 288, 100)],
    }
    for x, y, radius in discs.get(layout, [(384, 288, 58)]):
        shape.ellipse((x - radius, y - radius, x + radius, y + radius), 255)
    if layout == "pen":
        marks.ellipse((230, 120, 560, 440), outline=(130, 50, 160), width=28)
        marks.line((600, 100, 720, 100, 640, 300), (40, 70, 170), 28)
        glass = glass.filter(ImageFilter.GaussianBlur(2))
    elif layout == "label":
        marks.rectangle((10, 10, 300, 566), (245, 180, 205))
        marks.text((20, 40), "ST MARY\nPATHOLOGY\nH&E\n" * 3, (30, 30, 30), font_size=46)
    return np.asarray(Image.composite(Image.fromarray(tissue), glass, mask))


@pytest.mark.parametrize("layout", ["microarray", "fragments", "disc", "pen", "label", "repeated"])
def test_other_tissue_in_one_layout_is_another_slide(layout):
    def signature(pixels, quality):
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
        return look_at(array_slide(np.asarray(Image.open(file)), 1)).signature

    slides = [laid_out(seed, layout) for seed in range(4)]
    first, second = (np.array([signature(s, q) for s in slides], "<u8") for q in (75, 90))
    # A repeated image has too plain a pattern, and is known by its bytes alone.
    same = [] if layout == "repeated" else [[index, index] for index in range(4)]
    assert matching_pairs(first, second).tolist() == same


def test_pairs_are_those_that_comparing_all_would_give():
    random = np.random.default_rng(0)
    bits = random.integers(0, 2, (300, 2, 256), np.uint8)
    near = bits[::-1] ^ (random.random(bits.shape) < random.choice([0.05, 0.5, 0.95], (300, 2, 1)))
    bits[0] = near[-1] = 0
    distances = (128 - abs((bits[:, None] != near).sum(axis=3) - 128)).min(axis=2)
    distances[0] = 256
    ours, theirs = (np.packbits(each.reshape(300, -1), axis=1).view("<u8") for each in (bits, near))
    expected = np.argwhere(distances <= MOST_DIFFERING_BITS)
    assert len(expected) > 200 and matching_pairs(ours, theirs).tolist() == expected.tolist()
    assert matching_pairs(ours, theirs[:0]).shape == (0, 2)


@pytest.mark.parametrize("glass", [(243, 243, 243), (228, 218, 196)])
def test_a_stain_is_known_by_its_eosin(glass):
    for stain, other in ((EOSIN, False), (DAB, True), ((0, 0, 0), True)):
        assert look_at(array_slide(core(0, stain, glass), 1)).other_stain == other


@pytest.mark.parametrize("ink", [(40, 70, 170), (30, 130, 90), (130, 50, 160)])
def test_a_pen_ring_does_not_decide_the_stain(ink):
    for stain in (EOSIN, DAB):
        slide = Image.new("RGB", (640, 640), (243, 243, 243))
        ImageDraw.Draw(slide).ellipse((20, 20, 620, 620), outline=ink, width=60)
        slide.paste(Image.fromarray(core(0, stain)[142:242, 142:242]), (270, 270))
        assert look_at(array_slide(np.asarray(slide), 1)).other_stain == (stain == DAB)


def test_other_stains_stay_out_unless_they_are_listed(tmp_path):
    store = tmp_path / "store"
    for seed, (name, stain) in enumerate(
        {"P1_a": EOSIN, "P1_b": DAB, "P2": EOSIN, "P3": DAB}.items()
    ):
        Image.fromarray(core(seed, stain)).save(tmp_path / f"{name}.png")
    table = write(tmp_path, "patient,label", "P1,1", "P2,0")
    cohort = screened(read_cohort(table, slide_dir=tmp_path), Workers(1))
    assert files(cohort) == ["P1_a.png", "P2.png"]
    assert (cohort.skipped[-1].name, cohort.skipped[-1].reason) == ("P1_b.png", OTHER_STAIN)
    described = braffast("describe", table, "--slide-dir", tmp_path, "--mpp", 2, "--store", store)
    assert [row["slide"] for row in described.rows] == files(cohort) and "P1_b" in described.err
    listed = read_cohort(write(tmp_path, "slide,label", "P1_b,1", "P2,0"))
    listed = screened(listed, Workers(1))
    assert len(listed) == 2 and f"{OTHER_STAIN}: P1_b." in listed.summary()
    alone = read_cohort(
        write(tmp_path, "patient,label", "P3,1"), slide_dir=tmp_path, both_classes=False
    )
    with pytest.raises(BraffastError, match="none of the slides"):
        screened(alone, Workers(1))


def test_check_slides_lists_every_problem_at_once(tmp_path, capsys):
    for seed, name in enumerate(["a", "b", "off", "damaged"]):
        write_tiff(tmp_path / f"{name}.tif", core(seed), mpp=2)
    write_ndpi(tmp_path / "twin.ndpi", core(0), mpp=2)
    write_tiff(tmp_path / "blank.tif", np.full((256, 256, 3), 240, np.uint8), mpp=2)
    write_tiff(tmp_path / "unscaled.tif", core(9), mpp=None)
    os.truncate(tmp_path / "damaged.tif", 600)
    (tmp_path / "off.geojson").write_text(geojson(feature(square(900, 900, 100))))
    names = ["a", "b", "twin", "gone", "off", "damaged", "blank", "unscaled"]
    rows = [f"{name},P{index},{index % 2}" for index, name in enumerate(names)]
    assert run(write(tmp_path, "slide,patient,label", *rows), "--slides", "--json") == 1
    found = json.loads(capsys.readouterr().out)
    starts = [problem[:6] for problem in found["problems"]]
    assert starts == [*(f"row {n}:" for n in range(5, 10)), "Only 1"]
    assert "off the slide" in found["problems"][1]
    assert "P0 and P2" in found["notes"][-1]
    assert [slide["name"] for slide in found["slides"]] == names[:3]
    assert run(write(tmp_path, "slide,patient,label", *rows[:2]), "--slides") == 0
    assert "No problems found in the table, slides or outlines." in capsys.readouterr().out
    (tmp_path / "a.geojson").write_text(geojson(feature(square(0, 0, 384))))
    assert run(tmp_path / "cohort.csv", "--slides") == 1
    assert "Only 1 of 2 slides have an outline" in capsys.readouterr().err
    assert run(tmp_path / "cohort.csv", "--slides", "--recipe", "paper") == 1
    assert "Only some slides have an outline" in capsys.readouterr().err


def test_a_model_knows_its_slides_in_another_format(tmp_path):
    for seed in range(8):
        write_tiff(tmp_path / f"{seed}.tif", core(seed), mpp=2)
    slides = sorted(tmp_path.glob("*.tif"))
    train(Cohort(slides, [0, 1] * 4), threads=1).save(tmp_path / "m.model")
    looks = [look_at(array_slide(core(seed), 2)).signature for seed in (3, 20)]
    origin = load_model(tmp_path / "m.model").origin
    assert origin.recognises(np.array(looks, "<u8")).tolist() == [True, False]


def test_real_fields():
    """EBHI holds one field twice, byte for byte, another saved twice, and some immunostains."""
    folder = real_file("ebhi/images")
    numbers = [*range(500, 560), 653, 742, 1041]
    looks = []
    for number in numbers:
        with open_slide(folder / f"{number:04}.jpg", 1) as slide:
            looks.append(look_at(slide))
    signatures = np.array([look.signature for look in looks], "<u8")
    pairs = [(numbers[i], numbers[j]) for i, j in matching_pairs(signatures, signatures) if i < j]
    assert pairs == [(516, 517), (653, 742)]
    assert [n for n, look in zip(numbers, looks, strict=True) if look.other_stain] == [1041]
