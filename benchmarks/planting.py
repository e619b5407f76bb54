"""Turns working callables that go to worker processes into lambdas and closures, in a copy of a tree."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.corpus import python_files
from benchmarks.sites import Module, Site, argument, modules, read_module, sites

#: Each fault is named MARK and its number, as a closure's name or a lambda's parameter.
MARK = "planted_"
#: No loader is in sight for these, so some never reach a worker and are no fault.
UNPROVEN = "transform, no loader in sight"
_CLOSURE = """
def wrap_{mark}(inner):
    def {mark}(*args, **kwargs):
        return inner(*args, **kwargs)
    return {mark}
{name} = wrap_{mark}({name})
"""
_LAMBDA = """
before_{mark} = {name}
{name} = lambda *{mark}, **kwargs: before_{mark}(*{mark}, **kwargs)
"""


@dataclass(frozen=True)
class Fault:
    role: str
    #: Where it is planted: at the "definition" of a module-level function, or in the "expression" that gives it.
    manner: str
    #: Places in the tree as it was.
    place: str
    use: str


def plant(root: Path) -> list[Fault]:
    """Rewrites the files under `root`. A fault's number is its index."""
    faults: list[Fault] = []
    inserts: dict[Path, list[tuple[int, int, str]]] = defaultdict(list)
    seen: set[tuple[Path, int, int]] = set()
    for role, user, given in _callables(modules(root)):
        module, node = _definition(root, user, given) or (user, user.origin(given))
        key = module.path, node.lineno, node.col_offset
        if key in seen or not _is_working(node):
            continue
        seen.add(key)
        mark, end = f"{MARK}{len(faults)}", node.end_lineno or node.lineno
        if isinstance(node, ast.FunctionDef):
            template = _LAMBDA if len(faults) % 2 else _CLOSURE
            inserts[module.path].append((end + 1, 0, template.format(mark=mark, name=node.name)))
        elif steps := _composed(node):
            inserts[module.path].append((steps.lineno, steps.col_offset + 1, f"lambda {mark}: {mark}, "))
        else:
            inserts[module.path].append((node.lineno, node.col_offset, f"lambda *{mark}, **kwargs: ("))
            inserts[module.path].append((end, node.end_col_offset or 0, f")(*{mark}, **kwargs)"))
        manner = "definition" if isinstance(node, ast.FunctionDef) else "expression"
        faults.append(Fault(role, manner, _place(root, module, node), _place(root, user, given)))
    for path, texts in inserts.items():
        _insert(path, texts)
    return faults


def _callables(found: list[Module]) -> Iterator[tuple[str, Module, ast.expr]]:
    live = [site for module in found for site in sites(module) if site.has_workers]
    for site in live:
        yield from ((role, site.module, given) for role, given in _sent(site) if given)
    if any(site.kind == "loader" for site in live):
        for module in found:
            if any(site.kind == "loader" and not site.has_workers for site in sites(module)):
                continue
            for call in module.calls:
                is_class = ast.unparse(call.func).rpartition(".")[2][:1].isupper()
                if is_class and (given := argument(call, "transform")):
                    yield UNPROVEN, module, given


def _sent(site: Site) -> Iterator[tuple[str, ast.expr | None]]:
    if site.kind == "process":
        yield "worker", argument(site.call, "target")
    elif site.kind != "loader":
        yield "worker", argument(site.call, "func", 0) or argument(site.call, "fn")
    else:
        yield from ((name, argument(site.call, name)) for name in ("collate_fn", "worker_init_fn"))
        dataset = argument(site.call, "dataset", 0)
        if dataset and isinstance(made := site.module.origin(dataset), ast.Call):
            yield "transform", argument(made, "transform")


def _definition(root: Path, module: Module, given: ast.expr) -> tuple[Module, ast.FunctionDef] | None:
    """The module-level function that an expression names, in this file or in the only one that fits the import."""
    given = module.origin(given)
    if isinstance(given, ast.Call) and module.dotted(given.func) == "functools.partial" and given.args:
        given = given.args[0]
    if not isinstance(given, ast.Name | ast.Attribute) or (isinstance(given, ast.Name) and module.is_local(given)):
        return None
    source, _, name = module.dotted(given).rpartition(".")
    homes: list[Module | None] = [module]
    if source:
        ending = f"/{source.replace('.', '/')}.py"
        homes = [read_module(path) for path in python_files(root) if path.as_posix().endswith(ending)]
    found = [
        (home, node)
        for home in homes
        if home
        for node in home.tree.body
        if isinstance(node, ast.FunctionDef) and node.name == name
    ]
    return found[0] if len(found) == 1 else None


def _is_working(node: ast.expr | ast.FunctionDef) -> bool:
    """Leaves out what is a lambda already, and what is no callable."""
    return not isinstance(node, ast.Lambda | ast.Constant | ast.Dict | ast.List | ast.Tuple)


def _composed(node: ast.expr) -> ast.List | None:
    match node:
        case ast.Call(function, [ast.List() as steps]) if ast.unparse(function).endswith("Compose"):
            return steps
    return None


def _place(root: Path, module: Module, node: ast.expr | ast.stmt) -> str:
    return f"{module.path.relative_to(root).as_posix()}:{node.lineno}"


def _insert(path: Path, texts: list[tuple[int, int, str]]) -> None:
    # As bytes, which is how `ast` counts columns.
    lines = [*path.read_text(encoding="utf-8-sig").encode().splitlines(keepends=True), b""]
    for row, column, text in sorted(texts, reverse=True):
        lines[row - 1] = lines[row - 1][:column] + text.encode() + lines[row - 1][column:]
    path.unlink()  # It may be a link into the original.
    path.write_bytes(b"".join(lines))
    if read_module(path) is None:
        raise SyntaxError(f"{path}: planting broke the file")
