"""Follows a value forwards, to the expressions that may hold it.

The result is a list of candidates: it ignores frames and which item of a container is taken.
Whoever asks confirms each one by evaluating it backwards.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from mplint.flow.attributes import is_property
from mplint.flow.classes import self_class, self_parameter, setattr_name
from mplint.flow.containers import MUTATORS
from mplint.flow.part import Part
from mplint.flow.solver import query, searching_query
from mplint.flow.values import Bound, Call, Caller, Class, External, Function, Instance, Partial
from mplint.syntax.facts import Module, Node, Op, Scope

if TYPE_CHECKING:
    from mplint.flow.engine import Flow

#: Expressions to which one value is followed.
MAX_STEPS = 600
#: Calls and attributes that it is followed through, one after another.
FAR, NEAR = 9, 3

_SAME_VALUE = frozenset({Op.BIND, Op.NAME, Op.MERGE, Op.BOOL, Op.ENTER})
_INTO_CONTAINER = frozenset({Op.DISPLAY, Op.STAR})
_CONTAINER_READS = frozenset({"get", "pop", "popleft", "values", "items", "copy", "setdefault"})
_ENDS = frozenset({Op.ATTR, Op.CALL, Op.ITEM, Op.ELEMENT, Op.WITH, Op.STORE, Op.SET_ITEM, Op.CLASS, Op.PARAM})

#: A node, whether it may hold a container of the value rather than the value, and how far the step goes.
_Step = tuple[Node, bool, int]


class _Walk(NamedTuple):
    """The state of one search."""

    #: By function, the calls through which the value is known to have entered it.
    entered: dict[Scope, list[Node]]
    #: Follow only what is cheap: no search for callers, and no method of an object that is not `self`.
    is_narrow: bool


class Uses(Part):
    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self.cut_short: dict[Node, None] = {}

    def of(self, origin: Node, reach: int = FAR, via: tuple[Node, ...] | None = None) -> Iterator[tuple[Node, Node]]:
        """Each expression that may hold the value made at `origin`, with the node that uses it there.

        With `via`, the calls that led to the origin, the value is returned only to those.
        """
        for holder in self._holders(origin, reach, via):
            for user in holder.users:
                if user.op in _ENDS:
                    yield holder, user

    def calls_with(self, origin: Node) -> list[Node]:
        """The calls in which the value may be the callee or an argument."""
        return list(dict.fromkeys(user for _, user in self.of(origin) if user.op is Op.CALL))

    def attributes_of(self, origin: Node, name: str) -> list[Node]:
        return [user for holder, user in self.of(origin) if user.op is Op.ATTR and user.text == name]

    def stores_on(self, made: Call) -> dict[Node, None]:
        return self._stores_on(made.site, _via(made))

    def mutations_of(self, made: Call) -> dict[Node, None]:
        return self._mutations_of(made.site, _via(made))

    @searching_query
    def _stores_on(self, origin: Node, via: tuple[Node, ...]) -> dict[Node, None]:
        found: dict[Node, None] = {}
        for holder, user in self.of(origin, NEAR, via):
            is_store = user.op is Op.STORE and user.parts[0] is holder
            if (is_store or (setattr_name(user) and user.parts[1] is holder)) and self_class(holder) is None:
                found[user] = None
        return dict.fromkeys(sorted(found, key=lambda store: store.order))

    @searching_query
    def _mutations_of(self, origin: Node, via: tuple[Node, ...]) -> dict[Node, None]:
        found: list[Node] = []
        for holder, user in self.of(origin, NEAR - 1, via):
            if user.op is Op.SET_ITEM and user.parts[0] is holder:
                found.append(user)
            elif user.op is Op.ATTR and user.text in MUTATORS:
                found += calls_of(user)
        return dict.fromkeys(sorted(found, key=lambda mutation: mutation.order))

    @query
    def _holders(self, origin: Node, reach: int, via: tuple[Node, ...] | None) -> dict[Node, None]:
        callers = zip((origin, *(via or ())), via or (), strict=False)
        walk = _Walk({inner.scope: [call] for inner, call in callers}, via is not None)
        steps: list[_Step] = [(origin, False, 0)]
        seen = {(origin, False)}
        for node, boxed, distance in steps:
            for successor, is_boxed, cost in self._successors(node, boxed, walk, may_jump=distance < reach):
                if (successor, is_boxed) not in seen:
                    seen.add((successor, is_boxed))
                    steps.append((successor, is_boxed, distance + cost))
            if len(seen) > MAX_STEPS:
                self.cut_short[origin] = None
                break
        return {node: None for node, _, _ in steps if not _ENDS.isdisjoint([user.op for user in node.users])}

    def _successors(self, node: Node, boxed: bool, walk: _Walk, may_jump: bool) -> Iterator[_Step]:
        if node.op is Op.BIND and (node.value or not node.scope.is_function):
            yield from ((read, boxed, cost) for read, cost in self._shared_reads(node, may_jump))
        for user in node.users:
            op = user.op
            if op in _SAME_VALUE or (op is Op.CHOOSE and node in user.parts[1:]):
                yield user, boxed, 0
            elif op in _INTO_CONTAINER or (op is Op.BINARY and boxed):
                yield user, True, 0
            elif op is Op.PARAM:
                yield from [(user, boxed, 0)] if user.parts[0] is node else ()
            elif op in (Op.ITEM, Op.ELEMENT):
                yield from [(user, True, 0)] if (boxed or _is_unpacking(user)) and user.parts[0] is node else ()
            elif op is Op.ATTR:
                if user.parts[0] is not node:  # a read of what `node`, a store, has just put there
                    yield user, boxed, 0
                elif boxed and user.text in _CONTAINER_READS:
                    yield from ((call, True, 0) for call in calls_of(user))
                elif self.flow.library.keeps_receiver(user.text):
                    yield from ((call, boxed, 0) for call in calls_of(user))
            elif op is Op.SET_ITEM and user.parts[2] is node:
                yield from ((alias, True, cost) for alias, cost in self._aliases(user.parts[0], may_jump))
            elif op is Op.STORE and user.parts[1] is node:
                yield user, boxed, 0
                reads = self._attribute_reads(user.parts[0], user.text, may_jump)
                yield from ((read, boxed, cost) for read, cost in reads)
            elif op in (Op.RETURN, Op.YIELD) and may_jump:
                yield from self._returned(user, boxed or op is Op.YIELD, walk)
            elif op is Op.CALL and node in user.parts[1:]:
                yield from self._passed(node, user, boxed, walk, may_jump)

    def _shared_reads(self, binding: Node, may_jump: bool) -> Iterator[tuple[Node, int]]:
        """Reads of a global or a class attribute, which are not linked to the binding."""
        name, flow = binding.text, self.flow
        if binding.scope.kind == "class":
            modules = flow.search.members(binding, name, [binding.scope]) if may_jump else [binding.module]
            yield from ((read, 1) for module in modules for read in attribute_nodes(module, name))
            return
        yield from ((read, 0) for read in binding.module.named(name, Op.NAME) if not read.parts)
        for module in flow.search.importers(binding) if may_jump else ():
            reads = [*module.named(name, Op.IMPORT), *attribute_nodes(module, name)]
            if module.named("*", Op.IMPORT):
                reads += [read for read in module.named(name, Op.NAME) if not read.parts]
            for read in reads:
                if read.op is Op.IMPORT:
                    if flow.code.modules.resolve(module.path, read.text, name):
                        yield read, 1
                elif read.op is not Op.ATTR or _is_on_import(read):
                    yield read, 1

    def _attribute_reads(self, owner: Node, name: str, may_jump: bool) -> Iterator[tuple[Node, int]]:
        classes = self.flow.classes
        own = self_class(owner)
        kinds = [Class(own, None)] if own else []
        if own is None and may_jump:
            kinds = [value.cls for value in self.flow.values(owner) if isinstance(value, Instance)]
        family = list(dict.fromkeys(ancestor.scope for cls in kinds for ancestor in classes.ancestors(cls)))
        for module in self.flow.search.members(owner, name, family) if may_jump else [owner.module]:
            for read in attribute_nodes(module, name):
                reader = self_class(read.parts[0 if read.op is Op.ATTR else 1])
                if (
                    reader is None
                    or reader in family
                    or any(classes.inherits(Class(reader, None), c.scope) for c in kinds)
                ):
                    yield read, int(reader is not own or own is None)

    def _aliases(self, container: Node, may_jump: bool) -> Iterator[tuple[Node, int]]:
        """Where a container that has just been given the value is read."""
        if container.op is Op.ITEM:
            yield from self._aliases(container.parts[0], may_jump)
        elif container.op is Op.ATTR:
            yield from self._attribute_reads(container.parts[0], container.text, may_jump)
        elif container.op is Op.NAME:
            bindings = container.parts or container.module.named(container.text, Op.BIND)
            yield from ((binding, 0) for binding in bindings)

    def _returned(self, statement: Node, boxed: bool, walk: _Walk) -> Iterator[_Step]:
        scope = statement.scope
        if scope in walk.entered:
            yield from ((call, boxed, 0) for call in walk.entered[scope])
        elif is_property(scope) and (receiver := self_parameter(scope)) and scope.owner:
            family = [cls.scope for cls in self.flow.classes.ancestors(Class(scope.owner, None))]
            for module in self.flow.search.members(receiver, scope.name, family):
                yield from ((read, boxed, 1) for read in attribute_nodes(module, scope.name))
        elif not walk.is_narrow:
            for frame in self.flow.callers.of(scope):
                if frame.call and frame.call.by is not Caller.USER:
                    yield frame.call.site, boxed or frame.call.by is not Caller.CODE, 1

    def _passed(self, node: Node, call: Node, boxed: bool, walk: _Walk, may_jump: bool) -> Iterator[_Step]:
        flow, callee = self.flow, call.parts[0]
        if callee.op is Op.ATTR and callee.text in MUTATORS:
            yield from ((alias, True, cost) for alias, cost in self._aliases(callee.parts[0], may_jump))
            if callee.text in ("append", "extend", "setdefault"):
                return
        if not may_jump or not flow.calls.may_matter(call) or (walk.is_narrow and not _is_direct(callee)):
            return
        for value in flow.values(callee):
            if isinstance(value, External) and flow.builtins.passes_on(value.name):
                yield call, True, 0
            elif isinstance(value, Class) and (fields := flow.classes.fields(value)):
                keyword = call.keywords[call.parts.index(node, 1) - 1]
                names = [keyword] if keyword else [f.text for _, f in fields[call.parts.index(node, 1) - 1 :][:1]]
                for name in names:
                    yield from ((read, boxed, 1) for read, _ in self._attribute_reads(call, name, True))
            elif not isinstance(value, Function | Bound | Class | Partial) and flow.library.passes_on(value):
                yield call, True, 0
        for frame in flow.calls.callees(call, self.frames.open(call.scope)):
            assert frame.call is not None
            for param, is_direct in self._parameters(node, frame.scope, frame.call, frame.receiver is not None):
                walk.entered.setdefault(frame.scope, []).append(call)
                yield param, boxed or not is_direct, 1

    def _parameters(self, node: Node, function: Scope, call: Call, is_bound: bool) -> Iterator[tuple[Node, bool]]:
        """The parameters that an argument may fill, and whether it does so as it is."""
        params = function.params[is_bound:]
        position = 0
        for argument in call.arguments:
            if argument.node is node:
                if argument.keyword in ("*", "**"):
                    yield from ((param, False) for param in params[position:])
                    return
                plain = [param for param in params if not param.value]
                named = [p for p in params if p.text == argument.keyword] if argument.keyword else plain[position:][:1]
                rest = [param for param in params if param.value == ("**" if argument.keyword else "*")]
                yield from ((param, bool(named) and not argument.unpacked) for param in named or rest)
            position += not argument.keyword


def calls_of(callee: Node) -> list[Node]:
    return [user for user in callee.users if user.op is Op.CALL and user.parts[0] is callee]


def attribute_nodes(module: Module, name: str) -> list[Node]:
    """Each `x.name` and `getattr(x, "name")`."""
    fetched = [call for read in module.named("getattr", Op.NAME) for call in calls_of(read)]
    return [*module.named(name, Op.ATTR), *(call for call in fetched if call.parts[2:] and call.parts[2].value == name)]


def _via(made: Call) -> tuple[Node, ...]:
    return tuple(call.site for call in itertools.islice(made.frame.calls(), 2))


def _is_direct(callee: Node) -> bool:
    """A name, or a method of `self`, `super()`, a module or a global."""
    owner = callee.parts[0] if callee.op is Op.ATTR else None
    if owner is None or self_class(owner) or owner.op is Op.CALL:
        return owner is None or owner.op is not Op.CALL or owner.parts[0].text == "super"
    return owner.op is Op.NAME and not any(part.scope.is_function for part in owner.parts)


def _is_unpacking(node: Node) -> bool:
    """A library's pair, such as the ends of a pipe, is modelled as one object."""
    return node.op is Op.ELEMENT and node.value is not None and node.parts[0].op is Op.CALL


def _is_on_import(read: Node) -> bool:
    """Whether the attribute may be a module's: it hangs on a global, an import or the result of one."""
    while read.op is Op.ATTR:
        read = read.parts[0]
    if read.op is not Op.NAME:
        return False
    return not read.parts or not read.scope.is_function or any(part.op is not Op.PARAM for part in read.parts)
