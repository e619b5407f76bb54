"""Each finding with its source, its trace to the boundary, where it fails and what to do."""

from __future__ import annotations

from collections.abc import Iterator

from mplint.base.finding import Finding, Span
from mplint.report.concise import BLUE, CYAN, RED, headline, paint, summary
from mplint.report.model import Report, level, place, printable

_MAX_COLUMNS = 140


def render(report: Report) -> str:
    return "".join("\n".join(_lines(report, finding)) + "\n\n" for finding in report.findings) + summary(report)


def _lines(report: Report, finding: Finding) -> Iterator[str]:
    yield headline(report, finding)
    yield from _excerpt(report, finding.span)
    places = [place(step.span, column=False) for step in finding.trace]
    for where, step in zip(places, finding.trace, strict=True):
        yield f"    {paint(report, BLUE, where.ljust(max(map(len, places))))}  {printable(step.note)}"
    notes = {level(finding).label: finding.fails, "help": finding.advice, "no fix": finding.no_fix_reason}
    if finding.fix:
        notes["fix" if finding.fix.applicability == "safe" else "unsafe fix"] = finding.fix.message
    yield from (f"    {paint(report, CYAN, f'{label}:')} {printable(text)}" for label, text in notes.items() if text)


def _excerpt(report: Report, span: Span) -> Iterator[str]:
    line = report.line(span).rstrip()
    if not line:
        return
    start = span.start.column - 1
    end = span.end.column - 1 if span.end.row == span.start.row else len(line)
    before, marked, after = (
        printable(part.replace("\t", "    ")) for part in (line[:start], line[start:end], line[end:])
    )
    if len(before + marked + after) > _MAX_COLUMNS:
        before = before if len(before) < 60 else "..." + before[-57:]
        marked, after = (marked, after) if len(marked) < 60 else (marked[:57] + "...", "")
        room = _MAX_COLUMNS - len(before + marked)
        after = after if len(after) <= room else after[: room - 3] + "..."
    number = f"{span.start.row:>5}"
    carets = paint(report, RED, "^" * max(_width(marked), 1))
    yield f"{paint(report, BLUE, f'{number} |')} {before}{marked}{after}"
    yield f"{paint(report, BLUE, ' ' * len(number) + ' |')} {' ' * _width(before)}{carets}"


def _width(text: str) -> int:
    """The columns that a terminal gives the text."""
    import unicodedata

    return sum(1 + (unicodedata.east_asian_width(char) in "WF") - bool(unicodedata.combining(char)) for char in text)
