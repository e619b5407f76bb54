"""GitHub Actions annotations, and the job summary that lists what they have no room for."""

from __future__ import annotations

import re
from pathlib import Path

from mplint.base.finding import Finding
from mplint.report.concise import summary
from mplint.report.model import Report, defused, level, place, printable, relative, remarks, repository_root

#: GitHub drops a summary over 1 MiB altogether.
_MAX_TABLE_BYTES = 600_000
_MAX_DIFF_BYTES = 300_000


def render(report: Report) -> str:
    return "".join(_annotation(finding, workspace()) for finding in report.findings)


def workspace() -> Path:
    return repository_root("GITHUB_WORKSPACE")


def job_summary(report: Report, diff: bytes) -> str:
    """Markdown: a table of all findings, and the diff that would fix them."""
    base = workspace()
    lines = ["## mplint", "", "\n\n".join(summary(report).splitlines()), ""]
    if report.findings:
        lines += ["| Place | Rule | Problem | What to do |", "| --- | --- | --- | --- |"]
    size = 0
    for shown, finding in enumerate(report.findings):
        cells = (place(finding.span, base), finding.code, finding.message, finding.advice)
        row = f"| {_code(cells[0])} | {cells[1]} | {_prose(cells[2])} | {_prose(cells[3])} |"
        size += len(row.encode())
        if size > _MAX_TABLE_BYTES:
            lines += ["", f"{len(report.findings) - shown:,} more are in the log."]
            break
        lines.append(row)
    if diff:
        text = "\n".join(map(printable, diff[:_MAX_DIFF_BYTES].decode(errors="replace").replace("\r", "").split("\n")))
        text = text.encode()[:_MAX_DIFF_BYTES].decode(errors="ignore").rstrip("\n")
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        lines += ["", "### Suggested changes", "", "`mplint --fix --unsafe-fixes` makes them. Review them first.", ""]
        lines += [f"{fence}diff", text, fence]
        if len(diff) > _MAX_DIFF_BYTES:
            lines += ["", "The diff is cut short; `mplint --diff --unsafe-fixes` prints all of it."]
    return "\n".join(lines) + "\n"


def _annotation(finding: Finding, base: Path) -> str:
    span = finding.span
    properties: dict[str, object] = {"title": finding.code, "file": relative(span.path, base)}
    if span.cell is not None:  # A row of a cell is no row of the notebook's JSON.
        properties |= {"line": 1, "endLine": 1}
    else:
        properties |= {"line": span.start.row, "endLine": span.end.row}
        if span.start.row == span.end.row:
            properties |= {"col": span.start.column, "endColumn": span.end.column}
    # The log shows no properties, so the message repeats the place.
    lines = [f"{place(span, base)}: {finding.code} {finding.message}"]
    lines += (f"  {place(step.span, base, column=False)}  {step.note}" for step in finding.trace)
    lines += (f"  {remark}" for remark in remarks(finding))
    head = ",".join(f"{key}={_property(str(value))}" for key, value in properties.items())
    return defused(f"::{level(finding).github} {head}::" + _escaped("\n".join(map(printable, lines)))) + "\n"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return printable(_escaped(text)).replace(":", "%3A").replace(",", "%2C")


def _prose(text: str) -> str:
    """A message, with its `names` as code."""
    parts = printable(text).split("`")
    return "".join(_code(part) if index % 2 else _literal(part) for index, part in enumerate(parts))


def _code(text: str) -> str:
    return f"<code>{_literal(text)}</code>"


def _literal(text: str) -> str:
    """Markdown gives no meaning to a character that is written as a number."""
    return re.sub(r"[][\\`*_<>&|~!#@$]|:(?=\D)|(?<=www)\.", lambda found: f"&#{ord(found[0])};", text)
