"""Finds every object that keeps a value from being sent to another process."""

from __future__ import annotations

import collections
import contextlib
import copyreg
import inspect
import sys
import types
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from . import culprits, places
from .culprits import Culprit, Fault
from .paths import Speller
from .probe import ATOMS, Probe

#: A `__reduce__` can make new objects without end. Pickle gives up long before this depth.
_MAX_DEPTH = 20_000
_COLLECTIONS = frozenset({list, tuple, set, frozenset})
#: Objects of these packages are named whole: the lock inside a `queue.Queue` is not the user's to fix.
_RESOURCE_PACKAGES = frozenset(
    "_weakrefset asyncio concurrent gzip http multiprocess multiprocessing os queue socketserver subprocess "  # noqa: SIM905
    "tarfile tempfile threading weakref zipfile".split()
)
_RESOURCE_BASES = frozenset({"logging.Handler", "argparse.ArgumentParser"})


def find_unpicklable(value: object, name: str = "value", *, as_task: bool = False) -> list[Culprit]:
    """Everything in `value` that keeps it from reaching a spawned worker; an empty list if it can be sent.

    `name` begins each culprit's path. By default `value` is judged as a dataset or an argument of `Process` is,
    when the worker starts. With `as_task` it is judged as a pool task, a result or an item on a queue, which
    cannot hold multiprocessing's locks and queues.

    No process is started, no tensor is moved to shared memory and no array is copied.
    `__getstate__` and `__reduce__` are called, as pickle would call them.
    """
    return walk([(name, value)], Probe("pickle", at_start=not as_task, any_context=True))


def walk(
    roots: Sequence[tuple[str, object]], probe: Probe, *, skip: Iterable[object] = (), imports_main: bool = True
) -> list[Culprit]:
    """The culprits among the named `roots`, nearest first. `imports_main` is false for a forked receiver."""
    with probe.active():
        # An object that raises when it is merely looked at is left to the serializer's own verdict.
        with contextlib.suppress(Exception):
            if found := _Walk(roots, probe, skip, imports_main).run():
                return found
        # Some faults belong to no single object, such as a nesting too deep for pickle.
        errors = ((name, probe.error(value)) for name, value in roots)
        return [_whole_value(name, error) for name, error in errors if error]


def _whole_value(name: str, error: Exception) -> Culprit:
    if isinstance(error, RecursionError):
        return Culprit(name, "nested too deeply for pickle", None, "flatten it in `__getstate__`")
    return Culprit(name, f"cannot be pickled: {culprits.describe(error)}", None, "send plain data in its place")


class _Walk:
    """Breadth first, so that each culprit has its shortest path and depth costs no recursion."""

    def __init__(
        self, roots: Sequence[tuple[str, object]], probe: Probe, skip: Iterable[object], imports_main: bool
    ) -> None:
        self._probe = probe
        self._imports_main = imports_main
        self._root_names = {id(value): name for name, value in reversed(roots)}
        #: The holder of each object seen. Every object is kept, or a temporary one's identity would be reused.
        self._holders: dict[int, object] = dict.fromkeys(map(id, skip))
        self._kept: list[object] = []
        self._plain_classes: set[type] = set()
        self._speller = Speller()
        self._queue: collections.deque[object] = collections.deque()
        self._enqueue([value for _, value in roots], None)

    def run(self) -> list[Culprit]:
        found: dict[int, Culprit] = {}
        for _ in range(_MAX_DEPTH):
            if not self._queue:
                break
            for _ in range(len(self._queue)):
                value = self._queue.popleft()
                if fault := self._visit(value):
                    blamed, culprit = self._blame(value, fault)
                    found.setdefault(id(blamed), culprit)
        return list(found.values())

    def _enqueue(self, parts: Collection[object], holder: object) -> None:
        if ATOMS.issuperset(map(type, parts)):
            return
        for part in parts:
            if type(part) not in ATOMS and id(part) not in self._holders:
                self._holders[id(part)] = holder
                self._kept.append(part)
                self._queue.append(part)

    def _visit(self, value: Any) -> Fault | None:
        kind = type(value)
        if kind in _COLLECTIONS:
            self._enqueue(value, value)
        elif kind is dict:
            if not (self._probe.serializer == "dill" and _is_module_namespace(value)):
                self._enqueue([*value, *value.values()], value)
        elif kind in self._plain_classes:
            self._enqueue(list(vars(value).values()), value)
        else:
            return self._visit_object(value)
        return None

    def _visit_object(self, value: object) -> Fault | None:
        by_name = self._probe.serializer == "pickle"
        try:
            self._enqueue(self._probe.parts(value), value)
        except Exception as error:
            # dill and cloudpickle keep state between objects, so a part alone may fail where the whole does not.
            return culprits.refused(value, error) if by_name or self._probe.error(value) else None
        if _is_plain(type(value)) and type(value) not in self._probe.reducers:
            self._plain_classes.add(type(value))
        if by_name and (self._imports_main or isinstance(value, types.MethodType)):
            if fault := culprits.lost_by_name(value):
                return fault
            if self._probe.at_start and _class_name(type(value)) == "torch._C.Generator":
                return culprits.TORCH_GENERATOR
        return culprits.not_rebuilt(value)

    def _blame(self, value: object, fault: Fault) -> tuple[object, Culprit]:
        chain = [value]
        while (holder := self._holders[id(chain[-1])]) is not None:
            chain.append(holder)
        chain.reverse()
        for index, holder in enumerate(chain[:-1]):
            if _is_resource(type(holder)) and not fault.defined_at:
                del chain[index + 1 :]
                if "only as a process starts" not in fault.problem:
                    fault = culprits.resource(holder)
                break
        path = self._speller.spell(self._root_names[id(chain[0])], chain)
        return chain[-1], Culprit(path, *fault, held_by=None if fault.defined_at else _nearest_class(chain[:-1]))


def _is_plain(kind: type) -> bool:
    """Whether an instance is pickled as its class and its `__dict__`, so that the others need no probe."""
    return (
        culprits.has_default_reduce(kind)
        and inspect.getattr_static(kind, "__getstate__") is object.__getstate__
        and all(base is object or base.__flags__ & _HEAP_TYPE for base in kind.__mro__)
        and kind.__dictoffset__ != 0
        and not copyreg._slotnames(kind)  # type: ignore[attr-defined]
        and not hasattr(kind, "__getnewargs__")
        and not hasattr(kind, "__getnewargs_ex__")
    )


_HEAP_TYPE = 1 << 9


def _is_module_namespace(mapping: dict[Any, Any]) -> bool:
    name = mapping.get("__name__")
    return isinstance(name, str) and getattr(sys.modules.get(name), "__dict__", None) is mapping


def _class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _is_resource(kind: type) -> bool:
    return str(kind.__module__).partition(".")[0] in _RESOURCE_PACKAGES or not _RESOURCE_BASES.isdisjoint(
        map(_class_name, kind.__mro__)
    )


def _nearest_class(holders: Sequence[object]) -> str | None:
    for kind in map(type, reversed(holders)):
        if kind.__flags__ & _HEAP_TYPE and (place := places.definition_of(kind)):
            return f"{kind.__qualname__} ({place})"
    return None
