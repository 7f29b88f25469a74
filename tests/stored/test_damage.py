"""Damaged models and store entries. Files are taken apart here as docs/files.md describes."""

import json
import math
import os
import shutil
import struct
import zlib
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import braffast as bf
from braffast.batch.running import stored_slide
from braffast.batch.store import ENTRY, StoredSlide, prepare_store
from braffast.container import write_container
from braffast.model.file import MODEL
from braffast.regions.choice import SlideSource
from tests.command.tools import FIXTURES, S0

ODD = [None, True, -1, 0, 2**70, -1e9, 1e308, math.nan, "x", "|O", [], [-1], [2**40, 2**40], {}]
pytestmark = pytest.mark.filterwarnings("error")


class Subject:
    """A file, and a way to use all of it."""

    def __init__(self, kind, version, name):
        self.path = Path(
            shutil.copy(FIXTURES.with_name(version) / f"{name}.model", "subject.model")
        )
        self.kind, self.model = kind, bf.load_model(self.path)
        store = prepare_store(shutil.copytree(FIXTURES.with_name(version) / "store", "store"))
        self.entry = stored_slide(SlideSource(S0), self.model.recipe, store, 1).path
        if kind is ENTRY:
            self.path = self.entry
        self.data, self.stored = self.path.read_bytes(), self._stored()
        length = struct.unpack("<I", self.data[-8:-4])[0]
        self.body, self.text = self.data[: -8 - length], self.data[-8 - length : -8]

    def _stored(self):
        return StoredSlide(self.entry, SlideSource(S0), self.model.recipe.extraction)

    def use(self):
        if self.kind is MODEL:
            return bf.load_model(self.path).predict_stored(self.stored)
        return self.model.predict_stored(self._stored())

    def write(self, data):
        with self.path.open("r+b") as file:
            file.write(data)
            file.truncate()

    def seal(self, body, text):
        data = body + text + struct.pack("<I", len(text))
        self.write(data + struct.pack("<I", zlib.crc32(data)))

    def refused(self, words):
        with pytest.raises(bf.BraffastError, match=words) as caught:
            self.use()
        assert str(caught.value).startswith(str(self.path)) and len(str(caught.value)) < 400


@pytest.fixture(
    params=[
        *product([MODEL, ENTRY], ["v1", "v2", "v3"], ["default", "paper"]),
        (MODEL, "v3", "tissue"),
    ],
    ids=lambda each: f"{each[0].noun} {each[1]} {each[2]}",
)
def subject(request, work):
    return Subject(*request.param)


def places(size):
    """Every byte of a small file; of a larger one, both ends and a sample."""
    if size < 8000:
        return range(size)
    return [*range(32), *range(32, size - 16, size // 100), *range(size - 16, size)]


def test_every_truncation_is_refused(subject):
    for size in reversed(places(len(subject.data))):
        os.truncate(subject.path, size)
        subject.refused("cut short|not a braffast")


def test_every_changed_byte_is_refused(subject):
    with subject.path.open("r+b", buffering=0) as file:
        for place in places(len(subject.data)):
            file.seek(place)
            file.write(bytes([subject.data[place] ^ 1 << place % 8]))
            subject.refused("damaged|not a braffast|newer")
            file.seek(place)
            file.write(subject.data[place : place + 1])


def test_a_newer_version_asks_for_an_upgrade(subject):
    subject.seal(subject.body[:12] + struct.pack("<I", 99) + subject.body[16:], subject.text)
    subject.refused("version 99.*Upgrade")


def test_bombs_are_refused(subject):
    for text in (b"[" * 500_000, b" " * 2**21 + subject.text, b"9" * 100_000, b"\xff", b"[]"):
        subject.seal(subject.body, text)
        subject.refused("damaged")
    subject.write(subject.data)
    if os.name == "posix":  # where such a file takes no room
        os.truncate(subject.path, subject.kind.most_bytes + 1)
        subject.refused("limit")


def each_change(node):
    """Put an odd value, or none, at each place of a JSON tree in turn."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        held = node[key]
        for node[key] in ODD:
            yield
        if isinstance(node, dict):
            del node[key]
            yield
        node[key] = held
        if isinstance(held, dict | list):
            yield from each_change(held)


def refused_or_finite(subject):
    try:
        found = subject.use()
    except bf.BraffastError:
        return True
    return not found.label or (math.isfinite(found.score) and 0 <= found.probability <= 1)


def test_odd_contents_under_a_right_checksum_never_crash(subject):
    contents, step = json.loads(subject.text), 1 if len(subject.data) < 5000 else 7
    for turn, _ in enumerate(each_change(contents)):
        if turn % step == 0:
            subject.seal(subject.body, json.dumps(contents).encode())
            assert refused_or_finite(subject), contents


@pytest.mark.parametrize("value", [math.nan, math.inf, 3e38])
def test_numbers_that_are_out_of_all_range_are_refused(subject, value):
    arrays = json.loads(subject.text)["arrays"]
    # Version 1 entries hold two arrays that are no longer read.
    unused = [arrays[name]["offset"] for name in ("pooled", "shifts") if name in arrays]
    for array in arrays.values():
        if array["dtype"][1] == "f" and array["offset"] not in unused:
            number, body = np.array(value, array["dtype"]).tobytes(), bytearray(subject.body)
            body[array["offset"] : array["offset"] + len(number)] = number
            subject.seal(bytes(body), subject.text)
            subject.refused("damaged")


def test_what_could_not_be_opened_is_not_written(tmp_path):
    with pytest.raises(bf.BraffastError, match="limit"):  # noqa: SIM117
        with write_container(tmp_path / "m", MODEL) as writer:
            writer.facts["text"] = "x" * 2**20
    assert not list(tmp_path.iterdir())
