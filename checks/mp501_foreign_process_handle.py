"""A worker uses a process handle that its parent owns.

## Why it fails
Only the process that started a child may poll or join it: `AssertionError: can only test a child process`. A forked
worker inherits the handle, and also any hook on stdout that uses it, so a plain `print` in the worker is enough.
wandb 0.10 to 0.12 can install such a hook; in a notebook it always does.

## Not reported
Threads of the parent; processes that the worker starts itself; calls under a test of the process id; a
library's hook where the workers write nothing, or only on an error; outside notebooks, also where the workers are
your own.

## Fix
None: the code has to decide what a worker does instead.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.domains.shared import SharedUse, console_hooks, may_hold, notes_for, shared_uses, writes_to_console
from mplint.execution.running import Running
from mplint.execution.worlds import FORK, under
from mplint.ir.facts import Node

_ADVICE = "keep the handle in the parent, and let workers watch an `Event` or test `os.getpid()` first"


def check(program: Program) -> Iterator[Finding]:
    yield from _in_workers(program)
    yield from _in_hooks(program)
    yield from _in_libraries(program)


def _polls(program: Program, crossing: Crossing | None, code: Running) -> Iterator[SharedUse]:
    for use in shared_uses(program, crossing, code, "process", ("is_alive", "join")):
        way = [*code.way_to(use.frame), (use.site, use.frame)]
        if not use.is_replaced and not any(program.asks_for_own_process(node) for node, _ in way):
            yield use


def _in_workers(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for crossing in program.crossings:
        for use in (
            _polls(program, crossing, program.worker_code(crossing)) if may_hold(program, crossing, "process") else ()
        ):
            if settings := program.where_run(crossing, use.site, use.frame, FORK):
                yield traces.finding(
                    use.site,
                    f"a worker of {traces.name(crossing)} runs {traces.quote(use.site)} on a process that its parent "
                    f"started ({traces.place(use.value.call.site)}), which only the parent may do",
                    advice=_ADVICE,
                    crossing=crossing,
                    fails=settings,
                    notes=notes_for(program, crossing, use, "the worker polls it"),
                )


def _forks_after(program: Program, node: Node) -> Iterator[Crossing]:
    frame = program.flow.frames.open(node.scope)
    forks = (c for c in program.crossings if c.boundary.starts or c.boundary.of)
    return (
        c
        for c in forks
        if not c.is_presumed and program.order.surely_precedes(node, frame, c) and under(c.settings, FORK)
    )


def _in_hooks(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for hook, code in console_hooks(program) if program.code.index.files("is_alive") else ():
        for use in _polls(program, None, code):
            crossing = next(_forks_after(program, hook), None)
            if crossing or program.is_library(hook.module):
                yield traces.finding(
                    use.site,
                    f"a console hook ({traces.place(hook)}) runs {traces.quote(use.site)}; a forked worker that prints "
                    "inherits the hook, and only the parent may poll its process",
                    advice=_ADVICE,
                    crossing=crossing,
                    fails="under fork",
                    notes=[(hook, "the hook is installed"), *traces.of_calls(code.way_to(use.frame))],
                )


def _in_libraries(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for name, since, below in program.models.registry.console_hooks:
        package = name.partition(".")[0]
        has_hook = program.targets.pins_below(package, below) and not program.targets.pins_below(package, since)
        for call in program.references.calls([name]) if has_hook else ():
            # In a script the console is mostly taken over by its descriptor, which a plain `print` can write to.
            in_notebook = call.module.path.suffix == ".ipynb"
            forks = (c for c in _forks_after(program, call) if in_notebook or c.boundary.prints)
            if crossing := next((c for c in forks if writes_to_console(program, c)), None):
                yield traces.finding(
                    call,
                    f"{package} below {below} hooks the console with code that polls its own process, which the "
                    f"forked workers of {traces.name(crossing)} may not do",
                    advice=f"upgrade {package} to {below} or later, or start the workers first",
                    crossing=crossing,
                    fails=under(crossing.settings, FORK),
                    notes=[traces.of_start(crossing)],
                )
