"""Runs the codemod of each finding."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mplint.base.finding import Edit, Finding, Fix
from mplint.fixes import CODEMODS
from mplint.fixes.editing.document import Document
from mplint.fixes.editing.draft import Job
from mplint.fixes.editing.line_length import declared_length
from mplint.fixes.editing.rewrite import DeclinedError, Replacement, Rewrite, merged
from mplint.fixes.editing.text import Text
from mplint.fixes.editing.wrapping import fitted
from mplint.fixes.evidence.code import Code
from mplint.fixes.evidence.files import NotShownError
from mplint.ir.stack import with_deep_stack
from mplint.workspace.tree import Project


def propose(project: Project, findings: Sequence[Finding]) -> list[tuple[Finding, Rewrite | None]]:
    """Each finding with its fix or the reason for none, and the rewrite behind the fix."""

    line_length = declared_length(project)

    @functools.cache
    def open_document(path: Path) -> Document:
        return Document(project.source(path), line_length)

    @functools.cache
    def files_matching(word: str, pattern: str) -> list[Path]:
        search, needle = re.compile(pattern.encode()).search, word.encode()
        return [path for path in project.code_files if needle in (data := project.data(path)) and search(data)]

    code = Code(project)
    jobs = [Job(project, finding, open_document, files_matching, code, findings) for finding in findings]
    return with_deep_stack(lambda: list(map(_propose, jobs)))


def edits_of(
    project: Project, path: Path, replacements: Sequence[Replacement], document: Document | None = None
) -> tuple[Edit, ...]:
    source = project.source(path)
    if path in project.listing.code and not source.is_notebook:
        document = document or Document(source, declared_length(project))
        return tuple(map(document.places.edit, fitted(document, replacements)))
    return tuple(map(Text(source).edit, merged(replacements)))


def _propose(job: Job) -> tuple[Finding, Rewrite | None]:
    finding = job.finding
    if finding.code not in CODEMODS or job.hint("installed"):
        return finding, None
    module, function = CODEMODS[finding.code].rsplit(".", 1)
    try:
        rewrite = getattr(importlib.import_module(f"mplint.fixes.{module}"), function)(job)
        document = job.open(rewrite.path) if rewrite.path in job.project.listing.code else None
        edits = edits_of(job.project, rewrite.path, rewrite.replacements, document)
    except (DeclinedError, NotShownError) as refusal:
        return replace(finding, fix=None, no_fix_reason=str(refusal)), None
    except (MemoryError, RecursionError) as error:
        cause = "there is too little memory" if isinstance(error, MemoryError) else "the code is nested too deeply"
        return replace(finding, fix=None, no_fix_reason=f"the fix could not be computed: {cause}"), None
    except Exception as error:  # The finding is worth more than its fix.
        reason = f"the fix met a fault in mplint ({type(error).__name__}: {error}); please report it"
        return replace(finding, fix=None, no_fix_reason=reason), None
    message, elsewhere = rewrite.message, rewrite.path if rewrite.path != finding.span.path else None
    if elsewhere:
        root = job.project.root
        message += f", in {(elsewhere.relative_to(root) if elsewhere.is_relative_to(root) else elsewhere).as_posix()}"
    if rewrite.risk:
        message += f" ({rewrite.risk})"
    fix = Fix("unsafe" if rewrite.risk else "safe", message, edits, elsewhere)
    return replace(finding, fix=fix, no_fix_reason=""), rewrite
