"""A worker is sent a function or class that it cannot import.

## Why it fails
A spawned worker imports the script again, as `__mp_main__`, and looks the name up there. What stands under
the `__main__` guard is not defined then, and a notebook or a package's `__main__.py` is not imported at all:
`Can't get attribute 'work' on <module '__mp_main__'>`. A `Pool` hangs.

## Not reported
Workers that fork. A notebook is taken to run on Linux with fork, where its classes work, unless `platforms` is
set, its saved output shows Windows or macOS, the project needs Python 3.14, or it asks for spawn.

## Fix
Moves the definition above the guard, with the imports, constants and definitions that it needs; other values are
bound with `functools.partial`. In a notebook whose targets exclude Windows, pins the fork context (unsafe).
Declined in `__main__.py` and other notebooks, where the definition needs a module of its own.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.pickling import Fault
from mplint.crossings.program import Program

_PLACES = {
    Fault.UNDER_GUARD: ("under the `__main__` guard", "move it above the guard"),
    Fault.IN_PACKAGE_MAIN: ("in `__main__.py`", "move it to another module of the package"),
    Fault.IN_NOTEBOOK: ("in a notebook", "move it to a `.py` file and import it"),
}


def check(program: Program) -> Iterator[Finding]:
    for found, sent in program.misnamed(*_PLACES):
        place, advice = _PLACES[found.fault]
        if found.fault is Fault.UNDER_GUARD and found.at.scope.is_function:  # under a `global` declaration
            place, advice = "only when the parent runs the function around it", "define it at module level"
        subject = f"`{found.name}`, defined {place},"
        yield program.traces.sent(sent, found.at, subject, "cannot be imported by the worker", advice=advice)
