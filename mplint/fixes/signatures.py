"""Writes the module-level definition of a hoisted function."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import libcst as cst

from mplint.fixes import layout
from mplint.fixes.draft import Draft
from mplint.fixes.scopes import parameters


def portable_annotation(draft: Draft, annotation: cst.Annotation, is_movable: Callable[[cst.CSTNode], bool]) -> str:
    """The annotation, quoted if its names do not exist yet at the new place."""
    code = draft.statement.code(annotation.annotation)
    if is_movable(annotation) or draft.document.postpones_annotations:
        return code
    return repr(" ".join(code.split())) if "'" in code or '"' in code or "\n" in code else draft.document.quoted(code)


def keep_annotations_working(
    draft: Draft, function: cst.FunctionDef, is_movable: Callable[[cst.CSTNode], bool]
) -> None:
    for annotation in (*(parameter.annotation for parameter in parameters(function)), function.returns):
        if annotation and not is_movable(annotation):
            text = portable_annotation(draft, annotation, is_movable)
            draft.replace_range(*draft.statement.range(annotation.annotation), text)


def set_default(draft: Draft, parameter: cst.Param, text: str | None) -> None:
    assert parameter.default
    start, end = draft.statement.range(parameter.default)
    if text is None:
        start = draft.statement.range(parameter.annotation.annotation if parameter.annotation else parameter.name)[1]
    draft.replace_range(start, end, text or "")


def first_in_signature(function: cst.FunctionDef | cst.Lambda) -> cst.CSTNode | None:
    given = function.params
    star = [given.star_arg] if isinstance(given.star_arg, cst.CSTNode) else []
    return next(iter([*given.posonly_params, *given.params, *star, given.star_kwarg]))


def from_def(draft: Draft, node: cst.FunctionDef, name: str, leading: Sequence[str], prologue: Sequence[str]) -> str:
    draft.replace(node.name, name)
    if leading:
        draft.prepend_parameters(node, first_in_signature(node), leading)
    if prologue:
        draft.start_body_with(node, prologue)
    return draft.cut(node)


def from_lambda(draft: Draft, node: cst.Lambda, name: str, leading: Sequence[str], prologue: Sequence[str]) -> str:
    statement, text, unit = draft.statement, draft.document.text, draft.document.indent_unit
    start, end = statement.range(node, parentheses=False)
    colon = statement.range(node.colon)[0]
    own = draft.render(start + len("lambda"), colon).strip()
    body = draft.render(colon + 1, end).strip().removeprefix("\\").strip()
    indent = layout.indent_at(text, start)
    if body.startswith("#") or len(layout.logical_lines(body)) > 1:
        body = f"(\n{layout.reindent(body, indent, unit)}\n)"
    elif "\n" in body:
        body = layout.reindent(body, indent, "")
    lines = "\n".join([*prologue, f"return {body}"])
    return f"def {name}({', '.join(filter(None, [*leading, own]))}):\n{layout.reindent(lines, '', unit)}\n"


def around_decorated(
    draft: Draft, node: cst.FunctionDef, name: str, leading: Sequence[str], prologue: Sequence[str]
) -> str:
    """A function that defines the decorated one, as its old owner did, and calls it."""
    taken = {mention.node.value for mention in draft.statement.names.within(node)}
    star = "_" if taken & {"args", "kwargs"} else ""
    passed = f"*{star}args, **{star}kwargs"
    call = f"return {node.name.value}({passed})\n"
    body = "".join([*(f"{line}\n" for line in prologue), draft.cut(node), "\n", call])
    return f"def {name}({', '.join([*leading, passed])}):\n{layout.reindent(body, '', draft.document.indent_unit)}"


def comments_of(draft: Draft, node: cst.Lambda) -> str:
    """The comments above and after the statement `name = lambda`, to stand above its `def`."""
    statement, text = draft.statement, draft.document.text
    start, end = statement.rows(node)
    above = text[start : statement.rows(node, comments=False)[0]].split("\n")
    comments = (row.strip() for row in [*above, text[statement.range(node)[1] : end]])
    return "".join(f"{comment}\n" for comment in comments if comment.startswith("#") and "E731" not in comment)
