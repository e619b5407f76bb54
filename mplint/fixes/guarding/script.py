"""A script as a list of top-level steps, with what each may read and change."""

from __future__ import annotations

import ast
import functools
from collections.abc import Collection, Iterable, Iterator

from mplint.fixes.editing.document import Document
from mplint.fixes.editing.statement import Statement
from mplint.fixes.evidence import library
from mplint.fixes.evidence.changes import Change, changes, changes_to
from mplint.fixes.evidence.code import Code, View
from mplint.fixes.evidence.effects import LIBRARY_DATA, Effects, Place, Reach, settings_of
from mplint.fixes.evidence.files import (
    Definition,
    Function,
    Variable,
    ancestors,
    evaluated,
    function_of,
    is_main_guard,
    parent,
)
from mplint.fixes.evidence.library import Kind

#: What a loader, a pool or pickle calls on an object that a worker gets.
_WORKER_METHODS = ("__getitem__", "__getitems__", "__iter__", "__call__", "__setstate__", "run")


class Step:
    def __init__(self, index: int, statement: Statement, nodes: list[ast.stmt], reach: Reach) -> None:
        self.index, self.statement, self.nodes, self._reach = index, statement, nodes, reach

    @functools.cached_property
    def effects(self) -> Effects:
        return self._reach.of(self.nodes)

    @functools.cached_property
    def parts(self) -> list[ast.AST]:
        """Its own nodes that run with it."""
        return list(evaluated(*self.nodes))

    def has(self, *kinds: type[ast.AST]) -> bool:
        return any(isinstance(node, kinds) for node in self.parts)

    @property
    def is_import(self) -> bool:
        return all(isinstance(node, ast.Import | ast.ImportFrom) for node in self.nodes)

    def runs(self, node: ast.AST) -> bool:
        function = function_of(node)
        return function in self.effects.functions or (function is parent(self.nodes[0]) and top_of(node) in self.nodes)


def top_of(node: ast.AST) -> ast.AST:
    """The top-level statement around it."""
    return list(ancestors(node))[-2]


def import_closure(code: Code, document: Document) -> View:
    view = View(code, [document.path])
    paths = [document.path]
    for path in paths:  # grows
        found = (each for alias in code.file(path).imports for each in code.imported_paths(alias))
        new = [each for each in dict.fromkeys(found) if each not in view.paths]
        view.paths |= dict.fromkeys(new)
        paths += new
    return view


class Script:
    def __init__(self, code: Code, document: Document) -> None:
        self.code, self.file = code, code.file(document.path)
        self.reach = Reach(import_closure(code, document))
        nodes: dict[Statement, list[ast.stmt]] = {}
        for node in self.file.tree.body:
            nodes.setdefault(document.statement_at(self.file.offset(node)), []).append(node)
        self.steps = [Step(index, *item, self.reach) for index, item in enumerate(nodes.items())]
        #: Of the whole script, with the top levels of the modules that it imports.
        self.everything = self.reach.of([*self.file.tree.body, *self.imported_statements])
        self.reach.roaming = [
            each for each in (*self.everything.passed_on, *self.everything.registered) if isinstance(each, Function)
        ]
        self._settings: dict[Place, list[Change]] = {}
        for call in self.everything.of_kind(Kind.GIVES_SETTINGS):
            assert isinstance(call, ast.Call)
            place = settings_of(code.library_name(call.func))
            self._settings.setdefault(place, []).extend(changes(self.reach.view, [call]))

    @functools.cached_property
    def imported_statements(self) -> list[ast.stmt]:
        files = (self.code.file(path) for path in list(self.reach.view.paths) if path != self.file.path)
        return [node for file in files for node in file.tree.body if not is_main_guard(node)]

    def late_load(self, steps: Iterable[Step], outside: Iterable[Step]) -> ast.AST | None:
        """Where the steps may run a module of the project that those outside the guard do not import."""
        code = self.code
        aliases = [part for step in outside for part in step.parts if isinstance(part, ast.alias)]
        loaded = {self.file.path}
        for alias in aliases:  # grows
            for file in (code.file(path) for path in code.imported_paths(alias) if path not in loaded):
                loaded.add(file.path)
                aliases += (each for each in file.imports if function_of(each) is file.tree)
        for step in steps:
            for node in (*step.parts, *(part for each in step.effects.functions for part in ast.walk(each))):
                if isinstance(node, ast.Call) and library.matches(code.library_name(node.func), library.LOADS_CODE):
                    return node
                if isinstance(node, ast.alias) and not loaded.issuperset(code.imported_paths(node)):
                    return node
        return None

    def is_part_of(self, node: ast.AST, steps: Iterable[Step]) -> bool:
        """Whether one of the steps runs the node itself, outside any function."""
        return function_of(node) is self.file.tree and any(top_of(node) in step.nodes for step in steps)

    def is_changed_anywhere(self, place: Place) -> bool:
        """Whether it is a global of another module, which some file of the project changes in place."""
        if not isinstance(place, Variable) or place.scope is self.file.tree:
            return False
        return bool(changes_to(View(self.code, self.code.index.files(place.name)), place))

    def changes_to(self, place: Place, fields: Collection[str] = ("",)) -> list[ast.AST]:
        """The nodes that may change those attributes of the object in place."""
        found = self.reach.changes_to(place) if isinstance(place, Variable) else self._settings.get(place, [])
        return [node for node, field in found if not field or "" in fields or field in fields]

    def touches(self, step: Step, place: Place, fields: Collection[str] = ("",)) -> list[ast.AST]:
        """The nodes by which the step may give the place another value."""
        found = [*step.effects.writes.get(place, ()), *filter(step.runs, self.changes_to(place, fields))]
        if place in library.generators(""):
            found += step.effects.of_kind(Kind.UNKNOWN)
        elif LIBRARY_DATA in fields and place not in library.INHERITED:
            found += [call for call in step.effects.of_kind(Kind.UNKNOWN) if self.library_of(call) == place]
        return found

    def library_of(self, call: ast.AST) -> str:
        return settings_of(self.code.library_name(vars(call)["func"]))

    def global_named(self, name: str) -> Variable:
        return Variable(self.file.tree, name)

    def effects_of(self, definitions: Iterable[ast.AST]) -> Effects:
        """Of calling the functions and using instances of the classes. Their own names count as read."""
        definitions = list(definitions)
        classes = [each for each in definitions if isinstance(each, ast.ClassDef)]
        functions = [each for each in definitions if isinstance(each, Function)]
        effects = self.reach.of(functions=functions, objects=classes)
        for top in map(top_of, definitions):
            if isinstance(top, Definition):
                effects.read(Variable(parent(top), top.name))
        return effects

    def may_be_sent(self) -> Iterator[Function | ast.ClassDef]:
        """The functions and classes that may end up in a worker without the analysis having seen it."""
        yield from self.reach.roaming
        for cls in dict.fromkeys(self.everything.classes):
            names = {method.name for method in self.code.methods(cls)}
            if names.intersection(_WORKER_METHODS) and "forward" not in names:
                yield cls
