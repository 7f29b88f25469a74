import json
import os
from pathlib import Path

import pytest

from braffast.errors import BraffastError
from braffast.report.folder import check_folder, replace_result


def result(content, *figures):
    names = ["report.html", "predictions.csv", *(f"figures/{name}" for name in figures)]
    metrics = {"versions": {"braffast": "0"}, "files": [*names, "metrics.json"], "run": content}
    return {**dict.fromkeys(names, content.encode()), "metrics.json": json.dumps(metrics).encode()}


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_new_result_replaces_all_of_the_old_and_nothing_else(tmp_path):
    replace_result(tmp_path, result("old", "roc.svg", "survival-1.svg"))
    theirs = {"notes.txt": b"mine", "figures/roc-edited.svg": b"mine"}
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    replace_result(tmp_path, result("new", "roc.svg"))
    assert contents(tmp_path) == {**result("new", "roc.svg"), **theirs}


@pytest.mark.parametrize("name", ["predictions.csv", "metrics.json", "figures/roc.svg"])
def test_anothers_file_of_the_same_name_is_not_overwritten(tmp_path, name):
    (tmp_path / "figures").mkdir()
    (tmp_path / name).write_text("[1]")
    with pytest.raises(BraffastError, match="in the way"):
        replace_result(tmp_path, result("new", "roc.svg"))
    assert contents(tmp_path) == {name: b"[1]"}


def test_an_edited_list_of_files_deletes_nothing_more(tmp_path):
    (tmp_path / "cohort.csv").write_text("mine")
    replace_result(tmp_path / "out", result("old"))
    listed = json.loads((tmp_path / "out/metrics.json").read_text())
    listed["files"].append("../cohort.csv")
    (tmp_path / "out/metrics.json").write_text(json.dumps(listed))
    replace_result(tmp_path / "out", result("new"))
    assert (tmp_path / "cohort.csv").read_text() == "mine"


@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize(
    ("owner", "step", "call"), [(os, "fsync", 2), *((Path, "rename", call) for call in range(8))]
)
def test_a_failure_at_any_step_keeps_the_old_result(
    tmp_path, monkeypatch, failure, owner, step, call
):
    old = result("old", "survival-1.svg")
    replace_result(tmp_path, old)
    real, calls = getattr(owner, step), iter(range(100))

    def failing(*arguments):
        if next(calls) == call:
            raise failure
        return real(*arguments)

    monkeypatch.setattr(owner, step, failing)
    with pytest.raises((BraffastError, KeyboardInterrupt)):
        replace_result(tmp_path, result("new", "roc.svg"))
    assert contents(tmp_path) == old


def test_checking_makes_nothing_and_refuses_a_file(tmp_path):
    check_folder(tmp_path / "a" / "b")
    assert not list(tmp_path.iterdir())
    (tmp_path / "a").write_text("mine")
    with pytest.raises(BraffastError, match="not a folder"):
        check_folder(tmp_path / "a" / "b")
