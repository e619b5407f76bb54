"""MP203 in a module that others import: it keeps its start method to itself, in a context."""

from __future__ import annotations

import ast

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import argument, dotted, only_small
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.evidence import files
from mplint.fixes.evidence.library import matches

_FROM_A_CONTEXT = """
    Pool Process Manager Pipe *Queue Lock RLock Condition *Semaphore Event Barrier *Value *Array get_start_method"""


def use_own_context(job: Job, draft: Draft, call: cst.Call) -> Rewrite:
    document, code = draft.document, job.code
    file, module, method = code.file(document.path), dotted(call.func).rpartition(".")[0], argument(call, "method", 0)
    nodes = (node for node in ast.walk(file.tree) if isinstance(node, ast.Name | ast.Attribute))
    named = [(node, code.library_name(node)) for node in nodes if not isinstance(files.parent(node), ast.Attribute)]
    uses = [
        node for node, name in named if "multiprocess" in name and matches(name.rpartition(".")[2], _FROM_A_CONTEXT)
    ]
    if not uses:
        raise DeclinedError("this module starts no processes itself, so the call belongs in the scripts that import it")
    is_plain = all(isinstance(node, ast.Attribute) and file.offset(node) >= draft.statement.end for node in uses)
    if not module or not method or not is_plain or any(name.endswith("Executor") for _, name in named):
        raise DeclinedError("the module starts processes in a way that the fix cannot give a context")
    name, context = document.unused_name(["_MP_CONTEXT"]), f"{module}.get_context({draft.code(method)})"
    _bind(draft, call, name, context, module)
    for node in uses:
        if not isinstance(files.parent(node), ast.arg | ast.AnnAssign) or files.call_of(node):
            start = file.offset(node)
            draft.replace_range(start, start + len(files.dotted(vars(node)["value"])), name)
    draft.risk("other modules no longer get this start method")
    return draft.finish("Start this module's processes from a context of its own")


def _bind(draft: Draft, call: cst.Call, name: str, context: str, default: str) -> None:
    """The module stands for the default context: `get_context()` would fix the start method, as the call did."""
    statement, top = draft.statement, draft.statement.node
    if isinstance(top, cst.If) and not top.orelse and list(top.body.body) == [statement.line_of(call)]:
        line = f"{name} = {context} if {statement.code(top.test)} else {default}"
        if len(line) <= draft.document.line_length and "#" not in statement.code(top):
            draft.replace_range(statement.start, statement.end, line + "\n")
            return
    if not only_small(top):
        draft.insert(statement.lead, f"{name} = {default}\n")
    start = statement.range(call)[0]
    if draft.document.text[layout.row_start(draft.document.text, start) : start].strip():
        raise DeclinedError("the call is not a statement of its own at module level")
    draft.replace(call, f"{name} = {context}")
