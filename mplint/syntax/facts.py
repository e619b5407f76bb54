"""The facts of one module: a graph of small nodes in which every name is linked to its bindings."""

from __future__ import annotations

import json
from collections.abc import Iterator
from enum import IntEnum, auto
from pathlib import Path
from typing import Any

Literal = None | bool | int | float | str
Range = tuple[int, int, int, int]  # line from 1 and column from 0, for the start and the end
#: The text of the NOTHING node that stands for an annotation such as `int` or `str | None`.
SCALAR = "scalar"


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
    WHEN = auto()  # -; test
    UNLESS = auto()  # -; test
    LOOP = auto()  # -; iterable or test
    WITH = auto()  # -; context manager
    TRY = auto()  # -; the exception types that are handled
    HANDLER = auto()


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
        if self.op in (Op.ATTR, Op.STORE) and (base := self.parts[0].dotted):
            return f"{base}.{self.text}"
        return ""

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
        return [part for part, keyword in zip(self.parts[1:], self.keywords, strict=True) if not keyword]

    def __repr__(self) -> str:
        return f"<{self.op.name} {self.text or self.value!r} {self.module.path.name}:{self.range[0]}>"


class Scope:
    """A module, class, function or lambda. A comprehension is part of the scope around it."""

    __slots__ = (
        "annotation",
        "by_op",
        "decorators",
        "definition",
        "kind",
        "module",
        "name",
        "names",
        "params",
        "parent",
    )

    def __init__(self, kind: str, name: str, parent: Scope | None, module: Module) -> None:
        self.kind = kind
        self.name = name
        self.parent = parent
        self.module = module
        self.definition: Node
        #: A function's parameters, or the annotated fields of a class.
        self.params: list[Node] = []
        #: What each name is bound to at the end of a module or class body.
        self.names: dict[str, Node] = {}
        #: The call that applies each decorator, innermost first.
        self.decorators: list[Node] = []
        self.annotation: Node | None = None
        self.by_op: dict[Op, list[Node]] = {}

    def nodes(self, op: Op) -> list[Node]:
        return self.by_op.get(op, [])

    @property
    def is_function(self) -> bool:
        return self.kind in ("function", "lambda")

    @property
    def owner(self) -> Scope | None:
        """The class whose body defines this function."""
        return self.parent if self.is_function and self.parent and self.parent.kind == "class" else None

    @property
    def enclosing_function(self) -> Scope | None:
        scope = self.parent
        while scope is not None and not scope.is_function:
            scope = scope.parent
        return scope

    @property
    def qualified_name(self) -> str:
        return self.name if not self.parent or not self.parent.parent else f"{self.parent.qualified_name}.{self.name}"

    def decorator_names(self) -> list[str]:
        """The last name of each decorator: `no_grad` for `@torch.no_grad()`."""
        applied = (call.parts[0] for call in self.decorators)
        return [(node.parts[0] if node.op is Op.CALL else node).text for node in applied]

    def is_within(self, other: Scope) -> bool:
        scope: Scope | None = self
        while scope is not None and scope is not other:
            scope = scope.parent
        return scope is not None

    def __repr__(self) -> str:
        return f"<{self.kind} {self.qualified_name} {self.module.path.name}>"


class Module:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.nodes: list[Node] = []
        self.scopes: list[Scope] = []
        self._by_text: dict[str, list[Node]] = {}

    @property
    def top(self) -> Scope:
        return self.scopes[0]

    def named(self, text: str, op: Op) -> list[Node]:
        """The nodes of one kind with this text. An import is found by the name that it takes."""
        return [node for node in self._by_text.get(text, ()) if node.op is op]

    def link(self) -> None:
        """Add the look-up tables and the links from each node to its users."""
        by_text = self._by_text
        for node in self.nodes:
            for part in node.parts:
                part.users.append(node)
            node.scope.by_op.setdefault(node.op, []).append(node)
            if node.op is Op.IMPORT:
                by_text.setdefault(str(node.value or node.text.rpartition(".")[2]), []).append(node)
            elif node.text:
                by_text.setdefault(node.text, []).append(node)
        self.nodes[0].users.clear()

    def encode(self) -> bytes:
        number = {scope: index for index, scope in enumerate(self.scopes)}
        scopes = [
            (
                scope.kind,
                scope.name,
                number[scope.parent] if scope.parent else None,
                scope.definition.order,
                [param.order for param in scope.params],
                {name: binding.order for name, binding in scope.names.items()},
                [call.order for call in scope.decorators],
                scope.annotation.order if scope.annotation else None,
            )
            for scope in self.scopes
        ]
        nodes = [
            (
                node.op,
                node.text,
                [part.order for part in node.parts],
                number[node.scope],
                node.guard.order if node.guard else 0,
                node.range,
                node.keywords or node.value,
            )
            for node in self.nodes
        ]
        return json.dumps([scopes, nodes], separators=(",", ":")).encode()

    @classmethod
    def decode(cls, path: Path, data: bytes) -> Module:
        module = cls(path)
        scopes, nodes = module.scopes, module.nodes
        scope_rows: list[Any]
        scope_rows, node_rows = json.loads(data)
        for kind, name, parent, *_ in scope_rows:
            scopes.append(Scope(kind, name, None if parent is None else scopes[parent], module))
        for order, (op, text, _, scope, guard, where, extra) in enumerate(node_rows):
            node = Node(_OPS[op], text, [], scopes[scope], nodes[guard] if guard else None, tuple(where), order)
            if type(extra) is list:
                node.keywords = tuple(extra)
            else:
                node.value = extra
            nodes.append(node)
        for node, row in zip(nodes, node_rows, strict=True):
            if row[2]:
                node.parts = [nodes[part] for part in row[2]]
        for scope, (*_, definition, params, names, decorators, annotation) in zip(scopes, scope_rows, strict=True):
            scope.definition = nodes[definition]
            scope.definition.body = scope
            scope.params = [nodes[param] for param in params]
            scope.names = {name: nodes[binding] for name, binding in names.items()}
            scope.decorators = [nodes[call] for call in decorators]
            scope.annotation = nodes[annotation] if annotation else None
        module.link()
        return module


_OPS = {op.value: op for op in Op}
