"""MP104: a dict view becomes a list, or a set."""

from __future__ import annotations

import ast

import libcst as cst

from mplint.fixes.editing.draft import Job
from mplint.fixes.editing.rewrite import DeclinedError, Rewrite
from mplint.fixes.evidence import library
from mplint.fixes.evidence.changes import changes
from mplint.fixes.evidence.code import View
from mplint.fixes.evidence.files import (
    Function,
    NotShownError,
    ancestors,
    assigned_value,
    bindings,
    function_of,
    last_name,
    place,
    variable_of,
)
from mplint.fixes.evidence.origins import calls_of, given_to
from mplint.fixes.evidence.uses import Use, follow

_SHOWS_TYPE = "print repr str format type isinstance pprint.* logging.*"
_MAX_HOPS = 4


def make_list(job: Job) -> Rewrite:
    draft, call = job.locate(cst.Call)
    statement, kind = draft.statement, "list"
    try:
        view, made = job.view, job.syntax_at(ast.Call, statement.range(call, parentheses=False)[0])
        uses = [use for use in follow(view, [made]) if not use.depth and not _suits_a_list(view, use)]
        if any(map(_is_set_operation, uses)) and last_name(made) != "values":
            kind = "set"
            draft.risk(f"{place(uses[0].node)} uses the view as a set, and a real one has no order")
        elif uses:
            draft.risk(f"{place(uses[0].node)} may tell a list from the view")
        owner = vars(made.func)["value"]
        later = [
            change.node for change in changes(view, _aliases(view, owner)) if not _is_over(change.node, made, view)
        ]
        draft.risk(f"a {kind} does not follow the change to the dict at {place(later[0])}" if later else "")
    except NotShownError as error:
        draft.risk(f"its uses could not be followed: {error}")
    if not statement.names.scope_of[call].resolve(kind).is_global or draft.document.binders(kind):
        raise DeclinedError(f"the name `{kind}` does not mean the builtin here")
    draft.replace(call, f"{kind}({draft.render(*statement.range(call, parentheses=False))})")
    return draft.finish(f"Make a {kind} of the view")


def _is_set_operation(use: Use) -> bool:
    return isinstance(use.user, ast.BinOp | ast.AugAssign | ast.Compare) or last_name(use.user) == "isdisjoint"


def _suits_a_list(view: View, use: Use) -> bool:
    user = use.user
    if isinstance(user, ast.Compare):
        return all(isinstance(op, ast.In | ast.NotIn | ast.Is | ast.IsNot) for op in user.ops)
    if call := use.library_call:
        return not library.matches(view.code.library_name(call.func), _SHOWS_TYPE) and last_name(call) != "format"
    return isinstance(user, ast.For | ast.comprehension | ast.Starred | ast.If | ast.While | ast.UnaryOp | ast.Expr)


def _aliases(view: View, node: ast.AST, hops: int = _MAX_HOPS) -> list[ast.AST]:
    """The expressions that may be the same dict, also before it came here."""
    if isinstance(node, ast.Subscript):
        return _aliases(view, node.value, hops)
    if isinstance(node, ast.Attribute):
        found: list[ast.AST] = list(view.attributes(node.attr))
        sources = [assigned_value(each) for each in found]
    elif isinstance(node, ast.Name):
        variable = variable_of(node, node.id)
        found = list(view.mentions(variable))
        sources = [given for binder in bindings(variable) for given in given_to(view, binder)]
    else:
        return []
    return found + [alias for source in filter(None, sources) if hops for alias in _aliases(view, source, hops - 1)]


def _is_over(change: ast.AST, made: ast.AST, view: View, hops: int = _MAX_HOPS) -> bool:
    """Whether the change is made before the view is, in its function or in each that calls that."""
    function = function_of(made)
    if function_of(change) is function:
        loops = [outer for outer in ancestors(made) if isinstance(outer, ast.For | ast.While)]
        is_repeated = any(outer in loops for outer in ancestors(change))
        return vars(change)["lineno"] < vars(made)["lineno"] and not is_repeated
    calls = calls_of(view, function) if isinstance(function, Function) and hops else []
    return bool(calls) and all(_is_over(change, call, view, hops - 1) for call in calls)
