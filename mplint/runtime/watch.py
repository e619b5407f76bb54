"""Wraps the places where a crossing can fail. While nothing fails, a wrapper only passes the call on."""

from __future__ import annotations

import functools
import os
import sys
import time

from . import origins
from .exhaustion import is_exhaustion
from .patching import Patches
from .protocol import FATAL, FROM_RANK, LOKY_REDUCTIONS, PACKAGES, PLAIN, REPORT_SUFFIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: pytest leaves the frames of such a module out of its reports.
__tracebackhide__ = True
_SPARE_DESCRIPTORS = 3
_MAX_REPORTS = 20
_WAIT_TO_BE_STOPPED_S = 10


class Watcher:
    def __init__(self, folder: str, *, supervised: bool) -> None:
        self._folder = folder
        self._supervised = supervised
        #: The failures that have been explained, by the test that met them: each test needs its own explanation.
        self._reported: dict[str | None, set[object]] = {}
        #: Closed when descriptors run out, so that the diagnosis can still be imported and written.
        self._spare_descriptors: list[int] = []

    def patches(self) -> Patches:
        found: Patches = [
            *((name, self._watch_loky) for name in LOKY_REDUCTIONS),
            ("joblib.pool", lambda pool: self._watch_dump(pool.CustomizablePickler, "pickle")),
        ]
        for package, serializer in zip(PACKAGES, ("pickle", "dill"), strict=True):
            found.append((f"{package}.reduction", functools.partial(self._watch_reduction, serializer)))
            found.append((f"{package}.spawn", self._watch_spawn))
            found.append((f"{package}.process", self._watch_process))
        return found

    def _watch_reduction(self, serializer: str, reduction: Any) -> None:
        self._spare_descriptors += [os.open(os.devnull, os.O_RDONLY) for _ in range(_SPARE_DESCRIPTORS)]
        self._watch_dump(reduction.ForkingPickler, serializer)
        loads = self._watched(reduction.ForkingPickler.loads, (Exception,), "failed_load")
        reduction.ForkingPickler.loads = staticmethod(loads)

    def _watch_dump(self, pickler: Any, serializer: str) -> None:
        dump = pickler.dump

        def watched_dump(instance: Any, obj: object) -> None:
            try:
                dump(instance, obj)
            except Exception as error:
                self._report("failed_dump", error, obj, serializer)
                raise

        pickler.dump = watched_dump

    def _watch_loky(self, reduction: Any) -> None:
        dump = reduction.dump

        def watched_dump(obj: object, *arguments: Any, **named: Any) -> None:
            try:
                dump(obj, *arguments, **named)
            except Exception as error:
                serializer = "cloudpickle" if reduction.get_loky_pickler_name() == "cloudpickle" else "pickle"
                self._report("failed_dump", error, obj, serializer)
                raise

        reduction.dump = watched_dump

    def _watch_spawn(self, spawn: Any) -> None:
        failures = (Exception, SystemExit)
        spawn._main = self._watched(spawn._main, failures, "failed_start")
        spawn.import_main_path = self._watched(spawn.import_main_path, failures, "failed_start")

    def _watch_process(self, process: Any) -> None:
        process.BaseProcess.start = self._watched(process.BaseProcess.start, (AssertionError,), "refused_start")

    def _watched(self, function: Any, errors: tuple[type[BaseException], ...], failure: str) -> Any:
        @functools.wraps(function)
        def watched(*arguments: Any, **named: Any) -> Any:
            try:
                return function(*arguments, **named)
            except errors as error:
                self._report(failure, error)
                raise

        return watched

    def _report(self, failure: str, error: BaseException, *details: object) -> None:
        """Leave a diagnosis in the folder. The program's own error is never replaced by one of ours."""
        try:
            while self._spare_descriptors and is_exhaustion(error):
                os.close(self._spare_descriptors.pop())
            stack = origins.current_stack()
            key = (failure, type(error), str(error).partition(" at 0x")[0], stack)
            reported = self._reported.setdefault(os.environ.get("PYTEST_CURRENT_TEST"), set())
            if key in reported or len(reported) >= _MAX_REPORTS:
                return
            from . import diagnosis

            found = getattr(diagnosis, failure)(error, sys._getframe(2), stack, *details)
            if found is None:
                return
            reported.add(key)
            self._write(FATAL if found.fatal else FROM_RANK if _is_rank() else PLAIN, found.key, found.text)
        except Exception:
            return
        if found.fatal and self._supervised:
            # Carrying on would race with the kill, and bury the diagnosis under every worker's traceback.
            time.sleep(_WAIT_TO_BE_STOPPED_S)

    def _write(self, *lines: str) -> None:
        # Windows' clock is too coarse to tell two reports of one process apart.
        path = os.path.join(self._folder, f"{time.time_ns()}-{time.perf_counter_ns()}-{os.getpid()}")
        with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write("\n".join(lines))
        os.replace(path, path + REPORT_SUFFIX)


def _is_rank() -> bool:
    is_initialized = getattr(sys.modules.get("torch.distributed"), "is_initialized", bool)
    return "RANK" in os.environ or "LOCAL_RANK" in os.environ or is_initialized()
