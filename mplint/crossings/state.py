"""What a class's `__getstate__` or `__reduce__` leaves of an instance."""

from __future__ import annotations

from typing import NamedTuple

from mplint.flow.engine import Flow
from mplint.flow.values import Call, Constant, Container, Instance, Values
from mplint.ir.facts import Node, Op, Scope

_REDUCERS = ("__reduce__", "__reduce_ex__")


class State(NamedTuple):
    #: Whether the attributes are taken, but for those in `dropped`.
    has_attributes: bool
    dropped: frozenset[object] = frozenset()
    #: What a `__getstate__` that builds its own state returns.
    explicit: Values | None = None


def pickled_state(flow: Flow, instance: Instance, *, base_picks_state: bool) -> State:
    """Whatever cannot be understood is taken to be handled: the author has thought about pickling.

    With `base_picks_state`, a library base has a `__getstate__` that leaves out the attributes of subclasses.
    """
    classes = flow.classes
    if any(classes.find(instance.cls, name) for name in _REDUCERS):
        return State(has_attributes=False)
    methods: list[Scope] = []
    for ancestor in classes.ancestors(instance.cls):
        if "__getstate__" in ancestor.scope.names and (method := classes.method(ancestor, "__getstate__")):
            methods.append(method)
            if not _mentions(method, "__getstate__"):
                break
    else:
        if base_picks_state:
            return State(has_attributes=False)
    if not methods:
        return State(has_attributes=True)
    if not any(_mentions(method, "__dict__", "vars", "__getstate__") for method in methods):
        call = Call(methods[0].definition, flow.frames.open(methods[0].definition.scope), ())
        return State(False, explicit=flow.calls.apply_each(flow.attributes.of(instance, "__getstate__"), call))
    dropped: set[object] = set()
    for method in methods:
        frame = classes.frame_on(method, instance)
        returned = [value for node in method.nodes(Op.RETURN) for value in flow.values(node.operand, frame)]
        calls = [call for call in method.nodes(Op.CALL) if not _is_plain_call(call)]
        if calls or not returned:
            return State(has_attributes=False)
        dropped.update(node.value for node in method.nodes(Op.CONST))
        dropped.update(node.text for node in method.nodes(Op.STORE))
        dropped.update(node.operand.text for node in method.nodes(Op.DELETE))
        dropped.update(keyword for call in method.nodes(Op.CALL) for keyword in call.keywords)
        for node in (*method.nodes(Op.NAME), *method.nodes(Op.ATTR)):
            for listed in flow.values(node, frame):
                names = flow.containers.item(listed, ...) if isinstance(listed, Container) else {listed: None}
                dropped.update(name.value for name in names if isinstance(name, Constant))
    return State(True, frozenset(dropped))


def _mentions(method: Scope, *words: str) -> bool:
    return any(node.text in words for node in (*method.nodes(Op.ATTR), *method.nodes(Op.NAME)))


def _is_plain_call(call: Node) -> bool:
    """A call that cannot drop an attribute without the method naming it."""
    callee = call.callee
    is_on_item = callee.op is Op.ATTR and callee.base.op is Op.ITEM
    return is_on_item or callee.text in (
        "copy",
        "dict",
        "vars",
        "pop",
        "items",
        "keys",
        "list",
        "update",
        "super",
        "__getstate__",
        "hasattr",
        "get",
    )
