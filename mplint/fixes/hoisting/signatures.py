"""Writes the module-level definition of a hoisted function."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import libcst as cst

from mplint.fixes.editing import layout
from mplint.fixes.editing.draft import Draft
from mplint.fixes.editing.imports import import_of
from mplint.fixes.editing.nodes import assignment
from mplint.fixes.editing.scopes import children, parameters


def portable_annotation(draft: Draft, annotation: cst.Annotation, is_movable: Callable[[cst.CSTNode], bool]) -> str:
    """The annotation as it can stand at the new place: quoted if its names do not exist there yet."""
    statement, document = draft.statement, draft.document
    code = statement.code(annotation.annotation)
    if is_movable(annotation):
        return code
    for variable in dict.fromkeys(mention.variable for mention in statement.names.within(annotation)):
        if variable.is_global and (document.binders(variable.name) or is_movable(variable.mentions[0].node)):
            continue
        source = statement.small_of(variable.writes[0].node) if len(variable.writes) == 1 else None
        alias = assignment(source)
        if alias and alias[0] is variable.writes[0].node and is_movable(alias[1]) and code == variable.name:
            return statement.code(alias[1])
        if not isinstance(source, cst.Import | cst.ImportFrom):
            return draft.spell("typing", "Any")  # nothing at module level can name a local type
        if not document.binders(variable.name):
            condition = draft.spell("typing", "TYPE_CHECKING")
            draft.define_above([f"if {condition}:\n{document.indent_unit}{import_of(source, variable.name)}\n"])
    if document.postpones_annotations:
        return code
    return repr(" ".join(code.split())) if "'" in code or '"' in code or "\n" in code else document.quoted(code)


def keep_annotations_working(
    draft: Draft, function: cst.FunctionDef, is_movable: Callable[[cst.CSTNode], bool]
) -> None:
    for annotation in (*(parameter.annotation for parameter in parameters(function)), function.returns):
        if annotation and not is_movable(annotation):
            text = portable_annotation(draft, annotation, is_movable)
            draft.replace_range(*draft.statement.range(annotation.annotation), text)


def _parameter_texts(draft: Draft, function: cst.FunctionDef | cst.Lambda) -> list[str]:
    texts, statement = [], draft.statement
    for item in children(function.params):
        if isinstance(item, cst.Param):
            last = item.default or (item.annotation.annotation if item.annotation else item.name)
            star = item.star if isinstance(item.star, str) else ""
            texts.append(
                (statement.range(item)[0], star + draft.render(statement.range(item.name)[0], statement.range(last)[1]))
            )
        else:
            texts.append((statement.range(item)[0], "/" if isinstance(item, cst.ParamSlash) else "*"))
    return [text for _, text in sorted(texts)]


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
    statement, text, first = draft.statement, draft.document.text, first_in_signature(node)
    opening = text.index("(", statement.range(node.type_parameters or node.name)[1])
    tail = statement.range(node.returns.annotation if node.returns else node.body.body[0])[0]
    tail = (
        tail
        if node.returns or not getattr(node.body.body[0], "decorators", ())
        else statement.rows(node.body.body[0])[0]
    )
    closing = draft.document.code.rindex(")", opening, tail)
    is_hanging = text[opening + 1] == "\n"
    if not is_hanging and "#" not in text[opening:closing]:
        # Laid out anew, since rows that were aligned with the bracket no longer would be.
        draft.replace_range(opening + 1, closing, ", ".join([*leading, *_parameter_texts(draft, node)]))
    elif leading:
        draft.prepend_parameters(node, first, leading)
    if prologue:
        draft.start_body_with(node, prologue)
    return draft.cut(node)


def from_lambda(draft: Draft, node: cst.Lambda, name: str, leading: Sequence[str], prologue: Sequence[str]) -> str:
    statement, text, unit = draft.statement, draft.document.text, draft.document.indent_unit
    start, end = statement.range(node, parentheses=False)
    colon = statement.range(node.colon)[0]
    body = draft.render(colon + 1, end).strip().removeprefix("\\").strip()
    if body.startswith("#") or len(layout.logical_lines(body)) > 1:
        result = f"return (\n{layout.reindent(body, layout.indent_at(text, start), unit)}\n)"
    else:
        result = layout.moved(body, text, statement.range(node.body)[0], "return ")
    lines = "\n".join([*prologue, result])
    signature = f"def {name}({', '.join([*leading, *_parameter_texts(draft, node)])})"
    return f"{signature}:\n{layout.reindent(lines, '', unit)}\n"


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
