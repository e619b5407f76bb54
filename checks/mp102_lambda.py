"""A lambda is pickled for another process.

## Why it fails
pickle sends a function as its name, and a lambda has none, even at module level: `Can't pickle <function
<lambda>>`. The usual places are a `collate_fn`, a transform inside `Compose`, and the factory of a `defaultdict`.

## Not reported
The same cases as MP101, a dataclass field's `default_factory`, and class attributes, which are not sent.

## Fix
Replaces the lambda with a builtin, `operator.itemgetter`, `functools.partial` or a module-level function.
Unsafe or declined in the same cases as MP101.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.pickling import Fault
from mplint.crossings.program import Program


def check(program: Program) -> Iterator[Finding]:
    for found, sent in program.misnamed(Fault.LAMBDA):
        yield program.traces.sent(
            sent,
            found.at,
            "this lambda",
            "cannot be pickled",
            advice="use a module-level function, with `functools.partial` for what the lambda captures",
            unpicklable_captures=program.unpicklable_captures(sent.value),
        )
