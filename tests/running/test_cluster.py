"""A real scheduler and its workers, all on 127.0.0.1."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import braffast as bf
from tests.command.tools import ENVIRONMENT, S0, braffast, files_in, linux_only, litter

distributed = pytest.importorskip("distributed")

from braffast.batch import cluster as ours  # noqa: E402

pytestmark = [linux_only, pytest.mark.usefixtures("work")]
PATIENCE = 300  # seconds; a busy machine must not fail a test
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def stop(self):
        while self.processes:
            self.processes[-1].kill()
            self.processes.pop().wait()

    def restart(self):
        self.stop()
        (self.folder / "found.json").unlink(missing_ok=True)
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", "found.json")
        while True:
            assert self.scheduler.poll() is None
            try:
                self.address = json.loads((self.folder / "found.json").read_text())["address"]
                break
            except (OSError, ValueError):
                time.sleep(0.05)
        self.option = ["--scheduler", self.address]

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(command, cwd=self.folder, env=ENVIRONMENT, stderr=log)
        self.processes.append(process)
        return process

    def keep_workers(self, count):
        """At least so many; or, for 0, none."""
        if not (count and self.processes and self.scheduler.poll() is None):
            self.restart()
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", "."]
        for _ in range(count + 1 - sum(each.poll() is None for each in self.processes)):
            self.start("worker", self.address, *options)
        with distributed.Client(self.address, timeout=PATIENCE, set_as_default=False) as client:
            if count:
                client.wait_for_workers(count, timeout=PATIENCE)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("cluster"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ours, "CONNECT_SECONDS", PATIENCE)
        yield started
    started.stop()


def test_no_scheduler_is_explained(monkeypatch):
    monkeypatch.setattr(ours, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        port = silent.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", "tcp://127.0.0.1:port", "odd://127.0.0.1:1"):
            done = braffast("train", "cohort.csv", "-o", "m", "--scheduler", address)
            assert "dask scheduler" in done.error and not litter()


def test_no_worker_is_explained(cluster, monkeypatch):
    cluster.keep_workers(0)
    monkeypatch.setattr(ours, "WORKER_SECONDS", -1)
    assert "dask worker" in braffast("predict", "default.model", S0, *cluster.option).error


def same_files(first, second):
    assert files_in(first) == files_in(second) != set()
    return all(Path(first, n).read_bytes() == Path(second, n).read_bytes() for n in files_in(first))


def test_every_command_gives_the_local_results(cluster):
    cluster.keep_workers(2)
    found = {}
    for place, option in (("here", []), ("there", cluster.option)):
        described = braffast("describe", "slides", "--store", place, *option)
        trained = braffast("train", "cohort.csv", "-o", f"{place}/model", *option)
        scored = braffast("predict", "paper.model", "slides", "no.svs", "--maps", place, *option)
        assert described.status == trained.status == 0 and "no.svs" in scored.error
        cohort, scheduler = bf.read_cohort("cohort.csv"), option[-1] if option else None
        evaluated = bf.evaluate(cohort, folds=2, scheduler=scheduler)
        found[place] = described.out, scored.out, evaluated.scores.tolist()
    assert found["here"] == found["there"] and same_files("here", "there") and not litter()


def test_a_worker_with_another_version_is_refused(cluster, monkeypatch):
    cluster.keep_workers(2)
    monkeypatch.setattr(ours, "__version__", "0.0")
    assert "the same one" in braffast("predict", "default.model", S0, *cluster.option).error


def kill_at_first_result(monkeypatch, process, reconnect_seconds=PATIENCE):
    result = ours._result

    def killing(client, future):
        found = result(client, future)
        client._timeout = reconnect_seconds
        process.kill()
        process.wait()
        return found

    monkeypatch.setattr(ours, "_result", killing)


def test_a_worker_killed_midway_changes_nothing(cluster, monkeypatch):
    cluster.keep_workers(2)
    slides = ["slides"] * 5
    expected = braffast("predict", "default.model", *slides)
    kill_at_first_result(monkeypatch, cluster.processes[-1])
    assert braffast("predict", "default.model", *slides, *cluster.option) == expected


def test_a_scheduler_killed_midway_is_explained(cluster, monkeypatch):
    cluster.keep_workers(1)
    kill_at_first_result(monkeypatch, cluster.scheduler, reconnect_seconds=0.1)
    done = braffast("predict", "default.model", *["slides"] * 5, *cluster.option)
    assert "stopped answering" in done.err and done.status == 1 and done.rows
