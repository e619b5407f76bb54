"""Comments that silence a finding: flake8's `# noqa`, and `# mplint: ignore[...]`, which ruff leaves alone."""

from __future__ import annotations

import re
from collections.abc import Iterable

from mplint.base.finding import Finding, Span
from mplint.workspace.lexing import STRING_OR_COMMENT
from mplint.workspace.source import SourceError
from mplint.workspace.tree import Project

# The first two follow flake8 exactly, so that both tools silence the same findings.
_NOQA = r"(?i)# noqa(?::\s?(?P<codes>(?:[A-Z]+[0-9]+[,\s]*)+))?"
_NOQA_FILE = r"(?im)^[ \t\f]*# flake8[:=][ \t]*noqa"
_IGNORE = r"#[ \t]*mplint:[ \t]*ignore(?:[ \t]*\[(?P<codes>[^][\n]*)\]|(?![\w-]|[ \t]*\[))"


def is_silenced(project: Project, finding: Finding) -> bool:
    """Whether a comment at the finding, at its boundary or for the whole file silences it."""
    span, boundary = finding.span, finding.boundary
    text = _written(project, span)
    if span.cell is None and re.search(_NOQA_FILE, text):
        return True
    if silences(_joined_lines(text, span.start.row, span.path in project.listing.code), finding.code):
        return True
    if boundary is None:
        return False
    lines = _written(project, boundary).split("\n")[boundary.start.row - 1 : boundary.end.row]
    return any(silences(line, finding.code) for line in lines)


def silences(line: str, code: str) -> bool:
    """Whether a line has a comment that silences this code."""
    comments: Iterable[re.Match[str] | None] = (re.search(_NOQA, line), *re.finditer(_IGNORE, line))
    return any(
        comment["codes"] is None or code.startswith(tuple(comment["codes"].replace(",", " ").split()))
        for comment in filter(None, comments)
    )


def _written(project: Project, span: Span) -> str:
    try:
        return project.source(span.path).written(span.cell)
    except SourceError:
        return ""


def _joined_lines(text: str, row: int, is_python: bool) -> str:
    """The row, with those that a multi-line string or a backslash joins to it. Brackets join nothing."""
    if not re.search(r"(?i)noqa|mplint", text):
        return ""
    joins: set[int] = set()
    line, offset = 1, 0
    for token in re.finditer(STRING_OR_COMMENT + r"|\\\n", text) if is_python else ():
        if "\n" in token[0]:
            line += text.count("\n", offset, token.start())
            offset = token.start()
            joins.update(range(line, line + token[0].count("\n")))
    first = last = row
    while first - 1 in joins:
        first -= 1
    while last in joins:
        last += 1
    return "\n".join(text.split("\n")[first - 1 : last])
