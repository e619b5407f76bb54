"""Training steps that go around the wrapper which averages the gradients of the ranks."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import NamedTuple

from mplint.crossings.program import Program, mentions
from mplint.domains.members import member_calls
from mplint.domains.sequence import (
    ancestry_of,
    branches,
    is_for_learning,
    is_without_grad,
    meetings,
    parameters_for,
)
from mplint.execution.climbing import calls_into
from mplint.flow.classes import setattr_name
from mplint.flow.uses import calls_of
from mplint.flow.values import Caller, Hop, Object, Trail
from mplint.ir.facts import Node, Op
from mplint.map.summary import Mark

_MAX_DERIVED = 400
_DEAD_ENDS = frozenset({Op.COMPARE, Op.NOT, Op.OPAQUE, Op.WHEN, Op.UNLESS, Op.LOOP, Op.WITH, Op.SLICE})


class Bypass(NamedTuple):
    call: Node
    #: The call that wraps the module.
    wrapping: Node
    backward: Node


class Replicas:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._flow = program.flow
        self._backwards: dict[Node, list[Node]] = {}

    def bypasses(self) -> list[Bypass]:
        if not any(map(self._program.code.index.files, self._program.names("backpropagates"))):
            return []
        return [bypass for wrapper in self._wrappers for bypass in self._bypasses_of(wrapper)]

    def _bypasses_of(self, wrapper: Node) -> Iterator[Bypass]:
        """The first for each call of `backward`."""
        first: dict[Node, Node] = {}
        for call in sorted({*self._through_inner(wrapper), *self._through_original(wrapper)}, key=lambda n: n.place):
            for backward in filter(is_for_learning, self._reached_from(call)):
                if backward not in first and not self._is_synchronised(wrapper, call, backward):
                    first[backward] = call
        return (Bypass(call, self._wrappers[wrapper], backward) for backward, call in first.items())

    @functools.cached_property
    def _wrappers(self) -> dict[Node, Node]:
        """Each expression that gives a wrapped module, with the call that wraps it."""
        program = self._program
        found = {call: call for name in program.names("data-parallel") for call in self._calls_of(name)}
        index = program.code.index
        if any(map(index.files, program.names("unwraps-model"))) or index.containing(
            index.files("module"), ".module(", ".module."
        ):
            for call in member_calls(program, program.names("wraps-for-ranks")):
                found |= dict.fromkeys([user for user in call.users if user.op is Op.ELEMENT] or [call], call)
        return found

    def _calls_of(self, name: str) -> Iterator[Node]:
        program, word = self._program, name.rpartition(".")[2]
        paths = program.code.index.containing(program.code.index.files(word), f"{word}(", f"{word} as ")
        for module in program.code.having(paths, word, Mark.READ, Mark.ATTRIBUTE):
            for reference in (*module.named(word, Op.IMPORT), *module.named(word, Op.ATTR)):
                if any(program.is_named(value, name) for value in self._flow.values(reference)):
                    uses = self._flow.uses.of(reference, 0)
                    yield from (user for holder, user in uses if user.op is Op.CALL and user.callee is holder)

    def _through_inner(self, wrapper: Node) -> Iterator[Node]:
        """Calls of `wrapper.module`, and of its methods."""
        for holder, user in self._flow.uses.of(wrapper):
            is_unwrapping = user.op is Op.CALL and user.callee.text in self._program.names("unwraps-model")
            is_unwrapping |= user.op is Op.CALL and user.callee.text == "getattr" and _names_module(user)
            if (is_unwrapping or (user.op is Op.ATTR and user.text == "module")) and self._holds(holder, wrapper):
                for inner, call in self._runs_of(user):
                    if not self._reached_from(call):
                        continue
                    if inner is user or (_came_by(self._trails(inner), user) and not self._is_wrapped(inner)):
                        yield call

    def _through_original(self, wrapper: Node) -> Iterator[Node]:
        """Calls of the module under the name that it had before it was wrapped."""
        module = wrapper.keyword("module") or next(iter(wrapper.positional()), None) if wrapper.keywords else None
        while module and module.op is Op.CALL and module.callee.text in self._program.names("module-methods"):
            module = module.callee.base if module.callee.op is Op.ATTR else None
        if module is None or not module.dotted or self._is_frameworks(wrapper):
            return
        holders = [wrapper, *(user for user in wrapper.users if user.op is Op.DISPLAY)]
        takers = [user for holder in holders for user in holder.users]
        if any(user.dotted == module.dotted or setattr_name(user) for user in takers):
            return  # the name now holds the wrapper
        hops = (hop for trail in self._trails(module) for hop in trail.hops())
        bindings = dict.fromkeys(hop.node for hop in hops if hop.hop in (Hop.BOUND, Hop.STORED))
        for origin in (binding for binding in bindings if binding.assigned.op is not Op.IMPORT):
            for holder, call in self._runs_of(origin.assigned):
                if self._reached_from(call) and _came_by(self._trails(holder), origin) and not self._is_wrapped(holder):
                    pairs = list(meetings(ancestry_of(self._program, wrapper), ancestry_of(self._program, call)))
                    if pairs and all(first.order < second.order for first, second in pairs):
                        yield call

    def _runs_of(self, module: Node) -> Iterator[tuple[Node, Node]]:
        """Each call of the module or of an attribute of it, with the expression for the module there."""
        passive = self._program.names("module-methods") | self._program.names("leaves-graph")
        for holder, user in self._flow.uses.of(module):
            if user.op is Op.CALL and user.callee is holder:
                yield holder, user
            yield from ((holder, call) for call in _calls_under(user, passive))

    def _is_frameworks(self, wrapper: Node) -> bool:
        methods = {name.rpartition(".")[2] for name in self._program.names("wraps-for-ranks")}
        return self._wrappers[wrapper].callee.text in methods

    def _trails(self, node: Node) -> list[Trail]:
        return list(filter(None, self._flow.values(node).values()))

    def _holds(self, holder: Node, wrapper: Node) -> bool:
        values = self._flow.values(holder)
        if self._is_frameworks(wrapper):
            return True  # the engine takes what a framework returns for the module itself
        return any(isinstance(value, Object) and value.call.site is wrapper for value in values)

    def _is_wrapped(self, node: Node) -> bool:
        """Whether the expression can be a wrapper in a run that has one."""
        for value, trail in self._flow.values(node).items():
            if isinstance(value, Object) and value.type in self._program.names("data-parallel"):
                wrapped_if = {(self._program.code.text(g.test), g.op) for g in branches(value.call.site)}
                if not any(self._rules_out(test, op, wrapped_if) for test, op in _tests_on(trail)):
                    return True
        return False

    def _rules_out(self, test: Node, op: Op, wrapped_if: set[tuple[str, Op]]) -> bool:
        opposite = Op.WHEN if op is Op.UNLESS else Op.UNLESS
        is_type_test = op is Op.UNLESS and mentions(test, {"hasattr", "isinstance"}, 2)
        return is_type_test or (self._program.code.text(test), opposite) in wrapped_if

    def _is_synchronised(self, wrapper: Node, call: Node, backward: Node) -> bool:
        """One call of a wrapper arms it for the whole backward pass. Or the program averages the gradients itself."""
        index = self._program.code.index
        for module in self._program.code.each(
            path for path in index.files("all_reduce") if index.mentions(path, "grad")
        ):
            for read in module.named("all_reduce", Op.ATTR):
                if any(other.text == "grad" for other in read.scope.nodes(Op.ATTR)):
                    return True
        own = [run for run in self._calls_with(wrapper, as_argument=True) if run is not call]
        if any(backward in self._reached_from(run) or _only_arms(run) for run in own):
            return True
        others = (run for other in self._wrappers for run in self._calls_with(other) if run is not call)
        if any(backward in self._reached_from(run) for run in others):
            # The step trains another module. This one may only supply its input, as a teacher or a generator does.
            return any(map(self._reached_from, own)) or not self._is_optimised(wrapper)
        return False

    def _calls_with(self, wrapper: Node, *, as_argument: bool = False) -> Iterator[Node]:
        for holder, user in self._flow.uses.of(wrapper):
            if user.op is Op.ATTR and user.text in ("forward", "__call__"):
                yield from calls_of(user)
            elif (user.op is Op.CALL and user.callee is holder) or (
                user.op is Op.CALL and as_argument and self._hands_over(user)
            ):
                yield user

    def _hands_over(self, call: Node) -> bool:
        """Whether the call gives its arguments to code that cannot be read."""
        if call.callee.text in (*self._program.names("unwraps-model"), "getattr", "hasattr", "isinstance"):
            return False
        return not self._flow.calls.callees(call, self._flow.frames.open(call.scope))

    def _is_optimised(self, wrapper: Node) -> bool:
        reads = self._flow.uses.attributes_of(wrapper, "parameters")
        takers = [taker for read in reads for call in calls_of(read) for taker in self._derived(call)]
        return any(
            getattr(value, "name", "").startswith("torch.optim.")
            for taker in takers
            if taker.op is Op.CALL
            for value in self._flow.values(taker.callee)
        )

    def _reached_from(self, call: Node) -> list[Node]:
        """The calls of `backward` on something that is computed from this call's result."""
        if call not in self._backwards:
            steps = self._program.names("backpropagates")
            derived = [] if is_without_grad(self._program, call) else self._derived(call)
            self._backwards[call] = [node for node in derived if node.op is Op.CALL and node.callee.text in steps]
        return self._backwards[call]

    def _derived(self, origin: Node) -> list[Node]:
        found, seen = [origin], {origin}
        for node in found:
            for successor in self._successors(node) if len(found) < _MAX_DERIVED else ():
                if successor not in seen and not is_without_grad(self._program, successor):
                    seen.add(successor)
                    found.append(successor)
        return found

    def _successors(self, node: Node) -> Iterator[Node]:
        program, flow = self._program, self._flow
        for user in node.users:
            if user.op is Op.RETURN:
                calls = calls_into(program.flow, flow.frames.open(user.scope))
                yield from (call.site for call in calls if call.by is Caller.CODE)
            elif user.op is Op.STORE and user.assigned is node:
                yield from (read for read in user.module.named(user.text, Op.ATTR) if read.dotted == user.dotted)
            elif user.op is Op.SET_ITEM and user.assigned is node:
                yield from user.base.parts if user.base.op is Op.NAME else ()
            elif user.op is Op.CALL and user.callee is not node and user.callee.text == "append":
                yield from (part for held in user.callee.parts[:1] if held.op is Op.NAME for part in held.parts)
            elif user.op not in _DEAD_ENDS and not (user.op is Op.ATTR and user.text in program.names("leaves-graph")):
                yield user
                yield from self._parameters(node, user) if user.op is Op.CALL and user.callee is not node else ()

    def _parameters(self, argument: Node, call: Node) -> Iterator[Node]:
        """Where a helper that calls `backward` takes the loss."""
        steps = self._program.names("backpropagates")
        for param, frame in parameters_for(self._program, argument, call, self._flow.frames.open(call.scope)):
            if any(read.text in steps for read in frame.scope.nodes(Op.ATTR)):
                yield param


def _only_arms(run: Node) -> bool:
    """A forward pass with `forward` swapped out, made only so that the wrapper expects the next backward pass."""
    return not run.users and any(store.text == "forward" for store in run.scope.nodes(Op.STORE))


def _names_module(call: Node) -> bool:
    return [part.value for part in call.arguments[1:2]] == ["module"]


def _calls_under(read: Node, passive: frozenset[str]) -> Iterator[Node]:
    """The calls of this attribute, and of the attributes below it."""
    if read.op is Op.ATTR and read.text not in passive:
        yield from calls_of(read)
        yield from (call for user in read.users for call in _calls_under(user, passive))


def _tests_on(trail: Trail | None) -> Iterator[tuple[Node, Op]]:
    for hop in trail.hops() if trail else ():
        if hop.hop in (Hop.WHEN, Hop.UNLESS):
            yield hop.node, Op.WHEN if hop.hop is Hop.WHEN else Op.UNLESS
        elif hop.hop is Hop.RETURNED:
            yield from ((guard.test, guard.op) for guard in branches(hop.node))


def _came_by(trails: list[Trail], node: Node) -> bool:
    """Whether one of the values was bound, stored, returned or passed on from this expression or binding."""
    hops = [hop.node for trail in trails for hop in trail.hops()]
    choices = [user for user in node.users if user.op is Op.CHOOSE]
    return any(hop is each or each in hop.parts[-1:] for hop in hops for each in (node, *choices))
