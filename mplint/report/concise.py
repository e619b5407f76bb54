"""One line a finding, and the summary that ends every text format."""

from __future__ import annotations

from pathlib import Path

from mplint.base.finding import Finding
from mplint.report.model import Report, counted, place, printable, relative

BOLD, RED, YELLOW, BLUE, CYAN = "1", "1;31", "1;33", "1;34", "36"
_CODE_STYLES = {"crash": RED, "silent": YELLOW, "advice": BLUE}


def render(report: Report) -> str:
    return "".join(f"{headline(report, finding)}\n" for finding in report.findings) + summary(report)


def paint(report: Report, style: str, text: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if report.colour else text


def headline(report: Report, finding: Finding) -> str:
    mark = f" [{paint(report, CYAN, '*')}]" if report.is_fixable(finding) else ""
    where = paint(report, BOLD, place(finding.span))
    return f"{where}: {paint(report, _CODE_STYLES[finding.severity], finding.code)}{mark} {printable(finding.message)}"


def summary(report: Report) -> str:
    if report.quiet:
        return ""
    left, checked = len(report.findings), counted(report.files, "file")
    if report.fixed:
        lines = [f"Found {counted(left + report.fixed, 'problem')} ({report.fixed} fixed, {left} remaining)."]
    else:
        lines = [f"Found {counted(left, 'problem')}." if left else "All checks passed!"]
    if report.in_baseline:
        lines[0] += f" The baseline hides {report.in_baseline}."
    if report.targets:
        how = " (assumed; narrow with `--platform` or the `platforms` setting)" if report.targets_assumed else ""
        lines[0] += f" Checked {checked} for {'; '.join(report.targets)}{how}."
    if report.environments:
        lines[0] += f" Environment: {printable(', '.join(relative(one, Path.cwd()) for one in report.environments))}."
    if report.undecided:
        lines[0] += f" {counted(report.undecided, 'place')} not fully analysed; see `mplint crossings`."
    fixable = sum(map(report.is_fixable, report.findings))
    hidden = sum(finding.fix is not None for finding in report.findings) - fixable
    if fixable:
        more = f" ({hidden} more with `--unsafe-fixes`)" if hidden else ""
        lines.append(f"[{paint(report, CYAN, '*')}] {fixable} fixable with `--fix`{more}.")
    elif hidden:
        lines.append(f"{hidden} fixable with `--fix --unsafe-fixes`; `--diff --unsafe-fixes` shows how.")
    if report.elsewhere:
        lines.append(
            f"Not shown: {counted(report.elsewhere, 'problem')} in other files, with a boundary in these. "
            "Check the whole project to see all."
        )
    return "".join(f"{line}\n" for line in lines)
