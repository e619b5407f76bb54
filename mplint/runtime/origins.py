"""Remembers which line started each worker, and each thread of a pool or queue: their own stacks do not say."""

from __future__ import annotations

import functools
import os
import sys

from .patching import Patches
from .protocol import PACKAGES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

#: Files and lines, innermost first.
Stack = tuple[tuple[str, int], ...]
_ORIGIN = "_mplint_origin"
_THREAD_STARTERS = ("multiprocess", "concurrent.futures.process", "joblib.", "loky.", "pebble.")
#: The parent's stack when it started this process.
_of_process: Stack = ()


def patches(folder: str) -> Patches:
    follow_workers = functools.partial(_follow_workers, folder)
    return [("threading", _follow_threads), *((f"{package}.spawn", follow_workers) for package in PACKAGES)]


def of_thread() -> Stack:
    """The stack of whatever started this thread or, failing that, this process."""
    found: Stack = vars(sys.modules["threading"].current_thread()).get(_ORIGIN, _of_process)
    return found


def current_stack() -> Stack:
    """This thread's stack, continued by its origin."""
    found = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        found.append((frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return (*found, *of_thread())


def _follow_workers(folder: str, spawn: Any) -> None:
    get_preparation_data, prepare = spawn.get_preparation_data, spawn.prepare

    def data_with_origin(name: str) -> Any:
        search_path = os.environ.get("PYTHONPATH", "")
        if folder not in search_path:  # the program replaced it, and the child would go unwatched
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, search_path]))
        return {**get_preparation_data(name), _ORIGIN: current_stack()}

    def prepare_with_origin(data: Any) -> None:
        global _of_process
        _of_process = data.get(_ORIGIN, ())
        prepare(data)

    spawn.get_preparation_data, spawn.prepare = data_with_origin, prepare_with_origin


def _follow_threads(threading: Any) -> None:
    start = threading.Thread.start

    @functools.wraps(start)
    def start_with_origin(thread: Any) -> None:
        if sys._getframe(1).f_globals.get("__name__", "").startswith(_THREAD_STARTERS):
            vars(thread)[_ORIGIN] = current_stack()
        start(thread)

    threading.Thread.start = start_with_origin
