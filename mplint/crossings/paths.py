"""Proves that one path, for one object, carries a value all the way to a crossing."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from mplint.crossings.norms import may_be_undone
from mplint.crossings.runs import share_a_run
from mplint.crossings.sent import Edge, Sent, is_write
from mplint.execution.conditions import Assumptions, Conditions
from mplint.execution.decisions import Decided
from mplint.flow.attributes import CONSTRUCTORS
from mplint.flow.uses import calls_of
from mplint.flow.values import Call, Caller, External, Frame, Hop, Instance, Member, Object, Trail, Value, creation
from mplint.ir.facts import Node, Op, Scope

if TYPE_CHECKING:
    from mplint.crossings.crossing import Crossing
    from mplint.crossings.program import Program

Graph = dict[Value, list[Edge]]


def way_up(program: Program, graph: Graph, below: Sent, value: Value, seen: set[Value]) -> Sent | None:
    """A way from the payload to the value along which every store and branch is possible."""
    payload = below.payload
    root = [Edge(None, payload.name, value, payload.values[value])] if value in payload.values else []
    for edge in (*root, *graph[value]):
        if edge.holder in seen or not (sent := _extended(program, below, edge)):
            continue
        if edge.holder is None:
            if not share_a_run(program, sent.crossing, (each.trail for each in sent.edges)):
                continue
            return None if _is_replaced_for_processes(program, graph, sent) or _is_patched(program, sent) else sent
        seen.add(edge.holder)
        if found := way_up(program, graph, sent, edge.holder, seen):
            return found
    return None


def _extended(program: Program, below: Sent, edge: Edge) -> Sent | None:
    """The path with one more edge in front, in the settings where that edge agrees with the rest."""
    crossing, conditions = below.crossing, program.conditions
    if may_be_undone(program, edge.value, crossing) or _mistakes_type_for_object(program, edge, below):
        return None
    decided = crossing.decided.union(*(conditions.decisions.along(each.trail) for each in below.edges))
    settings, shown = [], None
    for setting in below.settings:
        given = crossing.assumptions(setting.world)._replace(decided=decided)
        way = edge.trail and _open_way(program, below, edge, given)
        if edge.trail and not way:
            continue
        whole: Decided = decided.union(conditions.decisions.along(way))
        if edge.holder is not None or crossing.is_possible(setting.world, whole):
            settings.append(setting)
            shown = shown or way
    edges = (edge._replace(trail=shown), *below.edges)
    return dataclasses.replace(below, edges=edges, settings=settings) if settings else None


def _open_way(program: Program, below: Sent, edge: Edge, given: Assumptions) -> Trail | None:
    crossing, conditions, order = below.crossing, program.conditions, program.order

    def is_open(hop: Trail) -> bool:
        if not conditions.allows_hop(hop, given, crossing.moments) or conditions.filters_out(edge.value, hop):
            return False
        if hop.hop is not Hop.OVERRIDDEN and order.never_runs(hop.node, hop.frame):
            return False
        if _needs_closed_callee(program, edge.value, hop, given) or (_is_a_guess(hop) and not crossing.is_presumed):
            return False
        if is_trial and hop.hop is Hop.PASSED and hop.node in crossing.site.arguments:
            return False  # the instance only stands for others of its class, which get other arguments
        if below.payload.returned:
            return True
        if hop.hop is Hop.PASSED and is_added:  # the function that stores it may have earlier calls too
            return not order.surely_follows(hop.node, hop.frame, crossing)
        return not is_write(hop) or order.may_precede(hop.node, hop.frame, crossing)

    assert edge.trail is not None
    is_trial = crossing.is_presumed and program.discovery.is_confined(crossing.site)
    is_added = any(is_write(hop) and hop.node.scope.name not in CONSTRUCTORS for hop in edge.trail.hops())
    return edge.trail.way(is_open)


def _is_a_guess(hop: Trail) -> bool:
    """A `return` that a flag chooses, in a call whose arguments a work limit has made unknown."""
    if hop.hop is not Hop.RETURNED or hop.frame.call is None or hop.frame.call.by is not Caller.USER:
        return False
    tests = (guard.test for guard in hop.node.guards() if guard.op in (Op.WHEN, Op.UNLESS))
    flags = (test.operand if test.op is Op.NOT else test for test in tests)
    return any(flag.op is Op.NAME and flag.parts and flag.binding.op is Op.PARAM for flag in flags)


def _needs_closed_callee(program: Program, value: Value, hop: Trail, given: Assumptions) -> bool:
    """Whether the hop takes a call's result, and only functions that a test keeps from that call give this one."""
    is_statement = hop.hop in (Hop.BOUND, Hop.STORED, Hop.RETURNED) and bool(hop.node.parts)
    site, flow = hop.node.assigned if is_statement else hop.node, program.flow
    is_result = site.op is Op.CALL and (is_statement or hop.hop is Hop.PASSED)
    callees = flow.values(site.callee, hop.frame) if is_result else {}
    if len(callees) < 2:
        return False
    call = flow.frames.call(site, flow.frames.of(site.scope, hop.frame))
    givers = [(callee, trail) for callee, trail in callees.items() if value in flow.calls.apply(callee, call)]
    return bool(givers) and all(
        trail and not trail.way(partial(_passes, program.conditions, callee, given)) for callee, trail in givers
    )


def _passes(conditions: Conditions, value: Value, given: Assumptions, hop: Trail) -> bool:
    return conditions.allows_hop(hop, given, ()) and not conditions.filters_out(value, hop)


def _mistakes_type_for_object(program: Program, edge: Edge, below: Sent) -> bool:
    """An annotation shows what a class does to all its instances, but not what others have put into this one."""
    if not edge.trail or all(hop.hop is not Hop.ASSUMED for hop in edge.trail.hops()):
        return False
    held = next((each for each in below.edges[:2] if isinstance(each.holder, Instance)), None)
    if held is None or held.trail is None or not isinstance(held.holder, Instance) or held.holder.call:
        return False
    family = [cls.scope for cls in program.flow.classes.ancestors(held.holder.cls)]
    entries = (hop.frame for hop in held.trail.hops() if hop.hop is Hop.ENTERED and hop.frame.scope.owner in family)
    if any(frame.call and _concerns_one_object(frame.call, frame, family) for frame in entries):
        return True
    writes = (hop for hop in held.trail.hops() if is_write(hop) and hop.node.scope.owner in family)
    return any(_is_asked_for_elsewhere(program, write, family, below.crossing) for write in writes)


def _is_asked_for_elsewhere(program: Program, write: Trail, family: list[Scope], crossing: Crossing) -> bool:
    """Whether only other classes bring the store about, and not on the way to this crossing."""
    scopes = program.order.ancestry(write.node, write.frame).sites
    if any(scope.owner in family and scope.name in CONSTRUCTORS for scope in scopes):
        return False
    is_asked = any(scope.owner and scope.owner not in family for scope in scopes)
    return (
        is_asked and not crossing.is_presumed and not program.order.surely_precedes(write.node, write.frame, crossing)
    )


def _concerns_one_object(call: Call, entered: Frame, family: list[Scope]) -> bool:
    """A call from outside the class, or one by which a method of it makes a new instance."""
    made = creation(entered.receiver) if entered.receiver else None
    return not any(map(call.site.scope.is_within, family)) or (made is not None and made.site is call.site)


def _is_replaced_for_processes(program: Program, graph: Graph, sent: Sent) -> bool:
    """A thread's queue or lock stands where a process's can, by a branch or by the choice of a factory.

    The author has plainly paired that with how the worker starts, even where the tests cannot be shown to be one.
    """
    last = sent.edges[-1]
    if not isinstance(last.value, Object) or last.value.type.partition(".")[0] not in ("queue", "threading"):
        return False
    site = last.value.call.site
    twins = (
        other.call.site
        for other, edges in graph.items()
        if isinstance(other, Object) and other.type.startswith("multiprocessing.")
        if any(edge.holder == last.holder and edge.label == last.label for edge in edges)
    )
    is_chosen = bool(sent.crossing.decided)
    if any(is_chosen and twin.guard and twin.scope is site.scope for twin in twins):
        return True
    factories = program.flow.values(site.callee, last.value.call.frame) if site.op is Op.CALL else {}
    owners = (factory.owner for factory in factories if isinstance(factory, Member))
    names = (factory.name for factory in factories if isinstance(factory, External))
    return any(program.objects.has(owner, "context") for owner in owners) or any(
        name.startswith("multiprocessing.") for name in names
    )


def _is_patched(program: Program, sent: Sent) -> bool:
    """Whether a test replaces a function that the value would have to pass through."""
    hops = [hop for edge in sent.edges if edge.trail for hop in edge.trail.hops()]
    site = sent.crossing.site
    calls = [*(hop.node for hop in hops if hop.hop is Hop.PASSED), *(call.site for call in sent.crossing.frame.calls())]
    needed = {hop.node.scope.name for hop in hops} | {site.scope.name, *sent.crossing.title.split(".")}
    return any(name in needed for node in calls for name in _patched_before(program, node))


def _patched_before(program: Program, node: Node) -> Iterator[str]:
    scope, words = node.scope, program.names("patches")
    patches = [call for read in scope.nodes(Op.ATTR) if read.text == "setattr" for call in calls_of(read)]
    patches = [call for call in patches if call.order < node.order]
    patches += [guard.operand for guard in node.guards() if guard.op is Op.WITH]
    patches += [applied.callee for applied in scope.decorators]
    for call in patches:
        if call.op is Op.CALL and call.callee.imported_as in words:
            yield from (part.value.rpartition(".")[2] for part in call.arguments[:2] if isinstance(part.value, str))
