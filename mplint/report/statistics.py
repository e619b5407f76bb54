"""How many findings each rule has, most first."""

from __future__ import annotations

from collections import Counter

from mplint.base.catalogue import all_rules
from mplint.report.concise import summary
from mplint.report.json import dumps
from mplint.report.model import Report


def render(report: Report, *, as_json: bool = False) -> str:
    counts = Counter(finding.code for finding in report.findings)
    fixable = Counter(finding.code for finding in report.findings if report.is_fixable(finding))
    codes = sorted(counts, key=lambda code: (-counts[code], code))
    if as_json:
        return dumps(
            [
                {
                    "code": code,
                    "name": all_rules()[code].name,
                    "count": counts[code],
                    "fixable": fixable[code] == counts[code],
                    "fixable_count": fixable[code],
                }
                for code in codes
            ]
        )
    rows = (f"{counts[code]}\t{code}\t[{'*' if fixable[code] else ' '}] {all_rules()[code].name}\n" for code in codes)
    return "".join(rows) + summary(report)
