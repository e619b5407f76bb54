"""MP601: each round of the loop tells the sampler its epoch."""

from __future__ import annotations

import libcst as cst

from mplint.fixes.editing.draft import Job
from mplint.fixes.editing.nodes import last_name
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite

_COUNTS = ("range", "trange", "count")


def fix(job: Job) -> Rewrite:
    draft, head = job.locate_expression()
    loop, sampler = draft.statement.parent(head), job.hint("sampler")
    if not isinstance(loop, cst.For) or not isinstance(loop.target, cst.Name) or not _counts(head):
        raise DeclinedError("the loop has no counter to use as the epoch")
    if not sampler or not isinstance(loop.body, cst.IndentedBlock):
        raise DeclinedError("the loop has no name for the loader")
    lines = [f"{sampler}.set_epoch({loop.target.value})"]
    if job.hint("is_mixed"):
        lines = [f"if hasattr({sampler}, {draft.document.quoted('set_epoch')}):", draft.document.indent_unit + lines[0]]
    draft.insert_lines_before(loop.body.body[0], lines)
    draft.risk("each epoch gets an order of its own, so training gives other numbers")
    return draft.finish("Call `set_epoch` in each round")


def _counts(head: cst.BaseExpression) -> bool:
    if not isinstance(head, cst.Call):
        return False
    is_progress_bar = last_name(head) == "tqdm" and bool(head.args)
    return _counts(head.args[0].value) if is_progress_bar else last_name(head) in _COUNTS
