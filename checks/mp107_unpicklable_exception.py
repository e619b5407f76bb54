"""A worker can raise an exception that the parent cannot rebuild.

## Why it fails
An exception is pickled as its class and its `args`, and rebuilt by calling the class with them. If `__init__`
needs more arguments than it hands to `super().__init__`, that call fails in the parent. A `Pool` hangs, an executor
raises `BrokenProcessPool`, and the real error is lost. A package's public exception is reported without a pool if
another in its module defines `__reduce__`, which shows that they are meant to cross.

## Not reported
Exceptions that the worker catches, that define `__reduce__`, or that come from a DataLoader, which sends only text.

## Fix
None: passing every argument on changes the exception's text.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.offered_faults import offered_exceptions
from mplint.domains.results import escaping_exceptions, rebuild_problem


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for crossing in program.crossings:
        for raised in escaping_exceptions(program, crossing) if crossing.boundary.results else ():
            problem = rebuild_problem(program, raised)
            if problem and (settings := program.where_run(crossing, raised.site, raised.frame)):
                init, reason = problem
                way = program.worker_code(crossing).way_to(raised.frame)
                yield traces.finding(
                    (init.owner or init).definition,
                    f"a worker of {traces.name(crossing)} can raise `{raised.cls.scope.name}`, "
                    f"which the parent cannot rebuild: {reason}",
                    advice="pass every argument on to `super().__init__`, or define `__reduce__`",
                    crossing=crossing,
                    fails=settings,
                    notes=[traces.of_start(crossing), *traces.of_calls(way), (raised.site, "raised in the worker")],
                )
    for raised, relative in offered_exceptions(program):
        if problem := rebuild_problem(program, raised):
            init, reason = problem
            yield traces.finding(
                (init.owner or init).definition,
                f"if a worker of any pool raises `{raised.cls.scope.name}`, the parent cannot rebuild it: {reason}",
                advice="pass every argument on to `super().__init__`, or define `__reduce__`",
                fails="on every platform",
                notes=[(relative.scope.definition, "this one is made to be pickled"), (raised.site, "made here")],
            )
