"""A process is joined before the queue that it fills is drained.

## Why it fails
A queue's items wait in a pipe, which holds 64 KiB on Linux and macOS and 8 KiB on Windows. A process does not exit
until all that it has put is in the pipe. If the parent joins it first and reads afterwards, each waits for the other.
The program works on small inputs and hangs on large ones. The same goes for a `Pipe`, and for
`torch.multiprocessing.spawn`, which joins by itself.

## Not reported
Items that are few and small, or whose size cannot be traced; `join` with a timeout; a `Manager`'s queue; queues that
another thread or process reads; projects that call `cancel_join_thread`.

## Fix
None: how many items to wait for is the author's knowledge.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.queues import early_joins


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for join, process, put, frame, get in early_joins(program):
        if settings := program.where_run(process, put, frame):
            yield traces.finding(
                join,
                f"this waits for {traces.name(process)} before its queue is read, and hangs once what it puts "
                f"({traces.place(put)}) outgrows the pipe",
                advice="get every item first, then join",
                crossing=process,
                fails=settings,
                notes=[(put, f"the worker runs {traces.quote(put)}"), (get, "the parent reads only after the join")],
            )
