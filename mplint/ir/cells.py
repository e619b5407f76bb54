"""Keeps the cells of a notebook from spoiling each other, as each one runs by itself."""

from __future__ import annotations

import ast
import itertools

from mplint.base.reading import parse_python
from mplint.ir.limits import UnreadableCodeError
from mplint.workspace.source import Source

_EXITS = ("sys.exit", "exit", "quit")


def runnable_text(source: Source) -> tuple[str, list[UnreadableCodeError]]:
    """The text with broken cells, and statements that only end their cell, blanked. Every offset is kept."""
    if not source.cells:
        return source.text, []
    lines = source.text.split("\n")
    errors = []
    for first, beyond in itertools.pairwise([*(cell.first_line - 1 for cell in source.cells), len(lines) - 1]):
        text = "\n".join(lines[first:beyond]) + "\n"
        if tree := parse_python(text):
            for statement in filter(_ends_cell, tree.body):
                _blank(lines, first + statement.lineno - 1, first + (statement.end_lineno or 0), statement.col_offset)
        elif error := _error_in(text):
            row = min(first + error.line, beyond)
            errors.append(UnreadableCodeError(error.cause, row, error.column))
            _blank(lines, first, beyond, 0)
    return "\n".join(lines), errors


def _error_in(text: str) -> UnreadableCodeError | None:
    """None for a cell that is merely newer than this interpreter."""
    from mplint.ir.parse import parse

    try:
        parse(text)
    except UnreadableCodeError as error:
        return error
    return None


def _ends_cell(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name() | ast.Attribute(ast.Name()) as callee)):
            return ast.unparse(callee) in _EXITS
    return isinstance(statement, ast.Return | ast.Raise)


def _blank(lines: list[str], first: int, beyond: int, kept_bytes: int) -> None:
    for row in range(first, beyond):
        kept = lines[row].encode()[:kept_bytes].decode() if row == first else ""
        lines[row] = kept.ljust(len(lines[row]))
