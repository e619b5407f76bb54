"""A list of objects shaped like ruff's, plus the trace."""

from __future__ import annotations

import json

from mplint.base.catalogue import all_rules
from mplint.base.finding import Edit, Finding, Span
from mplint.report.model import Report


def render(report: Report) -> str:
    return dumps([_finding(finding) for finding in report.findings])


def dumps(value: object) -> str:
    """Only ASCII, so that no console's encoding can spoil it."""
    return json.dumps(value, indent=2) + "\n"


def located(span: Span) -> dict[str, object]:
    return {"filename": str(span.path), **_range(span)}


def _range(part: Span | Edit) -> dict[str, object]:
    return {
        "cell": part.cell,
        "location": {"row": part.start.row, "column": part.start.column},
        "end_location": {"row": part.end.row, "column": part.end.column},
    }


def _finding(finding: Finding) -> dict[str, object]:
    fix = finding.fix
    return {
        "code": finding.code,
        "name": all_rules()[finding.code].name,
        "severity": finding.severity,
        "message": finding.message,
        **located(finding.span),
        "noqa_row": finding.span.start.row,
        "fails": finding.fails or None,
        "advice": finding.advice or None,
        "trace": [{**located(step.span), "message": step.note} for step in finding.trace],
        "boundary": finding.boundary and located(finding.boundary),
        "fix": fix
        and {
            "applicability": fix.applicability,
            "message": fix.message,
            "filename": str(fix.path or finding.span.path),
            "edits": [{"content": edit.content, **_range(edit)} for edit in fix.edits],
        },
        "no_fix_reason": finding.no_fix_reason or None,
    }
