"""Counts the bytes that are really pickled for each new worker and each task, and notes them in the journal."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable

from . import origins
from .journal import Journal
from .origins import Stack
from .patching import Patches
from .protocol import HEAVY_BYTES, LOADER, LOKY_REDUCTIONS, PACKAGES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_POOL, _EXECUTOR, _LOKY = "Pool", "ProcessPoolExecutor", "joblib (loky)"
#: By the module of the function that a worker runs, less its package.
_BOUNDARIES = {"pool": _POOL, "futures.process": _EXECUTOR, "managers": "Manager", "utils.data._utils.worker": LOADER}
_FLUSH_S = 1.0


class _Counted:
    def __init__(self, file: Any) -> None:
        self._file = file
        self.size = 0

    def write(self, data: Any) -> Any:
        self.size += memoryview(data).nbytes
        return self._file.write(data)


class Meter:
    def __init__(self, journal: Journal, all_costs: bool) -> None:
        self._journal = journal
        self._all_costs = all_costs
        #: The size of each `Process` that is being started, by its identity.
        self._starting: dict[int, int] = {}
        #: The size at which each kind of message was last broken down.
        self._itemised: dict[tuple[str, str, Stack], int] = {}
        #: The number and the bytes of the tasks that are not noted yet. A note for each would slow small tasks down.
        self._tasks: dict[tuple[str, Stack], tuple[int, int]] = {}
        self._flushed_at = 0.0
        self._flushes_at_exit_of = 0

    def patches(self) -> Patches:
        found: Patches = [(name, self._meter_loky) for name in LOKY_REDUCTIONS]
        for package, serializer in zip(PACKAGES, ("pickle", "dill"), strict=True):
            found.append((f"{package}.process", functools.partial(self._meter_process, serializer)))
            found.append((f"{package}.reduction", functools.partial(self._meter_reduction, package, serializer)))
        return found

    def _meter_process(self, serializer: str, process: Any) -> None:
        start = process.BaseProcess.start

        @functools.wraps(start)
        def metered_start(worker: Any) -> None:
            state, began = dict(vars(worker)), time.time()  # starting deletes the target and the arguments
            self._starting[id(worker)] = 0
            try:
                start(worker)
            finally:
                size = self._starting.pop(id(worker), 0)
            if size:  # a fork pickles nothing
                boundary, stack = _boundary_of(state), origins.current_stack()
                self._journal.note("start", boundary, stack, worker.pid, began, size)
                self._itemise("start", boundary, stack, size, lambda: _itemise_worker(worker, state, serializer))

        process.BaseProcess.start = metered_start

    def _meter_reduction(self, package: str, serializer: str, reduction: Any) -> None:
        dump, dumps = reduction.dump, reduction.ForkingPickler.dumps.__func__

        def metered_dump(message: object, file: Any, *arguments: Any, **named: Any) -> None:
            if id(message) not in self._starting:
                dump(message, file, *arguments, **named)
                return
            dump(message, counted := _Counted(file), *arguments, **named)
            self._starting[id(message)] = counted.size

        def metered_dumps(pickler: type, message: object, *arguments: Any, **named: Any) -> Any:
            data = dumps(pickler, message, *arguments, **named)
            if boundary := _boundary_of_task(message):
                self._note_task(package, boundary, message, len(data), serializer)
            return data

        reduction.dump, reduction.ForkingPickler.dumps = metered_dump, classmethod(metered_dumps)

    def _meter_loky(self, reduction: Any) -> None:
        """There one function writes both workers and tasks."""
        dump = reduction.dump

        def metered_dump(message: object, file: Any, *arguments: Any, **named: Any) -> None:
            is_task = _boundary_of_task(message) == _EXECUTOR
            if not is_task and id(message) not in self._starting:
                dump(message, file, *arguments, **named)
                return
            dump(message, counted := _Counted(file), *arguments, **named)
            if is_task:
                self._note_task("multiprocessing", _LOKY, message, counted.size, reduction.get_loky_pickler_name())
            else:
                self._starting[id(message)] = counted.size

        reduction.dump = metered_dump

    def _note_task(self, package: str, boundary: str, message: object, size: int, serializer: str) -> None:
        stack = origins.of_thread()
        self._count_task(package, boundary, stack, size)
        self._itemise("tasks", boundary, stack, size, lambda: _itemise_task(message, serializer))

    def _count_task(self, package: str, boundary: str, stack: Stack, size: int) -> None:
        if self._flushes_at_exit_of != os.getpid():
            self._flushes_at_exit_of, self._tasks = os.getpid(), {}  # any others are the forking parent's to note
            sys.modules[f"{package}.util"].Finalize(None, self._flush, exitpriority=0)
        count, total = self._tasks.pop((boundary, stack), (0, 0))
        self._tasks[boundary, stack] = count + 1, total + size
        if time.monotonic() - self._flushed_at > _FLUSH_S:
            self._flush()

    def _flush(self) -> None:
        self._flushed_at = time.monotonic()
        for key in list(self._tasks):
            if counts := self._tasks.pop(key, None):
                self._journal.note("tasks", *key, *counts)

    def _itemise(self, moment: str, boundary: str, stack: Stack, size: int, measure: Callable[[], object]) -> None:
        """This pickles the message again, so it is done only for one that will be shown, and again once it doubles."""
        if self._all_costs or size >= HEAVY_BYTES or boundary.startswith(LOADER):
            key = (moment, boundary, stack)
            if size > 2 * self._itemised.get(key, 0):
                self._itemised[key] = size
                with contextlib.suppress(Exception):  # the program's own crossing has worked
                    self._journal.note("parts", *key, size, measure())


def _boundary_of(state: dict[str, Any]) -> str:
    package, _, module = str(getattr(state.get("_target"), "__module__", "")).partition(".")
    if package in ("joblib", "loky") and module.endswith("process_executor"):
        return _LOKY
    boundary = _BOUNDARIES.get(module, "Process") if package in (*PACKAGES, "concurrent", "torch") else "Process"
    # A framework starts all its loaders from one line of the user's.
    return f"{LOADER} over {type(state['_args'][1]).__name__}" if boundary == LOADER else boundary


def _boundary_of_task(message: Any) -> str | None:
    if type(message) is tuple and len(message) == 5:
        target = vars(sys.modules["threading"].current_thread()).get("_target")
        return _POOL if getattr(target, "__qualname__", "") == "Pool._handle_tasks" else None
    return _EXECUTOR if type(message).__name__ == "_CallItem" else None


def _itemise_worker(worker: object, state: dict[str, Any], serializer: str) -> object:
    from . import envelopes, sizes

    return sizes.largest_parts(envelopes.open_process(type(worker), state), serializer, skip=[worker])


def _itemise_task(message: object, serializer: str) -> object:
    from . import envelopes, sizes

    return sizes.largest_parts(envelopes.open_task(message), serializer)
