"""Breaks the rows that a fix has made too long, in the file's own style."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mplint.fixes.editing import layout
from mplint.fixes.editing.document import Document
from mplint.fixes.editing.rewrite import Replacement, merged

_TOKEN = re.compile(rf"\#[^\n]*|{layout.STRING}|[()\[\]{{}},]|\b(?:for|lambda)\b", re.DOTALL)
#: So much of a row tells it from others, also once its end has been edited.
_RECOGNISABLE = 40


@dataclass
class _Bracket:
    opening: int
    closing: int = 0
    #: The offset after each comma between its items.
    breaks: list[int] = field(default_factory=list)
    #: In a comprehension or a lambda's parameters, a comma does not end an item.
    has_items: bool = True


def fitted(document: Document, replacements: Sequence[Replacement]) -> list[Replacement]:
    """The same change, with its rows within the line length. One that was too long before is left so."""
    text, result = document.text, []
    for start, end, group in _by_logical_lines(document, merged(replacements)):
        code, done = "", start
        for item in group:
            code, done = code + text[done : item.start] + item.text, item.end
        code += text[done:end]
        excused = {_beginning(row) for row in text[start:end].split("\n") if len(row) > document.line_length}
        wrapped = _wrapped(document, code, excused)
        result += group if wrapped == code else [Replacement(start, end, wrapped)]
    return result


def _by_logical_lines(document: Document, items: list[Replacement]) -> Iterator[tuple[int, int, list[Replacement]]]:
    """The replacements that share logical lines, with the range of those."""

    def around(offset: int) -> tuple[int, int]:
        lines = document.lines
        line = lines[bisect.bisect(lines, offset, key=lambda each: each.start) - 1]
        return (line.start, line.end) if line.start < offset < line.end else (offset, offset)

    start, end, group = 0, 0, list[Replacement]()
    for item in items:
        if group and around(item.start)[0] > end:
            yield start, end, group
            group = []
        start, end = start if group else around(item.start)[0], around(item.end)[1]
        group.append(item)
    yield from [(start, end, group)] if group else []


def _beginning(row: str) -> str:
    return row.strip()[:_RECOGNISABLE]


def _wrapped(document: Document, code: str, excused: set[str]) -> str:
    if max(map(len, code.split("\n"))) <= document.line_length:
        return code
    for line in reversed(layout.logical_lines(code)):
        source = code[line.start : line.end]
        for row in reversed(list(re.finditer(r".+", source))):
            if len(row[0]) > document.line_length and _beginning(row[0]) not in excused:
                source = source[: row.start()] + _broken(document, source, *row.span()) + source[row.end() :]
        code = code[: line.start] + source + code[line.end :]
    return code


def _brackets(line: str) -> list[_Bracket]:
    """In the order in which they open."""
    found: list[_Bracket] = []
    stack: list[_Bracket] = []
    for token in _TOKEN.finditer(line):
        if token[0] in ("(", "[", "{"):
            found.append(_Bracket(token.start()))
            stack.append(found[-1])
        elif stack and token[0] in (")", "]", "}"):
            stack.pop().closing = token.start()
        elif stack and token[0] == ",":
            stack[-1].breaks.append(token.end())
        elif stack and token[0] in ("for", "lambda"):
            stack[-1].has_items = False
    return found


def _broken(document: Document, line: str, start: int, end: int) -> str:
    """The row of the logical line, as rows that fit; or as it is, if there are none such."""
    row = line[start:end]
    # The author may have put a `noqa` or a `type: ignore` at its end.
    if not any(token[0].startswith("#") for token in _TOKEN.finditer(row)):
        for rows in _layouts(document, line, start, end):
            if max(map(len, rows)) <= document.line_length:
                return "\n".join(rows)
    return row


def _layouts(document: Document, line: str, start: int, end: int) -> Iterator[list[str]]:
    """The ways to break the row, best first."""
    limit, indent, brackets = document.line_length, layout.indent_at(line, start), _brackets(line)

    def pieces(bracket: _Bracket, first: int, last: int) -> list[str]:
        cuts = [each for each in bracket.breaks if first < each < last and bracket.has_items]
        parts = (line[a:b].strip() for a, b in zip([first, *cuts], [*cuts, last], strict=True))
        return list(filter(None, parts))

    def filled(bracket: _Bracket) -> list[str]:
        """Further rows start below the bracket's first item on this one."""
        margin = " " * (bracket.opening + 1 - start) if bracket.opening >= start else indent
        first, *others = pieces(bracket, start, end)
        rows = [indent + first]
        for piece in others:
            rows[-1:] = [f"{rows[-1]} {piece}"] if len(rows[-1]) + len(piece) < limit else [rows[-1], margin + piece]
        return rows

    own = [each for each in brackets if start <= each.opening < each.closing < end]
    yield from (filled(each) for each in brackets if each not in own and each.opening < end and each.closing >= start)
    for bracket in sorted(own, key=lambda each: each.opening - each.closing):
        if document.aligns_with_brackets:
            yield filled(bracket)
        head, tail = line[start : bracket.opening + 1], line[bracket.closing : end]
        inner, items = indent + document.indent_unit, pieces(bracket, bracket.opening + 1, bracket.closing)
        yield [head, inner + " ".join(items), indent + tail]
        if len(items) > 1:
            yield [head, *(f"{inner}{item.removesuffix(',')}," for item in items), indent + tail]
