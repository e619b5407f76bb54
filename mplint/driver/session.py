"""Checks the same paths again and again, for the language server and `--watch`."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from mplint.base.finding import Finding
from mplint.base.reading import MEBIBYTE
from mplint.base.settings import Settings
from mplint.driver.cache import Store
from mplint.driver.checker import Checker
from mplint.driver.results import Effort, Results
from mplint.workspace.discovery import discover
from mplint.workspace.tree import Project

if TYPE_CHECKING:
    from mplint.fixes import FixPlan

_MOST_BYTES = 32 * MEBIBYTE


@dataclass(frozen=True)
class _MemoryStore(Store):
    """Keeps the entries used last. Each keystroke makes new ones, which would flood the cache folder."""

    disk: Store | None = None
    entries: dict[str, bytes] = field(default_factory=dict)

    def get(self, key: str) -> bytes | None:
        if key in self.entries:
            self.entries[key] = self.entries.pop(key)
            return self.entries[key]
        return self.disk.get(key) if self.disk else None

    def put(self, key: str, data: bytes) -> None:
        self.entries.pop(key, None)
        self.entries[key] = data

    def prune(self) -> None:
        size = sum(map(len, self.entries.values()))
        while size > _MOST_BYTES:
            size -= len(self.entries.pop(next(iter(self.entries))))


class Session:
    def __init__(self, adjust: Callable[[Settings], Settings], effort: Effort, *, force_exclude: bool) -> None:
        self._adjust, self._force_exclude = adjust, force_exclude
        # The first check fills the cache folder, for the next start.
        self._next_effort = effort
        self.effort = Effort(1, _MemoryStore(Path(), effort.store), effort.exhaustive)

    def check(self, paths: Iterable[str | Path], buffers: Mapping[Path, bytes]) -> list[Checker]:
        """A checker for each project, as the files are now. The buffers stand in for the files that they name."""
        scopes = discover(paths, self._adjust, force_exclude=self._force_exclude, overlay=buffers)
        effort, self._next_effort = self._next_effort, self.effort
        return [Checker(scope, effort) for scope in scopes]

    def plan_one_fix(self, checker: Checker, finding: Finding) -> FixPlan:
        """Fix this finding alone, with the same proof as `--fix`: the changed project is checked again."""
        from mplint.fixes import fix_project

        project = checker.results.project
        others = Counter(_identity(project, found) for found in checker.results.analysis.findings if found != finding)

        @functools.lru_cache(maxsize=4)
        def recheck_all(changed: Project) -> list[Finding]:
            results = checker.results if changed is project else Results(changed, self.effort, remember=False)
            return results.analysis.findings

        def recheck(changed: Project) -> list[Finding]:
            """What the fix has left or brought to light."""
            counts = Counter(_identity(changed, found) for found in recheck_all(changed)) - others
            return [found for found in recheck_all(changed) if _identity(changed, found) in counts]

        def is_own(path: Path) -> bool:
            return checker.scope.covers(path) and path not in project.installed

        return fix_project(project, [finding], unsafe=True, recheck=recheck, recheck_all=recheck_all, writable=is_own)


def _identity(project: Project, finding: Finding) -> tuple[Path, str, str]:
    """What tells a finding from others while the text around it changes."""
    span = finding.span
    line = "" if project.problem(span.path) else project.source(span.path).line(span.start.row, span.cell)
    end = span.end.column - 1 if span.end.row == span.start.row else None
    return span.path, finding.code, line[span.start.column - 1 : end]
