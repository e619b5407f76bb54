"""Small questions about branches, loops and the order of two places, which several topics share."""

from __future__ import annotations

from collections.abc import Iterator

from mplint.crossings.order import Ancestry, exclude_each_other
from mplint.crossings.program import Program, mentions
from mplint.flow.values import Caller, Frame
from mplint.ir.facts import Node, Op, Scope

_COUNTERS = {"range", "trange", "count"}


def branches(node: Node) -> list[Node]:
    """The `if` tests that the node depends on, innermost first. An assertion is none."""
    return [guard for guard in node.guards() if guard.op in (Op.WHEN, Op.UNLESS) and guard.text != "assert"]


def operands(node: Node) -> Iterator[Node]:
    """The expression and all that is written inside it."""
    yield node
    if node.op is not Op.NAME:
        for part in node.parts[:1] if node.op is Op.ATTR else node.parts:
            yield from operands(part)


def ancestry_of(program: Program, node: Node, frame: Frame | None = None) -> Ancestry:
    return program.order.ancestry(node, frame or program.flow.frames.open(node.scope))


def meetings(first: Ancestry, second: Ancestry) -> Iterator[tuple[Node, Node]]:
    """The pairs of different places, one on each way, that one run of a function or script can both get to."""
    for scope, sites in first.sites.items():
        for one in sites:
            others = second.sites.get(scope, ())
            yield from ((one, other) for other in others if one is not other and not exclude_each_other(one, other))


def loops_around(ancestry: Ancestry) -> dict[Node, tuple[Node, Frame]]:
    """Each loop on the way, nearest first, with the place inside it."""
    found: dict[Node, tuple[Node, Frame]] = {}
    for sites in ancestry.sites.values():
        for site, frame in sites.items():
            found |= {loop: (site, frame) for loop in site.loops() if loop not in found}
    return found


def item_of(loop: Node) -> Node | None:
    """What a `for` loop takes from its iterable. A `while` loop has nothing."""
    return next((user for user in loop.operand.users if user.op is Op.ELEMENT and user.value is None), None)


def counts_rounds(loop: Node) -> bool:
    """Whether the loop does the same work again, as opposed to going through a collection."""
    return item_of(loop) is None or mentions(loop.operand, _COUNTERS, 4)


def is_without_grad(program: Program, node: Node) -> bool:
    words = {name.rpartition(".")[2] for name in program.names("no-grad")}
    blocks = (guard.operand for guard in node.guards() if guard.op is Op.WITH)
    return not words.isdisjoint(node.scope.decorator_names) or any(mentions(block, words, 4) for block in blocks)


def calls_eval(scope: Scope) -> bool:
    return any(read.text == "eval" for read in scope.nodes(Op.ATTR))


def is_for_learning(backward: Node) -> bool:
    """Gradients that only serve a saliency map, a score or an attack lead to no step of an optimiser."""
    reads = backward.scope.nodes(Op.ATTR)
    words = {read.text for read in reads if read.text != "grad" or read.base.text not in ("weight", "bias")}
    return "step" in words or words.isdisjoint(("eval", "grad"))


def parameters_for(program: Program, argument: Node, call: Node, frame: Frame) -> Iterator[tuple[Node, Frame]]:
    """The parameter that takes this argument, in each function of the project that the call enters."""
    flow, index = program.flow, call.parts.index(argument, 1) - 1
    with flow.solver.glancing():
        entered = flow.calls.callees(call, frame)
    for inner in entered:
        for param in inner.scope.params if inner.call and inner.call.by is Caller.CODE else ():
            keyword = call.keywords[index]
            if param.text == keyword or (not keyword and flow.arguments.position(param, inner) == index):
                yield param, inner
