"""One file's syntax tree, with the scope, parent and variable of each node."""

from __future__ import annotations

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mplint.workspace.source import Source

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_SINGLETONS = (ast.expr_context, ast.operator, ast.cmpop, ast.boolop, ast.unaryop)


class NotShownError(Exception):
    """The code that would show a fix to be safe cannot be read."""


class Variable(NamedTuple):
    scope: ast.AST
    name: str

    @property
    def is_global(self) -> bool:
        return isinstance(self.scope, ast.Module)


def parent(node: ast.AST) -> ast.AST:
    """A module is its own parent."""
    found: ast.AST = vars(node)["parent"]
    return found


def scope_of(node: ast.AST) -> ast.AST:
    """The module, class, function or comprehension that evaluates the node."""
    found: ast.AST = vars(node)["scope"]
    return found


def file_of(node: ast.AST) -> File:
    found: File = vars(node)["file"]
    return found


def ancestors(node: ast.AST) -> Iterator[ast.AST]:
    """The node itself, then each node around it."""
    while not isinstance(node, ast.Module):
        yield node
        node = parent(node)
    yield node


def function_of(node: ast.AST) -> ast.AST:
    """The function whose call runs the node, else the module."""
    scope = scope_of(node)
    while not isinstance(scope, Function | ast.Module):
        scope = scope_of(scope)
    return scope


def variable_of(node: ast.AST, name: str) -> Variable:
    """What `name` means where `node` stands. Builtins belong to the module."""
    known: dict[str, Variable] = vars(scope_of(node)).setdefault("variables", {})
    if name not in known:
        known[name] = _looked_up(file_of(node), scope_of(node), name)
    return known[name]


def _looked_up(file: File, scope: ast.AST, name: str) -> Variable:
    is_innermost = True
    while not isinstance(scope, ast.Module):
        if is_innermost or not isinstance(scope, ast.ClassDef):
            declared = file.declared.get((scope, name))
            if declared is ast.Global:
                break
            if declared is None and (scope, name) in file.bound:
                return Variable(scope, name)
        scope, is_innermost = scope_of(scope), False
    return Variable(file.tree, name)


def bindings(variable: Variable) -> list[ast.AST]:
    """Each name, parameter, definition or import that gives the variable a value."""
    known: dict[str, list[ast.AST]] = vars(variable.scope).setdefault("bindings", {})
    if variable.name not in known:
        binders = file_of(variable.scope).binders.get(variable.name, ())
        known[variable.name] = [node for node in binders if variable_of(node, variable.name) == variable]
    return list(known[variable.name])


def variables_of(scope: ast.AST) -> list[Variable]:
    return [Variable(scope, name) for name in file_of(scope).binders if (scope, name) in file_of(scope).bound]


def positional(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


def defaults_of(function: Function) -> list[tuple[ast.arg, ast.expr]]:
    signature = function.args
    pairs = [
        *zip(reversed(positional(function)), reversed(signature.defaults), strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    return [(name, default) for name, default in pairs if default]


def assigned_value(target: ast.AST) -> ast.expr | None:
    holder = parent(target)
    return holder.value if isinstance(holder, ast.Assign | ast.AnnAssign | ast.NamedExpr) else None


def call_of(callee: ast.AST) -> ast.Call | None:
    call = parent(callee)
    return call if isinstance(call, ast.Call) and call.func is callee else None


def dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{base}.{node.attr}" if (base := dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST) -> str:
    if isinstance(node, ast.Call):
        return last_name(node.func)
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def argument(call: ast.Call, keyword: str, position: int | None = None) -> ast.expr | None:
    by_position = call.args[position : position + 1] if position is not None else []
    return next(iter([*(item.value for item in call.keywords if item.arg == keyword), *by_position]), None)


def is_main_guard(node: ast.AST) -> bool:
    match node:
        case ast.If(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
            return {ast.unparse(left), ast.unparse(right)} == {"__name__", "'__main__'"}
    return False


def evaluated(*roots: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run when `roots` do: all but the bodies of the functions among them."""
    stack = list(reversed(roots))
    while stack:
        yield (node := stack.pop())
        skipped = body_of(node) if isinstance(node, Function) else ()
        children = ast.iter_child_nodes(node)
        stack += reversed([child for child in children if not isinstance(child, _SINGLETONS) and child not in skipped])


def body_of(function: Function) -> list[ast.AST]:
    return [function.body] if isinstance(function, ast.Lambda) else list(function.body)


def place(node: ast.AST) -> str:
    return f"{file_of(node).path.name}:{getattr(node, 'lineno', 1)}"


class File:
    def __init__(self, source: Source) -> None:
        self.source, self.path = source, source.path
        try:
            with warnings.catch_warnings(action="ignore"):
                self.tree = ast.parse(source.text)
        except (SyntaxError, ValueError, RecursionError):
            raise NotShownError(f"the Python that runs mplint cannot parse {self.path.name}") from None
        #: By spelling: the names that are read, the nodes that bind, the attributes and the methods.
        self.names: dict[str, list[ast.Name]] = defaultdict(list)
        self.binders: dict[str, list[ast.AST]] = defaultdict(list)
        self.attributes: dict[str, list[ast.Attribute]] = defaultdict(list)
        self.methods: dict[str, list[Function]] = defaultdict(list)
        self.imports: list[ast.alias] = []
        self.bound: set[tuple[ast.AST, str]] = set()
        self.declared: dict[tuple[ast.AST, str], type[ast.AST]] = {}
        self._index()

    def offset(self, node: ast.AST) -> int:
        """Where the node starts in the text. The tree counts columns in bytes."""
        line, column = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
        start = self.source.offset(line, 0)
        return start + len(self.source.text[start : start + column].encode()[:column].decode())

    def nodes_at(self, offset: int) -> list[ast.AST]:
        """The nodes that start there, outermost first."""
        line = self.source.text.count("\n", 0, offset) + 1
        around = (top for top in self.tree.body if _first_line(top) <= line <= (top.end_lineno or 0))
        nodes = (node for top in around for node in ast.walk(top))
        return [node for node in nodes if getattr(node, "lineno", 0) == line and self.offset(node) == offset]

    def _index(self) -> None:
        tree = self.tree
        stack: list[tuple[ast.AST, ast.AST, ast.AST]] = [(tree, tree, tree)]
        while stack:
            node, holder, scope = stack.pop()
            vars(node).update(parent=holder, scope=scope, file=self)
            self._note(node, holder, scope)
            for child in reversed(list(ast.iter_child_nodes(node))):
                if not isinstance(child, _SINGLETONS):
                    stack.append((child, node, _scope_of_child(node, child, scope)))

    def _note(self, node: ast.AST, holder: ast.AST, scope: ast.AST) -> None:
        name = None
        if type(node) is ast.Name:
            if type(node.ctx) is ast.Load or type(holder) is ast.AugAssign:
                self.names[node.id].append(node)
            name = None if type(node.ctx) is ast.Load else node.id
        elif type(node) is ast.Attribute:
            self.attributes[node.attr].append(node)
        elif type(node) is ast.arg:
            name = node.arg
        elif type(node) is ast.alias:
            self.imports.append(node)
            name = node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Global | ast.Nonlocal):
            self.declared |= {(scope, each): type(node) for each in node.names}
        elif isinstance(node, Definition | ast.ExceptHandler | ast.MatchAs | ast.MatchStar):
            name = node.name
            if name and isinstance(node, Function) and isinstance(scope, ast.ClassDef):
                self.methods[name].append(node)
        if name:
            self.binders[name].append(node)
            self.bound.add((scope, name))


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def _scope_of_child(node: ast.AST, child: ast.AST, scope: ast.AST) -> ast.AST:
    if isinstance(node, Function):
        return node if child in body_of(node) else scope
    if isinstance(node, ast.arguments) and isinstance(child, ast.arg):
        return parent(node)
    if isinstance(node, ast.arg):
        return scope_of(scope)
    if isinstance(node, Comprehension) or (isinstance(node, ast.ClassDef) and child in node.body):
        return node
    if isinstance(node, ast.comprehension) and child is node.iter and node is vars(scope)["generators"][0]:
        return scope_of(scope)
    if isinstance(node, ast.NamedExpr) and child is node.target:
        while isinstance(scope, Comprehension):
            scope = scope_of(scope)
    return scope
