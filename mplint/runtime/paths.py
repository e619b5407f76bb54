"""Spells a chain of objects, each of which holds the next, as the user would write it."""

from __future__ import annotations

import collections
import contextlib
import re
import reprlib
import types
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .culprits import closure_of

#: How many of pickle's own tuples and dicts may lie between an object and what it holds.
_MAX_SCAFFOLDING = 6
_MODULE_MEMBER = re.compile(r"\._(?:modules|parameters|buffers)\['([A-Za-z_]\w*)'\]")
_STATE = ".<pickled state>"
_KEYS = reprlib.Repr()
_KEYS.maxstring = 60


class Step(NamedTuple):
    holder: object
    #: Leads from the holder to the next one, such as `.losses` or `[0]`.
    text: str


def as_written(path: str) -> str:
    """Without the dicts in which a torch module keeps its members."""
    return _MODULE_MEMBER.sub(r".\1", path)


def spell(steps: Sequence[Step]) -> str:
    return as_written("".join(step.text for step in steps))


class Speller:
    def __init__(self) -> None:
        self._steps: dict[int, dict[int, str]] = {}

    def steps(self, chain: Sequence[object]) -> list[Step]:
        """The objects must outlive the speller, which remembers them by identity."""
        steps: list[Step] = []
        position = 0
        while position < len(chain) - 1:
            holder = chain[position]
            text, position = self._next_step(chain, position)
            if not (steps and text == steps[-1].text == _STATE):
                steps.append(Step(holder, text))
        return steps

    def _next_step(self, chain: Sequence[object], position: int) -> tuple[str, int]:
        holder = chain[position]
        ahead = range(position + 1, min(position + 1 + _MAX_SCAFFOLDING, len(chain)))
        for index in ahead:
            if (step := self._steps_from(holder).get(id(chain[index]), "")) not in ("", ".__dict__"):
                return step, index
        # What follows was made up by `__getstate__` or `__reduce__`.
        for index in ahead:
            if index - 1 > position and type(state := chain[index - 1]) is dict:
                step = self._steps_from(state).get(id(chain[index]), "")
                if name := re.fullmatch(r"\['(\w+)'\]", step):
                    return f".{name[1]}", index
            if type(chain[index]) not in (tuple, dict, list):
                break
        return _STATE, index

    def _steps_from(self, holder: object) -> dict[int, str]:
        if id(holder) not in self._steps:
            steps = self._steps[id(holder)] = {}
            for step, value in _members(holder):
                steps.setdefault(id(value), step)
        return self._steps[id(holder)]


def _members(holder: object) -> Iterator[tuple[str, object]]:
    """Reads no property and calls no `__getattr__`."""
    kind = type(holder)
    if isinstance(holder, types.FunctionType):
        yield from ((f".<captured {name}>", value) for name, value in closure_of(holder).items())
        names = (name for name in holder.__code__.co_names if name in holder.__globals__)
        yield from ((f".<global {name}>", holder.__globals__[name]) for name in names)
        yield ".__defaults__", holder.__defaults__
    else:
        for base in kind.__mro__:
            for name, slot in vars(base).items():
                if isinstance(slot, types.MemberDescriptorType):
                    with contextlib.suppress(AttributeError):
                        yield f".{name}", slot.__get__(holder)
    with contextlib.suppress(AttributeError):
        yield from ((f".{name}", value) for name, value in object.__getattribute__(holder, "__dict__").items())
    if isinstance(holder, BaseException):
        yield ".args", holder.args
    elif isinstance(holder, dict):
        yield from ((f"[{_KEYS.repr(key)}]", value) for key, value in dict.items(holder))
        yield from ((".<key>", key) for key in dict.keys(holder))
    elif isinstance(holder, tuple) and hasattr(kind, "_fields"):
        yield from ((f".{name}", value) for name, value in zip(holder._fields, holder, strict=False))  # type: ignore[attr-defined]
    elif isinstance(holder, list | tuple | collections.deque):
        yield from ((f"[{index}]", value) for index, value in enumerate(holder))
    elif isinstance(holder, set | frozenset):
        yield from ((".<member>", value) for value in holder)
    elif (kind.__module__, kind.__name__) == ("numpy", "ndarray"):
        yield from ((f".flat[{index}]", value) for index, value in enumerate(holder.flat))  # type: ignore[attr-defined]
    yield ".__class__", kind
