"""Runs one codemod on a finding that the test marks in the source, between « and »."""

import os
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from mplint.base.finding import Finding, Fix
from mplint.fixes import attach_fixes
from mplint.fixes.editing.splice import apply_edits
from mplint.workspace.tree import open_project

MARKS = "«»⟦⟧"


def clean(source):
    return textwrap.dedent(source).lstrip("\n")


def unmarked(source):
    return re.sub(f"[{MARKS}]", "", source)


def marked_span(project, path, source, marks):
    if marks[0] not in source:
        return None
    start, end = (len(unmarked(source[: source.index(mark)])) for mark in marks)
    return project.source(path).span_of(start, end)


@dataclass
class Outcome:
    before: str
    after: str
    fix: Fix | None
    reason: str

    @property
    def grade(self):
        return self.fix.applicability if self.fix else "declined"


def fix_marked(folder, code, source, *, name="main.py", files=None, **hints):
    """⟦ and ⟧ mark the boundary. A hint may be a function of the finding's path."""
    source, path = clean(source), Path(folder) / name
    for other, text in {name: unmarked(source), **(files or {})}.items():
        (folder / other).write_text(clean(text), encoding="utf-8", newline="")
    project = open_project(folder)
    span, boundary = (marked_span(project, path, source, marks) for marks in ("«»", "⟦⟧"))
    finding = Finding(code=code, message="", span=span, boundary=boundary, _hints=hints)
    [finding] = attach_fixes(project, [finding])
    assert "fault in mplint" not in finding.no_fix_reason, finding.no_fix_reason
    path = (finding.fix and finding.fix.path) or path
    edits = finding.fix.edits if finding.fix else ()
    after = apply_edits(project.source(path), project.raw(path), edits).decode()
    return Outcome(project.raw(path).decode(), after, finding.fix, finding.no_fix_reason)


def printed_under_fork(folder, source):
    """What a faulty script prints where it works. Windows has no such place, so there the fixed one need only run."""
    (folder / "main.py").write_text(source, encoding="utf-8", newline="")
    return run_script(folder, source, "fork") if hasattr(os, "fork") else mock.ANY


def run_script(folder, source, method, name="main.py"):
    """What the script prints when `method` is the platform's default. On Windows that is always spawn."""
    method = method if hasattr(os, "fork") else "spawn"
    (folder / name).write_text(source, encoding="utf-8", newline="")
    launcher = (
        "import multiprocessing.context as c, runpy, sys;"
        f"c._default_context._default_context = c._concrete_contexts[{method!r}];"
        f"sys.argv[:] = [{name!r}]; runpy.run_path({name!r}, run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-uB", "-c", launcher], cwd=folder, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, f"{source}\n{done.stderr}"
    return done.stdout
