"""Pickles into nothing with a real serializer, to learn what it refuses and what it would go on to."""

from __future__ import annotations

import contextlib
import copyreg
import importlib
import pickle
import sys
from collections.abc import Callable, Iterator
from typing import Any

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, bytearray})
Reducer = Callable[[Any], Any]


class _Nowhere:
    def write(self, data: bytes) -> None:
        """Drop it."""


class _NoChild:
    """Stands in for the process being started, whose presence lets locks and queues be pickled."""

    DupFd = int

    def duplicate_for_child(self, descriptor: int) -> int:
        return descriptor


def accept(value: object) -> Any:
    return int, ()


def _check_tensor(tensor: Any) -> Any:
    if tensor.requires_grad and not tensor.is_leaf:
        raise RuntimeError("Cowardly refusing to serialize non-leaf tensor which requires_grad")
    return accept(tensor)


def _check_array(array: Any) -> Any:
    return (list, (array.tolist(),)) if array.dtype.hasobject else accept(array)


class Probe:
    """`serializer` is "pickle" (as multiprocessing extends it), "dill" or "cloudpickle"."""

    def __init__(self, serializer: str, *, at_start: bool, any_context: bool = False) -> None:
        self.serializer = serializer
        self.at_start = at_start
        self._package = "multiprocess" if serializer == "dill" else "multiprocessing"
        base = _pickler_class(serializer)
        self.reducers = self._harmless_reducers(base, any_context and at_start)

        def persistent_id(pickler: Any, value: object) -> int | None:
            if type(value) in ATOMS:
                return None
            if pickler.parts is None:
                pickler.parts = []
                return None
            pickler.parts.append(value)
            return 0

        self._deep = type("Deep", (base,), {"dispatch_table": self.reducers})
        self._shallow = type("Shallow", (self._deep,), {"persistent_id": persistent_id, "parts": None})

    def _harmless_reducers(self, base: type, accept_locks: bool) -> dict[type, Reducer]:
        """The real table, less the reducers that copy large data, share memory or duplicate descriptors."""
        table: dict[type, Reducer] = dict(copyreg.dispatch_table)
        if self.serializer == "cloudpickle":
            table.update(base.dispatch_table)  # type: ignore[attr-defined]
        extra = importlib.import_module(f"{self._package}.reduction").ForkingPickler._extra_reducers
        for kind, reducer in extra.items():
            name = getattr(reducer, "__name__", "")
            if name == "reduce_tensor":
                table[kind] = _check_tensor
            elif kind.__module__.startswith(("torch", "socket", f"{self._package}.connection")):
                table[kind] = accept
            elif self.serializer != "cloudpickle":
                table[kind] = reducer
        if torch := sys.modules.get("torch"):
            for kind in (torch.Tensor, torch.nn.Parameter):
                table.setdefault(kind, accept)
        if numpy := sys.modules.get("numpy"):
            table[numpy.ndarray] = _check_array
            if self.serializer != "dill":
                table[numpy.memmap] = _check_array
        if accept_locks and (locks := sys.modules.get(f"{self._package}.synchronize")):
            # A lock remembers this machine's start method; on a spawning platform it would have been made for spawn.
            table |= dict.fromkeys((locks.Lock, locks.RLock, locks.Semaphore, locks.BoundedSemaphore), accept)
        return table

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        context = importlib.import_module(f"{self._package}.context")
        real = context.get_spawning_popen()
        context.set_spawning_popen(_NoChild() if self.at_start else None)
        try:
            yield
        finally:
            context.set_spawning_popen(real)

    def pickler(self, file: object, reducers: dict[type, Reducer]) -> Any:
        return type("Custom", (self._deep,), {"dispatch_table": reducers})(file)

    def parts(self, value: object) -> list[object]:
        """What pickling `value` would pickle next. Raises if `value` itself is refused."""
        pickler = self._shallow(_Nowhere())
        pickler.dump(value)
        return list(pickler.parts or ())

    def error(self, value: object) -> Exception | None:
        """The first error from pickling `value` with all that it holds."""
        try:
            self._deep(_Nowhere()).dump(value)
        except Exception as error:
            return error
        return None


def _pickler_class(serializer: str) -> type:
    if serializer == "pickle":
        return pickle.Pickler
    module = sys.modules.get(f"joblib.externals.{serializer}") or importlib.import_module(serializer)
    found: type = module.Pickler
    return found
