"""Splits a module's text into its outline and the bodies of its functions, which can be parsed apart.

The outline is everything outside the bodies: imports, classes, decorators and signatures.
"""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator
from typing import NamedTuple

from mplint.syntax.facts import Op
from mplint.workspace.lexing import STRING_OR_COMMENT

_PROSE = re.compile(STRING_OR_COMMENT)
_TEMPLATE_PREFIX = re.compile(r"(?<!\w)(?:[fFtT][rR]?|[rR][fFtT])\Z")
_DEFINITION = re.compile(r"\n([ \t]*)(?:async +)?def ")
_BRACKET_OR_LINE_END = re.compile(r"[][(){}]|(?<!\\)\n")
#: What may follow an attribute that is assigned to, also among several targets or after `for` and `as`.
_ASSIGNED = re.compile(r"[\s\\]*(?:[-+*/%&|^@<>]{0,2}=(?!=)|:|in\b|[,)\]][\w\s.,*()\[\]]*(?:=(?!=)|:|\bin\b))")
_BLANK = " \t\n\\"


class Excerpt(NamedTuple):
    """Whole lines of a module, which parse as a module of their own."""

    text: str
    #: The module's row for each line.
    rows: list[int] | range


class Body(NamedTuple):
    """Offsets in the text, and the rows of `def` and of the body's first line."""

    colon: int
    start: int
    end: int
    row: int
    first_row: int


class Outline:
    def __init__(self, text: str) -> None:
        self._text = text
        #: With comments and long strings blanked, so that only words which the facts can hold are left.
        self._words = ""
        #: Those of the outermost functions. A function on one line stays in the outline.
        self.bodies = list(self._bodies(structure)) if (structure := self._blank_out()) else []
        self._starts = [body.start for body in self.bodies]

    def excerpt(self) -> Excerpt:
        text, pieces, rows = self._text, [], list[int]()
        offset, row = 0, 1
        for body in self.bodies:
            pieces += [text[offset : body.colon + 1], "pass\n"]
            rows += range(row, body.first_row)
            offset, row = body.end, body.first_row + text.count("\n", body.start, body.end)
        rows += range(row, row + text.count("\n", offset) + 2)
        return Excerpt("".join([*pieces, text[offset:]]), rows)

    def excerpt_of(self, body: Body) -> Excerpt:
        text = "def _():\n" + self._text[body.start : body.end]
        return Excerpt(text, range(body.first_row - 1, body.first_row + text.count("\n") + 1))

    def bodies_with(self, word: str, op: Op | None, beside: str = "") -> Iterator[Body]:
        """At least those whose facts have a node of this kind and text, and that also mention `beside`."""
        words = self._words
        at = words.find(word) if self.bodies and word and beside in words else -1
        while at >= 0:
            resume = at + len(word)
            body = self.bodies[bisect.bisect(self._starts, at) - 1]
            if body.start <= at < body.end and _may_be(op, words, at, resume):
                if words.find(beside, body.start, body.end) >= 0:
                    yield body
                resume = body.end
            at = words.find(word, resume)

    def may_store(self, body: Body, owner: str) -> bool:
        """Whether the body may set an attribute of the variable."""
        stores = re.compile(rf"{owner}[\s\\)]*\.[\s\\]*\w+{_ASSIGNED.pattern}|setattr")
        return bool(stores.search(self._words, body.start, body.end))

    def _blank_out(self) -> str:
        """The text without strings and comments, every offset kept. Empty if it takes a parser to tell them."""
        text, offset = self._text, 0
        structure: list[str] = []
        words: list[str] = []
        for found in _PROSE.finditer(text):
            start, end = found.span()
            code, token = text[offset:start], found[0]
            is_comment = token[0] == "#"
            is_template = not is_comment and code[-1:].isalpha() and _TEMPLATE_PREFIX.search(code[-3:])
            if is_template and token.count("{") != token.count("}"):
                return ""  # a field may hold the quote that seemed to end the string
            blank = (" " if is_comment else '"') * len(token)
            is_prose = is_comment or (found.lastgroup == "long" and not is_template and "\n" in token)
            structure += code, blank
            words += code, blank if is_prose else token
            offset = end
        self._words = "".join([*words, text[offset:]])
        return "" if "\f" in text else "".join([*structure, text[offset:]])

    def _bodies(self, structure: str) -> Iterator[Body]:
        text, lines = self._text, f"\n{structure}"  # so an offset in `lines` is that of the next character
        offset = counted = 0
        row = 1
        while found := _DEFINITION.search(lines, offset):
            start = _end_of_header(structure, found.end() - 1)
            header = structure[found.start() : start].rstrip()
            offset = start
            if header.endswith(":") and start < len(structure):
                offset = _end_of_block(structure, start, len(found[1]))
                row += text.count("\n", counted, found.start())
                counted = found.start()
                if structure[start:offset].strip():
                    yield Body(counted + len(header) - 1, start, offset, row, row + text.count("\n", counted, start))


def _end_of_header(structure: str, offset: int) -> int:
    """Where the line after a signature begins."""
    depth = 0
    for token in _BRACKET_OR_LINE_END.finditer(structure, offset):
        if token[0] != "\n":
            depth += 1 if token[0] in "([{" else -1
        elif depth <= 0:
            return token.end()
    return len(structure)


def _end_of_block(structure: str, start: int, indent: int) -> int:
    """Where the first statement that is indented no deeper than this begins."""
    depth, counted = 0, start
    for found in re.compile(rf"\n[ \t]{{0,{indent}}}\S").finditer(structure, start - 1):
        end = found.start() + 1
        depth += sum(structure.count(b, counted, end) - structure.count(c, counted, end) for b, c in ("()", "[]", "{}"))
        counted = end
        if depth <= 0 and structure[end - 2] != "\\":
            return end
    return len(structure)


def _may_be(op: Op | None, words: str, start: int, end: int) -> bool:
    """Whether the word here can be the text of such a node, to judge by its neighbours."""
    if f"_{words[start - 1]}".isidentifier() and not words[start - 2 : start - 1].isdigit():
        return False
    if end < len(words) and f"_{words[end]}".isidentifier():
        return False
    before = start - 1
    while words[before] in _BLANK:
        before -= 1
    if op is Op.ATTR or op is Op.STORE:
        return words[before] == "." and (op is Op.ATTR or bool(_ASSIGNED.match(words, end)))
    if op is Op.CONST:
        return words[start - 1] in "'\""
    if op is Op.CLASS or op is Op.FUNCTION:
        return words.endswith(("class", "def"), 0, before + 1)
    return op is not Op.NAME or words[start - 1] != "."
