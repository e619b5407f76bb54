"""A comment silences a finding that is not there.

## Why it matters
The fault has been cured or the code has moved, and the comment would now hide a new fault. This rule is off until
its full code is selected: `--extend-select MP002`.

## Not reported
A bare `# noqa` and the codes of other tools; the codes of rules that are off; files that could not be checked; a
comment on a line of its own, or one that also names MP002.

## Fix
None.
"""

from collections.abc import Iterator
from pathlib import Path

from mplint.base.catalogue import rules
from mplint.base.finding import Finding, Position, Span
from mplint.driver.checker import Checker
from mplint.driver.noqa import comments_in, own_codes, places_for_comments
from mplint.driver.results import UNREADABLE
from mplint.workspace.tree import Project

SEVERITY = "advice"


def check(checker: Checker) -> Iterator[Finding]:
    project, findings = checker.project, checker.results.analysis.findings
    needed: dict[tuple[Path, int | None, int], set[str]] = {}
    for finding in findings:
        for span, rows in places_for_comments(project, finding):
            for row in rows:
                needed.setdefault((span.path, span.cell, row), set()).add(finding.code)
    unchecked = {finding.span.path for finding in findings if finding.code == UNREADABLE}
    off = rules().keys() - project.settings.codes
    configs = [path for path in project.other_files if path.suffix.lower() in (".yaml", ".yml", ".toml")]
    for path in filter(checker.scope.covers, (*project.code_files, *configs)):
        for span, codes in () if path in unchecked or project.problem(path) else _comments(project, path):
            possible = needed.get((path, span.cell, span.start.row), set()) | off
            unused = [prefix for prefix in codes if not any(code.startswith(prefix) for code in possible)]
            if unused and "MP002" not in codes:
                named = ", ".join("mplint" if prefix == "MP" else prefix for prefix in unused)
                message = f"this comment silences no finding of {named}"
                yield Finding(code="", message=message, span=span, advice="remove what is unused")


def _comments(project: Project, path: Path) -> Iterator[tuple[Span, list[str]]]:
    source = project.source(path)
    for cell in tuple(cell.number for cell in source.cells) or (None,):
        text = source.written(cell)
        for start, end in comments_in(text) if "MP" in text or "mplint" in text else ():
            # On a line of its own a comment silences nothing, and is more likely prose or code that is turned off.
            column = start - text.rfind("\n", 0, start)
            if text[start - column + 1 : start].strip() and (codes := list(own_codes(text[start:end]))):
                row = text.count("\n", 0, start) + 1
                yield Span(path, Position(row, column), Position(row, column + end - start), cell), codes
