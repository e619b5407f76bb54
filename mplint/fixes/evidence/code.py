"""The project's files, read on demand, and what a name means across them."""

from __future__ import annotations

import ast
import builtins
import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

from mplint.base.reading import SourceError
from mplint.fixes.evidence.files import (
    Definition,
    File,
    Function,
    NotShownError,
    Variable,
    assigned_value,
    bindings,
    file_of,
    last_name,
    parent,
    scope_of,
    variable_of,
)
from mplint.workspace.index import WordIndex
from mplint.workspace.modules import Modules
from mplint.workspace.tree import Project

#: A variable of the project, one of its modules, a library's qualified name, or None for any other expression.
Meaning = Variable | Path | str | None
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")

T = TypeVar("T")


class Code:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._files: dict[Path, File] = {}
        self._lineages: dict[ast.ClassDef, tuple[list[ast.ClassDef], list[str]]] = {}
        self._methods: dict[ast.ClassDef, list[ast.FunctionDef | ast.AsyncFunctionDef]] = {}
        self._meanings: dict[Variable, Meaning] = {}

    @functools.cached_property
    def index(self) -> WordIndex:
        return WordIndex({path: self.project.unrecorded_data(path) for path in self.project.code_files})

    @functools.cached_property
    def _modules(self) -> Modules:
        return Modules(self.project, self.index)

    def file(self, path: Path) -> File:
        if path not in self._files:
            try:
                self._files[path] = File(self.project.source(path))
            except SourceError as error:
                raise NotShownError(f"{path.name} cannot be read: {error.cause}") from None
        return self._files[path]

    def module_file(self, module: Path) -> File | None:
        path = self._modules.file(module)
        return self.file(path) if path else None

    def imported_paths(self, alias: ast.alias) -> Iterator[Path]:
        """The project's files that the import runs."""
        target = self._target(alias)
        child = target and isinstance(parent(alias), ast.ImportFrom) and self._modules.child(target, alias.name)
        for module in (*(reversed(target.parents) if target else ()), target, child):
            if module and (path := self._modules.file(module)) and path != file_of(alias).path:
                yield path

    def meaning(self, node: ast.AST) -> Meaning:
        if isinstance(node, ast.Name):
            return self.resolved(variable_of(node, node.id))
        if isinstance(node, ast.Attribute):
            owner = self.meaning(node.value)
            if isinstance(owner, str):
                return f"{owner}.{node.attr}"
            return self._member(owner, node.attr) if isinstance(owner, Path) else None
        return None

    def library_name(self, node: ast.AST) -> str:
        """Such as `os.path.join`, or `len` for a builtin; "" for anything else."""
        meaning = self.meaning(node)
        return meaning if isinstance(meaning, str) else ""

    def definitions(self, node: ast.AST) -> list[Function | ast.ClassDef]:
        """The functions and classes that a name or a module's attribute is bound to."""
        meaning = self.meaning(node)
        binders = bindings(meaning) if isinstance(meaning, Variable) else []
        values = (assigned_value(binder) or binder for binder in binders)
        return [value for value in values if isinstance(value, Definition | ast.Lambda)]

    def lineage(self, cls: ast.ClassDef) -> tuple[list[ast.ClassDef], list[str]]:
        """The class with its bases in the project, and the names of its other bases."""
        if cls not in self._lineages:
            self._lineages[cls] = self._find_lineage(cls)
        return self._lineages[cls]

    def _find_lineage(self, cls: ast.ClassDef) -> tuple[list[ast.ClassDef], list[str]]:
        classes, foreign = [cls], []
        for each in classes:  # grows
            for base in (item.value if isinstance(item, ast.Subscript) else item for item in each.bases):
                own = [found for found in self.definitions(base) if isinstance(found, ast.ClassDef)]
                classes += [found for found in own if found not in classes]
                foreign += [] if own else [self.library_name(base) or ast.unparse(base)]
        return classes, foreign

    def methods(self, cls: ast.ClassDef) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
        if cls not in self._methods:
            members = (member for each in self.lineage(cls)[0] for member in each.body)
            self._methods[cls] = [each for each in members if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)]
        return self._methods[cls]

    def constructors(self, cls: ast.ClassDef) -> list[Function]:
        return [method for method in self.methods(cls) if method.name in _CONSTRUCTORS]

    def _target(self, alias: ast.alias) -> Path | None:
        statement, path = parent(alias), file_of(alias).path
        if isinstance(statement, ast.ImportFrom):
            return self._modules.resolve(path, "." * statement.level + (statement.module or ""), alias.name)
        return self._modules.resolve(path, alias.name)

    def resolved(self, variable: Variable) -> Meaning:
        if variable not in self._meanings:
            self._meanings[variable] = variable  # ends a circle of imports
            self._meanings[variable] = self._resolve(variable)
        return self._meanings[variable]

    def _resolve(self, variable: Variable) -> Meaning:
        binders = bindings(variable)
        aliases = [binder for binder in binders if isinstance(binder, ast.alias)]
        values = [assigned_value(binder) for binder in binders if binder not in aliases]
        if aliases and all(isinstance(value, ast.Constant) for value in values):  # with a fallback, such as None
            return self.imported(aliases[0])
        if binders:
            return variable
        stars = [alias for alias in file_of(variable.scope).imports if alias.name == "*"]
        for target in filter(None, map(self._target, reversed(stars))):
            found = self._member(target, variable.name)
            is_builtin = found == variable.name and hasattr(builtins, variable.name)
            if not is_builtin and (not isinstance(found, Variable) or bindings(found)):
                return found
        if hasattr(builtins, variable.name):
            return variable.name
        libraries = [vars(parent(alias))["module"] for alias in stars if not self._target(alias)]
        return f"{libraries[-1]}.{variable.name}" if libraries else variable

    def imported(self, alias: ast.alias) -> Meaning:
        statement, target = parent(alias), self._target(alias)
        if isinstance(statement, ast.ImportFrom):
            return self._member(target, alias.name) if target else f"{statement.module}.{alias.name}"
        if alias.asname or "." not in alias.name:
            return target or alias.name
        return target.parents[alias.name.count(".") - 1] if target else alias.name.partition(".")[0]

    def _member(self, module: Path, name: str) -> Meaning:
        file, child = self.module_file(module), self._modules.child(module, name)
        if file is None:
            return child
        variable = Variable(file.tree, name)
        found = self.resolved(variable)
        is_import = all(isinstance(binder, ast.alias) for binder in bindings(variable))
        return child if child and is_import and (found == variable or not bindings(variable)) else found


class View:
    """The files that bear on one question. A file is parsed only once a word of it is asked for."""

    def __init__(self, code: Code, paths: Iterable[Path]) -> None:
        self.code = code
        self.paths = dict.fromkeys(paths)
        self._answers: dict[tuple[object, ...], Any] = {}

    def remembered(self, question: Callable[..., T], *arguments: object) -> T:
        """An answer holds until the view takes in more files."""
        key = question, len(self.paths), *arguments
        if key not in self._answers:
            self._answers[key] = question(self, *arguments)
        return cast("T", self._answers[key])

    def mentioning(self, word: str) -> list[File]:
        return self.remembered(View._mentioning, word)

    def _mentioning(self, word: str) -> list[File]:
        holders = self.code.index.file_set(word)
        return [self.code.file(path) for path in list(self.paths) if path in holders]

    def attributes(self, name: str) -> list[ast.Attribute]:
        return [node for file in self.mentioning(name) for node in file.attributes.get(name, ())]

    def mentions(self, variable: Variable) -> list[ast.expr]:
        """Every expression that reads the variable, also through an import."""
        return list(self.remembered(View._mentions, variable))

    def _mentions(self, variable: Variable) -> list[ast.expr]:
        own = file_of(variable.scope)
        found: list[ast.expr] = [
            node for node in own.names.get(variable.name, ()) if variable_of(node, node.id) == variable
        ]
        if isinstance(variable.scope, ast.ClassDef):
            found += self.attributes(variable.name)
        for file in self.mentioning(variable.name) if variable.is_global else ():
            spellings = {variable.name, *(item.asname or "" for item in file.imports if item.name == variable.name)}
            names = [node for name in sorted(spellings) for node in file.names.get(name, ()) if file is not own]
            candidates: list[ast.expr] = [*names, *file.attributes.get(variable.name, ())]
            found += (node for node in candidates if self.code.meaning(node) == variable)
        return [node for node in found if isinstance(vars(node)["ctx"], ast.Load) or _is_updated(node)]

    def references(self, function: Function | ast.ClassDef) -> list[ast.expr]:
        """The expressions that may be the function or class."""
        if isinstance(function, ast.Lambda):
            return [function]
        return self.mentions(variable_of(function, function.name))

    def callees(self, callee: ast.AST) -> list[tuple[Function, bool]]:
        """The project's functions that calling it may run, each with whether it is given a `self`."""
        return list(self.remembered(View._callees, callee))

    def _callees(self, callee: ast.AST) -> list[tuple[Function, bool]]:
        code, found = self.code, []
        for definition in code.definitions(callee):
            is_class = isinstance(definition, ast.ClassDef)
            functions = code.constructors(definition) if isinstance(definition, ast.ClassDef) else [definition]
            found += [(function, is_class) for function in functions]
        if isinstance(callee, ast.Attribute) and code.meaning(callee) is None:
            classes = [each for each in code.definitions(callee.value) if isinstance(each, ast.ClassDef)]
            methods = self._methods(callee, classes)
            found += [(method, _takes_receiver(method, is_on_class=bool(classes))) for method in methods]
        self.paths |= dict.fromkeys(file_of(function).path for function, _ in found)
        return found

    def _methods(self, callee: ast.Attribute, classes: list[ast.ClassDef]) -> list[Function]:
        if isinstance(callee.value, ast.Call) and last_name(callee.value) == "super":
            owner = scope_of(scope_of(callee))
            classes = self.code.lineage(owner)[0][1:] if isinstance(owner, ast.ClassDef) else []
        elif not classes:
            return [method for file in self.mentioning(callee.attr) for method in file.methods.get(callee.attr, ())]
        return [method for cls in classes for method in self.code.methods(cls) if method.name == callee.attr]


def _is_updated(node: ast.AST) -> bool:
    return isinstance(parent(node), ast.AugAssign)


def decorated_with(function: Function, *names: str) -> bool:
    return any(last_name(decorator) in names for decorator in getattr(function, "decorator_list", ()))


def _takes_receiver(method: Function, *, is_on_class: bool) -> bool:
    return decorated_with(method, "classmethod") or not (is_on_class or decorated_with(method, "staticmethod"))
