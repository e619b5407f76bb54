"""What a run has to tell, in the form that every format starts from."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mplint.base.finding import Finding, Span
from mplint.driver.baseline import normalised
from mplint.workspace.roots import holds_repository
from mplint.workspace.source import SourceError
from mplint.workspace.tree import Project

# Control characters, line separators, direction overrides, and the stand-ins for bytes of a broken file name.
_UNPRINTABLE = "[\0-\x08\n-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


class Level(NamedTuple):
    """What each format calls a severity."""

    #: Stands before the platforms that a finding concerns.
    label: str
    github: str
    gitlab: str
    sarif: str
    code_scanning: str


LEVELS = {
    "crash": Level("fails", "error", "critical", "error", "error"),
    "silent": Level("goes wrong", "warning", "major", "warning", "warning"),
    "advice": Level("applies", "notice", "minor", "note", "recommendation"),
}


@dataclass(frozen=True, kw_only=True)
class Report:
    findings: Sequence[Finding]
    #: For the source text that the findings point into.
    projects: Sequence[Project] = ()
    files: int = 0
    #: What the code was held to, such as "Linux and macOS with Python 3.9+": one entry for each that differs.
    targets: Sequence[str] = ()
    targets_assumed: bool = True
    #: Those whose installed packages were read.
    environments: Sequence[Path] = ()
    fixed: int = 0
    unsafe_fixes: bool = False
    in_baseline: int = 0
    #: Findings in other files whose boundary is in a checked one.
    elsewhere: int = 0
    #: Places that a work limit kept from a full analysis.
    undecided: int = 0
    colour: bool = False
    #: Whether the summary is left out.
    quiet: bool = False

    def line(self, span: Span, row: int | None = None) -> str:
        """A line of the span's file; by default its first."""
        for project in self.projects:
            if span.path in project.listing.code or span.path in project.listing.other:
                try:
                    return project.source(span.path).line(row or span.start.row, span.cell)
                except SourceError:
                    break
        return ""

    def is_fixable(self, finding: Finding) -> bool:
        """Whether `--fix`, with the options of this run, would fix it."""
        return finding.fix is not None and (self.unsafe_fixes or finding.fix.applicability == "safe")

    def fingerprints(self, base: Path) -> list[str]:
        """A name for each finding that is unique and stays when lines move."""
        seen: Counter[tuple[str, ...]] = Counter()
        names = []
        for finding in self.findings:
            identity = (relative(finding.span.path, base), finding.code, normalised(self.line(finding.span)))
            seen[identity] += 1
            names.append(hashlib.sha256(ascii((*identity, seen[identity])).encode()).hexdigest()[:32])
        return names


def printable(text: str) -> str:
    """The text as one line that cannot steer a terminal."""
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], text)


def defused(text: str) -> str:
    """GitHub's runner obeys the old `##[command]` form anywhere in a line."""
    return text.replace("##[", "## [")


def relative(path: Path, base: Path) -> str:
    """From `base` if it lies under it, with forward slashes."""
    return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()


def place(span: Span, base: Path | None = None, *, column: bool = True) -> str:
    """`train.py:3:8`, or `train.ipynb:cell 2:3:8`."""
    name = printable(relative(span.path, base or Path.cwd()))
    if name.lstrip().startswith("::"):
        name = f"./{name}"  # At the start of a line, CI runners would take it for a command.
    cell = "" if span.cell is None else f":cell {span.cell}"
    return f"{name}{cell}:{span.start.row}" + (f":{span.start.column}" if column else "")


def cell_prefix(span: Span) -> str:
    """For the message of a format whose places cannot point into a notebook."""
    return "" if span.cell is None else f"cell {span.cell}, line {span.start.row}: "


def remarks(finding: Finding) -> list[str]:
    """Where it fails and what to do, each with its label."""
    notes = {level(finding).label: finding.fails, "help": finding.advice}
    return [f"{label}: {text}" for label, text in notes.items() if text]


def level(finding: Finding) -> Level:
    return LEVELS[finding.severity]


def repository_root(variable: str) -> Path:
    """The folder that a CI service counts paths from: the one in this variable, else the top of the repository."""
    if named := os.environ.get(variable):
        return Path(os.path.realpath(named))
    here = Path.cwd()
    return next(filter(holds_repository, (here, *here.parents)), here)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
