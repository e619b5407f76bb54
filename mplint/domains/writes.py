"""The statements that change an object or a global, and the expressions that look at one."""

from __future__ import annotations

from collections.abc import Iterator

from mplint.flow.uses import calls_of
from mplint.ir.facts import Node, Op, Scope
from mplint.map.reading import MUTATORS

_CHANGES = MUTATORS | {"clear", "pop", "popleft", "remove", "discard", "sort", "reverse"}


def fillings(scope: Scope) -> Iterator[tuple[Node, Node]]:
    """Each statement that puts something in a container, with the outermost container."""
    for store in scope.nodes(Op.SET_ITEM):
        yield store, _outermost(store.base)
    for read in scope.nodes(Op.ATTR):
        if read.text in MUTATORS:
            yield from ((call, _outermost(read.base)) for call in calls_of(read))


def _outermost(container: Node) -> Node:
    while container.op is Op.ITEM:
        container = container.base
    return container


def changes_through(holder: Node) -> Iterator[Node]:
    """The statements that change, in place, the container that this expression gives."""
    for user in holder.users:
        if user.op is Op.SET_ITEM and user.base is holder:
            yield user
        elif user.op is Op.ITEM and user.base is holder:
            yield from changes_through(user)
        elif user.op is Op.ATTR and user.text in _CHANGES:
            yield from calls_of(user)
        elif user.op is Op.CALL and user.callee.text == "shuffle" and user.arguments[:1] == [holder]:
            yield user


def is_augmented(write: Node) -> bool:
    """`total += 1` and `total = total + 1`."""
    value = write.assigned
    return value.op is Op.BINARY and any(part.dotted == write.dotted for part in value.parts)
