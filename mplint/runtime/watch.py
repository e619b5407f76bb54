"""Wraps the places where a crossing can fail. While nothing fails, a wrapper only passes the call on."""

from __future__ import annotations

import functools
import os
import sys
import time
from collections.abc import Callable
from types import FrameType

from .startup import PACKAGES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: Files and lines, innermost first.
Stack = tuple[tuple[str, int], ...]
REPORT_SUFFIX = ".report"
_ORIGIN = "_mplint_origin"
_EXHAUSTION = ("Too many open files", "received 0 items of ancdata", "unable to mmap")
_SPARE_DESCRIPTORS = 3
_MAX_REPORTS = 20
_WAIT_TO_BE_STOPPED_S = 10


def stack_of(frame: FrameType | None) -> Stack:
    found = []
    while frame:
        found.append((frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return tuple(found)


def is_exhaustion(error: BaseException) -> bool:
    """Whether `error` is how torch's shared tensors run out of file descriptors or mappings."""
    return isinstance(error, OSError | RuntimeError) and any(text in str(error) for text in _EXHAUSTION)


class Watcher:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        #: The parent's stack when it started this process.
        self._origin: Stack = ()
        self._reported: set[object] = set()
        self._threads_are_watched = False
        #: Closed when descriptors run out, so that the diagnosis can still be imported and written.
        self._spare_descriptors: list[int] = []

    def patches(self) -> dict[str, Callable[[Any], None]]:
        found: dict[str, Callable[[Any], None]] = {
            "joblib.externals.loky.backend.reduction": self._watch_loky,
            "loky.backend.reduction": self._watch_loky,
            "joblib.pool": lambda pool: self._watch_dump(pool.CustomizablePickler, "pickle"),
        }
        for package, serializer in zip(PACKAGES, ("pickle", "dill"), strict=True):
            found[f"{package}.reduction"] = functools.partial(self._watch_reduction, serializer)
            found[f"{package}.spawn"] = self._watch_spawn
        return found

    def _watch_reduction(self, serializer: str, reduction: Any) -> None:
        self._watch_threads()
        self._spare_descriptors += [os.open(os.devnull, os.O_RDONLY) for _ in range(_SPARE_DESCRIPTORS)]
        self._watch_dump(reduction.ForkingPickler, serializer)
        loads = reduction.ForkingPickler.loads

        def watched_loads(*arguments: Any, **named: Any) -> Any:
            try:
                return loads(*arguments, **named)
            except Exception as error:
                self._report("failed_load", error)
                raise

        reduction.ForkingPickler.loads = staticmethod(watched_loads)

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
        get_preparation_data, prepare = spawn.get_preparation_data, spawn.prepare

        def data_with_origin(name: str) -> Any:
            search_path = os.environ.get("PYTHONPATH", "")
            if self._folder not in search_path:  # the program replaced it, and the child would go unwatched
                os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [self._folder, search_path]))
            return {**get_preparation_data(name), _ORIGIN: self._stack()}

        def prepare_with_origin(data: Any) -> None:
            self._origin = data.get(_ORIGIN, ())
            prepare(data)

        def watched(start: Any) -> Any:
            def watched_start(*arguments: Any) -> Any:
                try:
                    return start(*arguments)
                except (Exception, SystemExit) as error:
                    self._report("failed_start", error)
                    raise

            return watched_start

        spawn.get_preparation_data, spawn.prepare = data_with_origin, prepare_with_origin
        spawn._main, spawn.import_main_path = watched(spawn._main), watched(spawn.import_main_path)

    def _watch_threads(self) -> None:
        """Pools and queues pickle in threads of their own, whose stacks hold no line of the user's."""
        if self._threads_are_watched:
            return
        self._threads_are_watched = True
        thread_class: Any = __import__("threading").Thread
        start = thread_class.start

        @functools.wraps(start)
        def start_with_origin(thread: Any) -> None:
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if caller.startswith(("multiprocess", "concurrent.futures.process", "joblib.", "loky.", "pebble.")):
                vars(thread)[_ORIGIN] = self._stack()
            start(thread)

        thread_class.start = start_with_origin

    def _stack(self) -> Stack:
        """This thread's stack, continued by that of whatever started the thread or the process."""
        thread = __import__("threading").current_thread()
        inherited: Stack = vars(thread).get(_ORIGIN, self._origin)
        return stack_of(sys._getframe(1)) + inherited

    def _report(self, failure: str, error: BaseException, *details: object) -> None:
        """Leave a diagnosis for `mplint run` to print. The program's own error is never replaced by one of ours."""
        try:
            while self._spare_descriptors and is_exhaustion(error):
                os.close(self._spare_descriptors.pop())
            stack = self._stack()
            key = (failure, type(error), str(error).partition(" at 0x")[0], stack)
            if key in self._reported or len(self._reported) >= _MAX_REPORTS:
                return
            from . import diagnosis

            found = getattr(diagnosis, failure)(error, sys._getframe(2), stack, *details)
            if found is None:
                return
            self._reported.add(key)
            self._write(found.text, fatal=found.fatal)
        except Exception:
            return
        if found.fatal:
            # Carrying on would race with the kill, and bury the diagnosis under every worker's traceback.
            time.sleep(_WAIT_TO_BE_STOPPED_S)

    def _write(self, text: str, *, fatal: bool) -> None:
        path = os.path.join(self._folder, f"{time.time_ns()}-{os.getpid()}")
        with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(f"{'stop' if fatal else 'note'}\n{text}")
        os.replace(path, path + REPORT_SUFFIX)
