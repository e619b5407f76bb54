"""A pool returns tensors for an unbounded number of tasks.

## Why it fails
A tensor that a worker returns arrives in shared memory, and holds a file descriptor and a mapping for as long as
it is kept, however small it is. A large input runs out of them: `Too many open files`, or `unable to mmap ...
Cannot allocate memory`. The `file_system` strategy only moves the limit.

## Not reported
numpy arrays and lists; a few tasks, or one for each worker; results that are used one at a time and dropped;
joblib and `multiprocess`, which copy tensors.

## Fix
None: the code that reads the results has to change with them.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.program import Program
from mplint.domains.results import has_many_tasks, is_kept
from mplint.flow.values import Tensor


def check(program: Program) -> Iterator[Finding]:
    traces = program.traces
    for crossing in program.crossings:
        if not crossing.boundary.results or crossing.serializer != "pickle":
            continue
        sent = next(program.contents.find(crossing, lambda value: isinstance(value, Tensor), crossing.results), None)
        if sent and is_kept(program, crossing) and has_many_tasks(program, crossing):
            yield traces.finding(
                crossing.site,
                f"`{crossing.title}` returns a tensor for every task; each holds a descriptor and a shared-memory "
                "mapping in the parent, which runs out of them on a large input",
                advice="return numpy arrays or lists, and make the tensors in the parent",
                crossing=crossing,
                fails=sent.settings,
                notes=[note for edge in sent.edges[::-1] for note in traces.of_trail(edge.trail)],
            )
