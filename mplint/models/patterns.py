"""The patterns with which a model asks about an argument, as in `only-if = { backend = ["process*"] }`."""

from __future__ import annotations

import fnmatch

from mplint.flow.values import HIDDEN, MISSING, Constant, Container, External, Object, Term, Value
from mplint.ir.facts import Literal, Op


def is_absent(value: Value) -> bool:
    return value is MISSING or value is HIDDEN or (isinstance(value, Constant) and value.value is None)


def matches(value: Value, patterns: list[Literal]) -> bool:
    return any(_matches(value, pattern) for pattern in patterns)


def _matches(value: Value, pattern: Literal) -> bool:
    match pattern, value:
        case "*", _:
            return not is_absent(value)
        case "<absent>", _:
            return is_absent(value)
        case "<scalar>", _:
            return is_absent(value) or isinstance(value, Constant | Term)
        case "<several>", Constant():
            return type(value.value) is int and value.value not in (0, 1)  # -1 is all that there are
        case "<several>", Container():
            return value.call.site.op is Op.DISPLAY and len(value.call.site.parts) > 1
        case "<tuple>", Container():
            return value.kind == "tuple"
        case str(), External(name) | Object(name):
            return fnmatch.fnmatchcase(name, pattern)
        case str(), Constant():
            return isinstance(value.value, str) and fnmatch.fnmatchcase(value.value, pattern)
    return isinstance(value, Constant) and value.value == pattern
