"""Checks the part of one project that the user asked about. Every front end goes through here."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from mplint.base.finding import Finding
from mplint.driver import baseline
from mplint.driver.dependencies import Dependencies, find_dependencies
from mplint.driver.noqa import is_ignored_in_file, is_silenced
from mplint.driver.results import UNREADABLE, Effort, Results, order, unreadable
from mplint.workspace.discovery import Scope
from mplint.workspace.tree import Project
from mplint.workspace.walk import CONFIG_SUFFIXES

if TYPE_CHECKING:
    from mplint.fixes import FixPlan


class Checker:
    def __init__(self, scope: Scope, effort: Effort, *, obey_comments: bool = True) -> None:
        self.scope = scope
        self.project = scope.project
        self._effort = effort
        self._obey_comments = obey_comments

    @functools.cached_property
    def dependencies(self) -> Dependencies:
        return find_dependencies(self.project, self._effort.store)

    @functools.cached_property
    def results(self) -> Results:
        return Results(self.dependencies.added_to(self.project), self._effort)

    @functools.cached_property
    def unaccepted(self) -> list[Finding]:
        """What is wrong in the asked files and is not silenced, before the baseline is applied."""
        return self._unsilenced(self.project, filter(self._is_asked, self._all_findings(self.results)))

    @functools.cached_property
    def findings(self) -> list[Finding]:
        """What to report, without fixes."""
        return self._not_in_baseline(self.project, self.unaccepted)

    @property
    def undecided(self) -> int:
        """How many places `mplint crossings` lists as not fully analysed."""
        return sum(map(self.scope.covers, self.results.analysis.undecided))

    def findings_with_fixes(self) -> list[Finding]:
        installed = self.results.project.installed
        return [
            dataclasses.replace(found, fix=None, no_fix_reason="it would have to edit an installed package")
            if found.fix and found.fix.path in installed
            else found
            for found in self.results.with_fixes(self.findings)
        ]

    def findings_elsewhere(self) -> list[Finding]:
        """Findings in files that were not asked about, whose boundary is in one that was."""
        reaching = (
            finding
            for finding in self.results.analysis.findings
            if finding.boundary
            and finding.boundary.path in self.project.listing.code
            and self.scope.covers(finding.boundary.path)
            and not self.scope.is_shown(finding.span.path)
        )
        return self._not_in_baseline(self.project, self._unsilenced(self.project, reaching))

    def warnings(self) -> list[Finding]:
        """Configs under the asked folders that were skipped. One that is named outright is a finding instead."""
        skipped = self.results.analysis.skipped_configs
        return [found for found in skipped if self._is_asked(found) and found.span.path not in self.scope.asked]

    def plan_fixes(self, *, unsafe: bool) -> FixPlan:
        from mplint.fixes import fix_project

        @functools.lru_cache(maxsize=4)
        def recheck_all(project: Project) -> list[Finding]:
            is_original = project is self.results.project
            return self._all_findings(self.results if is_original else Results(project, self._effort, remember=False))

        def recheck(project: Project) -> list[Finding]:
            asked = filter(self._is_asked, recheck_all(project))
            return self._not_in_baseline(project, self._unsilenced(project, asked))

        return fix_project(
            self.results.project,
            self.findings,
            unsafe=unsafe,
            recheck=recheck,
            recheck_all=recheck_all,
            writable=self._is_writable,
        )

    def _is_writable(self, path: Path) -> bool:
        """A link that leads out of the given paths is not followed."""
        listing = self.project.listing
        return (
            (path in listing.code or path in listing.other)
            and self.scope.covers(path)
            and (path in self.scope.asked or self.scope.covers(path.resolve()))
        )

    def _is_asked(self, finding: Finding) -> bool:
        return self.scope.covers(finding.span.path) and finding.span.path not in self.dependencies.modules

    def _all_findings(self, results: Results) -> list[Finding]:
        project = results.project
        named = [path for path in self.scope.asked & project.listing.other if path.suffix.lower() in CONFIG_SUFFIXES]
        findings = results.analysis.findings
        if not named or UNREADABLE not in project.settings.codes:
            return findings
        broken = filter(None, map(project.configs.problem, named))
        return sorted([*findings, *map(unreadable, broken)], key=order)

    def _unsilenced(self, project: Project, findings: Iterable[Finding]) -> list[Finding]:
        return [
            finding
            for finding in findings
            if not is_ignored_in_file(project, finding) and not (self._obey_comments and is_silenced(project, finding))
        ]

    def _not_in_baseline(self, project: Project, findings: list[Finding]) -> list[Finding]:
        path = project.settings.baseline
        return findings if path is None else baseline.new_findings(project, findings, path)


def write_baselines(checkers: Iterable[Checker]) -> dict[Path, int]:
    """Accept the present findings. Entries for files or rules that this run did not check are kept."""
    by_file: dict[Path, list[Checker]] = {}
    for checker in checkers:
        project = checker.project
        by_file.setdefault(project.settings.baseline or project.root / baseline.DEFAULT_NAME, []).append(checker)
    counts = {}
    for path, sharing in by_file.items():
        entries = [
            entry
            for entry in (baseline.read_baseline(path) if path.exists() else ())
            if not any(_was_checked(checker, path.parent / entry.path, entry.code) for checker in sharing)
        ]
        for checker in sharing:
            entries += (baseline.entry_for(checker.project, finding, path) for finding in checker.unaccepted)
        baseline.write_baseline(path, entries)
        counts[path] = len(entries)
    return counts


def _was_checked(checker: Checker, path: Path, code: str) -> bool:
    return code in checker.project.settings.codes and checker.scope.covers(Path(os.path.normpath(path)))
