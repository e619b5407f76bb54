"""A class defined inside a function, or its instance, is pickled for another process.

## Why it fails
pickle sends an instance as the name of its class and its attributes. A class that is defined inside a
function has no name that can be imported: `Can't pickle local object 'build.<locals>.Rows'`.

## Not reported
The same cases as MP101, and classes that define `__reduce__`.

## Fix
Moves the class to module level. Values that its methods capture are passed to `__init__`. Unsafe when the class must
be renamed, has mutable class attributes, or needs a third-party import moved with it. Declined when its bases or its
body depend on the function's arguments.
In a library, also declined when it needs a third-party import that was made on demand.
Also unsafe when the program lists the attributes of its instances, or prints its qualified name.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.pickling import Fault
from mplint.crossings.program import Program


def check(program: Program) -> Iterator[Finding]:
    for found, sent in program.misnamed(Fault.LOCAL_CLASS):
        yield program.traces.sent(
            sent,
            found.at,
            f"local class `{found.name}`",
            "cannot be pickled",
            advice="move the class to module level, and pass what it captures to `__init__`",
            unpicklable_captures=[],
        )
