"""MP301: keeps a tensor's graph from crossing, without cutting it where training needs it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import libcst as cst

from mplint.base.finding import Position, Span
from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import assignment, calls_in, dotted, last_name, methods, only_small, receiver
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.editing.scopes import descendants
from mplint.fixes.state.pickled_state import edit_state
from mplint.fixes.state.tensor_exits import exits

_TRAINS = r"backward\(|training_step|compute_loss|autograd\.grad"
_ITEM_METHODS = ("__getitem__", "__len__", "__iter__")
_ATOMS = cst.Name | cst.Attribute | cst.Call | cst.Subscript


def fix(job: Job) -> Rewrite:
    reference = job.hint("back_reference")
    if reference and not reference["read_by_worker"]:
        try:
            return _drop_back_reference(job, reference)
        except DeclinedError:
            if job.hint("backward", True):
                raise
    if job.hint("backward", True) and not _is_only_for_items(job):
        return _detach_pickled_copy(job)
    if not job.hint("value"):
        raise DeclinedError("the tensor is made elsewhere")
    row, column, end_row, end_column = job.hint("value")
    span = job.finding.span
    draft, value = job.locate_expression(
        Span(span.path, Position(row, column), Position(end_row, end_column), span.cell)
    )
    is_stored = (
        draft.document.places.offset(span.start, span.cell) != draft.statement.range(value, parentheses=False)[0]
    )
    if is_stored and _is_used_by_model(job):
        return _detach_pickled_copy(job)
    if not job.hint("is_tensor"):
        return _compute_without_grad(job, draft, value, is_stored=is_stored)
    if is_stored:
        return _detach(draft, value)
    found = exits(job, draft, value)
    if not found:
        function = draft.statement.enclosing(value, cst.FunctionDef)
        if job.files_matching("", _TRAINS) or (function and function.name.value == "forward"):
            raise DeclinedError("the tensor is sent from elsewhere, and detaching it here could stop training")
        draft.risk("code outside the project cannot back-propagate through it any longer")
        return _detach(draft, value)
    for leaving in found:
        draft.replace_range(*draft.statement.range(leaving), _detached(draft, leaving))
    return draft.finish("Detach the tensor where it is sent")


def _is_only_for_items(job: Job) -> bool:
    """Whether it goes into a list or dict that only a dataset's item methods read, and so only workers."""
    draft, target = job.locate_expression(whole=True)
    holder = target.func if isinstance(target, cst.Call) and last_name(target) == "append" else target
    is_item = holder is not target or isinstance(target, cst.Subscript)
    container = holder.value if is_item and isinstance(holder, cst.Attribute | cst.Subscript) else None
    if not isinstance(container, cst.Attribute) or not isinstance(owner := draft.statement.node, cst.ClassDef):
        return False
    name = container.attr.value
    read = rf"\.{name}\b(?!\s*=[^=]|\[[^\]\n]*\]\s*=[^=]|\.append\()"
    item_methods = [draft.statement.range(method) for key, method in methods(owner).items() if key in _ITEM_METHODS]
    places = (match.start() for match in re.finditer(read, draft.document.code))
    is_private = all(any(start <= place < end for start, end in item_methods) for place in places)
    return is_private and set(job.files_matching(name, read)) <= {draft.document.path}


def _is_used_by_model(job: Job) -> bool:
    """Whether a model stores it for use elsewhere. Training may then go through it with no `backward` in sight."""
    draft, target = job.locate_expression()
    statement, name = draft.statement, last_name(target)
    method = statement.enclosing(target, cst.FunctionDef)
    if (
        not method
        or not dotted(target).startswith("self.")
        or "def forward(" not in statement.text[statement.start : statement.end]
    ):
        return False
    read = rf"\.{name}\b(?!\s*=[^=])"
    start, end = statement.range(method)
    is_read_here = any(not start <= match.start() < end for match in re.finditer(read, draft.document.code))
    return is_read_here or any(path != draft.document.path for path in job.files_matching(name, read))


def _drop_back_reference(job: Job, reference: Mapping[str, Any]) -> Rewrite:
    document = job.open(job.project.root / reference["path"])
    name, attribute = reference["class_name"], reference["attribute"]
    candidates = [item for item in document.statements if item.defined_name == name]
    statement = (
        candidates[-1]
        if document.is_notebook and candidates
        else document.statement_at(document.offset(reference["class_row"]))
    )
    node = next(
        (node for node in descendants(statement.node) if isinstance(node, cst.ClassDef) and node.name.value == name),
        None,
    )
    if node is None:
        raise DeclinedError(f"the class `{name}` was not found")
    draft = Draft(document, statement)
    note = f"# Workers never use `{attribute}`, and it may hold tensors that cannot be sent to them."
    edit_state(job, draft, node, lambda state: [note, f"{state}[{document.quoted(attribute)}] = None"])
    return draft.finish(f"Leave `{attribute}` out of the pickled state of `{name}`")


def _detach_pickled_copy(job: Job) -> Rewrite:
    refusal = DeclinedError("training may back-propagate through this tensor, and detaching it would stop that")
    draft, target = job.locate_expression(whole=True)
    method = draft.statement.enclosing(target, cst.FunctionDef)
    owner = draft.statement.enclosing(target, cst.ClassDef)
    is_own = isinstance(target, cst.Attribute) and method and dotted(target.value) == dotted(receiver(method)) != ""
    if (
        not is_own
        or not owner
        or not job.hint("is_tensor")
        or not isinstance(draft.statement.parent(target), cst.AssignTarget)
    ):
        raise refusal
    key, unit = draft.document.quoted(last_name(target)), draft.document.indent_unit
    edit_state(
        job,
        draft,
        owner,
        lambda state: [f"if {state}.get({key}) is not None:", f"{unit}{state}[{key}] = {state}[{key}].detach()"],
    )
    draft.risk("a worker or a deep copy gets the tensor without its graph")
    return draft.finish(f"Detach `{last_name(target)}` in the pickled state of `{owner.name.value}`")


def _detached(draft: Draft, value: cst.BaseExpression) -> str:
    code = draft.code(value)
    return f"{code}.detach()" if isinstance(value, _ATOMS) or value.lpar else f"({code}).detach()"


def _detach(draft: Draft, value: cst.BaseExpression) -> Rewrite:
    statement = draft.statement
    pair = assignment(only_small(statement.line_of(value)))
    rereads = _rereads(draft, pair[0]) if pair and pair[1] is value else []
    if not pair or not rereads:
        draft.replace_range(*statement.range(value), _detached(draft, value))
        return draft.finish("Detach the tensor")
    # The rest of the function computes with the attribute, and its result must keep the graph.
    taken = {mention.node.value for mention in statement.names.mentions}
    name = last_name(pair[0]).lstrip("_")
    while name in taken:
        name += "_with_grad"
    for node in rereads:
        draft.replace(node, name)
    start, end = statement.range(pair[0])[0], statement.rows(value)[1] - 1
    left_side = draft.document.text[start : statement.range(value)[0]]
    draft.replace_range(start, statement.range(value)[0], f"{name} = ")
    draft.insert(end, f"\n{statement.indent(value)}{left_side}{name}.detach()")
    return draft.finish("Store a detached tensor, and compute with the original")


def _rereads(draft: Draft, target: cst.BaseExpression) -> list[cst.CSTNode]:
    """Where a function that returns a value reads the attribute after it stored it."""
    statement, name = draft.statement, dotted(target)
    function = statement.enclosing(target, cst.FunctionDef)
    if (
        not function
        or "." not in name
        or not any(isinstance(node, cst.Return) and node.value for node in descendants(function))
    ):
        return []
    end = statement.rows(target)[1]
    later = [node for node in descendants(function) if dotted(node) == name and statement.range(node)[0] >= end]
    block = statement.parent(statement.line_of(target))
    if any(
        not statement.contains(block, node) or getattr(statement.parent(node), "target", None) is node for node in later
    ):
        draft.risk(f"the function goes on to compute with `{name}`, now without its graph")
        return []
    return later


def _compute_without_grad(job: Job, draft: Draft, value: cst.BaseExpression, *, is_stored: bool) -> Rewrite:
    """For a result that may be a dict or a tuple, and so have no `detach`."""
    statement = draft.statement
    line = statement.line_of(value)
    if isinstance(value, cst.Name) and len(writes := statement.names.variable(value).writes) == 1:
        line = statement.line_of(writes[0].node)
    # Only the stored value is known not to be trained through, and this affects all that the statement makes.
    is_only_stored = is_stored and line is statement.line_of(value) and not _rereads(draft, job.locate_expression()[1])
    if not is_only_stored and job.files_matching("", _TRAINS):
        raise DeclinedError("the value may not be a tensor itself, and training may need its graph")
    if not isinstance(line, cst.SimpleStatementLine) or not calls_in(line):
        raise DeclinedError("the value may not be a tensor itself, and it is computed elsewhere")
    indent, (start, end) = statement.indent(line), statement.rows(line, comments=False)
    body = layout.reindent(draft.document.text[start:end], indent, indent + draft.document.indent_unit)
    draft.replace_range(start, end, f"{indent}with {draft.spell('torch')}.no_grad():\n{body}")
    if not is_only_stored:
        draft.risk("nothing that this statement computes has a graph any longer")
    return draft.finish("Compute it under `torch.no_grad()`")
