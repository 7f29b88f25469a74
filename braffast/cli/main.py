"""Learn a molecular label from H&E whole-slide images, and predict it for new slides."""

import argparse
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from braffast import __version__
from braffast.errors import BraffastError
from braffast.progress import say

# Each command is a module beside this one, with the extra that it needs.
_COMMANDS = {
    "demo": "train",
    "info": None,
    "inspect": None,
    "check": None,
    "describe": None,
    "train": "train",
    "evaluate": "train",
    "compare": "train",
    "adapt": "train",
    "predict": None,
    "outline": None,
}
_M_ARENA_MAX = -8  # from glibc's malloc.h


def main(arguments: Sequence[str] | None = None) -> int:
    """The `braffast` program: set up the process, run a command, and give its exit status."""
    # Our threads do the work; BLAS's would only cost start-up time and memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform == "linux":
        _share_one_heap()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        say("braffast: stopped.")
        return 130
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            say(f"braffast: {error.filename or 'output'}: {error.strerror or error}.")
        # Or Python would try to flush the output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    finally:
        gc.freeze()  # Python otherwise walks every library's objects before it exits


def _share_one_heap() -> None:
    """glibc gives each thread a heap, so what scoring freed would be of no use for drawing."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def run(arguments: Sequence[str]) -> int:
    args = _parser(arguments).parse_args(arguments)
    try:
        if extra := _COMMANDS[args.command]:
            from braffast.extras import require_extra

            require_extra(extra, f"`braffast {args.command}`")
        status: int = args.run(args)
    except BraffastError as error:
        say(f"braffast: {error}")
        return 1
    except MemoryError:
        say("braffast: out of memory. Try fewer --threads, or a machine with more memory.")
        return 1
    sys.stdout.flush()
    return status


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="braffast",
        description=__doc__,
        epilog="Start with `braffast inspect SLIDE` or `braffast demo`. Every command has --help. "
        "For research use only.",
    )
    parser.add_argument("--version", action="version", version=f"braffast {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    # Only the command that is asked for is imported.
    for name in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        module = import_module(f"braffast.cli.{name}")
        command = commands.add_parser(
            name,
            help=(module.__doc__ or "").partition("\n")[0],
            description=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser
