"""What the parent has run by the time it makes a crossing."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from mplint.crossings.crossing import Crossing
from mplint.crossings.order import exclude_each_other, take_turns
from mplint.crossings.program import Program
from mplint.execution.running import Running
from mplint.flow.classes import self_class
from mplint.flow.values import Caller, Class, Frame
from mplint.ir.facts import Node, Op, Scope

_PARENT_CALL_DEPTH = 3


def calls_before(program: Program, crossing: Crossing) -> Iterator[tuple[Node, Frame]]:
    """Calls that the parent makes before the crossing: on the way to it, in what those call, and at import."""
    flow = program.flow
    earlier: dict[tuple[Node, Frame], None] = {}
    for ancestry in program.order.ancestries(crossing):
        for scope, sites in ancestry.sites.items():
            for site, frame in sites.items():
                for call in scope.nodes(Op.CALL):
                    is_earlier = call.order < site.order and not exclude_each_other(call, site)
                    is_instead = exclude_each_other(call, crossing.site) and not take_turns(call, crossing.site)
                    if (is_earlier or (call is not site and take_turns(call, site))) and not is_instead:
                        earlier[call, frame] = None
    modules = dict.fromkeys(scope.module for scope in (*program.worker_code(crossing).scopes, crossing.site.scope))
    at_import = [call for module in modules for call in module.top.nodes(Op.CALL)]
    seen = {scope for ancestry in program.order.ancestries(crossing) for scope in ancestry.sites}
    earlier.update(
        ((call, flow.frames.open(call.scope)), None)
        for call in at_import
        if call.scope not in seen and not program.order.under_main_guard(call)
    )
    yield from earlier
    entered = [
        f
        for call, frame in earlier
        for f in flow.calls.callees(call, frame)
        if f.call and f.call.by is not Caller.WORKER and not _is_on_a_sibling(program, f, call, seen)
    ]
    code = Running(flow, entered, _PARENT_CALL_DEPTH)
    for frame in code.frames:
        way = [*code.way_to(frame), (frame.scope.definition, frame)]
        # A call that may enter a function which starts the workers enters any other one in its stead.
        others = (call for call, (_, inner) in itertools.pairwise(way) if inner.scope not in seen)
        with flow.solver.glancing():
            is_in_its_stead = any(other.scope in seen for call in others for other in flow.calls.callees(*call))
        yield from () if is_in_its_stead else ((call, frame) for call in frame.scope.nodes(Op.CALL))


def _is_on_a_sibling(program: Program, entered: Frame, call: Node, on_the_way: set[Scope]) -> bool:
    """Whether a base class calls an override here, though another of its subclasses makes the crossing."""
    base, owner = self_class(call.callee.base) if call.callee.op is Op.ATTR else None, entered.scope.owner
    if base is None or owner is None:
        return False
    inherits = program.flow.classes.inherits
    heirs = [Class(scope.owner, None) for scope in on_the_way if scope.owner and scope.owner is not base]
    heirs = [cls for cls in heirs if inherits(cls, base)]
    return bool(heirs) and not any(inherits(cls, owner) or inherits(Class(owner, None), cls.scope) for cls in heirs)
