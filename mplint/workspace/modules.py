"""Which file an import names."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from mplint.workspace.index import WordIndex
from mplint.workspace.tree import Project

_PATH_EDIT = re.compile(rb"(?:sys\.path\s*(?:\.append|\.insert|\.extend|\+?=|\[)|addsitedir)(.*(?:\n[ \t]{4,}.*){0,3})")
_TOP_LEVEL_WORK = re.compile(rb"^(?:for |while |with |\w+\(|\w+\.(?:fit|train|run)\()", re.MULTILINE)
_PACKAGING = ("METADATA", "PKG-INFO", "setup.py", "setup.cfg", "pyproject.toml")
_STRING = re.compile(rb"""["']([\w./\\ -]*)["']""")


class Modules:
    """A module is named by its `.py` file, and a package, with or without `__init__.py`, by its folder."""

    def __init__(self, project: Project, index: WordIndex) -> None:
        self._root = project.root
        self._index = index
        self._files = frozenset(project.code_files)
        self._packages = {path.parent: path for path in project.code_files if path.name == "__init__.py"}
        self._children: dict[Path, dict[str, Path]] = {}
        for path in project.code_files:
            if path.suffix == ".py":
                self._register(path)
        self._names = {name for children in self._children.values() for name in children}
        self.is_installable = any(path.name in _PACKAGING for path in (*project.metadata_files, *project.code_files))
        self._resolved: dict[tuple[Path, str, str], Path | None] = {}
        self._search_paths: dict[Path, list[Path]] = {}

    def _register(self, path: Path) -> None:
        folder, name = path.parent, path.stem
        while folder != path:
            is_new = folder not in self._children
            children = self._children.setdefault(folder, {})
            # As in Python, a package beats a module of its name, and a module beats a plain folder.
            other = children.get(name)
            if other is None or self.is_package(path) or (path in self._files and not self.is_package(other)):
                children[name] = path
            if not is_new:
                break
            path, folder, name = folder, folder.parent, folder.name

    def is_package(self, folder: Path) -> bool:
        return folder in self._packages

    def file(self, module: Path) -> Path | None:
        return module if module in self._files else self._packages.get(module)

    def child(self, package: Path, name: str) -> Path | None:
        return self._children.get(package, {}).get(name)

    def top_package(self, path: Path) -> Path | None:
        """The outermost package that holds this file. A folder inside a package needs no `__init__.py`."""
        packages = [folder for folder in path.parents if self.is_package(folder)]
        return packages[-1] if packages else None

    def is_own_package(self, name: str) -> bool:
        """Whether the project is itself the library of this name."""
        return name in self._own_packages

    @functools.cached_property
    def _own_packages(self) -> set[str]:
        folders = {self._root, self._root / "src", self._root.parent}
        return {package.name for package in self._packages if package.parent in folders}

    def resolve(self, importer: Path, dotted: str, wanted: str = "") -> Path | None:
        """The module `dotted` as `importer` sees it. `wanted` is the name taken from it, if any."""
        key = importer, dotted, wanted
        if key not in self._resolved:
            self._resolved[key] = self._resolve(importer, dotted, wanted)
        return self._resolved[key]

    def _resolve(self, importer: Path, dotted: str, wanted: str) -> Path | None:
        name = dotted.lstrip(".")
        parts = name.split(".") if name else []
        if dots := len(dotted) - len(name):
            return self._descend(importer.parents[min(dots, len(importer.parents)) - 1], parts)
        if not parts or parts[0] in sys.stdlib_module_names or parts[0] not in self._names:
            return None
        plain_folder = None
        if importer not in self._search_paths:
            self._search_paths[importer] = list(dict.fromkeys(self._search_path(importer)))
        for folder in self._search_paths[importer]:
            found = self._descend(folder, parts)
            if found is None or self.file(found) == importer:
                continue
            if self.file(found) or self.child(found, wanted):
                return found
            plain_folder = plain_folder or found
        return None if wanted else plain_folder

    def _descend(self, folder: Path, parts: list[str]) -> Path | None:
        found: Path | None = folder
        for part in parts:
            found = self.child(found, part) if found else None
        return found

    def _search_path(self, importer: Path) -> Iterator[Path]:
        package = self.top_package(importer)
        beside_first = package is None or package == self._root or self._index.mentions(importer, "__main__")
        if beside_first:
            yield importer.parent
        if package:
            yield package.parent
        yield from (self._root, self._root / "src")
        yield from self._path_edits
        # A script in a subfolder is often run from a folder above it, and one in a package as a plain file.
        for folder in importer.parents:
            if folder.is_relative_to(self._root) and not (self.is_package(folder) and self.is_installable):
                yield folder
        yield from self._source_folders
        if package and self._is_script(importer, package):
            yield importer.parent

    def _is_script(self, path: Path, package: Path) -> bool:
        """Whether a file in a package does work at its top level, and imports nothing as a part of the package."""
        code = self._index.code(path)
        own_import = rb"^\s*(?:from +\.|(?:from|import) +%b\b)" % re.escape(os.fsencode(package.name))
        return bool(_TOP_LEVEL_WORK.search(code)) and not re.search(own_import, code, re.MULTILINE)

    @functools.cached_property
    def _source_folders(self) -> list[Path]:
        """Where the other packages of a repository with several of them are."""
        packages = [folder for folder in self._packages if folder.parent.name in ("src", "lib", "python")]
        return sorted({folder.parent for folder in packages if self.top_package(folder) is None})

    @functools.cached_property
    def _path_edits(self) -> list[Path]:
        """The folders that some file adds to `sys.path`, judged by the strings in the statement."""
        found: dict[Path, None] = {}
        for path in self._index.search("sys", r"sys\.path\b"):
            code = self._index.code(path)
            for statement in _PATH_EDIT.findall(code):
                line = statement.partition(b"\n")[0] if statement.partition(b"\n")[0].count(b")") else statement
                strings = _STRING.findall(line)
                for name in () if strings else re.findall(rb"\b[A-Za-z_]\w*", line):
                    for assignment in re.findall(rb"^\s*" + name + rb"\s*=(.*)", code, re.MULTILINE):
                        strings += _STRING.findall(assignment)
                tail = "/".join(text.decode().replace("\\", "/").strip("/") for text in strings)
                for base in path.parents if tail else ():
                    folder = Path(os.path.normpath(base / tail))
                    if folder in self._children and folder.is_relative_to(self._root):
                        found[folder] = None
                        break
        return list(found)
