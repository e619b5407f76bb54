"""Catches the signals that are sent to `mplint run` and meant for its program."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

_FORWARDED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")


class Caught(NamedTuple):
    number: int
    #: By `time.time`, to be compared with the times of files.
    at: float
    #: False for a key at the terminal, which sends it to the program as well.
    is_owed: bool


@contextlib.contextmanager
def catching() -> Iterator[list[Caught]]:
    caught: list[Caught] = []

    def catch(number: int, frame: object) -> None:
        is_key = signal.Signals(number).name in ("SIGINT", "SIGQUIT") and _owns_terminal()
        caught.append(Caught(number, time.time(), not is_key))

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
