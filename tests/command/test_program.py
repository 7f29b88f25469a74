"""The command as a process: help, terminals, pipes and encodings."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from braffast.cli.main import _COMMANDS, _parser, run
from tests.command.tools import COMMAND, ENVIRONMENT, S0, in_process, linux_only

PREDICT = [*COMMAND, "predict", "default.model"]


@pytest.mark.parametrize("command", _COMMANDS)
def test_help_explains_every_option(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        run([command, "--help"])
    assert f"usage: braffast {command}" in capsys.readouterr().out
    parser = _parser([command])._actions[-1].choices[command]
    assert parser.description and all(action.help for action in parser._actions)


@linux_only
def test_bars_are_drawn_on_a_terminal_only(work):
    import pty
    import termios

    piped = in_process([*PREDICT, "slides"])
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    with subprocess.Popen(
        [*PREDICT, "slides"], stdout=subprocess.PIPE, stderr=theirs, env=ENVIRONMENT, text=True
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while part := terminal.read(4096):
                shown += part
        assert process.stdout.read() == piped.out
    assert b"Scoring" in shown and b"0/12" in shown
    assert piped.err.count("\n") == 1 and "Scoring" not in piped.err


@linux_only
def test_a_closed_pipe_is_quiet_and_a_full_output_is_named(work):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed, Path("/dev/full").open("w") as full:
        for output, message in ((closed, ""), (full, "braffast: output: No space left on device.")):
            done = subprocess.run(
                [*PREDICT, S0], stdout=output, stderr=subprocess.PIPE, env=ENVIRONMENT, text=True
            )
            assert (done.returncode, done.stderr.partition("\n")[2].strip()) == (1, message)


def test_output_is_utf8_whatever_the_locale(work):
    shutil.copy(S0, "切片.tiff")
    environment = ENVIRONMENT | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*PREDICT, "切片.tiff"], capture_output=True, env=environment)
    assert "\n切片.tiff,".encode() in done.stdout
