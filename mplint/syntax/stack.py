"""Room for deep trees: libcst's parser recurses natively, and the lowering and the solver do in Python."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_STACK_BYTES = 255 << 20  # Windows refuses 256 MiB
_RECURSION_LIMIT = 30_000


def with_deep_stack(work: Callable[[], T]) -> T:
    """Run `work` on a large stack, with the cycle collector off: it would double the time to parse."""
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    limit, collecting, size = sys.getrecursionlimit(), gc.isenabled(), threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        threading.stack_size(size)
        while thread.is_alive():
            thread.join(0.2)  # with no timeout, Windows would not deliver Ctrl-C
    finally:
        if results or errors:
            sys.setrecursionlimit(limit)
        if collecting:
            gc.freeze()  # so that the first collection does not walk all that the work has left
            gc.unfreeze()
            gc.enable()
    if errors:
        raise errors[0]
    return results[0]
