"""From source text to facts. The only entry to libcst that checking uses."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Container

import libcst as cst

from mplint.syntax.facts import Piece
from mplint.syntax.limits import UnreadableCodeError, check_depth
from mplint.syntax.outline import Excerpt
from mplint.syntax.positions import Positions
from mplint.syntax.statements import Lowering

_PYTHON_2 = re.compile(r"""^\s*(?:print|exec)\s+[^\s(=]|\bur['"]|<>|\b0\d+\b|\d+L\b""")


def lower(excerpt: Excerpt, piece: Piece, without_body: Container[int] = ()) -> None:
    """Fill an empty piece, not yet linked. Call it through `with_deep_stack`."""
    tree = parse(excerpt.text)
    Lowering(piece, Positions(tree, excerpt), without_body).lower(tree)


def parse(text: str) -> cst.Module:
    if "\0" in text:
        raise UnreadableCodeError("it contains a NUL byte", text.count("\n", 0, text.index("\0")) + 1)
    check_depth(text)
    try:
        return cst.parse_module(text)
    except cst.ParserSyntaxError as error:
        raise _syntax_error(text, error) from None
    except (cst.CSTValidationError, cst.CSTLogicError, SyntaxError, ValueError) as error:
        raise UnreadableCodeError(f"invalid syntax ({error})") from None


def _syntax_error(text: str, error: cst.ParserSyntaxError) -> UnreadableCodeError:
    lines = text.split("\n")
    # libcst puts a tokenizer's error on line 1 and a parser's after the token that it could not take.
    line, column, detail = error.raw_line, error.raw_column, ""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as native:
        if "tokenizer" in error.message or abs((native.lineno or 1) - line) <= 2:
            line, column, detail = native.lineno or 1, max((native.offset or 1) - 1, 0), native.msg
    except (RecursionError, MemoryError, ValueError):
        pass
    else:
        detail = "libcst cannot parse this form"
    line = min(max(line, 1), len(lines))
    if _PYTHON_2.search(lines[line - 1]):
        detail = "this looks like Python 2"
    cause = f"syntax error: {detail}" if detail else "syntax error"
    return UnreadableCodeError(cause, line, min(column, len(lines[line - 1])))
