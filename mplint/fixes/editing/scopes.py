"""Which variable each name means. libcst's `ScopeProvider` answers this too, but five times slower."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import libcst as cst

Role = Literal["read", "parameter", "assign", "update", "loop", "delete", "define", "import", "bind", "declare"]

_FORMATTING = frozenset(
    {"lpar", "rpar", "lbracket", "rbracket", "lbrace", "rbrace", "comma", "semicolon", "colon", "equal", "dot"}
    | {"leading_lines", "lines_after_decorators", "header", "footer", "operator", "first_colon", "second_colon"}
)
# Testing for these is several times faster than `isinstance` with `CSTNode`, an abstract class.
_NOT_NODES = (str, bool, cst.MaybeSentinel)
_TARGET_ROLES: dict[type[cst.CSTNode], Role] = {
    cst.AssignTarget: "assign",
    cst.AnnAssign: "assign",
    cst.AugAssign: "update",
    cst.For: "loop",
    cst.Del: "delete",
}


@dataclass(eq=False)
class Scope:
    kind: Literal["module", "class", "function", "comprehension"]
    node: cst.CSTNode
    parent: Scope | None
    bound: set[str] = field(default_factory=set)
    declared: dict[str, type[cst.CSTNode]] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    @property
    def is_in_function(self) -> bool:
        """Whether its code waits for a `def` to be called."""
        return any(isinstance(outer.node, cst.FunctionDef) for outer in self.chain())

    def resolve(self, name: str) -> Variable:
        """The variable that `name` means here. Globals and builtins belong to the module."""
        *inner, owner = self.chain()
        for scope in inner:
            if scope.kind == "class" and scope is not self:
                continue
            if scope.declared.get(name) is cst.Global:
                break
            if name in scope.bound and name not in scope.declared:
                owner = scope
                break
        return owner.variables.setdefault(name, Variable(name, owner))


@dataclass(eq=False)
class Variable:
    name: str
    scope: Scope
    mentions: list[Mention] = field(default_factory=list)

    @property
    def writes(self) -> list[Mention]:
        return [mention for mention in self.mentions if mention.writes]

    @property
    def reads(self) -> list[Mention]:
        return [mention for mention in self.mentions if mention.reads]

    @property
    def is_global(self) -> bool:
        return self.scope.kind == "module"


@dataclass(eq=False)
class Mention:
    node: cst.Name
    scope: Scope
    role: Role

    @functools.cached_property
    def variable(self) -> Variable:
        return self.scope.resolve(self.node.value)

    @property
    def reads(self) -> bool:
        return self.role in ("read", "update")

    @property
    def writes(self) -> bool:
        return self.role not in ("read", "declare")


@functools.cache
def _fields(kind: Any) -> tuple[str, ...]:
    names = (item.name for item in dataclasses.fields(kind))
    return tuple(name for name in names if name not in _FORMATTING and "whitespace" not in name)


def children(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """The children that carry meaning, without white space and punctuation."""
    kind: Any = type(node)
    for name in _fields(kind):
        value = getattr(node, name)
        if type(value) in (tuple, list):
            yield from value
        elif value is not None and type(value) not in _NOT_NODES:
            yield value


def descendants(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """The node and everything under it."""
    stack = [node]
    while stack:
        yield (current := stack.pop())
        stack.extend(reversed(list(children(current))))


def parameters(function: cst.FunctionDef | cst.Lambda) -> list[cst.Param]:
    return [child for child in children(function.params) if isinstance(child, cst.Param)]


class Names:
    """Every mention of a variable under `root`."""

    def __init__(self, root: cst.CSTNode) -> None:
        self.module = Scope("module", root, None)
        self.mentions: list[Mention] = []
        #: The scope that evaluates each node; for a function, the one around it.
        self.scope_of: dict[cst.CSTNode, Scope] = {}
        self._extent: dict[cst.CSTNode, slice] = {}
        self._visit(root, self.module)
        for mention in self.mentions:
            mention.variable.mentions.append(mention)

    def within(self, node: cst.CSTNode) -> list[Mention]:
        return self.mentions[self._extent[node]]

    def variable(self, name: cst.Name) -> Variable:
        return self.within(name)[0].variable

    def _mention(self, name: cst.Name, scope: Scope, role: Role) -> None:
        self._extent[name] = slice(len(self.mentions), len(self.mentions) + 1)
        self.scope_of[name] = scope
        self.mentions.append(Mention(name, scope, role))
        if self.mentions[-1].writes:
            scope.bound.add(name.value)

    def _visit(self, node: cst.CSTNode | None, scope: Scope, role: Role = "read") -> None:
        if node is None:
            return
        if type(node) is cst.Name:
            self._mention(node, scope, role)
            return
        first = len(self.mentions)
        self.scope_of[node] = scope
        match node:
            case cst.Attribute() | cst.Arg():
                self._visit(node.value, scope)
            case cst.Tuple() | cst.List() | cst.Element() | cst.StarredElement():
                for child in children(node):
                    self._visit(child, scope, role)
            case cst.FunctionDef() | cst.Lambda() | cst.ClassDef():
                self._visit_definition(node, scope)
            case cst.BaseComp():
                self._visit_comprehension(node, scope)
            case cst.NamedExpr():
                self._visit(node.value, scope)
                self._visit(node.target, next(s for s in scope.chain() if s.kind != "comprehension"), "bind")
            case cst.Global() | cst.Nonlocal():
                for item in node.names:
                    scope.declared[item.name.value] = type(node)
                    self._mention(item.name, scope, "declare")
            case cst.Import() | cst.ImportFrom():
                for alias in () if isinstance(node.names, cst.ImportStar) else node.names:
                    name: cst.CSTNode = alias.asname.name if alias.asname else alias.name
                    while isinstance(name, cst.Attribute):
                        name = name.value
                    self._visit(name, scope, "import")
            case cst.WithItem():
                self._visit(node.item, scope)
                self._visit(node.asname and node.asname.name, scope, "assign")
            case cst.MatchKeywordElement():
                self._visit(node.pattern, scope)
            case cst.AsName() | cst.MatchAs() | cst.MatchStar() | cst.MatchMapping() | cst.TypeAlias():
                for child in children(node):
                    self._visit(child, scope, "bind" if isinstance(child, cst.Name) else "read")
            case _:
                target_role = _TARGET_ROLES.get(type(node))
                target = getattr(node, "target", None)
                for child in children(node):
                    self._visit(child, scope, target_role if target_role and child is target else "read")
        self._extent[node] = slice(first, len(self.mentions))

    def _visit_definition(self, node: cst.FunctionDef | cst.Lambda | cst.ClassDef, scope: Scope) -> None:
        inner = Scope("class" if isinstance(node, cst.ClassDef) else "function", node, scope)
        if not isinstance(node, cst.Lambda):
            for decorator in node.decorators:
                self._visit(decorator, scope)
            self._mention(node.name, scope, "define")
            for generic in node.type_parameters.params if node.type_parameters else ():
                self._mention(generic.param.name, inner, "bind")
        if isinstance(node, cst.ClassDef):
            for argument in (*node.bases, *node.keywords):
                self._visit(argument, scope)
        else:
            for parameter in parameters(node):
                self._visit(parameter.annotation, scope)
                self._visit(parameter.default, scope)
                self._mention(parameter.name, inner, "parameter")
            self._visit(getattr(node, "returns", None), scope)
        self._visit(node.body, inner)

    def _visit_comprehension(self, node: Any, scope: Scope) -> None:
        inner = Scope("comprehension", node, scope)
        clause = node.for_in
        while clause:
            self._visit(clause.iter, scope if clause is node.for_in else inner)
            self._visit(clause.target, inner, "loop")
            for condition in clause.ifs:
                self._visit(condition, inner)
            clause = clause.inner_for_in
        for child in children(node):
            if child is not node.for_in:
                self._visit(child, inner)
