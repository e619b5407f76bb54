"""`set_start_method` is called at import, or twice.

## Why it fails
The start method can be set once in a process; a second call raises `RuntimeError: context has already been
set`. At a script's import, the call runs again in each spawned worker and kills it. At a library's import, it breaks
every application that sets its own.

## Not reported
Calls with `force=True`, inside `try`, or after a test of `get_start_method`; `"fork"` in a script that nothing
imports, as forked workers do not import it again.

## Fix
In a script, moves the call under the `__main__` guard. A module that others import starts its processes from
`get_context(...)` instead (unsafe). A second call gets `force=True` (unsafe).
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program, mentions
from mplint.execution.conditions import Assumptions
from mplint.ir.facts import Node, Op


def check(program: Program) -> Iterator[Finding]:
    traces, order = program.traces, program.order
    calls = program.starting.method_settings
    reported: list[Node] = []
    for call in filter(_can_raise, calls):
        module = call.module
        is_script = not program.is_imported(module) and not program.is_library(module)
        chosen = [method for world in program.worlds for method in program.starting.chosen(call, world)]
        imports = [site for site in order.at_import(call) if program.is_imported_by_workers(site.module)]
        if imports and chosen and (not is_script or set(chosen) != {"fork"}):
            reported.append(call)
            victim = "each worker that imports the script" if is_script else "a program that has set its own"
            yield traces.finding(
                call,
                f"the start method is set at import, which raises `context has already been set` in {victim}",
                advice="move the call under the `__main__` guard, or use `get_context(...)`",
                fails="on every platform",
                notes=[(site, "this runs it at import") for site in imports[:1] if site is not call],
                kind="import",
                is_script=is_script,
            )
    for call in filter(_can_raise, calls):
        for first in calls if call not in reported else ():
            if first not in reported and order.is_before(first, call) and _both_run(program, first, call):
                yield traces.finding(
                    call,
                    f"the start method is already set at {traces.place(first)}, so this call raises",
                    advice="set it once, or use `get_context(...)`",
                    fails="on every platform",
                    notes=[(first, "the first call")],
                    kind="twice",
                    is_script=not program.is_imported(call.module),
                )


def _can_raise(call: Node) -> bool:
    force = call.keyword("force") or next(iter(call.positional()[1:]), None)
    is_guarded = any(
        guard.op in (Op.TRY, Op.HANDLER) or mentions(guard, {"get_start_method", "suppress"}) for guard in call.guards()
    )
    return not is_guarded and (force is None or (force.op is Op.CONST and not force.value))


def _both_run(program: Program, first: Node, second: Node) -> bool:
    frames, is_certain = program.flow.frames, program.conditions.is_certain
    return any(
        all(is_certain(call, frames.open(call.scope), Assumptions(world, True)) for call in (first, second))
        for world in program.worlds
    )
