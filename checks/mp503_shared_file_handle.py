"""Forked workers share one file offset or database handle.

## Why it fails
Forked workers inherit the parent's open files, and all share one offset for each. Their seeks and reads interleave,
so each gets bytes that were meant for another, often with no error. A database connection is corrupted in the same way.

## Not reported
Handles that each worker opens for itself; a single worker; files that are only written or appended to; `os.pread`;
LMDB and HDF5 files, which read by position and are MP104 only.

## Fix
As MP104: a handle that `__init__` opens for reading is opened once in each process (unsafe).
Declined for handles that write, and for those that are not attributes of a class.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.shared import is_sent_with_each_task, may_hold, notes_for, shared_uses
from mplint.execution.worlds import FORK
from mplint.flow.values import Object
from mplint.ir.facts import Node, Op

SEVERITY = "silent"
_USES = {
    "file": ("read", "readline", "readlines", "readinto", "seek", "open", "extractfile", "extract", "__iter__"),
    "archive": ("__getitem__",),
    "connection": ("execute", "executemany", "cursor", "fetchone", "fetchall", "commit"),
}


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for crossing, tag in ((crossing, tag) for crossing in program.crossings for tag in _USES):
        if not may_hold(program, crossing, tag):
            continue
        for use in shared_uses(program, crossing, program.worker_code(crossing), tag, _USES[tag]):
            handle = program.pickling.first_handle(use.value)
            if (
                use.is_replaced
                or _seeks_the_end(use.site)
                or is_sent_with_each_task(program, crossing, use.value)
                or not isinstance(handle, Object)
            ):
                continue
            forks = program.where_run(crossing, use.site, use.frame, FORK)
            if settings := [setting for setting in forks if crossing.has_several_workers(setting.world)]:
                shared = (
                    "this connection"
                    if tag == "connection"
                    else "one offset in this file, and read each other's bytes,"
                )
                yield traces.finding(
                    handle.call.site,
                    f"the forked workers of {traces.name(crossing)} share {shared} {{fails}}",
                    advice="open it in each worker, on first use or in an initializer",
                    crossing=crossing,
                    fails=settings,
                    notes=notes_for(program, crossing, use, f"each worker runs {traces.quote(use.site)}"),
                    kind="handle",
                    on_dataset=bool(crossing.boundary.datasets),
                )


def _seeks_the_end(use: Node) -> bool:
    """As a writer does to learn a file's size. The end is the same place for everybody."""
    whence = use.arguments[1:] if use.op is Op.CALL and use.callee.text == "seek" else []
    return any(part.value == 2 or part.text == "SEEK_END" for part in whence)
