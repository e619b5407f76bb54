"""`mplint run`: runs a program under another platform's start method, and explains a crossing that fails."""

from __future__ import annotations

import argparse
import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from .processes import end_tree, hooked_environment
from .startup import STOPPED_MARKER
from .watch import REPORT_SUFFIX

_POLL_S = 0.2
#: A diagnosis waits this long for the program to end, so that it comes after the traceback.
_HOLD_BACK_S = 2.0
#: An interrupt sent to the whole process group has reached the program too, and should not reach it twice.
_INTERRUPT_DELAY_S = 1.0
_FORWARDED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")


def main(argv: list[str]) -> int:
    method, python, program = _parse(argv)
    with tempfile.TemporaryDirectory(prefix="mplint-run-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        environment = hooked_environment(folder, method, diagnose=True)
        with _catching_signals() as caught:
            try:
                process = subprocess.Popen([python, *program], env=environment, close_fds=False)
            except OSError as error:
                print(f"mplint run: cannot start {python}: {error.strerror}", file=sys.stderr)
                return 2
            status = _supervise(process, _Reports(folder), caught)
    if status == -signal.SIGINT and threading.current_thread() is threading.main_thread():
        # A shell breaks out of a loop only if its command died of the interrupt.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    return 128 - status if status < 0 else status


def _parse(argv: list[str]) -> tuple[str, str, list[str]]:
    parser = argparse.ArgumentParser(
        prog="mplint run",
        usage="%(prog)s [--start-method METHOD] [--python PATH] (SCRIPT | -m MODULE) [ARGS ...]",
        description="Run a program as it would run where workers are not forked, and say what cannot reach them.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--start-method",
        choices=sorted(multiprocessing.get_all_start_methods()),
        default="spawn",
        help="spawn as on Windows and macOS (the default), or forkserver as on Linux from Python 3.14",
    )
    parser.add_argument("--python", default=sys.executable, metavar="PATH", help="another Python, 3.11 or newer")
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="the script or module, and its arguments")
    options = parser.parse_args(argv)
    program = options.program[1:] if options.program[:1] == ["--"] else options.program
    if not program:
        parser.error("name a script, or a module after -m")
    if not options.is_module and not os.path.exists(program[0]):
        parser.error(f"no such file: {program[0]}")
    if not options.is_module and program[0].endswith(".ipynb"):
        parser.error(f"{program[0]} is a notebook; check it with `mplint {program[0]}`")
    if options.python != sys.executable and not _is_supported(options.python):
        parser.error(f"{options.python} is not Python 3.11 or newer")
    return options.start_method, options.python, ["-m" if options.is_module else "--", *program]


def _is_supported(python: str) -> bool:
    try:
        test = [python, "-c", "import sys; print(sys.version_info >= (3, 11))"]
        return subprocess.run(test, capture_output=True, stdin=subprocess.DEVNULL).stdout.strip() == b"True"
    except OSError:
        return False


@contextlib.contextmanager
def _catching_signals() -> Iterator[list[tuple[float, int]]]:
    """Yields the signals that the program is owed, each with the time at which to send it."""
    caught: list[tuple[float, int]] = []

    def catch(number: int, frame: object) -> None:
        if signal.Signals(number).name in ("SIGINT", "SIGQUIT") and _owns_terminal():
            return  # the terminal sends its keys to the program as well
        caught.append((time.monotonic() + (_INTERRUPT_DELAY_S if number == signal.SIGINT else 0), number))

    before = {}
    if threading.current_thread() is threading.main_thread():
        numbers = [getattr(signal, name) for name in _FORWARDED if hasattr(signal, name)]
        # A signal that is ignored, as under nohup, must stay so for the program to inherit that.
        before = {one: signal.signal(one, catch) for one in numbers if signal.getsignal(one) != signal.SIG_IGN}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _owns_terminal() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


class _Reports:
    """The diagnoses that the program's processes have left. Workers repeat each other, so each is shown once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.is_fatal = False
        self._seen: set[str] = set()
        self._waiting: list[tuple[float, str]] = []

    def collect(self) -> None:
        for path in sorted(self.folder.glob(f"*{REPORT_SUFFIX}")):
            verdict, _, text = path.read_text(encoding="utf-8").partition("\n")
            path.unlink()
            self.is_fatal |= verdict == "stop"
            if text not in self._seen:
                self._seen.add(text)
                self._waiting.append((time.monotonic(), text))

    def show(self, older_than_s: float = 0) -> None:
        while self._waiting and time.monotonic() - self._waiting[0][0] >= older_than_s:
            print(f"\nmplint run: {self._waiting.pop(0)[1]}", file=sys.stderr, flush=True)


def _supervise(process: subprocess.Popen[bytes], reports: _Reports, caught: list[tuple[float, int]]) -> int:
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_S)
        reports.collect()
        if reports.is_fatal:
            (reports.folder / STOPPED_MARKER).touch()
            end_tree(process)
            reports.collect()
            reports.show()
            print("mplint run: stopped the program, which could wait for ever after this", file=sys.stderr)
            return 1
        if process.returncode is not None:
            reports.show()
            return process.returncode
        reports.show(older_than_s=_HOLD_BACK_S)
        for due in [one for one in caught if one[0] <= time.monotonic()]:
            caught.remove(due)
            process.send_signal(due[1])
