"""From source text to facts. The only entry to libcst that checking uses."""

from __future__ import annotations

import ast
import contextlib
import io
import itertools
import tokenize
import warnings
from collections.abc import Container

import libcst as cst

from mplint.ir.facts import Piece
from mplint.ir.limits import UnreadableCodeError, check_depth
from mplint.ir.positions import Positions
from mplint.ir.statements import Lowering
from mplint.map.excerpts import Excerpt

_BETWEEN_STATEMENTS = (tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT)
_PYTHON_2_ERRORS = ("Missing parentheses in call to", "leading zeros in decimal integer")


def lower(excerpt: Excerpt, piece: Piece, without_body: Container[int] = ()) -> None:
    """Fill an empty piece, not yet linked. Call it through `with_deep_stack`."""
    tree, text = _parse_respelling(excerpt.text, excerpt.is_parsed)
    Lowering(piece, Positions(tree, excerpt._replace(text=text)), without_body).lower(tree)


def parse(text: str) -> cst.Module:
    return _parse_respelling(text)[0]


def _parse_respelling(text: str, is_parsed: bool = False) -> tuple[cst.Module, str]:
    """The tree, and the text that it was made from."""
    if "\0" in text:
        raise UnreadableCodeError("it contains a NUL byte", text.count("\n", 0, text.index("\0")) + 1)
    check_depth(text, is_parsed=is_parsed)
    try:
        return cst.parse_module(text), text
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError, SyntaxError, ValueError) as error:
        if (respelled := _respelled(text)) != text:
            return _parse_respelling(respelled)
        if isinstance(error, cst.ParserSyntaxError):
            raise _syntax_error(text, error) from None
        raise UnreadableCodeError(f"invalid syntax ({error})") from None


def _respelled(text: str) -> str:
    """The valid forms that libcst refuses, written in ways that it takes and that are as long."""
    lines, tokens = text.split("\n"), _tokens(text)

    def put(token: tokenize.TokenInfo, new: str) -> None:
        row, column = token.start
        lines[row - 1] = lines[row - 1][:column] + new + lines[row - 1][column + len(new) :]

    for index, token in enumerate(tokens[:-1]):
        after = tokens[index + 1]
        # Joined template strings. Before Python 3.14 the prefix is a token of its own.
        is_prefix = token.type != tokenize.NAME or (after.type == tokenize.STRING and after.start == token.end)
        if is_prefix and token.type != tokenize.STRING and token.string.lower().rstrip("'\"") in ("t", "tr", "rt"):
            put(token, token.string.lower().replace("t", "f"))
        # `(name): annotation`
        starts_statement = (
            index == 0 or tokens[index - 1].type in _BETWEEN_STATEMENTS or tokens[index - 1].string == ";"
        )
        if token.string == "(" and starts_statement and [t.string for t in tokens[index + 2 : index + 4]] == [")", ":"]:
            put(tokens[index + 2], " ")
            put(after, " " * len(after.string))
            put(token, after.string)
    return "\n".join(lines)


def _tokens(text: str) -> list[tokenize.TokenInfo]:
    """Those of the code, as far as the text has any."""
    found = []
    with contextlib.suppress(tokenize.TokenError, SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.type not in (tokenize.COMMENT, tokenize.NL):
                found.append(token)
    return found


def _syntax_error(text: str, error: cst.ParserSyntaxError) -> UnreadableCodeError:
    lines = text.split("\n")
    # libcst puts a tokenizer's error on line 1 and a parser's after the token that it could not take.
    line, column, detail = error.raw_line, error.raw_column, ""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as native:
        if "tokenizer" in error.message or "U+" in native.msg or abs((native.lineno or 1) - line) <= 2:
            line, column, detail = native.lineno or 1, max((native.offset or 1) - 1, 0), native.msg
    except (RecursionError, MemoryError, ValueError):
        pass
    else:
        detail = "libcst cannot parse this form"
    line = min(max(line, 1), len(lines))
    if detail.startswith(_PYTHON_2_ERRORS) or _has_python_2_token(lines[line - 1]):
        detail = "this looks like Python 2"
    cause = f"syntax error: {detail}" if detail else "syntax error"
    return UnreadableCodeError(cause, line, min(column, len(lines[line - 1])))


def _has_python_2_token(line: str) -> bool:
    return any(
        first.string == "<>"
        or (first.string, second.string) == ("<", ">")
        or (first.string == "ur" and second.type == tokenize.STRING)
        or (first.type == tokenize.NUMBER and second.string == "L")
        for first, second in itertools.pairwise(_tokens(line))
    )
