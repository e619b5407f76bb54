"""What mplint reports. Rows and columns count from 1, in code points; an end column is exclusive."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from mplint.base.catalogue import all_rules


@dataclass(frozen=True, order=True)
class Position:
    row: int
    column: int


@dataclass(frozen=True, order=True)
class Span:
    """A range of a file. In a notebook, rows count within `cell`."""

    path: Path
    start: Position
    end: Position
    cell: int | None = None


@dataclass(frozen=True)
class Step:
    """One step on the way from a fault's origin to the process boundary."""

    span: Span
    note: str


@dataclass(frozen=True)
class Edit:
    content: str
    start: Position
    end: Position
    cell: int | None = None


@dataclass(frozen=True)
class Fix:
    applicability: Literal["safe", "unsafe"]
    message: str
    edits: tuple[Edit, ...]
    #: The file that the edits apply to, when it is not the finding's.
    path: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Finding:
    code: str
    message: str
    span: Span
    trace: tuple[Step, ...] = ()
    #: The other end of the trace, where the processes are. A comment silences it there too.
    boundary: Span | None = None
    #: Where the fault shows, such as "on Windows, macOS and Python 3.14+".
    fails: str = ""
    advice: str = ""
    fix: Fix | None = None
    #: Why a rule that usually has a fix offers none here.
    no_fix_reason: str = ""
    #: Private: what the analysis knows that the codemod cannot see in one file. JSON values only.
    _hints: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def severity(self) -> str:
        """One of "crash", "silent" (wrong results) and "advice": the rule's, unless this finding has its own."""
        return str(self._hints.get("severity") or all_rules()[self.code].severity)
