"""Follows a name backwards, to the expressions that give it a value."""

from __future__ import annotations

import ast

from mplint.fixes.evidence.code import View
from mplint.fixes.evidence.files import (
    Function,
    argument,
    assigned_value,
    bindings,
    call_of,
    parent,
    positional,
    scope_of,
    variable_of,
)

_MAX_HOPS = 4


def calls_of(view: View, function: Function) -> list[ast.Call]:
    """For a constructor, the calls of its class."""
    owner = scope_of(function)
    is_constructor = getattr(function, "name", "") == "__init__"
    references = view.references(owner if isinstance(owner, ast.ClassDef) and is_constructor else function)
    return [call for reference in references if (call := call_of(reference))]


def given_to(view: View, binder: ast.AST) -> list[ast.expr | None]:
    """What a binding gets; None for a value that is not in sight."""
    function, holder = scope_of(binder), parent(binder)
    if isinstance(holder, ast.For | ast.comprehension) and isinstance(holder.iter, ast.List | ast.Tuple):
        return list(holder.iter.elts)
    if not isinstance(binder, ast.arg) or not isinstance(function, Function):
        return [assigned_value(binder)]
    is_method = isinstance(scope_of(function), ast.ClassDef)
    names = [each.arg for each in positional(function)][is_method:]
    index = names.index(binder.arg) if binder.arg in names else None
    return [argument(call, binder.arg, index) for call in calls_of(view, function)] or [None]


def functions_behind(view: View, node: ast.AST | None, hops: int = _MAX_HOPS) -> list[tuple[Function, bool]] | None:
    """The project's functions that the expression may be, each with whether it has a `self`. None if not all are."""
    if isinstance(node, ast.Lambda):
        return [(node, False)]
    if node is None or (found := view.callees(node)):
        return found if node else None
    if isinstance(node, ast.Attribute):
        stores = (each for each in view.attributes(node.attr) if isinstance(each.ctx, ast.Store))
        sources = [assigned_value(store) for store in stores]
    elif isinstance(node, ast.Name):
        sources = [given for binder in bindings(variable_of(node, node.id)) for given in given_to(view, binder)]
    else:
        return None
    answers = [view.remembered(functions_behind, source, hops - 1) if hops else None for source in sources]
    found = list(dict.fromkeys(each for answer in answers for each in answer or ()))
    return found if answers and None not in answers else None
