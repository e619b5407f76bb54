"""Small questions about libcst nodes."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from mplint.fixes.editing.scopes import children, descendants


def dotted(node: cst.CSTNode | None) -> str:
    """`a.b.c` as text; "" for any other expression."""
    if isinstance(node, cst.Attribute):
        return f"{base}.{node.attr.value}" if (base := dotted(node.value)) else ""
    return node.value if isinstance(node, cst.Name) else ""


def last_name(node: cst.CSTNode | None) -> str:
    """`c` for `a.b.c`, `a.b.c(...)` and `a.b.c[...]`."""
    match node:
        case cst.Call(func=inner) | cst.Subscript(value=inner):
            return last_name(inner)
        case cst.Attribute(attr=cst.Name(value=name)) | cst.Name(value=name):
            return name
    return ""


def root_name(node: cst.CSTNode) -> cst.Name | None:
    """`a` for `a.b[0].c()`."""
    while isinstance(node, cst.Attribute | cst.Subscript | cst.Call):
        node = node.func if isinstance(node, cst.Call) else node.value
    return node if isinstance(node, cst.Name) else None


def argument(call: cst.Call, keyword: str, position: int | None = None) -> cst.BaseExpression | None:
    for index, given in enumerate(call.args):
        if dotted(given.keyword) == keyword or (index == position and not given.keyword and not given.star):
            return given.value
    return None


def string_value(node: cst.CSTNode | None) -> str | None:
    value = node.evaluated_value if isinstance(node, cst.SimpleString | cst.ConcatenatedString) else None
    return value if isinstance(value, str) else None


def is_constant(node: cst.CSTNode) -> bool:
    """An immutable literal, or arithmetic on such."""
    if isinstance(node, cst.Name):
        return node.value in ("None", "True", "False")
    if isinstance(node, cst.Tuple | cst.Element | cst.UnaryOperation | cst.BinaryOperation | cst.ConcatenatedString):
        return all(map(is_constant, children(node)))
    return isinstance(node, cst.BaseNumber | cst.SimpleString | cst.Ellipsis)


def calls_in(node: cst.CSTNode) -> list[cst.Call]:
    return [inner for inner in descendants(node) if isinstance(inner, cst.Call)]


def only_small(statement: cst.CSTNode) -> cst.BaseSmallStatement | None:
    """The content of a line that holds a single simple statement."""
    if isinstance(statement, cst.SimpleStatementLine) and len(statement.body) == 1:
        return statement.body[0]
    return None


def assignment(node: cst.CSTNode | None) -> tuple[cst.BaseExpression, cst.BaseExpression] | None:
    """The target and value of `a = b` or `a: T = b`."""
    if isinstance(node, cst.Assign) and len(node.targets) == 1:
        return node.targets[0].target, node.value
    if isinstance(node, cst.AnnAssign) and node.value:
        return node.target, node.value
    return None


def is_docstring(statement: cst.CSTNode) -> bool:
    small = only_small(statement) or statement
    return isinstance(small, cst.Expr) and string_value(small.value) is not None


def after_docstring(statements: Sequence[cst.CSTNode]) -> Sequence[cst.CSTNode]:
    return statements[1:] if statements and is_docstring(statements[0]) else statements


def methods(class_def: cst.ClassDef) -> dict[str, cst.FunctionDef]:
    return {member.name.value: member for member in class_def.body.body if isinstance(member, cst.FunctionDef)}


def receiver(method: cst.FunctionDef) -> cst.Name | None:
    """The `self` parameter of an instance method."""
    if any(last_name(item.decorator) in ("staticmethod", "classmethod") for item in method.decorators):
        return None
    positional = (*method.params.posonly_params, *method.params.params)
    return positional[0].name if positional else None
