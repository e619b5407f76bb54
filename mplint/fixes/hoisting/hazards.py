"""Reasons not to hoist a function: what would still not pickle, and what a `partial` cannot do."""

from __future__ import annotations

from collections.abc import Collection

import libcst as cst

from mplint.fixes.editing.draft import Draft, Job
from mplint.fixes.editing.nodes import assignment, calls_in, dotted, last_name
from mplint.fixes.editing.rewrite import DeclinedError
from mplint.fixes.editing.scopes import Variable, parameters
from mplint.fixes.hoisting.closures import Group
from mplint.fixes.hoisting.observers import FunctionUses


def check_notebook(job: Job) -> None:
    if job.document.is_notebook and "every platform" not in job.finding.fails:
        raise DeclinedError("a spawned worker cannot import what a notebook defines; move it to a module")


def attributes_read(draft: Draft, group: Group, variable: Variable) -> list[cst.Attribute]:
    """Each `variable.name` in the moving functions, if they only read plain values from it; else nothing."""
    statement, found = draft.statement, []
    for mention in variable.mentions:
        if any(statement.contains(member.node.body, mention.node) for member in group.members):
            attribute = outer = statement.parent(mention.node)
            while isinstance(statement.parent(outer), cst.Attribute):
                outer = statement.parent(outer)
            user = statement.parent(outer)
            is_value = not isinstance(user, cst.Call | cst.WithItem) and getattr(user, "target", None) is not outer
            if not isinstance(attribute, cst.Attribute) or not is_value or attribute.attr.value.startswith("__"):
                return []
            found.append(attribute)
    return found


def check_captures(job: Job, draft: Draft, group: Group, taken_apart: Collection[Variable] = ()) -> None:
    statement = draft.statement
    for member in group.members:
        bound = [
            mention.node.value
            for item in member.local_defaults
            if item.default
            for mention in statement.names.within(item.default)
        ]
        for name in (*(variable.name for variable in member.captures if variable not in taken_apart), *bound):
            if name in job.hint("unpicklable_captures", ()):
                raise DeclinedError(f"it captures `{name}`, which cannot be pickled either")
        sources = [
            assignment(statement.small_of(write.node)) for variable in member.captures for write in variable.writes
        ]
        values = [*(pair[1] for pair in sources if pair), *(item.default for item in member.local_defaults)]
        if any(map(_is_from_super, values)):
            raise DeclinedError("it captures a method of `super()`, which would be unpickled as the override")
        for call in calls_in(member.node):
            name = dotted(call.func)
            if (name in ("locals", "vars") and not call.args) or (name in ("eval", "exec") and len(call.args) == 1):
                raise DeclinedError(f"it calls `{name}()`, which would see other variables")
        for mention in statement.names.within(member.node):
            if mention.writes and mention.variable.is_global and mention.variable in member.captures:
                raise DeclinedError(f"it assigns the global `{mention.node.value}`")


def _is_from_super(value: cst.BaseExpression | None) -> bool:
    call = value.value if isinstance(value, cst.Attribute) else value
    return isinstance(call, cst.Call) and dotted(call.func) == "super"


def check_partial_can_stand_in(job: Job, draft: Draft, group: Group, observed: FunctionUses) -> None:
    """A `partial` has none of a function's attributes, and does not become a method on a class."""
    statement, root = draft.statement, group.root
    uses = [mention.node for mention in root.variable.reads] if root.variable else [root.node]
    for use in uses:
        parent = statement.parent(use)
        name = parent.attr.value if isinstance(parent, cst.Attribute) else ""
        is_special = name.startswith("__") or root.is_wrapped or statement.contains(root.node, use)
        if name and name != "__name__" and is_special:
            raise DeclinedError(f"the code uses its attribute `{name}`, which a `partial` would not have")
    # `update_wrapper` gives it the attributes that `wraps` gave.
    if where := observed.inspection("__name__", *(("__doc__", "__qualname__", "__wrapped__") if root.wraps else ())):
        draft.risk(f"{where} inspects the function, which becomes a `partial`")
    if root.captures and (where := observed.deep_copy()):
        draft.risk(f"the copy at {where} will copy the captured values too")
    first = next((parameter.name.value for parameter in parameters(root.node)), "")
    in_class = statement.names.scope_of[root.node].kind == "class"
    if first in ("self", "cls") or in_class or any(_is_put_on_class(draft, use) for use in uses):
        raise DeclinedError("it may be used as a method, and a `partial` would not be given `self`")
    owner = statement.enclosing(statement.parent(root.node), cst.FunctionDef)
    is_returned = any(isinstance(statement.parent(use), cst.Return) for use in uses)
    wrapped = {variable.name for variable in root.captures} & {dotted(call.func) for call in calls_in(root.node)}
    if owner and is_returned and wrapped:
        for outer in statement.ancestors(owner):
            name = outer.name.value if isinstance(outer, cst.FunctionDef) else ""
            if name and job.files_matching(name, rf"(?m)^[ \t]*@(?:\w+\.)*{name}\b"):
                raise DeclinedError(f"`{name}` is used as a decorator, so its result has to stay a function")


def _is_put_on_class(draft: Draft, use: cst.CSTNode) -> bool:
    parent = draft.statement.parent(use)
    call, pair = draft.statement.parent(parent), assignment(parent)
    if pair and isinstance(pair[0], cst.Attribute):
        holder = last_name(pair[0].value)
    elif isinstance(call, cst.Call) and dotted(call.func) == "setattr":
        holder = last_name(call.args[0].value)
    else:
        return isinstance(call, cst.Call) and last_name(call) in ("classmethod", "partialmethod")
    return holder in ("cls", "type", "__class__") or holder[:1].isupper()
