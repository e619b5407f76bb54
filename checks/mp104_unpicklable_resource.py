"""A lock, file, connection or other live resource is sent to another process.

## Why it fails
A lock, file, connection, generator, dict view, pool or HDF5 or LMDB handle belongs to one process, and
raises an error such as `TypeError: cannot pickle '_thread.lock' object`. A bound method takes all of `self` along.
dill and cloudpickle accept some of these, but also take whatever a function captures.

## Not reported
Attributes that `__getstate__` drops; handles that each worker opens on first use; `multiprocessing` locks and
queues given to a `Process` or an initializer; `Manager` proxies; values of unknown origin.

## Fix
A dict view becomes a list, if all its uses suit one. A thread lock on `self` stays out of the pickled state and is made
anew in each process. A handle that is opened on first use is left out of the pickled state; one that `__init__` opens
becomes a property that opens it in each process (unsafe). A pool on `self` is left out (unsafe).
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.execution.worlds import OLD_LINUX

_ADVICE = {
    "dict view": "make it a list: `list(d.keys())`",
    "handle": "open it in each worker on first use, and leave it out of `__getstate__`",
    "process": "send the worker only what it needs, or drop the process in `__getstate__`",
}


def check(program: Program) -> Iterator[Finding]:
    pickling = program.pickling
    for resource, sent in program.sent(pickling.resource):
        if not pickling.is_refused(resource, sent):
            continue
        if resource.title == "generator" and len(sent.edges) == 1 and sent.payload.name == "dataset":
            continue  # no loader takes one, with workers or without, so the code cannot mean this
        problem = "cannot be pickled"
        if resource.kind == "itertools":
            problem = "cannot be pickled by Python 3.14+"
            if not (sent := sent.within(lambda setting: setting.world != OLD_LINUX)).settings:
                continue
        yield program.traces.sent(
            sent,
            pickling.origin(sent),
            f"this {resource.title}",
            problem,
            advice=_ADVICE.get(
                resource.kind, "create it in the worker, or drop it in `__getstate__` and rebuild it there"
            ),
            kind=resource.kind if resource.kind in ("dict view", "handle") else "other",
            on_dataset=bool(sent.crossing.boundary.datasets),
        )
