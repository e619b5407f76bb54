"""Samplers that shuffle by the epoch, and are never told it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.domains.sequence import (
    ancestry_of,
    calls_eval,
    counts_rounds,
    is_for_learning,
    is_without_grad,
    item_of,
    loops_around,
)
from mplint.execution.climbing import calls_into
from mplint.execution.conditions import Assumptions, Vague
from mplint.execution.running import Running
from mplint.flow.frames import may_be_same
from mplint.flow.values import Caller, Constant, Frame, Gap, Instance, Member, Object, Trail, Value, Values, add
from mplint.ir.facts import Node, Op
from mplint.map.summary import ATTRIBUTES, Mark

_STEP_DEPTH = 3
_MAX_GENERATORS = 2


class UntoldSampler(NamedTuple):
    #: The call that makes the sampler.
    made: Node
    trail: Trail | None
    loader: Crossing
    #: Where a pass over the loader starts.
    start: Node
    #: The loop over the epochs, and its frame.
    loop: Node
    frame: Frame


def untold_samplers(program: Program) -> Iterator[UntoldSampler]:
    if not program.code.index.files("DistributedSampler"):
        return
    seen: set[Node] = set()
    for loader in program.real_crossings:
        for sampler, trail in _samplers(program, loader).items():
            if not isinstance(sampler, Object | Instance) or sampler.call is None or sampler.call.site in seen:
                continue
            if _shuffles_by_epoch(program, sampler) and not _is_told(program, sampler.call.site, loader, trail):
                is_used = program.conditions.allows_trail(trail, Assumptions(program.worlds[0]), [loader.site])
                for start, loop, frame in _epoch_loops(program, loader) if is_used else ():
                    seen.add(sampler.call.site)
                    yield UntoldSampler(sampler.call.site, trail, loader, start, loop, frame)
                    break


def _samplers(program: Program, loader: Crossing) -> Values:
    subject, objects = loader.use.subject, program.objects
    if not loader.boundary.datasets or subject is None:
        return {}
    found = dict(objects.argument(subject, "sampler"))
    for batches in objects.argument(subject, "batch_sampler"):
        add(found, objects.argument(batches, "sampler") if isinstance(batches, Object) else {})
    return found


def _shuffles_by_epoch(program: Program, sampler: Object | Instance) -> bool:
    objects = program.objects
    if not objects.has(sampler, "shuffles by epoch"):
        return False
    if isinstance(sampler, Instance) and program.flow.classes.find(sampler.cls, "__iter__"):
        return False
    given = Assumptions(program.worlds[0])
    flags = [o for flag in objects.argument(sampler, "shuffle") for o in program.conditions.of_value(flag, given)]
    return True in flags or Vague.ANYTHING in flags


def _is_told(program: Program, made: Node, loader: Crossing, trail: Trail | None) -> bool:
    """Whether the project or a framework may set its epoch."""
    flow = program.flow
    own = {made.module, loader.site.module, *(hop.node.module for hop in (trail.hops() if trail else ()))}
    calls = [read for module in own for read in module.named("set_epoch", Op.ATTR)]
    if any(_may_be(program, read.base, made) for read in calls):
        return True
    uses = [user for origin in (made, loader.site) for _, user in flow.uses.of(origin)]
    if any(user.op is Op.CALL and user.callee.text in program.names("sets-epoch") for user in uses):
        return True
    if any(user.op is Op.STORE and user.text in ("epoch", "seed") for _, user in flow.uses.of(made)):
        return True
    own |= {user.module for user in uses}
    for module in program.code.each(program.code.map.where("set_epoch", *ATTRIBUTES, Mark.TEXT)):
        if module in own or program.is_imported(module):
            reads = module.named("set_epoch", Op.ATTR)
            if module.named("set_epoch", Op.CONST) or any(_may_be(program, read.base, made) for read in reads):
                return True
    return False


def _may_be(program: Program, receiver: Node, made: Node) -> bool:
    values = program.flow.values(receiver)
    return not values or any(
        isinstance(value, Gap | Member)
        or (isinstance(value, Object | Instance) and (value.call is None or value.call.site is made))
        for value in values
    )


def _epoch_loops(program: Program, loader: Crossing) -> Iterator[tuple[Node, Node, Frame]]:
    """Each start of a training pass, with the loop that repeats it on the same loader."""
    flow = program.flow
    for start in loader.start_sites:
        near = flow.classes.frame_near(start.scope, loader.frame)
        for frame in [near] if near.call else flow.callers.contexts(start.scope):
            if any(_is_same(other, loader) for other in program.discovery.started_at(start, frame)):
                loops = loops_around(ancestry_of(program, start, frame))
                remade = loops_around(ancestry_of(program, loader.site, loader.frame)) if loops else {}
                for loop, (_, outer) in loops.items():
                    if loop not in remade and counts_rounds(loop) and _trains(program, start, frame, 0):
                        yield start, loop, outer


def _is_same(first: Crossing, second: Crossing) -> bool:
    return first.site is second.site and may_be_same(first.use.subject, second.use.subject)


def _trains(program: Program, start: Node, frame: Frame, depth: int) -> bool:
    """Whether the order of this pass matters. In a project that trains, that is so only where it backpropagates."""
    scope, flow, steps = start.scope, program.flow, program.names("backpropagates")
    if is_without_grad(program, start):
        return False
    if not any(map(program.code.index.files, steps)):
        return not calls_eval(scope)
    takers = [start] if start.op is Op.ELEMENT else list(_takers(program, start))
    if scope.nodes(Op.YIELD) and depth < _MAX_GENERATORS:
        calls = [call for call in calls_into(program.flow, frame) if call.by is Caller.CODE]
        return any(_trains(program, call.site, call.frame, depth + 1) for call in calls)
    return any(_is_in_step(program, taker, flow.classes.frame_near(taker.scope, frame)) for taker in takers)


def _takers(program: Program, iterator: Node) -> Iterator[Node]:
    """The loops and calls of `next` that take the batches."""
    for holder, user in program.flow.uses.of(iterator):
        if (user.op is Op.ELEMENT and user.value is None) or (
            user.op is Op.CALL and user.callee.dotted == "next" and holder in user.arguments
        ):
            yield user


def _is_in_step(program: Program, taker: Node, frame: Frame) -> bool:
    scope, steps = taker.scope, program.names("backpropagates")
    loops = [loop for loop in scope.nodes(Op.LOOP) if item_of(loop) is taker] or taker.loops()[:1]
    calls = [call for call in scope.nodes(Op.CALL) if not loops or loops[0] in call.guards()]
    if is_without_grad(program, taker):
        return False
    if own := [call for call in calls if call.callee.text in steps]:
        return is_for_learning(own[0])
    entered = [inner for call in calls for inner in program.flow.calls.callees(call, frame) or _by_name(program, call)]
    return any(Running(program.flow, entered, _STEP_DEPTH).method_calls(*steps))


def _by_name(program: Program, call: Node) -> list[Frame]:
    """The methods that a call on an unknown object, such as a model that a config names, may run."""
    index, callee = program.code.index, call.callee
    if callee.op is not Op.ATTR or not index.defines(callee.text):
        return []
    paths = program.code.map.among(index.files("backward"), callee.text, Mark.FUNCTION)
    definitions = (node for module in program.code.each(paths[:1]) for node in module.named(callee.text, Op.FUNCTION))
    return [program.flow.frames.open(node.body) for node in definitions if node.body and node.body.owner]


def spelling_in_loop(program: Program, found: UntoldSampler) -> tuple[str, bool] | None:
    """An expression for the sampler that works at the top of the loop, and whether it can be another kind too."""
    loop, flow = found.loop, program.flow
    reads = [read for op in (Op.NAME, Op.ATTR) for read in loop.scope.nodes(op) if read.dotted]
    subject = found.loader.use.subject
    assert subject is not None
    samplers = _samplers(program, found.loader)
    is_mixed = len(samplers) > 1
    is_batched = not any(_is_made_at(value, found.made) for value in program.objects.argument(subject, "sampler"))
    for read in reads:
        if loop in read.guards() and _is_set_before(read, loop):
            with flow.solver.glancing():
                loaders = [v for v in flow.values(read, found.frame) if not isinstance(v, Constant)]
            if any(_is_made_at(value, found.loader.site) for value in loaders):
                return f"{read.dotted}{'.batch_sampler' * is_batched}.sampler", is_mixed or len(loaders) > 1
    return None


def _is_made_at(value: Value, site: Node) -> bool:
    return isinstance(value, Object | Instance) and value.call is not None and value.call.site is site


def _is_set_before(read: Node, loop: Node) -> bool:
    while read.op is Op.ATTR:
        read = read.base
    return all(part.scope is not loop.scope or part.order < loop.order for part in read.parts)
