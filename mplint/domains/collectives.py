"""Calls that wait for every rank, and the branches that keep some ranks from them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mplint.crossings.program import Program, mentions
from mplint.domains.members import member_calls
from mplint.domains.ranks import Gate, Ranks
from mplint.domains.sequence import branches, calls_eval, is_without_grad
from mplint.execution.climbing import Climb, Rung, open_calls_into
from mplint.execution.conditions import Assumptions
from mplint.execution.running import Running
from mplint.flow.callers import depends_on_parameter
from mplint.flow.uses import calls_of
from mplint.flow.values import Call, Caller, Frame
from mplint.ir.facts import Node, Op
from mplint.map.summary import Mark

#: Calls between the branch and the collective.
_MAX_CALLS = 4
_WAYS_PER_CALL = 3
#: By package, the last names of the modules that hold its collectives.
_MODULES = {
    "torch": ("distributed", "distributed_c10d", "comm"),
    "accelerate": ("accelerate",),
    "horovod": ("horovod",),
}
_SIGNS_OF_IMPORT = ("torch.{}", ".{} import", "import {}", "from {}", ", {} as ", "    {} as ")
_SAME_AS = {"wait_for_everyone": "barrier", "monitored_barrier": "barrier"}


class Lopsided(NamedTuple):
    """A collective that only one side of a test of the rank gets to."""

    #: From the call under the test down to the collective.
    way: tuple[Node, ...]
    gate: Gate
    #: 0 if only rank 0 gets there, 1 if only the others do.
    side: int

    @property
    def kind(self) -> str:
        name = self.way[-1].callee.text
        return _SAME_AS.get(name, name)


def unmatched_collectives(program: Program) -> Iterator[Lopsided]:
    ranks = Ranks(program)
    collectives = _collectives(program)
    with program.flow.solver.glancing():
        found = [each for call in collectives for each in _lopsided(program, ranks, call)]
    unmatched = [one for one in found if not any(_answers(other, one, is_near=True) for other in found)]
    ways = {one.way for one in unmatched}
    for one in unmatched:
        if any(one.way[start:] in ways for start in range(1, len(one.way))):
            continue  # the test further in is the fault
        # The two halves may also be in two functions, such as `__enter__` and `__exit__`.
        if not any(_answers(other, one, is_near=False) for other in unmatched) and not _may_answer(program, ranks, one):
            yield one


def _answers(other: Lopsided, one: Lopsided, *, is_near: bool) -> bool:
    is_in_reach = other.way[0].scope is one.way[0].scope or not is_near
    return other.side != one.side and other.kind == one.kind and is_in_reach


def _collectives(program: Program) -> list[Node]:
    names, index = program.names, program.code.index
    found = [call for name in sorted(names("collectives")) for call in _calls_of(program, name)]
    found += member_calls(program, names("collective-methods"))
    for call in member_calls(program, names("syncing-methods"), "sync_dist") if index.files("sync_dist") else ():
        flag = call.keyword("sync_dist")
        found += [call] if flag and flag.value is True and not call.keyword("rank_zero_only") else []
    return sorted(set(found), key=lambda call: call.place)


def _calls_of(program: Program, name: str) -> Iterator[Node]:
    """Words such as `gather` and `reduce` are everywhere, so only files that take them from their module are read."""
    index, (package, *_, word) = program.code.index, name.split(".")
    if program.code.modules.is_own_package(package):
        return
    paths = [path for path in index.files(word) if any(index.mentions(path, each) for each in _MODULES[package])]
    signs = [sign.format(each) for each in _MODULES[package] for sign in _SIGNS_OF_IMPORT]
    paths = index.containing(program.code.map.likely(paths, word, Mark.CALL), *signs)
    paths = program.code.map.select(paths, lambda path: _imports_any(program, path, package))
    for module in program.code.having(paths, word, Mark.CALL, Mark.METHOD_CALL):
        reads = [*module.named(word, Op.ATTR), *module.named(word, Op.NAME)]
        yield from (call for read in reads for call in calls_of(read) if program.is_call_of(call, None, name))


def _imports_any(program: Program, path: Path, package: str) -> bool:
    places = program.code.map
    return any(places.pieces(path, each, Mark.MODULE, Mark.IMPORT, Mark.ATTRIBUTE) for each in _MODULES[package])


def _lopsided(program: Program, ranks: Ranks, collective: Node) -> Iterator[Lopsided]:
    def passes(step: Rung) -> bool:
        way = step.way
        return step.by is Caller.CODE and way[0] not in way[1:] and any(ranks.reaching(step.site, step.frame))

    def callers(step: Rung) -> list[Call]:
        return open_calls_into(program.flow, step) if step.site.scope.is_function else []

    climb = Climb(callers, passes, _WAYS_PER_CALL, most_height=_MAX_CALLS)
    for step in climb.rungs(collective, program.flow.frames.open(collective.scope)):
        reaches = ranks.reaching(step.site, step.frame)
        if reaches.first != reaches.other and _runs(program, ranks, step.way, side := int(reaches.other)):
            yield Lopsided(step.way, ranks.gates(step.site, step.frame)[0], side)


def _runs(program: Program, ranks: Ranks, way: tuple[Node, ...], side: int) -> bool:
    """Follow the way downwards with its real arguments, on that side's ranks."""
    flow, given = program.flow, Assumptions(program.worlds[-1])
    if _is_for_training_only(program, way):
        return False
    frames = [flow.frames.open(way[0].scope)]
    for site, inner in zip(way, (*way[1:], None), strict=True):
        frames = [f for f in frames if ranks.reaching(site, f)[side] and program.conditions.allows(site, f, given)]
        if site is not way[0]:
            frames = [frame for frame in frames if not _needs_flag_off(program, site, frame, given)]
        if inner is not None:
            frames = [
                entered for f in frames for entered in flow.calls.callees(site, f) if entered.scope is inner.scope
            ]
    return any(_is_for_all(program, way[-1], frame) for frame in frames)


def _needs_flag_off(program: Program, site: Node, frame: Frame, given: Assumptions) -> bool:
    """Whether a helper gets here only if something that it was passed is false, and that cannot be decided."""
    tests = [guard.test for guard in branches(site) if guard.op is Op.WHEN and guard.test.op is Op.NOT]
    return any(depends_on_parameter(test) and program.conditions.holds(test, frame, given) is None for test in tests)


def _is_for_training_only(program: Program, way: tuple[Node, ...]) -> bool:
    """Whether the way tests a module's `training` flag, and code on it switches to evaluation."""
    is_tested = any(mentions(guard.test, {"training"}, 3) for site in way for guard in branches(site))
    return is_tested and any(is_without_grad(program, site) or calls_eval(site.scope) for site in way)


def _is_for_all(program: Program, collective: Node, frame: Frame) -> bool:
    """Whether it is on the default group."""
    places = dict(entry.split() for entry in program.names("group-at"))
    is_torchs = collective.callee.text in places and program.is_call_of(
        collective, frame, *program.names("collectives")
    )
    position = int(places[collective.callee.text]) if is_torchs else len(collective.parts)
    group = collective.keyword("group") or next(iter(collective.positional()[position:]), None)
    if group is None:
        return "**" not in collective.keywords
    return group.text == "WORLD" or program.flow.constants(group, frame) == [None]


def _may_answer(program: Program, ranks: Ranks, one: Lopsided) -> bool:
    """Whether the other ranks run code of their own here that may hold the matching call."""
    flow, scope = program.flow, one.way[0].scope
    if one.side and any(loop.operand.value is True for site in one.way for loop in site.loops()):
        return True  # the others serve rank 0's requests, which it may make from anywhere
    frame = flow.frames.open(scope)
    calls = [call for call in scope.nodes(Op.CALL) if branches(call)]
    theirs = [
        call for call in calls if (reaches := ranks.reaching(call, frame))[1 - one.side] and not reaches[one.side]
    ]
    site = one.way[0]
    if any(leave.guard is site.guard and leave.order > site.order for leave in scope.nodes(Op.RETURN)):
        # These ranks leave, so the rest of the function is the others' own, whatever else is tested.
        rest = (call for call in scope.nodes(Op.CALL) if call.order > site.order and call.guard is not site.guard)
        theirs += [call for call in rest if ranks.reaching(call, frame)[1 - one.side]]
    entered = {call: flow.calls.callees(call, frame) for call in theirs}
    if any(not frames and program.code.index.defines(call.callee.text) for call, frames in entered.items()):
        return True
    code = Running(flow, [inner for frames in entered.values() for inner in frames])
    names = {call.callee.text for call in (*theirs, *(call for call, _ in code.nodes(Op.CALL)))}
    return one.kind in {_SAME_AS.get(name, name) for name in names}
