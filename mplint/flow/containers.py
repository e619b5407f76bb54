"""The items of lists, dicts and their kin, with what is put in after they are made."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from mplint.flow.frames import may_be_same
from mplint.flow.part import Part
from mplint.flow.queries import query
from mplint.flow.values import (
    HIDDEN,
    MISSING,
    UNKNOWN,
    Argument,
    Call,
    Class,
    Constant,
    Container,
    External,
    Frame,
    Function,
    Gap,
    Hop,
    Instance,
    ModuleValue,
    Object,
    Value,
    Values,
    add,
    through,
)
from mplint.ir.facts import Node, Op
from mplint.map.reading import APPENDS, EXTENDS

#: A constant key or position. `...` is one that is not known.
Key = object
CONTAINER_METHODS = frozenset([*dir(deque), *dir(list), *dir(dict), *dir(set), *dir(str)])
MAPPINGS = ("dict", "defaultdict")
#: After a position, the recipe of one tuple of `zip(*rows)`.
_COLUMN = " of each row"


class Slot(NamedTuple):
    """Where one or more items come from."""

    key: Key
    source: Argument
    #: The source is a mapping, all of whose entries are taken under their own keys.
    spread: bool = False
    #: The statement that put it there after the container was made.
    mutation: Node | None = None


class Containers(Part):
    def subscript(self, node: Node, frame: Frame) -> Values:
        base, key = node.parts
        if base.op is Op.ATTR and base.text == "__dict__":
            owners = self.flow.values(base.base, frame)
            if owners and all(isinstance(owner, ModuleValue | External) for owner in owners):
                return self.flow.builtins.attribute_named(owners, [Argument("", key, frame)], Call(node, frame, ()))
        found: Values = {}
        for owner, trail in self.flow.values(base, frame).items():
            if not isinstance(owner, Container):
                add(found, self._foreign_item(owner, node, frame, "__getitem__"), trail)
            elif owner.kind == "generator":
                continue  # it has no subscripts, so a test has sent it another way
            elif key.op is Op.SLICE:
                copy = Call(node, frame, (Argument("", base, frame),))
                kind = "list" if owner.kind.startswith("dict_") else owner.kind  # only Python 2 slices `keys()`
                add(found, {Container(kind, copy, "slice"): None}, trail)
            else:
                add(found, self.lookup(owner, key, frame), trail)
        return _present(found)

    def lookup(self, owner: Container, key: Node, frame: Frame) -> Values:
        found: Values = {}
        # A computed position is hardly ever a constant, and tracing it means finding every caller.
        is_position = owner.kind not in MAPPINGS and key.op is not Op.CONST and not _is_named_constant(key, frame)
        for constant in [...] if is_position else self.flow.constants(key, frame) or [...]:
            add(found, self.item(owner, constant))
        if owner.kind == "defaultdict" and owner.call.arguments:
            factory = self.flow.given(owner.call.arguments[0])
            add(found, self.flow.calls.apply_each(factory, owner.call._replace(arguments=())))
        return found

    def element(self, node: Node, frame: Frame) -> Values:
        return self.items_of(self.flow.values(node.operand, frame), node, frame)

    def items_of(self, iterables: Values, node: Node, frame: Frame) -> Values:
        """What iterating gives. If the node unpacks, only the item at its position."""
        position = node.value if node.op is Op.ELEMENT and node.value is not None else ...
        found: Values = {}
        for owner, trail in iterables.items():
            if not isinstance(owner, Container):
                add(found, self._foreign_item(owner, node, frame, "__iter__"), trail)
            else:
                add(found, self.keys(owner) if owner.kind in MAPPINGS else self.item(owner, position), trail)
        return _present(found)

    def _foreign_item(self, owner: Value, node: Node, frame: Frame, method: str) -> Values:
        if isinstance(owner, Constant) and owner.value is None:
            return {}
        is_type = isinstance(owner, Class) or (isinstance(owner, External) and self.flow.library.knows(owner.name))
        if is_type and is_type_alias(node):
            return {owner: None}
        if isinstance(owner, Instance):
            fields = self.flow.classes.fields(owner.cls)
            if node.op is Op.ELEMENT and isinstance(node.value, int) and 0 <= node.value < len(fields):
                return self.flow.attributes.of(owner, fields[node.value][1].text)
            if self.flow.classes.find(owner.cls, method):
                return self._special_item(owner, node, frame, method)
        found = self.flow.library.item(owner, node, frame)
        for source in self.flow.library.kept(owner) if method == "__iter__" else ():
            add(found := dict(found), self._given(source._replace(unpacked=source.unpacked + 1)))
        return found or {UNKNOWN: None}

    @query
    def _special_item(self, owner: Instance, node: Node, frame: Frame, method: str) -> Values:
        key = (Argument("", node.key, frame),) if node.op is Op.ITEM and method == "__getitem__" else ()
        result = self.flow.calls.apply_each(self.flow.attributes.of(owner, method), Call(node, frame, key))
        if method == "__getitem__":
            return result
        found: Values = {}
        for iterator, trail in result.items():
            add(found, self.item(iterator, ...) if isinstance(iterator, Container) else {UNKNOWN: None}, trail)
        return found

    @query
    def _given(self, argument: Argument) -> Values:
        return self.flow.given(argument)

    def keys(self, owner: Container) -> Values:
        site = owner.call.site
        if site.op is Op.DISPLAY and not site.value and site.parts:
            found: Values = {}
            for key in site.parts[::2]:
                add(found, self.flow.values(key, owner.call.frame))
            return found
        return {UNKNOWN: None}

    @query
    def item(self, owner: Container, key: Key) -> Values:
        """What is under a key, or under any for `...`. It includes `MISSING` if the key may be absent."""
        if isinstance(key, int) and (columns := self._columns(owner, key)):
            return columns
        found = dict(self._derived(owner, key))
        is_certain = bool(found) and MISSING not in found
        for slot in self.slots(owner):
            if not (slot.spread or slot.key is ... or key is ... or slot.key == key or _counts_from_end(key)):
                continue
            values = self._entries(slot.source, key) if slot.spread else self._given(slot.source)
            if slot.key is ... and isinstance(key, str) and not slot.spread:
                values = self._registered_as(values, key)
            gives_key = key is not ... and (slot.key == key or (slot.spread and bool(values) and MISSING not in values))
            if gives_key and slot.mutation is None:
                found, is_certain = {}, True
            elif gives_key and slot.mutation is not None and slot.mutation.parts[0].text != "setdefault":
                found = through(found, Hop.OVERRIDDEN, slot.mutation, slot.source.frame)
            values = {value: trail for value, trail in values.items() if value is not MISSING}
            add(found, through(values, Hop.PUT, slot.mutation or slot.source.node, slot.source.frame))
        return found if is_certain or key is ... else add(found, {MISSING: None})

    def _columns(self, owner: Container, position: int) -> Values:
        """One tuple of `zip(*rows)`, or of a list of that. It holds only what the rows have at that position."""
        arguments, site = owner.call.arguments, owner.call.site
        if owner.recipe == "zip" and owner.kind == "iterator" and [each.keyword for each in arguments] == ["*"]:
            return {Container("tuple", owner.call, f"{position}{_COLUMN}"): None}
        found: Values = {}
        is_listed = owner.recipe == "copy" and site.op is Op.CALL and site.callee.text in ("list", "tuple")
        for source, trail in self._given(arguments[0]).items() if is_listed and arguments else ():
            if isinstance(source, Container) and source.recipe == "zip":
                add(found, self._columns(source, position), trail)
        return found

    def _registered_as(self, values: Values, key: str) -> Values:
        """Of the definitions that a registry holds under computed keys, those that go by this one."""
        names = {
            value: [value.scope.name, *(str(b.assigned.value) for b in value.scope.names.values() if b.parts)]
            for value in values
            if isinstance(value, Class | Function)
        }
        if len(names) < 2:
            return values
        others = [value for value, own in names.items() if key.lower() not in map(str.lower, own)]
        return {value: trail for value, trail in values.items() if value not in others} or {UNKNOWN: None}

    def unpacked_item(self, owner: Container, key: Key) -> Values:
        """The same for `**owner`, where an entry whose key is unknown says nothing about this one."""
        values = self.item(owner, key)
        if not isinstance(key, str):
            return values
        found: Values = {}
        for value, trail in values.items():
            puts = itertools.takewhile(lambda hop: hop.hop not in (Hop.MADE, Hop.STORED), trail.hops() if trail else ())
            is_guess = any(hop.hop is Hop.PUT and _has_unknown_key(hop.node) for hop in puts)
            found.setdefault(HIDDEN if is_guess else value, trail)
        return found

    def _entries(self, mapping: Argument, key: Key) -> Values:
        found: Values = {}
        for source, trail in self._given(mapping).items():
            if isinstance(source, Container):
                entries = self.item(source, key)
                if source.kind not in MAPPINGS:  # a generator that stands for a pair is used up
                    entries = {
                        v: t for v, t in entries.items() if not (isinstance(v, Container) and v.kind == "generator")
                    }
                add(found, entries, trail)
            elif not isinstance(source, Constant):
                add(found, {HIDDEN: None, MISSING: None})
        return found

    def _derived(self, owner: Container, key: Key) -> Values:
        """The items that are computed, as opposed to those that some expression holds."""
        call, recipe, flow = owner.call, owner.recipe, self.flow
        found: Values = {}
        if recipe == "rest":
            return self._rest(call.site, call.frame, key)
        if recipe == "vars":
            for record in flow.given(call.arguments[0]):
                names = [key] if isinstance(key, str) else []
                if key is ... and isinstance(record, Instance | Object):
                    names = flow.attributes.names(record)
                for name in names:
                    values = flow.attributes.of(record, name)
                    add(found, {HIDDEN: None, MISSING: None} if list(values) == [UNKNOWN] else values)
        elif recipe == "yields":
            for node in call.frame.scope.nodes(Op.YIELD):
                add(found, through(flow.values(node.operand, call.frame), Hop.RETURNED, node, call.frame))
        elif recipe in ("zip", "enumerate", "items"):
            found[Container("tuple", call, f"{recipe} row")] = None
        elif recipe.endswith(_COLUMN):
            for row, trail in flow.given(call.arguments[0]._replace(unpacked=1)).items():
                position = int(recipe.removesuffix(_COLUMN))
                add(found, _present(self.item(row, position)) if isinstance(row, Container) else {UNKNOWN: None}, trail)
        elif recipe == "map" and call.arguments:
            each = tuple(argument._replace(unpacked=1) for argument in call.arguments[1:])
            return flow.calls.apply_each(flow.given(call.arguments[0]), call._replace(arguments=each))
        elif recipe in ("values", "keys", "items row"):
            for mapping, trail in flow.given(call.arguments[0]).items():
                if not isinstance(mapping, Container):
                    found[UNKNOWN] = None
                    continue
                if recipe == "keys" or (recipe == "items row" and key != 1):
                    add(found, self.keys(mapping), trail)
                if recipe == "values" or (recipe == "items row" and key != 0):
                    add(found, self.item(mapping, ...), trail)
        return found

    def _rest(self, param: Node, frame: Frame, key: Key) -> Values:
        """An item of `*args` or `**kwargs`."""
        arguments = self.flow.arguments
        named = {other.text for other in param.scope.params}
        found: Values = {}
        for entered in self.flow.callers.invocations(frame):
            assert entered.call is not None
            start = (arguments.position(param, entered) or 0) if param.value == "*" else 0
            if param.value == "*" and isinstance(key, int) and key >= 0:
                add(found, arguments.find(entered.call, start + key, ""))
            elif param.value == "**" and isinstance(key, str):
                add(found, {MISSING: None} if key in named else arguments.find(entered.call, None, key))
            elif param.value == "*":
                for argument in [a for a in entered.call.arguments if a.keyword in ("", "*")]:
                    if argument.keyword or (start := start - 1) < 0:
                        each = argument._replace(unpacked=argument.unpacked + bool(argument.keyword))
                        add(found, through(self._given(each), Hop.PASSED, argument.node, argument.frame))
            else:
                for argument in entered.call.arguments:
                    if argument.keyword == "**":
                        add(found, self._entries(argument, ...))
                    elif argument.keyword not in ("", "*", *named):
                        add(found, through(self._given(argument), Hop.PASSED, argument.node, argument.frame))
        return found

    @query
    def slots(self, owner: Container) -> dict[Slot, None]:
        found = dict.fromkeys(self._initial_slots(owner))
        if owner.kind in ("list", "set", "deque", *MAPPINGS):
            for mutation in self.flow.uses.mutations_of(owner.call):
                for frame in self._changing(owner, mutation):
                    found.update(dict.fromkeys(self._mutation_slots(owner, mutation, frame)))
        return found

    def _changing(self, owner: Container, mutation: Node) -> Iterator[Frame]:
        """The frames in which the statement changes this container."""
        flow = self.flow
        frame = flow.classes.frame_near(mutation.scope, owner.call.frame)
        target = mutation.base if mutation.op is Op.SET_ITEM else mutation.callee.base

        def matches(frame: Frame) -> set[bool]:
            return {may_be_same(owner, value) for value in flow.values(target, frame) if isinstance(value, Container)}

        is_parameter = target.op is Op.NAME and bool(target.parts) and target.binding.op is Op.PARAM
        if is_parameter and not frame.call and len(matches(frame)) > 1:
            # A helper that fills several containers puts into each only what came with it.
            yield from (each for each in flow.callers.contexts(frame.scope, 1) if matches(each) == {True})
        elif True in matches(frame):
            yield frame

    def _initial_slots(self, owner: Container) -> Iterator[Slot]:
        site, frame, arguments = owner.call.site, owner.call.frame, owner.call.arguments
        if not owner.recipe and owner.kind == "dict":
            for key, value in zip(site.parts[::2], site.parts[1::2], strict=True):
                if value.op is Op.STAR:
                    yield Slot(..., Argument("", value.operand, frame), spread=True)
                else:
                    yield Slot(key.value if key.op is Op.CONST else ..., Argument("", value, frame))
        elif not owner.recipe:
            is_ordered = not site.value and owner.kind != "set"
            for position, part in enumerate(site.parts):
                is_ordered = is_ordered and part.op is not Op.STAR
                source = Argument("", part.operand, frame, 1) if part.op is Op.STAR else Argument("", part, frame)
                yield Slot(position if is_ordered else ..., source)
        elif owner.recipe == "join" and site.text == "Add" and _is_plain_row(site.left):
            # The later slots win, so the left operand's items keep their positions.
            yield from _extension(owner, arguments[1:], None)
            yield from (Slot(position, Argument("", part, frame)) for position, part in enumerate(site.left.parts))
        elif owner.recipe in ("copy", "join", "filter"):
            starts_with_function = owner.kind == "defaultdict" or owner.recipe == "filter"
            yield from _extension(owner, arguments[starts_with_function:], None)
        elif owner.recipe == "slice":
            yield from self._slice_slots(owner)
        elif owner.recipe == "arguments":
            yield from (Slot(position, argument) for position, argument in enumerate(arguments))
        elif owner.recipe == "zip row":
            plain = [argument for argument in arguments if not argument.keyword]
            yield from (Slot(position, argument._replace(unpacked=1)) for position, argument in enumerate(plain))
            # `zip(*rows)` transposes, so any item of any row may be anywhere.
            yield from (Slot(..., argument._replace(unpacked=2)) for argument in arguments if argument.keyword == "*")
        elif owner.recipe == "enumerate row" and arguments:
            yield Slot(0, Argument("", site.module.nothing, frame))
            yield Slot(1, arguments[0]._replace(unpacked=1))

    def _slice_slots(self, owner: Container) -> Iterator[Slot]:
        """Constant bounds leave items out, as `job[1:]` leaves out the function before its arguments."""
        (base, bounds), frame = owner.call.site.parts, owner.call.frame
        if base.op is Op.DISPLAY and not base.value and [part.op for part in base.parts] == [Op.STAR]:
            base = base.parts[0].operand
        is_constant = all(
            part.op is Op.NOTHING or (part.op is Op.CONST and type(part.value) is int) for part in bounds.parts
        )
        start, stop, step = (part.value if type(part.value) is int else None for part in bounds.parts)
        for source in self.flow.values(base, frame):
            if is_constant and isinstance(source, Container) and source.kind in ("list", "tuple"):
                slots = list(self.slots(source))
                if slots and [slot.key for slot in slots] == list(range(len(slots))):
                    yield from (slot._replace(key=...) for slot in slots[start : stop : step or None])
                    continue
                if source.recipe == "rest" and (start or stop):  # `*args` are unlike each other, and uncounted
                    yield Slot(..., Argument("", base.module.nothing, frame))
                    continue
            yield from _extension(owner, owner.call.arguments, None)

    def _mutation_slots(self, owner: Container, mutation: Node, frame: Frame) -> Iterator[Slot]:
        arguments = self.frames.call(mutation, frame).arguments
        if mutation.op is Op.SET_ITEM or (mutation.callee.text == "setdefault" and len(arguments) == 2):
            key, value = mutation.key, mutation.assigned
            # A registry's key and value come from one call, so its callers are kept apart.
            is_registry = owner.kind in MAPPINGS and key.op is Op.NAME and not mutation.loops() and not frame.call
            for each in self.flow.callers.contexts(frame.scope, 1) if is_registry and not frame.receiver else [frame]:
                keys = self.flow.constants(key, each) if is_registry or key.op is Op.CONST else None
                for known_key in keys or [...]:
                    yield Slot(known_key, Argument("", value, each, key.op is Op.SLICE), mutation=mutation)
        elif mutation.callee.text in EXTENDS:
            yield from _extension(owner, arguments, mutation)
        elif mutation.callee.text in APPENDS and arguments:
            yield Slot(..., arguments[-1], mutation=mutation)


def is_type_alias(node: Node) -> bool:
    """Whether a subscript has the form of `Rows = Table[int]`, at the top of a module."""
    is_subscript = node.op is Op.ITEM and node.key.op not in (Op.CONST, Op.SLICE)
    return is_subscript and node.scope.kind == "module" and any(user.op is Op.BIND for user in node.users)


def _extension(owner: Container, arguments: tuple[Argument, ...], mutation: Node | None) -> Iterator[Slot]:
    for argument in arguments:
        if owner.kind not in MAPPINGS:
            if argument.keyword in ("", "*"):
                depth = argument.unpacked + 1 + bool(argument.keyword)
                yield Slot(..., argument._replace(unpacked=min(depth, 4)), mutation=mutation)
        elif argument.keyword in ("", "**"):
            yield Slot(..., argument, spread=True, mutation=mutation)
        elif argument.keyword != "*":
            yield Slot(argument.keyword, argument, mutation=mutation)


def _is_plain_row(node: Node) -> bool:
    is_row = node.op is Op.DISPLAY and node.text in ("list", "tuple") and not node.value
    return is_row and all(part.op is not Op.STAR for part in node.parts)


def _has_unknown_key(entry: Node) -> bool:
    if entry.op is Op.SET_ITEM or (entry.op is Op.CALL and entry.callee.text == "setdefault" and not entry.users):
        return entry.key.op is not Op.CONST
    return any(user.op is Op.DISPLAY and user.text == "dict" and user.value for user in entry.users)


def _is_named_constant(key: Node, frame: Frame) -> bool:
    """Whether the name may be one: a global, a local that is bound to a literal, or an argument of a known call."""
    if key.op is not Op.NAME:
        return False
    return all(bool(frame.call) if part.op is Op.PARAM else part.assigned.op is Op.CONST for part in key.parts)


def _counts_from_end(key: Key) -> bool:
    return isinstance(key, int) and key < 0


def _present(values: Values) -> Values:
    """Reading an item either fails or gives a value."""
    if not any(isinstance(value, Gap) for value in values):
        return values
    found = {UNKNOWN if value is HIDDEN else value: trail for value, trail in values.items() if value is not MISSING}
    return found or {UNKNOWN: None}
