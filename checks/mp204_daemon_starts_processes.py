"""A daemonic worker starts processes of its own.

## Why it fails
The workers of a `Pool` and of a DataLoader are daemons, and a daemon may not start processes:
`AssertionError: daemonic processes are not allowed to have children`. A sweep that runs training in a pool meets this.

## Not reported
Workers of a `ProcessPoolExecutor`, which are not daemons; threads; inner loaders with no workers; code that first
asks whether it is a daemon; `multiprocess` inside `multiprocessing` and the reverse.

## Fix
None: which level should run in parallel is the author's choice.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program, mentions
from mplint.ir.facts import Node, Op


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for outer in program.crossings:
        if outer.is_presumed or not outer.is_daemon:
            continue
        code = program.worker_code(outer)
        for site, frame in program.starts_in(code):
            way = [*code.way_to(frame), (site, frame)]
            if any(program.asks_for_own_process(node) for node, _ in way):
                continue
            for inner in program.discovery.started_at(site, frame):
                if (inner.boundary.method == "multiprocess") != (outer.boundary.method == "multiprocess"):
                    continue
                if inner.site is outer.site and inner.boundary.datasets:
                    continue  # a wrapper that is taken to hold itself
                if inner.boundary.adapts_to_daemon or _adapts_to_process(program, inner.site):
                    continue
                worlds = {setting.world for setting in inner.settings}
                if settings := [s for s in program.where_run(outer, site, frame) if s.world in worlds]:
                    yield traces.finding(
                        inner.site,
                        f"this `{inner.title}` starts processes inside a daemonic worker of {traces.name(outer)}, "
                        "which may not have children",
                        advice="use no workers here, or a `ProcessPoolExecutor` outside",
                        crossing=outer,
                        fails=settings,
                        notes=[traces.of_start(outer), *traces.of_calls(way)],
                    )


def _adapts_to_process(program: Program, call: Node) -> bool:
    """Whether an argument, such as the worker count, depends on which process is running."""
    bindings = [binding for part in call.arguments if part.op is Op.NAME for binding in part.parts]
    return mentions(call, {"current_process", "parent_process"}) or any(map(program.asks_for_own_process, bindings))
