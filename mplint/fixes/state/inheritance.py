"""What a class inherits, judged by its bases' names and the project's text."""

from __future__ import annotations

import re

import libcst as cst

from mplint.fixes.editing.draft import Job
from mplint.fixes.editing.nodes import last_name


def ancestors(job: Job, node: cst.ClassDef) -> dict[str, str]:
    """By name, the text of each class above `node`; "" for one that the project does not define."""
    found: dict[str, str] = {}
    pending = [last_name(base.value) for base in node.bases]
    while pending:
        if (name := pending.pop()) and name not in found:
            definition = re.compile(rf"(?ms)^class {name}\b(?:\[[^\]]*\])?(?:\(([^)]*))?(?:(?!^class ).)*")
            files = map(job.project.data, job.files_matching(name, rf"(?m)^class {name}\b"))
            matches = [match for data in files for match in definition.finditer(data.decode(errors="replace"))]
            found[name] = "".join(match[0] for match in matches)
            pending += (base for match in matches for base in re.findall(r"(\w+)\s*(?:[,\[]|$)", match[1] or ""))
    return found
