"""Brings findings from several rules or parts together."""

from __future__ import annotations

from collections.abc import Iterable

from mplint.base.finding import Finding, Span


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """The first for each place and rule, in the order of the files."""
    found: dict[tuple[Span, str], Finding] = {}
    for finding in findings:
        found.setdefault((finding.span, finding.code), finding)
    return sorted(found.values(), key=lambda f: (f.span.path, f.span.cell or 0, f.span.start, f.code))
