"""MP205: a step at import runs in the parent only, or gives the workers the parent's name."""

from __future__ import annotations

import itertools
import re

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import calls_in, last_name
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.editing.scopes import descendants
from mplint.fixes.editing.statement import Statement

_MAKES_FOLDER = {"mkdir", "makedirs"}
#: Calls that change only the disk, where a worker finds what the parent has done, or nothing at all.
_ON_DISK = {
    *_MAKES_FOLDER,
    *("rmtree", "remove", "unlink", "open", "write", "exists", "isdir", "isfile", "is_dir", "is_file"),
    *("join", "Path", "str", "format"),
}
_GIVES_TEXT = ("strftime", "isoformat", "mkdtemp", "token_hex", "str")


def fix(job: Job) -> Rewrite:
    draft, call = job.locate(cst.Call, whole=True)
    if job.hint("harm") == "renames":
        return _inherit_name(draft, call)
    document, first = draft.document, draft.statement
    if first.keyword in ("def", "class") or _is_needed_later(draft, first):
        raise DeclinedError("the statement also sets a name, which workers may need")
    later = document.statements[document.statements.index(first) + 1 :]
    group = [first, *itertools.takewhile(lambda other: _only_makes_folders(draft, other), later)]
    if not job.hint("is_direct") or not _only_touches_disk(first):
        draft.risk("workers also skip whatever else the statement does")
    if not job.hint("is_script") or re.fullmatch(r"test_.*|.*_test", document.path.stem):
        draft.risk("programs that import this module no longer run the step")
    later = later[len(group) - 1 :]
    between = list(itertools.takewhile(lambda other: not other.is_guard, later))
    guard = next(iter(later[len(between) :]), None)
    if guard and len(guard.lines) > 1 and all(_is_inert(other, group) for other in between):
        code = layout.reindent(document.text[first.lead : group[-1].end], "", guard.lines[1].indent)
        draft.insert(layout.after_blank_rows(document.text, guard.lines[0].end), code)
        is_spaced = layout.blank_rows_before(document.text, later[0].lead) > 0
        start = layout.row_end(document.text, len(document.text[: first.lead].rstrip())) if is_spaced else first.lead
        draft.replace_range(start, group[-1].end, "")
    else:
        code = layout.reindent(document.text[first.start : group[-1].end], "", document.indent_unit)
        draft.replace_range(first.start, group[-1].end, document.guard_line + code)
    return draft.finish("Run the step under the `__main__` guard")


def _bound_names(statement: Statement) -> set[str]:
    return {mention.node.value for mention in statement.names.mentions if mention.writes}


def _is_needed_later(draft: Draft, statement: Statement) -> bool:
    if any(isinstance(node, cst.Assign | cst.AnnAssign | cst.AugAssign) for node in descendants(statement.node)):
        return True
    return any(draft.document.mentioned_outside(name, statement) for name in _bound_names(statement))


def _only_touches_disk(statement: Statement) -> bool:
    return all(last_name(call) in _ON_DISK for call in calls_in(statement.node))


def _only_makes_folders(draft: Draft, statement: Statement) -> bool:
    if statement.is_guard or statement.keyword in ("def", "class") or not _only_touches_disk(statement):
        return False
    makes = any(last_name(call) in _MAKES_FOLDER for call in calls_in(statement.node))
    return makes and not _is_needed_later(draft, statement)


def _is_inert(statement: Statement, moved: list[Statement]) -> bool:
    """Whether the step can move past it: a definition that runs nothing, and binds no name that the step reads."""
    node, names = statement.node, statement.names
    if not isinstance(node, cst.FunctionDef | cst.ClassDef) or node.decorators:
        return False
    is_read = any(node.name.value == mention.node.value for each in moved for mention in each.names.mentions)
    return not is_read and all(names.scope_of[call].is_in_function for call in calls_in(node))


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
