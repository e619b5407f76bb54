"""What a framework such as Lightning does with the objects that it is given: calls their hooks, attaches itself."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from mplint.execution.climbing import calls_into
from mplint.flow.values import Caller, Class, Constant, Hop, Instance, Value, Values, through
from mplint.ir.facts import Node, Scope

if TYPE_CHECKING:
    from mplint.crossings.crossing import Crossing
    from mplint.crossings.program import Program


def attached(program: Program, holder: Value) -> Iterator[tuple[str, Values]]:
    """What the object holds through the trainer that it is given to."""
    if not program.objects.has(holder, "keeps what is attached"):
        return
    is_same = program.flow.attributes.is_same_object
    for driver in program.real_crossings:
        boundary = driver.boundary
        given = (value for path in boundary.attaches_to for value in driver.at(path) if isinstance(value, Instance))
        if any(is_same(holder, value) for value in given):
            for name, path in boundary.attaches.items():
                yield f".{name}", through(driver.at(path), Hop.BOUND, driver.site, driver.frame)


def hook_runs_first(program: Program, before: Iterable[Scope], after: Iterable[Scope], crossing: Crossing) -> bool:
    """Whether a hook among `before` runs before the workers of a loader that a hook among `after` gives."""
    names = program.names
    for giver in _hooks(program, after, names("loader-hooks")):
        drivers = _drivers(program, giver)
        for hook in _hooks(program, before, names("setup-hooks") | names("loader-hooks") | names("epoch-hooks")):
            shared = drivers & _drivers(program, hook)
            if hook.name not in names("epoch-hooks"):
                if shared or (not drivers and _may_share_an_object(program, hook, giver)):
                    return True
            elif not crossing.is_set("persistent_workers") and any(_starts_again(program, s, giver) for s in shared):
                return True
    return False


def _hooks(program: Program, scopes: Iterable[Scope], names: frozenset[str]) -> Iterator[Scope]:
    for scope in scopes:
        if scope.name in names and scope.owner and program.objects.has(_any_instance(scope.owner), "has hooks"):
            yield scope


def _any_instance(cls: Scope) -> Instance:
    return Instance(Class(cls, None), None)


def _drivers(program: Program, hook: Scope) -> set[Node]:
    """The calls, such as `trainer.fit(...)`, that run the hook on any instance."""
    assert hook.owner
    flow = program.flow
    frames = (flow.classes.frame_on(hook, instance) for instance in flow.callers.family_instances(hook.owner))
    return {call.site for frame in frames for call in calls_into(program.flow, frame) if call.by is not Caller.CODE}


def _may_share_an_object(program: Program, first: Scope, second: Scope) -> bool:
    assert first.owner and second.owner
    inherits = program.flow.classes.inherits
    return inherits(Class(first.owner, None), second.owner) or inherits(Class(second.owner, None), first.owner)


def _starts_again(program: Program, site: Node, giver: Scope) -> bool:
    """Validation follows the first training steps, but the training loader only starts again in a second epoch."""
    drivers = program.discovery.at(site, program.flow.frames.open(site.scope))
    limits = [limit for driver in drivers[:1] for limit in driver.at("max_epochs")]
    return giver.name != "train_dataloader" or not all(isinstance(n, Constant) and n.value == 1 for n in limits)
