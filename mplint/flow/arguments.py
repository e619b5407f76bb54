"""Matches arguments to parameters, through `*args` and `**kwargs`."""

from __future__ import annotations

import math
from collections.abc import Iterable

from mplint.flow.classes import self_parameter, takes_class
from mplint.flow.part import Part
from mplint.flow.values import (
    HIDDEN,
    MISSING,
    UNKNOWN,
    Argument,
    Call,
    Caller,
    Class,
    Container,
    External,
    Frame,
    Gap,
    Hop,
    Instance,
    Trail,
    Values,
    add,
    through,
)
from mplint.ir.facts import Node, Op


class Arguments(Part):
    def find(self, call: Call, position: int | None, name: str) -> Values:
        """The argument at a position or under a name. It includes `MISSING` if it may not be given."""
        found: Values = {}
        index: int | None = 0
        for argument in call.arguments:
            if (argument.keyword == name and name) or (
                not argument.keyword and index == position and index is not None
            ):
                return self._passed(self.flow.given(argument), argument)
            if not argument.keyword and index is not None:
                index += 1
            elif argument.keyword == "*":
                if index is not None and position is not None and position >= index:
                    add(found, self._unpacked(argument, position - index))
                index = None
            elif argument.keyword == "**" and name and not _is_removed_before(argument.node, name):
                unpacked = self._unpacked(argument, name)
                if unpacked and MISSING not in unpacked:
                    return {value: trail for value, trail in add(found, unpacked).items() if value is not MISSING}
                add(found, unpacked)
        return found or {MISSING: None}

    def _unpacked(self, argument: Argument, key: int | str) -> Values:
        found: Values = {}
        for source, trail in self.flow.given(argument).items():
            if isinstance(source, Container):
                add(found, self.flow.containers.unpacked_item(source, key), trail)
            else:
                add(found, {HIDDEN: None, MISSING: None})
        return self._passed(found, argument)

    def _passed(self, values: Values, argument: Argument) -> Values:
        if argument.node.op is Op.NOTHING:
            return values
        return through(values, Hop.PASSED, argument.node, argument.frame)

    def parameter(self, param: Node, frame: Frame) -> Values:
        scope = param.scope
        if param is self_parameter(scope) and scope.owner is not None:
            if frame.receiver is not None:
                return {frame.receiver: None}
            if frame.call is None or frame.call.by is Caller.USER:
                if scope.name != "__new__" and (defined := self.flow.classes.made_in(scope)):
                    return defined
                cls = Class(scope.owner, frame.closure)
                return {cls if takes_class(scope) else Instance(cls, None): None}
        if param.value in ("*", "**"):
            return {Container("tuple" if param.value == "*" else "dict", Call(param, frame, ()), "rest"): None}
        found: Values = {}
        for entered in self.flow.callers.invocations(frame):
            assert entered.call is not None
            given = self.bound(param, entered, self.position(param, entered), [entered.call])
            add(found, given if entered is frame else _entering(given, param, entered))
        return found

    def position(self, param: Node, frame: Frame) -> int | None:
        """Which of the arguments of the frame's call goes to this parameter."""
        if param.value == "keyword":
            return None
        assert frame.call is not None
        is_bound = frame.receiver is not None or (frame.call.by is Caller.USER and self_parameter(param.scope))
        return param.scope.params.index(param) - bool(is_bound)

    def bound(self, param: Node, frame: Frame, position: int | None, calls: Iterable[Call]) -> Values:
        """What these calls give the parameter, with its default and its annotation filling the gaps."""
        given: Values = {}
        for call in calls:
            add(given, self.find(call, position, param.text))
            if call.by is Caller.USER:
                add(given, self._configured(param))
        found = {UNKNOWN if value is HIDDEN else value: trail for value, trail in given.items() if value is not MISSING}
        default, annotation = param.parts
        if MISSING in given and default.op is not Op.NOTHING:
            add(found, self._default(default, frame))
        if all(isinstance(value, Gap) for value in given) and (UNKNOWN in given or HIDDEN in given):
            add(found, self.annotated(annotation))
        return found or ({UNKNOWN: None} if given else {})

    def _default(self, default: Node, frame: Frame) -> Values:
        is_field = default.op is Op.CALL and default.callee.imported_as in self.flow.library.names("record-fields")
        if is_field and (factory := default.keyword("default_factory") or default.keyword("factory")):
            call = Call(default, self.frames.of(default.scope, frame), ())
            return self.flow.calls.apply_each(self.flow.values(factory, frame), call)
        return self.flow.values((default.keyword("default") or default) if is_field else default, frame)

    def annotated(self, annotation: Node) -> Values:
        found: Values = {}
        for part in annotation.parts if annotation.op is Op.MERGE else [annotation]:
            for value in self.flow.values(part):
                if isinstance(value, Class):
                    found[Instance(value, None)] = Trail(Hop.ASSUMED, part, self.frames.open(part.scope), None)
                elif isinstance(value, External):
                    add(found, self.flow.library.annotated(value.name, part))
        return found

    def _configured(self, param: Node) -> Values:
        """The objects that a config file gives to the constructor which it names."""
        cls = param.scope.owner if param.scope.name == "__init__" else None
        found: Values = {}
        if cls is not None:
            for config in self.flow.code.project.dotted_targets():
                inner = config.arguments.get(param.text) if config.name.endswith(f".{cls.name}") else None
                if name := getattr(inner, "name", ""):
                    named = self.flow.names.named_by(cls.module.path, name)
                    add(found, {Instance(value, None): None for value in named if isinstance(value, Class)})
        return found


def _entering(values: Values, param: Node, entered: Frame) -> Values:
    return {
        value: trail if isinstance(value, Gap) else Trail(Hop.ENTERED, param, entered, trail)
        for value, trail in values.items()
    }


def removed_keys(binding: Node, before: float = math.inf) -> set[object]:
    """The keys that the function pops or deletes from the dict in this variable."""
    accesses = [access for read in binding.users if read.order < before for access in read.users]
    keys = [user.arguments[:1] for access in accesses if access.text == "pop" for user in access.users]
    keys += [access.parts[1:] for access in accesses if any(user.op is Op.DELETE for user in access.users)]
    return {key[0].value for key in keys if key and key[0].op is Op.CONST}


def _is_removed_before(mapping: Node, key: str) -> bool:
    return mapping.op is Op.NAME and any(key in removed_keys(binding, mapping.order) for binding in mapping.parts)
