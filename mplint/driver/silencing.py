"""Adds `# noqa` comments for the findings of a check."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from pathlib import Path

from mplint.base.finding import Finding
from mplint.driver.checker import Checker
from mplint.driver.noqa import can_be_silenced, silencing_edits
from mplint.fixes.editing.splice import apply_edits
from mplint.fixes.plan import Change, FixPlan


def plan_comments(checker: Checker) -> FixPlan:
    """The changed files, still in memory. A link that leads out of the given paths is not followed."""
    project, scope = checker.project, checker.scope

    def is_open_to_it(finding: Finding) -> bool:
        path = finding.span.path
        return can_be_silenced(finding) and (path in scope.asked or scope.covers(path.resolve()))

    changes = []
    for path, findings in itertools.groupby(filter(is_open_to_it, checker.findings), lambda found: found.span.path):
        before = project.raw(path)
        changes.append(
            Change(path, before, apply_edits(project.source(path), before, silencing_edits(project, findings)))
        )

    def outcome_without(unwritten: Collection[Path]) -> tuple[int, list[Finding]]:
        left = [found for found in checker.findings if not is_open_to_it(found) or found.span.path in unwritten]
        return len(checker.findings) - len(left), left

    return FixPlan(changes, *outcome_without(()), outcome_without)
