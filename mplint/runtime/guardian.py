"""Watches the crossings of the very process that it runs in, a test runner, and gets that out of a hang."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from . import startup
from .hook import hooked_environment
from .processes import Family
from .protocol import PACKAGES, STOPPED_MARKER
from .reports import Reports

_POLL_S = 0.1
#: After a fatal fault, the code has this long to end by itself: a test may expect its worker to die.
_GRACE_S = 3.0
if sys.platform == "win32":
    _WAKE = signal.SIGINT  # the only one that ends a wait for a pipe
else:
    _WAKE = signal.SIGURG


class Guardian:
    def __init__(self, method: str) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="mplint-pytest-", ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name)
        options = startup.Options(method, diagnose=True)
        hooked_environment(self._folder, options)
        startup.install(str(self._folder), options)
        self._family = Family(os.getpid())

    def close(self) -> None:
        self._scratch.cleanup()

    @contextlib.contextmanager
    def guarding(self, fail: Callable[[], NoReturn]) -> Iterator[list[str]]:
        """Yields a list that holds the block's diagnoses once it has ended. `fail` is called in a block that hangs."""
        reports, found, older = Reports(self._folder), list[str](), self._family.members()
        has_ended, is_stuck = threading.Event(), threading.Event()
        runner = threading.current_thread()

        def watch() -> None:
            while not reports.is_fatal and not has_ended.wait(_POLL_S):
                reports.collect()
            if not has_ended.wait(_GRACE_S):
                is_stuck.set()
                self._end_workers(older)
                if runner is threading.main_thread():
                    _wake(runner)

        def on_wake(number: int, frame: Any) -> None:
            if is_stuck.is_set() and not has_ended.is_set():
                fail()
            if not is_stuck.is_set() and callable(before):
                before(number, frame)

        before = signal.signal(_WAKE, on_wake) if runner is threading.main_thread() else None
        watcher = threading.Thread(target=watch, name="mplint", daemon=True)
        watcher.start()
        try:
            with _on_search_path(self._folder):
                yield found
            if is_stuck.is_set():
                fail()  # it has gone on only because its workers were killed
        finally:
            has_ended.set()
            watcher.join()
            if before is not None and signal.getsignal(_WAKE) is on_wake:
                signal.signal(_WAKE, before)
            reports.collect()
            if reports.is_fatal and not is_stuck.is_set():
                _end_pools(older)  # one that replaces its workers without end would fail the next test
                reports.collect()
            found += reports.take()

    def _end_workers(self, older: set[int]) -> None:
        (self._folder / STOPPED_MARKER).touch()
        spared = older | _end_pools(older)
        self._family.end(spared)


@contextlib.contextmanager
def _on_search_path(folder: Path) -> Iterator[None]:
    """Only for a while, so that the runner's own workers, as with xdist, start without the hook."""

    def others() -> list[str]:
        return [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry not in ("", str(folder))]

    os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), *others()])
    try:
        yield
    finally:
        os.environ["PYTHONPATH"] = os.pathsep.join(others())
        if not others():
            del os.environ["PYTHONPATH"]


def _end_pools(older: set[int]) -> set[int]:
    """End the pools that have no `older` worker, and return the workers of the others.

    A pool's worker must not simply be killed: it is replaced, and the lock that it held stays taken.
    """
    kinds = tuple(module.Pool for package in PACKAGES if (module := sys.modules.get(f"{package}.pool")))
    spared: set[int] = set()
    for pool in [one for one in gc.get_objects() if issubclass(type(one), kinds)]:
        workers = {getattr(worker, "pid", os.getpid()) for worker in vars(pool).get("_pool", ())}
        if workers & older:  # so also a pool of threads
            spared |= workers
        elif "_terminate" in vars(pool):
            # It stops replacing workers at once, but may then wait for ever for a lock that a dead one held.
            ending = threading.Thread(target=_terminate, args=[pool], daemon=True)
            ending.start()
            ending.join(_GRACE_S)
    return spared


def _terminate(pool: Any) -> None:
    with contextlib.suppress(AssertionError):  # raised when the thread that reads its results has died
        pool.terminate()


def _wake(thread: threading.Thread) -> None:
    assert thread.ident is not None
    if sys.platform == "win32":
        frame = sys._current_frames()[thread.ident]
        signal.raise_signal(_WAKE)
        # No signal ends a wait for a lock there, and pools and futures wait on conditions.
        if frame.f_code is threading.Condition.wait.__code__:
            with (condition := frame.f_locals["self"]):
                condition.notify_all()
    else:
        signal.pthread_kill(thread.ident, _WAKE)
