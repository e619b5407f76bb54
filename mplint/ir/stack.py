"""Room for deep trees: libcst's parser recurses natively, and the lowering and the solver do in Python."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_STACK_BYTES = 255 << 20  # Windows refuses 256 MiB
_RECURSION_LIMIT = 100_000
#: Python maps and unmaps 16 kB of frames whenever the depth passes a multiple of that, which the solver's does all the
#: time. Below a frame of this many words, it maps as many again at once. They take memory only when they are used.
_FIRST_FRAME_WORDS = 1 << 20


def with_deep_stack(work: Callable[[], T]) -> T:
    """Run `work` on a large stack, with the cycle collector off: it would double the time to parse."""
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    run.__code__ = run.__code__.replace(co_stacksize=_FIRST_FRAME_WORDS)
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    thread = None
    try:
        thread = _start(run)
        while thread.is_alive():
            thread.join(0.2)  # with no timeout, Windows would not deliver Ctrl-C
    finally:
        if thread is None or not thread.is_alive():
            sys.setrecursionlimit(limit)
        if collecting:
            gc.freeze()  # so that the first collection does not walk all that the work has left
            gc.unfreeze()
            gc.enable()
    if errors:
        raise errors[0]
    return results[0]


def _start(run: Callable[[], None]) -> threading.Thread:
    usual = threading.stack_size(_STACK_BYTES)
    try:
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
    except RuntimeError:
        raise MemoryError(f"no room for a stack of {_STACK_BYTES >> 20} MiB") from None
    finally:
        threading.stack_size(usual)
    return thread
