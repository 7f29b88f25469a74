"""Kills, Ctrl-C and full disks corrupt nothing, and the next run goes on."""

import errno
import os
import random
import signal
import stat
from pathlib import Path

import pytest

import braffast as bf
from braffast import partials
from braffast.files import atomic_write
from tests.command.tools import braffast, files_in, linux_only, litter, python

pytestmark = [linux_only, pytest.mark.usefixtures("work")]

# Forking one prepared process spares each run its imports. A run gets its signal at the nth line
# of the modules that write files, which is a random moment that a seed repeats.
RUNS = """
import os, resource, sys, threading
from signal import SIGINT, default_int_handler, signal
import braffast.training.train
from braffast.cli.main import main

signal(SIGINT, default_int_handler)  # a shell's background job starts with it ignored
WRITERS = ("files.py", "partials.py", "container.py", "resuming.py", "store.py", "running.py")

def run(arguments, signal=0, line=-1, most_bytes=None):
    def count(frame, event, _):
        nonlocal line
        line -= 1
        if line == 0:
            os.kill(os.getpid(), signal)
        return count

    def enter(frame, event, _):
        return count if frame.f_code.co_filename.endswith(WRITERS) else None

    if (child := os.fork()) == 0:
        if most_bytes:
            resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
        sys.stdout = open(os.devnull, "w")
        if signal:
            sys.settrace(enter), threading.settrace(enter)
        os._exit(main(arguments))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
"""
COMMANDS = {
    "describe": ["describe", "slides", "--store", "{}"],
    "train": ["train", "cohort.csv", "-o", "{}/model", "--recipe", "small-paper.toml"],
    "predict": ["predict", "paper.model", "slides", "-o", "{}/scores.csv"],
}


def command(name, folder):
    return [word.format(folder) for word in COMMANDS[name]]


def contents(folder):
    return {name: Path(folder, name).read_bytes() for name in files_in(folder) if name[0] != "."}


def test_after_signals_and_full_disks_every_command_resumes():
    moments = random.Random(0)
    runs = []
    for name in COMMANDS:
        assert braffast(*command(name, f"clean-{name}")).status == 0
        lines = {"describe": 3000, "train": 5000, "predict": 700}[name]
        for turn, number in enumerate([signal.SIGKILL] * 5 + [signal.SIGINT, signal.SIGTERM]):
            runs.append((name, f"{name}-{turn}", [int(number), moments.randrange(50, lines)]))
        runs.append((name, f"{name}-full", [0, -1, 700]))
    # With threads, when a signal is handled would depend on timing. A kill may come at any time.
    calls = [
        (command(name, folder) + ["--threads=1"] * (how[0] != signal.SIGKILL), *how)
        for name, folder, how in runs
    ]
    done = python(f"{RUNS}\nprint(*[run(*call) for call in {calls!r}])")
    assert done.out.split() == (["-9"] * 5 + ["130", "130", "1"]) * 3, done
    assert "Traceback" not in done.err and "cannot write: File too large" in done.err

    for name, folder, (number, *_) in runs:
        clean = contents(f"clean-{name}")
        assert number == signal.SIGKILL or not litter(folder)
        for file, data in contents(folder).items():
            whole_rows = name == "predict" and data[-1:] in b"\n" and clean[file].startswith(data)
            assert data == clean[file] or whole_rows
        assert braffast(*command(name, folder)).status == 0
        assert contents(folder) == clean and not litter(folder)


def test_a_disk_that_fills_at_the_last_moment_keeps_the_earlier_model(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = Path("default.model").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(bf.BraffastError, match="No space left"):
        bf.load_model("paper.model").save("default.model")
    assert Path("default.model").read_bytes() == before and not litter()


def test_only_what_a_dead_writer_left_is_cleared(work):
    script = """
import os, pathlib
from braffast.partials import scratch_folder
with scratch_folder(pathlib.Path()) as folder:
    (folder / "entry").touch()
    os._exit(0)
"""
    python(script)
    assert len(litter()) == 2
    elsewhere, users = Path(f".braffast-00000000-{'0' * 16}.partial"), Path(".notes.partial")
    elsewhere.touch(), users.touch()
    with partials.scratch_folder(work) as living:
        partials.clear_partials(work)
        assert set(litter()) == {living.name, f"{living.name}.partial", elsewhere.name, users.name}
    os.utime(elsewhere, (0, 0)), os.utime(users, (0, 0))
    partials.clear_partials(work)
    assert litter() == [users.name]


def test_writing_keeps_links_permissions_and_special_files():
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    with atomic_write("link") as file:
        file.write(b"new")
    assert (
        Path("real").read_bytes() == b"new" and stat.S_IMODE(Path("real").stat().st_mode) == 0o600
    )
    os.mkfifo("pipe")
    with pytest.raises(bf.BraffastError, match="not a model"):
        bf.load_model("paper.model").save("pipe")
    assert Path("pipe").is_fifo()
