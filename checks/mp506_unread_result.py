"""Nobody reads the result of a process pool's task, so its errors vanish.

## Why it fails
An exception in a task, or a failure to pickle the task, is stored in its result and raised only when somebody
reads that. If nobody does, the program goes on as if all the work had been done.

## Not reported
Results that are read, returned, stored or passed on; calls with a callback; tasks whose whole body is in a
`try` that catches everything; thread pools; `Pool.map`, which raises by itself.

## Fix
None: where to wait for the result is the author's choice.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.results import handles_own_errors, is_read

SEVERITY = "silent"


def check(program: Program) -> Iterator[Finding]:
    for crossing in program.crossings:
        if crossing.boundary.results not in ("future", "iterator") or is_read(program, crossing):
            continue
        has_callback = crossing.is_given("callback") or crossing.is_given("error_callback")
        if not has_callback and not handles_own_errors(crossing) and crossing.settings:
            yield program.traces.finding(
                crossing.site,
                f"nobody reads the result of this `{crossing.title}`, so an error in the task vanishes",
                advice="keep the result and read it: `.result()`, `.get()` or a loop over it",
                crossing=crossing,
                fails=crossing.settings,
            )
