"""Which file an import names."""

from __future__ import annotations

import functools
import itertools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from mplint.workspace.index import WordIndex
from mplint.workspace.search_path import added_folders, is_script
from mplint.workspace.tree import Project

_PACKAGING = ("METADATA", "PKG-INFO", "setup.py", "setup.cfg", "pyproject.toml")


class Modules:
    """A module is named by its `.py` file, and a package, with or without `__init__.py`, by its folder."""

    def __init__(self, project: Project, index: WordIndex) -> None:
        self._project = project
        self._root = project.root
        #: The root, or the workspace that it is a member of.
        self._top = min([project.root, *project.listing.members])
        self._own_files = [path for path in project.code_files if path not in project.installed]
        self._index = index
        self._files = frozenset(project.code_files)
        self._packages = {path.parent: path for path in project.code_files if path.name == "__init__.py"}
        self._children: dict[Path, dict[str, Path]] = {}
        for path in self._own_files:
            if path.suffix == ".py":
                self._register(path)
        self._names = {name for children in self._children.values() for name in children}
        self._installed: dict[str, Path] = {}
        for path, module in project.installed.items():
            self._register_installed(path.parent if path.name == "__init__.py" else path, module.name)
        self.is_installable = any(map(self._packages_code, (*project.metadata_files, *self._own_files)))
        self._resolved: dict[tuple[Path, str, str], Path | None] = {}
        self._search_paths: dict[Path, Iterator[Path]] = {}

    def _packages_code(self, path: Path) -> bool:
        """Research code often has a `setup.py` deep inside it, which only builds an extension."""
        if path.name != "setup.py" or path.parent == self._root or path in self._project.metadata_files:
            return path.name in _PACKAGING
        return not (self.top_package(path.parent) or self._index.containing([path], "ext_modules"))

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

    def _register_installed(self, module: Path, dotted: str) -> None:
        while dotted and dotted not in self._installed:
            self._installed[dotted] = module
            dotted, _, name = dotted.rpartition(".")
            if dotted:
                self._children.setdefault(module.parent, {})[name] = module
            module = module.parent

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
        if not parts or parts[0] in sys.stdlib_module_names:
            return None
        installed = self._installed.get(name)
        if importer in self._project.installed or parts[0] not in self._names:
            return installed
        plain_folder = None
        for folder in self._folders_for(importer):
            found = self._descend(folder, parts)
            if found is None or self.file(found) == importer:
                continue
            if self.file(found) or self.child(found, wanted):
                return found
            plain_folder = plain_folder or found
        return installed or (None if wanted else plain_folder)

    def _descend(self, folder: Path, parts: list[str]) -> Path | None:
        found: Path | None = folder
        for part in parts:
            found = self.child(found, part) if found else None
        return found

    def _folders_for(self, importer: Path) -> Iterator[Path]:
        """The search path, worked out only as far as it is read: its last entries are dear and seldom needed."""
        if importer not in self._search_paths:
            self._search_paths[importer] = self._search_path(importer)
        self._search_paths[importer], folders = itertools.tee(self._search_paths[importer])
        return folders

    def _search_path(self, importer: Path) -> Iterator[Path]:
        package = self.top_package(importer)
        beside_first = package is None or package == self._root or self._index.mentions(importer, "__main__")
        if beside_first:
            yield importer.parent
        if package:
            yield package.parent
        yield from self._project.settings.src
        # A script in a subfolder is often run from a folder above it, and one in a package as a plain file.
        above = [folder for folder in importer.parents if folder.is_relative_to(self._root)]
        # The nearest comes first, so that a copy of a project in a folder of it imports from itself.
        plain = [
            folder for folder in above if not self.is_package(folder) and not (package and package in folder.parents)
        ]
        for folder in (*plain, self._root):
            yield from (folder, folder / "src")
        yield from _nearest_first(self._path_edits, importer)
        yield from (folder for folder in above if not (self.is_package(folder) and self.is_installable))
        yield from _nearest_first(self._source_folders, importer)
        if package and is_script(self._project.data(importer), package.name):
            yield importer.parent

    def _text(self, path: Path) -> str:
        return self._project.data(path).decode(errors="replace")

    @functools.cached_property
    def _source_folders(self) -> list[Path]:
        """Where the other packages of a repository with several of them are."""
        members = {path.parent for path in (*self._project.other_files, *self._own_files) if path.name in _PACKAGING}
        members.update(self._project.listing.members)
        packages = [
            folder
            for folder in self._packages
            if self._packages[folder] not in self._project.installed
            and (folder.parent.name in ("src", "lib", "python") or folder.parent in members)
        ]
        found = sorted({folder.parent for folder in packages if self.top_package(folder) is None})
        return [*found, *sorted(self._project.listing.members)]

    @functools.cached_property
    def _path_edits(self) -> list[Path]:
        """The folders that some file adds to `sys.path`."""
        found: dict[Path, None] = {}
        for path in self._index.containing(self._index.files("sys"), "sys.path"):
            for tail in added_folders(self._text(path)) if path not in self._project.installed else ():
                folders = (Path(os.path.normpath(base / tail)) for base in path.parents)
                inside = (folder for folder in folders if folder in self._children and folder.is_relative_to(self._top))
                found.update(dict.fromkeys(itertools.islice(inside, 1)))
        return list(found)


def _nearest_first(folders: list[Path], importer: Path) -> list[Path]:
    return sorted(folders, key=lambda folder: -len(os.path.commonpath([folder, importer])))
