"""The numbers, as written in the code, that give a data loader its workers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.execution.conditions import Assumptions
from mplint.execution.worlds import MACOS, OLD_LINUX, WINDOWS
from mplint.flow.values import Constant, Term, Trail, Value
from mplint.ir.facts import Node, Op


class WrittenCount(NamedTuple):
    site: Node
    trail: Trail | None
    #: A branch that only Windows takes chooses it.
    is_for_windows: bool


def counts_on_windows(program: Program, crossing: Crossing) -> Iterator[WrittenCount]:
    """Each count above zero that the loader can get on Windows."""
    conditions = program.conditions

    def is_possible(trail: Trail | None, given: Assumptions) -> bool:
        return conditions.allows_trail(trail, given, [crossing.site]) and conditions.is_reachable(
            crossing.site, crossing.frame, given
        )

    for value, trail in crossing.count_values.items():
        site = _number(program, value, 0)
        if site is not None and is_possible(trail, Assumptions(WINDOWS)) and crossing.counts(WINDOWS):
            elsewhere = any(is_possible(trail, Assumptions(world)) for world in (OLD_LINUX, MACOS))
            yield WrittenCount(site, trail, not elsewhere)


def _number(program: Program, value: Value, depth: int) -> Node | None:
    """The literal, or the count of cores, that shows the value to be above zero."""
    if isinstance(value, Constant):
        return value.site if type(value.value) is int and value.value > 0 else None
    if not isinstance(value, Term) or depth > 3 or value.site.op not in (Op.CALL, Op.BINARY):
        return None
    if value.site.op is Op.CALL and program.is_call_of(value.site, value.frame, *program.names("counts-cores")):
        return value.site
    operands = value.site.arguments if value.site.op is Op.CALL else value.site.parts
    shown = [
        any(_number(program, inner, depth + 1) for inner in program.flow.values(part, value.frame)) for part in operands
    ]
    return value.site if shown and all(shown) else None


def reads_worker_info(program: Program, crossing: Crossing) -> bool:
    """Whether having no workers changes what the program does."""
    return crossing.is_given("worker_init_fn") or any(
        program.references.files(name) for name in program.names("worker-info")
    )


def is_read_elsewhere(program: Program, count: WrittenCount, loaders: list[Crossing]) -> bool:
    """Whether the number goes anywhere but to these loaders."""
    sites = {loader.site for loader in loaders}
    hops = [hop.node for hop in count.trail.hops()] if count.trail else []
    names = {node.text for node in hops if node.op is Op.ATTR}
    reads = [holder for holder, _ in program.flow.uses.of(count.site)]
    reads += [read for node in hops for name in names for read in node.module.named(name, Op.ATTR)]
    reads += [read for node in hops if node.op is Op.BIND for read in node.users]
    for read in reads:
        for user in read.users:
            if user.op in (Op.BINARY, Op.ITEM) or (user.op is Op.CALL and user not in sites and read not in hops):
                return True
    return False
