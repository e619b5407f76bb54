"""Finds boundaries with `ast` and by name alone, so that the result owes nothing to mplint."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.corpus import python_files

_MENTION = re.compile(r"DataLoader|multiprocess|ProcessPoolExecutor|joblib|transform=")
_POOL = re.compile(r"(multiprocess(ing)?(\.pool)?\.Pool|\.ProcessPoolExecutor)$")
_PROCESS = re.compile(r"multiprocess(ing)?\.Process$")
_SPAWN = re.compile(r"torch\.multiprocessing\.(spawn|start_processes)$")
_CONTEXT = re.compile(r"multiprocess(ing)?\.get_context$")
_TASKS = {"map", "map_async", "imap", "imap_unordered", "starmap", "starmap_async", "apply", "apply_async", "submit"}


class Module:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = path.read_text(encoding="utf-8-sig")
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(self.text)
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}
        self.calls = [node for node in self.parents if isinstance(node, ast.Call)]
        self.imports: dict[str, str] = {}
        for node in self.parents:
            if isinstance(node, ast.Import):
                self.imports.update((alias.asname, alias.name) for alias in node.names if alias.asname)
            elif isinstance(node, ast.ImportFrom):
                self.imports.update((each.asname or each.name, f"{node.module}.{each.name}") for each in node.names)

    def dotted(self, node: ast.expr) -> str:
        """The imported name that an expression spells. A context stands for its module."""
        if isinstance(node, ast.Attribute):
            made = self.origin(node.value)
            if isinstance(made, ast.Call) and _CONTEXT.search(self.imports_only(made.func)):
                return f"multiprocessing.{node.attr}"
        return self.imports_only(node)

    def imports_only(self, node: ast.expr) -> str:
        first, dot, rest = ast.unparse(node).partition(".")
        return self.imports.get(first, first) + dot + rest

    def scopes(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.Module):
                yield node

    def origin(self, node: ast.expr) -> ast.expr:
        """What was last assigned to a name or attribute above this use, in its scope or one around it."""
        if not isinstance(node, ast.Name | ast.Attribute):
            return node
        name = ast.unparse(node)
        for scope in self.scopes(node):
            values = [
                value
                for target, value in _assignments(scope)
                if (value.end_lineno or 0) < node.lineno
                and ast.unparse(target) == name
                and next(self.scopes(value)) is scope
            ]
            if values:
                return max(values, key=lambda value: value.lineno)
            if _has_parameter(scope, name):
                break
        return node

    def is_local(self, node: ast.Name) -> bool:
        return any(
            _has_parameter(scope, node.id) or any(node.id == _bound_name(each) for each in ast.walk(scope))
            for scope in self.scopes(node)
            if scope is not self.tree
        )


@dataclass(frozen=True)
class Site:
    module: Module
    call: ast.Call
    kind: str

    @property
    def has_workers(self) -> bool:
        if self.kind != "loader":
            return True
        count = argument(self.call, "num_workers")
        return count is not None and ast.unparse(self.module.origin(count)) != "0"


def argument(call: ast.Call, keyword: str, position: int | None = None) -> ast.expr | None:
    if position is not None and position < len(call.args) and not isinstance(call.args[position], ast.Starred):
        return call.args[position]
    return next((each.value for each in call.keywords if each.arg == keyword), None)


def read_module(path: Path) -> Module | None:
    try:
        return Module(path)
    except (SyntaxError, ValueError, RecursionError):
        return None


def modules(root: Path) -> list[Module]:
    paths = (path for path in python_files(root) if _MENTION.search(path.read_text("utf-8", errors="replace")))
    return [module for module in map(read_module, paths) if module]


def sites(module: Module) -> Iterator[Site]:
    for call in module.calls:
        if kind := _kind(module, call):
            yield Site(module, call, kind)


def _kind(module: Module, call: ast.Call) -> str | None:
    if isinstance(call.func, ast.Attribute) and call.func.attr in _TASKS:
        pool = module.origin(call.func.value)
        return "pool task" if isinstance(pool, ast.Call) and _POOL.search(module.dotted(pool.func)) else None
    name = module.imports_only(call.func)
    if name.endswith(".Process"):
        return "process" if _PROCESS.search(module.dotted(call.func)) else None
    if _SPAWN.search(name):
        return "spawn"
    return "loader" if name.startswith("torch.") and name.endswith(".DataLoader") else None


def _assignments(scope: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    for node in ast.walk(scope):
        match node:
            case ast.Assign(targets, value):
                yield from ((target, value) for target in targets)
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.withitem(value, ast.expr() as target):
                yield target, value


def _has_parameter(scope: ast.AST, name: str) -> bool:
    parameters = ast.walk(scope.args) if isinstance(scope, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) else ()
    return any(isinstance(each, ast.arg) and each.arg == name for each in parameters)


def _bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store()) | ast.FunctionDef(name):
            return name
    return None
