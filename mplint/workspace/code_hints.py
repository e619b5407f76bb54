"""What a script's own code says about running on Windows: drive-letter paths, and provisions for spawn."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator

from mplint.base.finding import Span
from mplint.base.reading import parse_python
from mplint.workspace.source import Source

_DRIVE_PATH = re.compile(r"[A-Za-z]:(?:\\{1,2}|/)(?![nt]\b|[sdwSDW][*+?{])[\w$][^\n\"'*?<>|]*")
#: Where a portable program looks for tools, and paths that stand for the reader's own.
NO_DATA_PATH = r"(?i)^.:[\\/]+(?:program ?files|programdata|windows\b)|path[\\/_]+to\b|\byour|\bexample|\.(?:exe|dll)$"
_POSIX_PATH = re.compile(r"/(?:home|usr|etc|mnt|opt|data|tmp|var|srv|scratch|content|Users)\b")
#: A name or a string that takes part in choosing between systems.
_PLATFORM_WORD = re.compile(r"(?i).*(?:platform|windows|win32).*|is_?win\w*|os\.(?:name|sep)|exists|is_?dir")
_KEYWORDS_OF_TEXT = frozenset({"help", "metavar", "description", "epilog", "placeholder", "example"})
_CALLS_ON_TEXT = ("print", "startswith", "replace", "PureWindowsPath", "assert")
_CHOOSING_SPAWN = ("set_start_method", "get_context", "multiprocessing_context", "start_method")
SPAWN_WORDS = ("freeze_support", "persistent_workers", "spawn")


def drive_path(source: Source) -> Span | None:
    """The first one that the code uses whatever the platform, unless it has POSIX paths too."""
    strings = [(rows_above, *string) for tree, rows_above in _trees(source) for string in _strings(tree)]
    if any(_POSIX_PATH.match(_start_of(node)) for _, node, _ in strings):
        return None
    lines = source.text.split("\n")
    for rows_above, node, around in strings:
        row = rows_above + node.lineno
        if node.end_lineno != node.lineno or _start_of(node)[1:2] != ":" or _start_of(node)[2:3] == "\n":
            continue
        # As written: in "D:\temp" the author means no tab.
        before, written = (lines[row - 1].encode()[:end].decode() for end in (node.col_offset, node.end_col_offset))
        path = _DRIVE_PATH.fullmatch(written[len(before) :].lstrip("rRfFuU").strip("\"'"))
        if path and not re.search(NO_DATA_PATH, path[0]) and not any(map(_excuses, around)):
            return source.span(row, len(before), row, len(written))
    return None


def provides_for_spawn(source: Source) -> bool:
    settings = (setting for tree, _ in _trees(source) for node in ast.walk(tree) for setting in _settings(node))
    return any(is_setting_for_spawn(name, value) for name, value in settings)


def is_setting_for_spawn(name: str, value: object) -> bool:
    if name == "persistent_workers":
        return value is not False
    return name == "freeze_support" or (name.endswith(_CHOOSING_SPAWN) and value == "spawn")


def _settings(node: ast.AST) -> Iterator[tuple[str, object]]:
    """The names to which this node gives a value, and that value if it is a constant."""
    pairs: list[tuple[str, ast.expr | None]] = []
    match node:
        case ast.Call(callee, arguments, keywords):
            given = [*arguments, *(keyword.value for keyword in keywords), None]
            pairs = [(_last_name(callee), given[0]), *((keyword.arg or "", keyword.value) for keyword in keywords)]
        case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, value):
            pairs = [(_last_name(target), value)]
        case ast.Dict(keys, values):
            pairs = [(_last_name(key), value) for key, value in zip(keys, values, strict=True)]
    for name, given_value in pairs:
        yield name, given_value.value if isinstance(given_value, ast.Constant) else ...


def _trees(source: Source) -> Iterator[tuple[ast.Module, int]]:
    """The file, or each cell, with the number of rows above it. What cannot be parsed gives no hint."""
    lines = source.text.split("\n")
    starts = [cell.first_line - 1 for cell in source.cells] or [0]
    for first, beyond in itertools.pairwise([*starts, len(lines)]):
        if tree := parse_python("\n".join(lines[first:beyond])):
            yield tree, first


def _strings(tree: ast.Module) -> Iterator[tuple[ast.expr, tuple[ast.AST, ...]]]:
    """In the order of the text, each with the nodes around it. Docstrings are left out."""
    pending: list[tuple[ast.AST, tuple[ast.AST, ...]]] = [(tree, ())]
    while pending:
        node, around = pending.pop()
        if not isinstance(node, ast.Constant | ast.JoinedStr):
            inner = (*around, node)
            pending += ((child, inner) for child in reversed([*ast.iter_child_nodes(node)]))
        elif _start_of(node) and not isinstance(around[-1], ast.Expr):
            yield node, around


def _start_of(string: ast.expr) -> str:
    """The text of a string, as far as its first field."""
    first = string.values[0] if isinstance(string, ast.JoinedStr) and string.values else string
    return first.value if isinstance(first, ast.Constant) and isinstance(first.value, str) else ""


def _excuses(node: ast.AST) -> bool:
    """Whether a path inside this node is mere text, or is one of several for different systems."""
    match node:
        case ast.Assert() | ast.Raise():
            return True
        case ast.keyword(name):
            return name in _KEYWORDS_OF_TEXT
        case ast.Call(ast.Attribute(ast.Name("re"))):
            return True
        case ast.Call(callee):
            return _last_name(callee).startswith(_CALLS_ON_TEXT) or bool(_PLATFORM_WORD.fullmatch(_last_name(callee)))
        case ast.If(test) | ast.IfExp(test) | ast.Match(test):
            return any(_PLATFORM_WORD.fullmatch(word) for part in ast.walk(test) for word in _words(part))
        case ast.Dict(keys):
            return any(_PLATFORM_WORD.fullmatch(_last_name(key)) for key in keys)
    return False


def _words(node: ast.AST) -> list[str]:
    is_qualified = isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    return [_last_name(node), ast.unparse(node)] if is_qualified else [_last_name(node)]


def _last_name(node: ast.AST | None) -> str:
    match node:
        case (
            ast.Name(name)
            | ast.Attribute(_, name)
            | ast.Constant(str(name))
            | ast.Subscript(_, ast.Constant(str(name)))
        ):
            return name
    return ""
