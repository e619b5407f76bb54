"""Options by which a project turns a library's workers off.

Libraries copy options from dicts and files onto objects in ways that cannot be traced. So where a library tests
`options.parallel` and the project's file sets a `parallel` to false, the workers are not shown to run.
"""

from __future__ import annotations

from collections.abc import Iterator

from mplint.crossings.crossing import Crossing
from mplint.crossings.program import Program
from mplint.execution.conditions import Assumptions
from mplint.flow.values import Frame
from mplint.ir.facts import Module, Node, Op


def is_switched_off(program: Program, crossing: Crossing, user: Module) -> bool:
    way = [(crossing.site, crossing.frame), *((call.site, call.frame) for call in crossing.frame.calls())]
    return any(
        _needs_switch(program, guard.test, frame, user)
        for site, frame in way
        if site.module.path in program.code.project.installed
        for guard in site.guards()
        if guard.op is Op.WHEN
    )


def _needs_switch(program: Program, test: Node, frame: Frame, user: Module) -> bool:
    if test.op is Op.ATTR:
        given = list(_values_given(user, test.text)) if program.code.index.mentions(user.path, test.text) else []
        return bool(given) and all(value.op is Op.CONST and not value.value for value in given)
    if test.op is not Op.BOOL:
        return False
    assumed = Assumptions(program.worlds[0])
    has_false_part = any(program.conditions.holds(part, frame, assumed) is False for part in test.parts)
    is_beside_the_point = test.text == "and" and has_false_part
    return not is_beside_the_point and any(_needs_switch(program, part, frame, user) for part in test.parts)


def _values_given(module: Module, name: str) -> Iterator[Node]:
    """To an attribute, a key of a dict or a keyword of this name."""
    yield from (store.assigned for store in module.named(name, Op.STORE))
    for key in module.named(name, Op.CONST):
        for holder in key.users:
            if holder.op is Op.SET_ITEM or (holder.op is Op.DISPLAY and holder.text == "dict"):
                yield from holder.parts[holder.parts.index(key) + 1 :][:1]
    for call in (call for scope in module.top.walk() for call in scope.nodes(Op.CALL)):
        yield from filter(None, [call.keyword(name)])
