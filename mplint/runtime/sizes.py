"""Finds the attributes that make a message large. It pickles once, into nothing, and copies no array or tensor."""

from __future__ import annotations

import collections
import functools
import sys
import types
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .culprits import has_default_reduce
from .envelopes import Contents
from .paths import as_written
from .probe import Probe, accept

_MAX_PARTS = 500
#: A longer collection is data, and is named whole.
_MAX_ITEMS = 16
_SHOWN = 3
#: A part is replaced by its largest members if they make up this much of it.
_DOMINANT = 0.8
_NEGLIGIBLE_BYTES = 1000
_CALLABLES = {types.MethodType, functools.partial}


@dataclass
class _Part:
    path: str
    value: object
    members: list[_Part] = field(default_factory=list)
    pickled: int = 0
    #: Tensors, which torch hands over in shared memory.
    shared: int = 0

    @property
    def size(self) -> int:
        return self.pickled + self.shared


class _Scale:
    """A file to pickle into, with reducers that add the size of what they leave out."""

    def __init__(self, probe: Probe) -> None:
        self.pickled = self.shared = 0
        self.reducers = dict(probe.reducers)
        self._shares_tensors = probe.serializer == "pickle" and "torch.multiprocessing" in sys.modules
        if torch := sys.modules.get("torch"):
            self.reducers |= dict.fromkeys((torch.Tensor, torch.nn.Parameter), self._weigh_tensor)
        if numpy := sys.modules.get("numpy"):
            self.reducers |= dict.fromkeys((numpy.ndarray, numpy.memmap), self._weigh_array)

    def write(self, data: Any) -> None:
        self.pickled += memoryview(data).nbytes

    def _weigh_tensor(self, tensor: Any) -> Any:
        size = tensor.numel() * tensor.element_size()
        if self._shares_tensors:
            self.shared += size
        else:
            self.pickled += size
        return accept(tensor)

    def _weigh_array(self, array: Any) -> Any:
        if array.dtype.hasobject:
            return list, (array.tolist(),)
        self.pickled += array.nbytes
        return accept(array)


def largest_parts(contents: Contents, serializer: str, skip: Iterable[object] = ()) -> list[tuple[str, int, bool]]:
    """The path and the size of each, and whether it crosses in shared memory."""
    probe = Probe(serializer, at_start=contents.at_start)
    scale = _Scale(probe)
    # The items of a chunk of tasks have one name, and are weighed together.
    named = collections.defaultdict(list)
    for name, value in contents.roots:
        named[name].append(value)
    roots = [
        _Part(name, values[0]) if len(values) == 1 else _Part(f"{name}s", values) for name, values in named.items()
    ]
    with probe.active():
        holders = [*skip, *_take_apart(roots, {*map(id, skip)}, scale)]
        pickler = probe.pickler(scale, scale.reducers)
        # A reference back to a holder costs nothing, as in the real crossing.
        pickler.memo = {id(holder): (index, holder) for index, holder in enumerate(holders)}
        for root in roots:
            _weigh(root, pickler, scale)
    found = _largest(part for root in roots for part in _telling(root))
    least = max(_NEGLIGIBLE_BYTES, found[0].size // 100)
    return [(as_written(part.path), part.size, part.shared > part.pickled) for part in found if part.size >= least]


def _take_apart(roots: list[_Part], seen: set[int], scale: _Scale) -> list[object]:
    """Gives parts their members, nearest first, and returns the values that were taken apart."""
    holders = []
    waiting, count = collections.deque(roots), 0
    while waiting and count < _MAX_PARTS:
        part = waiting.popleft()
        if id(part.value) not in seen and type(part.value) not in scale.reducers.keys() - _CALLABLES:
            seen.add(id(part.value))
            part.members = [_Part(part.path + step, value) for step, value in _members(part.value)]
            if part.members:
                holders.append(part.value)
            waiting += part.members
            count += len(part.members)
    return holders


def _members(value: Any) -> list[tuple[str, object]]:
    """All that is pickled with `value`, or nothing if that cannot be told by name."""
    kind = type(value)
    if kind is types.MethodType:
        return [(".__self__", value.__self__)]
    if kind is functools.partial:
        return [(".func", value.func), (".args", value.args), (".keywords", value.keywords)]
    if kind in (list, tuple) and len(value) <= _MAX_ITEMS:
        return [(f"[{index}]", item) for index, item in enumerate(value)]
    if kind in (dict, collections.OrderedDict) and len(value) <= _MAX_ITEMS:
        is_named = all(type(key) is str and key.isidentifier() for key in value)
        return [(f"[{key!r}]", item) for key, item in value.items()] if is_named else []
    is_by_state = not issubclass(kind, type | types.FunctionType | types.ModuleType | list | tuple | dict)
    if is_by_state and kind.__dictoffset__ and has_default_reduce(kind) and type(state := value.__getstate__()) is dict:
        return [(f".{name}", item) for name, item in state.items()]
    return []


def _weigh(part: _Part, pickler: Any, scale: _Scale) -> None:
    pickled, shared = scale.pickled, scale.shared
    for member in part.members:
        _weigh(member, pickler, scale)
    if not part.members:
        pickler.dump(part.value)
    part.pickled, part.shared = scale.pickled - pickled, scale.shared - shared


def _largest(parts: Iterable[_Part]) -> list[_Part]:
    return sorted(parts, key=lambda part: -part.size)[:_SHOWN]


def _telling(part: _Part) -> list[_Part]:
    """The deepest parts that still account for most of `part`."""
    members = _largest(part.members)
    if not members or sum(member.size for member in members) < _DOMINANT * part.size:
        return [part]
    return [found for member in members for found in _telling(member)]
