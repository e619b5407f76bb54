"""What the parent changes, between two passes over a loader, in the objects that its workers read."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mplint.crossings.crossing import Crossing
from mplint.crossings.order import Ancestry
from mplint.crossings.program import Program, mentions
from mplint.domains.sequence import ancestry_of, branches, loops_around, meetings
from mplint.domains.writes import changes_through
from mplint.execution.conditions import Assumptions
from mplint.flow.attributes import CONSTRUCTORS
from mplint.flow.classes import self_class, stored_on
from mplint.flow.uses import calls_of
from mplint.flow.values import Container, Instance, Object
from mplint.ir.facts import Node, Op
from mplint.map.summary import STORES

#: The trainer's ways to the data, which the engine cannot follow.
_FROM_TRAINER = {"train_dataloader", "datamodule"}


class Change(NamedTuple):
    #: The statement between the passes, and the write that it is or leads to.
    site: Node
    write: Node
    name: str
    #: Where a worker reads it, unless a library does.
    read: Node | None


def keeps_workers(program: Program, loader: Crossing) -> bool:
    subject, conditions = loader.use.subject, program.conditions
    if subject is None or not loader.boundary.datasets or not program.code.index.files("persistent_workers"):
        return False
    flags = program.objects.argument(subject, "persistent_workers").items()
    return any(
        True in conditions.of_value(flag, given) and conditions.allows_trail(trail, given, [loader.site])
        for given in (loader.assumptions(setting.world) for setting in loader.settings)
        for flag, trail in flags
    )


def changes_between_passes(program: Program, loader: Crossing) -> Iterator[Change]:
    index = program.code.index
    if index.files("reload_dataloaders_every_n_epochs") or program.code.map.where("_iterator", *STORES):
        return  # the project starts its workers afresh
    scopes = program.worker_code(loader).scopes
    for (owner, name), read in _read_by_workers(program, loader).items():
        for write in _writes(program, owner, name):
            if write.scope.name in CONSTRUCTORS or write.scope in scopes:
                continue
            if site := _between_passes(program, loader, owner, write) or _in_epoch_hook(program, write):
                yield Change(site, write, name, read)


def _read_by_workers(program: Program, loader: Crossing) -> dict[tuple[Instance | Object, str], Node | None]:
    found: dict[tuple[Instance | Object, str], Node | None] = {}
    for read, frame in program.worker_code(loader).nodes(Op.ATTR):
        owner = frame.receiver
        if self_class(read.base) and isinstance(owner, Instance) and owner.call and len(read.parts) == 1:
            found.setdefault((owner, read.text), read)
    for dataset in loader.datasets:
        if isinstance(dataset, Instance | Object):
            found |= {(dataset, name): None for name in program.objects.model(dataset).calls if name.isidentifier()}
    return found


def _writes(program: Program, owner: Instance | Object, name: str) -> Iterator[Node]:
    flow = program.flow
    yield from (store for store, _ in flow.attributes.outside_stores(owner, name))
    for module in program.code.each(_hook_files(program, name)):
        yield from (store for store in module.named(name, Op.STORE) if mentions(stored_on(store), _FROM_TRAINER))
    if isinstance(owner, Instance):
        yield from (store for store, _ in flow.attributes.inside_stores(owner, name))
        for cls in flow.classes.ancestors(owner.cls):
            reads = (read for read in cls.scope.module.named(name, Op.ATTR) if self_class(read.base) is cls.scope)
            changes = [change for read in reads for change in changes_through(read)]
            # A tensor or array may lie in shared memory.
            if changes and any(isinstance(value, Container) for value in flow.attributes.of(owner, name)):
                yield from changes


def _hook_files(program: Program, word: str) -> list[Path]:
    index = program.code.index
    paths = {path for hook in program.names("epoch-hooks") for path in index.files(hook)}
    return sorted(path for path in paths if index.mentions(path, word))


def _between_passes(program: Program, loader: Crossing, owner: Instance | Object, write: Node) -> Node | None:
    made = ancestry_of(program, loader.site, loader.frame)
    writing = ancestry_of(program, write, program.flow.classes.frame_on(write.scope, owner))
    passes = program.order.ancestries(loader) if loader.start_sites else []
    pairs = [pair for each in passes for pair in meetings(writing, each)]
    for site, start in pairs:
        if owner.call and write.scope is owner.call.site.scope is not site.scope:
            continue  # a factory finishes the new object that it has just made
        shared = [loop for loop in site.loops() if loop in start.loops() and loop not in loops_around(made)]
        is_repeated = shared and not _is_same_each_time(write, site, shared[0])
        is_between = site.order < start.order and any(s is site and other.order < site.order for s, other in pairs)
        if (is_repeated or is_between) and _is_possible(program, writing, site) and not _is_remade(program, site):
            return site
    return None


def _is_remade(program: Program, site: Node) -> bool:
    """Whether a loader is made after the change, in the same branch or round."""
    loaders = (each for each in program.real_crossings if each.boundary.datasets)
    makings = (ancestry_of(program, each.site, each.frame).sites.get(site.scope, ()) for each in loaders)
    return any(
        other.order > site.order and set(site.guards()) <= set(other.guards()) for sites in makings for other in sites
    )


def _is_possible(program: Program, writing: Ancestry, site: Node) -> bool:
    return program.conditions.allows(site, writing.sites[site.scope][site], Assumptions(program.worlds[0]))


def _is_same_each_time(write: Node, site: Node, loop: Node) -> bool:
    """`dataset.training = True` before each pass: the first copy is already right."""
    values = [write.assigned] if site is write else site.arguments
    is_fixed = write.op is Op.STORE and all(value.op is Op.CONST for value in values)
    is_fixed = is_fixed and (write.assigned.op is Op.CONST or any(p.op is Op.PARAM for p in write.assigned.parts))
    return is_fixed and not any(guard.order > loop.order for guard in branches(site))


def _in_epoch_hook(program: Program, write: Node) -> Node | None:
    """Lightning calls these hooks between its passes."""
    hooks, method = program.names("epoch-hooks"), write.scope
    if method.name in hooks:
        return write
    for module in program.code.each(_hook_files(program, method.name) if method.owner else []):
        for read in module.named(method.name, Op.ATTR):
            for call in calls_of(read) if read.scope.name in hooks else ():
                entered = program.flow.calls.callees(call, program.flow.frames.open(call.scope))
                if any(frame.scope is method for frame in entered) or (not entered and mentions(read, _FROM_TRAINER)):
                    return call
    return None
