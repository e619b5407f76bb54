"""A nested function is pickled for another process.

## Why it fails
pickle sends a function as its name, and a function that is defined inside another has none that can be
imported: `Can't pickle local object 'make.<locals>.collate'`. It fails wherever it sits in what is sent.
Pool tasks are pickled under every start method. A DataLoader's dataset, `collate_fn` and `worker_init_fn`,
and a `Process`, are pickled under spawn (Windows, macOS) and forkserver (Linux from Python 3.14).

## Not reported
Thread pools; dill and cloudpickle; an explicit fork context; loaders with no workers; samplers and callbacks,
which stay in the parent; attributes that `__getstate__` drops.

## Fix
Moves the function to module level and binds what it captures with `functools.partial`. A variable that changes
afterwards is shared through a namespace. Unsafe when that variable is a loop's, or when the function has a decorator
whose effect is unknown. Declined when a captured value cannot be pickled, the code calls `locals()`, or the function
may be used as a method. Also unsafe when the program inspects or deep-copies the function, or its uses cannot all be
followed.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.pickling import Fault
from mplint.crossings.program import Program


def check(program: Program) -> Iterator[Finding]:
    for found, sent in program.misnamed(Fault.NESTED):
        yield program.traces.sent(
            sent,
            found.at,
            f"nested function `{found.name}`",
            "cannot be pickled",
            advice="move it to module level, and bind what it captures with `functools.partial`",
            unpicklable_captures=program.unpicklable_captures(sent.value),
        )
