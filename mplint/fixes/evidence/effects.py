"""What running some code may read, change and do, with all the project's functions that it may call."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mplint.fixes.evidence import library
from mplint.fixes.evidence.changes import Change, changes_to, order_shows_at
from mplint.fixes.evidence.code import View, decorated_with
from mplint.fixes.evidence.files import (
    Definition,
    Function,
    NotShownError,
    Variable,
    assigned_value,
    bindings,
    body_of,
    call_of,
    evaluated,
    function_of,
    last_name,
    parent,
    scope_of,
    variable_of,
)
from mplint.fixes.evidence.library import Kind

#: A global of the project, or in words a setting of a library or of the process.
Place = Variable | str
#: Stands for any attribute of a library that is read as a value. Any call into the library may set it.
LIBRARY_DATA = "<data>"
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_HOOKS = ("__init_subclass__", "__set_name__")
#: Their methods call no method of a subclass, other than the special ones and `forward`.
_PASSIVE_BASES = "object abc.* typing.* enum.* torch.nn.Module torch.utils.data.*Dataset"
_MAX_FUNCTIONS = 1_000


@dataclass(eq=False)
class Effects:
    #: Each place, with the attributes of it that are read; "" stands for all of it.
    reads: dict[Place, set[str]] = field(default_factory=dict)
    #: The places that are given a new value, each with a node that does it.
    writes: dict[Place, list[ast.AST]] = field(default_factory=dict)
    #: The calls into libraries.
    calls: list[tuple[Kind, ast.AST]] = field(default_factory=list)
    #: Sets that are made.
    sets: list[ast.AST] = field(default_factory=list)
    #: The functions and classes that are mentioned other than to be called.
    passed_on: list[Function | ast.ClassDef] = field(default_factory=list)
    #: Those that are handed to a decorator of the project.
    registered: list[Function | ast.ClassDef] = field(default_factory=list)
    classes: list[ast.ClassDef] = field(default_factory=list)
    attributes: set[str] = field(default_factory=set)
    #: The functions that may run.
    functions: dict[Function, None] = field(default_factory=dict)
    #: The code that was asked about.
    roots: list[ast.AST] = field(default_factory=list)
    #: Whether it makes any call, and whether one is of a value whose origin is not in plain sight.
    makes_calls: bool = False
    calls_values: bool = False

    def read(self, place: Place, attribute: str = "") -> None:
        self.reads.setdefault(place, set()).add(attribute)

    def write(self, place: Place, node: ast.AST) -> None:
        self.writes.setdefault(place, []).append(node)

    def of_kind(self, *kinds: Kind) -> list[ast.AST]:
        return [node for kind, node in self.calls if kind in kinds]

    def include(self, other: Effects) -> None:
        for place, attributes in other.reads.items():
            self.reads.setdefault(place, set()).update(attributes)
        for place, nodes in other.writes.items():
            self.writes.setdefault(place, []).extend(nodes)
        self.calls += other.calls
        self.sets += other.sets
        self.passed_on += other.passed_on
        self.registered += other.registered
        self.classes += other.classes
        self.attributes |= other.attributes
        self.functions |= other.functions
        self.makes_calls |= other.makes_calls
        self.calls_values |= other.calls_values


def settings_of(name: str) -> str:
    """The place that stands for the state behind a library's qualified name."""
    if name.startswith(("sys.stdout", "sys.stderr")):
        return "the standard streams"
    return library.inherited_setting(name) or f"the settings of `{name.partition('.')[0]}`"


class Reach:
    def __init__(self, view: View) -> None:
        self.view, self._code = view, view.code
        self._own: dict[ast.AST, Effects] = {}
        self._changes: dict[Variable, list[Change]] = {}
        self._behind: dict[Variable, list[ast.ClassDef]] = {}
        #: The functions that a call of an unknown value may run.
        self.roaming: list[Function] = []

    def of(
        self, nodes: Iterable[ast.AST] = (), functions: Iterable[Function] = (), objects: Iterable[ast.ClassDef] = ()
    ) -> Effects:
        """Of running `nodes` and `functions`, with instances of the classes in `objects` at hand."""
        total = Effects(functions=dict.fromkeys(functions), roots=list(nodes))
        for node in total.roots:
            total.include(self._own_effects(node))
        done: set[Function] = set()
        objects = list(objects)
        while True:
            total.functions |= dict.fromkeys(self._methods(total, objects))
            callbacks = [*(total.passed_on if total.makes_calls else ()), *(self.roaming if total.calls_values else ())]
            total.functions |= dict.fromkeys(each for each in callbacks if isinstance(each, Function))
            if not (pending := [function for function in total.functions if function not in done]):
                return total
            for function in pending:
                done.add(function)
                if len(done) > _MAX_FUNCTIONS:
                    raise NotShownError("it may run too much of the project to follow")
                total.include(self._own_effects(function, is_called=True))

    def changes_to(self, variable: Variable) -> list[Change]:
        if variable not in self._changes:
            self._changes[variable] = changes_to(self.view, variable)
            if any(map(self._caches_what_changes, bindings(variable))):
                self._changes[variable] += (Change(mention, "") for mention in self.view.mentions(variable))
        return self._changes[variable]

    def _caches_what_changes(self, function: ast.AST) -> bool:
        """Whether a later call may give another result than the one that an earlier call has left in its cache."""
        if not isinstance(function, Function) or not decorated_with(function, "cache", "lru_cache"):
            return False
        effects = self.of(functions=[function])
        read = (each for each in effects.reads if isinstance(each, Variable) and function not in bindings(each))
        return bool(effects.of_kind(Kind.VARIES, Kind.DRAWS)) or any(
            len(bindings(each)) > 1 or self.changes_to(each) for each in read
        )

    def ordered_sets(self, made: Iterable[ast.AST]) -> Iterator[ast.AST]:
        return (place for each in dict.fromkeys(made) for place in order_shows_at(self.view, each))

    def _methods(self, total: Effects, objects: list[ast.ClassDef]) -> Iterator[Function]:
        """Those that are named, and those of objects at hand that Python or a library calls unnamed."""
        held = [cls for place in total.reads if isinstance(place, Variable) for cls in self._classes_behind(place)]
        used = {*held, *objects, *total.passed_on}
        for cls in dict.fromkeys([*total.classes, *held, *objects]):
            is_driven = not all(library.matches(base, _PASSIVE_BASES) for base in self._code.lineage(cls)[1])
            is_used = cls in used
            for method in self._code.methods(cls):
                is_special = method.name == "forward" or method.name.startswith("__")
                is_implicit = is_used and (is_special or is_driven) and method.name not in _CONSTRUCTORS + _HOOKS
                if is_implicit or (method.name in total.attributes and method.name not in _CONSTRUCTORS):
                    yield method

    def _classes_behind(self, variable: Variable) -> list[ast.ClassDef]:
        """The classes whose instances may have gone into the global's value."""
        if variable in self._behind:
            return self._behind[variable]
        found, pending, seen = [], [variable], {variable}
        for each in pending:  # grows
            values = (assigned_value(binder) or _source(binder) for binder in bindings(each))
            for effects in (self._own_effects(value) for value in values if value):
                found += effects.classes
                sources = [place for place in effects.reads if isinstance(place, Variable) and place not in seen]
                for function in effects.functions:
                    inner = self._own_effects(function, is_called=True)
                    found += inner.classes
                    sources += [place for place in inner.reads if isinstance(place, Variable) and place not in seen]
                seen.update(sources)
                pending += sources
        return self._behind.setdefault(variable, list(dict.fromkeys(found)))

    def _own_effects(self, root: ast.AST, *, is_called: bool = False) -> Effects:
        key = root.args if is_called and isinstance(root, Function) else root
        if key not in self._own:
            effects = self._own[key] = Effects()
            for node in evaluated(*(body_of(root) if is_called and isinstance(root, Function) else [root])):
                self._note(node, effects)
        return self._own[key]

    def _note(self, node: ast.AST, effects: Effects) -> None:
        if isinstance(node, ast.Name | ast.Attribute):
            self._note_name(node, effects)
        elif isinstance(node, ast.Call):
            self._note_call(node, effects)
        elif isinstance(node, ast.Set | ast.SetComp):
            effects.sets.append(node)
        elif isinstance(node, ast.Raise | ast.Assert):
            effects.calls.append((Kind.EXITS, node))
        elif isinstance(node, ast.Lambda) or (isinstance(node, Function) and isinstance(scope_of(node), Function)):
            effects.passed_on.append(node)
        elif isinstance(node, Definition) and any(map(self._is_own_decorator, node.decorator_list)):
            effects.registered.append(node)
        if isinstance(node, Definition | ast.alias):
            name = node.name if isinstance(node, Definition) else node.asname or node.name.partition(".")[0]
            if (variable := variable_of(node, name)).is_global:
                effects.write(variable, node)
        if isinstance(node, ast.ClassDef):
            inherited = (method for method in self._code.methods(node) if scope_of(method) is not node)
            effects.functions |= dict.fromkeys(method for method in inherited if method.name in _HOOKS)

    def _is_own_decorator(self, decorator: ast.expr) -> bool:
        return bool(self.view.callees(decorator.func if isinstance(decorator, ast.Call) else decorator))

    def _note_name(self, node: ast.Name | ast.Attribute, effects: Effects) -> None:
        user, meaning = parent(node), self._code.meaning(node)
        is_read = isinstance(node.ctx, ast.Load) or isinstance(user, ast.AugAssign)
        variable = variable_of(node, node.id) if isinstance(node, ast.Name) else None
        if variable and isinstance(variable.scope, ast.ClassDef) and is_read:  # `size = size` reads the global
            variable = variable_of(variable.scope, variable.name)
        attribute = user.attr if isinstance(user, ast.Attribute) and not call_of(user) else ""
        for place in dict.fromkeys([variable, meaning] if is_read or variable is None else [variable]):
            if isinstance(place, Variable) and place.is_global:
                if is_read:
                    effects.read(place, "" if attribute.startswith("__") or self._is_computed(attribute) else attribute)
                if not isinstance(node.ctx, ast.Load):
                    effects.write(place, node)
        if isinstance(node, ast.Attribute):
            effects.attributes.add(node.attr)
        if isinstance(meaning, str) and not isinstance(user, ast.Attribute):
            self._note_library(node, meaning, effects)
        elif is_read:
            self._note_definitions(node, effects)

    def _is_computed(self, attribute: str) -> bool:
        """Whether it may be a property or a method, which reads other attributes."""
        return bool(attribute) and any(attribute in file.methods for file in self.view.mentioning(attribute))

    def _note_definitions(self, node: ast.Name | ast.Attribute, effects: Effects) -> None:
        user = parent(node)
        is_applied = isinstance(user, Definition) and node in user.decorator_list
        is_called = bool(call_of(node)) or is_applied
        is_named_only = isinstance(user, ast.Attribute | ast.ClassDef | ast.arg) and not is_applied
        definitions = self._code.definitions(node)
        for definition in definitions:
            if isinstance(definition, ast.ClassDef):
                effects.classes.append(definition)
                effects.functions |= dict.fromkeys([] if is_named_only else self._code.constructors(definition))
            elif is_called:
                effects.functions[definition] = None
                for decorator in getattr(definition, "decorator_list", ()):  # their wrappers run in its place
                    callee = decorator.func if isinstance(decorator, ast.Call) else decorator
                    inner = (each for outer in self._code.definitions(callee) for each in ast.walk(outer))
                    effects.functions |= {
                        each: None for each in inner if isinstance(each, Function) and _is_nested(each)
                    }
            if (
                not is_called
                and not (is_named_only and isinstance(definition, ast.ClassDef))
                and last_name(user) not in ("super", "isinstance")
            ):
                effects.passed_on.append(definition)
        if not definitions and not is_called and isinstance(node, ast.Attribute):
            methods = [method for method, _ in self.view.callees(node)]
            effects.passed_on += [each for each in methods if not decorated_with(each, "property", "cached_property")]

    def _note_library(self, node: ast.Name | ast.Attribute, name: str, effects: Effects) -> None:
        if "." not in name and isinstance(node, ast.Name) and not bindings(variable_of(node, node.id)):
            return  # a builtin
        outer: ast.AST = node
        while isinstance(parent(outer), ast.Subscript | ast.Attribute) and vars(parent(outer))["value"] is outer:
            outer = parent(outer)
        is_stored = not isinstance(vars(outer)["ctx"], ast.Load)
        if not library.is_for_the_parent(name):
            if is_stored:
                effects.write(settings_of(name), outer)
            if not is_stored or isinstance(parent(outer), ast.AugAssign):
                is_data = not call_of(node) and library.may_have_unlisted_settings(name)
                effects.read(settings_of(name), LIBRARY_DATA if is_data else "")

    def _note_call(self, call: ast.Call, effects: Effects) -> None:
        name, callee = self._code.library_name(call.func), call.func
        effects.makes_calls = True
        if name:
            kind = library.kind_of(name, call)
        elif isinstance(callee, ast.Attribute) and not self._code.definitions(callee):
            is_own = bool(self.view.callees(callee))
            kind = Kind.PURE if is_own else library.kind_of_method(callee.attr, call)
            if callee.attr in ("resolve", "absolute"):
                effects.read(settings_of("os.getcwd"))
            elif kind is Kind.EXITS:
                effects.read(settings_of("sys.argv"))
        else:
            effects.calls_values |= not self._code.definitions(callee)
            return
        effects.calls.append((kind, call))
        if kind is Kind.PRINTS:
            effects.read(settings_of("sys.stdout"))
        if name in ("set", "frozenset"):
            effects.sets.append(call)
        if kind in (Kind.SEEDS, Kind.DRAWS) or (kind is Kind.VARIES and "seed" in name):
            for generator in library.generators(name):
                effects.write(generator, call)
                if kind is Kind.DRAWS:
                    effects.read(generator)
        elif kind in (Kind.READS_FILE, Kind.LOOKS, Kind.MAKES_FOLDER):
            effects.read(settings_of("os.getcwd"))
        elif name and not library.is_for_the_parent(name) and self._changes_settings(name, kind, call):
            effects.write(settings_of(name), call)

    def _changes_settings(self, name: str, kind: Kind, call: ast.Call) -> bool:
        if kind is Kind.GIVES_SETTINGS:
            return False  # its changes are found as those of any object
        # A call whose result is dropped is there to change something.
        is_for_effect = isinstance(parent(call), ast.Expr) or last_name(call).startswith(("set_", "register"))
        return kind is Kind.SETS or (
            kind is Kind.UNKNOWN and is_for_effect and library.may_have_unlisted_settings(name)
        )


def _is_nested(function: Function) -> bool:
    return isinstance(function_of(function), Function)


def _source(binder: ast.AST) -> ast.AST | None:
    """What a loop, `with` or unpacking takes the name's value from."""
    holder = parent(binder)
    while isinstance(holder, ast.Tuple | ast.List | ast.Starred):
        holder = parent(holder)
    values = (getattr(holder, name, None) for name in ("iter", "context_expr", "value"))
    return next(filter(None, values), None) if isinstance(binder, ast.Name) else None
