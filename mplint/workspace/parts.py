"""Splits a project into parts that have nothing to do with each other.

Each part is analysed as if it stood alone, so code outside it can change none of its findings.
"""

from __future__ import annotations

import ast
import copy
import dataclasses
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from mplint.workspace.footprint import Footprint
from mplint.workspace.imported import import_statements
from mplint.workspace.index import WordIndex
from mplint.workspace.modules import Modules
from mplint.workspace.relevance import may_start_processes
from mplint.workspace.tree import Project

_IMPORTS_BY_NAME = (b"import_module", b"__import__", b"resolve_name", b"locate", b"instantiate", b"run_module")
#: Text that may name a module, or begin its name, and whether it is the first argument of a call.
_QUOTED_NAME = re.compile(rb"""(\(\s*f?)?["']([A-Za-z_][\w.]*)[:"'{%]""")
_LONGEST_FUNCTION_NAME = max(map(len, _IMPORTS_BY_NAME))


def parts_of(project: Project) -> list[Project]:
    """The files that cannot start processes, and are used by none that can, come last as one part."""
    links = _Links(project)
    active: list[list[Path]] = []
    idle: list[Path] = []
    for files in links.groups():
        whole = [*files, *links.installed_for(files)]
        if may_start_processes(project, whole):
            active.append(whole)
        else:
            idle += files
    return [_part(project, files) for files in (*active, *([idle] if idle or not active else []))]


def _part(project: Project, files: Iterable[Path]) -> Project:
    kept = set(files)
    part = copy.copy(project)
    part.configs = project.configs
    part.code_files = tuple(path for path in project.code_files if path in kept)
    part.installed = {path: module for path, module in project.installed.items() if path in kept}
    part.listing = dataclasses.replace(project.listing, code=kept & project.listing.code)
    part.footprint = Footprint()
    vars(part).pop("targets", None)
    return part


class _Links:
    """A package is taken whole, as its modules often load each other by name. Any other file stands for itself."""

    def __init__(self, project: Project) -> None:
        self._project = project
        contents = {path: project.unrecorded_data(path) for path in project.code_files}
        self._contents = contents
        self._modules = Modules(project, WordIndex(contents))
        own = [path for path in project.code_files if path not in project.installed]
        tops = {folder: self._modules.top_package(folder / "_") for folder in {path.parent for path in own}}
        self._units = {path: tops[path.parent] or path for path in own}
        self._leaders = {unit: unit for unit in self._units.values()}

    def groups(self) -> list[list[Path]]:
        if len(self._leaders) > 1:
            self._link_all()
        found: dict[Path, list[Path]] = {}
        for path, unit in self._units.items():
            found.setdefault(self._leader(unit), []).append(path)
        return list(found.values())

    def installed_for(self, files: list[Path]) -> list[Path]:
        """The installed modules that these files lead to. Using the same library does not tie two parts."""
        return [path for path, module in self._project.installed.items() if not module.users.isdisjoint(files)]

    def _link_all(self) -> None:
        root = self._project.root
        names = {b""}  # what a relative import begins with
        for path in self._units:
            names.update(
                name.encode(errors="replace") for name in (path.stem, *path.parent.parts[len(root.parts) - 1 :])
            )
        packages = filter(self._modules.is_package, self._leaders)
        outside = {unit: names - {b"", unit.name.encode(errors="replace")} for unit in packages}
        loading = []
        for path, unit in self._units.items():
            for module, name in _imported(self._contents[path], outside.get(unit, names)):
                self._join([path, *self._files_named(path, module, name)])
            if any(word in self._contents[path] for word in _IMPORTS_BY_NAME):
                self._join([path, *self._loaded_by_name(path)])
                loading += [path] if unit == path else []
        configured: dict[Path, list[Path]] = {}
        for target in self._project.dotted_targets():
            module, _, name = target.name.rpartition(".")
            configured.setdefault(target.span.path, []).extend(self._files_named(target.span.path, module, name))
        for config, files in configured.items():
            self._join([*files, *(script for script in loading if files and config.is_relative_to(script.parent))])

    def _files_named(self, importer: Path, module: str, name: str = "") -> list[Path]:
        modules = self._modules
        target = modules.resolve(importer, module, name)
        named = [target, modules.child(target, name)] if target else []
        return [file for found in named if found and (file := modules.file(found))]

    def _loaded_by_name(self, importer: Path) -> Iterator[Path]:
        """In a package only what the loading call itself names counts: its other strings say nothing of scripts."""
        data, is_script = self._contents[importer], self._units[importer] == importer
        is_computed = True
        for quoted in _QUOTED_NAME.finditer(data):
            before = data[max(quoted.start() - _LONGEST_FUNCTION_NAME, 0) : quoted.start()]
            is_argument = bool(quoted[1]) and before.endswith(_IMPORTS_BY_NAME)
            is_computed &= not is_argument
            text = quoted[2].decode()
            for module in (text, text.rpartition(".")[0]) if is_argument or is_script else ():
                if target := self._modules.resolve(importer, module):
                    yield from filter(None, [self._modules.file(target)])
                    yield from (path for path in self._units if is_argument and path.parent == target)
        if is_script and is_computed and (b"import_module" in data or b"__import__" in data):
            yield from (path for path in self._units if path.parent == importer.parent and path.suffix == ".py")

    def _join(self, files: list[Path]) -> None:
        leaders = [self._leader(self._units[path]) for path in files if path in self._units]
        self._leaders.update((leader, leaders[0]) for leader in leaders)

    def _leader(self, unit: Path) -> Path:
        leaders = self._leaders
        while leaders[unit] != unit:
            leaders[unit] = leaders[leaders[unit]]
            unit = leaders[unit]
        return unit


def _imported(data: bytes, packages: set[bytes]) -> Iterator[tuple[str, str]]:
    """Each module, with leading dots, and the name that is taken from it."""
    for statement in import_statements(data, packages):
        for alias in statement.names:
            if isinstance(statement, ast.ImportFrom):
                yield "." * statement.level + (statement.module or ""), alias.name
            else:
                yield alias.name, ""
