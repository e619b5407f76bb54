"""Refuses code so deep that libcst's native parser would overflow the stack and end the interpreter."""

from __future__ import annotations

import re

MAX_BRACKET_DEPTH = 200  # CPython's own limit
MAX_INDENT_DEPTH = 100  # likewise
MAX_CHAIN = 2_000

_LINKS = (*"-+*/%|&^@.~<>", "or", "and", "not", "if", "lambda", "await")
_TEXT = re.compile(
    r"""\#[^\n]*|(?<![\w'"])(?P<template>[rR]?[fFtT][rR]?)?(?:[rRbBuU]{1,2})?"""
    r"""(?P<string>\"\"\"(?:[^"\\]++|\\.|"(?!""))*+\"\"\"|'''(?:[^'\\]++|\\.|'(?!''))*+'''"""
    r"""|"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')""",
    re.DOTALL,
)
_TOKEN = re.compile(r"\\\n|\n[ \t]*(?:elif\b|(?=\S))|[-+*/%|&^@.~<>()\[\]{},;]|\b(?:or|and|not|if|for|lambda|await)\b")


class UnreadableCodeError(Exception):
    def __init__(self, cause: str, line: int = 1, column: int = 0) -> None:
        super().__init__(cause, line, column)
        self.cause, self.line, self.column = cause, line, column


def _blank(match: re.Match[str]) -> str:
    """Drop a comment or string but keep its lines, and the fields of an f-string, which are code."""
    text = match.group()
    lines = "\\\n" * text.count("\n")
    if match["template"] and len(text) > MAX_BRACKET_DEPTH:
        field = max(re.findall(r"\{([^}]*)", text), key=len, default="")
        if len(field) > MAX_BRACKET_DEPTH:
            return field.replace("\n", "") + ")" * (len(re.findall(r"[(\[{]", field))) + lines
    return lines


def check_depth(source: str, *, is_parsed: bool = False) -> None:
    """`is_parsed` if Python's own parser has taken it, which leaves only long chains."""
    links = sum(map(source.count, _LINKS))
    brackets = sum(map(source.count, "([{"))
    is_shallow = " " * MAX_INDENT_DEPTH not in source.expandtabs(1)
    if links + brackets < MAX_CHAIN and is_shallow and (is_parsed or brackets <= MAX_BRACKET_DEPTH):
        return
    code = _TEXT.sub(_blank, source)
    # An expression is no deeper than its loose operators (`+`, `or`), longest term and deepest bracket together.
    sums = term = longest = inner = deepest = 0
    outer: list[tuple[int, int, int, int, int]] = []
    elifs: dict[int, int] = {}  # by indentation, for each block that is open
    for match in _TOKEN.finditer(code):
        token, cause = match.group(), ""
        if token[0] == "\n":
            if outer:
                continue
            sums = term = longest = inner = 0
            indent = len(token.removesuffix("elif"))
            while elifs and next(reversed(elifs)) > indent:
                elifs.popitem()
            elifs[indent] = elifs.get(indent, 0) + 1 if token.endswith("elif") else 0
            if len(elifs) > MAX_INDENT_DEPTH:
                cause = f"blocks are nested more than {MAX_INDENT_DEPTH} deep"
            elif elifs[indent] and sum(elifs.values()) > MAX_CHAIN:
                cause = f"an `elif` chain has more than {MAX_CHAIN:,} branches"
        elif token in "([{":
            outer.append((sums, term + 1, longest, inner, deepest))
            sums = term = longest = inner = deepest = 0
            if len(outer) > MAX_BRACKET_DEPTH:
                cause = f"brackets are nested more than {MAX_BRACKET_DEPTH} deep"
        elif token in ")]}":
            if outer:
                bracket = max(deepest, sums + longest + inner)
                sums, term, longest, inner, deepest = outer.pop()
                inner = max(inner, bracket)
        elif token in ",;":
            deepest = max(deepest, sums + longest + inner)
            sums = term = longest = inner = 0
        elif token in "*/%@.":
            term += 1
        elif token[0] != "\\":
            # A sign, as in `a ** -b`, does not end the term.
            before = code[max(match.start() - 80, 0) : match.start()].rstrip(" \t\n\\")[-1:]
            sums, term = sums + 1, term if before in "*/%@+-~" else 0
        longest = max(longest, term)
        if sums + longest + inner > MAX_CHAIN:
            cause = f"an expression chains more than {MAX_CHAIN:,} operators or calls"
        if cause:
            raise UnreadableCodeError(cause, code.count("\n", 0, match.end()) + 1)
