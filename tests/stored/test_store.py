import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import braffast as bf
from braffast.batch import copies, fingerprint, running
from braffast.batch.store import StoredSlide, StoreEntry
from braffast.batch.workers import Workers
from braffast.regions.choice import SlideSource
from tests.cohort.test_copies import core
from tests.command.tools import (
    COMMAND,
    ENVIRONMENT,
    S0,
    S1,
    braffast,
    entries_in,
    files_in,
    write_outline,
)

pytestmark = pytest.mark.usefixtures("work")


def entry(slide, *options):
    return braffast("describe", slide, "--store", "store", *options).rows[0]["entry"]


@pytest.mark.parametrize("name", ["default", "texture", "paper"])
def test_an_entry_holds_what_describe_slide_gives(name):
    recipe = bf.load_recipe(name).extraction
    stored = StoredSlide(Path("store", entry(S0, "--recipe", name)), SlideSource(S0), recipe)
    expected = np.concatenate(list(bf.describe_slide(S0, recipe=name).each_features()))
    np.testing.assert_array_equal(np.concatenate(list(stored.each_features())), expected)


def test_every_change_that_matters_gives_another_entry():
    names = [entry(S0), entry(S0, "--recipe", "paper"), entry(S0, "--mpp", "1.5", "--force-mpp")]
    for text in ("mpp = 3.0", 'base = "paper"\nboundary = "continuous"'):
        Path("r.toml").write_text(text)
        names.append(entry(S0, "--recipe", "r.toml"))
    for right in (64, 96):
        write_outline("slides/s00.geojson", Tumor=(0, 0, right, 64), Edge=(0, 0, 32, 32))
        os.utime("slides/s00.geojson", (0, 0))
        names += [entry(S0), entry(S0, "--outline-class", "Edge")]
    for slide in (S0, S1):  # of one name, size and time
        Image.fromarray(bf.open_slide(slide).read()).save("a.bmp")
        os.utime("a.bmp", (0, 0))
        names += [entry("a.bmp", "--mpp", "1.82"), entry("a.bmp", "--mpp", "1.0")]
    assert len(set(names)) == len(names) == len(entries_in("store"))


def test_a_copy_and_other_learning_settings_share_the_entry():
    shutil.copy(S0, "copy.tiff")
    Path("r.toml").write_text("penalty = 2\nwindow_words = 4")
    assert entry(S0) == entry("copy.tiff") == entry(S0, "--recipe", "r.toml", "--mpp", "1.82")


def test_a_large_file_is_known_by_samples_and_its_time(monkeypatch):
    monkeypatch.setattr(fingerprint, "_WHOLE_BYTES", 2**16)
    Path("big").write_bytes(bytes(2**22))
    content, state = fingerprint.fingerprint("big")
    os.utime("big", (0, 0))
    assert fingerprint.fingerprint("big")[0] == content
    assert fingerprint.fingerprint("big")[1] != state
    Path("big").write_bytes(bytes(2**22 - 1) + b"x")
    assert fingerprint.fingerprint("big")[0] != content


def test_a_slide_that_changes_midway_is_not_stored(monkeypatch):
    monkeypatch.setattr(running, "require_space", lambda *_: shutil.copy(S1, S0))
    assert "changed" in braffast("describe", S0, "--store", "store").error
    assert not entries_in("store")


def test_train_and_evaluate_describe_nothing_again(monkeypatch):
    assert braffast("train", "cohort.csv", "-o", "fresh.model").status == 0
    assert braffast("describe", "slides", "--store", "store").status == 0
    monkeypatch.setattr(StoreEntry, "write", None)
    monkeypatch.setattr(copies, "look_at", None)
    assert braffast("train", "cohort.csv", "-o", "reused.model", "--store", "store").status == 0
    assert Path("fresh.model").read_bytes() == Path("reused.model").read_bytes()
    assert bf.evaluate(bf.read_cohort("cohort.csv"), folds=2, store="store").auc > 0.5


def test_a_look_that_is_damaged_or_stale_is_taken_again():
    def signatures(store):
        return copies.screened(bf.read_cohort("cohort.csv"), Workers(1), store).signatures.tolist()

    before = signatures("store")
    for path in sorted(Path("store").iterdir())[::2]:
        path.write_bytes(path.read_bytes().replace(b"false", b" true"))
    assert signatures("store") == before == signatures(None)
    Image.fromarray(core(0)).save(S0)
    assert signatures("store") == signatures(None) != before


def test_a_damaged_entry_is_named_and_deleting_it_helps():
    path = Path("store", entry(S0))
    whole = path.read_bytes()
    path.write_bytes(whole[:-1])
    error = braffast("train", "cohort.csv", "-o", "m", "--store", "store").error
    assert path.name in error and "Delete it" in error
    path.unlink()
    assert Path("store", entry(S0)).read_bytes() == whole


def test_processes_share_a_store():
    command = [*COMMAND, "describe", "slides", "--store", "store"]
    started = [
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT)
        for _ in range(3)
    ]
    alone = braffast("describe", "slides", "--store", "alone")
    for process in started:
        assert (process.communicate()[0], process.returncode) == (alone.out, 0)
    assert files_in("store") == files_in("alone")
    for name in files_in("alone"):
        assert Path("store", name).read_bytes() == Path("alone", name).read_bytes()
