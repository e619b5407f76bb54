"""Code actions: a finding's fix, all safe fixes of a file, and a comment that silences a finding."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from lsprotocol import types

from mplint.base.finding import Edit, Finding, Position, Span
from mplint.driver.checker import Checker
from mplint.driver.noqa import can_be_silenced, silencing_edits
from mplint.frontends.server.view import View, overlaps
from mplint.workspace.discovery import Scope

if TYPE_CHECKING:
    from mplint.fixes import FixPlan

KINDS = QUICK_FIX, FIX_ALL = "quickfix", "source.fixAll.mplint"


class UnavailableError(Exception):
    """Why an action that was offered cannot be carried out."""


def offer(view: View, params: types.CodeActionParams) -> Iterator[types.CodeAction]:
    """A fix comes without its edit: `resolve` works that out and proves it, which takes another check."""
    uri, only = params.text_document.uri, [getattr(kind, "value", kind) for kind in params.context.only or ()]
    path = view.path_shown_at(uri)
    quick, whole = (not only or any(f"{kind}.".startswith(f"{one}.") for one in only) for kind in KINDS)
    has_safe_fix = False
    for checker, finding in view.snapshot.findings_in(path) if path else ():
        if not view.editable(finding.span):
            continue
        place = view.location(finding.span)
        is_here = quick and place.uri == uri and overlaps(place.range, params.range)
        # Editors ask at every move of the cursor, so "fix all" is worked out only on request or beside a finding.
        fix = checker.results.with_fixes([finding])[0].fix if is_here or (whole and only) else None
        has_safe_fix |= fix is not None and (fix.applicability == "safe" or checker.project.settings.unsafe_fixes)
        if is_here and fix:
            is_safe = fix.applicability == "safe"
            title = f"{finding.code}: {fix.message}" + ("" if is_safe else " (unsafe)")
            yield types.CodeAction(title, QUICK_FIX, [view.diagnostic(finding)], is_safe, data=[uri, _name(finding)])
        if is_here and can_be_silenced(finding):
            edit = _workspace_edit(view, [(finding.span.path, e) for e in silencing_edits(checker.project, [finding])])
            title = f"{finding.code}: Silence with `# noqa`"
            yield types.CodeAction(title, QUICK_FIX, [view.diagnostic(finding)], edit=edit)
    if whole and has_safe_fix:
        yield types.CodeAction("mplint: Fix all in this file", kind=FIX_ALL, data=[uri, None])


def resolve(view: View, action: types.CodeAction) -> types.CodeAction:
    if action.edit or not action.data:
        return action
    uri, name = action.data
    path = view.path_shown_at(uri)
    found = [pair for pair in (view.snapshot.findings_in(path) if path else ()) if name in (None, _name(pair[1]))]
    if not (path and found):
        raise UnavailableError("the finding is no longer there")
    (checker, finding), session = found[0], view.snapshot.session
    if name:
        plan = session.plan_one_fix(checker, finding)
    else:
        in_file = Checker(Scope(checker.project, frozenset({path})), session.effort)
        plan = in_file.plan_fixes(unsafe=checker.project.settings.unsafe_fixes)
    if not plan.changes:
        raise UnavailableError(
            next((left.no_fix_reason for left in plan.remaining if left.no_fix_reason), "no fix holds")
        )
    action.edit = _workspace_edit(view, list(_edits(checker, plan)))
    return action


def _name(finding: Finding) -> str:
    return f"{finding.code}:{finding.span.cell}:{finding.span.start.row}:{finding.span.start.column}"


def _edits(checker: Checker, plan: FixPlan) -> Iterator[tuple[Path, Edit]]:
    """Of only the lines that differ, so that the cursor and marks stay."""
    after = checker.project.with_overlay({change.path: change.after for change in plan.changes})
    for path in (change.path for change in plan.changes):
        sources = checker.project.source(path), after.source(path)
        for cell in tuple(cell.number for cell in sources[0].cells) or (None,):
            old, new = (re.findall(r".*\n|.+", source.written(cell)) for source in sources)
            for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
                if kind != "equal":
                    yield path, Edit("".join(new[new_start:new_end]), _after(old, start), _after(old, end), cell)


def _after(lines: list[str], count: int) -> Position:
    if count and not lines[count - 1].endswith("\n"):
        return Position(count, len(lines[count - 1]) + 1)
    return Position(count + 1, 1)


def _workspace_edit(view: View, edits: list[tuple[Path, Edit]]) -> types.WorkspaceEdit:
    changes: dict[str, list[types.TextEdit]] = {}
    for path, edit in edits:
        span = Span(path, edit.start, edit.end, edit.cell)
        if not (part := view.editable(span)):
            raise UnavailableError(f"it has to edit {path.name}, which does not parse now or is a closed notebook")
        changes.setdefault(part.uri, []).append(types.TextEdit(view.location(span).range, edit.content))
    return types.WorkspaceEdit(changes=changes)
