"""Processes that start while a module is imported."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.crossings.runs import is_test
from mplint.execution.climbing import Climb, Rung, open_calls_into
from mplint.execution.worlds import REIMPORTING, Setting, under
from mplint.flow.values import Bound, Caller, Class, Function, Instance
from mplint.ir.facts import Module, Node, Op, Scope

_MAX_FUNCTIONS = 10_000
_CHAINS_PER_CALL = 3


class ImportStart(NamedTuple):
    """A module-level call or loop that starts processes."""

    site: Node
    crossing: Crossing
    #: From there down to the place that starts them.
    chain: tuple[Node, ...]
    settings: list[Setting]


def starts_at_import(program: Program) -> list[ImportStart]:
    """Each unguarded module-level statement that starts processes which import the module again."""
    found: dict[Node, ImportStart] = {}
    for site in (site for sites in program.start_sites.values() for site in sites):
        for chain in _chains(program, site):
            if chain[0] not in found and (start := _confirm(program, chain)):
                found[chain[0]] = start
    return sorted(found.values(), key=lambda start: (start.site.module.path, start.site.order))


def _chains(program: Program, start: Node) -> Iterator[tuple[Node, ...]]:
    def passes(step: Rung) -> bool:
        if step.by is Caller.WORKER or (step.below and not _is_run(program, step.below.site, step.site)):
            return False
        return not (program.order.under_main_guard(step.site) or program.asks_for_own_process(step.site))

    climb = Climb(partial(open_calls_into, program.flow), passes, _CHAINS_PER_CALL, _MAX_FUNCTIONS, _MAX_FUNCTIONS)
    for step in climb.rungs(start, program.flow.frames.open(start.scope)):
        module = step.site.module
        if (
            step.site.scope.kind == "module"
            and program.is_imported_by_workers(module)
            and not _is_collected(program, module)
        ):
            yield step.way


def _is_collected(program: Program, module: Module) -> bool:
    """A test runner is the main script, so workers do not import the test."""
    return is_test(program, module) and not program.code.index.mentions(module.path, "__main__")


def _is_run(program: Program, inner: Node, call: Node) -> bool:
    """Calling a generator function runs nothing until the result is iterated."""
    if not inner.scope.nodes(Op.YIELD) or call.op is not Op.CALL:
        return True
    uses = program.flow.uses.of(call)
    consumers = [user for holder, user in uses if user.op is Op.WITH or program.discovery.iterated_by(user, holder)]
    return any(any(program.order.at_import(consumer)) for consumer in consumers)


def _confirm(program: Program, chain: tuple[Node, ...]) -> ImportStart | None:
    """Follow the chain downwards with its real arguments."""
    flow = program.flow
    frames = [flow.frames.open(chain[0].scope)]
    for site, inner in itertools.pairwise(chain):
        entered = [flow.frames.open(inner.scope)] if site.op is Op.CLASS else flow.calls.callees(site, frames[-1])
        if not (frame := next((frame for frame in entered if frame.scope is inner.scope), None)):
            return None
        frames.append(frame)
    for crossing in program.discovery.started_at(chain[-1], frames[-1]):
        settings = [
            setting
            for setting in under(crossing.settings, *REIMPORTING)
            if all(
                program.conditions.allows(site, frame, crossing.assumptions(setting.world)._replace(is_main=False))
                for site, frame in zip(chain, frames, strict=True)
            )
        ]
        if settings:
            return ImportStart(chain[0], crossing, chain, settings)
    return None


def names_imported_from(program: Program, module: Module) -> list[str]:
    """The module's globals that other files may use."""
    found = []
    for name, binding in module.top.names.items() if program.is_imported(module) else ():
        for user in program.flow.search.importers(
            binding if binding.op is Op.BIND else module.global_bindings(name)[0]
        ):
            is_starred = user.named("*", Op.IMPORT) and user.named(name, Op.NAME)
            if program.imports(user.path, module) and (
                user.named(name, Op.IMPORT) or user.named(name, Op.ATTR) or is_starred
            ):
                found.append(name)
                break
    return found


def names_for_workers(program: Program, module: Module) -> list[str]:
    """The module's functions and classes that workers are sent or call."""
    scopes: list[Scope] = []
    for crossing in program.crossings:
        if crossing.is_presumed and crossing.site.module is not module:
            continue
        scopes += program.worker_code(crossing).scopes
        for payload in crossing.payloads:
            for value in program.contents.graph(payload.values, crossing.serializer):
                held = (
                    value.cls if isinstance(value, Instance) else value.function if isinstance(value, Bound) else value
                )
                scopes += [held.scope] if isinstance(held, Function | Class) else []
    return sorted({scope.qualified_name.partition(".")[0] for scope in scopes if scope.module is module} - {"<lambda>"})
