"""Names for code that moves to module level."""

from __future__ import annotations

import re

import libcst as cst

from mplint.fixes.editing.draft import Draft
from mplint.fixes.editing.nodes import argument, assignment, dotted, last_name, string_value
from mplint.fixes.editing.scopes import descendants, parameters
from mplint.fixes.editing.statement import Statement

_VAGUE = frozenset({"target", "func", "function", "fn", "f", "g", "lambd", "callable", "task", "inner", "wrapper"})
_GENERAL = frozenset({"transform", "transforms", "dataset", "data", "ds"})
_OPERATIONS = {
    cst.Add: "add",
    cst.Subtract: "subtract",
    cst.Multiply: "multiply_by",
    cst.Divide: "divide_by",
    cst.FloorDivide: "divide_by",
    cst.Power: "raise_to",
}
_ROLES = {"defaultdict": "default_value", "Lambda": "transform", "Compose": "transform", "LambdaLR": "lr_factor"}
_MAKER = re.compile(r"(?:get|make|build|create)_(\w+)")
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


def lambda_names(draft: Draft, node: cst.Lambda) -> list[str]:
    """Lambdas that have one role are told apart by what they do."""
    names = [parameter.name.value for parameter in parameters(node)]
    role, action = _role(draft.statement, node), _action(node.body, names)
    first, *others = candidates(draft, node, _stem(node, names, role, action))
    if role and action not in ("", *_VAGUE) and _shares_role(draft.statement, node, role):
        return [f"_{action}", first, *others]
    return [first, *([f"_{action}"] if action else []), *others]


def _shares_role(statement: Statement, node: cst.Lambda, role: str) -> bool:
    others = (other for other in descendants(statement.node) if isinstance(other, cst.Lambda))
    return any(_role(statement, other) == role and not other.body.deep_equals(node.body) for other in others)


def _stem(node: cst.Lambda, names: list[str], role: str, action: str) -> str:
    """What the lambda is used as, if that says enough, else what it does."""
    if names == [dotted(node.body)]:
        return "identity"
    if not names and isinstance(node.body, cst.Call) and role in ("", "default_value") and last_name(node.body):
        return f"make_{snake_case(last_name(node.body))}"
    if role == "worker_init_fn" and "seed" in action:
        return "seed_worker"
    return role if role and role not in _VAGUE and (role not in _GENERAL or not action) else action or "task"


def _action(body: cst.BaseExpression, names: list[str]) -> str:
    """A few words for the outermost operation, or ""."""
    match body:
        case cst.Call(args=arguments) if verb := snake_case(last_name(body)):
            words = (string_value(item.value) or "" for item in arguments)
            word = next((snake_case(word) for word in words if word.isalnum() and word[1:]), "")
            if isinstance(body.func, cst.Attribute) and isinstance(body.func.value, cst.Call):
                first = snake_case(last_name(body.func.value))
                return f"{first}_as_{word}" if word else f"{first}_and_{verb}"
            subject = next((name for name in names if len(name) > 2 and name not in verb), "")
            detail = word or ("" if "_" in verb else subject)
            return f"{verb}_{detail}" if detail else f"apply_{verb}" if isinstance(body.func, cst.Name) else verb
        case cst.BinaryOperation(left=left, operator=operator, right=right) if type(operator) in _OPERATIONS:
            if isinstance(left, cst.BinaryOperation) or isinstance(right, cst.BinaryOperation):
                return "rescale"
            other = left if dotted(right) in names else right
            operand = other.value if isinstance(other, cst.Integer | cst.Float) else last_name(other)
            operand = snake_case(operand.removesuffix(".0"))
            return f"{_OPERATIONS[type(operator)]}_{operand}" if operand and operand not in names else ""
        case cst.IfExp(body=first, orelse=second):
            inner = _action(first, names) or _action(second, names)
            return inner and f"maybe_{inner.removeprefix('apply_')}"
        case cst.ListComp(elt=item) | cst.GeneratorExp(elt=item):
            return (inner := _action(item, [])) and f"{inner}_each"
        case cst.Dict(elements=[cst.DictElement(key=key)]) if (text := string_value(key) or "").isidentifier():
            return f"compute_{snake_case(text)}"
        case cst.Attribute(attr=cst.Name(value=name)):
            return f"get_{snake_case(name)}"
        case cst.Subscript(value=cst.Call() as call, slice=[cst.SubscriptElement(slice=cst.Index(value=key))]) if (
            text := string_value(key) or ""
        ).isidentifier():
            return f"{snake_case(last_name(call))}_{snake_case(text)}".lstrip("_")
        case cst.Subscript(value=owner):
            return (
                "select" if dotted(owner) in names else last_name(owner) and f"look_up_{snake_case(last_name(owner))}"
            )
        case cst.Comparison() | cst.BooleanOperation():
            return "is_wanted"
    return ""


def _role(statement: Statement, node: cst.CSTNode) -> str:
    for inner in statement.ancestors(node):
        parent = statement.parent(inner)
        if pair := assignment(parent):
            return snake_case(last_name(pair[0]))
        match parent:
            case cst.DictElement(key=key) if text := string_value(key):
                return snake_case(text) if text.isidentifier() else ""
            case cst.Arg() if item := _transformed_key(statement.parent(parent)):
                return f"transform_{snake_case(item)}"
            case cst.Return() if maker := statement.enclosing(parent, cst.FunctionDef):
                made = _MAKER.fullmatch(snake_case(maker.name.value))
                return made[1] if made else ""
            case cst.Arg(keyword=cst.Name(value=name)) | cst.Param(name=cst.Name(value=name)):
                return snake_case(name)
            case cst.Arg():
                return _ROLES.get(last_name(statement.parent(parent)), "")
            case cst.Element() | cst.List() | cst.Tuple() | cst.IfExp() | cst.BooleanOperation():
                continue
        break
    return ""


def _transformed_key(call: cst.CSTNode) -> str:
    """The one item of a sample that a dictionary transform, such as MONAI's `Lambdad`, works on."""
    keys = argument(call, "keys", 0) if isinstance(call, cst.Call) and last_name(call).startswith("Lambda") else None
    return (keys and string_value(keys)) or ""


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
