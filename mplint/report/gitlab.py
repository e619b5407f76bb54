"""GitLab's Code Quality report."""

from __future__ import annotations

from mplint.base.finding import Finding
from mplint.report.json import dumps
from mplint.report.model import Report, cell_prefix, level, relative, repository_root


def render(report: Report) -> str:
    base = repository_root("CI_PROJECT_DIR")
    return dumps(
        [
            {
                "check_name": finding.code,
                "description": f"{finding.code}: {cell_prefix(finding.span)}{finding.message}",
                "severity": level(finding).gitlab,
                "fingerprint": fingerprint,
                "location": {"path": relative(finding.span.path, base), "positions": _positions(finding)},
            }
            for finding, fingerprint in zip(report.findings, report.fingerprints(base), strict=True)
        ]
    )


def _positions(finding: Finding) -> dict[str, dict[str, int]]:
    span = finding.span
    return {
        name: {"line": position.row, "column": position.column} if span.cell is None else {"line": 1, "column": 1}
        for name, position in (("begin", span.start), ("end", span.end))
    }
