"""Where an object may be changed in place, and whether the order of a set can show."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mplint.fixes.evidence import library
from mplint.fixes.evidence.code import View
from mplint.fixes.evidence.files import (
    Comprehension,
    Definition,
    Function,
    Variable,
    ancestors,
    assigned_value,
    bindings,
    call_of,
    defaults_of,
    function_of,
    last_name,
    parent,
    variables_of,
)
from mplint.fixes.evidence.library import Kind
from mplint.fixes.evidence.uses import Use, follow, receivers, type_of

_IMMUTABLE_RESULTS = "str int float bool len round os.path.* os.getenv os.environ.get math.* pathlib.* re.compile"
_CHANGED_BY_READING = "iter map filter zip enumerate reversed open itertools.* csv.*eader collections.defaultdict"
_BLIND_TO_ORDER = frozenset({"sorted", "len", "set", "frozenset", "min", "max", "any", "all", "bool", "isinstance"})
#: Methods that run without being named.
_OPERATORS = frozenset({"__call__", "__getitem__", "__missing__", "__getattr__", "__next__", "__enter__"})
_SET_METHODS = frozenset({"union", "intersection", "difference", "symmetric_difference", "copy"})


class Change(NamedTuple):
    node: ast.AST
    #: The attribute of the object that is changed; "" for any.
    field: str


def changes(view: View, starts: Iterable[ast.AST]) -> list[Change]:
    """The places that may change the object, or one that it holds."""
    return [change for use in follow(view, starts, parts=True) if use.depth <= 0 for change in _changes(view, use)]


def changes_to(view: View, variable: Variable) -> list[Change]:
    # What an imported name stands for has its own place.
    if view.code.resolved(variable) != variable or _is_immutable_variable(view, variable):
        return []
    binders, mentions = bindings(variable), view.mentions(variable)
    if any(_changes_when_read(view, assigned_value(binder)) for binder in binders):
        return [Change(use.node, "") for use in follow(view, mentions, parts=True) if use.depth <= 0]
    found = changes(view, mentions)
    if all(isinstance(binder, Definition) for binder in binders):
        # A library that is handed a function or a class calls it, and leaves it as it is. What a decorator makes of a
        # function can have methods that change it, such as `register`.
        is_function = any(isinstance(binder, Function) for binder in binders)
        own = [call_of(parent(mention)) for mention in mentions if is_function and call_of(mention) is None]
        found = [each for each in found if each.field or each.node in own or last_name(each.node) in ("setattr", "")]
    return [*found, *(change for binder in binders for change in _hidden_changes(view, binder))]


def _hidden_changes(view: View, binder: ast.AST) -> Iterator[Change]:
    """Those made by the code of a class, function or object itself, without naming it."""
    value = assigned_value(binder)
    if isinstance(binder, ast.ClassDef):
        yield from _changes_to_class(view, binder)
    elif isinstance(binder, Function):
        pairs = defaults_of(binder)
        kept = (Variable(binder, name.arg) for name, default in pairs if not _is_immutable(view, default))
        yield from (Change(node, "") for variable in kept for node, _ in changes(view, view.mentions(variable)))
    for maker in view.code.definitions(value.func) if isinstance(value, ast.Call) else ():
        if isinstance(maker, ast.ClassDef):
            operators = (method for method in view.code.methods(maker) if method.name in _OPERATORS)
            yield from changes(view, receivers(view, operators))
        else:
            yield from _changes_by_closures(view, maker)


def _changes_to_class(view: View, cls: ast.ClassDef) -> Iterator[Change]:
    """Through an instance: `self.table[key] = ...` or `type(self).count += 1`."""
    for variable in (variable for each in view.code.lineage(cls)[0] for variable in variables_of(each)):
        values = filter(None, map(assigned_value, bindings(variable)))
        if not all(_is_immutable(view, value) for value in values):
            yield from (Change(node, variable.name) for node, _ in changes(view, view.mentions(variable)))
    types = (type_of(view, node) for node in receivers(view, view.code.methods(cls)))
    yield from (change for change in changes(view, filter(None, types)) if change.field)


def _changes_by_closures(view: View, maker: Function) -> Iterator[Change]:
    for variable in variables_of(maker):
        nodes = [*bindings(variable), *(node for node, _ in changes(view, view.mentions(variable)))]
        yield from (Change(node, "") for node in nodes if maker in ancestors(node) and function_of(node) is not maker)


def _changes_when_read(view: View, value: ast.AST | None) -> bool:
    """An iterator is used up, and a `defaultdict` grows."""
    if not isinstance(value, ast.Call):
        return isinstance(value, ast.GeneratorExp)
    functions = (each for each in view.code.definitions(value.func) if not isinstance(each, ast.ClassDef))
    bodies = (node for function in functions for node in ast.walk(function))
    is_generator = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in bodies)
    return is_generator or library.matches(view.code.library_name(value.func), _CHANGED_BY_READING)


def _is_immutable_variable(view: View, variable: Variable) -> bool:
    values = [assigned_value(binder) for binder in bindings(variable)]
    return bool(values) and all(_is_immutable(view, value) for value in values)


def _is_immutable(view: View, value: ast.AST | None) -> bool:
    match value:
        case ast.Constant() | ast.JoinedStr() | ast.Compare():
            return True
        case ast.Tuple(elts=items):
            return all(_is_immutable(view, item) for item in items)
        case ast.UnaryOp(operand=operand):
            return _is_immutable(view, operand)
        case ast.BinOp(left=left, right=right):
            return _is_immutable(view, left) and (isinstance(left, ast.Constant) or _is_immutable(view, right))
        case ast.Call(func=callee):
            return library.matches(view.code.library_name(callee), _IMMUTABLE_RESULTS)
    return False


def _changes(view: View, use: Use) -> Iterator[Change]:
    user = use.user
    if isinstance(user, ast.Attribute | ast.Subscript) and user.value is use.node:
        own_field = user.attr if isinstance(user, ast.Attribute) and use.depth == 0 else ""
        if not isinstance(user.ctx, ast.Load):
            yield Change(user, use.field or own_field)
        elif isinstance(user, ast.Attribute) and (call := call_of(user)) and _may_change_receiver(view, user):
            yield Change(call, use.field)
    elif isinstance(user, ast.AugAssign) and user.target is use.node:
        yield from [] if isinstance(user.value, ast.Constant) and use.depth else [Change(user, use.field)]
    elif (call := use.library_call) and not view.callees(call.func):
        name = view.code.library_name(call.func)
        is_known = library.kind_of(name, call) is not Kind.UNKNOWN if name else _is_known_method(call)
        # A call whose result is dropped is there to change something.
        is_for_effect = isinstance(parent(call), ast.Expr) and not is_known and use.depth == 0
        is_output = getattr(user, "arg", "") == "out"
        if is_for_effect or is_output or (library.changes_argument(name) and use.node in call.args[:1]):
            yield Change(call, use.field)


def _may_change_receiver(view: View, method: ast.Attribute) -> bool:
    """A method of the project is followed into instead, unless a builtin type has its name too."""
    is_builtin = any(hasattr(kind, method.attr) for kind in (dict, list, set))
    return not library.is_read_only(method.attr) and (is_builtin or not view.callees(method))


def _is_known_method(call: ast.Call) -> bool:
    name = last_name(call)
    is_builtin = any(hasattr(kind, name) for kind in (dict, list, set, str))
    return is_builtin or name in ("map", "submit") or library.kind_of_method(name, call) is not Kind.PURE


def order_shows_at(view: View, made: ast.AST, depth: int = 0) -> Iterator[ast.AST]:
    """The places that go through the set in its own order, which for strings differs between processes."""
    for use in follow(view, [made]):
        user, call = use.user, use.library_call
        method = call_of(user) if isinstance(user, ast.Attribute) else None
        derived = user if isinstance(user, ast.BinOp) else method if last_name(user) in _SET_METHODS else None
        if use.depth:
            continue
        if derived and depth < 3:
            yield from order_shows_at(view, derived, depth + 1)
        elif call and last_name(call) not in _BLIND_TO_ORDER | _SET_METHODS:
            yield from [] if _is_sorted(call) else [call]
        elif isinstance(user, ast.comprehension):
            yield from [] if isinstance(parent(user), ast.SetComp) or _is_sorted(parent(user)) else [user.iter]
        elif isinstance(user, ast.For | ast.Starred | ast.FormattedValue) or last_name(user) == "pop":
            yield use.node


def _is_sorted(node: ast.AST) -> bool:
    is_sequence = isinstance(node, Comprehension) or last_name(node) in ("list", "tuple")
    return is_sequence and isinstance(parent(node), ast.Call) and last_name(parent(node)) in _BLIND_TO_ORDER
