"""Checks what a commit touches: its files are named by a tool, and a fault that it adds may be reported elsewhere."""

from __future__ import annotations

from mplint.base.finding import Finding
from mplint.driver.checker import Checker
from mplint.driver.results import Results


class ChangeChecker(Checker):
    def warnings(self) -> list[Finding]:
        return list(filter(self._is_asked, self.results.analysis.skipped_configs))

    def _is_asked(self, finding: Finding) -> bool:
        spans = (finding.span, finding.boundary, *(step.span for step in finding.trace))
        is_touched = any(self.scope.covers(span.path) for span in spans if span)
        return is_touched and finding.span.path not in self.dependencies.modules

    def _all_findings(self, results: Results) -> list[Finding]:
        """Nobody has vouched that a named YAML file is a config: it may be a template."""
        return results.analysis.findings
