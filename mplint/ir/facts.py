"""The facts of one module: a graph of small nodes in which every name is linked to its bindings."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from pathlib import Path
from typing import Protocol, cast

Literal = None | bool | int | float | str
Range = tuple[int, int, int, int]  # line from 1 and column from 0, for the start and the end
#: The text of the NOTHING node that stands for an annotation such as `int` or `str | None`.
SCALAR = "scalar"
#: The name under which a class body holds its metaclass.
METACLASS = "<metaclass>"
_ROOM = 1 << 24


class Op(IntEnum):
    """The kinds of node. Each comment gives the node's `text`, then its `parts`."""

    NOTHING = auto()  # an absent default or annotation
    OPAQUE = auto()  # -; operands of an expression whose value does not matter
    CONST = auto()  # -; -. The constant is `value`
    NAME = auto()  # name; the bindings that reach it, none for a global or builtin
    BIND = auto()  # name; value. `value` is True under a `global` declaration
    PARAM = auto()  # name; default, annotation. `value` is "", "*", "**" or "keyword"
    IMPORT = auto()  # module, with leading dots; -. `value` is the name after `from ... import`
    ATTR = auto()  # attribute; object, then the store that this function has just made, if any
    ITEM = auto()  # -; container, key
    SLICE = auto()  # -; bounds
    ELEMENT = auto()  # -; iterable. `value` is the position when unpacking
    ENTER = auto()  # -; context manager
    CALL = auto()  # -; callee, arguments. `keywords` names each argument: "", "*", "**" or its keyword
    DISPLAY = auto()  # list, tuple, set, dict or generator; items, or keys and values. `value` marks a comprehension
    STAR = auto()  # -; what a display unpacks
    CHOOSE = auto()  # -; test, value if true, value if false
    MERGE = auto()  # -; alternatives
    BOOL = auto()  # and, or; left, right
    NOT = auto()  # -; operand
    COMPARE = auto()  # operator; left, right
    BINARY = auto()  # operator; operands
    FUNCTION = auto()  # name; -. `body` is its scope
    CLASS = auto()  # name; bases. `body` is its scope
    STORE = auto()  # attribute; object, value
    SET_ITEM = auto()  # -; container, key, value
    DELETE = auto()  # -; the ATTR or ITEM
    RETURN = auto()  # -; value
    YIELD = auto()  # -; value
    RAISE = auto()  # -; exception
    # Guards. A node's `guard` is the innermost one, whose own `guard` is the next.
    WHEN = auto()  # "assert" after one; test
    UNLESS = auto()  # -; test
    LOOP = auto()  # -; iterable or test
    WITH = auto()  # -; context manager
    TRY = auto()  # -; the exception types that are handled
    HANDLER = auto()


def _part(index: int) -> Node:
    """A named field of a node. It is typed as what it gives, as a dataclass's field is."""
    return cast("Node", property(lambda node: node.parts[index]))


class Node:
    """An expression, binding, effect or guard. Within a module, `order` is the order of evaluation."""

    __slots__ = ("body", "guard", "keywords", "op", "order", "parts", "range", "scope", "text", "users", "value")

    def __init__(
        self, op: Op, text: str, parts: list[Node], scope: Scope, guard: Node | None, where: Range, order: int
    ) -> None:
        self.op = op
        self.text = text
        self.parts = parts
        self.scope = scope
        self.guard = guard
        self.range = where
        self.order = order
        self.value: Literal = None
        self.keywords: tuple[str, ...] = ()
        self.body: Scope | None = None
        self.users: list[Node] = []

    # The parts by name. Each is only for the kinds of node beside it.
    callee = _part(0)  # CALL
    base = _part(0)  # ATTR, STORE, ITEM, SET_ITEM
    key = _part(1)  # ITEM, SET_ITEM
    assigned = _part(-1)  # BIND, STORE, SET_ITEM, and a call of `setattr`
    binding = _part(0)  # NAME: the first that reaches it
    default, annotation = _part(0), _part(1)  # PARAM
    test = _part(0)  # WHEN, UNLESS, CHOOSE
    left, right = _part(0), _part(1)  # BOOL, COMPARE, BINARY
    operand = _part(0)  # any other kind that has one part

    @property
    def arguments(self) -> list[Node]:
        """Of a CALL, with or without keyword."""
        return self.parts[1:]

    @property
    def module(self) -> Module:
        return self.scope.module

    @property
    def place(self) -> tuple[Path, Range, int]:
        """A key that sorts nodes the same way on every run."""
        return self.scope.module.path, self.range, self.order

    @property
    def dotted(self) -> str:
        """`a.b.c` for a chain of attributes on a name, else the empty string."""
        if self.op in (Op.NAME, Op.BIND, Op.PARAM):
            return self.text
        if self.op in (Op.ATTR, Op.STORE) and (base := self.base.dotted):
            return f"{base}.{self.text}"
        return ""

    @property
    def imported_as(self) -> str:
        """The text, or for a name that `from ... import ... as` gave, the name that it has at home."""
        binding = (self.binding if self.parts else self.module.top.names.get(self.text)) if self.op is Op.NAME else None
        source = binding.assigned if binding and binding.op is Op.BIND else self
        return str(source.value) if source.op is Op.IMPORT and source.value else self.text

    def guards(self) -> Iterator[Node]:
        guard = self.guard
        while guard is not None:
            yield guard
            guard = guard.guard

    def loops(self) -> list[Node]:
        return [guard for guard in self.guards() if guard.op is Op.LOOP]

    def keyword(self, name: str) -> Node | None:
        """The argument of this call that is written `name=...`."""
        return self.parts[self.keywords.index(name) + 1] if name in self.keywords else None

    def positional(self) -> list[Node]:
        """The arguments of this call that have neither keyword nor star."""
        return [part for part, keyword in zip(self.arguments, self.keywords, strict=True) if not keyword]

    def __repr__(self) -> str:
        return f"<{self.op.name} {self.text or self.value!r} {self.module.path.name}:{self.range[0]}>"


class Parameter(Node):
    """Its users are in its function's body, which may not be lowered yet."""

    __slots__ = ("_users",)

    @property
    def users(self) -> list[Node]:
        if self.scope.body_row:
            self.scope.module.bodies.lower(self.scope)
        return self._users

    @users.setter
    def users(self, users: list[Node]) -> None:
        self._users = users


class Scope:
    """A module, class, function or lambda. A comprehension is part of the scope around it."""

    __slots__ = (
        "annotation",
        "body_row",
        "by_op",
        "children",
        "decorator_names",
        "decorators",
        "definition",
        "enclosing_function",
        "is_function",
        "kind",
        "makes_local",
        "module",
        "name",
        "names",
        "owner",
        "params",
        "parent",
    )

    def __init__(self, kind: str, name: str, parent: Scope | None, module: Module) -> None:
        self.kind = kind
        self.name = name
        self.parent = parent
        self.module = module
        self.is_function = kind in ("function", "lambda")
        #: The class whose body defines this function.
        self.owner = parent if self.is_function and parent and parent.kind == "class" else None
        self.enclosing_function: Scope | None = parent and (parent if parent.is_function else parent.enclosing_function)
        #: While the function's body is not lowered, the row of its `def`.
        self.body_row = 0
        #: Whether it defines anything that pickle cannot name. The map says so before it is lowered.
        self.makes_local = False
        self.children: list[Scope] = []
        self.definition: Node
        #: A function's parameters, or the annotated fields of a class.
        self.params: list[Node] = []
        #: What each name is bound to at the end of a module or class body.
        self.names: dict[str, Node] = {}
        #: The call that applies each decorator, innermost first.
        self.decorators: list[Node] = []
        #: The last name of each: `no_grad` for `@torch.no_grad()`.
        self.decorator_names: Sequence[str] = ()
        self.annotation: Node | None = None
        self.by_op: dict[Op, list[Node]] = {}

    def nodes(self, op: Op) -> list[Node]:
        if self.body_row:
            self.module.bodies.lower(self)
        return self.by_op.get(op, [])

    def walk(self) -> Iterator[Scope]:
        """This scope and all those inside it."""
        if self.body_row:
            self.module.bodies.lower(self)
        yield self
        for child in self.children:
            yield from child.walk()

    def lowered(self) -> Iterator[Scope]:
        """The same, but for those in bodies that nothing has needed yet."""
        yield self
        for child in self.children:
            yield from child.lowered()

    @property
    def qualified_name(self) -> str:
        return self.name if not self.parent or not self.parent.parent else f"{self.parent.qualified_name}.{self.name}"

    def is_within(self, other: Scope) -> bool:
        scope: Scope | None = self
        while scope is not None and scope is not other:
            scope = scope.parent
        return scope is not None

    def __repr__(self) -> str:
        return f"<{self.kind} {self.qualified_name} {self.module.path.name}>"


class Bodies(Protocol):
    """Lowers the bodies of a module's outermost functions. What is found never depends on which came first."""

    def lower(self, function: Scope) -> None: ...

    def lower_with(self, word: str, op: Op, beside: str = "") -> None: ...

    def lower_stores(self, cls: Scope) -> None:
        """The methods that may set an attribute of `self`."""


class Module:
    def __init__(self, path: Path, bodies: Bodies) -> None:
        self.path = path
        self.bodies = bodies
        self.top: Scope
        #: Stands for an absent default or annotation.
        self.nothing: Node
        self._by_text: dict[str, list[Node]] = {}
        self._named: dict[tuple[str, Op, str], list[Node]] = {}

    def named(self, text: str, op: Op, beside: str = "") -> list[Node]:
        """The nodes of one kind with this text. An import is found by the name that it takes, a string by its value.

        With `beside`, those in functions that do not mention that word may be missing: the caller must not want them.
        So may the bindings of local variables.
        """
        found = self._named.get((text, op, beside))
        if found is None:
            self.bodies.lower_with(text, op, beside)
            found = [node for node in self._by_text.get(text, ()) if node.op is op]
            found.sort(key=_order)
            self._named[text, op, beside] = found
        return found

    def global_bindings(self, name: str) -> list[Node]:
        """The assignments to a global, at module level and in functions."""
        return [node for node in self.named(name, Op.BIND) if node.value or node.scope is self.top]

    def imports(self) -> list[Node]:
        self.bodies.lower_with("", Op.IMPORT)
        return sorted((node for scope in self.top.lowered() for node in scope.by_op.get(Op.IMPORT, ())), key=_order)

    def link(self, piece: Piece) -> None:
        """Add the piece to the look-up tables, and link each of its nodes to its users."""
        if piece.function is None:
            self.top, self.nothing = piece.scopes[0], piece.nodes[0]
        for scope in piece.scopes:
            if scope.parent:
                scope.parent.children.append(scope)
                if scope.kind == "lambda" or scope.enclosing_function:
                    scope.parent.makes_local = scope.makes_local = True
            if applied := [call.callee for call in scope.decorators]:
                scope.decorator_names = [(node.callee if node.op is Op.CALL else node).imported_as for node in applied]
        by_text = self._by_text
        for node in piece.nodes:
            for part in node.parts:
                part.users.append(node)
            op, text = node.op, node.text
            node.scope.by_op.setdefault(op, []).append(node)
            if op is _IMPORT:
                text = str(node.value or text.rpartition(".")[2])
            elif op is _CONST and type(node.value) is str:
                text = node.value
            if text:
                by_text.setdefault(text, []).append(node)
        self.nothing.users.clear()


class Piece:
    """The nodes and scopes that are made at one time: a module's outline, or the body of a function."""

    def __init__(self, module: Module, function: Scope | None) -> None:
        self.module = module
        self.function = function
        self.nodes: list[Node] = []
        self.scopes: list[Scope] = []
        #: The `order` of each node. The outline leaves room for the bodies.
        self.orders = range(0, _ROOM**2, _ROOM)
        if function is not None:
            self.orders = range([function.definition, *function.params][-1].order + 1, _ROOM**2)

    def surroundings(self) -> tuple[list[Node], list[Scope]]:
        """All that the piece can refer to outside itself."""
        return ([self.module.nothing, *self.function.params], [self.function]) if self.function else ([], [])


_IMPORT, _CONST = Op.IMPORT, Op.CONST
_order = operator.attrgetter("order")
