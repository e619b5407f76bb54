"""Finds every object that keeps a value from being sent to another process."""

from __future__ import annotations

import collections
import contextlib
import copyreg
import inspect
import itertools
import sys
import types
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from . import culprits, holders
from .culprits import Culprit, Fault
from .paths import Speller, spell
from .probe import ATOMS, Probe

#: A `__reduce__` can make new objects without end. Pickle gives up long before this depth.
_MAX_DEPTH = 20_000
_COLLECTIONS = frozenset({list, tuple, set, frozenset})
_HEAP_TYPE = 1 << 9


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
    roots: Sequence[tuple[str, object]],
    probe: Probe,
    *,
    skip: Iterable[object] = (),
    imports_main: bool = True,
    as_pickled: bool = False,
) -> list[Culprit]:
    """The culprits among the named `roots`. `imports_main` is false for a forked receiver.

    They come nearest first, each by its shortest path; or, `as_pickled`, in the order and by the paths of the pickler.
    """
    with probe.active():
        # An object that raises when it is merely looked at is left to the serializer's own verdict.
        with contextlib.suppress(Exception):
            if found := _Walk(roots, probe, skip, imports_main, as_pickled).run():
                return found
        # Some faults belong to no single object, such as a nesting too deep for pickle.
        errors = ((name, probe.error(value)) for name, value in roots)
        return [_whole_value(name, error) for name, error in errors if error]


def _whole_value(name: str, error: Exception) -> Culprit:
    if isinstance(error, RecursionError):
        return Culprit(name, "nested too deeply for pickle", None, "flatten it in `__getstate__`")
    return Culprit(name, f"cannot be pickled: {culprits.describe(error)}", None, "send plain data in its place")


class _Walk:
    """Keeps its own queue, so that depth costs no recursion."""

    def __init__(
        self,
        roots: Sequence[tuple[str, object]],
        probe: Probe,
        skip: Iterable[object],
        imports_main: bool,
        depth_first: bool,
    ) -> None:
        self._probe = probe
        self._imports_main = imports_main
        self._depth_first = depth_first
        self._root_names = {id(value): name for name, value in reversed(roots)}
        #: The holder of each object seen. Every object is kept, or a temporary one's identity would be reused.
        self._holders: dict[int, object] = dict.fromkeys(map(id, skip))
        self._kept: list[object] = []
        self._plain_classes: set[type] = set()
        self._speller = Speller()
        #: Objects, each with its holder and its depth.
        self._queue: collections.deque[tuple[object, object, int]] = collections.deque()
        self._depth = 0
        self._enqueue([value for _, value in roots], None)

    def run(self) -> list[Culprit]:
        found: dict[int, Culprit] = {}
        while self._queue and self._depth < _MAX_DEPTH:
            value, holder, self._depth = self._queue.popleft()
            if id(value) in self._holders:
                continue
            self._holders[id(value)] = holder
            self._kept.append(value)
            if fault := self._visit(value):
                blamed, culprit = self._blame(value, fault)
                found.setdefault(id(blamed), culprit)
                if blamed is not value:
                    del self._holders[id(value)]  # the user may hold it directly as well
        return list(found.values())

    def _enqueue(self, parts: Collection[object], holder: object) -> None:
        if ATOMS.issuperset(map(type, parts)):
            return
        depth = self._depth + 1
        new = [(part, holder, depth) for part in parts if type(part) not in ATOMS and id(part) not in self._holders]
        if self._depth_first:
            self._queue.extendleft(reversed(new))
        else:
            self._queue.extend(new)

    def _visit(self, value: Any) -> Fault | None:
        kind = type(value)
        if kind in _COLLECTIONS:
            self._enqueue(value, value)
        elif kind is dict:
            if not (self._probe.serializer == "dill" and _is_module_namespace(value)):
                self._enqueue([*itertools.chain.from_iterable(value.items())], value)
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
            # Only there are tensors shared by a descriptor, which is closed before the worker has started.
            if (
                sys.platform == "linux"
                and self._probe.at_start
                and holders.class_name(type(value)) == "torch._C.Generator"
            ):
                return culprits.TORCH_GENERATOR
        return culprits.not_rebuilt(value)

    def _blame(self, value: object, fault: Fault) -> tuple[object, Culprit]:
        chain = [value]
        while (holder := self._holders[id(chain[-1])]) is not None:
            chain.append(holder)
        chain.reverse()
        if not fault.defined_at and fault.code != "MP301" and (index := holders.enclosing_resource(chain)) is not None:
            del chain[index + 1 :]
            if "only as a process starts" not in fault.problem:
                fault = culprits.resource(chain[-1])
        steps = self._speller.steps(chain)
        return chain[-1], Culprit(
            self._root_names[id(chain[0])] + spell(steps),
            *fault,
            held_by=None if fault.defined_at else holders.nearest_class(steps),
            last_step=holders.last_own_step(steps),
            send_less=holders.needless_part(steps),
        )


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


def _is_module_namespace(mapping: dict[Any, Any]) -> bool:
    name = mapping.get("__name__")
    return isinstance(name, str) and getattr(sys.modules.get(name), "__dict__", None) is mapping
