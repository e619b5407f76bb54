"""SARIF 2.1.0, with what GitHub code scanning requires beyond the schema."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import quote

from mplint import __version__
from mplint.base.catalogue import Rule, all_rules
from mplint.base.finding import Edit, Finding, Span
from mplint.report.explain import documentation
from mplint.report.json import dumps
from mplint.report.model import LEVELS, Report, cell_prefix, level, remarks, repository_root


def render(report: Report) -> str:
    base = repository_root("GITHUB_WORKSPACE")
    run = {
        "tool": {"driver": {"name": "mplint", "version": __version__, "rules": [*map(_rule, all_rules().values())]}},
        "columnKind": "unicodeCodePoints",
        "results": [
            # GitHub's own key, `primaryLocationLineHash`, is left to its upload action, which warns about any other.
            {**_result(finding, base), "partialFingerprints": {"mplint/v1": fingerprint}}
            for finding, fingerprint in zip(report.findings, report.fingerprints(base), strict=True)
        ],
    }
    return dumps({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def _rule(rule: Rule) -> dict[str, object]:
    manual, names = documentation(rule), LEVELS[rule.severity]
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": _message(rule.summary),
        "fullDescription": _message(rule.summary),
        "help": {"text": manual, "markdown": manual},
        "defaultConfiguration": {"level": names.sarif},
        "properties": {
            "tags": ["correctness", "multiprocessing"],
            "precision": "high",
            "problem.severity": names.code_scanning,
        },
    }


def _result(finding: Finding, base: Path) -> dict[str, object]:
    span = finding.span
    text = "\n".join([cell_prefix(span) + finding.message, *remarks(finding)])
    result: dict[str, object] = {
        "ruleId": finding.code,
        "ruleIndex": list(all_rules()).index(finding.code),
        "level": level(finding).sarif,
        "message": _message(text),
        "locations": [_location(span, base)],
    }
    if finding.trace:
        steps = [{"location": {**_location(step.span, base), "message": _message(step.note)}} for step in finding.trace]
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    fix = finding.fix
    if fix and fix.edits and all(edit.cell is None for edit in fix.edits):
        change = {
            "artifactLocation": _artifact(fix.path or span.path, base),
            "replacements": [
                {"deletedRegion": _region(edit), "insertedContent": {"text": edit.content}} for edit in fix.edits
            ],
        }
        result["fixes"] = [
            {"description": _message(f"{fix.message} ({fix.applicability})"), "artifactChanges": [change]}
        ]
    return result


def _message(text: str) -> dict[str, str]:
    """Braces would be placeholders, and brackets before a parenthesis a link."""
    if "](" in text:
        text = re.sub(r"[][\\]", r"\\\g<0>", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _location(span: Span, base: Path) -> dict[str, object]:
    return {"physicalLocation": {"artifactLocation": _artifact(span.path, base), "region": _region(span)}}


def _artifact(path: Path, base: Path) -> dict[str, str]:
    inside = path.is_relative_to(base)
    return {"uri": quote(os.fsencode(path.relative_to(base).as_posix())) if inside else path.as_uri()}


def _region(part: Span | Edit) -> dict[str, int]:
    if part.cell is not None:  # A row of a cell is no row of the notebook's JSON.
        return {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1}
    start, end = part.start, part.end
    return {"startLine": start.row, "startColumn": start.column, "endLine": end.row, "endColumn": end.column}
