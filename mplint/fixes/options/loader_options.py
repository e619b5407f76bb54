"""MP508: an option of a loader follows the one that it depends on."""

from __future__ import annotations

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import argument, calls_in, dotted
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite

_POSITIONS = {"sampler": 3, "num_workers": 5}
_OFF = {"persistent_workers": "False", "prefetch_factor": "None", "timeout": "0", "multiprocessing_context": "None"}


def fix(job: Job) -> Rewrite:
    option, cause = job.hint("option"), job.hint("cause")
    if not option:
        raise DeclinedError("the option is not written in the loader's call")
    if cause == "batch_sampler":
        raise DeclinedError("only the author knows whether the batch sampler does this already")
    draft, value = job.locate_expression()
    given = draft.statement.parent(value)
    call = draft.statement.parent(given)
    if not isinstance(given, cst.Arg) or not isinstance(call, cst.Call):
        raise DeclinedError("the code here is not in a form that the fix knows")
    other = argument(call, cause, _POSITIONS[cause]) if cause in _POSITIONS else None
    if cause == "dataset" and not job.hint("is_constant"):
        raise DeclinedError("the loader gets other datasets too, which need the option")
    if job.hint("is_constant"):
        _remove(draft, call, given)
        if option == "shuffle":
            draft.risk(f"the order is then the {cause}'s own")
        return draft.finish(f"Remove `{option}`")
    if other is None or calls_in(other):
        raise DeclinedError(f"`{cause}` is not a plain value in the call, so it cannot be read twice")
    is_true, code = dotted(value) == "True", _operand(draft, value)
    if cause == "sampler":
        test = f"{_operand(draft, other)} is None"
        draft.replace(value, test if is_true else f"{code} and {test}")
    else:
        test = _has_workers(draft, other)
        off = "2" if option == "prefetch_factor" and job.project.targets.pins_below("torch", "2.0") else _OFF[option]
        draft.replace(value, test if is_true else f"{code} if {test} else {off}")
    return draft.finish(f"Make `{option}` follow `{cause}`")


def _operand(draft: Draft, node: cst.BaseExpression) -> str:
    is_loose = isinstance(node, cst.IfExp | cst.BooleanOperation | cst.Comparison | cst.Lambda) and not node.lpar
    return f"({draft.code(node)})" if is_loose else draft.code(node)


def _has_workers(draft: Draft, count: cst.BaseExpression) -> str:
    """For `0 if sys.platform == "win32" else 4`, the opposite of its test."""
    if isinstance(count, cst.IfExp) and isinstance(count.body, cst.Integer) and isinstance(count.orelse, cst.Integer):
        test = count.test
        if isinstance(test, cst.Comparison) and len(test.comparisons) == 1:
            operator, right = test.comparisons[0].operator, test.comparisons[0].comparator
            if count.orelse.value == "0":
                return draft.code(test)
            if count.body.value == "0" and isinstance(operator, cst.Equal):
                return f"{draft.code(test.left)} != {draft.code(right)}"
    return f"{_operand(draft, count)} > 0"


def _remove(draft: Draft, call: cst.Call, given: cst.Arg) -> None:
    if given.keyword is None:
        draft.replace(given.value, "False")
        return
    statement, text, index = draft.statement, draft.document.text, call.args.index(given)
    start, end = statement.range(given.keyword)[0], statement.range(given.value)[1]
    row = layout.row_start(text, start), layout.row_end(text, end)
    if not text[row[0] : start].strip() and text[end : row[1]].strip() in ("", ","):
        start, end = row
    elif index + 1 < len(call.args):
        end = statement.range(call.args[index + 1])[0]
    else:
        start = statement.range(call.args[index - 1].value)[1]
    if "#" in text[start:end]:
        raise DeclinedError("a comment stands beside the option")
    draft.replace_range(start, end, "")
