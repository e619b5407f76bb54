"""The baseline accepts a finding that is not there.

## Why it matters
The fault has been cured, and the entry would excuse it if it came back. This rule is off until its full code is
selected: `--extend-select MP003`.

## Not reported
Entries for files or rules that the run does not check, and for files that could not be checked.

## Fix
None. `mplint --write-baseline` drops the entry, and also accepts any new finding.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from mplint.base.finding import Finding, Position, Span
from mplint.base.reading import decode_text, read_bytes
from mplint.driver import baseline
from mplint.driver.checker import Checker
from mplint.driver.results import UNREADABLE

SEVERITY = "advice"


def check(checker: Checker) -> Iterator[Finding]:
    project = checker.project
    path = project.settings.baseline
    if path is None:
        return
    stale = baseline.unmatched(project, checker.unaccepted, path)[1]
    unchecked = {finding.span.path for finding in checker.unaccepted if finding.code == UNREADABLE}
    checked = (project.listing.code | project.listing.other) - unchecked
    lines = decode_text(path, read_bytes(path)).split("\n")
    for entry in stale:
        file = Path(os.path.normpath(path.parent / entry.path))
        if (
            entry.code in project.settings.codes
            and checker.scope.covers(file)
            and (file in checked or not file.exists())
        ):
            yield Finding(
                code="",
                message=f"{entry.path} no longer has {entry.code} at `{entry.line}`",
                span=_claim_line(path, lines, json.dumps(entry._asdict())),
                advice="delete this entry",
            )


def _claim_line(path: Path, lines: list[str], text: str) -> Span:
    """Where the text is, which is then struck out. The file's start, if a formatter has spread the entry out."""
    for row, line in enumerate(lines, 1):
        if (start := line.find(text)) >= 0:
            lines[row - 1] = ""
            return Span(path, Position(row, start + 1), Position(row, start + len(text) + 1))
    return Span(path, Position(1, 1), Position(1, 1))
