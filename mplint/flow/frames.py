"""Makes frames, keeps them finite, and relates them to each other."""

from __future__ import annotations

from collections.abc import Callable

from mplint.flow.values import (
    UNKNOWN,
    Argument,
    Call,
    Caller,
    Container,
    Frame,
    Instance,
    Object,
    Partial,
    Value,
    creation,
)
from mplint.ir.facts import Node, Scope

#: Calls that a frame remembers. Older ones are forgotten.
MAX_DEPTH = 7
MAX_ARGUMENTS = 64


class Frames:
    def __init__(self) -> None:
        self._interned: dict[tuple[object, ...], Frame] = {}

    def open(self, scope: Scope) -> Frame:
        return self._interned.get((scope, None, None, None)) or self.make(scope, None, None, None)

    def make(self, scope: Scope, call: Call | None, closure: Frame | None, receiver: Value | None) -> Frame:
        if closure is not None and (closure.depth == 0 or closure.depth > MAX_DEPTH):
            closure = None
        call = call and self.finite(call)
        made = creation(receiver) if receiver is not None else None
        key = scope, call, closure, receiver
        frame = self._interned.get(key)
        if frame is None:
            depths = [_depth(part) + 1 for part in (call, made) if part is not None]
            depth = max([*depths, closure.depth + 1 if closure else 0, receiver is not None])
            frame = self._interned[key] = Frame(scope, call, closure, receiver, depth)
        return frame

    def of(self, scope: Scope, frame: Frame) -> Frame:
        """The frame of a scope that is, or encloses, the scope of `frame`."""
        outer: Frame | None = frame
        while outer is not None:
            if outer.scope is scope:
                return outer
            outer = outer.closure
        function = scope.enclosing_function
        if scope.kind == "class" and function is not None:
            return self.make(scope, None, self.of(function, frame), None)
        return self.open(scope)

    def closure_for(self, scope: Scope, frame: Frame) -> Frame | None:
        """What a function or class that is defined in `frame` closes over."""
        function = scope.enclosing_function
        closure = self.of(function, frame) if function else None
        return closure if closure and closure.depth else None

    def call(self, site: Node, frame: Frame) -> Call:
        """The call as it is written."""
        arguments = zip(site.keywords, site.arguments, strict=False)
        return Call(site, frame, tuple(Argument(keyword, node, frame) for keyword, node in arguments))

    def by_user(self, site: Node) -> Call:
        """A call from outside the project, with any arguments."""
        frame, nothing = self.open(site.scope), site.module.nothing
        return Call(site, frame, (Argument("*", nothing, frame), Argument("**", nothing, frame)), Caller.USER)

    def blind(self, scope: Scope) -> Frame:
        """A frame in which nothing is known of the arguments, not even of `self`."""
        return self.make(scope, self.by_user(scope.definition), None, UNKNOWN if scope.owner else None)

    def finite(self, call: Call) -> Call:
        """The call, without the calls that led to it if they are too many or include this one."""
        if _is_recursive(call):
            return _rebased(call, lambda scope: self.blind(scope) if scope.is_function else self.open(scope))
        return call if _depth(call) < MAX_DEPTH else self.without_callers(call)

    def without_callers(self, call: Call) -> Call:
        return _rebased(call, self._forgetful)

    def _forgetful(self, scope: Scope) -> Frame:
        if scope.is_function and (scope,) not in self._interned:
            self._interned[scope,] = frame = Frame(scope, None, None, None, 0)
            frame.has_lost_caller = True
        return self._interned.get((scope,)) or self.open(scope)


def _rebased(call: Call, frame_of: Callable[[Scope], Frame]) -> Call:
    arguments = (argument._replace(frame=frame_of(argument.node.scope)) for argument in call.arguments)
    return call._replace(frame=frame_of(call.site.scope), arguments=tuple(arguments)[:MAX_ARGUMENTS])


def _depth(call: Call) -> int:
    depth = call.frame.depth
    for argument in call.arguments:
        if argument.frame.depth > depth:
            depth = argument.frame.depth
    return depth


def _is_recursive(call: Call) -> bool:
    return len(call.arguments) > MAX_ARGUMENTS or any(outer.site is call.site for outer in call.frame.calls())


def may_be_same(first: Value | None, second: Value | None) -> bool:
    """Whether two values may be one object, seen through frames that remember more or less."""
    if first is None or second is None or first == second:
        return True
    if not isinstance(first, Instance | Object | Container | Partial) or type(first) is not type(second):
        return False
    one, other = creation(first), creation(second)
    if one is None or other is None:
        return True
    if isinstance(first, Instance) and isinstance(second, Instance) and first.cls.scope is not second.cls.scope:
        return False
    return one.site is other.site and frames_agree(one.frame, other.frame)


def frames_agree(first: Frame, second: Frame) -> bool:
    if first is second:
        return True
    if not may_be_same(first.receiver, second.receiver):
        return False
    if first.call is None or second.call is None:
        return True
    return first.call.site is second.call.site and frames_agree(first.call.frame, second.call.frame)
