"""What an expression can be, and how it came to be that."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, TypeAlias

from mplint.ir.facts import Literal, Node, Scope


class Frame:
    """One way to be running a scope. Frames are interned, so equal ones are identical.

    A frame with no `call` is *open*: it stands for every call, or every call on its `receiver`.
    """

    __slots__ = ("alone", "call", "closure", "depth", "has_lost_caller", "receiver", "scope")

    def __init__(
        self, scope: Scope, call: Call | None, closure: Frame | None, receiver: Value | None, depth: int
    ) -> None:
        self.scope = scope
        self.call = call
        self.closure = closure
        self.receiver = receiver
        self.depth = depth
        #: It stands for one call, which has been forgotten.
        self.has_lost_caller = False
        #: What the solver counts as read when a query is about this frame.
        self.alone: frozenset[object] = frozenset([self])

    def calls(self) -> Iterator[Call]:
        """The known calls that led here, innermost first."""
        call = self.call
        while call is not None:
            yield call
            call = call.frame.call

    def __repr__(self) -> str:
        return f"<{self.scope.name}{f' from {self.call.site} in {self.call.frame}' if self.call else ''}>"


class Argument(NamedTuple):
    keyword: str  # "", "*", "**" or a name
    node: Node
    frame: Frame
    #: How many times to take the items of the node's value: `pool.map` passes each item of its iterable.
    unpacked: int = 0


class _Symbol(Enum):
    __hash__ = object.__hash__  # Enum's own is written in Python, and these are hashed constantly


class Caller(_Symbol):
    CODE = auto()
    #: A library calls back, in the same process.
    LIBRARY = auto()
    #: A library calls back in another process.
    WORKER = auto()
    #: Nothing in the project makes the call; whoever uses the project does.
    USER = auto()


class Call(NamedTuple):
    site: Node
    frame: Frame
    arguments: tuple[Argument, ...]
    by: Caller = Caller.CODE


class Gap(_Symbol):
    """Stands where no value is known. It is never reported."""

    UNKNOWN = auto()
    #: No such key or argument was given.
    MISSING = auto()
    #: It could only be inside a `*args` or `**kwargs` that is itself unknown.
    HIDDEN = auto()


UNKNOWN, MISSING, HIDDEN = Gap

# Values are tuples, for the speed of their hash. No two kinds have fields of the same types, so none are equal.


class Constant(NamedTuple):
    site: Node

    @property
    def value(self) -> Literal:
        return self.site.value


class Term(NamedTuple):
    """A comparison, a sum or the like, which is only worked out when a condition needs it."""

    site: Node
    frame: Frame


class ModuleValue(NamedTuple):
    path: Path


class External(NamedTuple):
    """Something that is imported from outside the project."""

    name: str


class Function(NamedTuple):
    scope: Scope
    closure: Frame | None


class Class(NamedTuple):
    scope: Scope
    closure: Frame | None


class Instance(NamedTuple):
    """An instance made by one call. With no call, any instance of the class or of a subclass."""

    cls: Class
    call: Call | None


class Bound(NamedTuple):
    function: Function
    receiver: Value


class Super(NamedTuple):
    receiver: Value
    after: Scope


class Partial(NamedTuple):
    """The first argument of `call`, with the other arguments already given."""

    call: Call


class Container(NamedTuple):
    """A list, dict, generator and so on. `recipe` says how its items follow from `call`."""

    kind: str
    call: Call
    recipe: str = ""


class Object(NamedTuple):
    """Made by a library. If only an annotation shows it, `call.by` is the user."""

    type: str
    call: Call
    #: The object whose method or item gave this one.
    source: Value | None = None


class Member(NamedTuple):
    """An attribute, usually a method, that a library or Python itself provides."""

    owner: Value
    name: str


class Tensor(NamedTuple):
    """Operations keep `site`, so that every value derived from a tensor has the same origin."""

    site: Node
    #: "", "leaf", "graph", or "output" for a model's result that holds tensors with a graph.
    grad: str = ""
    #: The expression that names its device, if that may be CUDA.
    device: Argument | None = None
    #: The module whose weights give it grad.
    module: Value | None = None


Value: TypeAlias = (
    Gap
    | Constant
    | Term
    | ModuleValue
    | External
    | Function
    | Class
    | Instance
    | Bound
    | Super
    | Partial
    | Container
    | Object
    | Member
    | Tensor
)


class Hop(Enum):
    MADE = auto()
    BOUND = auto()
    PASSED = auto()
    RETURNED = auto()
    STORED = auto()
    PUT = auto()
    COMPUTED = auto()
    WHEN = auto()  # only if the node is true
    UNLESS = auto()
    ENTERED = auto()  # by the frame's call, which is one of all those that an open frame stands for
    ASSUMED = auto()  # from an annotation
    OVERRIDDEN = auto()  # only if the node, a later store to the same place, does not run


class Trail(NamedTuple):
    """A value's provenance, latest hop first."""

    hop: Hop
    node: Node
    frame: Frame
    earlier: Trail | None
    #: Other ways by which the same value gets here.
    others: tuple[Trail, ...] = ()

    def hops(self) -> Iterator[Trail]:
        """Those of the first way."""
        trail: Trail | None = self
        while trail is not None:
            yield trail
            trail = trail.earlier

    def way(self, is_open: Callable[[Trail], bool]) -> Trail | None:
        """The first way all of whose hops are open, without the others."""
        closed: set[int] = set()

        def follow(trail: Trail) -> Trail | None:
            for hop in () if id(trail) in closed else (trail, *trail.others):
                if is_open(hop) and ((rest := hop.earlier and follow(hop.earlier)) or hop.earlier is None):
                    return hop if rest is hop.earlier and not hop.others else Trail(hop.hop, hop.node, hop.frame, rest)
            closed.add(id(trail))
            return None

        return follow(self)

    def or_else(self, other: Trail) -> Trail:
        ways = (self, *self.others)
        if len(ways) >= MAX_WAYS or any(way.node is other.node and way.earlier is other.earlier for way in ways):
            return self
        return _new(Trail, (*self[:4], (*self.others, other, *other.others)[: MAX_WAYS - 1]))


_new = tuple.__new__
#: Ways that are kept where several meet.
MAX_WAYS = 4

#: The order is the order of discovery, which is the same on every run.
Values: TypeAlias = dict[Value, Trail | None]


def through(values: Values, hop: Hop, node: Node, frame: Frame) -> Values:
    # The hottest allocation of a run. A named tuple's own constructor is written in Python.
    return {value: _new(Trail, (hop, node, frame, trail, ())) for value, trail in values.items()}


def add(into: Values, values: Values, inherited: Trail | None = None) -> Values:
    """Merge the values and their ways. A value with no trail takes `inherited`."""
    if not into and inherited is None:
        into.update(values)  # which reuses their hashes
        return into
    for value, own in values.items():
        trail = own or inherited
        first = into.setdefault(value, trail)
        if first is not trail and first and trail and type(value) is not Gap:
            into[value] = first.or_else(trail)
    return into


def known(values: Values) -> Values:
    return {value: trail for value, trail in values.items() if not isinstance(value, Gap)}


def creation(value: Value) -> Call | None:
    """The call or display that made this object."""
    return value.call if isinstance(value, Instance | Object | Container | Partial) else None
