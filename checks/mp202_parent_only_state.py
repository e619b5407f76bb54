"""A worker relies on a global or on logging that only the parent sets up.

## Why it fails
Globals are not sent to a worker. A forked one inherits them, but a spawned one imports the modules afresh and
never runs the parent's `main()`. It gets a `NameError`, or quietly computes with the default value. Logging that the
parent configures is lost in the same way.

## Not reported
Globals that are set at import, also from `sys.argv`, or set again to the same literal; caches that the worker fills
on a miss; globals that an initializer or `worker_init_fn` sets; the script's globals under cloudpickle, which sends
them; globals that only go into an exception; logging in loader workers.

## Fix
Hands the parent's value to the workers through the pool's `initializer`, the loader's `worker_init_fn` or the
process's target. Unsafe when the value may be set later, or may not pickle. Declined when the workers have an
initializer already.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.parent_state import ParentState
from mplint.execution.worlds import FRESH, REIMPORTING

SEVERITY = "silent"


def check(program: Program) -> Iterator[Finding]:
    traces, state = program.traces, ParentState(program)
    for crossing in program.crossings:
        if crossing.is_presumed:
            continue
        logs = [] if crossing.boundary.datasets else list(state.lost_logging(crossing))
        for stale in (*state.stale_globals(crossing), *logs):
            read, frame, write = stale
            is_sent_along = crossing.serializer == "cloudpickle" and not program.is_imported(read.module)
            settings = program.where_run(crossing, read, frame, *REIMPORTING, FRESH)
            settings = [setting for setting in settings if state.is_written(crossing, write, setting.world)]
            if is_sent_along or not settings:
                continue
            workers = f"the workers of {traces.name(crossing)}"
            if stale in logs:
                message = f"only the parent configures logging, so what {workers} log is lost {{fails}}"
                advice = "configure logging in the pool's initializer too, or send records through a `QueueHandler`"
            else:
                message = f"only the parent sets {traces.quote(read)}, so {workers} miss this value {{fails}}"
                advice = "pass the value to the worker as an argument, or set it in an initializer"
            way = traces.of_calls(program.worker_code(crossing).way_to(frame))
            notes = [traces.of_start(crossing), *way, (read, f"the worker uses {traces.quote(read)}")]
            yield traces.finding(write, message, advice=advice, crossing=crossing, fails=settings, notes=notes)
