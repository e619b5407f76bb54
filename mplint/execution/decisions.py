"""Tells when two tests ask the same question, so that a path cannot answer it in both ways."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from mplint.flow.classes import self_class
from mplint.flow.engine import Flow
from mplint.flow.values import Caller, Frame, Hop, Instance, Trail
from mplint.ir.facts import Node, Op

#: A question with its answer: a test and its truth, or a function's open frame and the call that entered it.
Decision: TypeAlias = tuple[object, bool | Node]
Decided: TypeAlias = frozenset[Decision]
_OPPOSITES = {"!=": "==", "not in": "in", ">=": "<", "<=": ">"}
#: Of two operands, at most one of these is true.
_EXCLUSIVE = ("==", "<", ">")
_MAX_DEPTH = 8


class Decisions:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._resolved: dict[tuple[Node, Frame, int], tuple[Node, Frame]] = {}
        self._questions: dict[tuple[Node, Frame, int], tuple[object, bool]] = {}

    def on_way_to(self, node: Node, frame: Frame) -> Iterator[Decision]:
        """What the branches around the node, and around the known calls that lead to it, have decided."""
        for site, outer in ((node, frame), *((call.site, call.frame) for call in frame.calls())):
            yield from self._around(site, outer)

    def avoiding(self, node: Node, frame: Frame) -> Iterator[Decision]:
        """What holds if a node that stands in just one branch does not run."""
        if node.guard and node.guard.op in (Op.WHEN, Op.UNLESS) and not node.guard.guard:
            yield from self._implied(node.guard.test, frame, node.guard.op is Op.UNLESS)

    def along(self, trail: Trail | None) -> Iterator[Decision]:
        """What holds whenever a value comes this way. Where there are several ways, that is not known."""
        for hop in trail.hops() if trail else ():
            if hop.others:
                return
            if hop.hop in (Hop.WHEN, Hop.UNLESS):
                yield from self._implied(hop.node, hop.frame, hop.hop is Hop.WHEN)
            elif hop.hop is Hop.ENTERED and hop.frame.call:
                yield hop.frame.scope, hop.frame.call.site
                yield from self._around(hop.frame.call.site, hop.frame.call.frame)
            elif hop.hop is not Hop.OVERRIDDEN:
                yield from self._around(hop.node, hop.frame)

    def answer(self, test: Node, frame: Frame, decided: Decided) -> bool | None:
        question, is_negated = self._question(test, frame)
        answers = [truth != is_negated for truth in (True, False) if (question, truth) in decided]
        return answers[0] if question and len(answers) == 1 else None

    def resolved(self, node: Node, frame: Frame) -> tuple[Node, Frame]:
        """The expression that this one merely passes on."""
        if (key := (node, frame, self._flow.solver.effort)) not in self._resolved:
            for _ in range(2 * _MAX_DEPTH):
                frame = self._flow.frames.of(node.scope, frame)
                if (source := self._source(node, frame)) is None:
                    break
                node, frame = source
            self._resolved[key] = node, self._flow.frames.of(node.scope, frame)
        return self._resolved[key]

    def _around(self, node: Node, frame: Frame) -> Iterator[Decision]:
        for guard in node.guards():
            if guard.op in (Op.WHEN, Op.UNLESS):
                yield from self._implied(guard.test, frame, guard.op is Op.WHEN)

    def _implied(self, test: Node, frame: Frame, truth: bool, depth: int = 0) -> Iterator[Decision]:
        test, frame = self.resolved(test, frame)
        if depth < _MAX_DEPTH and (test.op is Op.NOT or (test.op is Op.BOOL and truth == (test.text == "and"))):
            for part in test.parts:
                yield from self._implied(part, frame, truth != (test.op is Op.NOT), depth + 1)
            return
        question, is_negated = self._question(test, frame)
        if question:
            yield question, truth != is_negated
            if test.op is Op.COMPARE and truth != is_negated and isinstance(question, tuple):
                relation, *operands = question
                yield from (((other, *operands), False) for other in _EXCLUSIVE if other != relation in _EXCLUSIVE)

    def _question(self, test: Node, frame: Frame) -> tuple[object, bool]:
        """What the test asks, and whether it negates the answer."""
        if (key := (test, frame, self._flow.solver.effort)) not in self._questions:
            self._questions[key] = self._worded(*self.resolved(test, frame))
        return self._questions[key]

    def _worded(self, test: Node, frame: Frame) -> tuple[object, bool]:
        # A constructor runs once for an object, so there a test is at least the same as itself.
        itself = (test,) if test.scope.name == "__init__" and not test.loops() else None
        if test.op is not Op.COMPARE:
            return self._identity(test, frame, 0) or itself, False
        operator = _OPPOSITES.get(test.text, test.text)
        if operator == "in" and test.right.op is not Op.DISPLAY:  # the container may change meanwhile
            return (test, frame), False
        return self._joined(operator, test.parts, frame, 0) or itself, test.text in _OPPOSITES

    def _identity(self, node: Node, frame: Frame, depth: int) -> object:
        """Equal for two expressions only if they have one value. None if the value may change."""
        node, frame = self.resolved(node, frame)
        if node.op is Op.CONST:
            return Op.CONST, node.value
        if depth > _MAX_DEPTH or node.op is Op.NAME or (node.op is Op.ATTR and self_class(node.base)):
            return None
        if node.op is Op.IMPORT:
            return node.text, node.value
        is_lookup = node.op is Op.ATTR or (node.op is Op.ITEM and node.key.op is Op.CONST)
        if is_lookup or (node.op is Op.DISPLAY and node.text == "tuple"):
            return self._joined(node.text, node.parts, frame, depth + 1)
        return node, frame

    def _joined(self, kind: str, parts: Iterable[Node], frame: Frame, depth: int) -> object:
        identities = [self._identity(part, frame, depth) for part in parts]
        return (kind, *identities) if all(identities) else None

    def _source(self, node: Node, frame: Frame) -> tuple[Node, Frame] | None:
        if node.op is Op.NAME:
            bindings = node.parts or self._flow.names.bindings(node.module, node.text)
            return (bindings[0], frame) if len(bindings) == 1 else None
        if node.op in (Op.BIND, Op.STORE) or (node.op is Op.ATTR and len(node.parts) > 1):
            return node.assigned, frame
        if node.op is Op.PARAM:
            return self._argument(node, frame)
        if node.op is Op.ATTR and self_class(node.base):
            owners = [owner for owner in self._flow.values(node.base, frame) if isinstance(owner, Instance)]
            stores = self._flow.attributes.inside_stores(owners[0], node.text) if len(owners) == 1 else []
            return stores[0] if len(stores) == 1 and stores[0][0].scope.name == "__init__" else None
        return None

    def _argument(self, param: Node, frame: Frame) -> tuple[Node, Frame] | None:
        entered, *others = self._flow.callers.invocations(frame) or [frame]
        if others or entered.call is None or entered.call.by is Caller.USER or param.value in ("*", "**"):
            return None
        arguments, position = entered.call.arguments, self._flow.arguments.position(param, entered)
        if any(argument.keyword == "*" or argument.unpacked for argument in arguments):
            return None
        plain = [argument for argument in arguments if not argument.keyword]
        given = [argument for argument in arguments if argument.keyword == param.text]
        given += plain[position : position + 1] if position is not None and position >= 0 else []
        return (given[0].node, given[0].frame) if given else None


def enters_elsewhere(entered: Frame, decided: Decided) -> bool:
    """Whether the path is known to enter this function by other calls only."""
    sites = [answer for question, answer in decided if question is entered.scope]
    return bool(sites) and entered.call is not None and entered.call.site not in sites
