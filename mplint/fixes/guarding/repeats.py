"""MP205: a step at import runs in the parent only, or gives the workers the parent's name."""

from __future__ import annotations

import ast
import itertools
import re

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import last_name
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.evidence import files
from mplint.fixes.evidence.files import Function, Variable, function_of
from mplint.fixes.evidence.library import Kind
from mplint.fixes.guarding.entry_points import why_imported
from mplint.fixes.guarding.ordering import commutes
from mplint.fixes.guarding.repeating import shown
from mplint.fixes.guarding.script import Script, Step

#: Calls that change nothing in their process. A worker finds on the disk what the parent has done.
_ON_DISK = (Kind.PURE, Kind.PRINTS, Kind.WRITES_FILES, Kind.MAKES_FOLDER, Kind.LOOKS, Kind.READS_FILE)
_GIVES_TEXT = ("strftime", "isoformat", "mkdtemp", "token_hex", "str")


def fix(job: Job) -> Rewrite:
    draft, call = job.locate(cst.Call, whole=True)
    if job.hint("harm") == "renames":
        return _inherit_name(draft, call)
    document, script = draft.document, Script(job.code, draft.document)
    first, *later = script.steps[document.statements.index(draft.statement) :]
    if _is_needed_later(draft, first):
        raise DeclinedError("the statement also sets a name, which workers may need")
    group = [first, *itertools.takewhile(lambda step: _only_makes_folders(draft, script, step), later)]
    later = later[len(group) - 1 :]
    if not job.hint("is_direct") or not _only_touches_disk(script, first):
        draft.risk("workers also skip whatever else the statement does")
    if not job.hint("is_script") or why_imported(job.code, script.file):
        draft.risk("programs that import this module no longer run the step")
    for step in (step for step in later if not step.statement.is_guard and _sets_what_functions_read(script, step)):
        for look in step.effects.of_kind(Kind.LOOKS, Kind.READS_FILE):
            draft.risk(f"each worker runs {shown(look)} again, and finds the disk as it is by then")
    between = list(itertools.takewhile(lambda step: not step.statement.is_guard, later))
    guard = next((step.statement for step in later[len(between) :]), None)
    can_pass = all(step.statement.keyword and commutes(script, step, moved) for step in between for moved in group)
    lead, start, end = first.statement.lead, first.statement.start, group[-1].statement.end
    if guard and len(guard.lines) > 1 and can_pass:
        code = layout.reindent(document.text[lead:end], "", guard.lines[1].indent)
        draft.insert(layout.after_blank_rows(document.text, guard.lines[0].end), code)
        is_spaced = layout.blank_rows_before(document.text, later[0].statement.lead) > 0
        draft.replace_range(
            layout.row_end(document.text, len(document.text[:lead].rstrip())) if is_spaced else lead, end, ""
        )
    else:
        code = layout.reindent(document.text[start:end], "", document.indent_unit)
        draft.replace_range(start, end, document.guard_line + code)
    return draft.finish("Run the step under the `__main__` guard")


def _bound_names(step: Step) -> list[str]:
    return [each.name for each in step.effects.writes if isinstance(each, Variable)]


def _is_needed_later(draft: Draft, step: Step) -> bool:
    if step.statement.keyword or step.has(ast.Assign, ast.AnnAssign, ast.AugAssign):
        return True
    return any(draft.document.mentioned_outside(name, step.statement) for name in _bound_names(step))


def _sets_what_functions_read(script: Script, step: Step) -> bool:
    reads = (node for name in _bound_names(step) for node in script.file.names.get(name, ()))
    return any(isinstance(function_of(node), Function) for node in reads)


def _only_touches_disk(script: Script, step: Step) -> bool:
    effects = step.effects
    others = (place for place in effects.reads if place not in effects.writes)
    return (
        all(kind in _ON_DISK for kind, _ in effects.calls)
        and all(isinstance(place, Variable) for place in effects.writes)
        and not effects.functions
        and not any(script.touches(step, place) for place in others)
    )


def _only_makes_folders(draft: Draft, script: Script, step: Step) -> bool:
    makes = any(files.last_name(call) in ("mkdir", "makedirs") for _, call in step.effects.calls)
    is_plain = makes and not step.statement.is_guard and not _is_needed_later(draft, step)
    return is_plain and _only_touches_disk(script, step)


def _inherit_name(draft: Draft, call: cst.Call) -> Rewrite:
    statement = draft.statement
    text = next((node for node in statement.ancestors(call) if _is_text(node)), None)
    line = statement.small_of(call)
    if text is None or not isinstance(line, cst.Assign) or not last_name(line.targets[0].target):
        raise DeclinedError("the name is not made as text in one assignment")
    text = next((n for n in statement.ancestors(text) if isinstance(n, cst.FormattedString)), text)
    variable = re.sub(r"\W", "_", f"{draft.document.path.stem}_{last_name(line.targets[0].target)}").upper()
    draft.replace(
        text, f"{draft.spell('os')}.environ.setdefault({draft.document.quoted(variable)}, {draft.code(text)})"
    )
    draft.risk("other programs that this one starts inherit the name too")
    return draft.finish("Pass the name to the workers in the environment")


def _is_text(node: cst.CSTNode) -> bool:
    if isinstance(node, cst.Call):
        return last_name(node) in _GIVES_TEXT
    return isinstance(node, cst.FormattedString) or (isinstance(node, cst.Attribute) and node.attr.value == "hex")
