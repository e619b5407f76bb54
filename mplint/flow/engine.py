"""Answers "what can this expression be?" by working backwards from it."""

from __future__ import annotations

from collections.abc import Callable

from mplint.flow.arguments import Arguments
from mplint.flow.attributes import Attributes
from mplint.flow.builtins import Builtins
from mplint.flow.callers import Callers
from mplint.flow.calls import Calls
from mplint.flow.classes import Classes
from mplint.flow.containers import Containers
from mplint.flow.frames import Frames
from mplint.flow.library import Library
from mplint.flow.names import Names
from mplint.flow.queries import query
from mplint.flow.search import Search
from mplint.flow.solver import Solver
from mplint.flow.uses import Uses
from mplint.flow.values import (
    UNKNOWN,
    Argument,
    Call,
    Class,
    Constant,
    Container,
    Frame,
    Function,
    Gap,
    Hop,
    Term,
    Trail,
    Values,
    add,
    through,
)
from mplint.ir.codebase import Codebase
from mplint.ir.facts import Node, Op

_SEQUENCE_OPERATORS = ("Add", "Multiply", "BitOr")
#: Their value depends on nothing, so it needs no query.
_WRITTEN_OUT = frozenset({Op.FUNCTION, Op.CLASS, Op.CONST, Op.DISPLAY})


class Flow:
    def __init__(self, code: Codebase, library: Callable[[Flow], Library]) -> None:
        self.code = code
        self.solver = Solver()
        self.frames = Frames()
        self.search = Search(code, self.solver)
        self.names = Names(self)
        self.classes = Classes(self)
        self.attributes = Attributes(self)
        self.containers = Containers(self)
        self.arguments = Arguments(self)
        self.builtins = Builtins(self)
        self.calls = Calls(self)
        self.callers = Callers(self)
        self.uses = Uses(self)
        self.library = library(self)
        self._written: dict[tuple[Node, Frame], Values] = {}
        self._evaluate: dict[Op, Callable[[Node, Frame], Values]] = {
            Op.NAME: self._merge,
            Op.BIND: self._binding,
            Op.STORE: self._binding,
            Op.PARAM: self.arguments.parameter,
            Op.IMPORT: lambda node, _: self.names.imported(node),
            Op.ATTR: self._attribute,
            Op.ITEM: self.containers.subscript,
            Op.ELEMENT: self.containers.element,
            Op.ENTER: self.calls.entered,
            Op.CALL: self.calls.result,
            Op.CHOOSE: self._choice,
            Op.MERGE: self._merge,
            Op.BOOL: self._boolean,
            Op.BINARY: self._arithmetic,
        }

    def values(self, node: Node, frame: Frame | None = None) -> Values:
        """What the node can be in this frame, or in any. The caller must not change the result."""
        if frame is None:
            frame = self.frames.open(node.scope)
        elif frame.scope is not node.scope:
            frame = self.frames.of(node.scope, frame)
        op = node.op
        if op is Op.NAME and len(node.parts) == 1:
            return self.values(node.binding, frame)
        if op is Op.NAME and not node.parts:
            return self.names.global_value(node.module, node.text)
        if op is Op.BIND and node.assigned.op in _WRITTEN_OUT:
            if (node, frame) not in self._written:
                self._written[node, frame] = self._binding(node, frame)
            return self._written[node, frame]
        if op in self._evaluate:
            return self._solved(node, frame)
        made = Trail(Hop.MADE, node, frame, None)
        if op is Op.CONST:
            return {Constant(node): made}
        if op is Op.DISPLAY:
            return {Container(node.text, Call(node, frame, ())): made}
        if node.body is not None and op is not Op.NOTHING:
            kind = Function if op is Op.FUNCTION else Class
            return {kind(node.body, self.frames.closure_for(node.body, frame)): made}
        if op is Op.COMPARE or op is Op.NOT or (op is Op.OPAQUE and node.text):
            return {Term(node, frame): made}
        return {UNKNOWN: None}

    def given(self, argument: Argument) -> Values:
        values = self.values(argument.node, argument.frame)
        for _ in range(argument.unpacked):
            values = self.containers.items_of(values, argument.node, argument.frame)
        return values

    def constants(self, node: Node, frame: Frame) -> list[object] | None:
        """Every value of the node, if all are constants."""
        values = self.values(node, frame)
        found: list[object] = [value.value for value in values if isinstance(value, Constant)]
        return found if found and len(found) == len(values) else None

    @query
    def _solved(self, node: Node, frame: Frame) -> Values:
        return self._evaluate[node.op](node, frame)

    def _merge(self, node: Node, frame: Frame) -> Values:
        found: Values = {}
        for part in node.parts:
            add(found, self.values(part, frame))
        return found

    def _binding(self, node: Node, frame: Frame) -> Values:
        hop = Hop.BOUND if node.op is Op.BIND else Hop.STORED
        return through(self.values(node.assigned, frame), hop, node, frame)

    def _attribute(self, node: Node, frame: Frame) -> Values:
        if len(node.parts) > 1:
            return self.values(node.parts[1], frame)
        return self.attributes.of_each(self.values(node.base, frame), node.text, node, frame)

    def _choice(self, node: Node, frame: Frame) -> Values:
        test, first, second = node.parts
        when, unless = self.values(first, frame), self.values(second, frame)
        found: Values = {gap: trail for gap, trail in when.items() if isinstance(gap, Gap) and gap in unless}
        add(found, through(when, Hop.WHEN, test, frame))
        return add(found, through(unless, Hop.UNLESS, test, frame))

    def _boolean(self, node: Node, frame: Frame) -> Values:
        left, right = node.parts
        stops, goes_on = (Hop.UNLESS, Hop.WHEN) if node.text == "and" else (Hop.WHEN, Hop.UNLESS)
        found = {
            value: trail
            for value, trail in through(self.values(left, frame), stops, left, frame).items()
            if isinstance(value, Gap | Term)
            or (not isinstance(value, Constant) or bool(value.value)) == (stops is Hop.WHEN)
        }
        return add(found, through(self.values(right, frame), goes_on, left, frame))

    def _arithmetic(self, node: Node, frame: Frame) -> Values:
        operands = self._merge(node, frame)
        if found := self.library.operate(operands, node, frame):
            return found
        made = Trail(Hop.MADE, node, frame, None)
        for operand in operands if node.text in _SEQUENCE_OPERATORS else ():
            if isinstance(operand, Container) and operand.kind in ("list", "tuple", "dict"):
                joined = tuple(Argument("", part, frame) for part in node.parts)
                return {Container(operand.kind, Call(node, frame, joined), "join"): made}
        return {Term(node, frame): made} if operands else {}
