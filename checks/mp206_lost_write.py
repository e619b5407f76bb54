"""A worker writes to its own copy, and the parent reads the original.

## Why it fails
A worker has a copy of every global, argument and dataset, under fork too. What it appends, stores or counts stays in
that copy and ends with the process. The parent then finds its list empty, its counter at 0 and its attribute `None`.

## Not reported
What the parent never reads afterwards, such as a worker's cache; what the parent fills too; containers and values
that start with real content; a `Manager`'s objects, shared memory and tensors; thread pools; objects with a
`__setattr__`.

## Fix
None: whether to return the result, queue it or share it is the author's choice.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.lost_writes import LostWrites

SEVERITY = "silent"


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for crossing in program.crossings:
        if crossing.is_presumed or not crossing.boundary.runs:
            continue
        for write, frame, target, read in LostWrites(program, crossing):
            if settings := program.where_run(crossing, write, frame):
                way = traces.of_calls(program.worker_code(crossing).way_to(frame))
                yield traces.finding(
                    write,
                    f"a worker of {traces.name(crossing)} changes its own copy of {traces.quote(target)}, "
                    f"so the parent does not see this at {traces.place(read)}",
                    advice="return the result from the worker, or keep it in a `Manager`'s list or dict",
                    crossing=crossing,
                    fails=settings,
                    notes=[traces.of_start(crossing), *way, (read, f"the parent reads {traces.quote(read)}")],
                )
