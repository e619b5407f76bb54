"""Follows a value forwards, to the expressions that may hold it.

The result is a list of candidates: it ignores frames and branches.
Whoever asks confirms each one by evaluating it backwards.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from mplint.flow.attributes import is_property
from mplint.flow.classes import self_class, self_parameter, setattr_name
from mplint.flow.containers import is_type_alias
from mplint.flow.part import Part
from mplint.flow.queries import query, searching_query
from mplint.flow.search import CHANGED
from mplint.flow.values import Call, Caller, Class, External, Instance, Member
from mplint.ir.facts import Module, Node, Op, Scope
from mplint.map.reading import MUTATORS

if TYPE_CHECKING:
    from mplint.flow.engine import Flow

#: Expressions to which one value is followed.
MAX_STEPS = 1_500
#: So many more for each module that imports it. The search has already limited those.
_STEPS_OF_AN_IMPORT = 4
#: Calls and attributes that it is followed through, one after another.
FAR, NEAR = 9, 3

_SAME_VALUE = frozenset({Op.BIND, Op.NAME, Op.MERGE, Op.BOOL, Op.ENTER})
_ITEM_READS = frozenset({"get", "pop", "popleft", "setdefault"})
_ADDS_A_LEVEL = ("builtins.zip", "builtins.enumerate", "itertools.product", "itertools.zip_longest")
_ENDS = frozenset({Op.ATTR, Op.CALL, Op.ITEM, Op.ELEMENT, Op.WITH, Op.STORE, Op.SET_ITEM, Op.CLASS, Op.PARAM})
_MAX_BOXES = 3

#: The keys under which the value lies in nested containers, outermost first. `...` is an unknown key.
_Box = tuple[object, ...]
#: A node, how the value is boxed in it, and how far the step goes.
_Step = tuple[Node, _Box, int]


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
        return {} if made.by is Caller.USER and made.site.op is Op.CLASS else self._stores_on(made.site, _via(made))

    def mutations_of(self, made: Call) -> dict[Node, None]:
        return self._mutations_of(made.site, _via(made))

    @searching_query
    def _stores_on(self, origin: Node, via: tuple[Node, ...]) -> dict[Node, None]:
        found: dict[Node, None] = {}
        for holder, user in self.of(origin, NEAR, via):
            is_store = user.op is Op.STORE and user.base is holder
            if (is_store or (setattr_name(user) and user.arguments[0] is holder)) and self_class(holder) is None:
                found[user] = None
        return dict.fromkeys(sorted(found, key=lambda store: store.order))

    @searching_query
    def _mutations_of(self, origin: Node, via: tuple[Node, ...]) -> dict[Node, None]:
        found: list[Node] = []
        for holder, user in self.of(origin, NEAR - 1, via):
            if user.op is Op.SET_ITEM and user.base is holder:
                found.append(user)
            elif user.op is Op.ATTR and user.text in MUTATORS:
                found += calls_of(user)
        return dict.fromkeys(sorted(found, key=lambda mutation: mutation.order))

    @query
    def _holders(self, origin: Node, reach: int, via: tuple[Node, ...] | None) -> dict[Node, None]:
        callers = zip((origin, *(via or ())), via or (), strict=False)
        walk = _Walk({inner.scope: [call] for inner, call in callers}, via is not None)
        steps: list[_Step] = [(origin, (), 0)]
        seen: set[tuple[Node, _Box]] = {(origin, ())}
        most = MAX_STEPS
        for node, box, distance in steps:
            for successor, next_box, cost in self._successors(node, box, walk, may_jump=distance < reach):
                if (successor, next_box) not in seen and len(next_box) <= _MAX_BOXES:
                    seen.add((successor, next_box))
                    steps.append((successor, next_box, distance + cost))
                    most += _STEPS_OF_AN_IMPORT if successor.op is Op.IMPORT and distance == 0 else 0
            if len(seen) > most:
                self.cut_short[origin] = None
                break
        return {
            node: None
            for node, box, _ in steps
            if (not box or via is None) and not _ENDS.isdisjoint([user.op for user in node.users])
        }

    def _successors(self, node: Node, box: _Box, walk: _Walk, may_jump: bool) -> Iterator[_Step]:
        if node.op is Op.BIND and (node.value or not node.scope.is_function):
            yield from ((read, box, cost) for read, cost in self._shared_reads(node, walk, may_jump))
        for user in node.users:
            op = user.op
            if op in _SAME_VALUE or (op is Op.CHOOSE and node in user.parts[1:]):
                yield user, box, 0
            elif op is Op.ATTR:
                yield from self._through_attribute(node, user, box)
            elif op is Op.CALL:
                yield from self._passed(node, user, box, walk, may_jump) if node in user.arguments else ()
            elif op is Op.DISPLAY:
                yield user, _put(user, node, box), 0
            elif op is Op.STAR or op is Op.BINARY:
                yield from [(user, box, 0)] if box else ()
            elif op is Op.PARAM:
                yield from [(user, box, 0)] if user.default is node else ()
            elif op is Op.ITEM or op is Op.ELEMENT:
                yield from _taken(user, box) if user.parts[0] is node else ()
            elif op is Op.SET_ITEM and user.assigned is node:
                yield from self._aliases(user.base, (_key(user.key), *box), may_jump)
            elif op is Op.STORE and user.assigned is node:
                yield user, box, 0
                yield from ((read, box, cost) for read, cost in self._attribute_reads(user.base, user.text, may_jump))
            elif (op is Op.RETURN or op is Op.YIELD) and may_jump:
                is_manager = any("contextmanager" in name for name in user.scope.decorator_names)
                yield from self._returned(user, (..., *box) if op is Op.YIELD and not is_manager else box, walk)

    def _through_attribute(self, node: Node, read: Node, box: _Box) -> Iterator[_Step]:
        if read.base is not node:  # a read of what `node`, a store, has just put there
            yield read, box, 0
            return
        for call in calls_of(read):
            if not box:
                yield from [(call, box, 0)] if self.flow.library.keeps_receiver(read.text) else ()
            elif read.text in _ITEM_READS and _keys_agree(box[0], _key(call.arguments[0]) if call.arguments else ...):
                yield call, box[1:], 0
            elif read.text in ("copy", "values", "items"):
                yield call, {"copy": box, "values": (..., *box[1:]), "items": (..., 1, *box[1:])}[read.text], 0

    def _shared_reads(self, binding: Node, walk: _Walk, may_jump: bool) -> Iterator[tuple[Node, int]]:
        """Reads of a global or a class attribute, which are not linked to the binding."""
        name, flow = binding.text, self.flow
        if binding.scope.kind == "class":
            modules = (
                flow.search.members(binding, name, [binding.scope])
                if may_jump and not walk.is_narrow
                else [binding.module]
            )
            yield from ((read, 1) for module in modules for read in attribute_nodes(module, name))
            return
        yield from ((read, 0) for read in binding.module.named(name, Op.NAME) if not read.parts)
        for module in flow.search.importers(binding, CHANGED if walk.is_narrow else ()) if may_jump else ():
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

    def _aliases(self, container: Node, box: _Box, may_jump: bool) -> Iterator[_Step]:
        """Where a container that has just been given the value is read."""
        if container.op is Op.ITEM:
            yield from self._aliases(container.base, (_key(container.key), *box), may_jump)
        elif container.op is Op.ATTR:
            reads = self._attribute_reads(container.base, container.text, may_jump)
            yield from ((read, box, cost) for read, cost in reads)
        elif container.op is Op.NAME:
            bindings = container.parts or container.module.global_bindings(container.text)
            yield from ((binding, box, 0) for binding in bindings)

    def _returned(self, statement: Node, box: _Box, walk: _Walk) -> Iterator[_Step]:
        scope = statement.scope
        if scope in walk.entered:
            yield from ((call, box, 0) for call in walk.entered[scope])
        elif is_property(scope) and (receiver := self_parameter(scope)):
            reads = self._attribute_reads(receiver.users[0], scope.name, True) if receiver.users else ()
            yield from ((read, box, 1) for read, _ in reads)
        elif not walk.is_narrow:
            for frame in self.flow.callers.of(scope):
                if frame.call and frame.call.by is not Caller.USER:
                    yield frame.call.site, box if frame.call.by is Caller.CODE else (..., *box), 1

    def _passed(self, node: Node, call: Node, box: _Box, walk: _Walk, may_jump: bool) -> Iterator[_Step]:
        flow, callee = self.flow, call.callee
        index = call.parts.index(node, 1) - 1
        keyword = call.keywords[index]
        if callee.op is Op.ATTR and callee.text in MUTATORS:
            is_merged = callee.text in ("extend", "update") and not keyword.isidentifier()
            inside = _shuffled(box) if callee.text == "extend" else box if is_merged else (keyword or ..., *box)
            yield from self._aliases(callee.base, inside, may_jump) if inside else ()
            if callee.text in ("append", "extend", "setdefault"):
                return
        if not may_jump or not flow.calls.may_matter(call) or (walk.is_narrow and not _is_direct(callee)):
            return
        for value in flow.values(callee):
            if attribute := flow.library.kept_as(value, index, keyword):
                reads = call.module.named(attribute, Op.ATTR)
                yield from ((read, box, 1) for read in reads if self_class(read.base) is None)
            if isinstance(value, Class) and (fields := flow.classes.fields(value)):
                for name in [keyword] if keyword else [field.text for _, field in fields[index : index + 1]]:
                    yield from ((read, box, 1) for read, _ in self._attribute_reads(call, name, True))
            elif isinstance(value, External) and flow.builtins.passes_on(value.name):
                yield call, _through_builtin(value.name, keyword, box), 0
            elif isinstance(value, External | Member) and flow.library.passes_on(value):
                yield call, box, 0
                yield from [(call, (index, *box), 0)] if isinstance(value, Member) else ()
        for frame in flow.calls.callees(call, self.frames.open(call.scope)):
            assert frame.call is not None
            for param, inside in _parameters(node, box, frame.scope.params[frame.receiver is not None :], frame.call):
                if call not in (calls := walk.entered.setdefault(frame.scope, [])):
                    calls.append(call)
                yield param, inside, 1


def _key(node: Node) -> object:
    return node.value if node.op is Op.CONST and not (isinstance(node.value, int) and node.value < 0) else ...


def _keys_agree(first: object, second: object) -> bool:
    return first is ... or second is ... or first == second


def _shuffled(box: _Box) -> _Box:
    return (..., *box[1:]) if box else box


def _put(display: Node, item: Node, box: _Box) -> _Box:
    index = display.parts.index(item)
    if item.op is Op.STAR:
        return box if display.text == "dict" else _shuffled(box)
    if display.text == "dict":
        return _key(display.parts[index - 1]) if index % 2 else ..., *box
    is_ordered = not display.value and all(part.op is not Op.STAR for part in display.parts)
    return index if is_ordered else ..., *box


def _taken(read: Node, box: _Box) -> Iterator[_Step]:
    if not box:
        # A library's pair, such as the ends of a pipe, is modelled as one object.
        is_unpacking = read.op is Op.ELEMENT and read.value is not None and read.operand.op is Op.CALL
        yield from [(read, box, 0)] if is_unpacking or is_type_alias(read) else ()
    elif read.op is Op.ITEM and read.key.op is Op.SLICE:
        yield read, _shuffled(box), 0
    elif (read.op is Op.ITEM and _keys_agree(box[0], _key(read.key))) or (
        read.op is Op.ELEMENT and (not isinstance(read.value, int) or read.value < 0 or _keys_agree(box[0], read.value))
    ):
        yield read, box[1:], 0


def _through_builtin(name: str, keyword: str, box: _Box) -> _Box:
    if name in _ADDS_A_LEVEL and box:
        return ..., ..., *box[1:]
    if name == "builtins.next":
        return box[1:]
    if name.lower().endswith("dict"):
        return (keyword, *box) if keyword.isidentifier() else box
    return box if name == "functools.partial" or name.startswith("copy.") else _shuffled(box)


def _parameters(node: Node, box: _Box, params: list[Node], call: Call) -> Iterator[tuple[Node, _Box]]:
    """The parameters that an argument may fill, and how the value is boxed in each."""
    plain = [param for param in params if not param.value]
    position = 0
    for argument in call.arguments:
        if argument.node is node:
            inside = box[argument.unpacked :]
            key: object = argument.keyword or position
            if argument.keyword in ("*", "**"):
                if not inside:
                    return
                key, inside = inside[0], inside[1:]
                key = position + key if isinstance(key, int) else key
            if key is ...:
                named = (
                    plain[position:] if argument.keyword == "*" else [p for p in params if p.value not in ("*", "**")]
                )
            else:
                named = (
                    plain[key : key + 1] if isinstance(key, int) else [param for param in params if param.text == key]
                )
            yield from ((param, inside) for param in named)
            star = "**" if argument.keyword not in ("", "*") else "*"
            for rest in (param for param in params if param.value == star and (key is ... or not named)):
                yield rest, (key - len(plain) if isinstance(key, int) else key, *inside)
        position += not argument.keyword


def calls_of(callee: Node) -> list[Node]:
    return [user for user in callee.users if user.op is Op.CALL and user.callee is callee]


def attribute_nodes(module: Module, name: str) -> list[Node]:
    """Each `x.name` and `getattr(x, "name")`."""
    calls = [
        user for text in module.named(name, Op.CONST, "getattr") for user in text.users if user.arguments[1:2] == [text]
    ]
    fetched = [call for call in calls if call.op is Op.CALL and call.callee.dotted == "getattr"]
    return [*module.named(name, Op.ATTR), *fetched]


def _via(made: Call) -> tuple[Node, ...]:
    return tuple(call.site for call in itertools.islice(made.frame.calls(), 2))


def _is_direct(callee: Node) -> bool:
    """A name, or a method of `self`, `super()`, a module or a global."""
    owner = callee.base if callee.op is Op.ATTR else None
    if owner is None or self_class(owner) or owner.op is Op.CALL:
        return owner is None or owner.op is not Op.CALL or owner.callee.text == "super"
    return owner.op is Op.NAME and not any(part.scope.is_function for part in owner.parts)


def _is_on_import(read: Node) -> bool:
    """Whether the attribute may be a module's: it hangs on a global, an import or the result of one."""
    while read.op is Op.ATTR:
        read = read.base
    if read.op is not Op.NAME:
        return False
    return not read.parts or not read.scope.is_function or any(part.op is not Op.PARAM for part in read.parts)
