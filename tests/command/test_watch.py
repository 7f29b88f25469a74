import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from braffast.batch import watching
from braffast.cli.main import run
from braffast.model.model import Model
from tests.command.tools import (
    COMMAND,
    ENVIRONMENT,
    S0,
    S1,
    S2,
    braffast,
    files_in,
    linux_only,
    rows_in,
    write_outline,
)

WATCH = ["predict", "default.model", "in", "--watch", "-o", "out.csv"]


@pytest.fixture
def watch(work, monkeypatch):
    """Run a watcher on a made-up clock. It waits for as many seconds as the story yields."""
    Path("in").mkdir()

    def watch(story, *options):
        clock = SimpleNamespace(now=0.0, until=0.0)

        def sleep(seconds):
            clock.now += seconds
            if clock.now >= clock.until:
                if (wait := next(story, None)) is None:
                    raise KeyboardInterrupt
                clock.until = clock.now + wait

        monkeypatch.setattr(
            watching, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep)
        )
        with pytest.raises(KeyboardInterrupt):
            run([*WATCH, *options])

    return watch


def listed(path="out.csv"):
    return [Path(row["slide"]).as_posix() for row in rows_in(path)] if Path(path).exists() else []


def test_a_slide_is_scored_once_it_has_stopped_changing(watch, capsys):
    def story():
        yield 100
        Path("in/case 1").mkdir()
        data = Path(S0).read_bytes()
        for end in range(1000, len(data) + 1000, 1000):
            Path("in/case 1/a.tiff").write_bytes(data[:end])
            yield 8
            assert listed() == listed("out.failed.csv") == []
        yield 5
        assert listed() == ["in/case 1/a.tiff"]
        yield 100

    watch(story(), "--pages", "in/pages", "--maps", "in/maps")
    assert capsys.readouterr().err.count("a.tiff") == 1
    assert rows_in("out.csv")[0]["score"] == braffast(*WATCH[:2], S0).rows[0]["score"]
    assert files_in("in/pages") == {"case 1", "case 1/a.tiff.html"}


def test_a_file_that_is_taken_for_a_mask_is_mentioned_once(watch, capsys):
    def story():
        shutil.copy(S0, "in/a_label.tiff")
        yield 30

    watch(story())
    assert listed() == [] and capsys.readouterr().err.count("left out: 1") == 1


def test_room_that_is_set_aside_is_waited_for_but_padding_not_for_ever(watch):
    def story():
        data = Path(S0).read_bytes()
        Path("in/a.tiff").write_bytes(data[:3000].ljust(len(data), b"\0"))
        Path("in/padded.tiff").write_bytes(data + bytes(5000))
        yield 200
        assert listed() == listed("out.failed.csv") == []
        Path("in/a.tiff").write_bytes(data)
        yield 15
        assert listed() == ["in/a.tiff"]
        yield 100

    watch(story())
    assert listed() == ["in/a.tiff", "in/padded.tiff"]


@linux_only
def test_a_file_that_is_still_open_is_waited_for(watch, capsys):
    def story():
        with Path("in/a.tiff").open("wb", buffering=0) as file:
            file.write(Path(S0).read_bytes())
            yield 1000
            assert listed() == []
        yield 2

    watch(story())
    assert listed() == ["in/a.tiff"] and capsys.readouterr().err.count("still open") == 1


def test_a_bad_slide_is_on_record_once_and_until_it_is_mended(watch, capsys):
    def story():
        Path("in/a.tiff").write_bytes(Path(S0).read_bytes()[:2000])
        shutil.copy(S1, "in/b.tiff")
        yield 500
        assert (listed(), listed("out.failed.csv")) == (["in/b.tiff"], ["in/a.tiff"])
        shutil.copy(S0, "in/a.tiff")
        yield 15

    watch(story())
    assert listed() == ["in/b.tiff", "in/a.tiff"] and not Path("out.failed.csv").exists()
    assert capsys.readouterr().err.count("braffast: ") == 1


def test_a_passing_fault_of_any_kind_is_tried_again(watch, monkeypatch):
    def story():
        shutil.copy(S0, "in/a.tiff")
        with monkeypatch.context() as patch:
            patch.setattr(Model, "predict_source", lambda *_, **__: 1 / 0)
            yield 15
        assert "ZeroDivisionError" in rows_in("out.failed.csv")[0]["error"]
        yield 65

    watch(story())
    assert listed() == ["in/a.tiff"]


def test_a_slide_that_changes_while_it_is_read_gets_only_its_last_score(watch, monkeypatch, capsys):
    predict = Model.predict_source

    def replacing(*arguments, **options):
        monkeypatch.setattr(Model, "predict_source", predict)
        found = predict(*arguments, **options)
        shutil.copy(S1, "in/a.tiff")
        return found

    monkeypatch.setattr(Model, "predict_source", replacing)
    shutil.copy(S0, "in/a.tiff")
    watch(iter([30]))
    assert capsys.readouterr().err.count("a.tiff") == 1
    assert [row["score"] for row in rows_in("out.csv")] == [
        braffast(*WATCH[:2], S1).rows[0]["score"]
    ]


def test_a_slide_that_is_away_while_it_is_read_is_not_forgotten(watch, monkeypatch):
    predict = Model.predict_source

    def leaving(*arguments, **options):
        monkeypatch.setattr(Model, "predict_source", predict)
        Path("in").rename("away")
        return predict(*arguments, **options)

    def story():
        yield 15
        Path("away").rename("in")
        yield 15

    monkeypatch.setattr(Model, "predict_source", leaving)
    shutil.copy(S0, "in/a.tiff")
    watch(story())
    assert (listed(), listed("out.failed.csv")) == (["in/a.tiff"], [])


def test_an_outline_may_come_after_its_slide(watch):
    def story():
        shutil.copy(S0, "in/a.tiff")
        yield 15
        assert listed("out.failed.csv") == ["in/a.tiff"]
        write_outline("in/a.geojson", Tumor=(0, 0, 64, 64))
        yield 15

    watch(story(), "--outline-class", "Tumor")
    assert [row["patches"] for row in rows_in("out.csv")] == ["4"]


def test_the_folder_may_be_away_and_the_results_moved(watch, capsys):
    def story():
        shutil.copy(S0, "in/a.tiff")
        yield 15
        Path("in").rename("away")
        yield 15
        Path("away").rename("in")
        yield 15
        Path("out.csv").rename("monday.csv")
        shutil.copy(S1, "in/b.tiff")
        yield 15

    watch(story())
    assert (listed("monday.csv"), listed()) == (["in/a.tiff"], ["in/b.tiff"])
    assert capsys.readouterr().err.count("Still watching") == 1 and listed("out.failed.csv") == []


def test_results_that_someone_edits_meanwhile_are_left_alone(work, monkeypatch):
    edited = []

    def rounds(arrivals):
        first, second, *_ = arrivals._scoring.find_jobs()
        yield [first]
        edited.append(Path("out.csv").read_bytes().replace(b"\n", b",my note\r\n"))
        Path("out.csv").write_bytes(edited[0])
        yield [second]

    monkeypatch.setattr(watching.Arrivals, "__iter__", rounds)
    done = braffast("predict", "default.model", "slides", "--watch", "-o", "out.csv")
    assert "Name a new file" in done.error and [Path("out.csv").read_bytes()] == edited


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["none"], "folders that exist"),
        ([S0], "folders"),
        (["slides", "--settle", "0"], "above 0"),
        (["slides", "-o", "scores.xlsx"], ".csv"),
    ],
)
def test_what_cannot_be_watched_is_refused(work, arguments, words):
    assert words in braffast("predict", "default.model", *arguments, "--watch").error


@linux_only
def test_slow_copies_through_a_kill_are_each_scored_once_and_whole(work):
    def start():
        command = [*COMMAND, *WATCH, "--settle", "0.1", "--pages", "pages"]
        return subprocess.Popen(command, env=ENVIRONMENT, stderr=log)

    def wait_for(count):
        deadline = time.monotonic() + 120
        while len(listed()) < count:
            assert time.monotonic() < deadline and watcher.poll() is None
            time.sleep(0.05)

    Path("in").mkdir()
    sources, choices = {}, random.Random(0)
    with Path("log").open("ab") as log:
        watcher = start()
        try:
            for number in range(12):
                source = choices.choice([S0, S1, S2])
                name, data = (
                    f"in/{number % 3}/{number // 3}{Path(source).suffix}",
                    Path(source).read_bytes(),
                )
                sources[name] = source
                Path(name).parent.mkdir(exist_ok=True)
                with Path(name).open("wb", buffering=0) as file:
                    file.truncate(len(data) * (number % 2))
                    file.write(data[:3000])
                    time.sleep(0.15)
                    file.write(data[3000:])
                if number == 6:
                    wait_for(5)
                    watcher.kill(), watcher.wait()
                    watcher = start()
            wait_for(12)
            peak = Path(f"/proc/{watcher.pid}/status").read_text().split("VmHWM:")[1].split()[0]
            os.kill(watcher.pid, signal.SIGTERM)
            assert watcher.wait(60) == 130
        finally:
            watcher.kill(), watcher.wait()
    right = {row["slide"]: row["score"] for row in braffast(*WATCH[:2], S0, S1, S2).rows}
    found = sorted((row["slide"], row["score"]) for row in rows_in("out.csv"))
    assert found == sorted((name, right[source]) for name, source in sources.items())
    said = Path("log").read_text()
    assert all(said.count(f"{name}: ") <= 1 for name in sources) and said.count("braffast: ") == 1
    assert len(list(Path("pages").rglob("*.html"))) == 12 and int(peak) * 1024 < 100e6
