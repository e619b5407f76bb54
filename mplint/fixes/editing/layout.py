"""The layout of Python text, found without parsing: logical lines, top-level statements, indentation."""

from __future__ import annotations

import re
from dataclasses import dataclass

STRING = (
    r"""\"\"\"(?:[^"\\]++|\\.|"(?!""))*+\"\"\"|'''(?:[^'\\]++|\\.|'(?!''))*+'''"""
    r"""|"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'"""
)
_TOKEN = re.compile(rf"\#[^\n]*|{STRING}|\\\n|[\n()\[\]{{}}]", re.DOTALL)
_TEXT = re.compile(rf"\#[^\n]*|{STRING}", re.DOTALL)
_INDENT = re.compile(r"(?:[ \t]*\f)*([ \t]*)")
_CLAUSE = re.compile(r"(?:else|elif|except|finally)\b")
_HANGING = re.compile(r".*[(\[{][ \t]*(?:#.*)?\n")
_BREAK = re.compile(rf"({STRING})|,?\n[ \t]*(?=[)\]}}])|(?<=,)(\n)[ \t]*|\n[ \t]*", re.DOTALL)
_FILE_HEADER = re.compile(r"#!|#.*coding[:=]")


@dataclass(frozen=True)
class Line:
    """A logical line, from the start of its first row to just after its last line end."""

    start: int
    end: int
    indent: str
    code_start: int


def logical_lines(text: str) -> list[Line]:
    ends, depth = [], 0
    for match in _TOKEN.finditer(text):
        token = match.group()
        if token in "([{":
            depth += 1
        elif token in ")]}":
            depth = max(depth - 1, 0)
        elif token == "\n" and not depth:
            ends.append(match.end())
    lines = []
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        indent = _INDENT.match(text, start)
        if indent and indent.end() < end and text[indent.end()] not in "#\n":
            lines.append(Line(start, end, indent[1], indent.end()))
    return lines


def group_statements(text: str, lines: list[Line]) -> list[list[Line]]:
    """Split the lines of one block into its statements, each with its decorators and clauses."""
    groups: list[list[Line]] = []
    decorated = False
    for line in lines:
        outermost = len(line.indent) <= len(lines[0].indent)
        if not groups or (outermost and not decorated and not _CLAUSE.match(text, line.code_start)):
            groups.append([])
        groups[-1].append(line)
        decorated = outermost and text[line.code_start] == "@"
    return groups


def row_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def row_end(text: str, offset: int) -> int:
    """Just after the line end."""
    return text.find("\n", offset) + 1 or len(text)


def indent_at(text: str, offset: int) -> str:
    match = _INDENT.match(text, row_start(text, offset))
    return match[1] if match else ""


def with_comments_above(text: str, start: int, floor: int) -> int:
    """Extend a row's start over the comments that touch it, but not the shebang or coding line."""
    indent = indent_at(text, start)
    while start > floor:
        above = row_start(text, start - 1)
        if not text.startswith(indent + "#", above):
            break
        if _FILE_HEADER.match(text, above) and text.count("\n", 0, above) < 2:
            break
        start = above
    return start


def with_comments_below(text: str, end: int, indent: str) -> int:
    """Extend a block's end over the comments that are indented as part of it."""
    match = re.compile(rf"(?:(?:[ \t]*\n)*{indent}[ \t]+#[^\n]*\n)*").match(text, end)
    return match.end() if match else end


def blank_rows_before(text: str, start: int) -> int:
    count = 0
    while start and not text[(above := row_start(text, start - 1)) : start].strip():
        count, start = count + 1, above
    return count


def after_blank_rows(text: str, start: int) -> int:
    while start < len(text) and not text[start : row_end(text, start)].strip():
        start = row_end(text, start)
    return start


def reindent(code: str, old: str, new: str, *, docstrings: bool = False) -> str:
    """Swap the prefix `old` of each row for `new`. Blank rows stay as they are, and so do rows inside strings.

    With `docstrings`, a string that is a statement of its own moves as code does.
    """
    whole = {(line.code_start, line.end - 1) for line in logical_lines(code)} if docstrings else set()
    in_string = {
        match.start() + newline.end()
        for match in _TEXT.finditer(code)
        for newline in re.finditer("\n", match.group())
        if match.span() not in whole or "\\" in match.group() or not match.group().startswith(old, newline.end())
    }
    rows, offset = [], 0
    for row in code.split("\n"):
        if offset in in_string or not row.strip():
            rows.append(row)
        else:
            # Python counts indentation from a form feed.
            feed = row[: len(row) - len(row.lstrip("\f"))]
            rest = row[len(feed) :]
            rows.append(feed + new + (rest[len(old) :] if rest.startswith(old) else rest.lstrip(" \t")))
        offset += len(row) + 1
    return "\n".join(rows)


def moved(code: str, text: str, start: int, head: str) -> str:
    """`code`, which stands at `start` in `text`, after `head` at no indentation. Aligned rows stay aligned."""
    indent, column = indent_at(text, start), start - row_start(text, start)
    if all(row.startswith(" " * (column + 1)) for row in code.split("\n")[1:]) and not _HANGING.match(code):
        return reindent(" " * column + code, " " * column, " " * len(head)).replace(" " * len(head), head, 1)
    return head + reindent(code, indent, "")


def is_same(code: str, other: str) -> bool:
    """Whether they differ only in how rows are broken inside brackets."""

    def joined(text: str) -> list[str]:
        lines = (text[line.start : line.end] for line in logical_lines(text))
        return [_BREAK.sub(lambda found: found[1] or " " * bool(found[2]), line) for line in lines]

    return joined(code) == joined(other)


def without_text(code: str) -> str:
    """The code with comments and plain strings blanked, at the same offsets. F-strings hold code, so they stay."""

    def blank(match: re.Match[str]) -> str:
        prefix = code[max(match.start() - 2, 0) : match.start()].lower()
        is_template = match.group()[0] != "#" and re.search(r"[ft]r?$", prefix)
        return match.group() if is_template else re.sub(r"[^\n]", " ", match.group())

    return _TEXT.sub(blank, code)
