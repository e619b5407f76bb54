"""A function or class is sent that pickle cannot find under its own name.

## Why it fails
pickle checks that a function's or class's own name leads back to it. That fails when a decorator returns a
wrapper without `functools.wraps`, when a wrapped function or a `namedtuple` is bound under another name, and for a
`__private` method, whose name is mangled.

## Not reported
Decorators that use `functools.wraps` or return the function itself; dill and cloudpickle.

## Fix
Adds `@functools.wraps` to the wrapper; unsafe when the program reads the wrapper's name or signature.
Renames a `__private` method to `_private` (unsafe). A renamed class has no fix.
"""

from collections.abc import Iterator

from mplint.base.finding import Finding
from mplint.crossings.pickling import Fault
from mplint.crossings.program import Program

_WORDING = {
    Fault.NO_WRAPS: ("this wrapper of `{}`", "add `@functools.wraps` to the wrapper"),
    Fault.REPLACED: (
        "`{}`, which its decorator replaces,",
        "decorate it under another name, and send the plain function",
    ),
    Fault.RENAMED: ("`{}`, bound under another name,", "bind it under its own name, or use it as a decorator"),
    Fault.PRIVATE: ("private method `{}`", "give it one leading underscore instead of two"),
}


def check(program: Program) -> Iterator[Finding]:
    for found, sent in program.misnamed(*_WORDING):
        subject, advice = _WORDING[found.fault]
        wrapper = found.at.body if found.fault is Fault.NO_WRAPS else None
        decorator = wrapper.enclosing_function if wrapper else None
        wrapped = [param.text for param in decorator.params if param.text != "self"] if decorator else []
        yield program.traces.sent(
            sent,
            found.at,
            subject.format(found.name),
            "is not found under its own name",
            advice=advice,
            kind="wraps" if wrapped else found.fault.name.lower(),
            wrapped=wrapped[0] if wrapped else "",
        )
