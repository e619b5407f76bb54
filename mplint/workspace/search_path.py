"""What a file's own code says about where its imports are looked for."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from mplint.base.reading import parse_python
from mplint.workspace.imported import import_statements
from mplint.workspace.lexing import statement_end


def added_folders(text: str) -> Iterator[str]:
    """The relative folders that the code adds to `sys.path`, judged by the strings in each such statement."""
    for statement in (*_statements(text, "sys.path"), *_statements(text, "addsitedir")):
        for value in _added_by(statement):
            strings = _strings(value)
            for name in () if strings else (node.id for node in ast.walk(value) if isinstance(node, ast.Name)):
                strings += (string for assigned in _values_of(text, name) for string in _strings(assigned))
            if strings:
                yield "/".join(string.replace("\\", "/").strip("/") for string in strings)


def is_script(data: bytes, package: str) -> bool:
    """Whether a file in a package does work at its top level, and imports nothing as a part of the package."""
    for statement in import_statements(data, {b"", package.encode(errors="replace")}):
        match statement:
            case ast.ImportFrom(module, _, level) if level or (module or "").partition(".")[0] == package:
                return False
            case ast.Import(aliases) if any(alias.name.partition(".")[0] == package for alias in aliases):
                return False
    tree = parse_python(data)
    return tree is not None and any(map(_is_work, tree.body))


def _is_work(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name() | ast.Attribute(ast.Name(), "fit" | "train" | "run"))):
            return True
    return isinstance(statement, ast.For | ast.While | ast.With)


def _added_by(statement: ast.AST) -> Iterator[ast.expr]:
    for node in ast.walk(statement):
        match node:
            case ast.Call(ast.Attribute(ast.Attribute(ast.Name("sys"), "path"), "append" | "insert" | "extend"), given):
                values = given[-1:]
            case ast.Call(ast.Attribute(_, "addsitedir") | ast.Name("addsitedir"), given):
                values = given[:1]
            case ast.Assign([target], value) | ast.AugAssign(target, _, value):
                values = [value] if ast.unparse(target).startswith("sys.path") else []
            case _:
                continue
        for value in values:
            yield from value.elts if isinstance(value, ast.List | ast.Tuple) else [value]


def _values_of(text: str, name: str) -> Iterator[ast.expr]:
    for statement in _statements(text, name):
        match statement:
            case ast.Assign([ast.Name(target)], value) if target == name:
                yield value


def _strings(value: ast.expr) -> list[str]:
    constants = (node for node in ast.walk(value) if isinstance(node, ast.Constant))
    ordered = sorted(constants, key=lambda node: (node.lineno, node.col_offset))
    return [node.value for node in ordered if isinstance(node.value, str) and "\0" not in node.value]


def _statements(text: str, word: str) -> Iterator[ast.stmt]:
    """Those that begin on a line with the word. Parsing only these is quick, and works in a file of any Python."""
    at = text.find(word)
    while at >= 0:
        start = text.rfind("\n", 0, at) + 1
        tree = parse_python(text[start : statement_end(text, start)].strip())
        yield from tree.body if tree else ()
        at = text.find(word, text.find("\n", at) + 1 or len(text))
