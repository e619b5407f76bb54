"""Follows a value forwards to everything that may be done with it, blind to branches and order."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mplint.fixes.evidence.code import View, decorated_with
from mplint.fixes.evidence.files import (
    Comprehension,
    Definition,
    Function,
    NotShownError,
    Variable,
    argument,
    assigned_value,
    bindings,
    call_of,
    defaults_of,
    function_of,
    last_name,
    parent,
    place,
    positional,
    scope_of,
    variable_of,
)
from mplint.fixes.evidence.origins import functions_behind

_MAX_STEPS = 20_000
_MAX_NESTING = 3
#: The depth of an object that holds the value somewhere among its attributes.
HOLDER = _MAX_NESTING + 1
_PART = -1
_SAME_ITEMS = frozenset({"list", "tuple", "set", "frozenset", "dict", "sorted", "reversed", "iter", "filter", "tqdm"})
_PAIRED_ITEMS = frozenset({"enumerate", "zip", "items"})
_ONE_ITEM = frozenset({"next", "choice", "max", "min", "get", "pop", "popleft", "setdefault", "get_nowait"})
_ADDS_ONE = frozenset({"append", "appendleft", "add", "insert", "setdefault", "put", "put_nowait"})
_ADDS_ALL = frozenset({"extend", "update"})
_TAKES_TASK = "map imap imap_unordered map_async starmap starmap_async apply apply_async submit Process Thread spawn"
_PASSES_REST = frozenset({"partial", "submit", "run_in_executor", "to_thread"})


class Use(NamedTuple):
    #: The expression that is the value, a part of it, or a holder of it.
    node: ast.AST
    #: 0 for the value, below that for something read from it, above for the containers around it.
    depth: int
    #: For a part, the attribute of the value through which it was reached, if any.
    field: str = ""

    @property
    def user(self) -> ast.AST:
        return parent(self.node)

    @property
    def library_call(self) -> ast.Call | None:
        """The call that takes it as an argument."""
        user = parent(self.user) if isinstance(self.user, ast.keyword | ast.Starred) else self.user
        return user if isinstance(user, ast.Call) and user.func is not self.node else None


def follow(view: View, starts: Iterable[ast.AST], *, parts: bool = False, holders: bool = False) -> list[Use]:
    """Each place where the value is used other than to hand it on within the project.

    `parts` also follows what is read from it, and `holders` the objects that keep it.
    """
    return _Follower(view, parts, holders).run(starts)


def instances(view: View, cls: ast.ClassDef) -> list[ast.AST]:
    """The expressions at which the class's instances first appear."""
    return [*filter(None, map(call_of, view.references(cls))), *receivers(view, view.code.methods(cls))]


def receivers(view: View, methods: Iterable[Function]) -> list[ast.expr]:
    """Each `self` in the methods."""
    bound = (method for method in methods if not decorated_with(method, "staticmethod", "classmethod"))
    variables = (Variable(method, first.arg) for method in bound for first in positional(method)[:1])
    return [read for variable in variables for read in view.mentions(variable)]


def type_of(view: View, node: ast.AST) -> ast.AST | None:
    """The `type(node)` or `node.__class__` around it."""
    user = parent(node)
    is_call = isinstance(user, ast.Call) and view.code.library_name(user.func) == "type"
    return user if is_call or getattr(user, "attr", "") == "__class__" else None


def listing_of(view: View, node: ast.AST) -> ast.AST | None:
    """The `vars(node)` or `node.__dict__` around it."""
    user = parent(node)
    is_call = isinstance(user, ast.Call) and view.code.library_name(user.func) == "vars"
    return user if is_call or getattr(user, "attr", "") == "__dict__" else None


class _Follower:
    def __init__(self, view: View, parts: bool, holders: bool) -> None:
        self._view, self._code, self._parts, self._holders = view, view.code, parts, holders
        self._seen: dict[Use, None] = {}
        self._pending: list[Use] = []
        self._found: list[Use] = []

    def run(self, starts: Iterable[ast.AST]) -> list[Use]:
        self._go(starts, 0, "")
        for use in self._pending:  # grows
            if len(self._pending) > _MAX_STEPS:
                raise NotShownError("the value goes to too many places to follow")
            if not self._hand_on(use):
                self._found.append(use)
        return self._found

    def _go(self, nodes: Iterable[ast.AST], depth: int, field: str) -> None:
        for use in (Use(node, depth, field) for node in nodes):
            if use not in self._seen and (depth >= 0 or self._parts):
                self._seen[use] = None
                self._pending.append(use)

    def _hand_on(self, use: Use) -> bool:
        """Whether its user does nothing else with it."""
        node, depth, field = use
        match user := use.user:
            case ast.Assign(targets=targets):
                for target in targets:
                    self._bind(target, depth, field)
            case ast.AnnAssign(target=target) | ast.NamedExpr(target=target) if node is user.value:
                self._bind(target, depth, field)
                self._go([user] if isinstance(user, ast.NamedExpr) else [], depth, field)
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict():
                return self._put_in(use, user)
            case _ if isinstance(user, Comprehension):
                self._go([user], _wrapped(depth), field)
            case ast.IfExp() | ast.BoolOp() | ast.Await():
                self._go([user] if node is not getattr(user, "test", None) else [], depth, field)
            case ast.Return() | ast.Yield() | ast.YieldFrom():
                self._return(function_of(user), _wrapped(depth) if isinstance(user, ast.Yield) else depth, field)
            case ast.arguments():
                self._default(user, use)
            case ast.keyword() | ast.Call() if call := use.library_call:
                return self._pass(use, call)
            case _:
                self._take_from(use, user)
                return False
        return True

    def _take_from(self, use: Use, user: ast.AST) -> None:
        node, depth, field = use
        match user:
            case ast.For(target=target) | ast.AsyncFor(target=target) | ast.comprehension(target=target):
                if node is user.iter:
                    self._bind(target, _unwrapped(depth), field)
            case ast.withitem(optional_vars=ast.expr() as target):
                self._bind(target, depth, field)
            case ast.Starred():
                self._go([user], _unwrapped(depth), field)
            case ast.Subscript(ctx=ast.Load()) if node is user.value:
                self._go([user], depth if isinstance(user.slice, ast.Slice) else _unwrapped(depth), field)
            case ast.BinOp() if depth > 0:
                self._go([user], depth, field)
            case ast.AugAssign(target=target) if depth > 0 and node is user.value:
                self._bind(target, depth, field)
            case ast.Attribute(ctx=ast.Load()) if depth != HOLDER:
                self._read_attribute(use, user)

    def _read_attribute(self, use: Use, read: ast.Attribute) -> None:
        _, depth, field = use
        if not (call := call_of(read)):
            self._go([read], _unwrapped(depth), field or (read.attr if depth == 0 else ""))
            return
        if read.attr in _ONE_ITEM:
            self._go([call], _unwrapped(depth), field)
        elif read.attr in ("values", "copy", "items"):
            items = _wrapped(_unwrapped(depth))
            self._go([call], _wrapped(items) if read.attr == "items" else items if depth > 0 else _PART, field)
        for method, takes_self in self._view.callees(read) if depth <= 0 else ():
            self._enter(method, positional(method)[: int(takes_self)], depth, field)

    def _put_in(self, use: Use, container: ast.List | ast.Tuple | ast.Set | ast.Dict) -> bool:
        holder = parent(container)
        if isinstance(container, ast.List | ast.Tuple) and not _has_star(container.elts):
            index = container.elts.index(use.node)  # type: ignore[arg-type]
            match holder:
                case ast.Assign(targets=[ast.Tuple(elts=targets)]) if len(targets) == len(container.elts):
                    self._bind(targets[index], use.depth, use.field)
                    return True
                case ast.keyword(arg="args" | "initargs") if not self._is_own(parent(holder)):
                    callbacks = list(self._callbacks(parent(holder)))
                    for function, takes_self in callbacks:
                        self._enter_at(function, index + takes_self, use.depth, use.field)
                    if callbacks:
                        return True
        self._go([container], _wrapped(use.depth), use.field)
        return True

    def _is_own(self, call: ast.AST) -> bool:
        return isinstance(call, ast.Call) and bool(self._view.callees(call.func))

    def _callbacks(self, call: ast.AST) -> Iterator[tuple[Function, bool]]:
        """The project's functions that a library's call is given."""
        if isinstance(call, ast.Call):
            for given in (*call.args, *(item.value for item in call.keywords)):
                if given is _task_of(call):
                    yield from functions_behind(self._view, given) or ()
                else:
                    yield from [(given, False)] if isinstance(given, ast.Lambda) else self._view.callees(given)

    def _check_receiver(self, use: Use, call: ast.Call) -> None:
        """A value that goes to code which is not in sight has uses that are not known."""
        task = _task_of(call)
        if self._parts or self._holders or task is use.node:
            return
        meaning = self._code.meaning(call.func)
        makers = [assigned_value(binder) for binder in bindings(meaning)] if isinstance(meaning, Variable) else []
        is_librarys = all(isinstance(each, ast.Call) and self._code.library_name(each.func) for each in makers)
        is_unknown = not is_librarys and not use.depth
        if is_unknown or (task and use.depth <= 1 and functions_behind(self._view, task) is None):
            raise NotShownError(f"it goes to a function that is not in sight at {place(call)}")

    def _bind(self, target: ast.AST, depth: int, field: str) -> None:
        if depth < 0 and not self._parts:
            return
        match target:
            case ast.Name():
                self._go(self._view.mentions(variable_of(target, target.id)), depth, field)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                for item in items:
                    self._bind(item, _unwrapped(depth), field)
            case ast.Starred(value=inner) | ast.Subscript(value=inner):
                self._bind(inner, _wrapped(depth), field)
            case ast.Attribute(value=owner):
                loads = (node for node in self._view.attributes(target.attr) if isinstance(node.ctx, ast.Load))
                self._go(loads, depth, field)
                cls = scope_of(function_of(target))
                if self._holders:
                    self._bind(owner, HOLDER, "")
                    self._go(instances(self._view, cls) if isinstance(cls, ast.ClassDef) else [], HOLDER, "")
                elif not self._parts and isinstance(cls, ast.ClassDef):
                    self._go(self._listings(cls), _wrapped(depth), field)

    def _listings(self, cls: ast.ClassDef) -> list[ast.AST]:
        """Where the attributes of its instances are taken as a dict."""
        view = self._view
        if not view.attributes("__dict__") and not any("vars" in file.names for file in view.mentioning("vars")):
            return []
        uses = follow(view, instances(view, cls), parts=True)
        return [listing for use in uses if not use.depth and (listing := listing_of(view, use.node))]

    def _return(self, function: ast.AST, depth: int, field: str) -> None:
        if not isinstance(function, Function):
            return
        for reference in self._view.references(function):
            result = reference if decorated_with(function, "property", "cached_property") else call_of(reference)
            self._results(result or reference, depth, field, is_result=result is not None)
        outer = scope_of(function)
        for reference in self._view.references(outer) if isinstance(outer, Function) else ():
            if call := call_of(reference):  # it may be a decorator that `outer` makes
                self._results(call, depth, field, is_result=False)

    def _results(self, node: ast.AST, depth: int, field: str, *, is_result: bool) -> None:
        decorated = parent(node)
        if is_result:
            self._go([node], depth, field)
        elif isinstance(decorated, Definition) and node in decorated.decorator_list:
            self._go(self._view.references(decorated), depth, field)
            for outer in decorated.decorator_list[: decorated.decorator_list.index(node)]:
                for function, takes_self in self._view.callees(outer):
                    self._enter_at(function, takes_self, depth, field)

    def _default(self, signature: ast.arguments, use: Use) -> None:
        function = parent(signature)
        assert isinstance(function, Function)
        names = [name for name, default in defaults_of(function) if default is use.node]
        self._enter(function, names, use.depth, use.field)

    def _enter(self, function: Function, parameters: Iterable[ast.arg | None], depth: int, field: str) -> None:
        for parameter in filter(None, parameters):
            self._go(self._view.mentions(Variable(function, parameter.arg)), depth, field)

    def _enter_at(self, function: Function, index: int, depth: int, field: str) -> None:
        named = positional(function)[index : index + 1]
        self._enter(function, named or [function.args.vararg], depth if named else _wrapped(depth), field)

    def _enter_anywhere(self, function: Function, first: int, depth: int, field: str) -> None:
        self._enter(function, [*positional(function)[first:], *function.args.kwonlyargs], depth, field)
        self._enter(function, [function.args.vararg, function.args.kwarg], _wrapped(depth), field)

    def _give(self, use: Use, call: ast.Call, function: Function, shift: int) -> None:
        node, depth, field = use
        keyword = use.user
        if isinstance(keyword, ast.keyword) and keyword.arg:
            named = [item for item in (*positional(function), *function.args.kwonlyargs) if item.arg == keyword.arg]
            self._enter(function, named or [function.args.kwarg], depth if named else _wrapped(depth), field)
        elif isinstance(keyword, ast.keyword):
            self._enter_anywhere(function, max(shift, 0), _unwrapped(depth), field)
        elif _has_star(call.args[: (index := call.args.index(node)) + 1]):  # type: ignore[arg-type]
            self._enter_anywhere(function, max(shift, 0), depth, field)
        elif index + shift >= 0:
            self._enter_at(function, index + shift, depth, field)

    def _pass(self, use: Use, call: ast.Call) -> bool:
        node, depth, field = use
        callees = self._view.callees(call.func)
        is_variable = not callees and isinstance(call.func, ast.Name)
        behind = functions_behind(self._view, call.func) if is_variable else None
        for function, takes_self in behind or callees:
            self._give(use, call, function, takes_self)
        definitions = self._code.definitions(call.func)
        if behind or (definitions and callees):
            return True
        name, keyword = last_name(call), getattr(use.user, "arg", None)
        if definitions and keyword:  # a dataclass or the like
            self._go(self._view.attributes(keyword), depth, field)
        elif definitions:
            members = (member for cls in definitions if isinstance(cls, ast.ClassDef) for member in cls.body)
            for member in (member for member in members if isinstance(member, ast.AnnAssign)):
                self._go(self._view.attributes(last_name(member.target)), depth, field)
        elif isinstance(call.func, ast.Attribute) and name in _ADDS_ONE | _ADDS_ALL:
            self._bind(call.func.value, _wrapped(depth) if name in _ADDS_ONE or keyword else depth, field)
        elif name in _SAME_ITEMS | _PAIRED_ITEMS and (depth > 0 or keyword or self._parts):
            items = _wrapped(depth if keyword else _unwrapped(depth))
            self._go(
                [call],
                _PART if depth <= 0 and not keyword else _wrapped(items) if name in _PAIRED_ITEMS else items,
                field,
            )
        elif name in _ONE_ITEM | {"vars", "getattr"}:
            self._go([call], _unwrapped(depth), field)
        else:
            if not callees:
                self._check_receiver(use, call)
            self._go([call] if self._holders else [], HOLDER, "")
            for function, takes_self in self._callbacks(call):
                if function is not node and not any(function is own for own, _ in self._view.callees(node)):
                    self._call_back(use, call, function, takes_self)
        return False

    def _call_back(self, use: Use, call: ast.Call, function: Function, takes_self: bool) -> None:
        if last_name(call) in _PASSES_REST:
            self._give(use, call, function, takes_self - 1 - (last_name(call) == "run_in_executor"))
        elif use.depth:  # a task's items or arguments
            self._enter_anywhere(function, takes_self, _unwrapped(use.depth), use.field)
            if use.depth > 1:
                self._enter_anywhere(function, takes_self, _unwrapped(_unwrapped(use.depth)), use.field)


def _task_of(call: ast.Call) -> ast.expr | None:
    """The function that a pool or a process is to call with the other arguments."""
    name = last_name(call)
    if name in ("Process", "Thread"):
        return argument(call, "target", 1)
    has_arguments = len(call.args) > 1 or argument(call, "args") is not None
    return call.args[0] if call.args and has_arguments and name in _TAKES_TASK.split() else None


def _has_star(items: Iterable[ast.AST]) -> bool:
    return any(isinstance(item, ast.Starred) for item in items)


def _wrapped(depth: int) -> int:
    """What a container of a part holds is taken for a part again, so that the depths stay few."""
    return depth if depth in (HOLDER, _MAX_NESTING) else max(depth, 0) + 1


def _unwrapped(depth: int) -> int:
    return depth if depth == HOLDER else max(depth - 1, _PART)
