"""Comments that silence a finding: flake8's `# noqa`, and `# mplint: ignore[...]`, which ruff leaves alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from mplint.base.finding import Edit, Finding, Position, Span
from mplint.workspace.lexing import STRING_OR_COMMENT
from mplint.workspace.patterns import Patterns
from mplint.workspace.source import SourceError
from mplint.workspace.tree import Project

# The first two follow flake8 exactly, so that both tools silence the same findings.
_NOQA = r"(?i)# noqa(?::\s?(?P<codes>(?:[A-Z]+[0-9]+[,\s]*)+))?"
_NOQA_FILE = r"(?im)^[ \t\f]*# flake8[:=][ \t]*noqa"
_IGNORE = r"#[ \t]*mplint:[ \t]*ignore(?:[ \t]*\[(?P<codes>[^][\n]*)\]|(?![\w-]|[ \t]*\[))"


def is_silenced(project: Project, finding: Finding) -> bool:
    """Whether a comment at the finding, at its boundary or for the whole file silences it."""
    if finding.span.cell is None and re.search(_NOQA_FILE, _written(project, finding.span)):
        return True
    return any(
        silences("\n".join(_written(project, span).split("\n")[rows.start - 1 : rows.stop - 1]), finding.code)
        for span, rows in places_for_comments(project, finding)
    )


def is_ignored_in_file(project: Project, finding: Finding) -> bool:
    """Whether the `per-file-ignores` setting silences it."""
    path = finding.span.path
    return path.is_relative_to(project.root) and any(
        finding.code.startswith(codes)
        and Patterns.from_settings([pattern]).verdict(path.relative_to(project.root).as_posix())
        for pattern, codes in project.settings.per_file_ignores
    )


def silences(line: str, code: str) -> bool:
    """Whether a line has a comment that silences this code."""
    return any(code.startswith(_codes(comment)) for comment in _comments(line))


def own_codes(comment: str) -> Iterator[str]:
    """The codes and prefixes in a comment that are meant for mplint. A bare `# noqa` may be for any tool."""
    for found in _comments(comment):
        if found["codes"] is not None:
            yield from (code for code in _codes(found) if code.startswith("MP"))
        elif "mplint" in found[0]:
            yield "MP"


def places_for_comments(project: Project, finding: Finding) -> Iterator[tuple[Span, range]]:
    """Where a comment silences the finding: rows that count as one line, in the file and cell of the span."""
    span, boundary = finding.span, finding.boundary
    if re.search(r"(?i)noqa|mplint", _written(project, span)):
        yield span, _joined_rows(project, span)
    if boundary:
        yield from ((boundary, range(row, row + 1)) for row in range(boundary.start.row, boundary.end.row + 1))


def can_be_silenced(finding: Finding) -> bool:
    """JSON has no comments, and a file that cannot be read is better mended or excluded."""
    return finding.span.path.suffix.lower() != ".json" and not finding.code.startswith("MP0")


def silencing_edits(project: Project, findings: Iterable[Finding]) -> list[Edit]:
    """The edits, in order, that give these findings of one file a `# noqa` comment or add to the one they have."""
    wanted: dict[tuple[int, int, int], tuple[Span, set[str]]] = {}
    for finding in findings:
        rows = _joined_rows(project, finding.span)
        wanted.setdefault((finding.span.cell or 0, rows[-1], rows[0]), (finding.span, set()))[1].add(finding.code)
    edits = []
    for (_, last, first), (span, codes) in sorted(wanted.items()):
        lines = _written(project, span).split("\n")[first - 1 : last]
        listed, line = ", ".join(sorted(codes)), lines[-1]
        start, end, content = len(line.rstrip()), len(line), f"  # noqa: {listed}"
        if found := re.search(_NOQA, "\n".join(lines)):
            # Only the first such comment counts, and one inside a string must stay as it is.
            offset = len(found.string) - len(line)
            if found.start() >= offset and any(
                found.start() in range(*comment) for comment in comments_in(found.string)
            ):
                start = end = found.start() - offset + len(found[0].rstrip(", \t"))
                content = f", {listed}"
            else:
                content = f"  # mplint: ignore[{listed}]"
        edits.append(Edit(content, Position(last, start + 1), Position(last, end + 1), span.cell))
    return edits


def comments_in(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each comment."""
    return (token.span() for token in re.finditer(STRING_OR_COMMENT, text) if token["comment"])


def _comments(line: str) -> Iterator[re.Match[str]]:
    return filter(None, (re.search(_NOQA, line), *re.finditer(_IGNORE, line)))


def _codes(comment: re.Match[str]) -> tuple[str, ...]:
    return ("",) if comment["codes"] is None else tuple(comment["codes"].replace(",", " ").split())


def _written(project: Project, span: Span) -> str:
    try:
        return project.source(span.path).written(span.cell)
    except SourceError:
        return ""


def _joined_rows(project: Project, span: Span) -> range:
    """The span's first row, with those that a multi-line string or a backslash joins to it. Brackets join nothing."""
    text = _written(project, span)
    joins: set[int] = set()
    line, offset = 1, 0
    for token in re.finditer(STRING_OR_COMMENT + r"|\\\n", text) if span.path in project.listing.code else ():
        if "\n" in token[0]:
            line += text.count("\n", offset, token.start())
            offset = token.start()
            joins.update(range(line, line + token[0].count("\n")))
    first = last = span.start.row
    while first - 1 in joins:
        first -= 1
    while last in joins:
        last += 1
    return range(first, last + 1)
