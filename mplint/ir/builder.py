"""Builds the node graph of a module and links each name to the bindings that reach it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from mplint.ir.facts import Node, Op, Parameter, Piece, Range, Scope

#: What each name, and each `a.b` that was just stored, holds at one point of a scope.
Bindings = dict[str, Node]
NOWHERE: Range = (1, 0, 1, 0)


@dataclass
class _FreeName:
    """A read that its own scope does not bind, on its way to the scope that does."""

    read: Node
    bound_at_definition: Node | None = None
    defined_at: int = 0


@dataclass
class _OpenScope:
    scope: Scope
    bindings: Bindings = field(default_factory=dict)
    guard: Node | None = None
    every_binding: dict[str, list[Node]] = field(default_factory=dict)
    declared: dict[str, str] = field(default_factory=dict)  # name -> "global" or "nonlocal"
    free: list[_FreeName] = field(default_factory=list)
    loop_reads: list[list[Node]] = field(default_factory=list)
    comprehension_names: set[str] = field(default_factory=set)


class Builder:
    def __init__(self, piece: Piece) -> None:
        self._piece = piece
        self._orders = iter(piece.orders)
        self._outer: list[_OpenScope] = []
        if piece.function is None:
            self.here = _OpenScope(Scope("module", "<module>", None, piece.module))
            piece.scopes.append(self.here.scope)
            self.nothing = self.here.scope.definition = self.add(Op.NOTHING, NOWHERE)
            self.nothing.body = self.here.scope
        else:
            self.here = _OpenScope(piece.module.top)
            self.nothing = piece.module.nothing

    def finish_module(self) -> None:
        self.here.scope.names = _names_only(self.here.bindings)

    def add(
        self, op: Op, where: Range, parts: list[Node] | None = None, text: str = "", kind: type[Node] = Node
    ) -> Node:
        here = self.here
        node = kind(op, text, parts or [], here.scope, here.guard, where, next(self._orders))
        self._piece.nodes.append(node)
        return node

    def add_parameter(self, name: str, where: Range, parts: list[Node], star: str) -> Node:
        node = self.add(Op.PARAM, where, parts, name, Parameter)
        node.value = star
        self.here.scope.params.append(node)
        return node

    def push_guard(self, op: Op, *parts: Node, text: str = "") -> None:
        self.here.guard = self.add(op, parts[0].range if parts else NOWHERE, list(parts), text=text)

    def read(self, name: str, where: Range) -> Node:
        here = self.here
        node = self.add(Op.NAME, where, text=name)
        if (binding := here.bindings.get(name)) is not None:
            node.parts.append(binding)
        elif here.declared.get(name) != "global":
            here.free.append(_FreeName(node))
        if here.loop_reads:
            here.loop_reads[-1].append(node)
        return node

    def bind(self, name: str, where: Range, value: Node) -> Node:
        return self.declare(self.add(Op.BIND, where, [value], name))

    def declare(self, binding: Node) -> Node:
        here, name = self.here, binding.text
        self.forget_attributes(name)
        here.bindings[name] = binding
        declared = here.declared.get(name)
        if declared == "global":
            binding.value = True
        elif declared == "nonlocal":
            owner = next((outer for outer in reversed(self._outer) if name in outer.every_binding), here)
            owner.every_binding.setdefault(name, []).append(binding)
        elif name not in here.comprehension_names:
            here.every_binding.setdefault(name, []).append(binding)
        return binding

    def remember_store(self, store: Node) -> None:
        if path := store.dotted:
            self.forget_attributes(path)
            self.here.bindings[path] = store
            self.here.bindings["."] = self.nothing  # lets `forget_attributes` skip most scopes

    def forget_attributes(self, path: str) -> None:
        """The object at `path` was replaced, or given to code that may change it."""
        bindings = self.here.bindings
        if "." in bindings:
            prefix = path + "."
            for key in [key for key in bindings if key.startswith(prefix)]:
                del bindings[key]

    def choose(self, test: Node, when_true: Bindings, when_false: Bindings) -> Bindings:
        joined = {}
        for name, first in when_true.items():
            second = when_false.get(name)
            if second is first or (second is None and "." not in name):
                joined[name] = first
            elif second is not None:
                joined[name] = self.add(Op.CHOOSE, first.range, [test, first, second])
        return _names_only(when_false) | joined

    def merge(self, branches: list[Bindings]) -> Bindings:
        joined = branches[0]
        for other in branches[1:]:
            merged = _names_only(joined) | _names_only(other)
            for name, first in joined.items():
                if (second := other.get(name)) is not None:
                    merged[name] = first if second is first else self.add(Op.MERGE, first.range, [first, second])
            joined = merged
        return joined

    @contextlib.contextmanager
    def loop(self, head: Node) -> Iterator[None]:
        """A read of a value from before the loop also gets what the last round left."""
        here = self.here
        guard, start = here.guard, self._piece.orders[len(self._piece.nodes)]
        here.bindings = _names_only(here.bindings)
        before = dict(here.bindings)
        self.push_guard(Op.LOOP, head)
        here.loop_reads.append([])
        yield
        reads = [read for read in here.loop_reads.pop() if not read.parts or read.binding.order < start]
        for read in reads:
            last = here.bindings.get(read.text)
            if last is not None and last.order >= start and (read.parts or here.scope.is_function):
                read.parts.append(last)
        if here.loop_reads:
            here.loop_reads[-1] += reads
        here.guard = guard
        here.bindings = self.merge([here.bindings, before])

    @contextlib.contextmanager
    def comprehension(self) -> Iterator[None]:
        here = self.here
        guard, before, outer_names = here.guard, dict(here.bindings), here.comprehension_names
        here.comprehension_names = set(outer_names)
        yield
        for name in here.comprehension_names:
            here.bindings.pop(name, None)
            if name in before:
                here.bindings[name] = before[name]
        here.guard, here.comprehension_names = guard, outer_names

    def scope(self, kind: str, definition: Node) -> contextlib.AbstractContextManager[Scope]:
        scope = definition.body = Scope(kind, definition.text, self.here.scope, self._piece.module)
        scope.definition = definition
        self._piece.scopes.append(scope)
        return self.inside(scope)

    @contextlib.contextmanager
    def inside(self, scope: Scope) -> Iterator[Scope]:
        self._outer.append(self.here)
        inner = self.here = _OpenScope(scope)
        yield scope
        self.here = self._outer.pop()
        if scope.kind == "class":
            scope.names = _names_only(inner.bindings)
        for free in inner.free:
            self._resolve(free, inner, scope.definition)

    def _resolve(self, free: _FreeName, inner: _OpenScope, definition: Node) -> None:
        read, here = free.read, self.here
        if inner.scope.is_function and read.text in inner.every_binding:
            if read.scope is not inner.scope:
                later = [node for node in inner.every_binding[read.text] if node.order > free.defined_at]
                read.parts += [*filter(None, [free.bound_at_definition]), *later]
            read.parts = read.parts or [self.nothing]
        elif read.text in here.comprehension_names and read.text in here.bindings:
            read.parts.append(here.bindings[read.text])
        elif here.declared.get(read.text) != "global":
            here.free.append(_FreeName(read, here.bindings.get(read.text), definition.order))


def _names_only(bindings: Bindings) -> Bindings:
    return {name: node for name, node in bindings.items() if "." not in name} if "." in bindings else dict(bindings)
