"""Each process's own file, in which it says who it is and, when asked, where its threads stand."""

from __future__ import annotations

import _thread
import contextlib
import faulthandler
import functools
import os
import signal
import sys
import time

from . import origins
from .patching import Patches
from .protocol import JOURNALS, NOTE, PACKAGES, STACK_REQUESTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_POLL_S = 0.1


class Journal:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        try:
            self._descriptor = self._create()
        except OSError:  # the run is over, and this process has outlived it
            self._descriptor = os.open(os.devnull, os.O_WRONLY)
        self._introduce()
        self._dump_on_interrupt()
        if sys.platform == "win32":
            _thread.start_new_thread(self._answer_requests, (self._requests(),))
        else:
            # These handlers run in C, so they answer from a lock or a collective too. SIGURG harms no other program.
            faulthandler.register(signal.SIGURG, self._descriptor, chain=True)
            if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
                faulthandler.register(signal.SIGTERM, self._descriptor, chain=True)
            os.register_at_fork(after_in_child=self._start_anew)

    def patches(self) -> Patches:
        return [(f"{package}.process", self._follow_worker) for package in PACKAGES]

    def note(self, *fields: object) -> None:
        with contextlib.suppress(OSError):
            os.write(self._descriptor, f"{NOTE}{fields!a}\n".encode())

    def _create(self) -> int:
        path = os.path.join(self._folder, JOURNALS, f"{time.time_ns()}-{os.getpid()}")
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def _introduce(self) -> None:
        self.note("process", sys.orig_argv[1:], os.path.dirname(os.__file__), sys.prefix)

    def _start_anew(self) -> None:
        with contextlib.suppress(OSError):
            own = self._create()
            os.dup2(own, self._descriptor, inheritable=False)
            os.close(own)
            self._introduce()

    def _dump_on_interrupt(self) -> None:
        """Ctrl-C reaches all processes at once, and would unwind them before anyone could ask."""

        def interrupt(number: int, frame: object) -> None:
            self._dump()
            raise KeyboardInterrupt

        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt)
            # asyncio and others handle Ctrl-C only if they find the default in place.
            vars(signal)["default_int_handler"] = interrupt

    def _dump(self) -> None:
        faulthandler.dump_traceback(self._descriptor)

    def _requests(self) -> int:
        try:
            return os.path.getsize(os.path.join(self._folder, STACK_REQUESTS))
        except OSError:
            return 0

    def _answer_requests(self, answered: int) -> None:
        while True:
            time.sleep(_POLL_S)
            if (requests := self._requests()) > answered:
                answered = requests
                self._dump()

    def _follow_worker(self, process: Any) -> None:
        bootstrap = process.BaseProcess._bootstrap

        @functools.wraps(bootstrap)
        def noted_bootstrap(worker: Any, *arguments: Any, **named: Any) -> Any:
            self.note("worker", str(worker.name), worker._parent_pid, time.time(), origins.current_stack())
            status = bootstrap(worker, *arguments, **named)
            self.note("ended", status != 0)
            return status

        process.BaseProcess._bootstrap = noted_bootstrap
