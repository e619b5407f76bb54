"""What a call enters and what it returns."""

from __future__ import annotations

from collections.abc import Iterator

from mplint.flow.attributes import is_property
from mplint.flow.classes import self_class, self_parameter
from mplint.flow.containers import CONTAINER_METHODS
from mplint.flow.part import Part
from mplint.flow.queries import query
from mplint.flow.values import (
    UNKNOWN,
    Argument,
    Bound,
    Call,
    Caller,
    Class,
    Constant,
    Container,
    External,
    Frame,
    Function,
    Gap,
    Hop,
    Instance,
    Member,
    Partial,
    Trail,
    Value,
    Values,
    add,
    through,
)
from mplint.ir.facts import Node, Op

#: The method that Python calls for each kind of expression on an instance.
SPECIAL_METHODS = {Op.ITEM: "__getitem__", Op.ELEMENT: "__iter__", Op.ENTER: "__enter__", Op.WITH: "__enter__"}
_BUILTIN_METHODS = {"builtins.len": "__len__", "builtins.iter": "__iter__", "builtins.next": "__next__"}
_MAX_WRAPPERS = 4


class Calls(Part):
    def result(self, node: Node, frame: Frame) -> Values:
        if node.callee.text == node.scope.name == "__new__" and (made := self.flow.classes.made_in(node.scope)):
            return made
        return self.apply_each(self.flow.values(node.callee, frame), self.frames.call(node, frame))

    def apply_each(self, callees: Values, call: Call) -> Values:
        found: Values = {}
        for callee, trail in callees.items():
            add(found, self.apply(callee, call), Trail(Hop.MADE, call.site, call.frame, trail))
        return found

    def apply(self, callee: Value, call: Call) -> Values:
        """What the call returns. A value with no trail is made by the call itself."""
        found: Values = {}
        for target, full_call in self.unwrap(callee, call):
            add(found, self._apply(target, full_call))
        return found

    def unwrap(self, callee: Value, call: Call, depth: int = 0) -> Iterator[tuple[Value, Call]]:
        """What is really called, looking through partials and callable instances."""
        if depth > _MAX_WRAPPERS:
            yield UNKNOWN, call
        elif isinstance(callee, Partial):
            first, *given = callee.call.arguments
            # Keywords of the later call win, so they are found first.
            ordered = (*(a for a in given if a.keyword in ("", "*")), *call.arguments)
            arguments = (*ordered, *(a for a in given if a.keyword not in ("", "*")))
            for inner in self.flow.given(first):
                yield from self.unwrap(inner, call._replace(arguments=arguments), depth + 1)
        elif isinstance(callee, Instance):
            name = (
                "__call__" if self.flow.classes.find(callee.cls, "__call__") else self.flow.library.call_method(callee)
            )
            if not name or not self.flow.classes.find(callee.cls, name):
                yield callee, call
                return
            for method in self.flow.attributes.of(callee, name):
                yield from self.unwrap(method, call, depth + 1)
        else:
            yield callee, call

    def _apply(self, callee: Value, call: Call) -> Values:
        flow = self.flow
        if isinstance(callee, Function | Bound):
            return self.returned(self.enter(callee, call))
        if isinstance(callee, Class):
            return {Instance(callee, self.frames.finite(call)): None}
        if isinstance(callee, Constant):
            return {}
        if isinstance(callee, Member) and isinstance(callee.owner, Container):
            return flow.builtins.method(callee.owner, callee.name, call)
        if (
            isinstance(callee, External)
            and (found := flow.builtins.call(callee.name, self.frames.finite(call))) is not None
        ):
            return found
        if isinstance(callee, Gap) and (found := flow.builtins.text_method(call)):
            return found
        return flow.library.call(callee, self.frames.finite(call))

    def enter(self, callee: Function | Bound, call: Call) -> Frame:
        if isinstance(callee, Bound):
            return self.frames.make(callee.function.scope, call, callee.function.closure, callee.receiver)
        return self.frames.make(callee.scope, call, callee.closure, None)

    @query
    def returned(self, frame: Frame) -> Values:
        scope = frame.scope
        if scope.nodes(Op.YIELD):
            site = frame.call.site if frame.call else scope.definition
            made = Trail(Hop.MADE, site, frame.call.frame if frame.call else frame, None)
            return {Container("generator", Call(site, frame, ()), "yields"): made}
        found: Values = {}
        for node in scope.nodes(Op.RETURN):
            add(found, through(self.flow.values(node.operand, frame), Hop.RETURNED, node, frame))
        if not scope.nodes(Op.RETURN) and not scope.nodes(Op.RAISE):
            found[UNKNOWN] = None
        if scope.annotation and list(found) == [UNKNOWN]:
            add(found, self.flow.arguments.annotated(scope.annotation))
        return found

    def entered(self, node: Node, frame: Frame) -> Values:
        """What `with ... as name` binds."""
        found: Values = {}
        for manager, trail in self.flow.values(node.operand, frame).items():
            if isinstance(manager, Container) and manager.recipe == "yields":
                add(found, self.flow.containers.item(manager, ...), trail)
            elif isinstance(manager, Instance) and self.flow.classes.find(manager.cls, "__enter__"):
                add(found, self.apply_each(self.flow.attributes.of(manager, "__enter__"), Call(node, frame, ())), trail)
            else:
                found.setdefault(manager, trail)
        return found

    @query
    def callees(self, node: Node, frame: Frame) -> dict[Frame, None]:
        """The frames that this node enters: by a call, a property, a special method or a library's callback."""
        flow = self.flow
        if node.op is Op.CALL:
            callees = flow.values(node.callee, frame) if self.may_matter(node) else {}
            return self.frames_of(callees, self.frames.call(node, frame))
        found: dict[Frame, None] = {}
        if node.op is Op.STORE:
            return self._setters(node, frame)
        call = Call(node, frame, ())
        for owner in flow.values(node.parts[0], frame):
            name = node.text if node.op is Op.ATTR else SPECIAL_METHODS[node.op]
            method = flow.classes.method(owner.cls, name) if isinstance(owner, Instance) else None
            if method is None and node.op is Op.ELEMENT and isinstance(owner, Instance):
                method = flow.classes.method(owner.cls, name := "__getitem__")
            if method is not None and (node.op is not Op.ATTR or is_property(method)):
                found |= self.frames_of(flow.attributes.of(owner, name), call)
        return found

    def _setters(self, store: Node, frame: Frame) -> dict[Frame, None]:
        call = Call(store, frame, (Argument("", store.assigned, frame),))
        return {
            self.enter(Bound(setter, owner), call): None
            for owner in self.flow.values(store.base, frame)
            if isinstance(owner, Instance) and (setter := self.flow.classes.setter(owner.cls, store.text))
        }

    def may_matter(self, call: Node) -> bool:
        """False for a method that nothing defines or models. Working out its receiver would be wasted."""
        callee = root = call.callee
        if callee.op is not Op.ATTR or self.flow.library.has_method(callee.text):
            return True
        while root.op is Op.ATTR:
            root = root.base
        is_global = root.op is Op.NAME and (not root.parts or any(part.op is Op.IMPORT for part in root.binding.parts))
        is_stored = self_class(root) is not None and callee.text not in CONTAINER_METHODS
        return is_global or is_stored or self.flow.code.index.defines(callee.text)

    def frames_of(self, callees: Values, call: Call, depth: int = 0) -> dict[Frame, None]:
        """The frames that calling any of these values enters."""
        found: dict[Frame, None] = {}
        for callee in callees if depth < _MAX_WRAPPERS else ():
            for target, full_call in self.unwrap(callee, call):
                if isinstance(target, Function) and self_parameter(target.scope) and full_call.arguments:
                    found |= self._unbound(target, full_call)
                elif isinstance(target, Function | Bound):
                    found[self.enter(target, full_call)] = None
                elif isinstance(target, Class):
                    found |= self.constructors(Instance(target, self.frames.finite(full_call)))
                else:
                    for functions, callback in self._callbacks(target, full_call):
                        inherited = callback._replace(by=call.by) if call.by is Caller.WORKER else callback
                        found |= self.frames_of(functions, inherited, depth + 1)
        return found

    def constructors(self, instance: Instance) -> dict[Frame, None]:
        assert instance.call is not None
        found: dict[Frame, None] = {}
        for name in ("__init__", "__post_init__"):
            if self.flow.classes.find(instance.cls, name):
                for method in self.flow.attributes.of(instance, name):
                    if isinstance(method, Bound):
                        found[self.enter(method, instance.call)] = None
        return found

    def _unbound(self, method: Function, call: Call) -> dict[Frame, None]:
        """`Base.method(self, ...)` is a call on `self`."""
        first, *rest = call.arguments
        receivers = [value for value in self.flow.given(first) if isinstance(value, Instance) and not first.keyword]
        entered = [self.enter(Bound(method, receiver), call._replace(arguments=tuple(rest))) for receiver in receivers]
        return dict.fromkeys(entered or [self.enter(method, call)])

    def _callbacks(self, callee: Value, call: Call) -> Iterator[tuple[Values, Call]]:
        name = callee.name if isinstance(callee, External) else ""
        if name in ("builtins.map", "builtins.filter") and call.arguments:
            each = tuple(argument._replace(unpacked=1) for argument in call.arguments[1:])
            yield self.flow.given(call.arguments[0]), call._replace(arguments=each, by=Caller.LIBRARY)
        elif name in _BUILTIN_METHODS and call.arguments:
            for owner in self.flow.given(call.arguments[0]):
                if isinstance(owner, Instance) and self.flow.classes.find(owner.cls, _BUILTIN_METHODS[name]):
                    yield self.flow.attributes.of(owner, _BUILTIN_METHODS[name]), call._replace(arguments=())
        else:
            yield from self.flow.library.callbacks(callee, call)
