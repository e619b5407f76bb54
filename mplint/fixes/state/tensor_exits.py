"""Finds where a tensor that is never stored leaves its function, so that it is detached there and no earlier."""

from __future__ import annotations

import libcst as cst

from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import assignment, dotted, last_name, root_name
from mplint.fixes.editing.rewrite import DeclinedError
from mplint.fixes.editing.scopes import Variable

_NOT_TENSORS = frozenset({"item", "tolist", "numpy", "detach", "size", "dim", "numel", "backward"})
_CONTAINERS = cst.Element | cst.Tuple | cst.List | cst.DictElement | cst.Dict | cst.ListComp | cst.GeneratorExp


def exits(job: Job, draft: Draft, origin: cst.BaseExpression) -> list[cst.BaseExpression]:
    """The expressions that return or send the tensor from `origin`, or one computed from it."""
    statement = draft.statement
    found: list[cst.BaseExpression] = []
    pending, seen = [origin], set[Variable]()
    while pending:
        value = _widened(draft, pending.pop())
        holder = statement.parent(value)
        pair = assignment(holder) or ((holder.target, value) if isinstance(holder, cst.AugAssign) else None)
        if pair and isinstance(pair[0], cst.Name):
            if (variable := statement.names.variable(pair[0])) not in seen:
                seen.add(variable)
                pending += (read.node for read in variable.reads if read.role == "read")
            continue
        while isinstance(holder, _CONTAINERS):
            holder = statement.parent(holder)
        if isinstance(holder, cst.Return | cst.Yield):
            _check_only_workers_call(job, draft, holder)
            found.append(value)
        elif isinstance(holder, cst.Arg) and _sends(job, draft, statement.parent(holder)):
            found.append(value)
    return list(dict.fromkeys(found))


def _widened(draft: Draft, value: cst.BaseExpression) -> cst.BaseExpression:
    """The largest expression around `value` that is plainly a tensor too."""
    parent = draft.statement.parent
    while True:
        outer = parent(value)
        call = parent(outer)
        is_method = isinstance(outer, cst.Attribute) and last_name(outer) not in _NOT_TENSORS
        is_function = isinstance(outer, cst.Arg) and _gives_tensor(call)
        if isinstance(call, cst.Call) and (is_method or is_function):
            value = call
        elif isinstance(outer, cst.BinaryOperation | cst.UnaryOperation | cst.Subscript):
            value = outer
        else:
            return value


def _gives_tensor(call: cst.CSTNode) -> bool:
    name = last_name(call)
    is_torch = dotted(root_name(call)) in ("torch", "F", "nn") and name != "save" and not name[:1].isupper()
    return is_torch or name in ("criterion", "loss_fn", "loss_func")


def _sends(job: Job, draft: Draft, call: cst.CSTNode) -> bool:
    boundary = job.finding.boundary
    if boundary and boundary.path == draft.document.path:
        start, end = draft.statement.range(call)
        if start <= draft.document.places.offset(boundary.start, boundary.cell) < end:
            return True
    return last_name(call) in ("put", "put_nowait", "send", "Process", "TensorDataset")


def _check_only_workers_call(job: Job, draft: Draft, node: cst.CSTNode) -> None:
    function = draft.statement.enclosing(node, cst.FunctionDef)
    name = function.name.value if function else ""
    if name in ("__getitem__", "__iter__"):
        return
    if name in ("forward", "__call__", "training_step") or job.files_matching(name, rf"(?<!def )\b{name}\("):
        raise DeclinedError(f"other callers of `{name}` may back-propagate through its result")
