import hashlib

import pytest
import tifffile

from braffast.batch.fingerprint import fingerprint
from braffast.errors import BraffastError
from braffast.slides.names import find_slides, slide_files
from braffast.slides.slide import open_slide
from tests.slides.pictures import picture


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"stand-in")


def listed(folder, **options):
    return [path.relative_to(folder).as_posix() for path in find_slides(folder, **options)]


def test_a_folder_lists_every_slide_and_nothing_else(tmp_path):
    slides = ["a.QPTIFF", "b.avs", "c.kfb", "d.vsi", "f.dcm"]
    touch(tmp_path, *slides, "_d_/stack1/frame_t.ets", "e.ome.zarr/0/0.jpg", "in/g.svs")
    touch(tmp_path, "notes.txt", "README", "._a.svs", ".hidden/h.svs")
    (tmp_path / "in" / "loop").symlink_to(tmp_path)
    assert listed(tmp_path) == sorted([*slides, "e.ome.zarr"])
    assert listed(tmp_path, recursive=True) == sorted([*slides, "e.ome.zarr", "in/g.svs"])


def test_the_parts_of_a_vms_slide_are_not_slides(tmp_path):
    parts = ["S1.jpg", "S1_map.jpg", "S1(1,0).jpg"]
    touch(tmp_path, *parts, "S10.jpg")
    keys = ("ImageFile", "MapFile", "ImageFile(1,0)")
    lines = [f"{key}={name}\r\n" for key, name in zip(keys, parts, strict=True)]
    (tmp_path / "S1.vms").write_text("[Virtual Microscope Specimen]\r\n" + "".join(lines))
    assert listed(tmp_path) == ["S1.vms", "S10.jpg"]
    assert [path.name for path in slide_files(tmp_path / "S1.vms")] == ["S1.vms", *sorted(parts)]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("s3://bucket.invalid/a.svs", "s3:// addresses are not supported"),
        ("https://host.invalid/a.svs", "https:// addresses are not supported"),
        ("a.isyntax", "iSyntax format is not supported"),
        ("a.vsi", "VSI format is not supported"),
        ("a.ome.zarr", "OME-Zarr format is not supported"),
        ("store", "OME-Zarr format is not supported"),
    ],
)
def test_what_is_not_supported_is_named(tmp_path, monkeypatch, name, words):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "a.isyntax", "a.ome.zarr/.zattrs", "store/zarr.json")
    tifffile.imwrite("a.vsi", picture(64, 64))
    with pytest.raises(BraffastError, match=words):
        open_slide(name, 0.5)


def test_an_ordinary_files_fingerprint_is_as_stores_have_it(tmp_path):
    touch(tmp_path, "a.svs")
    expected = hashlib.sha256(b"8:" + hashlib.sha256(b"stand-in").digest()).hexdigest()
    assert fingerprint(tmp_path / "a.svs") == (expected, expected + "[]")
