"""Looks at the objects between a sent value and a culprit, for the place at which the user can act."""

from __future__ import annotations

import functools
import re
import types
import weakref
from collections.abc import Iterable, Iterator, Sequence

from . import places
from .paths import Step, spell

#: Objects of these packages are named whole: the lock inside a `queue.Queue` is not the user's to fix.
_RESOURCE_PACKAGES = frozenset(
    "_weakrefset asyncio concurrent gzip http multiprocess multiprocessing os queue socketserver subprocess "  # noqa: SIM905
    "tarfile tempfile threading weakref zipfile".split()
)
_RESOURCE_BASES = frozenset({"logging.Handler", "argparse.ArgumentParser"})
_DATASET = "torch.utils.data.dataset.Dataset"
#: What a loader's worker calls on its dataset.
_DATASET_METHODS = ("__getitem__", "__getitems__", "__iter__", "__len__", "__getattr__", "__setstate__")
#: Code that uses one of these may read any attribute.
_REFLECTION = frozenset({"getattr", "vars", "__dict__", "attrgetter"})
_ATTRIBUTE = re.compile(r"\.(\w+)")


def class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _class_of(holder: object) -> type:
    """A weak proxy is pickled as a copy of the object behind it."""
    return holder.__class__ if type(holder) in weakref.ProxyTypes else type(holder)


def enclosing_resource(chain: Sequence[object]) -> int | None:
    """The index of the outermost resource, such as a queue, of whose own workings the last object is a part."""
    found = None
    for index, kind in reversed(list(enumerate(map(_class_of, chain[:-1])))):
        package = str(kind.__module__).partition(".")[0]
        if package in _RESOURCE_PACKAGES or not _RESOURCE_BASES.isdisjoint(map(class_name, kind.__mro__)):
            found = index
        elif places.is_own_class(kind):
            break
    return found


def nearest_class(steps: Sequence[Step]) -> str | None:
    for kind in (_class_of(step.holder) for step in reversed(steps)):
        if place := places.definition_of(kind):
            return f"{kind.__qualname__} ({place})"
    return None


def last_own_step(steps: Sequence[Step]) -> str | None:
    """None if the path says it all: it has one holder with attributes, and that is the value which was sent."""
    owners = [index for index, step in enumerate(steps) if _ATTRIBUTE.match(step.text)]
    for index in reversed(owners if owners != [0] else []):
        kind = _class_of(steps[index].holder)
        if places.is_own_class(kind) and (name := _attribute(steps[index:])) != "__class__":
            assignment = places.assignment_of(kind, name)
            where = f"set at {assignment}" if assignment else f"of the class at {places.definition_of(kind)}"
            return f"`{kind.__qualname__}.{name}`, {where}"
    return None


def needless_part(steps: Sequence[Step]) -> str | None:
    """The first step into an attribute that the code which the worker runs on its holder never names."""
    for index, step in enumerate(steps):
        kind = _class_of(step.holder)
        if not _ATTRIBUTE.match(step.text):
            continue
        name, method = _attribute(steps[index:]), steps[index - 1].holder if index else None
        held = _class_of(steps[index + 1].holder) if index + 1 < len(steps) else None
        whole = f"the whole `{held.__name__}`" if held and places.definition_of(held) else None
        if isinstance(method, types.MethodType) and method.__self__ is step.holder:
            if _is_unused(name, kind, [method.__func__]):
                return (
                    f"the bound method `{kind.__name__}.{method.__name__}` takes all of `self` along"
                    + (f", and with it {whole} in `self.{name}`" if whole else f", `self.{name}` included")
                    + ", which it does not use; make it a function or a `staticmethod`, and pass it what it needs"
                )
        elif whole and _is_dataset(kind) and _is_unused(name, kind, _definitions(kind, _DATASET_METHODS)):
            return (
                f"`{kind.__name__}.{name}` takes {whole} along, and is not used to read an item; "
                "keep it elsewhere, or leave it out in `__getstate__`"
            )
    return None


def _is_dataset(kind: type) -> bool:
    return _DATASET in map(class_name, kind.__mro__)


def _attribute(steps: Sequence[Step]) -> str:
    # A torch module keeps a member two steps away.
    return str(_ATTRIBUTE.findall(spell(steps[:2]))[0])


def _is_unused(attribute: str, kind: type, entries: Iterable[object]) -> bool:
    """Whether neither `entries` nor any method that they name mention `attribute`."""
    names: set[str] = set()
    waiting = list(entries)
    while waiting:
        if not isinstance(function := waiting.pop(), types.FunctionType):
            return False  # there is no telling what it reads
        new = set(_names_in(function.__code__)) - names
        names |= new
        waiting += _definitions(kind, new)
        if hasattr(function, "__wrapped__"):
            waiting.append(function.__wrapped__)
    return attribute not in names and _REFLECTION.isdisjoint(names)


def _definitions(kind: type, names: Iterable[str]) -> Iterator[object]:
    for name in names:
        for member in (vars(base).get(name) for base in kind.__mro__):
            if isinstance(member, property):
                yield member.fget
            elif isinstance(member, functools.cached_property):
                yield member.func
            elif isinstance(function := getattr(member, "__wrapped__", member), types.FunctionType):
                yield function


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
