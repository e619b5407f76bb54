"""Turns variables into attributes of one object, which a hoisted function can share as a closure shares its cells."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import libcst as cst

from mplint.fixes.editing.draft import Draft
from mplint.fixes.editing.rewrite import DeclinedError, Order
from mplint.fixes.editing.scopes import Mention, Scope, Variable, children


def share(
    draft: Draft,
    variables: Sequence[Variable],
    sites: Sequence[cst.CSTNode],
    gone: Collection[cst.CSTNode],
    holders: set[str],
) -> str:
    """Rewrite variables of one scope, and return the name of the object that holds them.

    It exists before each of `sites`. The statements in `gone` are being deleted, and `holders` are taken.
    """
    statement, scope = draft.statement, variables[0].scope
    taken = holders | {mention.node.value for mention in statement.names.mentions}
    name = next((word for word in ("shared", "state") if word not in taken and scope.kind == "function"), "")
    name = name or draft.document.unused_name(["shared" if "shared" not in taken else "shared_state"])
    mentions = [mention for variable in variables for mention in variable.mentions]
    for mention in mentions:
        _check(draft, mention)
        if mention.role == "loop":
            draft.risk(f"the function still sees the last value of the loop variable `{mention.node.value}`")
        if mention.role not in ("parameter", "declare"):
            draft.replace(mention.node, f"{name}.{mention.node.value}")
    _drop_declarations(draft, [mention.node for mention in mentions if mention.role == "declare"])
    initial = [f"{mention.node.value}={mention.node.value}" for mention in mentions if mention.role == "parameter"]
    needs = [*sites, *(mention.node for mention in mentions if mention.role != "parameter")]
    creation = f"{name} = {draft.spell('types', 'SimpleNamespace')}({', '.join(initial)})"
    draft.insert_lines_before(_first_to_need(draft, scope, needs, gone), [creation], Order.NAMESPACE)
    return name


def _check(draft: Draft, mention: Mention) -> None:
    statement, name = draft.statement, mention.node.value
    field = statement.enclosing(mention.node, cst.FormattedStringExpression)
    used_elsewhere = mention.variable.is_global and draft.document.mentioned_outside(name, statement)
    if mention.role in ("define", "import", "bind") or (field and field.equal) or used_elsewhere:
        raise DeclinedError(f"`{name}` may change after the function is made, so its value cannot be bound")


def _drop_declarations(draft: Draft, names: list[cst.Name]) -> None:
    for declaration in dict.fromkeys(draft.statement.enclosing(name, cst.Nonlocal) for name in names):
        if declaration is None:
            raise DeclinedError(f"`{names[0].value}` is declared `global`")
        left = [item.name.value for item in declaration.names if item.name not in names]
        line = draft.statement.parent(declaration)
        if left or not isinstance(line, cst.SimpleStatementLine) or len(line.body) > 1:
            draft.replace(declaration, f"nonlocal {', '.join(left)}" if left else "pass")
        else:
            draft.remove([declaration])


def _first_to_need(draft: Draft, scope: Scope, needs: list[cst.CSTNode], gone: Collection[cst.CSTNode]) -> cst.CSTNode:
    statement = draft.statement
    if scope.kind == "comprehension":
        line = statement.line_of(scope.node)
        # Each evaluation has its own variables, so it must be evaluated once for each run of the statement.
        runs_once = scope.parent is statement.names.scope_of[line] and not isinstance(line, cst.While)
        if runs_once and statement.names.scope_of[line].kind != "class":
            return line
    else:
        body = getattr(statement.node if scope.kind == "module" else scope.node, "body", None)
        lines = list(children(body)) if isinstance(body, cst.IndentedBlock) else []
        for index, line in enumerate(lines):
            if any(statement.contains(line, node) for node in needs):
                return next(later for later in lines[index:] if later not in gone)
    raise DeclinedError("it reads a variable that may change after it is made")
