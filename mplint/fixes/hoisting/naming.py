"""Names for code that moves to module level."""

from __future__ import annotations

import re

import libcst as cst

from mplint.fixes.editing.draft import Draft
from mplint.fixes.editing.nodes import assignment, dotted, last_name, string_value
from mplint.fixes.editing.scopes import descendants, parameters
from mplint.fixes.editing.statement import Statement

_VAGUE = frozenset({"target", "func", "function", "fn", "f", "g", "lambd", "callable", "task", "inner", "wrapper"})
_ROLES = {"defaultdict": "default_value", "Lambda": "transform", "Compose": "transform", "LambdaLR": "lr_factor"}
#: One with small letters inside, such as `LoRA` or `ReLU`. Its pieces are no words.
_ACRONYM = re.compile(r"(?<![A-Z])(?:[A-Z][a-z])+[A-Z]+(?![a-z])")


def snake_case(name: str) -> str:
    name = _ACRONYM.sub(lambda found: found[0].capitalize(), name)
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\W", "_", name).lower().strip("_")


def private_name(draft: Draft, node: cst.CSTNode, stem: str) -> str:
    return draft.document.unused_name(candidates(draft, node, stem))


def candidates(draft: Draft, node: cst.CSTNode, stem: str) -> list[str]:
    """`_stem`, or if that is taken, the same with the name of the class or function around `node`."""
    stem, scopes = stem.lstrip("_") or "task", list(draft.statement.names.scope_of[node].chain())
    owners = [snake_case(last_name(getattr(scope.node, "name", None))) for scope in reversed(scopes)]
    qualified = [f"_{owner}_{stem}" for owner in owners if owner and owner not in ("init", "main")]
    # A vague name says nothing at module level, so it takes the nearest name around it.
    return [*(qualified[-1:] if stem in _VAGUE else ()), f"_{stem}", *qualified]


def lambda_stem(statement: Statement, node: cst.Lambda) -> str:
    """What the lambda is used as, else what it calls."""
    names = [parameter.name.value for parameter in parameters(node)]
    if names == [dotted(node.body)]:
        return "identity"
    role = _role(statement, node)
    if role and role not in _VAGUE and role != "transform":
        return role
    if isinstance(node.body, cst.Call) and last_name(node.body):
        return f"{'apply' if role == 'transform' else 'call'}_{snake_case(last_name(node.body))}"
    return role if role == "transform" else "task"


def _role(statement: Statement, node: cst.CSTNode) -> str:
    for inner in statement.ancestors(node):
        parent = statement.parent(inner)
        if pair := assignment(parent):
            return snake_case(last_name(pair[0]))
        match parent:
            case cst.DictElement(key=key) if text := string_value(key):
                return snake_case(text) if text.isidentifier() else ""
            case cst.Arg(keyword=cst.Name(value=name)) | cst.Param(name=cst.Name(value=name)):
                return snake_case(name)
            case cst.Arg():
                return _ROLES.get(last_name(statement.parent(parent)), "")
            case cst.Element() | cst.List() | cst.Tuple() | cst.IfExp() | cst.BooleanOperation():
                continue
        break
    return ""


def unmangle(draft: Draft, node: cst.CSTNode) -> None:
    """Spell out the `__private` attributes and globals in code that leaves its class."""
    statement = draft.statement
    owner = statement.enclosing(statement.parent(node), cst.ClassDef)
    if owner is None or not owner.name.value.strip("_"):
        return
    attributes = [inner.attr for inner in descendants(node) if isinstance(inner, cst.Attribute)]
    globals_ = [mention.node for mention in statement.names.within(node) if mention.variable.is_global]
    for name in (*attributes, *globals_):
        if is_mangled(name.value) and statement.enclosing(name, cst.ClassDef) is owner:
            draft.replace(name, f"_{owner.name.value.lstrip('_')}{name.value}")


def is_mangled(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")
