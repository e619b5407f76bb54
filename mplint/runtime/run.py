"""`mplint run`: runs a program under another platform's start method, and explains a crossing that fails."""

from __future__ import annotations

import argparse
import math
import multiprocessing
import signal
import sys
import tempfile
import threading
from pathlib import Path

from . import processes, signals
from .command import CommandError, resolve
from .hook import hooked_environment
from .limits import positive
from .startup import Options
from .supervisor import Supervisor

#: The exit status of a Windows program that Ctrl-C has ended.
_CONTROL_C_EXIT = 0xC000013A


def main(argv: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    words = options.program[1:] if options.program[:1] == ["--"] else options.program
    try:
        command = resolve(words, is_module=options.is_module, python=options.python)
    except CommandError as error:
        parser.error(str(error))
    hook = Options(options.start_method, diagnose=True, supervised=True, all_costs=bool(options.costs))
    with (
        tempfile.TemporaryDirectory(prefix="mplint-run-", ignore_cleanup_errors=True) as scratch,
        signals.catching() as caught,
    ):
        variables = hooked_environment(Path(scratch), hook, command.variables)
        try:
            process, family = processes.start(command.arguments, variables, close_fds=False)
        except OSError as error:
            print(f"mplint run: cannot start {command.arguments[0]}: {error.strerror}", file=sys.stderr)
            return 2
        status = Supervisor(process, family, Path(scratch), options.costs).run(caught, options.timeout)
        family.release()
    return _exit_status(status)


def _exit_status(status: int) -> int:
    if sys.platform == "win32":
        status = _CONTROL_C_EXIT if status == -signal.SIGINT else status
        # `sys.exit` takes a signed number, and the statuses of crashes have their top bit set.
        return status - 2**32 if status >= 2**31 else status
    if status == -signal.SIGINT and threading.current_thread() is threading.main_thread():
        # A shell breaks out of a loop only if its command died of the interrupt.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    return 128 - status if status < 0 else status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mplint run",
        usage="%(prog)s [OPTIONS] (COMMAND | SCRIPT | -m MODULE) [ARGS ...]",
        description="Run a program as it would run where workers are not forked, and say what cannot reach them.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--start-method",
        choices=sorted(multiprocessing.get_all_start_methods()),
        default="spawn",
        help="spawn as on Windows and macOS (the default), or forkserver as on Linux from Python 3.14",
    )
    parser.add_argument(
        "--python", metavar="PATH", help="a Python, 3.11 or newer, or its environment (default: the active one)"
    )
    parser.add_argument(
        "--timeout",
        type=positive,
        default=math.inf,
        metavar="SECONDS",
        help="after this long, show where each process stands and stop the program",
    )
    parser.add_argument(
        "--costs",
        action=argparse.BooleanOptionalAction,
        help="show the bytes and the start time of every boundary, or of none (default: loaders and costly ones)",
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="the command, script or module, and its arguments")
    return parser
